package main

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"tranche/bench/workload"
)

func mappingCases() []Case {
	return []Case{
		{Name: "mapping regex", Rows: 600_000, SetUp: fieldsOfOrders(patternFields)},
		{Name: "mapping dates", Rows: 600_000, SetUp: fieldsOfOrders(dateFields)},
		{Name: "mapping nested lists", Rows: 200_000, SetUp: fieldsOfBaskets(listFields)},
		{Name: "mapping heavy", Rows: 200_000, SetUp: fieldsOfBaskets(patternFields, dateFields, listFields)},
		{Name: "mapping one row for each line", Rows: 200_000, SetUp: func(t *Trial) error {
			t.Job = "source: {file: baskets.jsonl}\ntargets: {out: {file: out.csv}}\n" +
				"transform: {each: lines, fields: {id: order_id, sku: item.sku, total: item.n * item.price}}\n"
			t.Check = t.SameBytes("out.csv", "duckdb.csv")
			return errors.Join(baskets(t), t.DuckDB("COPY (SELECT order_id AS id, item.sku, item.n * item.price AS total "+
				"FROM (SELECT order_id, unnest(lines) AS item FROM "+readBaskets+")) TO 'duckdb.csv';"))
		}},
	}
}

// field is one column of the output, as each side says it.
type field struct{ name, expression, sql string }

var (
	patternFields = []field{
		{"domain", "lower(regexFind(email, `@([A-Za-z.]+)$`))", `lower(regexp_extract(email, '@([A-Za-z.]+)$', 1))`},
		{"article", "regexReplace(sku, `^SKU-0*(\\d+)$`, \"A$1\")", `regexp_replace(sku, '^SKU-0*(\d+)$', 'A\1', 'g')`},
		{"surname", "regexReplace(last_name, `[^A-Za-z]`, \"_\")", `regexp_replace(last_name, '[^A-Za-z]', '_', 'g')`},
		{"valid", "email matches `(?i)^[a-z0-9]+(\\.[a-z0-9]+)*@[a-z]+\\.(com|org|net)$`", `regexp_matches(email, '(?i)^[a-z0-9]+(\.[a-z0-9]+)*@[a-z]+\.(com|org|net)$')`},
		{"at_door", "note matches `\\b(door|gate|ring)\\b`", `coalesce(regexp_matches(note, '\b(door|gate|ring)\b'), false)`},
	}
	dateFields = []field{
		{"local", `format(inZone(ordered_at, "Europe/Berlin"), "%d.%m.%Y %H:%M")`, `strftime(timezone('Europe/Berlin', timezone('UTC', ordered_at)), '%d.%m.%Y %H:%M')`},
		{"due", `add(date(ordered_at), 1, "month")`, `(ordered_at::DATE + INTERVAL 1 MONTH)::DATE`},
		{"week", `week(ordered_at)`, `week(ordered_at)`},
		{"quarter", `startOf(date(ordered_at), "quarter")`, `date_trunc('quarter', ordered_at)::DATE`},
		{"age", `date("2027-01-01") - date(ordered_at)`, `DATE '2027-01-01' - ordered_at::DATE`},
	}
	listFields = []field{
		{"total", `sum(lines, .n * .price)`, `list_sum(list_transform(lines, l -> l.n * l.price))`},
		{"bulk", `count(lines, .n > 6)`, `len(list_filter(lines, l -> l.n > 6))`},
		{"skus", `join(map(lines, lower(.sku)), "|")`, `array_to_string(list_transform(lines, l -> lower(l.sku)), '|')`},
		{"dearest", `max(lines.price)`, `list_max(list_transform(lines, l -> l.price))`},
		{"gift", `any(lines, "gift" in .tags)`, `list_bool_or(list_transform(lines, l -> list_contains(l.tags, 'gift')))`},
	}
)

// mapFields has both sides write the same fields of a source to CSV.
func mapFields(t *Trial, file, reader string, groups [][]field) error {
	t.Job = "source: {file: " + file + ", types: {ordered_at: timestamp}}\ntargets: {out: {file: out.csv}}\ntransform:\n  fields:\n    id: order_id\n"
	script := "COPY (SELECT order_id AS id"
	for _, group := range groups {
		for _, f := range group {
			t.Job += fmt.Sprintf("    %s: '%s'\n", f.name, f.expression)
			script += fmt.Sprintf(", %s AS %q", f.sql, f.name)
		}
	}
	t.Check = t.SameBytes("out.csv", "duckdb.csv")
	return t.DuckDB(script + " FROM " + reader + ") TO 'duckdb.csv';")
}

func fieldsOfOrders(groups ...[]field) func(*Trial) error {
	return func(t *Trial) error {
		return errors.Join(t.Orders(), mapFields(t, "orders.csv", readOrders.FindString(workload.OrdersSQL), groups))
	}
}

func fieldsOfBaskets(groups ...[]field) func(*Trial) error {
	return func(t *Trial) error {
		return errors.Join(baskets(t), mapFields(t, "baskets.jsonl", readBaskets, groups))
	}
}

const readBaskets = `read_json('baskets.jsonl', format = 'newline_delimited', columns = {order_id: 'BIGINT', last_name: 'VARCHAR',
	email: 'VARCHAR', sku: 'VARCHAR', ordered_at: 'TIMESTAMP', note: 'VARCHAR',
	lines: 'STRUCT(sku VARCHAR, n INTEGER, price DECIMAL(9,2), tags VARCHAR[])[]'})`

// baskets writes the orders as JSON Lines, each with one to eight lines.
func baskets(t *Trial) error {
	r, tags := rand.New(rand.NewPCG(4, 0)), []string{``, `"sale"`, `"fragile","sale"`, `"fragile"`, `"sale","gift"`}
	names := append([]string{"lines"}, workload.OrderColumns...)
	return t.Create("baskets.jsonl", func(w *bufio.Writer) error {
		for order := range workload.Orders(t.Rows, 1) {
			lines := make([]string, 1+r.IntN(8))
			for i := range lines {
				lines[i] = fmt.Sprintf(`{"sku":"SKU-%06d","n":%d,"price":%d.%02d,"tags":[%s]}`, r.IntN(40_000), 1+r.IntN(12), r.IntN(400), r.IntN(100), tags[r.IntN(len(tags))])
			}
			writeObject(w, names, append([]string{"[" + strings.Join(lines, ",") + "]"}, order...), "lines", "order_id")
			_ = w.WriteByte('\n')
		}
		return nil
	})
}
