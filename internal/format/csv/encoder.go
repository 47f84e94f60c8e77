package csv

import (
	"cmp"
	"strings"
	"unsafe"

	"tranche/internal/format"
	"tranche/internal/job"
	"tranche/internal/mapping"
	"tranche/internal/record"
)

type encoder struct {
	schema     record.Schema
	delimiter  byte
	delimiters record.Word // the delimiter, eight times
	nullText   string
	header     bool
	// plainScalars says that numbers, dates and the like never need quotes.
	plainScalars bool
	// decimal and thousands are the marks of numbers.
	decimal, thousands string
	field, number      []byte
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
	e.delimiters = record.Word(delimiter) * 0x0101010101010101
	var marksErr error
	e.decimal, marksErr = mapping.DecimalMark(record.Spelling{Decimal: settings.Decimal, Thousands: settings.Thousands})
	e.thousands = settings.Thousands
	e.plainScalars = e.nullText == "" && e.decimal+e.thousands == "." && strings.IndexByte(",;|\t", delimiter) >= 0
	return e, cmp.Or(err, marksErr)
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
	for i := 0; i < len(row); i++ {
		if row[i].Kind() == record.Text {
			// Most fields are plain text, which a loop without calls takes several at a time.
			used, fields := e.copyPlain(dst[len(dst):cap(dst)], row[i:])
			if dst, i = dst[:len(dst)+used], i+fields; i == len(row) {
				break
			}
		}
		switch v := row[i]; {
		case v.IsNull():
			if e.nullText != "" {
				dst = append(dst, e.nullText...)
			}
		case v.Kind() == record.Text:
			dst = e.appendText(dst, v.Text())
		case e.plainScalars && v.Kind() <= record.Timestamp:
			dst = v.AppendText(dst)
		default:
			dst = e.appendText(dst, e.spell(v.Scalar()))
		}
		dst = append(dst, e.delimiter)
	}
	if len(dst) == start {
		dst = append(dst, e.delimiter)
	}
	if (dialect{Delimiter: e.delimiter}).isBlank(dst[start:]) {
		dst = quoteFirst(dst, start, e.delimiter) // A blank row would be read as no record.
	}
	dst[len(dst)-1] = '\n'
	return dst
}

// spell returns a value as text, until the next call.
func (e *encoder) spell(v record.Value) string {
	e.field = v.AppendText(e.field[:0])
	if v.Kind() < record.Int || v.Kind() > record.Float {
		return record.TextBytes(e.field).Text()
	}
	e.number = mapping.AppendNumber(e.number[:0], record.TextBytes(e.field).Text(), e.decimal, e.thousands)
	return record.TextBytes(e.number).Text()
}

// copyPlain writes the leading fields of row that are short text and surely need no quotes, each with
// a delimiter, while there is room. It moves and searches them a word at a time, with overlapping
// words for a field's end, and checks their bounds once.
func (e *encoder) copyPlain(room []byte, row []record.Value) (used, fields int) {
	const longest = 64
	for ; fields < len(row); fields++ {
		if row[fields].Kind() != record.Text {
			break
		}
		text := row[fields].Text()
		if uint(len(text)-1) >= longest || len(text) == len(e.nullText) || len(room)-used <= longest {
			break
		}
		from, to, n := unsafe.Pointer(unsafe.StringData(text)), unsafe.Pointer(&room[used]), len(text)
		var word, found record.Word
		switch {
		case n >= 8:
			for i := 0; i < n-8; i += 8 {
				found |= e.special(move8(to, from, i))
			}
			word = move8(to, from, n-8)
		case n >= 4:
			word = move4(to, from, 0) | move4(to, from, n-4)<<32
		default:
			word = move1(to, from, 0) | move1(to, from, n>>1)<<8 | move1(to, from, n-1)<<16 | 0xffffffffff<<24
		}
		if (found | e.special(word)).High() != 0 {
			break
		}
		*(*byte)(unsafe.Add(to, n)) = e.delimiter
		used += n + 1
	}
	return used, fields
}

// special sets a top bit if the word has the delimiter, a quote, or a control character up to \r.
func (e *encoder) special(w record.Word) record.Word {
	const ones = 0x0101010101010101
	return ((w ^ e.delimiters - ones) | (w ^ '"'*ones - ones) | (w - ('\r'+1)*ones)) &^ w
}

// appendText appends text, in quotes if it needs them.
func (e *encoder) appendText(dst []byte, text string) []byte {
	if text == "" || text == e.nullText || strings.IndexByte(text, e.delimiter) >= 0 || strings.IndexByte(text, '"') >= 0 ||
		strings.IndexByte(text, '\n') >= 0 || strings.IndexByte(text, '\r') >= 0 {
		return appendQuoted(dst, text)
	}
	return append(dst, text...)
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
