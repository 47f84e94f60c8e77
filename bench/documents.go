package main

import (
	"bufio"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"tranche/bench/workload"
)

type orderChange = func(order []string, r *rand.Rand)

func asIs([]string, *rand.Rand) {}

func documentCases() []Case {
	longText := func(order []string, r *rand.Rand) {
		order[12] = prose(r, 300, "the parcel was left, as agreed with our neighbour at number four because nobody answered")
	}
	escapes := func(order []string, r *rand.Rand) {
		order[12] = prose(r, 40, "C:\\orders\\new \"quoted\" line\n tab\t <b>bold</b> R&D plain")
	}
	nonASCII := func(order []string, r *rand.Rand) {
		order[2], order[3] = prose(r, 1, "Дмитрий Ελένη さくら 明 محمد"), prose(r, 1, "Иванова Παπαδοπούλου 高橋 김")
		order[12] = prose(r, 15, "配達は午前中 оставить у двери παρακαλώ χτυπήστε")
	}
	return []Case{
		{Name: "jsonl from csv", SetUp: toJSON("jsonl", asIs)},
		{Name: "jsonl from csv, long text", Rows: 100_000, SetUp: toJSON("jsonl", longText)},
		{Name: "jsonl from csv, escapes", Rows: 400_000, SetUp: toJSON("jsonl", escapes)},
		{Name: "jsonl to csv", SetUp: fromJSON("jsonl", asIs)},
		{Name: "jsonl to csv, long text", Rows: 100_000, SetUp: fromJSON("jsonl", longText)},
		{Name: "jsonl to csv, escapes", Rows: 400_000, SetUp: fromJSON("jsonl", escapes)},
		{Name: "jsonl to csv, non-ASCII", Rows: 400_000, SetUp: fromJSON("jsonl", nonASCII)},
		{Name: "jsonl to csv, 200 columns", Rows: 60_000, SetUp: wideJSON},
		{Name: "json array from csv", SetUp: toJSON("json", asIs)},
		{Name: "json array to csv", SetUp: fromJSON("json", asIs)},
		{Name: "json array to csv, 1 GB", Rows: 3_900_000, UsualOnly: true, SetUp: func(t *Trial) error {
			t.Job = strings.Replace(workload.OrdersJob, "orders.csv", "orders.json", 1)
			return jsonOrders(t, "json", asIs)
		}},
		{Name: "xml to csv", Rows: 300_000, SetUp: fromXML(asIs)},
		{Name: "xml to csv, escapes", Rows: 150_000, SetUp: fromXML(escapes)},
		{Name: "xml to csv, non-ASCII", Rows: 200_000, SetUp: fromXML(nonASCII)},
		{Name: "xml to csv, 1 GB", Rows: 2_700_000, UsualOnly: true, SetUp: func(t *Trial) error {
			t.Job = strings.Replace(workload.OrdersJob, "orders.csv", "orders.xml", 1)
			return xmlOrders(t, asIs)
		}},
		{Name: "xml from csv", Rows: 600_000, SetUp: ordersBesideLoop("encoding/xml", "xml")},
	}
}

// toJSON is the reference job with a JSON target. DuckDB spells decimals in its own way, so it compares the values.
func toJSON(extension string, change orderChange) func(*Trial) error {
	return func(t *Trial) error {
		t.Job = strings.Replace(workload.OrdersJob, "out.csv", "out."+extension, 1)
		t.Check = func() error {
			return t.Exec("duckdb", "-c", fmt.Sprintf(`SELECT CASE WHEN (SELECT sum(hash(r)) FROM read_json('out.%[1]s') r) =
				(SELECT sum(hash(r)) FROM read_json('duckdb.%[1]s') r) THEN 0 ELSE error('the outputs differ') END`, extension))
		}
		target := fmt.Sprintf("'duckdb.%s' (FORMAT json, ARRAY %t)", extension, extension == "json")
		return errors.Join(t.DuckDB(strings.Replace(workload.OrdersSQL, "'duckdb.csv'", target, 1)), changedOrders(t, false, change))
	}
}

var jsonLayouts = map[string]string{"jsonl": "newline_delimited", "json": "array"}

// fromJSON is the reference job with a JSON source.
func fromJSON(extension string, change orderChange) func(*Trial) error {
	return func(t *Trial) error {
		t.Job, t.Check = strings.Replace(workload.OrdersJob, "orders.csv", "orders."+extension, 1), t.SameBytes("out.csv", "duckdb.csv")
		reader := fmt.Sprintf("read_json('orders.%s', format = '%s', ", extension, jsonLayouts[extension])
		script := regexp.MustCompile(`read_csv\(.*auto_detect = false, `).ReplaceAllString(workload.OrdersSQL, reader)
		return errors.Join(t.DuckDB(script), jsonOrders(t, extension, change))
	}
}

func jsonOrders(t *Trial, extension string, change orderChange) error {
	r := rand.New(rand.NewPCG(2, 0))
	start, between, end := "", "\n", "\n"
	if extension == "json" {
		start, between, end = "[\n", ",\n", "\n]\n"
	}
	return t.Create("orders."+extension, func(w *bufio.Writer) error {
		for order := range workload.Orders(t.Rows, 1) {
			change(order, r)
			_, _ = w.WriteString(start)
			writeObject(w, workload.OrderColumns, order, "order_id", "customer_id", "quantity", "unit_price")
			start = between
		}
		_, err := w.WriteString(end)
		return err
	})
}

// writeObject writes empty text as null, and leaves any error in the writer.
func writeObject(w *bufio.Writer, names, values []string, numbers ...string) {
	separator := `{"`
	for i, value := range values {
		if value == "" {
			value = "null"
		} else if !slices.Contains(numbers, names[i]) {
			quoted, _ := json.Marshal(value)
			value = string(quoted)
		}
		_, _ = w.WriteString(separator + names[i] + `":` + value)
		separator = `,"`
	}
	_ = w.WriteByte('}')
}

func wideJSON(t *Trial) error {
	t.Job, t.Check = "source: {file: wide.jsonl}\ntargets: {out: {file: out.csv}}\n", t.SameBytes("out.csv", "duckdb.csv")
	names, values := make([]string, 200), make([]string, 200)
	for i := range names {
		names[i] = fmt.Sprint("column_", i)
	}
	r := rand.New(rand.NewPCG(3, 0))
	return errors.Join(
		t.DuckDB("COPY (FROM read_json('wide.jsonl', format = 'newline_delimited', columns = {"+strings.Join(names, ": 'VARCHAR', ")+": 'VARCHAR'})) TO 'duckdb.csv';"),
		t.Create("wide.jsonl", func(w *bufio.Writer) error {
			for range t.Rows {
				for i := range values {
					values[i] = fmt.Sprintf("%08x", r.Uint32())[:r.IntN(9)]
				}
				writeObject(w, names, values)
				_ = w.WriteByte('\n')
			}
			return nil
		}))
}

// fromXML copies every field, beside a loop over encoding/xml.
func fromXML(change orderChange) func(*Trial) error {
	return func(t *Trial) error {
		t.Check = t.SameBytes("out.csv", "peer.csv")
		return errors.Join(besideLoop(t, "encoding/xml", "orders.xml", "csv"), xmlOrders(t, change))
	}
}

func xmlOrders(t *Trial, change orderChange) error {
	r := rand.New(rand.NewPCG(2, 0))
	return t.Create("orders.xml", func(w *bufio.Writer) error {
		_, _ = w.WriteString(xml.Header + "<orders>\n")
		for order := range workload.Orders(t.Rows, 1) {
			change(order, r)
			_, _ = w.WriteString("  <order>\n")
			for i, value := range order {
				if name := workload.OrderColumns[i]; value != "" {
					_, _ = w.WriteString("    <" + name + ">")
					_ = xml.EscapeText(w, []byte(value))
					_, _ = w.WriteString("</" + name + ">\n")
				}
			}
			_, _ = w.WriteString("  </order>\n")
		}
		_, err := w.WriteString("</orders>\n")
		return err
	})
}
