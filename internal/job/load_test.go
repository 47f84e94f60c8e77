package job

import (
	"errors"
	"strings"
	"testing"

	"tranche/internal/record"
)

const minimal = "source: {file: in.csv}\ntargets: {out: {file: out.csv}}\n"

func mustParse(t *testing.T, text string) *Job {
	t.Helper()
	j, err := Parse([]byte(text), "jobs/my orders.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return j
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestReadsEverySortOfSetting(t *testing.T) {
	j := mustParse(t, `source:
  file: 010
  header: No
  null_text: NULL
  types: {id: int, day: "Date %d.%m.%Y"}
timezone: Europe/Berlin
transform:
  filter: status != "cancelled" # a comment
  fields:
    size: 'total > 5 ? "large" : "small"'
    none: null
    address:
      city: upper(city)
      tags: [a, b]
    long: >
      a +
      b
expect: read > 0
chunking: {size: 10_000}
errors: {max_rejects: 0.5%}
targets:
  a: &common {file: a.csv, delimiter: "\t", records_per_file: 010}
  b: {<<: *common, file: b.csv, filter: x}
`)
	equal(t, j.Name, "my-orders")
	equal(t, j.Source.Kind(), "file")
	equal(t, j.Source.File.Path, "010")
	equal(t, *j.Source.File.Header, false)
	equal(t, *j.Source.File.NullText, "NULL")
	equal(t, j.Source.Types[1].Value, Type{record.Date, "%d.%m.%Y"})
	equal(t, j.Transform.Filter, Expr{Text: `status != "cancelled"`, Line: 8})
	equal(t, j.Transform.Fields[1].Value.Text, "nil")
	equal(t, j.Transform.Fields[2].Value.Text, `{"city": upper(city), "tags": [a, b]}`)
	equal(t, j.Transform.Fields[3].Value.Text, "a + b")
	equal(t, j.Expect[0].Text, "read > 0")
	equal(t, j.Chunking, Chunking{Size: 10000})
	equal(t, j.Errors.MaxRejects, RejectLimit{Percent: 0.5})
	b := j.Targets[1].Value
	equal(t, b.Kind()+b.File.Path+b.File.Delimiter+b.Filter.Text, "fileb.csv\tx")
	equal(t, b.File.RecordsPerFile, 10)
	equal(t, j.Line("source", "header"), 3)
	equal(t, j.Line("targets", "b", "unwritten"), 23)
	equal(t, mustParse(t, minimal+"chunking: off").Chunking.Off, true)
	equal(t, mustParse(t, minimal+"errors: {max_rejects: all}").Errors.MaxRejects, RejectLimit{All: true})
}

func TestReadsAFileAsEditorsSaveIt(t *testing.T) {
	text := "# orders\nsource:\n  file: in.csv\n\ntargets:\n  out:\n    file: out.csv\n"
	for name, saved := range map[string]string{
		"CRLF":            strings.ReplaceAll(text, "\n", "\r\n"),
		"byte order mark": "\xEF\xBB\xBF" + text,
		"UTF-16":          "\xFF\xFE" + strings.Join(strings.Split(text, ""), "\x00") + "\x00",
		"document marks":  "%YAML 1.2\n---\n" + text + "...\n",
		"trailing spaces": strings.ReplaceAll(text, "\n", "  \n"),
		"no-break spaces": strings.ReplaceAll(text, " ", "\u00a0"),
		"trailing tabs":   strings.ReplaceAll(text, "csv\n", "csv\t\n"),
		"JSON":            `{"source": {"file": "in.csv"}, "targets": {"out": {"file": "out.csv"}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			j := mustParse(t, saved)
			equal(t, j.Source.File.Path+" "+j.Targets[0].Value.File.Path, "in.csv out.csv")
		})
	}
}

func TestMistakesNameTheirLineAndFix(t *testing.T) {
	field := minimal + "transform:\n  fields:\n    x: "
	for _, c := range []struct{ text, want string }{
		{"", "is empty"},
		{"# nothing\n", "is empty"},
		{"name: caf\xE9\n" + minimal, "save it as UTF-8"},
		{"source: {file: a}\n", `needs the key "targets"`},
		{"source: {file: a}\ntargets:\n", "line 2: the job has no target"},
		{minimal + "transfrm: {}", `line 3: unknown key "transfrm" in the job: did you mean "transform"?`},
		{minimal + "threads: 4", "line 3: unknown key \"threads\" in the job: it belongs under chunking"},
		{minimal + "transform:\n  totals: {}", "line 4: unknown key \"totals\" in transform: it belongs at the top level"},
		{minimal + "source: {file: b}", `line 3: "source" is already set on line 1`},
		{minimal + "chunking:\n\tsize: 4", "line 4: not valid YAML: indent with spaces"},
		{minimal + "errors:\n  max_rejects:4", "a space after"},
		{minimal + "chunking: {size: 0}", "line 3: size must be at least 1"},
		{minimal + "chunking: {size: 1.000}", "size must be a whole number"},
		{minimal + "chunking: {size: 10,000}", "a value with a comma needs quotes"},
		{minimal + "chunking: 500", "chunking takes off, or settings"},
		{minimal + "errors: {max_rejects: 0.5}", "a share such as 0.5%"},
		{minimal + "timezone: Local", "line 3: unknown timezone"},
		{minimal + "name: ../up", "line 3: \"../up\" cannot name the job"},
		{minimal + "name: NUL", "Windows reserves it"},
		{minimal + "name:\nchunking: off", "line 3: name has no value"},
		{minimal + "---\nname: b", "one job"},
		{minimal + "variables: {a: 1}\nchunk_variables: {a: 2}", "line 4: \"a\" is in both"},
		{field + "a ? b : c", `line 5: not valid YAML: YAML takes the ": " of`},
		{field + `"a" + b`, "line 5: not valid YAML: YAML ends the value at its first closing quote"},
		{field + "!done", "single quotes"},
		{field + `"00420"`, `line 5: fields.x would be calculated as a number: for text write '"00420"'`},
		{field + "2026-12-31", "would be calculated"},
		{minimal + "totals: {x: sum(round(a, 2))}", "an expression with a comma needs quotes"},
		{"source: {fiel: a}", `line 1: unknown key "fiel" in source: did you mean "file"?`},
		{"source: {types: {}}", "names its kind"},
		{"source: a.csv", "source takes a kind and an address"},
		{"source: {file: a}\ntargets:\n  file: b.csv", "line 3: targets.file takes a kind and an address"},
		{"```yaml\n" + minimal + "```", "line 1: not valid YAML: remove the ``` lines"},
		{"source: {file: a}\ntargets:\n  out:\n    file: ~/b.csv", "line 4: file: a job file does not expand ~: write ${HOME}"},
		{"source: {database: $SHOP_URL}\ntargets: {out: {file: a}}", "line 1: database: a job file does not expand $SHOP_URL: write ${SHOP_URL}"},
		{"source: {file: '%TEMP%\\a.csv'}\ntargets: {out: {file: a}}", "write ${TEMP}"},
		{"source: {file: a, rest: b}", "both file and rest"},
		{"source: {file: *.csv}", "single quotes"},
		{"source:\n  file: \"C:\\data\\in.csv\"", "line 2: not valid YAML: in double quotes a backslash"},
		{"source: {database: ${URL}, table: t}", "a value with braces needs quotes"},
		{"source:\n  database: a\n  delimiter: x", `line 3: unknown key "delimiter" in source: it is a setting of file, not of database`},
		{"source: {file: a, types: {a: decmal}}", `did you mean "decimal"?`},
		{"source: {file: a, types: {a: int %d}}", "only date and timestamp take a layout"},
		{"source: {file: a}\ntargets:\n  - file: b", "no dash before the key"},
		{"source: {file: a}\ntargets: {a: {file: a}, A: {file: b}}", "only in letter case"},
	} {
		_, err := Parse([]byte(c.text), "job.yaml")
		var mistake *Error
		if !errors.As(err, &mistake) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q\n got %v\nwant %s", c.text, err, c.want)
		}
	}
}

func TestVariablesKeepTheirSpellingAndType(t *testing.T) {
	j := mustParse(t, minimal+`variables: {n: 7, rate: 1.10, zip: 010, country: no, on: true, day: 2026-03-08, code: "7", open: ~, list: [1, a]}`)
	show := func(set map[string]string) string {
		fields, err := j.StartingVariables(set)
		if err != nil {
			return err.Error()
		}
		return record.ObjectValue(fields).String()
	}
	equal(t, show(nil), `{"n":7,"rate":1.10,"zip":"010","country":"no","on":true,"day":"2026-03-08","code":"7","open":null,"list":[1,"a"]}`)
	equal(t, show(map[string]string{"n": "010", "rate": "2", "zip": "5", "on": "no", "day": "1969-12-31", "open": "1.50", "list": "[b]"}),
		`{"n":10,"rate":2,"zip":"5","country":"no","on":false,"day":"1969-12-31","code":"7","open":1.50,"list":["b"]}`)
	equal(t, show(map[string]string{"n": "x"}), `line 3: --set n: "x" is not of type int, as the variable's value here is`)
	equal(t, show(map[string]string{"contry": "x"}), `--set contry: the job has no such name under variables: did you mean "country"?`)
}
