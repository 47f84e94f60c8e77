package file_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding/unicode"

	"tranche/internal/app"
	"tranche/internal/connector/file"
	"tranche/internal/job"
	"tranche/internal/run"
	"tranche/internal/testkit"
)

func utf16Of(text string, order unicode.Endianness) string {
	encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

func TestReadsFilesHoweverTheyAreStored(t *testing.T) {
	const text = "id,v\n1,é\n2,\"€\nx\"\n3,c\n"
	for _, c := range []struct{ name, content, settings string }{
		{"in.CSV", text, ""},
		{"in.dat", text, ", format: csv"},
		{"in.csv.gz", gzipOf(text), ""},
		{"members.csv.gz", gzipOf(text[:8]) + gzipOf("") + gzipOf(text[8:]), ""},
		{"frames.csv.zst", zstdOf(text[:8]) + zstdOf(text[8:]), ""},
		{"unnamed.csv", gzipOf(text), ""},
		{"unicode.txt", utf16Of(strings.ReplaceAll(text, ",", "\t"), unicode.LittleEndian), ""},
		{"big.csv.gz", gzipOf(utf16Of(text, unicode.BigEndian)), ""},
		{"ansi.csv", "id;v\r\n1;\xe9\r\n2;\"\x80\nx\"\r\n3;c\r\n", ", encoding: windows-1252"},
		{"marked.csv", "\ufeff" + text, ", encoding: windows-1252"},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newFolder(t, files{c.name: c.content})
			f.run(copyJob("file: " + c.name + c.settings))
			f.wrote(files{"o.csv": text})
		})
	}
}

func TestGzipMembersAreOneStream(t *testing.T) {
	f := newFolder(t, files{"in.csv.gz": gzipOf("id\n1\n2") + gzipOf("0\n3\n")})
	f.run(copyJob("file: in.csv.gz"))
	f.wrote(files{"o.csv": "id\n1\n20\n3\n"})
}

func TestTextThatIsNotValidIsNeverPassedOn(t *testing.T) {
	wide := utf16Of("id\n1\n2\n", unicode.LittleEndian)
	f := newFolder(t, files{"ansi.csv": "id\n1\n\x81\n", "odd.csv": wide + "3", "lone.csv": wide + "\x00\xd8\n\x00", "utf8.csv": "id\n1\n\xe9\n"})
	f.fails(copyJob("file: ansi.csv, encoding: windows-1252"), "ansi.csv: line 3: the text is cut short or not valid in its encoding")
	f.fails(copyJob("file: odd.csv"), "line 4")
	f.fails(copyJob("file: lone.csv"), "line 4")
	f.fails(copyJob("file: utf8.csv"), "encoding")
	f.fails(copyJob("file: utf8.csv, encoding: ansi"), `encoding "ansi" is unknown`)
}

func TestAReplacementCharacterThatTheFileHoldsIsText(t *testing.T) {
	const text = "v\nM\ufffdller\n"
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		f := newFolder(t, files{"in.csv": utf16Of(text, order)})
		f.run(copyJob("file: in.csv"))
		f.wrote(files{"o.csv": text})
	}
}

func TestARecordIsNeverTakenForTheHeader(t *testing.T) {
	f := newFolder(t, files{"in.csv": "1,Ann\n2,Bob\n", "years.csv": "2025,2026\n1,2\n"})
	f.fails(copyJob("file: in.csv"), "set `header: false`")
	f.run(copyJob("file: in.csv, header: false"))
	f.wrote(files{"o.csv": "column1,column2\n1,Ann\n2,Bob\n"})
	f.run(copyJob("file: in.csv, header_line: 1"))
	f.wrote(files{"o.csv": "1,Ann\n2,Bob\n"})
	f.run(copyJob("file: years.csv"))
	f.wrote(files{"o.csv": "2025,2026\n1,2\n"})
	for _, records := range []string{"Ann,12\nBob,7\n", "Ann,2026-03-08\nBob,2026-03-09\n", "A-1,Ann,1.50\nA-2,Bob,3\nA-3,Cy,12.25\n"} {
		f.put("in.csv", records)
		f.fails(copyJob("file: in.csv"), "set `header: false`")
	}
	for _, table := range []string{"city,2026-01,2026-02\nOslo,1.5,2\n", "id,1,2\n7,3,4\n", "city,2025\nOslo,1234\n"} {
		f.put("in.csv", table)
		f.run(copyJob("file: in.csv"))
		f.wrote(files{"o.csv": table})
	}
}

func TestTimesWithoutAZoneFollowOneRuleInEveryFormat(t *testing.T) {
	twice, skipped := time.Date(2026, 10, 25, 2, 30, 0, 0, time.UTC), time.Date(2026, 3, 29, 2, 30, 0, 0, time.UTC)
	f := newFolder(t, files{"in.csv": "at\n2026-10-25T02:30:00\n2026-03-29T02:30:00\n"})
	f.run("{source: {file: in.csv, types: {at: timestamp}}, targets: {o: {file: in.xlsx}}}")
	type row struct {
		At time.Time `parquet:"at,timestamp(microsecond:local)"`
	}
	if err := parquet.WriteFile(filepath.Join(f.dir, "in.parquet"), []row{{twice}, {skipped}}); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"in.csv", "in.xlsx", "in.parquet"} {
		text := copyJob("file: "+name+", types: {at: timestamp}") + "timezone: Europe/Berlin\n"
		f.fails(text, "the clocks skip that time")
		f.run(text + "errors: {max_rejects: 1}")
		f.wrote(files{"o.csv": "at\n2026-10-25T02:30:00+02:00\n"})
	}
}

func TestSettingThatWouldBeIgnoredIsRefused(t *testing.T) {
	f := newFolder(t, files{"in.csv": "id\n1\n", "in.json": `[{"id":"NULL"}]`})
	f.fails(copyJob("file: in.json, null_text: 'NULL'"), "null_text is a setting of csv or tsv or xlsx")
	f.fails(writeJob("file: out/o.xml, decimal: ','"), "decimal is a setting of csv or tsv")
}

func TestSourceThatCannotBeFoundIsAnError(t *testing.T) {
	f := newFolder(t, files{"in.dat": "id\n", "in.xls": "", "sub/a.csv": "id\n"})
	f.fails(copyJob("file: in.csv"), "in.csv does not exist")
	f.fails(copyJob(`file: "*.csv"`), "no file matches")
	f.fails(copyJob(`file: "[a.csv"`), "unclosed [")
	f.fails(copyJob("file: sub"), "is a folder")
	f.fails(copyJob("file: in.dat"), "add `format:`")
	f.fails(copyJob("file: in.xls"), "use .xlsx")
	f.fails(copyJob(`file: "${secret:x}.csv"`), "would show a secret")
}

func TestGlobReadsInNameOrderAndMatchesColumnsByName(t *testing.T) {
	f := newFolder(t, files{
		"in/a.csv": "id,price\n1,1.50\n", "in/b.csv.gz": gzipOf("Title\n\n Price ;ID\n2,50;2\n3,50;3\n"), "in/c.csv": "", "in/d.csv": "id,price",
		"in/e/f.csv": "id\tprice\n4\t4.50", "in/.hidden.csv": "x\n1\n", "in/.old/a.csv": "x\n1\n", "in/~$lock.csv": "x\n1\n",
	})
	report := f.run(copyJob(`file: "in/**/*.{csv,gz}", types: {price: decimal}`) + "transform: {fields: {id: id, price: price, in: source.name, chunk: chunk.number}}")
	f.wrote(files{"o.csv": "id,price,in,chunk\n1,1.50,in/a.csv,1\n2,2.50,in/b.csv.gz,1\n3,3.50,in/b.csv.gz,2\n4,4.50,in/e/f.csv,2\n"})
	if got := fmt.Sprint(report.Sources[1].Settled); got != "map[decimal:, delimiter:; header_line:3]" {
		t.Errorf("the report says %s", got)
	}
}

func TestFilesThatDifferInColumnsLoseNothing(t *testing.T) {
	f := newFolder(t, files{"a.csv": "id,qty\n1,5\n", "b.csv": "id,quantity\n2,6\n", "a.jsonl": `{"id":1,"a":2}`, "b.jsonl": `{"b":3,"id":2}`})
	f.fails(copyJob(`file: "*.csv"`), `a.csv has a column "qty" that b.csv lacks`)
	f.run(copyJob(`file: "*.csv", merge_columns: true`))
	f.wrote(files{"o.csv": "id,qty,quantity\n1,5,\n2,,6\n"})
	f.run(copyJob(`file: "*.jsonl"`))
	f.wrote(files{"o.csv": "id,a,b\n1,2,\n2,,3\n"})
}

func TestPathIsNoGlobIfItExistsOrComesFromATrigger(t *testing.T) {
	f := newFolder(t, files{"a[1].csv": "id\nliteral\n", "a1.csv": "id\nmatched\n", "${HOME}.csv": "id\ntriggered\n"})
	triggered := func(path string) func(*run.Record) {
		return func(r *run.Record) { r.Source, r.Triggered = path, true }
	}
	f.run(copyJob(`file: "a[1].csv"`))
	f.wrote(files{"o.csv": "id\nliteral\n"})
	f.fails(copyJob("file: a1.csv"), "a[12].csv does not exist", triggered("a[12].csv"))
	f.run(copyJob("file: a1.csv"), triggered("${HOME}.csv"))
	f.wrote(files{"o.csv": "id\ntriggered\n"})
}

func TestDeclaredColumnsChooseTheSheet(t *testing.T) {
	book := excelize.NewFile()
	_, err := book.NewSheet("Orders")
	f := newFolder(t, nil)
	if err := errors.Join(err, book.SetSheetCol("Sheet1", "A1", &[]any{"code", "a"}), book.SetSheetCol("Orders", "A1", &[]any{"Price", 1.234, "2,5"}),
		book.SaveAs(filepath.Join(f.dir, "in.xlsx"))); err != nil {
		t.Fatal(err)
	}
	f.fails(copyJob("file: in.xlsx"), "set sheet")
	f.run(copyJob("file: in.xlsx, types: {price: decimal}"))
	f.wrote(files{"o.csv": "Price\n1.234\n2.5\n"}) // The spelling of text does not touch a cell that holds a number.
}

func TestDatesInOrderAreSettledByALargerSample(t *testing.T) {
	early := "day\n" + strings.Repeat("03/04/2026\n", 1500)
	text := `{source: {file: in.csv, types: {day: date}}, targets: {o: {file: out/o.csv}}}`
	f := newFolder(t, files{"in.csv": early})
	f.fails(text, "%d/%m/%Y")
	f.put("in.csv", early+"13/04/2026\n")
	f.run(text)
	f.wrote(files{"o.csv": "day\n" + strings.Repeat("2026-04-03\n", 1500) + "2026-04-13\n"})
}

// inspect returns a job's plan without running it.
func (f folder) inspect(text string) (*run.Plan, run.Store, error) {
	j, err := job.Parse([]byte(text), filepath.Join(f.dir, "job.yaml"))
	if err != nil {
		f.t.Fatal(err)
	}
	local := app.NewLocal(j)
	f.t.Cleanup(local.Close)
	r, _ := local.NewRun(j, app.Request{})
	plan, err := local.Inspect(f.t.Context(), r)
	return plan, local.Store, err
}

// convert makes a file from in.csv, and returns its bytes.
func (f folder) convert(name string) string {
	f.run(writeJob("file: " + name))
	return testkit.ReadFile(f.t, f.dir, name)
}

func TestEveryCursorResumes(t *testing.T) {
	const text = "id\n1\n\n2\n3\n"
	f := newFolder(t, files{"in.csv": text, "x.csv": text, "x.csv.gz": gzipOf(text), "x.txt": utf16Of(text, unicode.BigEndian)})
	f.convert("x.parquet")
	f.convert("x.xlsx")
	plan, state, err := f.inspect(copyJob(`file: "x.*"`))
	if err != nil {
		t.Fatal(err)
	}
	for size := int64(1); size <= 4; size++ {
		var got string
		var cursor json.RawMessage
		for more := true; more; {
			cutter, err := plan.Source.Cutter(t.Context(), plan.Pin, cursor, run.Scratch{Store: state, Prefix: "scratch/"})
			cut, cutErr := cutter.Cut(t.Context(), size)
			if err := errors.Join(err, cutErr, cutter.Close()); err != nil {
				t.Fatal(err)
			}
			cursor, more = cut.Next, len(cut.Pieces) > 0
			for _, piece := range cut.Pieces {
				got += readPiece(t, plan, piece, state)
			}
		}
		if got != strings.Repeat("123", 5) {
			t.Errorf("cuts of %d gave %s", size, got)
		}
	}
}

func readPiece(t *testing.T, plan *run.Plan, piece run.Piece, state run.Store) (ids string) {
	reader, err := plan.Source.Read(t.Context(), plan.Pin, piece, state)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	for {
		batch, err := reader.Read(1)
		if errors.Is(err, io.EOF) {
			return ids
		} else if err != nil {
			t.Fatal(err)
		}
		ids += batch.Row(0)[0].String()
	}
}

func TestSourceThatChangesIsNoticed(t *testing.T) {
	f := newFolder(t, files{"a.csv": "id\n1\n", "b.csv": "id\n2\n"})
	plan, _, err := f.inspect(copyJob(`file: "*.csv"`))
	if err := errors.Join(err, plan.Source.Verify(t.Context(), plan.Pin)); err != nil {
		t.Fatal(err)
	}
	f.put("b.csv", "id\n22\n")
	if err := plan.Source.Verify(t.Context(), plan.Pin); !errors.Is(err, run.ErrChanged) || !strings.Contains(err.Error(), "b.csv") {
		t.Errorf("got %v", err)
	}
}

func TestFileThatIsCutShortIsRefused(t *testing.T) {
	text := "id,v\n" + strings.Repeat("1,a\n2,b\n", 3)
	f := newFolder(t, files{"in.csv": text})
	for name, whole := range (files{"x.csv.gz": gzipOf(text), "x.csv.zst": zstdOf(text), "x.parquet": f.convert("x.parquet"), "x.xlsx": f.convert("x.xlsx")}) {
		for size := len(whole) - 1; size >= 0; size -= 1 + len(whole)/50 {
			f.put(name, whole[:size])
			f.fails(copyJob("file: "+name), "cut short")
		}
	}
}

func TestArchiveThatEndsEarlyAfterManyChunksPublishesNothing(t *testing.T) {
	var text strings.Builder
	text.WriteString("id\n")
	for i := range 300_000 {
		fmt.Fprintln(&text, i)
	}
	whole := gzipOf(text.String())
	damaged := []byte(whole)
	damaged[len(whole)-6]++ // its checksum
	f := newFolder(t, files{"short.csv.gz": whole[:len(whole)-4], "damaged.csv.gz": string(damaged)})
	f.fails(`{source: {file: short.csv.gz}, targets: {o: {file: out/o.csv}}}`, "short.csv.gz: the gzip data is cut short")
	f.fails(`{source: {file: damaged.csv.gz}, targets: {o: {file: out/o.csv}}}`, "the gzip data is damaged")
}

// pipe stands for a new process with some standard input, and returns a way to read its standard output.
func pipe(t *testing.T, input string) (output func() string) {
	dir := testkit.WriteFiles(t, files{"in": input})
	in, inErr := os.Open(filepath.Join(dir, "in"))
	out, outErr := os.Create(filepath.Join(dir, "out"))
	if err := errors.Join(inErr, outErr); err != nil {
		t.Fatal(err)
	}
	stdin, stdout := os.Stdin, os.Stdout
	os.Stdin, os.Stdout = in, out
	file.ForgetStandardInput()
	t.Cleanup(func() {
		os.Stdin, os.Stdout = stdin, stdout
		in.Close()
		out.Close()
	})
	return func() string { return testkit.ReadFile(t, dir, "out") }
}

func TestStandardStreams(t *testing.T) {
	f := newFolder(t, files{"in.csv": "id\n1\n2\n3\n"})
	const want = `{"id":"1"}` + "\n" + `{"id":"2"}` + "\n" + `{"id":"3"}` + "\n"
	for format, input := range (files{"csv": gzipOf("id\n1\n2\n3\n"), "parquet": f.convert("x.parquet"), "xlsx": f.convert("x.xlsx")}) {
		output := pipe(t, input)
		f.run(`{source: {file: "-", format: ` + format + `}, chunking: {size: 1}, targets: {o: {file: "-", format: jsonl}}}`)
		if output() != want {
			t.Errorf("from %s: %s", format, output())
		}
	}
}

func TestRunOfStandardInputResumesOnlyWithTheSameData(t *testing.T) {
	input := "id\nx\n" + strings.Repeat("1\n", 2000)
	text := "source: {file: '-', types: {id: int}}\nchunking: {size: 1, threads: 1}\ntargets: {o: {file: '-'}}\n"
	f := newFolder(t, nil)
	output := pipe(t, input)
	if _, err := f.try(text); err == nil || output() != "" {
		t.Fatalf("a run with a reject gave %v and printed %q", err, output())
	}
	text += "errors: {max_rejects: 1}"
	pipe(t, "")
	if _, err := f.resume(text); err != nil && !strings.Contains(err.Error(), "pipe the same data") {
		t.Fatal(err)
	} else if err == nil {
		return // The workers had read it all before the run stopped.
	}
	output = pipe(t, input)
	if _, err := f.resume(text); err != nil || output() != strings.Replace(input, "x\n", "", 1) {
		t.Errorf("got %v and %d bytes", err, len(output()))
	}
}
