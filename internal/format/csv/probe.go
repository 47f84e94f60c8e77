package csv

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"

	"tranche/internal/format"
	"tranche/internal/record"
)

// sepLine is the first line by which Excel lets a file name its delimiter.
var sepLine = regexp.MustCompile(`^(?i)"?sep=([\t -!#-~])"?[,;\t]*(\r\n|\r|\n)`)

// reading is the start of a file as one delimiter splits it.
type reading struct {
	dialect
	rows       [][]string
	starts     []format.Position // of each row, and after the last
	header     int               // the index of the header, or -1
	err        error             // what ended the rows early
	doubt      error             // about the header
	spacedFrom int               // the index from which no row lacks a space after a delimiter
}

func (d *decoder) Probe(open func() (io.ReadCloser, error)) (format.Layout, error) {
	file, err := open()
	if err != nil {
		return format.Layout{}, err
	}
	defer file.Close()
	window := format.NewWindow(file, d.Limits.RecordBytes)
	defer window.Release()
	for line := int64(1); ; {
		if err := window.Fill(line); err != nil {
			return format.Layout{}, err
		}
		best, err := d.bestReading(window.Bytes, window.Last)
		if err != nil {
			return format.Layout{}, err
		}
		if best.header >= 0 && len(best.rows) > best.header+1 || !errors.Is(best.err, errPartial) {
			return d.layout(best, window.Bytes)
		}
		line = best.starts[len(best.rows)].Line
	}
}

func (d *decoder) bestReading(text []byte, last bool) (reading, error) {
	start := format.Position{Line: 1}
	start.Offset = int64(len(text) - len(bytes.TrimLeft(text, "\ufeff")))
	candidates := []byte{d.delimiter}
	if match := sepLine.FindSubmatch(text[start.Offset:]); match != nil {
		start = format.Position{Offset: start.Offset + int64(len(match[0])), Line: 2}
		if d.Delimiter == "" {
			candidates[0] = match[1][0]
		}
	} else if d.Delimiter == "" {
		candidates = append(candidates, bytes.ReplaceAll([]byte(",;\t|"), candidates, nil)...)
	}
	var readings []reading
	for i, delimiter := range candidates {
		if i == 0 || bytes.IndexByte(text, delimiter) >= 0 {
			readings = append(readings, d.readSpacedOrNot(dialect{Delimiter: delimiter, Newline: newlineOf(text), Spaced: d.spaced}, text, last, start))
		}
	}
	slices.SortStableFunc(readings, func(a, b reading) int { return slices.Compare(d.fit(b), d.fit(a)) })
	best := readings[0]
	for _, other := range readings {
		if best.Fields == 1 && d.fit(best)[0] == 0 { // What looks like one column may be a title above a table.
			best.doubt = cmp.Or(best.doubt, other.doubt)
		}
	}
	if len(readings) > 1 && best.Fields > 1 && slices.Equal(d.fit(best), d.fit(readings[1])) {
		return best, fmt.Errorf("both %q and %q could separate the fields: set delimiter", best.Delimiter, readings[1].Delimiter)
	}
	return best, nil
}

// newlineOf goes by the first line end that is outside quotes.
func newlineOf(text []byte) byte {
	quoted := false
	for i, c := range text {
		switch {
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '\n':
			return '\n'
		case c == '\r' && i+1 < len(text) && (text[i+1] == '\r' || text[i+1] == '\n'):
		case c == '\r' && i+1 < len(text):
			return '\r'
		}
	}
	if !bytes.ContainsRune(text, '\n') && bytes.Count(text, []byte{'\r'}) > 1 {
		return '\r'
	}
	return '\n'
}

// readSpacedOrNot takes ", " for the delimiter only if the header and every row after it have the spaces.
func (d *decoder) readSpacedOrNot(dialect dialect, text []byte, last bool, at format.Position) reading {
	r := d.read(dialect, text, last, at)
	if d.Delimiter != "" || r.Fields < 2 || slices.ContainsFunc(r.rows[r.header][1:], func(name string) bool { return name != "" && name[0] != ' ' }) {
		return r
	}
	dialect.Spaced = true
	if spaced := d.read(dialect, text, last, at); spaced.spacedFrom <= spaced.header && bytes.Contains(text[r.starts[r.header].Offset:r.starts[r.header+1].Offset], []byte{r.Delimiter, ' '}) {
		return spaced
	}
	return r
}

func (d *decoder) read(dialect dialect, text []byte, last bool, at format.Position) reading {
	r := reading{dialect: dialect, starts: []format.Position{at}}
	p := parser{dialect: dialect, arena: new(record.Arena)}
	var values []record.Value
	var tooWide error
	for records := 0; records < format.SampleRows && r.err == nil && (at.Offset < int64(len(text)) || !last); {
		var found parsed
		if found, r.err = p.parse(text[at.Offset:], indexFrom(text[at.Offset:], 0, '"'), last, at.Line, values); r.err != nil {
			break
		}
		if found.fields > format.MaxColumns {
			r.err = fmt.Errorf("line %d has more than %d columns: check the delimiter and the line ends", at.Line, format.MaxColumns)
			tooWide = r.err
			break
		} else if found.fields > len(values) {
			values = make([]record.Value, found.fields)
			continue
		}
		row := make([]string, found.fields)
		for i := range row {
			row[i] = values[i].Text()
		}
		if at.Line >= int64(d.HeaderLine) {
			r.rows, r.starts = append(r.rows, row), append(r.starts, at)
			records += min(1, len(slices.Max(row)))
		}
		if p.unspaced > 0 {
			r.spacedFrom, p.unspaced = len(r.rows), 0
		}
		at = format.Position{Offset: at.Offset + int64(found.size), Line: at.Line + found.lines}
		r.starts[len(r.rows)] = at
	}
	if d.HeaderLine > 0 || !d.HasHeader() {
		r.header = slices.IndexFunc(r.rows, func(row []string) bool { return slices.Max(row) != "" })
	} else {
		r.header, r.doubt = format.FindHeader(r.rows, d.Expected)
	}
	if r.header >= 0 {
		r.Fields = len(r.rows[r.header])
	} else {
		r.doubt = tooWide
	}
	return r
}

// fit ranks a reading: by the expected names in its header, by whether it splits the header at all,
// by the rows that agree with the header, by having no title, and by its width.
func (d *decoder) fit(r reading) []int {
	if r.header < 0 {
		return []int{-1}
	}
	schema := record.Schema{Columns: format.TextColumns(r.rows[r.header], nil)}
	known, rows, agreeing := 0, 0, 0
	for _, name := range d.Expected {
		if schema.Find(name) >= 0 {
			known++
		}
	}
	for _, row := range r.rows[r.header:] {
		if slices.Max(row) != "" {
			rows++
			if len(row) == r.Fields {
				agreeing++
			}
		}
	}
	if r.Fields == 1 {
		return []int{known}
	}
	return []int{known, 10 * agreeing / max(rows, 1), -r.header, r.Fields}
}

func (d *decoder) layout(r reading, text []byte) (format.Layout, error) {
	layout := format.Layout{Start: r.starts[len(r.rows)], Settled: map[string]string{"delimiter": string(r.Delimiter)}}
	if r.Spaced {
		layout.Settled["delimiter"] += " "
	}
	layout.Detail, _ = json.Marshal(r.dialect)
	if r.header < 0 {
		return layout, r.err
	}
	layout.Start = r.starts[r.header+1]
	header, rows := r.rows[r.header], r.rows[r.header+1:]
	if !d.HasHeader() {
		layout.Start, header, rows = r.starts[r.header], make([]string, r.Fields), [][]string{slices.Repeat([]string{"-"}, r.Fields)}
	} else if line := r.starts[r.header].Line; line > 1 {
		layout.Settled["header_line"] = strconv.FormatInt(line, 10)
	}
	layout.Schema.Columns = format.TextColumns(header, rows)
	named := text[r.starts[r.header].Offset:r.starts[r.header+1].Offset]
	if bytes.IndexByte(named, 0) >= 0 && d.HasHeader() {
		return layout, errors.New("the header holds NUL bytes: set format if the file is not text, or encoding if it is UTF-16")
	}
	return layout, cmp.Or(r.checkUTF8(named, r.starts[r.header].Line), r.doubt)
}
