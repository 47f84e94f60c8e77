package csv_test

import (
	"bytes"
	stdcsv "encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"tranche/bench/workload"
	"tranche/internal/format"
	"tranche/internal/format/csv"
	"tranche/internal/job"
	"tranche/internal/record"
)

// decode reads text as the steps do: a scanner, which sees the first cut bytes before the rest,
// finds pieces of so many records, and each piece has a reader of its own.
func decode(settings job.FileSource, text string, cut int, perPiece int64) (lines []string, err error) {
	decoder, err := csv.NewDecoder(format.Options{FileSource: settings, Limits: job.Limits{}.OrDefaults()}, ',')
	if err != nil {
		return nil, err
	}
	layout, err := decoder.Probe(func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(text)), nil })
	if err != nil {
		return nil, err
	}
	lines = []string{strings.Join(layout.Schema.Names(), "|")}
	scanner, _ := decoder.Scanner(layout, layout.Start)
	for end := max(cut, int(layout.Start.Offset)); ; {
		from := scanner.Position()
		used, counted, err := scanner.Scan(slices.Grow([]byte(text[from.Offset:end]), 64), end == len(text), perPiece)
		if err != nil {
			return nil, err
		}
		reader, _ := decoder.Reader(layout, from, strings.NewReader(text[from.Offset:][:used]))
		rows, err := readAll(reader)
		if err != nil {
			return nil, err
		}
		if int64(len(rows)) != counted {
			panic(fmt.Sprintf("the scanner counted %d records, and the reader found %q", counted, rows))
		}
		if lines = append(lines, rows...); used == 0 && end == len(text) {
			return lines, nil
		} else if used == 0 {
			end = len(text)
		}
	}
}

// readAll gives each record as "line:value|value", with ∅ for null, or as "line!reason".
func readAll(reader record.Reader) (rows []string, err error) {
	defer reader.Close()
	for {
		batch, err := reader.Read(3)
		if errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return nil, err
		}
		first := len(rows)
		for i := range batch.Len() {
			rows = append(rows, fmt.Sprintf("%d:%s", batch.Lines[i], show(batch.Row(i))))
		}
		for _, fault := range batch.Faults {
			reason, _, _ := strings.Cut(fault.Reason, ":")
			rows[first+fault.Row] = fmt.Sprintf("%d!%s", batch.Lines[fault.Row], reason)
		}
	}
}

func show(row []record.Value) string {
	cells := make([]string, len(row))
	for i, v := range row {
		if cells[i] = v.String(); v.IsNull() {
			cells[i] = "∅"
		}
	}
	return strings.Join(cells, "|")
}

func TestReadsTheSameWhereverTheTextIsCut(t *testing.T) {
	null := job.FileSource{NullText: new("NULL")}
	for name, c := range map[string]struct {
		text     string
		settings job.FileSource
		want     []string
		failure  string
	}{
		"QuotedNewline": {text: "id,note\n1,\"top\n2,fake\"\n3,end\n", want: []string{"id|note", "2:1|top\n2,fake", "4:3|end"}},
		"StrayQuote":    {text: "id,item\n1,pipe 3\" wide\n2,\"a\nb\"\n3,nut\n", want: []string{"id|item", "2:1|pipe 3\" wide", "3:2|a\nb", "5:3|nut"}},
		"UnclosedQuote": {text: "id,v\n1,\"a\n2,b\n3,\"c\"\n4,d\n", failure: "line 2: a quote opens here and swallows"},
		"NeverClosed":   {text: "id,v\n1,a\n2,\"b\n", failure: "line 3: a quote opens here and never closes"},
		"ShortAndLong": {text: "id,v\n1\n2,b,c\n3,d\n",
			want: []string{"id|v", "2!the row has 1 fields and the header has 2", "3!the row has 3 fields and the header has 2", "4:3|d"}},
		"TextAfterQuote":           {text: "id,v\n1,\"a\"b\n2,c\n", want: []string{"id|v", "2!text follows a closing quote", "3:2|c"}},
		"NoFinalNewline":           {text: "id,v\n1,a\n2,b", want: []string{"id|v", "2:1|a", "3:2|b"}},
		"EndsInQuote":              {text: "id,v\n1,a\n2,\"b\"", want: []string{"id|v", "2:1|a", "3:2|b"}},
		"EndsInDelimiter":          {text: "id,v\n1,a\n2,", want: []string{"id|v", "2:1|a", "3:2|∅"}},
		"CRLF":                     {text: "id,v\r\n1,a\r\n2,\"b\r\n\"\r\n", want: []string{"id|v", "2:1|a", "3:2|b\r\n"}},
		"CR":                       {text: "id,v\r1,a\r2,\"b\"\r", want: []string{"id|v", "2:1|a", "3:2|b"}},
		"CRCRLF":                   {text: "id,v\r\r\n1,a\r\r\n2,\"b\n\"\r\r\n3,\"c\"\r\rx\r\r\n4,\"d\"\r\r", want: []string{"id|v", "2:1|a", "3:2|b\n", "5!text follows a closing quote", "6:4|d"}},
		"TwoByteOrderMarks":        {text: "\ufeff\ufeffid,v\n1,a\n", want: []string{"id|v", "2:1|a"}},
		"ByteOrderMark":            {text: "\xEF\xBB\xBF\"id\",v\n1,a\n", want: []string{"id|v", "2:1|a"}},
		"Empty":                    {text: "", want: []string{""}},
		"HeaderOnly":               {text: "id,v\n", want: []string{"id|v"}},
		"HeaderWithNoNewline":      {text: "id,v", want: []string{"id|v"}},
		"Nulls":                    {text: "id,v\n1,\n2,\"\"\n3,NULL\n", want: []string{"id|v", "2:1|∅", "3:2|∅", "4:3|NULL"}},
		"NullText":                 {text: "id,v\n1,\n2,\"\"\n3,NULL\n4,\"NULL\"\n", settings: null, want: []string{"id|v", "2:1|", "3:2|", "4:3|∅", "5:4|NULL"}},
		"BlankRows":                {text: "\nid,v\n\n1,a\n,\n \n2,b\n\n", want: []string{"id|v", "4:1|a", "7:2|b"}},
		"Semicolons":               {text: "id;price\n1;1,5\n2;2,5\n", want: []string{"id|price", "2:1|1,5", "3:2|2,5"}},
		"SpaceAfterDelimiter":      {text: "id, v, w\n 1, \"a,\n b\",\" c\"\n2,  d, \n3,, \"e\"\n", want: []string{"id|v|w", "2: 1|a,\n b| c", "4:2| d|∅", "5:3|∅|e"}},
		"SpacesOnlyInHeader":       {text: "id, v\n1, a\n2,b\n", want: []string{"id|v", "2:1| a", "3:2|b"}},
		"SpacesOnlyInValues":       {text: "id,v\n1, a\n", want: []string{"id|v", "2:1| a"}},
		"SpacesWithDelimiterGiven": {text: "id, v\n1, a\n", settings: job.FileSource{FileFormat: job.FileFormat{Delimiter: ","}}, want: []string{"id|v", "2:1| a"}},
		"SpaceInTheDelimiterGiven": {text: "id, v\n1, \"a, b\"\n2,c\n", settings: job.FileSource{FileFormat: job.FileFormat{Delimiter: ", "}}, want: []string{"id|v", "2:1|a, b", "3:2|c"}},
		"SepLine":                  {text: "sep=|\nid|v\n1|a,b\n", want: []string{"id|v", "3:1|a,b"}},
		"Title":                    {text: "Orders\n\nid,v\n1,a\n", want: []string{"id|v", "4:1|a"}},
		"PaddedTitle":              {text: "Orders,,\nname,city,,\nAnn,Oslo,,\n", want: []string{"name|city", "3:Ann|Oslo"}},
		"TitleOrHeader":            {text: "tags\na|b\nc|d\n", failure: "set header_line"},
		"TwoDelimiters":            {text: "a;b,c\n1;2,3\n", failure: "set delimiter"},
		"RepeatedNames":            {text: " a ,a,,b\n1,2,3,4\n", want: []string{"a|a_2|column3|b", "2:1|2|3|4"}},
		"NotUTF8":                  {text: "id,v\n1,a\n2,\xfc\n", failure: "line 3 is not UTF-8"},
	} {
		t.Run(name, func(t *testing.T) {
			for cut := range len(c.text) + 1 {
				for _, perPiece := range []int64{1, 100} {
					got, err := decode(c.settings, c.text, cut, perPiece)
					if c.failure != "" && (err == nil || !strings.Contains(err.Error(), c.failure)) {
						t.Fatalf("cut at %d: got %q and %v, want the error %q", cut, got, err, c.failure)
					}
					if diff := cmp.Diff(c.want, got); c.failure == "" && (err != nil || diff != "") {
						t.Fatalf("cut at %d: %v\n%s", cut, err, diff)
					}
				}
			}
		})
	}
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	cell := rapid.OneOf(rapid.StringOf(rapid.RuneFrom([]rune("ab,;\t\"\r\n é日\\N"))), rapid.StringN(60, 140, -1))
	rapid.Check(t, func(t *rapid.T) {
		settings := job.FileFormat{Delimiter: rapid.SampledFrom([]string{",", ";", "tab"}).Draw(t, "delimiter"), NullText: new(`\N`)}
		var schema record.Schema
		for i := range rapid.IntRange(1, 5).Draw(t, "columns") {
			schema.Columns = append(schema.Columns, record.Column{Name: fmt.Sprint("c", i)})
		}
		encoder, _ := csv.NewEncoder(settings, schema, ',')
		text, want := encoder.Head(), []string{strings.Join(schema.Names(), "|")}
		for range rapid.IntRange(0, 8).Draw(t, "rows") {
			row := make([]record.Value, len(schema.Columns))
			for i := range row {
				if rapid.IntRange(0, 5).Draw(t, "null") > 0 {
					row[i] = record.TextValue(cell.Draw(t, "cell"))
				}
			}
			want = append(want, fmt.Sprintf("%d:%s", bytes.Count(text, []byte("\n"))+1, show(row)))
			text, _ = encoder.Append(text, row)
		}
		got, err := decode(job.FileSource{FileFormat: settings}, string(text), rapid.IntRange(0, len(text)).Draw(t, "cut"), rapid.Int64Range(1, 9).Draw(t, "piece"))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Fatalf("%q: %v\n%s", text, err, diff)
		}
	})
}

func TestAFileThatQuotesEverythingReadsTheSame(t *testing.T) {
	cell := rapid.OneOf(rapid.StringOf(rapid.RuneFrom([]rune("aaa,\"\né"))), rapid.StringMatching(`[a-z]{0,70}`))
	rapid.Check(t, func(t *rapid.T) {
		text, want := "a,b,c,d,e,f\n", []string{"a|b|c|d|e|f"}
		for _, cells := range rapid.SliceOfN(rapid.SliceOfN(cell, 6, 6), 1, 4).Draw(t, "rows") {
			row := make([]record.Value, len(cells))
			for i, cell := range cells {
				row[i], cells[i] = record.Cell([]byte(cell), 0, len(cell)), `"`+strings.ReplaceAll(cell, `"`, `""`)+`"`
			}
			want = append(want, fmt.Sprintf("%d:%s", strings.Count(text, "\n")+1, show(row)))
			text += strings.Join(cells, ",") + "\n"
		}
		got, err := decode(job.FileSource{HeaderLine: 1}, text, rapid.IntRange(0, len(text)).Draw(t, "cut"), 2)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Fatalf("%q: %v\n%s", text, err, diff)
		}
	})
}

func TestRecordsAcrossTheReadBufferKeepTheirBytes(t *testing.T) {
	const awkward = "\"a\"\"b\r\nc\",é\r\n"
	for shift := range len(awkward) + 2 {
		long := strings.Repeat("x", 128<<10-len(",y\r\n")-shift)
		got, err := decode(job.FileSource{}, "p,q\r\n"+long+",y\r\n"+awkward+long+long+",z", 0, 100)
		if want := []string{"p|q", "2:" + long + "|y", "3:a\"b\r\nc|é", "5:" + long + long + "|z"}; err != nil || !slices.Equal(got, want) {
			t.Fatalf("shifted by %d: %d records, %v", shift, len(got)-1, err)
		}
	}
}

// FuzzAgainstEncodingCSV also checks, through decode, that the scanner and the reader agree on any text.
func FuzzAgainstEncodingCSV(f *testing.F) {
	for _, seed := range []string{`"a","",",","""","b"` + "\n", "1,2\n", "\"a\"\"\",\"b\nc\"\r\n3,\n", "x\"y,\"z\" \n\"", ",\n\n\"\",\n"} {
		f.Add(seed, 3)
	}
	settings := job.FileSource{HeaderLine: 1, Delimiter: ",", NullText: new("\x01null")}
	f.Fuzz(func(t *testing.T, body string, cut int) {
		// With spaces after delimiters the two differ, but decode still holds the scanner to the reader.
		_, _ = decode(job.FileSource{}, strings.Repeat("p, q\n", 100)+body, 0, 1000)
		text := "p,q\n" + body
		got, err := decode(settings, text, min(max(cut, 0), len(text)), 2)
		theirs := stdcsv.NewReader(strings.NewReader(text))
		var want []string
		for {
			row, theirErr := theirs.Read()
			if errors.Is(theirErr, io.EOF) {
				break
			}
			// They differ on purpose in blank rows, and in that encoding/csv drops \r from values.
			if theirErr != nil || strings.Trim(row[0]+row[1], " \t\r") == "" || strings.ContainsAny(body, "\r\x01") || !utf8.ValidString(body) {
				return
			}
			line, _ := theirs.FieldPos(0)
			want = append(want, fmt.Sprintf("%d:%s|%s", line, row[0], row[1]))
		}
		if err != nil || !slices.Equal(got[1:], want[1:]) {
			t.Fatalf("got %q and %v, want %q", got, err, want)
		}
	})
}

func BenchmarkOrders(b *testing.B) {
	const rows = 20_000
	var text bytes.Buffer
	if err := workload.WriteOrders(&text, rows, 1); err != nil {
		b.Fatal(err)
	}
	decoder, _ := csv.NewDecoder(format.Options{Limits: job.Limits{}.OrDefaults()}, ',')
	layout, _ := decoder.Probe(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(text.Bytes())), nil })
	encoder, _ := csv.NewEncoder(job.FileFormat{}, layout.Schema, ',')
	for _, name := range []string{"Read", "ReadAndWrite"} {
		b.Run(name, func(b *testing.B) {
			var out []byte
			for b.Loop() {
				reader, _ := decoder.Reader(layout, layout.Start, bytes.NewReader(text.Bytes()[layout.Start.Offset:]))
				for batch, err := reader.Read(150); err == nil; batch, err = reader.Read(150) {
					out = out[:0]
					for i := 0; i < batch.Len() && name != "Read"; i++ {
						out, _ = encoder.Append(out, batch.Row(i))
					}
				}
				reader.Close()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/rows, "ns/record")
		})
	}
}
