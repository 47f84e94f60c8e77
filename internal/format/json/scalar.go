package json

import (
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	fastutf8 "github.com/segmentio/asm/utf8"

	"tranche/internal/format/tree"
	"tranche/internal/record"
)

// string reads from an opening quote. It borrows from text unless the string has escapes.
func (p *parser) string(text []byte, i int) ([]byte, int) {
	start := i + 1
	for i = start; i+8 <= len(text); i += 8 {
		w := record.WordAt(text, i)
		if stop := w.Escapes() | w.High(); stop != 0 {
			if i += stop.First(); text[i] == '"' {
				return text[start:i], i + 1
			}
			break
		}
	}
	return p.restOfString(text, start, i)
}

// restOfString goes on where a string stops being plain ASCII.
func (p *parser) restOfString(text []byte, start, i int) ([]byte, int) {
	checked, copied := i, start
	p.buffer = p.buffer[:0]
	for i = record.SkipUnescaped(text, i); tree.Peek(text, i) == '\\'; i = record.SkipUnescaped(text, i) {
		p.buffer = append(p.buffer, text[copied:i]...)
		if i = p.escape(text, i); i < 0 {
			return nil, failed
		}
		copied = i
	}
	switch {
	case tree.Peek(text, i) != '"':
		return nil, p.expected(text, i, "a closing quote or an escape")
	case !p.isUTF8 && !fastutf8.Valid(text[checked:i]):
		return nil, p.fail(tree.NotUTF8(start))
	case copied == start:
		return text[start:i], i + 1
	}
	whole := p.arena.Bytes(len(p.buffer) + i - copied)
	copy(whole[copy(whole, p.buffer):], text[copied:i])
	return whole, i + 1
}

var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// escape reads from a backslash, and adds what it stands for to the buffer.
func (p *parser) escape(text []byte, i int) int {
	if c := unescaped[tree.Peek(text, i+1)]; c != 0 {
		p.buffer = append(p.buffer, c)
		return i + 2
	}
	r, end := p.codeUnit(text, i)
	if end >= 0 && utf16.IsSurrogate(r) {
		if rest := tree.View(text[end:]); rest == "" || rest == `\` {
			return p.fail(tree.ErrShort)
		}
		var low rune
		if text[end] == '\\' && text[end+1] == 'u' {
			low, end = p.codeUnit(text, end)
		}
		if r = utf16.DecodeRune(r, low); end >= 0 && r == utf8.RuneError {
			return p.fail(tree.Errorf(i, "%s is half of a character: restore the other half or remove it", text[i:i+6]))
		}
	}
	p.buffer = utf8.AppendRune(p.buffer, r)
	return end
}

func (p *parser) codeUnit(text []byte, i int) (r rune, end int) {
	if tree.Peek(text, i+1) != 'u' {
		return 0, p.expected(text, i+1, `an escape such as \n or \\`)
	}
	for end = i + 2; end < i+6; end++ {
		switch c := tree.Peek(text, end); {
		case c-'0' <= 9:
			r = r<<4 | rune(c-'0')
		case (c|0x20)-'a' <= 5:
			r = r<<4 | rune((c|0x20)-'a'+10)
		default:
			return 0, p.expected(text, end, "a hexadecimal digit")
		}
	}
	return r, end
}

// number reads an Int if it has no point and fits, and else an exact Decimal.
func (p *parser) number(text []byte, start int) (record.Value, int) {
	first, sign := start, int64(1)
	if text[start] == '-' {
		first, sign = start+1, -1
	}
	n, point := digits(text, first, 0)
	if point == first {
		return record.Value{}, p.expected(text, first, "a digit")
	}
	if text[first] == '0' && point > first+1 {
		return record.Value{}, p.fail(tree.Errorf(start, "a number cannot start with 0: put it in quotes"))
	}
	end := point
	if tree.Peek(text, point) == '.' {
		if n, end = digits(text, point+1, n); end == point+1 {
			return record.Value{}, p.expected(text, end, "a digit")
		}
	}
	switch {
	case end-first > 18 || tree.Peek(text, end)|0x20 == 'e':
		return p.longNumber(text, start, end)
	case end == point:
		return record.IntValue(sign * n), end
	default:
		return record.DecimalValue(sign*n, int32(end-point-1)), end
	}
}

// digits appends the digits at i to n, which overflows after 18 of them.
func digits(text []byte, i int, n int64) (int64, int) {
	for ; uint(i) < uint(len(text)) && text[i]-'0' <= 9; i++ {
		n = n*10 + int64(text[i]-'0')
	}
	return n, i
}

func (p *parser) longNumber(text []byte, start, end int) (record.Value, int) {
	if tree.Peek(text, end)|0x20 == 'e' {
		exponent := end + 1
		if c := tree.Peek(text, exponent); c == '+' || c == '-' {
			exponent++
		}
		if _, end = digits(text, exponent, 0); end == exponent {
			return record.Value{}, p.expected(text, end, "a digit")
		}
	} else if n, err := strconv.ParseInt(tree.View(text[start:end]), 10, 64); err == nil {
		return record.IntValue(n), end
	}
	value, ok := record.ParseDecimal(tree.View(text[start:end]))
	if !ok {
		return record.Value{}, p.fail(tree.Errorf(start, "the number %.40s is out of range: put it in quotes", text[start:end]))
	}
	return value, end
}
