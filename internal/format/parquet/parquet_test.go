package parquet

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"tranche/internal/format/json"
	"tranche/internal/job"
	"tranche/internal/record"
	"tranche/internal/testkit"
)

var errBomb = errors.New("bomb")

var testOptions = Options{Limits: job.Limits{}.OrDefaults(), Zone: time.UTC, Guard: func(unpacked int64) error {
	if unpacked > 64<<20 {
		return errBomb
	}
	return nil
}}

type table struct {
	schema record.Schema
	rows   [][]record.Value
}

func (t table) lines() []string {
	lines := []string{}
	for _, row := range t.rows {
		lines = append(lines, record.ListValue(row).String())
	}
	return lines
}

func read(data []byte, skip int64, options Options) (t table, err error) {
	f, err := Open(bytes.NewReader(data), int64(len(data)), options)
	if err != nil {
		return t, err
	}
	t.schema = f.Schema()
	var arena record.Arena
	for err == nil && len(t.rows) < 1<<20 { // Each batch has a reader of its own, as if for another worker.
		var reader *Reader
		var batch *record.Batch
		if reader, err = f.Reader(skip + int64(len(t.rows))); err != nil {
			break
		}
		if batch, err = reader.Read(7); err == nil {
			for i := range batch.Len() {
				t.rows = append(t.rows, arena.Clone(record.ListValue(batch.Row(i))).Items())
			}
		}
		reader.Close()
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return t, err
}

func mustRead(t testing.TB, path string) table {
	t.Helper()
	rows, err := read([]byte(testkit.ReadFile(t, path)), 0, testOptions)
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

// write gives every so many rows to a writer of their own, and joins the parts.
func write(t table, partRows int) (file []byte, refusals []string, err error) {
	var out bytes.Buffer
	var parts []Part
	var counts []int64
	shape := ShapeOf(t.schema)
	for start := 0; start < len(t.rows); start += partRows {
		w := NewWriter(t.schema)
		for i, row := range t.rows[start:min(start+partRows, len(t.rows))] {
			batch := record.Batch{Width: len(row), Records: []int64{int64(start + i + 1)}}
			copy(batch.AddRow(), row)
			if refusal, err := w.Add(&batch, 0, 1); err != nil {
				return nil, nil, err
			} else if refusal != nil {
				refusals = append(refusals, refusal.Error())
			}
		}
		if w.rows == 0 {
			continue
		}
		var data bytes.Buffer
		counts = append(counts, w.rows)
		own, err := w.End(&data)
		if err == nil {
			shape, err = shape.Merge(own)
		}
		if err != nil {
			return nil, nil, err
		}
		parts = append(parts, Part{bytes.NewReader(data.Bytes()), int64(data.Len()), own, func(offset, length int64) error {
			_, err := out.Write(data.Bytes()[offset : offset+length])
			return err
		}})
	}
	j, err := NewJoiner(&out, shape)
	for i := 0; i < len(parts) && err == nil; i++ {
		if half := counts[i] / 2; i%3 == 2 && half > 0 { // as records_per_file cuts a part
			err = errors.Join(j.Add(parts[i], 0, half), j.Add(parts[i], half, counts[i]-half))
		} else {
			err = j.Add(parts[i], 0, counts[i])
		}
	}
	err = errors.Join(err, j.Finish())
	return out.Bytes(), refusals, err
}

func duckdb(t *testing.T, dir, sql string) string {
	t.Helper()
	cmd := exec.Command(testkit.Program(t, "duckdb"), "-bail", "-list", "-noheader", "-c", "SET TimeZone = 'UTC'; "+sql)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return strings.TrimSpace(string(out))
}

// sameInDuckDB reads a file and writes it again. DuckDB must then find the same rows, in the same order.
func sameInDuckDB(t *testing.T, path string) {
	t.Helper()
	rows, dir := mustRead(t, path), t.TempDir()
	data, refusals, err := write(rows, len(rows.rows)/4+1)
	if err := errors.Join(err, os.WriteFile(filepath.Join(dir, "ours.parquet"), data, 0o644)); err != nil || refusals != nil {
		t.Fatal(err, refusals)
	}
	got := duckdb(t, dir, `CREATE TABLE theirs AS FROM '`+path+`'; CREATE TABLE ours AS FROM theirs LIMIT 0; INSERT INTO ours FROM 'ours.parquet';
		SELECT count(*) FROM theirs; SELECT rowid, * FROM theirs EXCEPT ALL SELECT rowid, * FROM ours LIMIT 3`)
	if got != fmt.Sprint(len(rows.rows)) {
		t.Errorf("read %d rows; DuckDB's count, and the rows that we lack: %s", len(rows.rows), got)
	}
	for _, skip := range []int{1, len(rows.rows) / 2, len(rows.rows) - 1} {
		rest, err := read([]byte(testkit.ReadFile(t, path)), int64(skip), testOptions)
		if diff := cmp.Diff(rows.lines()[skip:], rest.lines()); err != nil || diff != "" {
			t.Errorf("after skipping %d rows: %v %s", skip, err, diff)
		}
	}
}

// spelledOut are the files that DuckDB cannot vouch for: it has no Hadoop LZ4, and a map comes back as a struct.
var spelledOut = map[string][]string{
	"hadoop_lz4_compressed": {`[1593604800,"YWJj",42]`, `[1593604800,"ZGVm",7.7]`, `[1593604801,"YWJj",42.125]`, `[1593604801,"ZGVm",7.7]`},
	"int96_from_spark": {`["2024-01-01T20:34:56.123456Z"]`, `["2024-01-01T01:00:00Z"]`, `["9999-12-31T03:00:00Z"]`,
		`["2024-12-30T23:00:00Z"]`, `[null]`, `["290000-12-30T23:00:00Z"]`},
	"nested_maps.snappy": {`[{"a":{"1":true,"2":false}},1,1]`, `[{"b":{"1":true}},1,1]`, `[{"c":null},1,1]`, `[{"d":{}},1,1]`,
		`[{"e":{"1":true}},1,1]`, `[{"f":{"3":true,"4":false,"5":true}},1,1]`},
}

func TestCorpusReadsAsDuckDBDoes(t *testing.T) {
	paths, _ := filepath.Glob(testkit.Corpus(t, "parquet-testing/*.parquet"))
	if len(paths) < 32 {
		t.Fatalf("found %d files", len(paths))
	}
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".parquet")
		t.Run(name, func(t *testing.T) {
			want, spelled := spelledOut[name]
			switch {
			case strings.HasSuffix(name, ".impala"): // maps, of values that both spell alike in JSON
				want = strings.Split(duckdb(t, "", `SELECT json_array(*COLUMNS(*)) FROM '`+path+`'`), "\n")
				for i := range want {
					want[i] = strings.NewReplacer(".0,", ",", ".0]", "]").Replace(want[i])
				}
			case !spelled:
				sameInDuckDB(t, path)
				return
			}
			if diff := cmp.Diff(want, mustRead(t, path).lines()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestCorpusMatchesItsExpectedValues(t *testing.T) {
	paths, _ := filepath.Glob(testkit.Corpus(t, "parquet-testing/*_expect.csv"))
	if len(paths) != 4 {
		t.Fatalf("found %d files", len(paths))
	}
	for _, path := range paths {
		want, err := csv.NewReader(strings.NewReader(testkit.ReadFile(t, path))).ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		var got [][]string
		for _, row := range mustRead(t, strings.TrimSuffix(path, "_expect.csv")+".parquet").rows {
			cells := make([]string, len(row))
			for i, v := range row {
				cells[i] = v.String()
			}
			got = append(got, cells)
		}
		if diff := cmp.Diff(want[1:], got); diff != "" {
			t.Errorf("%s: %s", path, diff)
		}
	}
}

func TestReadsEveryCodecAndVersionThatDuckDBWrites(t *testing.T) {
	const rows = `SELECT i, i::INT - 9000 AS small, (i % 200)::UTINYINT AS tiny, (18446744073709551615 - i)::UBIGINT AS huge, i / 7 AS double, (i / 8)::FLOAT AS float,
		nullif(i % 3 = 0, i % 5 = 0) AS bool, nullif('é' || i, 'é7') AS text, 'kind ' || i % 5 AS kind, encode('b' || i) AS blob,
		(i - 50)::DECIMAL(9, 2) * 0.01 AS price, (i - 50)::DECIMAL(38, 10) * 1234567890123 AS wide, DATE '1950-01-01' + i::INT AS day,
		TIMESTAMP '1969-12-31' + to_microseconds(i * 12345678) AS stamp, TIME '00:00' + to_microseconds(i * 1001) AS clock, md5(i::TEXT)::UUID AS uuid,
		range(i % 4) AS list, CASE WHEN i % 9 > 0 THEN {'a': nullif(i % 4, 0), 'b': [{'c': 'x' || i}, NULL]} END AS struct FROM range(5000) t(i)`
	for i, codec := range []string{"uncompressed", "snappy", "gzip", "zstd", "brotli", "lz4_raw"} {
		t.Run(codec, func(t *testing.T) {
			dir := t.TempDir()
			duckdb(t, dir, fmt.Sprintf("COPY (%s) TO 'in.parquet' (COMPRESSION %s, PARQUET_VERSION V%d, ROW_GROUP_SIZE 2048)", rows, codec, 1+i%2))
			sameInDuckDB(t, filepath.Join(dir, "in.parquet"))
		})
	}
}

func TestTimestampWithoutZoneIsInTheJobsZone(t *testing.T) {
	dir := t.TempDir()
	duckdb(t, dir, `COPY (SELECT TIMESTAMP '2026-03-08 23:30:00', TIMESTAMPTZ '2026-03-08 23:30:00+00', INTERVAL '1 month 2 days 3.5 seconds') TO 'in.parquet'`)
	options := testOptions
	options.Zone = time.FixedZone("", 9*3600)
	got, err := read([]byte(testkit.ReadFile(t, dir, "in.parquet")), 0, options)
	if want := `["2026-03-08T23:30:00+09:00","2026-03-09T08:30:00+09:00","P1M2DT3.5S"]`; err != nil || got.lines()[0] != want {
		t.Errorf("got %v, %v", got.lines(), err)
	}
}

func column1(values ...record.Value) table {
	t := table{schema: record.Schema{Columns: []record.Column{{Name: "v", Kind: record.Any}}}}
	for _, v := range values {
		t.rows = append(t.rows, []record.Value{v})
	}
	return t
}

func columnOfJSON(t *testing.T, list string) table {
	t.Helper()
	v, err := json.Parse([]byte(list), new(record.Arena), job.Limits{})
	if err != nil {
		t.Fatal(err)
	}
	return column1(v.Items()...)
}

func TestColumnWidensToHoldEveryValue(t *testing.T) {
	for _, c := range []struct{ name, in, want, refusal, err string }{
		{name: "scale", in: `[null,1,-2.5,0.125]`, want: `[null][1.000][-2.500][0.125]`},
		{name: "digits", in: `[0.5,-999999999999999999,18446744073709551617]`, want: `[0.5][-999999999999999999.0][18446744073709551617.0]`},
		{name: "fields", in: `[{},{"b":1},{"a":"x","b":0.5}]`, want: `[{"b":null,"a":null}][{"b":1.0,"a":null}][{"b":0.5,"a":"x"}]`},
		{name: "one or many", in: `[{"a":1},[],[{"a":2},null]]`, want: `[[{"a":1}]][[]][[{"a":2},null]]`},
		{name: "own text", in: `["x",{"@id":"1","#text":"y"}]`, want: `[{"#text":"x","@id":null}][{"#text":"y","@id":"1"}]`},
		{name: "too many digits", in: `[1,1e40,2]`, want: `[1][2]`, refusal: "v needs 41 digits"},
		{name: "mixed list", in: `[[1],[1,"a"]]`, want: `[[1]]`, refusal: "v holds both int and text"},
		{name: "digits of two records", in: `[1e30,1e-10]`, err: "v needs 31 digits before the point and 10 after"},
		{name: "mixed records", in: `[{"a":1},{"a":"x"}]`, err: "v.a holds both int and text"},
	} {
		for partRows := 1; partRows <= 4; partRows++ {
			data, refusals, err := write(columnOfJSON(t, c.in), partRows)
			if c.err != "" {
				if err == nil || !strings.Contains(err.Error(), c.err) {
					t.Errorf("%s: got %v", c.name, err)
				}
				continue
			}
			got, readErr := read(data, 0, testOptions)
			if errors.Join(err, readErr) != nil || strings.Join(got.lines(), "") != c.want || !strings.Contains(strings.Join(refusals, ""), c.refusal) {
				t.Errorf("%s in parts of %d: got %v, %v, %v, %v", c.name, partRows, got.lines(), refusals, err, readErr)
			}
		}
	}
}

// valuesOfAType draws a type, and returns a generator of its values, which may be null at any depth.
func valuesOfAType(t *rapid.T, depth int) *rapid.Generator[record.Value] {
	scale := rapid.Int32Range(0, 19).Draw(t, "scale")
	kinds := []*rapid.Generator[record.Value]{
		rapid.Map(rapid.String(), record.TextValue),
		rapid.Map(rapid.SliceOf(rapid.Byte()), record.BytesValue),
		rapid.Map(rapid.Int64(), record.IntValue),
		rapid.Map(rapid.Float64(), record.FloatValue),
		rapid.Map(rapid.Bool(), record.BoolValue),
		rapid.Map(rapid.Int64Range(-1e6, 1e6), record.DateValue),
		rapid.Map(rapid.Int64(), func(n int64) record.Value { return record.DecimalValue(n, scale) }),
		rapid.Map(rapid.Int64Range(-9e18, 9e18), func(n int64) record.Value { return record.TimeValue(time.Unix(0, n).UTC()) }),
		rapid.Map(rapid.Int64Range(-1e18, 1e18), func(n int64) record.Value { return record.TimeValue(time.UnixMicro(n).UTC()) }),
	}
	var present *rapid.Generator[record.Value]
	switch kind := rapid.IntRange(-2*depth, len(kinds)-1).Draw(t, "kind"); {
	case kind >= 0:
		present = kinds[kind]
	case kind%2 == 0:
		present = rapid.Map(rapid.SliceOfN(valuesOfAType(t, depth-1), 0, 3), record.ListValue)
	default:
		a, b := valuesOfAType(t, depth-1), valuesOfAType(t, depth-1)
		present = rapid.Custom(func(t *rapid.T) record.Value {
			return record.ObjectValue([]record.Field{{Name: "a", Value: a.Draw(t, "a")}, {Name: "b", Value: b.Draw(t, "b")}})
		})
	}
	return rapid.OneOf(present, present, rapid.Just(record.Value{}))
}

func TestRowsSurviveARoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := table{schema: record.Schema{Columns: []record.Column{{Name: "x", Kind: record.Any}, {Name: "y", Kind: record.Any}}}}
		x, y := valuesOfAType(t, 3), valuesOfAType(t, 3)
		for range rapid.IntRange(0, 40).Draw(t, "rows") {
			in.rows = append(in.rows, []record.Value{x.Draw(t, "x"), y.Draw(t, "y")})
		}
		data, refusals, err := write(in, rapid.IntRange(1, 40).Draw(t, "part"))
		skip := rapid.IntRange(0, len(in.rows)).Draw(t, "skip")
		out, readErr := read(data, int64(skip), testOptions)
		if diff := cmp.Diff(in.lines()[skip:], out.lines()); errors.Join(err, readErr) != nil || diff != "" {
			t.Fatal(err, readErr, refusals, diff)
		}
	})
}

func TestLongColumnsSpanPagesAndOutgrowTheirDictionaries(t *testing.T) {
	in := table{schema: record.Schema{Columns: []record.Column{{Name: "n", Kind: record.Int}, {Name: "few", Kind: record.Text}, {Name: "late", Kind: record.Any}}}}
	for i := range int64(80_000) {
		in.rows = append(in.rows, []record.Value{record.IntValue(i), record.TextValue(fmt.Sprint("v", i%7)), {}})
		if i > 40_000 {
			in.rows[i][2] = record.ListValue([]record.Value{record.IntValue(math.MinInt64 + i), {}})
		}
	}
	data, _, err := write(in, len(in.rows))
	out, readErr := read(data, 39_999, testOptions)
	if errors.Join(err, readErr) != nil || !slices.Equal(in.lines()[39_999:], out.lines()) {
		t.Fatal("the rows differ", err, readErr)
	}
	dir := testkit.WriteFiles(t, map[string]string{"ours.parquet": string(data)})
	got := duckdb(t, dir, `SELECT sum(n), count(DISTINCT few), count(late) FROM 'ours.parquet'; SELECT few FROM 'ours.parquet' WHERE n = 79999`)
	if got != "3199960000|7|39999\nv3" {
		t.Errorf("DuckDB read %s", got)
	}
}

func TestDamageIsAnErrorAndNeverOtherRows(t *testing.T) {
	in := columnOfJSON(t, `[{"a":[1,2],"b":"x"},null,{"a":[],"b":"yy"}]`)
	data, _, err := write(in, 2)
	if err != nil {
		t.Fatal(err)
	}
	for size := range data {
		if _, err := read(data[:size], 0, testOptions); err == nil || !strings.Contains(err.Error(), "cut short") {
			t.Fatalf("cut to %d bytes: %v", size, err)
		}
	}
	changed := bytes.Replace(data, []byte("x"), []byte("z"), 1)
	if _, err := read(changed, 0, testOptions); err == nil || !strings.Contains(err.Error(), "checksum") {
		t.Errorf("with a changed value: %v", err)
	}
}

func TestBombIsRefusedBeforeItIsUnpacked(t *testing.T) {
	dir := t.TempDir()
	duckdb(t, dir, `COPY (SELECT repeat('0', 70_000_000)) TO 'bomb.parquet' (COMPRESSION zstd)`)
	if _, err := read([]byte(testkit.ReadFile(t, dir, "bomb.parquet")), 0, testOptions); !errors.Is(err, errBomb) {
		t.Errorf("got %v", err)
	}
}

// FuzzRead looks for crashes, hangs and runaway memory.
func FuzzRead(f *testing.F) {
	data, _, _ := write(column1(record.ListValue([]record.Value{record.TextValue("a"), {}}), record.Value{}), 1)
	f.Add(data)
	paths, _ := filepath.Glob(filepath.Join(os.Getenv("TRANCHE_CORPUS"), "parquet-testing", "*.parquet"))
	for _, path := range paths {
		if data := testkit.ReadFile(f, path); len(data) < 5000 {
			f.Add([]byte(data))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		rows, _ := read(data, int64(len(data)%2), testOptions)
		for _, row := range rows.rows {
			if line := record.ListValue(row).String(); len(row) != rows.schema.Width() {
				t.Fatal(line)
			}
		}
	})
}
