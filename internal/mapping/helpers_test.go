package mapping

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"tranche/internal/job"
	"tranche/internal/record"
)

var testRun = Run{ID: "r1", Time: time.Date(2026, 3, 8, 23, 30, 0, 0, time.UTC)}

// source is records for a test, with their schema.
type source struct {
	schema record.Schema
	batch  *record.Batch
}

func newSource(schema record.Schema, rows ...[]value) source {
	batch := &record.Batch{Width: schema.Width(), Origin: &record.Origin{Name: "in.csv"}}
	for i, row := range rows {
		copy(batch.AddRow(), row)
		batch.Records = append(batch.Records, int64(i+1))
	}
	return source{schema, batch}
}

// table makes text records from a header and rows whose cells are parted by |. An empty cell is null.
func table(header string, lines ...string) source {
	var schema record.Schema
	for name := range strings.SplitSeq(header, "|") {
		schema.Columns = append(schema.Columns, record.Column{Name: name, Kind: record.Text})
	}
	rows := make([][]value, len(lines))
	for i, line := range lines {
		for cell := range strings.SplitSeq(line, "|") {
			if rows[i] = append(rows[i], null); cell != "" {
				rows[i][len(rows[i])-1] = record.TextValue(cell)
			}
		}
	}
	return newSource(schema, rows...)
}

// documents makes records from JSON objects. The first gives the columns of an open schema.
func documents(objects ...string) source {
	schema := record.Schema{Open: true}
	for _, f := range fromJSON(objects[0]).Fields() {
		schema.Columns = append(schema.Columns, record.Column{Name: f.Name, Kind: record.Any})
	}
	var rows [][]value
	for _, text := range objects {
		var row, names []value
		for _, name := range schema.Names() {
			row, names = append(row, fromJSON(text).Field(name)), append(names, record.TextValue(name))
		}
		rows = append(rows, append(row, omit(&frame{}, fromJSON(text), record.ListValue(names))))
	}
	return newSource(schema, rows...)
}

func fromJSON(text string) value {
	d := json.NewDecoder(strings.NewReader(text))
	d.UseNumber()
	return nextJSON(d)
}

func nextJSON(d *json.Decoder) value {
	token, err := d.Token()
	if err != nil {
		panic(err)
	}
	switch token := token.(type) {
	case string:
		return record.TextValue(token)
	case bool:
		return record.BoolValue(token)
	case json.Number:
		n, _ := record.ParseDecimal(token.String())
		return n
	case json.Delim:
		var items []value
		for d.More() {
			items = append(items, nextJSON(d))
		}
		if _, _ = d.Token(); token == '[' {
			return record.ListValue(items)
		}
		var fields []record.Field
		for i := 0; i < len(items); i += 2 {
			fields = append(fields, record.Field{Name: items[i].Text(), Value: items[i+1]})
		}
		return record.ObjectValue(fields)
	}
	return null
}

// parseJob completes a job that has no source or no targets. `types: ...` on its first line go to the source.
func parseJob(t testing.TB, text string) *job.Job {
	t.Helper()
	if types, ok := strings.CutPrefix(text, "types:"); ok {
		first, rest, _ := strings.Cut(types, "\n")
		text = "source: {file: in.csv, types:" + first + "}\n" + rest
	} else {
		text += "\nsource: {file: in.csv}"
	}
	if !strings.Contains(text, "targets:") {
		text += "\ntargets: {out: {file: out.jsonl}}"
	}
	j, err := job.Parse([]byte(text), "job.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return j
}

func compile(t testing.TB, text string, from source) *Program {
	t.Helper()
	p, err := Compile(parseJob(t, text), from.schema, testRun)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// outcome maps a batch, checks that every record is accounted for, and describes what a target gets.
func outcome(t testing.TB, m *Mapper, batch *record.Batch, target int) []string {
	t.Helper()
	result := m.Map(batch)
	out, schema := result.Targets[target], m.program.Schema(target)
	var lines []string
	filtered, next := int64(0), 0
	for row, number := range batch.Records {
		before := len(lines)
		for ; next < out.Rows.Len() && out.Rows.Records[next] == number; next++ {
			lines = append(lines, record.ObjectValue(schema.AppendFields(nil, out.Rows.Row(next))).String())
			for i, column := range schema.Columns {
				if v := out.Rows.Row(next)[i]; !v.IsNull() && column.Kind != record.Any && v.Kind() != column.Kind {
					t.Errorf("column %s is declared %s, but holds the %s %s", column.Name, column.Kind, v.Kind(), v)
				}
			}
		}
		for _, r := range result.Rejects {
			if r.Row == row && (r.Target == EveryTarget || r.Target == target) {
				lines = append(lines, "rejected: "+r.Reason)
			}
		}
		if len(lines) == before {
			lines, filtered = append(lines, "filtered"), filtered+1
		}
	}
	if next != out.Rows.Len() || out.Mapped != int64(next) || out.Filtered != filtered {
		t.Errorf("%d rows and %d filtered records, but the output has %d rows and counts %d and %d", next, filtered, out.Rows.Len(), out.Mapped, out.Filtered)
	}
	return lines
}

// expectRows checks what a job's first target gets, and returns the mapper.
func expectRows(t *testing.T, text string, from source, want ...string) *Mapper {
	t.Helper()
	m := compile(t, text, from).NewMapper()
	equalLines(t, outcome(t, m, from.batch, 0), want...)
	return m
}

func equalLines(t testing.TB, got []string, want ...string) {
	t.Helper()
	equal(t, strings.Join(got, "\n"), strings.Join(want, "\n"))
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%v\nwant:\n%v", got, want)
	}
}

func finalTotals(m *Mapper) string { return fmt.Sprint(m.program.Final(m.TakeTotals())) }

// evaluate returns an expression's value for the first record as JSON, or why there is none.
func evaluate(t testing.TB, settings, expression string, from source) string {
	t.Helper()
	j := parseJob(t, settings)
	j.Transform.Fields = job.Named[job.Expr]{{Name: "x", Value: job.Expr{Text: expression}}}
	p, err := Compile(j, from.schema, testRun)
	if err != nil {
		return "error: " + strings.TrimPrefix(err.Error(), "field x: ")
	}
	line := outcome(t, p.NewMapper(), from.batch, 0)[0]
	if line == "{}" {
		return "absent"
	}
	if v, ok := strings.CutPrefix(line, `{"x":`); ok {
		return strings.TrimSuffix(v, "}")
	}
	return strings.Replace(line, "field x: ", "", 1)
}
