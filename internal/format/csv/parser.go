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
	unspaced int // the fields of a Spaced dialect that had no space
	arena    *record.Arena
}

// parsed describes one row.
type parsed struct {
	size   int // in bytes, with its newline
	lines  int64
	fields int
	stray  bool // a field has text after its closing quote
}

// parse reads the row at the start of text into as many values as row has room for. Text has
// 64 bytes of capacity to spare, as a format.Window does, and no quote before the index quote.
func (p *parser) parse(text []byte, quote int, last bool, line int64, row []record.Value) (parsed, error) {
	result := parsed{lines: 1}
	end := indexFrom(text, 0, p.Newline)
	start := 0
	for quote < end {
		if quote > start && !p.startsField(text, quote) {
			quote = indexFrom(text, quote+1, '"')
			continue
		}
		if delimiter := start + bytes.LastIndexByte(text[start:quote], p.Delimiter); delimiter >= start {
			result.fields = p.split(text[start:delimiter], row, result.fields)
		}
		field, err := p.quoted(text, quote, last, line+result.lines-1)
		if err != nil {
			return result, err
		}
		if result.fields < len(row) {
			row[result.fields] = p.unquote(text[quote+1:field.closing], field.escaped)
		}
		result.fields++
		if field.lines > 0 {
			result.lines, end = result.lines+field.lines, indexFrom(text, field.closing, p.Newline)
		}
		if start = field.closing + 1; field.stray {
			result.stray, start = true, indexFrom(text[:end], start, p.Delimiter)
		}
		if start == end || text[start] != p.Delimiter {
			return result.endingAt(end, text, last)
		}
		if start++; start < end && text[start] == '"' && p.nullText == "" {
			start, result.fields = p.quotedRun(text[:end], start, row, result.fields)
			quote = start
		} else {
			quote = indexFrom(text[:end], start, '"')
		}
	}
	result.fields = p.split(trimReturn(text[start:end]), row, result.fields)
	return result.endingAt(end, text, last)
}

// split stores the fields of text, none of which is quoted, from row[n] on. It returns the new number of fields.
func (p *parser) split(text []byte, row []record.Value, n int) int {
	first, start := n, 0
	for base := 0; base < len(text); base += 64 {
		ends := marks((*[64]byte)(text[base:base+64]), p.Delimiter)
		if rest := uint(len(text) - base); rest < 64 {
			ends &= 1<<rest - 1
		}
		for ; ends != 0; ends &= ends - 1 {
			end := base + bits.TrailingZeros64(ends)
			if uint(n) < uint(len(row)) {
				row[n] = record.Cell(text, start, end)
			}
			n, start = n+1, end+1
		}
	}
	if n < len(row) {
		row[n] = record.Cell(text, start, len(text))
	}
	if p.Spaced {
		p.dropSpaces(row[min(max(first, 1), len(row)):min(n+1, len(row))])
	}
	if p.nullText != "" {
		p.applyNullText(row[min(first, len(row)):min(n+1, len(row))])
	}
	return n + 1
}

func (p *parser) dropSpaces(cells []record.Value) {
	for i, cell := range cells {
		text := cell.Bytes()
		if len(text) > 0 && text[0] == ' ' {
			cells[i] = record.Cell(text, 1, len(text))
		} else if len(text) > 0 {
			p.unspaced++
		}
	}
}

func (p *parser) applyNullText(cells []record.Value) {
	for i, cell := range cells {
		if cells[i] = record.TextValue(cell.Text()); cell.Text() == p.nullText {
			cells[i] = record.Value{}
		}
	}
}

// endingAt completes a row whose newline is text[end].
func (r parsed) endingAt(end int, text []byte, last bool) (parsed, error) {
	if end == len(text) && !last {
		return r, errPartial
	}
	r.size = min(end+1, len(text))
	return r, nil
}

// trimReturn takes them all: CRLF that is written in Windows' text mode becomes CR CR LF.
func trimReturn(field []byte) []byte {
	for len(field) > 0 && field[len(field)-1] == '\r' {
		field = field[:len(field)-1]
	}
	return field
}

// unquote gives null only for an empty field, and only without null_text: quotes protect that text.
func (p *parser) unquote(field []byte, escaped bool) record.Value {
	if len(field) == 0 && p.nullText == "" {
		return record.Value{}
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
