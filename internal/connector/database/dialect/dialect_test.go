package dialect

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"tranche/internal/mapping"
	"tranche/internal/record"
	"tranche/internal/testkit"
)

// everyKind describes a created table with a column of each kind, and a key of three.
func everyKind(d *Dialect) (*Table, string) {
	var schema record.Schema
	for kind := record.Text; kind <= record.Any; kind++ {
		schema.Columns = append(schema.Columns, record.Column{Name: "my " + kind.String() + "]'; --", Kind: kind})
	}
	return d.Plan(Name{"sales", "order"}, schema, []int{0, 1, 6})
}

// everyStatement lists a statement of each sort that the dialect spells.
func everyStatement(d *Dialect, moreTypes ...string) []string {
	table, create := everyKind(d)
	for _, typ := range moreTypes {
		c := &Column{Name: "a " + typ, Type: typ, length: 9, scale: 2, detail: "1252 Latin1_General_CI_AS"}
		d.complete(c)
		table.Columns = append(table.Columns, c)
	}
	key := table.Unique[0]
	all := []string{create, d.columnsQuery, d.keysQuery}
	changed := (&Write{Columns: table.Columns, Key: key}).changed()
	for _, w := range []*Write{
		{Mode: Insert, Columns: table.Columns},
		{Mode: Upsert, Columns: table.Columns},
		{Mode: Upsert, Columns: table.Columns, KeepOnNull: true},
		{Mode: Upsert, Columns: key},
		{Mode: Update, Columns: append(changed, key...), KeepOnNull: true},
		{Mode: Update, Columns: key},
		{Mode: Delete, Columns: key},
	} {
		w.Table, w.Key = table, key
		all = append(all, d.statement(d, w, 2))
		if d == &sqlServer {
			create, write, drop := sqlServerBulk(d, w)
			all = append(all, create, write, drop)
		}
	}
	literals := make([]record.Value, len(key))
	page := d.Build("SELECT ", List(table.Columns, ", ", func(_ int, c *Column) string { return d.Show(c) }), " FROM ")
	_ = page.AddQuery("SELECT * FROM x WHERE a = :a; -- the end", time.UTC, func(string) (record.Value, error) { return record.Value{}, nil })
	page.Add(" t WHERE ").Compare(key, ">", literals).Add(" AND ").Compare(key, "<=", literals).Add(" ORDER BY ", d.Names("t.", key), d.NthRow(10))
	return append(all, page.SQL, "SELECT "+d.ShowMax(key[2])+" FROM x t", "SELECT 1 FROM x t"+d.AnyOrder+d.NthRow(10))
}

// pythonWithSQLGlot looks beside each moto_server on the PATH, as the two are installed together.
func pythonWithSQLGlot(t *testing.T) string {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		python := filepath.Join(dir, "python")
		if _, err := os.Stat(filepath.Join(dir, "moto_server")); err == nil && exec.Command(python, "-c", "import sqlglot").Run() == nil {
			return python
		}
	}
	testkit.Missing(t, "no Python beside a moto_server on the PATH has sqlglot")
	return ""
}

func TestSQLGlotParsesTheStatementsOfOracleAndSQLServer(t *testing.T) {
	const script = `
import json, sys, sqlglot
for dialect, statements in json.load(sys.stdin).items():
    for statement in statements:
        try:
            if any(isinstance(tree, sqlglot.exp.Command) for tree in sqlglot.parse(statement, read=dialect)):
                print("not understood:", statement)
        except sqlglot.errors.SqlglotError as e:
            print(e, statement)
`
	const broken = "SELECT FROM WHERE ("
	input, _ := json.Marshal(map[string][]string{
		"oracle": everyStatement(&oracle, "char", "binary_float", "timestamp(3)", "interval day(2) to second(6)"),
		"tsql":   append(everyStatement(&sqlServer, "varchar", "money", "datetime", "datetime2", "time", "uniqueidentifier", "real"), broken),
	})
	cmd := exec.Command(pythonWithSQLGlot(t), "-c", script)
	cmd.Stdin = bytes.NewReader(input)
	output, err := cmd.CombinedOutput()
	if err != nil || bytes.Count(output, []byte("Line ")) != 1 || !bytes.HasSuffix(output, []byte(broken+"\n")) || bytes.Contains(output, []byte("not understood")) {
		t.Errorf("only the broken statement should be refused: %v\n%s", err, output)
	}
}

func TestStatementsStayWithinTheLimitsOnParameters(t *testing.T) {
	for d, limit := range map[*Dialect]int{&mySQL: 65535, &sqLite: 32766, &sqlServer: 2098} {
		for _, width := range []int{1, 70, 1000} {
			w := &Write{Table: &Table{}, Mode: Insert}
			for range width {
				w.Columns = append(w.Columns, &Column{})
			}
			rows := d.rowsPerStatement(w)
			if marks := len(regexp.MustCompile(`\?|@p`).FindAllString(d.statement(d, w, rows), -1)); marks > limit || marks != rows*width || rows > 1000 || rows < 1 {
				t.Errorf("%s binds %d values in %d rows of %d columns", d.Name, marks, rows, width)
			}
		}
	}
}

func TestOracleGetsArraysOfEqualLength(t *testing.T) {
	table, _ := everyKind(&oracle)
	w := &Write{Table: table, Columns: []*Column{table.Columns[1], table.Columns[5], table.Columns[7]}}
	day, _ := w.Columns[1].Fit(record.DateValue(1), mapping.NewConverter(time.UTC))
	rows := [][]byte{
		oracle.AppendRow(nil, w, []record.Value{record.DecimalValue(7, 0), day, record.BytesValue([]byte{1})}),
		oracle.AppendRow(nil, w, make([]record.Value, 3)),
	}
	const want = "[[{7 true} { false}] [{1970-01-02 00:00:00.000000000 true} { false}] [[1] []]]"
	if got := fmt.Sprint(oracleArguments(&oracle, w, rows)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWhatAServerWouldChangeWithoutAWordIsRefused(t *testing.T) {
	for _, c := range []struct {
		d          *Dialect
		column     Column
		fits, lost string
	}{
		{&sqlServer, Column{Type: "varchar", detail: "1252 Latin1_General_CI_AS"}, "Müller €", "配達"},
		{&sqlServer, Column{Type: "datetime", scale: 3}, "2026-03-08 10:00:00.997", "2026-03-08 10:00:00.999"},
		{&sqlServer, Column{Type: "smalldatetime"}, "2026-03-08 10:01", "2026-03-08 10:00:59"},
		{&sqlServer, Column{Type: "money", scale: 4}, "1.2345", "1.23456"},
		{&oracle, Column{Type: "date"}, "2026-03-08 10:00:01", "2026-03-08 10:00:00.5"},
		{&oracle, Column{Type: "number", precision: 5, scale: -2}, "1200", "1250"},
		{&oracle, Column{Type: "number", scale: -1}, "1" + strings.Repeat("0", 50), strings.Repeat("1", 41)},
		{&oracle, Column{Type: "varchar2", detail: "WE8MSWIN1252"}, "Müller", "配達"},
		{&mySQL, Column{Type: "time"}, "10:00:00.000", "10:00:00.5"},
		{&mySQL, Column{Type: "year"}, "2026", "26"},
		{&mySQL, Column{Type: "float", scale: 2}, "1.25", "1.125"},
		{&postgres, Column{Type: "float4"}, "0.1", "16777217"},
		{&postgres, Column{Type: "float8"}, "0.10000000000000001", "9007199254740993"},
		{&postgres, Column{Type: "int2"}, "-32768", "32768"},
		{&sqLite, Column{Type: "numeric"}, "9223372036854775807", "12345678901234567.89"},
		{&sqLite, Column{Type: "string"}, "420", "00420"},
	} {
		c.d.complete(&c.column)
		if _, err := c.column.Fit(record.TextValue(c.fits), mapping.NewConverter(time.UTC)); err != nil {
			t.Errorf("%s: %v", c.d.Name, err)
		}
		if v, err := c.column.Fit(record.TextValue(c.lost), mapping.NewConverter(time.UTC)); err == nil {
			t.Errorf("%s takes %s into %s as %s", c.d.Name, c.lost, c.column.Type, v)
		}
	}
}

func TestOnlyRealVariablesOfAQueryAreBound(t *testing.T) {
	for d, c := range map[*Dialect][2]string{
		&postgres:  {`a::int, x[1:2], x[:i], E'\':no', '\', $q$ :no $q$, ":no" /* :no */, :é_1;`, `a::int, x[1:2], x[$1], E'\':no', '\', $q$ :no $q$, ":no" /* :no */, $2`},
		&mySQL:     {"'\\':no', `:no`, @a := :a # :no", "'\\':no', `:no`, @a := ? \n"},
		&sqlServer: {`[:no], 'it''s :no', :a, :a`, `[:no], 'it''s :no', @p1, @p2`},
	} {
		b := d.Build()
		err := b.AddQuery(c[0], time.UTC, func(string) (record.Value, error) { return record.IntValue(1), nil })
		if err != nil || b.SQL != "("+c[1]+")" {
			t.Errorf("%s: got %q, %v", d.Name, b.SQL, err)
		}
	}
}

func TestNamesOfTables(t *testing.T) {
	for text, want := range map[string]Name{
		"orders": {"", "orders"}, "sales.orders": {"sales", "orders"}, `"a.b"."c d"`: {"a.b", "c d"}, "[dbo].[x.y]": {"dbo", "x.y"}, `"open`: {"", `"open`},
	} {
		if got := ParseName(text); got != want {
			t.Errorf("%s gave %#v", text, got)
		}
	}
}

func TestABadURLIsNeverShown(t *testing.T) {
	for _, text := range []string{"postgres://u:hunter2/x@h/d", "postgres://u:1/hunter2@h/d", "postgres://u:1?hunter2@h/d", "postgres://u:1/hunter2@h/d?sslmode=require",
		"mysql://u:1#hunter2@h/d", "jdbc:oracle:thin:u/hunter2@h", "host=h password=hunter2"} {
		if a, err := ParseAddress(text, ""); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %s, %v", text, a, err)
		}
	}
}
