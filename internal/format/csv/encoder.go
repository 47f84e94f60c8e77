package csv

import (
	"encoding/binary"
	"slices"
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
	// plainScalars says that numbers, dates and the like never need quotes.
	plainScalars bool
	field        []byte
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
	e.plainScalars = e.nullText == "" && strings.IndexByte(",;|\t", delimiter) >= 0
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
		switch v := &row[i]; v.Kind() {
		case record.Text:
			var doubtful bool
			if dst, doubtful = copyText(dst, v.Text(), e.delimiter); doubtful || len(v.Text()) == len(e.nullText) {
				dst = e.appendText(dst[:len(dst)-len(v.Text())], v.Text())
			}
		case record.Null:
			dst = append(dst, e.nullText...)
		default:
			if e.plainScalars && v.Kind() <= record.Timestamp {
				dst = v.AppendText(dst)
			} else {
				e.field = v.Scalar().AppendText(e.field[:0])
				dst = e.appendText(dst, record.TextBytes(e.field).Text())
			}
		}
		dst = append(dst, e.delimiter)
	}
	if len(row) == 0 {
		dst = append(dst, e.delimiter)
	}
	dst = dst[:len(dst)-1]
	if (dialect{Delimiter: e.delimiter}).isBlank(dst[start:]) {
		dst = quoteFirst(dst, start, e.delimiter) // A blank row would be read as no record.
	}
	return append(dst, '\n')
}

// copyText appends text a word at a time, and reports whether it may need quotes.
func copyText(dst []byte, text string, delimiter byte) (_ []byte, doubtful bool) {
	n := len(text)
	if cap(dst)-len(dst) < n+8 {
		dst = slices.Grow(dst, n+8)
	}
	to := dst[len(dst) : len(dst)+n+8]
	var word, found record.Word
	switch {
	case n >= 8:
		for i := 0; i < n-8; i += 8 {
			word = record.WordAt(text, i)
			binary.LittleEndian.PutUint64(to[i:], uint64(word))
			found |= special(word, delimiter)
		}
		word = record.WordAt(text, n-8)
		binary.LittleEndian.PutUint64(to[n-8:], uint64(word))
	case n >= 4:
		head, tail := halfWord(text[:4]), halfWord(text[n-4:])
		binary.LittleEndian.PutUint32(to, head)
		binary.LittleEndian.PutUint32(to[n-4:], tail)
		word = record.Word(head) | record.Word(tail)<<32
	case n > 0:
		first, middle, last := text[0], text[n/2], text[n-1]
		to[0], to[n/2], to[n-1] = first, middle, last
		word = record.Word(first) | record.Word(middle)<<8 | record.Word(last)<<16 | 0xffffffffff<<24
	}
	return dst[:len(dst)+n], found|special(word, delimiter) != 0
}

func halfWord(s string) uint32 {
	return uint32(s[3])<<24 | uint32(s[2])<<16 | uint32(s[1])<<8 | uint32(s[0])
}

// special searches for the delimiter, quotes, and the control characters up to \r.
func special(word record.Word, delimiter byte) record.Word {
	return word.Equal(delimiter) | word.Equal('"') | word.Below('\r'+1)
}

// appendText appends text, in quotes if it needs them.
func (e *encoder) appendText(dst []byte, text string) []byte {
	plain := text != "" && text != e.nullText
	for i := 0; plain && i < len(text); i++ {
		plain = text[i] != e.delimiter && text[i] != '"' && text[i] != '\n' && text[i] != '\r'
	}
	if plain {
		return append(dst, text...)
	}
	return appendQuoted(dst, text)
}

func appendQuoted(dst []byte, text string) []byte {
	dst = append(dst, '"')
	for i := strings.IndexByte(text, '"'); i >= 0; i = strings.IndexByte(text, '"') {
		dst, text = append(append(dst, text[:i+1]...), '"'), text[i+1:]
	}
	return append(append(dst, text...), '"')
}

// quoteFirst puts the first field of the row at the end of dst in quotes.
func quoteFirst(dst []byte, start int, delimiter byte) []byte {
	row := string(dst[start:])
	end := indexFrom(dst, start, delimiter) - start
	return append(appendQuoted(dst[:start], row[:end]), row[end:]...)
}
