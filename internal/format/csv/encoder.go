package csv

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strings"

	"tranche/internal/format"
	"tranche/internal/job"
	"tranche/internal/record"
)

type encoder struct {
	schema    record.Schema
	delimiter byte
	nullText  string
	header    bool
	field     []byte
}

// NewEncoder returns an encoder that quotes only where it must. Empty text is written as "", which
// keeps it apart from null for the readers that can tell.
func NewEncoder(settings job.FileFormat, schema record.Schema, defaultDelimiter rune) (format.Encoder, error) {
	delimiter, err := parseDelimiter(settings.Delimiter, defaultDelimiter)
	e := &encoder{schema: schema, delimiter: delimiter, header: settings.Header == nil || *settings.Header}
	if settings.NullText != nil {
		e.nullText = *settings.NullText
	}
	if strings.ContainsAny(e.nullText, "\"\r\n"+string(delimiter)) {
		return nil, job.Errorf(0, "null_text %q cannot hold a quote, a line end or the delimiter", e.nullText)
	}
	return e, err
}

func (e *encoder) Separator() int { return 0 }
func (e *encoder) Tail() []byte   { return nil }

func (e *encoder) Head() []byte {
	if !e.header || len(e.schema.Columns) == 0 {
		return nil
	}
	names := make([]record.Value, len(e.schema.Columns))
	for i, column := range e.schema.Columns {
		names[i] = record.TextValue(column.Name)
	}
	return e.appendRow(nil, names)
}

func (e *encoder) Append(dst []byte, row []record.Value) ([]byte, error) {
	if e.schema.Open {
		if err := format.Unlisted(e.schema, row); err != nil {
			return dst, err
		}
	}
	return e.appendRow(dst, row[:len(e.schema.Columns)]), nil
}

func (e *encoder) appendRow(dst []byte, row []record.Value) []byte {
	start := len(dst)
	for i := range row {
		from := len(dst)
		switch v := row[i]; v.Kind() {
		case record.Null:
			dst = append(append(dst, e.nullText...), e.delimiter)
			continue
		case record.Text:
			dst = append(dst, v.Text()...)
		default:
			dst = v.Scalar().AppendText(dst)
		}
		if e.needsQuotes(dst[from:]) {
			dst = e.quoteFrom(dst, from)
		}
		dst = append(dst, e.delimiter)
	}
	if len(row) == 0 {
		dst = append(dst, e.delimiter)
	}
	dst = dst[:len(dst)-1]
	if (dialect{Delimiter: e.delimiter}).isBlank(dst[start:]) {
		dst = e.quoteFirst(dst, start) // A blank row would be read as no record.
	}
	return append(dst, '\n')
}

func (e *encoder) needsQuotes(field []byte) bool {
	if len(field) == len(e.nullText) && string(field) == e.nullText || len(field) == 0 {
		return true
	}
	delimiters := spread(e.delimiter)
	for cap(field) >= 8 {
		word := binary.LittleEndian.Uint64(field[:8])
		found := matches(word, delimiters) | matches(word, spread('"')) | matches(word, spread('\n')) | matches(word, spread('\r'))
		if len(field) <= 8 {
			return bits.TrailingZeros64(found)/8 < len(field)
		}
		if found != 0 {
			return true
		}
		field = field[8:]
	}
	return bytes.ContainsAny(field, "\"\r\n") || bytes.IndexByte(field, e.delimiter) >= 0
}

// quoteFrom puts the field at the end of dst in quotes.
func (e *encoder) quoteFrom(dst []byte, from int) []byte {
	e.field = append(e.field[:0], dst[from:]...)
	dst = append(dst[:from], '"')
	rest := e.field
	for i := bytes.IndexByte(rest, '"'); i >= 0; i = bytes.IndexByte(rest, '"') {
		dst, rest = append(append(dst, rest[:i+1]...), '"'), rest[i+1:]
	}
	return append(append(dst, rest...), '"')
}

// quoteFirst puts the first field of the row at the end of dst in quotes.
func (e *encoder) quoteFirst(dst []byte, start int) []byte {
	end := indexFrom(dst, start, e.delimiter)
	rest := string(dst[end:])
	return append(e.quoteFrom(dst[:end], start), rest...)
}
