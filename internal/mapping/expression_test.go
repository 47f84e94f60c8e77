package mapping

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"tranche/internal/job"
	"tranche/internal/record"
	"tranche/internal/testkit"
)

// manual returns the page on expressions, and the job and record of its examples.
func manual(t testing.TB) (page, settings string, from source) {
	page = testkit.ReadFile(t, "../../docs/expressions.md")
	blocks := regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindAllStringSubmatch(page, -1)
	from = documents(blocks[1][1])
	compile(t, blocks[0][1]+blocks[2][1], from)
	return page, blocks[0][1], from
}

func TestTheManualsExamplesHold(t *testing.T) {
	page, settings, from := manual(t)
	examples := regexp.MustCompile("(?m)^\\| `([^`%][^`]*)` \\| `?(.*?)`? \\|").FindAllStringSubmatch(page, -1)
	if len(examples) < 90 {
		t.Fatalf("found only %d examples", len(examples))
	}
	for _, example := range examples {
		got := evaluate(t, settings, example[1], from)
		if got != example[2] && (example[2] != "rejected" || !strings.HasPrefix(got, "rejected")) {
			t.Errorf("%s\n got %s\nwant %s", example[1], got, example[2])
		}
	}
	for name := range functions() {
		if !regexp.MustCompile(`\b` + name + `\(`).MatchString(page) {
			t.Errorf("the manual lacks %s", name)
		}
	}
}

// expectValues checks pairs of an expression and its value, or the start of its error or its reason.
func expectValues(t *testing.T, settings string, from source, cases [][2]string) {
	t.Helper()
	for _, c := range cases {
		got := evaluate(t, settings, c[0], from)
		isMessage := strings.HasPrefix(c[1], "error") || strings.HasPrefix(c[1], "rejected")
		if got != c[1] && (!isMessage || !strings.HasPrefix(got, c[1])) {
			t.Errorf("%s\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}

func TestMistakesAreFoundBeforeAnyRecord(t *testing.T) {
	expectValues(t, "types: {n: int, d: date, at: timestamp}\nvariables: {zero: 0}\nconstants: {rate: {de: 1}}", table("n|d|at|price|email", "1|2026-01-01||2.50|a"), [][2]string{
		{"emial", `error: unknown column "emial": did you mean "email"?`},
		{`record["emial"]`, `error: unknown column "emial": did you mean "email"?`},
		{"zero", `error: unknown name "zero": did you mean vars.zero?`},
		{"vars.zeor", `error: vars has no "zeor": did you mean "zero"?`},
		{"constants.rate.fr", `error: constants.rate has no "fr": choose from de`},
		{"chunk", "error: chunk needs a name after a dot: choose from number, thread"},
		{"item.a", "error: item is known only"},
		{"uper(email)", "error: unknown function uper: did you mean upper?"},
		{"COALESCE(email, 1)", "error: unknown function COALESCE: use a ?? b"},
		{"left(email)", "error: wrong number of arguments: write left(text, length)"},
		{"email.upper()", "error: `email.upper()` is not supported"},
		{"price * n", "error: * needs decimal, but column price is text: add `price: decimal` to the source's types"},
		{"price + 1", "error: + with a number needs int, but column price is text"},
		{"trim(price) + n", "error: + with a number needs int, not text"},
		{"price > 5", "error: column price is text: add `price: int`"},
		{`n == "1"`, `error: == with int needs int, but "1" is text`},
		{`n in ["a"]`, "error: in with int needs int"},
		{`"a" in email`, "error: in needs a list, not text"},
		{"year(price)", "error: year needs timestamp, but column price is text"},
		{"n and true", "error: and needs bool, not int"},
		{"at + 1", "error: cannot compute timestamp + int"},
		{`n > 0 and d > "2026-02-30"`, `error: "2026-02-30" is not a date`},
		{"d > 2026-01-01", "error: the number 01 would lose its leading zero"},
		{"n / (1 / vars.zero)", "error: 1 / 0 is a division by zero"},
		{"vars.zero == 0 ? 0 : 1 / vars.zero", "0"},
		{`email matches "("`, "error: error parsing regexp"},
		{"email matches price", "error: the pattern must be fixed text"},
		{`regexReplace(email, "(a)", "$1x")`, "error: the replacement names the group $1x, which the pattern lacks"},
		{`date(price, "dd.MM.yyyy")`, `error: the layout "dd.MM.yyyy" needs a year and a month`},
		{`date(price, "%Y-%m-%")`, `error: the layout "%Y-%m-%" holds`},
		{`timestamp(price, "%F %I:%M")`, `error: the layout "%F %I:%M" has the 12-hour`},
		{`format(d, "yyyy")`, "error: cannot write the layout"},
		{`add(d, 1, "fortnight")`, "error: unknown unit"},
		{`inZone(at, "Local")`, "error: unknown zone"},
		{`decimal(price, ";")`, "error: the decimal mark is"},
		{"int(d)", "error: a date cannot be converted to int"},
		{"email.host", "error: text has no members"},
		{"{a: 1, a: 2}", `error: the object has the key "a" twice`},
		{"n = 1", "error: cannot read `n = 1` at character 3: unexpected token Operator(\"=\"); compare with =="},
		{"map(email,", "error: cannot read `map(email,` at character 10: unexpected token EOF; YAML cuts"},
	})
}

func TestMistakesNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"transform:\n  fields:\n    origin: \"web\"":                                  `line 3: field origin: unknown column "web": choose from n; YAML removes the outer quotes, so write text as '"web"'`,
		"transform:\n  fields:\n    a: n # + 1\n    b: map(n, #)":                     "line 4: field b: cannot read `map(n,`",
		"transform:\n  filter: n":                                                     "line 2: filter: the filter needs bool, but column n is text",
		"transform:\n  set: {count: 1}":                                               "line 2: set count: declare count under variables",
		"transform:\n  each: split(n, '-')":                                           "line 2: each: add the fields of a row",
		"types: {m: int}":                                                             `line 1: types: unknown column "m"`,
		"types: {n: int, N: date}":                                                    "line 1: types: column n has two types",
		"totals:\n  a: len(n)":                                                        "line 2: total a: a total is sum(...)",
		"totals:\n  a: sum(n)":                                                        "line 2: total a: sum needs decimal, but column n is text",
		"expect: [n > 0]":                                                             `line 1: expect: unknown name "n"`,
		"expect: [targets.out > 0]":                                                   "line 1: expect: targets.out needs a name after a dot: choose from written",
		"expect: [written > 0]\ntargets: {a: {file: a}, b: {file: b}}":                `line 1: expect: unknown name "written": did you mean targets.a.written?`,
		"expect: [vars.a > 0]\nvariables: {a: 0}\ntransform: {set: {a: 1}}":           "line 1: expect: vars.a differs from chunk to chunk",
		"targets:\n  a:\n    file: '{vars.id}.csv'":                                   `line 3: target a, file: vars has no "id"`,
		"transform: {fields: {m: n}}\ntargets:\n  a: {file: a.csv, filter: n == '1'}": `line 3: target a, filter: unknown column "n": choose from m`,
	} {
		_, err := Compile(parseJob(t, text), table("n").schema, testRun)
		var mistake *job.Error
		if !errors.As(err, &mistake) || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestValuesOfUnknownKind(t *testing.T) {
	from := documents(`{"nine":"9","ten":"10","word":"n/a","n":5,"none":null,"one":{"q":"2"},"tag":"abc","blank":"","yes":"true",
		"amount":{"@cur":"EUR","#text":"1.5"},"day":"2026-01-31","source":{"name":"crm"},"deep":[{"x":[1,2]},{"x":3},{}]}`)
	expectValues(t, "", from, [][2]string{
		{"[nine < ten, word > nine, max(nine, ten), nine * ten, nine + 1, nine + n, word + tag, n + none]", `[true,true,"10",90,10,14,"n/aabc",null]`},
		{"nine + ten", `rejected: "9" + "10" could add or join`},
		{"text(nine) + ten", `"910"`},
		{"word < n", `rejected: "n/a" is not a decimal`},
		{"word * 2", `rejected: "n/a" is not a decimal`},
		{`[nine == 9, word == 9, n == "5", yes == true, amount == 1.50, none == "", nine in [8, 9], word in [8]]`, "[true,false,true,true,true,false,true,false]"},
		{`[day > date("2026-01-01"), day == date("2026-01-31"), month(day), date("2026-02-01") - day]`, "[true,true,1,1]"},
		{"[count(one), sum(one, .q), one[0].q, map(one, .q), count(tag), count(none), sum(none), first(none)]", `[1,2,"2",["2"],1,0,0,null]`},
		{`[tag["@cur"] ?? "-", tag["#text"], blank.child ?? "-", upper(amount), amount ?? 0]`, `["-","abc","-","1.5",{"@cur":"EUR","#text":"1.5"}]`},
		{"tag.child", `rejected: "abc" is text, which has no member "child"`},
		{"upper(one)", `rejected: the object {"q":"2"} is not text`},
		{"len(n)", "rejected: 5 has no length"},
		{"[deep.x, sum(deep, sum(.x)), source.name, record[tag] ?? 0, deep[n - 4].x]", `[[1,2,3],6,"crm",0,3]`},
		{`map(deep, let outer = #index; map(.x, outer * 10 + #))`, "[[1,2],[13],[]]"},
		{"map(deep[0:1], {a: map(.x, {b: #, c: 1.0})})", `[{"a":[{"b":1,"c":1.0},{"b":2,"c":1.0}]}]`},
		{`reject("bad " + word)`, "rejected: bad n/a"},
		{"repeat(tag, n * 1e9)", "rejected: the result would be longer"},
		{"1..n * 1e9", "rejected: the range"},
		{"n ** 99999999", "rejected: the result has more than 1000 digits"},
		{"float(n) * 1e308", "rejected: 5 * 1e+308 has no finite result"},
		{`add(date(day), n * 2000, "years")`, "rejected: 2026-01-31 plus 10000 years lies outside"},
	})
	expectValues(t, "types: {amount: decimal}", from, [][2]string{{`[amount, amount["@cur"], record.amount["@cur"]]`, `[1.5,"EUR","EUR"]`}})
}

func TestTypedSourceValuesConvertExactlyOrNotAtAll(t *testing.T) {
	decimal := func(s string) value { v, _ := record.ParseDecimal(s); return v }
	for _, c := range []struct {
		from     value
		to, want string
	}{
		{decimal("3.00"), "int", "3"}, {decimal("3.01"), "int", "rejected"}, {decimal("3.0000000000000000000000"), "int", "3"},
		{decimal("-9223372036854775808"), "int", "-9223372036854775808"}, {decimal("9223372036854775808"), "int", "rejected"},
		{record.FloatValue(3), "int", "3"}, {record.FloatValue(1e19), "int", "rejected"}, {record.FloatValue(0.1), "decimal", "0.1"},
		{record.FloatValue(1 << 62), "int", "4611686018427387904"},
		{decimal("1e400"), "float", "rejected"}, {decimal("0.1"), "float", "0.1"}, {record.TextValue("NaN"), "float", "rejected"}, {record.TextValue("0x10"), "float", "rejected"},
		{record.IntValue(1), "bool", "true"}, {record.IntValue(2), "bool", "rejected"}, {record.BoolValue(true), "int", "1"},
		{decimal("1.10"), "text", `"1.10"`}, {record.BytesValue([]byte{0xFF}), "text", "rejected"}, {record.ListValue(nil), "int", "rejected"},
		{record.IntValue(20260308), "date", `"2026-03-08"`}, {record.IntValue(46089), "date", "rejected"}, {record.IntValue(86400), "timestamp %s", `"1970-01-02T00:00:00Z"`},
		{record.InstantValue(86400, 0, nil), "date", `"1970-01-02"`}, {record.InstantValue(86401, 0, nil), "date", "rejected"},
		{record.DateValue(1), "timestamp", `"1970-01-02T00:00:00Z"`}, {record.TextValue(" \t"), "int", "null"}, {record.Absent(), "date", "absent"},
	} {
		for _, kind := range []record.Kind{c.from.Kind(), record.Any} {
			from := newSource(record.Schema{Columns: []record.Column{{Name: "v", Kind: kind}}}, []value{c.from})
			expectValues(t, "types: {v: "+c.to+"}", from, [][2]string{{"v", c.want}})
		}
	}
}

// FuzzExpression looks for panics, and for values that are not of their column's kind.
func FuzzExpression(f *testing.F) {
	page, settings, from := manual(f)
	for _, example := range regexp.MustCompile("(?m)^\\| `([^`]+)`").FindAllStringSubmatch(page, -1) {
		f.Add(example[1])
	}
	f.Fuzz(func(t *testing.T, expression string) { evaluate(t, settings, expression, from) })
}
