package xml

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf8"

	"tranche/internal/format/tree"
	"tranche/internal/record"
)

// allowed reports whether XML 1.0 can hold a character.
func allowed(r rune) bool {
	return r >= ' ' && utf8.ValidRune(r) && r != 0xFFFE && r != 0xFFFF || r == '\n' || r == '\t' || r == '\r'
}

// skipPlain passes over characters that stand for themselves. It stops at stop, markup, a
// reference, a control character, or anything that is not a character of XML.
func skipPlain(text []byte, i int, stop byte) int {
	for {
		if i+8 <= len(text) {
			w := record.WordAt(text, i)
			found := w.Equal(stop) | w.Equal('<') | w.Equal('&') | w.Below(' ') | w.High()
			if found == 0 {
				i += 8
				continue
			}
			i += found.First()
		}
		c := tree.Peek(text, i)
		if c < utf8.RuneSelf {
			if c == stop || c == '<' || c == '&' || c < ' ' {
				return i
			}
			i++
		}
		for tree.Peek(text, i) >= utf8.RuneSelf {
			r, size := utf8.DecodeRune(text[i:])
			if size == 1 || r|1 == 0xFFFF {
				return i
			}
			i += size
		}
	}
}

// characters adds text to the buffer, up to stop: '<', or the quote that ends an attribute.
func (p *parser) characters(text []byte, i int, stop byte) int {
	for i >= 0 {
		end := skipPlain(text, i, stop)
		p.buffer = append(p.buffer, text[i:end]...)
		switch tree.Peek(text, end) {
		case stop:
			return end
		case '&':
			i = p.reference(text, end)
		default:
			if i = p.whiteSpace(text, end); i >= 0 && stop != '<' {
				p.buffer[len(p.buffer)-1] = ' ' // as XML demands in attributes
			}
		}
	}
	return failed
}

// whiteSpace adds a tab or a line break of any style to the buffer.
func (p *parser) whiteSpace(text []byte, i int) int {
	switch c := tree.Peek(text, i); c {
	case '\t', '\n':
		p.buffer = append(p.buffer, c)
	case '\r':
		if p.buffer = append(p.buffer, '\n'); tree.Peek(text, i+1) == '\n' {
			i++
		}
	default:
		return p.expected(text, i, "a character that XML allows here")
	}
	return i + 1
}

// reference reads from a '&', and adds the character that it stands for to the buffer.
func (p *parser) reference(text []byte, i int) int {
	end := i + 1
	for tree.Peek(text, end) == '#' || asciiNames[tree.Peek(text, end)] != notInName {
		end++
	}
	if end == len(text) {
		return p.fail(tree.ErrShort)
	}
	if text[end] != ';' {
		return p.fail(tree.Errorf(i, "an & must be written as &amp;"))
	}
	name := tree.View(text[i+1 : end])
	r := predefined(name)
	if number, ok := strings.CutPrefix(name, "#"); ok {
		base := 10
		if number, ok = strings.CutPrefix(number, "x"); ok {
			base = 16
		}
		code, err := strconv.ParseUint(number, base, 31)
		if r = rune(code); err != nil || !allowed(r) {
			return p.fail(tree.Errorf(i, "&%.40s; is not a character that XML allows", name))
		}
	}
	if r == 0 {
		return p.fail(tree.Errorf(i, "the entity &%.40s; is not one of XML's own, and no other is expanded: write its text instead", name))
	}
	p.buffer = utf8.AppendRune(p.buffer, r)
	return end + 1
}

func predefined(entity string) rune {
	switch entity {
	case "amp":
		return '&'
	case "lt":
		return '<'
	case "gt":
		return '>'
	case "quot":
		return '"'
	case "apos":
		return '\''
	}
	return 0
}

const cdataStart, cdataEnd = "<![CDATA[", "]]>"

// markup reads a comment, a processing instruction or a CDATA section, whose text it adds to the buffer.
func (p *parser) markup(text []byte, i int) int {
	end := p.skipMarkup(text, i)
	if end < 0 || !bytes.HasPrefix(text[i:], []byte(cdataStart)) {
		return end
	}
	inside := text[:end-len(cdataEnd)]
	for i += len(cdataStart); i >= 0 && i < len(inside); {
		plain := skipPlain(inside, i, '<')
		if c := tree.Peek(inside, plain); c == '<' || c == '&' {
			plain++
		}
		if plain > i {
			p.buffer, i = append(p.buffer, inside[i:plain]...), plain
		} else if i = p.whiteSpace(text, i); i < 0 {
			return failed
		}
	}
	return end
}

// skipMarkup passes over a comment, a processing instruction or a CDATA section.
func (p *parser) skipMarkup(text []byte, i int) int {
	rest := tree.View(text[i:])
	for _, marks := range [...][2]string{{cdataStart, cdataEnd}, {"<!--", "-->"}, {"<?", "?>"}} {
		if inside, ok := strings.CutPrefix(rest, marks[0]); ok {
			if size := strings.Index(inside, marks[1]); size >= 0 {
				return i + len(marks[0]) + size + len(marks[1])
			}
			return p.fail(tree.ErrShort)
		}
		if strings.HasPrefix(marks[0], rest) {
			return p.fail(tree.ErrShort)
		}
	}
	return p.expected(text, i+1, "a name, a comment or CDATA")
}

// misc passes over what may stand outside the root element, up to a tag or the end of the text.
func (p *parser) misc(text []byte, i int) int {
	const doctype = "<!DOCTYPE"
	for i >= 0 {
		i = tree.SkipSpace(text, i)
		switch rest := tree.View(text[i:]); {
		case rest == "":
			return i
		case strings.HasPrefix(rest, tree.BOM):
			i += len(tree.BOM)
		case rest[0] != '<':
			return p.expected(text, i, "an XML tag")
		case strings.HasPrefix(rest, doctype) || strings.HasPrefix(doctype, rest):
			i = p.skipDoctype(text, i+1)
		case rest[1] == '?' || strings.HasPrefix(rest, "<!-"):
			i = p.skipMarkup(text, i)
		default:
			return i
		}
	}
	return failed
}

// skipDoctype passes over a document type, and ignores all that it declares.
func (p *parser) skipDoctype(text []byte, i int) int {
	for depth := 1; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"' || c == '\'':
			size := bytes.IndexByte(text[i+1:], c)
			if size < 0 {
				return p.fail(tree.ErrShort)
			}
			i += size + 1
		case bytes.HasPrefix(text[i:], []byte("<!--")) || bytes.HasPrefix(text[i:], []byte("<?")):
			if i = p.skipMarkup(text, i) - 1; i < 0 {
				return failed
			}
		case c == '<':
			depth++
		case c == '>':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return p.fail(tree.ErrShort)
}
