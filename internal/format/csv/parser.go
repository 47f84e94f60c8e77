package csv

import (
	"bytes"
	"math/bits"

	"tranche/internal/record"
)

// parser splits rows into fields, which are slices of the text unless they hold doubled quotes.
type parser struct {
	dialect
	nullText string
	arena    record.Arena
}

// parsed describes one row.
type parsed struct {
	size   int // in bytes, with its newline
	lines  int64
	fields int
	stray  bool // a field has text after its closing quote
}

// parse reads the row at the start of text into as many values as row has room for.
// Text has 64 bytes of capacity to spare, as a format.Window does.
func (p *parser) parse(text []byte, last bool, line int64, row []record.Value) (parsed, error) {
	delimiters, newlines := spread(p.Delimiter), spread(p.Newline)
	padded := text[:len(text)+64]
	result := parsed{lines: 1}
	// ends has a bit for each delimiter or newline in the 64 bytes from base that is not yet passed.
	base, ends := -64, uint64(0)
	for start, n := 0, 0; ; n++ {
		if padded[start] == '"' && start < len(text) {
			field, err := p.quoted(text, start, last, line+result.lines-1)
			if err != nil {
				return result, err
			}
			if n < len(row) {
				row[n] = p.unquote(text[start+1:field.closing], field.escaped)
			}
			result.lines += field.lines
			result.stray = result.stray || field.stray
			end := field.closing + 1
			for end < len(text) && text[end] != p.Delimiter && text[end] != p.Newline {
				end++
			}
			if end == len(text) || text[end] == p.Newline {
				return result.endingAt(end, n, text, last)
			}
			start = end + 1
			if passed := start - base; passed < 64 {
				ends &= ^uint64(0) << passed
			} else {
				base, ends = start-64, 0
			}
			continue
		}
		for ends == 0 {
			if base += 64; base >= len(text) {
				base, ends = len(text), 1
			} else {
				ends = marks((*[64]byte)(padded[base:]), delimiters, newlines)
			}
		}
		end := min(base+bits.TrailingZeros64(ends), len(text))
		ends &= ends - 1
		if end == len(text) || text[end] != p.Delimiter {
			if n < len(row) {
				row[n] = p.value(trimReturn(text[start:end]))
			}
			return result.endingAt(end, n, text, last)
		}
		if n < len(row) {
			row[n] = p.value(text[start:end])
		}
		start = end + 1
	}
}

// endingAt completes a row whose last field has index n and ends at text[end].
func (r parsed) endingAt(end, n int, text []byte, last bool) (parsed, error) {
	if end == len(text) && !last {
		return r, errPartial
	}
	r.size, r.fields = min(end+1, len(text)), n+1
	return r, nil
}

func trimReturn(field []byte) []byte {
	if n := len(field); n > 0 && field[n-1] == '\r' {
		return field[:n-1]
	}
	return field
}

func (p *parser) value(field []byte) record.Value {
	if len(field) == len(p.nullText) && (len(field) == 0 || string(field) == p.nullText) {
		return record.Value{}
	}
	return record.TextBytes(field)
}

// unquote gives null only for an empty field, and only without null_text: quotes protect that text.
func (p *parser) unquote(field []byte, escaped bool) record.Value {
	if len(field) == 0 {
		return p.value(field)
	}
	if !escaped {
		return record.TextBytes(field)
	}
	plain := p.arena.Bytes(len(field))[:0]
	for {
		i := bytes.IndexByte(field, '"')
		if i < 0 {
			return record.TextBytes(append(plain, field...))
		}
		plain, field = append(plain, field[:i+1]...), field[i+2:]
	}
}
