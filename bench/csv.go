package main

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"tranche/bench/workload"
)

func csvCases() []Case {
	return []Case{
		{Name: "csv reference", SetUp: func(t *Trial) error { return errors.Join(reference(t), t.Orders()) }},
		{Name: "csv reference, chunk size 1", SetUp: func(t *Trial) error {
			t.Args = []string{"--chunk-size", "1"}
			return errors.Join(reference(t), t.Orders())
		}},
		{Name: "csv reference, beside Miller", UsualOnly: true, SetUp: besideMiller},
		{Name: "csv all quoted", SetUp: func(t *Trial) error {
			return errors.Join(reference(t), changedOrders(t, true, func([]string, *rand.Rand) {}))
		}},
		{Name: "csv long text", Rows: 100_000, SetUp: func(t *Trial) error {
			return errors.Join(reference(t), changedOrders(t, false, func(order []string, r *rand.Rand) {
				order[12] = prose(r, 300, "the parcel was left, as agreed with our neighbour at \"number\" four\n because nobody answered")
			}))
		}},
		{Name: "csv non-ASCII", Rows: 600_000, SetUp: func(t *Trial) error {
			return errors.Join(reference(t), changedOrders(t, false, func(order []string, r *rand.Rand) {
				order[2], order[3] = prose(r, 1, "Дмитрий Ελένη さくら 明 محمد"), prose(r, 1, "Иванова Παπαδοπούλου 高橋 김")
				order[4] = prose(r, 1, "Покупатель Πελάτης お客様") + "@Пример.РФ"
				order[5], order[12] = prose(r, 1, "россия ελλάδα 日本"), prose(r, 5, "配達は午前中 оставить у двери παρακαλώ χτυπήστε")
			}))
		}},
		{Name: "csv 5% rejects", SetUp: withRejects},
		{Name: "csv 200 columns", Rows: 100_000, SetUp: wide},
	}
}

func reference(t *Trial) error {
	t.Job, t.Check = workload.OrdersJob, t.SameBytes("out.csv", "duckdb.csv")
	return t.DuckDB(workload.OrdersSQL)
}

// besideMiller has no check, since Miller's decimals are floats.
func besideMiller(t *Trial) error {
	const mapping = `total = $quantity * $unit_price;
		$* = {"id": $order_id, "customer": $first_name . " " . $last_name, "email": tolower($email), "country": toupper($country),
		"zip": $zip, "sku": $sku, "total": fmtnum(total, "%.2lf"), "size": total >= 1000 ? "large" : "small", "day": $ordered_at[1:10], "note": $note}`
	t.Job, t.PeerName = workload.OrdersJob, "Miller"
	t.Peer = []string{"sh", "-c", `exec "$@" >peer.csv`, "sh", "mlr", "--csv", "filter", `$status != "cancelled"`, "then", "put", mapping, "orders.csv"}
	return t.Orders()
}

// changedOrders writes orders.csv with each order changed.
func changedOrders(t *Trial, quoteAll bool, change func([]string, *rand.Rand)) error {
	r := rand.New(rand.NewPCG(2, 0))
	return t.Create("orders.csv", func(w *bufio.Writer) error {
		writeRow(w, workload.OrderColumns, quoteAll)
		for order := range workload.Orders(t.Rows, 2) {
			change(order, r)
			writeRow(w, order, quoteAll)
		}
		return nil
	})
}

// writeRow leaves any error in the writer.
func writeRow(w *bufio.Writer, fields []string, quoteAll bool) {
	for i, field := range fields {
		if i > 0 {
			_ = w.WriteByte(',')
		}
		if quoteAll || strings.ContainsAny(field, ",\"\n") {
			field = `"` + strings.ReplaceAll(field, `"`, `""`) + `"`
		}
		_, _ = w.WriteString(field)
	}
	_ = w.WriteByte('\n')
}

func prose(r *rand.Rand, length int, vocabulary string) string {
	words, chosen := strings.Split(vocabulary, " "), make([]string, length)
	for i := range chosen {
		chosen[i] = words[r.IntN(len(words))]
	}
	return strings.Join(chosen, " ")
}

// withRejects has DuckDB keep its rejects too, as Tranche does.
func withRejects(t *Trial) error {
	t.Job, t.Check = workload.OrdersJob+"errors: {max_rejects: all}\n", t.SameBytes("out.csv", "duckdb.csv")
	script := strings.Replace(workload.OrdersSQL, "header = true,", "header = true, store_rejects = true,", 1) + "COPY reject_errors TO 'rejects.csv';\n"
	return errors.Join(t.DuckDB(script), changedOrders(t, false, func(order []string, r *rand.Rand) {
		if r.IntN(20) == 0 {
			order[8] = "n/a"
		}
	}))
}

func wide(t *Trial) error {
	t.Job, t.Check = "source: {file: wide.csv}\ntargets: {out: {file: out.csv}}\n", t.SameBytes("out.csv", "duckdb.csv")
	fields, types := make([]string, 200), make([]string, 200)
	for i := range fields {
		fields[i] = fmt.Sprint("c", i)
		types[i] = fields[i] + ": 'VARCHAR'"
	}
	r := rand.New(rand.NewPCG(3, 0))
	return errors.Join(
		t.DuckDB("COPY (FROM read_csv('wide.csv', header = true, auto_detect = false, columns = {"+strings.Join(types, ", ")+"})) TO 'duckdb.csv';"),
		t.Create("wide.csv", func(w *bufio.Writer) error {
			for range t.Rows + 1 {
				writeRow(w, fields, false)
				for i := range fields {
					fields[i] = fmt.Sprintf("%08x", r.Uint32())[:r.IntN(9)]
				}
			}
			return nil
		}))
}
