package mapping

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"tranche/internal/record"
)

func TestDigitsSurvive(t *testing.T) {
	expectRows(t, "", documents(`{"id":9007199254740993,"o":{"n":18446744073709551617}}`), `{"id":9007199254740993,"o":{"n":18446744073709551617}}`)
	expectRows(t, "types: {id: int}\ntransform: {fields: {id: id + 1, n: o.n + 1}}", documents(`{"id":9007199254740993,"o":{"n":18446744073709551617}}`, `{"id":18446744073709551617}`),
		`{"id":9007199254740994,"n":18446744073709551618}`,
		`rejected: column id: 18446744073709551617 is not an int, which is whole and has at most 19 digits: use decimal, or round it`)
	expectRows(t, "types: {p: decimal}\ntransform: {fields: {p: p, triple: p * 3}}", table("p", "12345678901234567.89", "1.10"),
		`{"p":12345678901234567.89,"triple":37037036703703703.67}`, `{"p":1.10,"triple":3.30}`)
}

func TestLeadingZerosStayUnlessDeclaredInt(t *testing.T) {
	zips := table("zip", "00420", "010")
	expectRows(t, "", zips, `{"zip":"00420"}`, `{"zip":"010"}`)
	expectRows(t, "types: {zip: int}", zips, `{"zip":420}`, `{"zip":10}`)
}

func TestNullEmptyAndAbsentStayApart(t *testing.T) {
	expectRows(t, "transform: {fields: {v: upper(v), none: v == nil, empty: v == ''}}", documents(`{"v":null}`, `{"v":""}`, `{}`),
		`{"v":null,"none":true,"empty":false}`, `{"v":"","none":false,"empty":true}`, `{"none":true,"empty":false}`)
}

func TestTypesAreNeverGuessed(t *testing.T) {
	codes := table("code", "1", "2", "3.5", "4-B")
	expectRows(t, "", codes, `{"code":"1"}`, `{"code":"2"}`, `{"code":"3.5"}`, `{"code":"4-B"}`)
	expectRows(t, "types: {code: int}", codes, `{"code":1}`, `{"code":2}`,
		`rejected: column code: "3.5" is not an int, which is whole and has at most 19 digits: use decimal, or round it`, `rejected: column code: "4-B" is not an int`)
}

func TestTheMachinesZoneDoesNotMatter(t *testing.T) {
	defer func(local *time.Location) { time.Local = local }(time.Local)
	for _, name := range []string{"Asia/Tokyo", "America/Los_Angeles"} {
		time.Local, _ = time.LoadLocation(name)
		expectRows(t, "types: {d: date, t: timestamp}", table("d|t", "2026-03-08|2026-03-08T23:30:00+09:00"), `{"d":"2026-03-08","t":"2026-03-08T14:30:00Z"}`)
	}
}

func TestTimestampsMoveToTheJobsZone(t *testing.T) {
	expectRows(t, "types: {t: timestamp}\ntimezone: Europe/Berlin\ntransform: {fields: {t: t, day: date(t)}}",
		table("t", "2026-03-08T23:30:00Z", "2026-10-25 02:30:00", "2026-03-29 02:30:00"),
		`{"t":"2026-03-09T00:30:00+01:00","day":"2026-03-09"}`, `{"t":"2026-10-25T02:30:00+02:00","day":"2026-10-25"}`,
		`rejected: column t: "2026-03-29 02:30:00" does not exist in Europe/Berlin, where the clocks skip that time: check the job's timezone`)
	typed := newSource(record.Schema{Columns: []record.Column{{Name: "t", Kind: record.Timestamp}}}, []value{record.TimeValue(testRun.Time)})
	expectRows(t, "timezone: Asia/Tokyo", typed, `{"t":"2026-03-09T08:30:00+09:00"}`)
}

func TestAFilteredRecordIsCheckedOnlyWhereTheFilterReadsIt(t *testing.T) {
	expectRows(t, "types: {n: int, unused: int}\ntransform: {filter: kind == 'a' and n > 0, fields: {n: n}}",
		table("kind|n|unused", "a|1|1", "b|x|x", "a|x|1", "a|0|x", "a|1|x"),
		`{"n":1}`, "filtered", `rejected: column n: "x" is not an int`, "filtered", `rejected: column unused: "x" is not an int`)
}

func TestColumnsAreFoundInAnySpelling(t *testing.T) {
	expectRows(t, "types: {order_id: int}\ntransform:\n  fields:\n    a: orderId + 1\n    b: record['Betrag (EUR)']\n    c: Betrag (EUR)\n    d: a * 2\n    e: source + source.name",
		table("Order ID|Betrag (EUR)|source", "7|x|web "), `{"a":8,"b":"x","c":"x","d":16,"e":"web in.csv"}`)
}

func TestVariablesStartAfreshInEachChunk(t *testing.T) {
	from := table("n|name", "1.5|a", "x|b", "0|c", "2|d")
	m := expectRows(t, `types: {n: decimal}
variables: {sum: 0, last: ~, before: ~, region: eu}
chunk_variables: {seen: 0}
transform:
  set: {seen: vars.seen + 1, sum: vars.sum + n, before: vars.last, last: upper(name)}
  fields: {seen: vars.seen, before: vars.before, inverse: 3 / n, at: "[chunk.number, chunk.thread, source.record]"}
totals: {all: count()}`, from,
		`{"seen":1,"before":null,"inverse":2,"at":[1,1,1]}`, `rejected: column n: "x" is not a decimal`,
		`rejected: field inverse: 3 / 0 is a division by zero`, `{"seen":2,"before":"A","inverse":1.5,"at":[1,1,4]}`)
	equal(t, m.Variables().String(), `{"sum":3.5,"last":"D","before":"A","region":"eu"}`)
	equal(t, finalTotals(m), "map[all:2]")
	next := table("n|name", "1|zzz").batch
	equalLines(t, outcome(t, m, next, 0), `{"seen":3,"before":"D","inverse":3,"at":[1,1,1]}`)
	m.StartChunk(7, 2)
	equalLines(t, outcome(t, m, next, 0), `{"seen":1,"before":null,"inverse":3,"at":[7,2,1]}`)
}

func TestEachTargetAccountsForEveryRecord(t *testing.T) {
	from := table("n", "1", "0", "-1", "", "4", "5")
	from.batch.Faults = []record.Fault{{Row: 3, Reason: "too short"}, {Row: 3, Reason: "twice at fault"}}
	m := compile(t, `types: {n: int}
chunk_variables: {last: 0}
transform: {set: {last: n}, fields: {m: n * 2}}
totals: {sum: sum(n)}
targets:
  a: {file: a.csv}
  b: {file: b.csv, filter: m >= 0, fields: {q: 8 / m}}
  c: {file: c.csv}
  d: {file: "{vars.last}.csv"}`, from).NewMapper()
	plain := []string{`{"m":2}`, `{"m":0}`, `{"m":-2}`, "rejected: too short", `{"m":8}`, `{"m":10}`}
	equalLines(t, outcome(t, m, from.batch, 1), `{"q":4}`, "rejected: target b, field q: 8 / 0 is a division by zero", "filtered", "rejected: too short", `{"q":1}`, `{"q":0.8}`)
	equal(t, finalTotals(m), "map[sum:9]")
	equalLines(t, outcome(t, m, from.batch, 0), plain...)
	equalLines(t, outcome(t, m, from.batch, 2), plain...)
	equal(t, record.ListValue(m.Map(from.batch).Targets[3].Vars.Values).String(), "[1,0,-1,4,5]")

	from.batch.Only = []string{"", "a", "c", "c", "gone", "b"}
	gone := `rejected: the record is for target "gone", which the job does not have`
	equalLines(t, outcome(t, m, from.batch, 0), `{"m":2}`, `{"m":0}`, "filtered", "filtered", gone, "filtered")
	equalLines(t, outcome(t, m, from.batch, 2), `{"m":2}`, "filtered", `{"m":-2}`, "rejected: too short", gone, "filtered")
}

func TestEachMakesRowsOfAllOrNoneOfARecord(t *testing.T) {
	from := documents(`{"id":1,"line":[{"q":"2"},{"q":"4"}]}`, `{"id":2,"line":{"q":"1"}}`, `{"id":3}`, `{"id":4,"line":[{"q":"1"},{"q":"x"}]}`, `{"id":5,"line":[{"q":"1"},{"q":"0"}]}`)
	m := expectRows(t, `transform: {each: line, fields: {id: id, n: item_number, q: int(item.q)}}
totals: {orders: count(), lines: count(item), units: sum(q), most: max(item.q)}
targets:
  a: {file: a.csv}
  b: {file: b.csv, each: 1..q, filter: 4 / q > 1, fields: {at: "[id, n, item]"}}`, from,
		`{"id":1,"n":1,"q":2}`, `{"id":1,"n":2,"q":4}`, `{"id":2,"n":1,"q":1}`, "filtered", `rejected: field q: "x" is not an int`, `{"id":5,"n":1,"q":1}`, `{"id":5,"n":2,"q":0}`)
	equal(t, finalTotals(m), "map[lines:5 most:4 orders:4 units:8]")
	equal(t, m.program.Explodes(0), true)
	equalLines(t, outcome(t, m, from.batch, 1), `{"at":[1,1,1]}`, `{"at":[1,1,2]}`, `{"at":[2,1,1]}`, "filtered",
		`rejected: field q: "x" is not an int`, "rejected: target b, filter: 4 / 0 is a division by zero")
}

func TestLateFieldsPassThroughAndCanBeTyped(t *testing.T) {
	from := documents(`{"a":1}`, `{"a":2,"late":"7","other":true}`)
	expectRows(t, "transform: {filter: a > 0}", from, `{"a":1}`, `{"a":2,"late":"7","other":true}`)
	expectRows(t, "types: {late: int}", from, `{"a":1}`, `{"a":2,"late":7,"other":true}`)
	expectRows(t, "transform: {fields: {late: record.late}}", from, `{}`, `{"late":"7"}`)
}

func TestASourceWithoutColumnsFitsAnyMapping(t *testing.T) {
	p := compile(t, ordersJob, newSource(record.Schema{}))
	equal(t, strings.Join(p.Schema(0).Names(), ","), "id,customer,email,country,zip,sku,total,size,day,note")
	equal(t, fmt.Sprint(p.Final(nil)), "map[revenue:0]")
	equal(t, len(compile(t, "types: {a: int}\ntargets: {o: {file: o.csv, filter: b > 1}}", newSource(record.Schema{})).Schema(0).Columns), 0)
}

func TestTotalsDoNotDependOnGrouping(t *testing.T) {
	const text = `types: {d: decimal, f: float, i: int, t: timestamp}
timezone: America/New_York
totals: {d: sum(d), f: sum(f), i: sum(i), n: count(d > 0), low: min(d), high: max(f), first: min(t), word: max(s)}`
	rapid.Check(t, func(r *rapid.T) {
		rows := rapid.SliceOf(rapid.Custom(func(r *rapid.T) string {
			return fmt.Sprintf("%s|%v|%d|%s|%s", rapid.StringMatching(`(-?\d{1,22}(\.\d{1,6})?)?`).Draw(r, "d"), rapid.Float64Range(-1e300, 1e300).Draw(r, "f"),
				rapid.Int64().Draw(r, "i"), time.Unix(rapid.Int64Range(-4e9, 4e9).Draw(r, "t"), 5).UTC().Format(time.RFC3339Nano), rapid.StringMatching(`[a: 0]{0,3}`).Draw(r, "s"))
		})).Draw(r, "rows")
		all := table("d|f|i|t|s", rows...)
		p := compile(t, text, all)
		m := p.NewMapper()
		if rejects := m.Map(all.batch).Rejects; len(rejects) > 0 {
			r.Fatal(rejects)
		}
		want := finalTotals(m)
		var merged Totals
		for len(rows) > 0 {
			n := rapid.IntRange(1, len(rows)).Draw(r, "size")
			m.Map(table("d|f|i|t|s", rows[:n]...).batch)
			var err error
			if merged, err = p.Merge(merged, m.TakeTotals()); err != nil {
				r.Fatal(err)
			}
			rows = rows[n:]
		}
		if got := fmt.Sprint(p.Final(merged)); got != want {
			r.Fatalf("got %s\nwant %s", got, want)
		}
	})
}

func TestTotalsAreExact(t *testing.T) {
	from := table("i|f", "9223372036854775807|1e16", "9223372036854775807|0.5", "|-1e16")
	m := compile(t, "types: {i: int, f: float}\ntotals: {i: sum(i), f: sum(f), n: count(i), none: min(nil)}", from).NewMapper()
	m.Map(from.batch)
	equal(t, finalTotals(m), "map[f:0.5 i:18446744073709551614 n:2 none:]")
	if _, err := m.program.Merge(Totals{"i": "decimal:x"}, nil); err == nil {
		t.Error("a damaged total was merged")
	}
}

func TestAMapperThatIsReusedStartsAfresh(t *testing.T) {
	from := table("n", "1", "2")
	p := compile(t, "variables: {seen: 0}\ntransform: {set: {seen: vars.seen + 1}, fields: {seen: vars.seen}}\ntotals: {n: count()}", from)
	for range 3 {
		m := p.NewMapper()
		equal(t, finalTotals(m), "map[n:0]")
		equalLines(t, outcome(t, m, from.batch, 0), `{"seen":1}`, `{"seen":2}`)
		m.Release()
	}
}

func TestExpectNamesTheConditionAndItsValues(t *testing.T) {
	check := func(condition string) string {
		p := compile(t, "types: {n: decimal}\nvariables: {least: 5}\ntotals: {revenue: sum(n)}\nexpect:\n- read > 0\n- "+condition, table("n"))
		return fmt.Sprint(p.Expect(Tally{Read: 3, Chunks: 1, Targets: []TargetTally{{2, 1, 0}}, Totals: Totals{"revenue": "decimal:4.50"}}))
	}
	equal(t, check("totals.revenue == 4.5 and written + targets.out.filtered == read and chunks == 1"), "<nil>")
	equal(t, check("revenue >= vars.least"), "expect `revenue >= vars.least` (line 6) does not hold: revenue is 4.50, vars.least is 5")
	equal(t, check("read / rejected > 1"), "expect `read / rejected > 1` (line 6) cannot be evaluated: 3 / 0 is a division by zero")
}

const ordersJob = `types: {order_id: int, quantity: int, unit_price: decimal, ordered_at: timestamp}
transform:
  filter: status != "cancelled"
  fields:
    id: order_id
    customer: first_name + " " + last_name
    email: lower(email)
    country: upper(country)
    zip: zip
    sku: sku
    total: quantity * unit_price
    size: 'quantity * unit_price >= 1000 ? "large" : "small"'
    day: date(ordered_at)
    note: note
totals: {revenue: sum(quantity * unit_price)}`

const heavyJob = `types: {order_id: int, quantity: int, unit_price: decimal, ordered_at: timestamp}
timezone: Asia/Tokyo
constants: {rate: {us: 0.07, de: 0.19, jp: 0.10}}
transform:
  filter: status in ["paid", "shipped", "open"] and email matches "^[^@]+@[^@]+$"
  fields:
    customer: regexFind(email, "([0-9]+)@")
    digits: regexReplace(sku, "[^0-9]", "")
    domain: split(email, "@")[1]
    net: round(quantity * unit_price / (1 + (constants.rate[country] ?? 0)), 2)
    due: format(add(ordered_at, 1, "month"), "%d.%m.%Y %H:%M")
    parts: join(map(split(sku, "-"), lower(#)), "/")
    code: padLeft(order_id, 10, "0")`

// orders makes records like those of the reference workload.
func orders(n int) source {
	r := rand.New(rand.NewPCG(1, 0))
	pick := func(from string) string { words := strings.Fields(from); return words[r.IntN(len(words))] }
	rows := make([]string, n)
	for i := range rows {
		rows[i] = fmt.Sprintf("%d|1|%s|%s|Customer.%d@Example.com|%s|%05d|SKU-%06d|%d|%d.%02d|%s|%s|", 500_000+i,
			pick("Ana Björn Chloé Dmitri Esi Farid Grace Hiro"), pick("Okafor Müller O'Brien Tanaka Silva Kowalski"), r.IntN(250_000), pick("us de jp br"),
			r.IntN(100_000), r.IntN(40_000), 1+r.IntN(12), r.IntN(400), r.IntN(100), pick("paid paid paid paid shipped shipped shipped open open cancelled"),
			time.Unix(1767225600+r.Int64N(365*86400), 0).UTC().Format(time.DateTime))
	}
	return table("order_id|customer_id|first_name|last_name|email|country|zip|sku|quantity|unit_price|status|ordered_at|note", rows...)
}

func TestColumnsHaveTheBestKind(t *testing.T) {
	equal(t, fmt.Sprint(compile(t, ordersJob, orders(1)).Schema(0).Columns),
		"[{id int} {customer text} {email text} {country text} {zip text} {sku text} {total decimal} {size text} {day date} {note text}]")
}

func TestMappingDoesNotAllocate(t *testing.T) {
	from := orders(100)
	m := compile(t, ordersJob, from).NewMapper()
	for range 5 {
		m.Map(from.batch)
	}
	equal(t, testing.AllocsPerRun(10, func() { m.StartChunk(1, 1); m.Map(from.batch) }), 0)
}

func BenchmarkMap(b *testing.B) {
	// Many batches, so that the processor cannot learn their branches.
	const size, batches = 256, 16
	all := orders(size * batches)
	var parts []*record.Batch
	for i := range batches {
		var rows [][]value
		for row := range size {
			rows = append(rows, all.batch.Row(i*size+row))
		}
		parts = append(parts, newSource(all.schema, rows...).batch)
	}
	for name, text := range map[string]string{"orders": ordersJob, "heavy": heavyJob} {
		b.Run(name, func(b *testing.B) {
			m := compile(b, text, all).NewMapper()
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if result := m.Map(parts[i%batches]); len(result.Rejects) > 0 {
					b.Fatal(result.Rejects[0])
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*size), "ns/record")
		})
	}
}
