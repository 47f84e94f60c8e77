package xlsx

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"tranche/internal/format"
	"tranche/internal/mapping"
	"tranche/internal/record"
)

// table is where a sheet's records lie: a layout's Detail.
type table struct {
	Sheet string `json:"sheet"`
	Left  int    `json:"left,omitempty"` // the empty columns before it
}

// rows streams the rows of a sheet that are not blank.
type rows struct {
	*elements
	book   *Book
	clock  *mapping.Converter
	shared int64 // the bytes of shared text that its cells have held
	line   int64 // the current row's number
	values []record.Value
	fault  string
}

func (b *Book) rows(s sheet) (*rows, error) {
	all, err := b.elements(s.part, "sheetData", "row")
	return &rows{elements: all, book: b, clock: mapping.NewConverter(b.options.Zone)}, err
}

// advance moves to the next row whose number is at least from.
func (r *rows) advance(from int64) error {
	for {
		row, err := r.next(r.line + 1)
		if err != nil {
			return err
		}
		line, _ := strconv.ParseInt(ownText(row.Field("@r")), 10, 64)
		if r.line = max(line, r.line+1); r.line < from {
			continue
		}
		if err := r.readCells(row.Field("c")); err != nil {
			return fmt.Errorf("row %d: %w", r.line, err)
		}
		if r.fault != "" || slices.ContainsFunc(r.values, isFilled) {
			return nil
		}
	}
}

func isFilled(v record.Value) bool {
	return !v.IsNull() && (v.Kind() != record.Text || strings.TrimSpace(v.Text()) != "")
}

func (r *rows) readCells(cells record.Value) error {
	r.values, r.fault = r.values[:0], ""
	var one [1]record.Value
	column := -1
	for _, cell := range children(cells, &one) {
		previous := column
		if column = columnOf(ownText(cell.Field("@r"))); column < 0 {
			column = previous + 1
		}
		if column >= format.MaxColumns {
			return damaged(r.part, "a cell lies outside the sheet")
		}
		v, err := r.value(cell)
		if err != nil {
			return err
		}
		if v.Kind() == record.Timestamp {
			if placed, err := r.clock.Place(v); err != nil {
				r.fault = fmt.Sprintf("cell %s%d: %v", columnName(column), r.line, err)
			} else {
				v = placed
			}
		} else if v.IsAbsent() {
			r.fault = fmt.Sprintf("the formula in cell %s%d has no saved result: open and save the workbook in a spreadsheet", columnName(column), r.line)
		}
		if !v.IsNull() && (v.Kind() != record.Text || v.Text() != "") {
			r.values = append(r.values, make([]record.Value, max(0, column+1-len(r.values)))...)
			r.values[column] = v
		}
	}
	return r.book.options.Guard(r.shared)
}

// value is absent for a formula that was never worked out. A timestamp holds the wall clock as if it were UTC.
func (r *rows) value(cell record.Value) (record.Value, error) {
	kind, stored := ownText(cell.Field("@t")), cell.Field("v")
	text := ownText(stored)
	switch {
	case kind == "inlineStr" && stored.IsAbsent():
		return record.TextValue(richText(cell.Field("is"))), nil
	case text == "" && (kind != "str" || stored.IsAbsent()) && !cell.Field("f").IsAbsent():
		return record.Absent(), nil
	case text == "":
		return record.Value{}, nil
	case kind == "s":
		v, err := r.book.shared.get(text, &r.arena)
		r.shared += int64(len(v.Text()))
		return v, err
	case kind == "b":
		return record.BoolValue(isTrue(text)), nil
	case kind == "d":
		return isoDate(text), nil
	case kind == "" || kind == "n":
		return r.book.number(text, ownText(cell.Field("@s"))), nil
	}
	return record.TextValue(unescape(text)), nil
}

// columnOf returns 0 for A1, and -1 without letters.
func columnOf(reference string) int {
	column := 0
	for i := 0; i < len(reference) && reference[i] >= 'A' && column <= format.MaxColumns; i++ {
		column = column*26 + int(reference[i]&^' '-'A') + 1
	}
	return column - 1
}

func columnName(column int) string {
	if column < 26 {
		return string(rune('A' + column))
	}
	return columnName(column/26-1) + columnName(column%26)
}

// top returns a sheet's first rows from a line on as text, with a blank one for each gap, and their numbers.
func (b *Book) top(s sheet, from int64, count int) (cells [][]string, lines []int64, err error) {
	r, err := b.rows(s)
	if err != nil {
		return nil, nil, err
	}
	defer r.close()
	for size := 0; count > 0 && size < b.options.Limits.RecordBytes; count-- {
		if err := r.advance(from); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, nil, err
		}
		if len(lines) > 0 && r.line > lines[len(lines)-1]+1 {
			cells, lines = append(cells, nil), append(lines, r.line-1)
		}
		row := make([]string, len(r.values))
		for i, v := range r.values {
			row[i] = v.String()
			size += len(row[i])
		}
		cells, lines = append(cells, row), append(lines, r.line)
	}
	return cells, lines, nil
}

// Probe finds the sheet and its header. A position's Line is the number of a row.
func (b *Book) Probe() (layout format.Layout, err error) {
	s, err := b.choose()
	if err != nil {
		return layout, err
	}
	cells, lines, err := b.top(s, int64(b.options.HeaderLine), format.SampleRows)
	if err != nil {
		return layout, err
	}
	layout.Settled = map[string]string{"sheet": s.Name}
	named, header := b.options.HasHeader(), 0
	if named && b.options.HeaderLine == 0 && len(cells) > 0 {
		cropped, _ := crop(cells)
		if header, err = format.FindHeader(cropped, b.options.Expected); err != nil {
			return layout, err
		}
		header = max(header, 0)
	}
	cells, left := crop(cells[header:])
	if len(cells) > 0 && named {
		layout.Schema.Columns, layout.Start.Line = format.TextColumns(cells[0], cells[1:]), lines[header]+1
		if lines[header] > 1 {
			layout.Settled["header_line"] = strconv.FormatInt(lines[header], 10)
		}
	} else if len(cells) > 0 {
		layout.Schema.Columns, layout.Start.Line = format.TextColumns(make([]string, len(cells[0])), cells), lines[0]
	}
	for i := range layout.Schema.Columns {
		layout.Schema.Columns[i].Kind = record.Any
	}
	layout.Detail, err = json.Marshal(table{Sheet: s.Name, Left: left})
	return layout, err
}

// crop makes rows equally wide, and cuts off the columns at their left that are empty in all.
func crop(rows [][]string) (cropped [][]string, left int) {
	left, width := format.MaxColumns, 0
	for _, row := range rows {
		if first := slices.IndexFunc(row, func(cell string) bool { return cell != "" }); first >= 0 {
			left, width = min(left, first), max(width, len(row))
		}
	}
	left = min(left, width)
	for _, row := range rows {
		cropped = append(cropped, append(slices.Clone(row), make([]string, width-len(row))...)[left:])
	}
	return cropped, left
}

// Reader reads a sheet's records one by one. It is a record.Reader.
type Reader struct {
	rows  *rows
	table table
	from  int64
	count int64
	batch record.Batch
}

// Reader starts at a row, and must be closed before the book is.
func (b *Book) Reader(layout format.Layout, line int64) (*Reader, error) {
	r := &Reader{from: line, batch: record.Batch{Width: layout.Schema.Width()}}
	if err := json.Unmarshal(layout.Detail, &r.table); err != nil {
		return nil, err
	}
	s, err := b.find(r.table.Sheet)
	if err == nil {
		r.rows, err = b.rows(s)
	}
	return r, err
}

// Read returns one record, whose values borrow from the text at hand.
func (r *Reader) Read(int) (*record.Batch, error) {
	if err := r.rows.advance(r.from); err != nil {
		return nil, err
	}
	r.count++
	r.batch.Reset()
	r.batch.Lines = append(r.batch.Lines, r.rows.line)
	row, fault := r.batch.AddRow(), r.rows.fault
	clear(row)
	for column, v := range r.rows.values {
		if at := column - r.table.Left; at >= 0 && at < len(row) {
			row[at] = r.nullable(v)
		} else if isFilled(v) {
			fault = cmp.Or(fault, fmt.Sprintf("cell %s%d has a value, but its column has no name: name it in the header, or clear the cell", columnName(column), r.rows.line))
		}
	}
	if fault != "" {
		clear(row)
		r.batch.Faults = append(r.batch.Faults, record.Fault{Reason: fault, Raw: record.ListValue(r.rows.values).AppendJSON(nil)})
	}
	return &r.batch, nil
}

func (r *Reader) nullable(v record.Value) record.Value {
	if null := r.rows.book.options.NullText; null != nil && v.Kind() == record.Text && v.Text() == *null {
		return record.Value{}
	}
	return v
}

// Line returns the number of the row after the last record that was read.
func (r *Reader) Line() int64 { return max(r.from, r.rows.line+1) }

// Count returns the number of records read.
func (r *Reader) Count() int64 { return r.count }

// Estimate returns about how many records the sheet has, going by those read, and its size in bytes.
func (r *Reader) Estimate() (records, bytes int64) {
	bytes = int64(r.rows.book.parts[strings.ToLower(r.rows.part)].UncompressedSize64)
	return bytes * r.count / max(1, r.rows.used), bytes
}

// Close ends the reading.
func (r *Reader) Close() error {
	r.rows.close()
	return nil
}
