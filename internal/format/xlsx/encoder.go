package xlsx

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"tranche/internal/format"
	"tranche/internal/job"
	"tranche/internal/record"
)

const maxCellLength = 32767

// A row's number is known only when rows are joined. Until then, rowNumber stands for it.
const (
	rowNumber = '\x00'
	rowEnd    = '\n'
)

// The cell styles, in the order of cellFormats.
const (
	generalStyle = iota
	textStyle
	dateStyle
	secondStyle
	millisecondStyle
	integerStyle // and after it, one for each scale up to maxScale
	maxScale     = 20
)

type encoder struct {
	schema  record.Schema
	cells   []string // the start of each column's cell
	head    []byte
	scratch []byte
}

// NewEncoder returns an encoder of the rows that a Writer takes. It never writes a formula,
// and writes as text whatever a spreadsheet would round.
func NewEncoder(settings job.FileFormat, schema record.Schema) (format.Encoder, error) {
	if len(schema.Columns) > format.MaxColumns {
		return nil, fmt.Errorf("a sheet holds %d columns, not %d: list the fields to write", format.MaxColumns, len(schema.Columns))
	}
	if err := checkSheetName(settings.Sheet); err != nil {
		return nil, err
	}
	e := &encoder{schema: schema}
	names := make([]record.Value, schema.Width())
	for i, column := range schema.Columns {
		e.cells = append(e.cells, fmt.Sprintf(`<c r="%s%c" `, columnName(i), rowNumber))
		names[i] = record.TextValue(column.Name)
	}
	var err error
	if settings.Header == nil || *settings.Header {
		e.head, err = e.Append(nil, names)
	}
	return e, err
}

func (e *encoder) Head() []byte   { return e.head }
func (e *encoder) Separator() int { return 0 }
func (e *encoder) Tail() []byte   { return nil }

func (e *encoder) Append(dst []byte, row []record.Value) ([]byte, error) {
	if err := format.Unlisted(e.schema, row); err != nil {
		return dst, err
	}
	dst = append(dst, `<row r="`+string(rowNumber)+`">`...)
	for i, start := range e.cells {
		v := row[i].Scalar()
		if v.IsNull() {
			continue
		}
		dst = append(dst, start...)
		if v.Kind() == record.Bool {
			dst = append(strconv.AppendInt(append(dst, `t="b"><v>`...), v.Int(), 10), "</v></c>"...)
			continue
		}
		if style, ok := e.number(v); ok {
			dst = append(strconv.AppendInt(append(dst, `s="`...), int64(style), 10), `"><v>`...)
			dst = append(append(dst, e.scratch...), "</v></c>"...)
			continue
		}
		e.scratch = v.AppendText(e.scratch[:0])
		if len(e.scratch) > maxCellLength {
			if length := len(utf16.Encode([]rune(string(e.scratch)))); length > maxCellLength {
				return dst, fmt.Errorf("%s has %d characters, and a cell holds %d: shorten it, or write another format", e.schema.Columns[i].Name, length, maxCellLength)
			}
		}
		dst = append(appendText(append(dst, `s="1" t="inlineStr"><is>`...), e.scratch), "</is></c>"...)
	}
	return append(dst, "</row>"+string(rowEnd)...), nil
}

// number puts v's digits in scratch, if a cell can hold it exactly as a number.
func (e *encoder) number(v record.Value) (style int, ok bool) {
	switch v.Kind() {
	case record.Int, record.Decimal:
		e.scratch = v.AppendText(e.scratch[:0])
		n, scale, small := v.Scaled()
		for zeros := scale; zeros > 0 && n%10 == 0; zeros-- {
			n /= 10
		}
		return integerStyle + int(scale), small && scale <= maxScale && -1e15 < n && n < 1e15
	case record.Float:
		e.scratch = v.AppendText(e.scratch[:0])
		return generalStyle, !math.IsNaN(v.Float()) && !math.IsInf(v.Float(), 0)
	case record.Date:
		serial := v.Days() + unixSerial
		e.scratch = strconv.AppendInt(e.scratch[:0], serial, 10)
		return dateStyle, serial >= march1900 && serial < serialsEnd
	case record.Timestamp:
		days, second := v.WallClock()
		_, nanos, _ := v.Instant()
		serial := float64(days+unixSerial) + (float64(second)+float64(nanos)/1e9)/record.SecondsPerDay
		e.scratch = strconv.AppendFloat(e.scratch[:0], serial, 'f', -1, 64)
		return secondStyle + min(1, int(nanos)), serial >= march1900 && serial < serialsEnd && nanos%1e6 == 0
	}
	return 0, false
}

// appendText appends a <t> element.
func appendText(dst, text []byte) []byte {
	if len(text) > 0 && (text[0] <= ' ' || text[len(text)-1] <= ' ') {
		dst = append(dst, `<t xml:space="preserve">`...)
	} else {
		dst = append(dst, "<t>"...)
	}
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRune(text[i:])
		switch {
		case r == '<' || r == '>' || r == '&' || r == '\n' || r == '\t':
			dst = fmt.Appendf(dst, "&#%d;", r)
		case r < ' ' || r|1 == 0xFFFF || r == '_' && i+1 < len(text) && text[i+1] == 'x':
			dst = fmt.Appendf(dst, "_x%04X_", r)
		default:
			dst = utf8.AppendRune(dst, r)
		}
		i += size
	}
	return append(dst, "</t>"...)
}

func checkSheetName(name string) error {
	isControl := func(r rune) bool { return r < ' ' }
	if len(utf16.Encode([]rune(name))) > 31 || strings.ContainsAny(name, `\/?*[]:`) || strings.ContainsFunc(name, isControl) || strings.Trim(name, "'") != name {
		return fmt.Errorf(`sheet %q is no valid name: use at most 31 characters, none of \ / ? * [ ] : and no ' at either end`, name)
	}
	return nil
}
