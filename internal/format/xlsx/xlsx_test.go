package xlsx

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/xuri/excelize/v2"
	"pgregory.net/rapid"

	"tranche/internal/format"
	"tranche/internal/job"
	"tranche/internal/record"
)

// read returns the header and each record as a line: its row's number, then its values or its fault.
func read(data []byte, settings job.FileSource) (lines []string, err error) {
	options := Options{format.Options{FileSource: settings, Limits: job.Limits{}.OrDefaults()}, time.UTC, func(int64) error { return nil }}
	book, err := Open(bytes.NewReader(data), int64(len(data)), options)
	if err != nil {
		return nil, err
	}
	defer book.Close()
	layout, err := book.Probe()
	if err != nil {
		return nil, err
	}
	reader, err := book.Reader(layout, layout.Start.Line)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	for lines = []string{strings.Join(layout.Schema.Names(), ",")}; ; {
		switch one, err := reader.Read(1); {
		case errors.Is(err, io.EOF):
			return lines, nil
		case err != nil:
			return nil, err
		case len(one.Faults) > 0:
			lines = append(lines, fmt.Sprint(one.Lines[0], " ", one.Faults[0].Reason))
		default:
			lines = append(lines, fmt.Sprint(one.Lines[0], " ", record.ListValue(one.Row(0))))
		}
	}
}

func check(t *testing.T, data []byte, settings job.FileSource, want ...string) {
	t.Helper()
	got, err := read(data, settings)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func refused(t *testing.T, data []byte, settings job.FileSource, want string) {
	t.Helper()
	if got, err := read(data, settings); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("want an error with %q, got %v, %v", want, got, err)
	}
}

// workbook is a file that another library writes.
type workbook struct {
	*excelize.File
	t *testing.T
}

func newWorkbook(t *testing.T) workbook { return workbook{excelize.NewFile(), t} }

func (w workbook) must(err error) workbook {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
	return w
}

func (w workbook) row(cell string, values ...any) workbook {
	return w.must(w.SetSheetRow("Sheet1", cell, &values))
}

func (w workbook) bytes() []byte {
	buffer, err := w.WriteToBuffer()
	w.must(err)
	return buffer.Bytes()
}

func TestCellsMeanWhatTheirFormatShows(t *testing.T) {
	tenth := 0.1
	for _, c := range []struct {
		value      any
		code, want string
	}{
		{tenth + 0.2, "General", "0.3"},
		{19.989999999999998, "General", "19.99"},
		{1e-7, "0.00E+00", "0.0000001"},
		{1.1, `#,##0.00\ "Std";[Red]-0.00`, "1.10"},
		{1.125, "0.00", "1.125"},
		{0.25, "0.000%", "0.25"},
		{int64(9007199254740993), "0", "9007199254740993"},
		{420, "00000", `"00420"`},
		{"00420", "@", `"00420"`},
		{true, "General", "true"},
		{46089, "dd.mm.yyyy", `"2026-03-08"`},
		{46089, "[$-407]mmm", `"2026-03-08"`},
		{1, "m/d/yy", `"1900-01-01"`},
		{46089.5, "m/d/yy", `"2026-03-08T12:00:00Z"`},
		{46089.979166666664, "yyyy-mm-dd hh:mm", `"2026-03-08T23:30:00Z"`},
		{0.979166666664, "h:mm AM/PM", `"23:30:00"`},
		{1.5, "[h]:mm", `"36:00:00"`},
		{" a\n<b> ", "General", `" a\n<b> "`},
	} {
		w := newWorkbook(t).row("A1", "v").row("A2", c.value)
		style, err := w.NewStyle(&excelize.Style{CustomNumFmt: &c.code})
		check(t, w.must(err).must(w.SetCellStyle("Sheet1", "A2", "A2", style)).bytes(), job.FileSource{}, "v", "2 ["+c.want+"]")
	}
}

func TestDatesCountFrom1904WhereTheWorkbookSaysSo(t *testing.T) {
	w := newWorkbook(t)
	w.must(w.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: new(true)}))
	w.row("A1", "at").row("A2", time.Date(2026, 3, 8, 23, 30, 0, 0, time.UTC))
	check(t, w.bytes(), job.FileSource{}, "at", `2 ["2026-03-08T23:30:00Z"]`)
}

func TestFindsTheTableBelowTitlesAndBetweenBlankRows(t *testing.T) {
	w := newWorkbook(t).row("A1", "Orders, March").row("B3", " id ", "name", "qty").row("B4", 1, "a", 2).row("B5", " ").row("B7", 2, nil, 3)
	want := []string{"id,name,qty", `4 [1,"a",2]`, "7 [2,null,3]"}
	check(t, w.bytes(), job.FileSource{}, want...)
	check(t, w.bytes(), job.FileSource{HeaderLine: 3}, want...)
	check(t, w.bytes(), job.FileSource{HeaderLine: 7, Header: new(false)}, "column1,column2,column3", want[2])
	check(t, newWorkbook(t).bytes(), job.FileSource{}, "")
}

func TestRejectsARowThatWouldLoseAValue(t *testing.T) {
	w := newWorkbook(t).row("A1", "id", "twice")
	for i := 2; i < 2+format.SampleRows; i++ {
		w.row(fmt.Sprint("A", i), i)
	}
	w.row("A200", 1, 2, nil, "note").row("A201", 1).must(w.SetCellFormula("Sheet1", "B201", "A201*2"))
	got, err := read(w.bytes(), job.FileSource{})
	if err != nil || !strings.HasPrefix(got[len(got)-2], "200 cell D200 has a value") || !strings.HasPrefix(got[len(got)-1], "201 the formula in cell B201 has no saved result") {
		t.Error(got[max(0, len(got)-2):], err)
	}
}

func TestSheetIsNeverGuessed(t *testing.T) {
	w := newWorkbook(t).row("A1", "id").row("A2", 1)
	for _, name := range []string{"Empty", "Lists"} {
		_, err := w.NewSheet(name)
		w.must(err)
	}
	w.must(w.SetCellValue("Lists", "A1", "code"))
	refused(t, w.bytes(), job.FileSource{}, `set sheet to one of ["Sheet1" "Lists"]`)
	refused(t, w.bytes(), job.FileSource{Sheet: "Orders"}, `no sheet "Orders"`)
	check(t, w.bytes(), job.FileSource{Sheet: "lists"}, "code")
	w.must(w.SetCellValue("Empty", "B2", "Exported on Monday"))
	check(t, w.must(w.SetSheetVisible("Lists", false)).bytes(), job.FileSource{}, "id", "2 [1]")
}

func TestSharedTextBeyondMemoryIsKeptOnDisk(t *testing.T) {
	defer func(size int) { sharedInMemory = size }(sharedInMemory)
	sharedInMemory = 8
	w := newWorkbook(t).row("A1", "a", "b").row("A2", "first", "second").row("A3", "third")
	w.must(w.SetCellRichText("Sheet1", "B3", []excelize.RichTextRun{{Text: "in "}, {Text: "runs", Font: &excelize.Font{Bold: true}}}))
	check(t, w.bytes(), job.FileSource{}, "a,b", `2 ["first","second"]`, `3 ["third","in runs"]`)
}

// withSheet returns a workbook whose sheet is some text.
func withSheet(t testing.TB, text string) []byte {
	var out bytes.Buffer
	empty, _ := write(nil, nil)
	from, _ := zip.NewReader(bytes.NewReader(empty), int64(len(empty)))
	to := zip.NewWriter(&out)
	for _, part := range from.File[:len(from.File)-1] {
		if err := to.Copy(part); err != nil {
			t.Fatal(err)
		}
	}
	sheet, _ := to.Create("xl/worksheets/sheet1.xml")
	if _, err := io.WriteString(sheet, text); errors.Join(err, to.Close()) != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

const prefixedSheet = `<x:worksheet xmlns:x="urn:x"><x:sheetData>
	<x:row><x:c t="str"><x:v>a</x:v></x:c><x:c t="inlineStr"><x:is><x:t>_x0062__x005F_x0062_</x:t><x:rPh><x:t>bee</x:t></x:rPh></x:is></x:c></x:row><x:row/>
	<x:row x14ac:dyDescent="0.25"><x:c t="e"><x:f>1/0</x:f><x:v>#DIV/0!</x:v></x:c><x:c t="d"><x:v>2026-03-08T23:30:00.5</x:v></x:c></x:row>
	<x:row><x:c t="str"><x:f>""</x:f><x:v></x:v></x:c><x:c><x:v>1E3</x:v></x:c></x:row></x:sheetData><x:rowBreaks/></x:worksheet>`

func TestReadsPrefixesAndCellsWithoutReferences(t *testing.T) {
	check(t, withSheet(t, prefixedSheet), job.FileSource{}, "a,b_x0062_", `3 ["#DIV/0!","2026-03-08T23:30:00.5Z"]`, "4 [null,1000]")
}

func TestBrokenWorkbooksAreRefused(t *testing.T) {
	data := withSheet(t, prefixedSheet)
	for size := range data {
		refused(t, data[:size], job.FileSource{}, "cut short")
	}
	for size := range strings.Index(prefixedSheet, "</x:sheetData>") {
		refused(t, withSheet(t, prefixedSheet[:size]), job.FileSource{}, "cut short")
	}
	refused(t, []byte("\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"), job.FileSource{}, "password")
}

func FuzzSheet(f *testing.F) {
	f.Add(prefixedSheet)
	f.Add(`<sheetData><row r="2"><c r="B2" s="3"><v>46089.5</v></c><c t="s"><v>0</v></c></row></sheetData>`)
	f.Fuzz(func(t *testing.T, sheet string) {
		if lines, err := read(withSheet(t, sheet), job.FileSource{}); len(lines) > strings.Count(sheet, "row")+1 {
			t.Fatal(lines, err)
		}
	})
}

func write(names []string, rows [][]record.Value) ([]byte, error) {
	var schema record.Schema
	for _, name := range names {
		schema.Columns = append(schema.Columns, record.Column{Name: name})
	}
	e, err := NewEncoder(job.FileFormat{}, schema)
	text := bytes.Clone(e.Head())
	for i := 0; i < len(rows) && err == nil; i++ {
		text, err = e.Append(text, rows[i])
	}
	var out bytes.Buffer
	w, _ := NewWriter(&out, `R&D "1"`)
	_, writeErr := w.Write(text)
	err = errors.Join(err, writeErr, w.Close())
	return out.Bytes(), err
}

func TestAnotherLibraryShowsWhatWasWritten(t *testing.T) {
	decimal := func(text string) record.Value { v, _ := record.ParseDecimal(text); return v }
	for _, c := range []struct {
		value  record.Value
		want   string
		isText bool
	}{
		{record.TextValue("=1+1"), "=1+1", true},
		{record.TextValue("00420"), "00420", true},
		{record.TextValue(" a\r\n\x01<&>_x0041_ "), " a\r\n\x01<&>_x0041_ ", true},
		{record.IntValue(999999999999999), "999999999999999", false},
		{record.IntValue(9007199254740993), "9007199254740993", true},
		{decimal("-1.10"), "-1.10", false},
		{decimal("12345678901234567.89"), "12345678901234567.89", true},
		{record.FloatValue(math.NaN()), "NaN", true},
		{record.BoolValue(true), "TRUE", false},
		{record.DateValue(record.DaysOf(2026, 3, 8)), "2026-03-08", false},
		{record.DateValue(record.DaysOf(1899, 3, 8)), "1899-03-08", true},
		{record.TimeValue(time.Date(2026, 3, 8, 23, 30, 0, 0, time.FixedZone("", 9*3600))), "2026-03-08 23:30:00", false},
		{record.TimeValue(time.Date(2026, 3, 8, 23, 30, 0, 1000, time.UTC)), "2026-03-08T23:30:00.000001Z", true},
	} {
		data, err := write([]string{"empty", "v"}, [][]record.Value{{{}, c.value}})
		file, openErr := excelize.OpenReader(bytes.NewReader(data))
		if errors.Join(err, openErr) != nil {
			t.Fatal(err, openErr)
		}
		got, _ := file.GetCellValue(`R&D "1"`, "B2")
		kind, _ := file.GetCellType(`R&D "1"`, "B2")
		formula, _ := file.GetCellFormula(`R&D "1"`, "B2")
		if got != c.want || c.isText != (kind == excelize.CellTypeInlineString) || formula != "" {
			t.Errorf("%q is shown as %q, of type %v, with formula %q", c.want, got, kind, formula)
		}
	}
}

func TestValuesSurviveARoundTrip(t *testing.T) {
	value := rapid.OneOf(
		rapid.Map(rapid.OneOf(rapid.StringN(1, 9, -1), rapid.StringMatching(`(_x00[0-4]1_?|_| ){1,3}`)), record.TextValue),
		rapid.Map(rapid.Int64(), record.IntValue),
		rapid.Map(rapid.Bool(), record.BoolValue),
		rapid.Map(rapid.Int64Range(-40_000, 3_000_000), record.DateValue),
		rapid.Map(rapid.Int64Range(-1e13, 2e14), func(n int64) record.Value { return record.TimeValue(time.UnixMilli(n).UTC()) }),
		rapid.Custom(func(t *rapid.T) record.Value {
			return record.DecimalValue(rapid.Int64().Draw(t, "n"), rapid.Int32Range(0, 25).Draw(t, "scale"))
		}),
	)
	rapid.Check(t, func(t *rapid.T) {
		row := append(rapid.SliceOfN(value, 9, 9).Draw(t, "row"), record.IntValue(1))
		data, err := write(strings.Fields("a b c d e f g h i j"), [][]record.Value{row})
		lines, readErr := read(data, job.FileSource{HeaderLine: 1})
		// What a cell cannot hold as a number or a date comes back as the same text.
		unquoted := strings.NewReplacer(`"`, "").Replace
		if errors.Join(err, readErr) != nil || unquoted(lines[1]) != unquoted("2 "+record.ListValue(row).String()) {
			t.Fatal(err, readErr, lines, record.ListValue(row))
		}
	})
}

func TestSheetNeverOverflowsSilently(t *testing.T) {
	if _, err := write([]string{"v"}, [][]record.Value{{record.TextValue(strings.Repeat("😀", maxCellLength/2+1))}}); err == nil || !strings.Contains(err.Error(), "v has 32768 characters") {
		t.Errorf("a long cell: %v", err)
	}
	if _, err := NewEncoder(job.FileFormat{}, record.Schema{Columns: make([]record.Column, format.MaxColumns+1)}); err == nil {
		t.Error("too many columns were taken")
	}
	w, _ := NewWriter(io.Discard, "")
	if _, err := w.Write(bytes.Repeat([]byte{rowEnd}, maxRows)); err != nil {
		t.Fatal(err)
	}
	if _, err := w.Write([]byte{rowEnd}); err == nil || !strings.Contains(err.Error(), "records_per_file") {
		t.Errorf("one row too many: %v", err)
	}
}
