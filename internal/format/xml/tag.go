package xml

import (
	"slices"
	"strings"
	"unicode/utf8"

	"tranche/internal/format/tree"
	"tranche/internal/record"
)

// tag is what a start tag says, apart from its attributes.
type tag struct {
	qualified string // the name as written
	name      string // the name of its field
	empty     bool   // it is its own end tag
	null      bool   // it has xsi:nil
}

// startTag reads from a '<'. It adds the attributes to fields, and the namespace declarations to bindings.
func (p *parser) startTag(text []byte, i int, t *tag) int {
	start := i
	if t.qualified, t.name, i = p.name(text, i+1); i < 0 {
		return failed
	}
	if tree.Peek(text, i) != '>' {
		base := len(p.fields)
		if i = p.attributes(text, i, t); i < 0 || !p.nameAttributes(p.fields[base:], start) {
			return failed
		}
	}
	if p.prefixes != nil {
		if prefix := p.wantedPrefix(t.qualified); prefix != "" {
			t.name = p.join(prefix, t.name)
		}
	}
	return i + 1
}

// attributes reads up to the tag's '>', and leaves names as they are written.
func (p *parser) attributes(text []byte, i int, t *tag) int {
	for {
		switch i = tree.SkipSpace(text, i); tree.Peek(text, i) {
		case '>':
			return i
		case '/':
			if t.empty = true; tree.Peek(text, i+1) != '>' {
				return p.expected(text, i+1, "'>'")
			}
			return i + 1
		}
		if p.values++; p.values > p.maxValues {
			return p.fail(tree.TooMany(i, p.maxValues))
		}
		var qualified, local, value string
		if qualified, local, i = p.name(text, i); i < 0 {
			return failed
		}
		if value, i = p.attributeValue(text, i); i < 0 {
			return failed
		}
		switch {
		case qualified == "xmlns":
			p.bindings = append(p.bindings, binding{"", value})
		case strings.HasPrefix(qualified, "xmlns:"):
			p.bindings = append(p.bindings, binding{local, value})
		case local == "nil" && local != qualified && slices.Contains([]string{"true", "1", "false", "0"}, value):
			t.null = value == "true" || value == "1"
		default:
			p.fields = push(p.fields, qualified, record.TextValue(value))
		}
	}
}

func (p *parser) attributeValue(text []byte, i int) (string, int) {
	if i = tree.SkipSpace(text, i); tree.Peek(text, i) != '=' {
		return "", p.expected(text, i, "'=' after an attribute's name")
	}
	i = tree.SkipSpace(text, i+1)
	quote := tree.Peek(text, i)
	if quote != '"' && quote != '\'' {
		return "", p.expected(text, i, "a value in quotes")
	}
	if end := skipPlain(text, i+1, quote); tree.Peek(text, end) == quote {
		return tree.View(text[i+1 : end]), end + 1
	}
	base := len(p.buffer)
	if i = p.characters(text, i+1, quote); i < 0 {
		return "", failed
	}
	value := p.join(tree.View(p.buffer[base:]))
	p.buffer = p.buffer[:base]
	return value, i + 1
}

// maxCompared bounds the work on one tag: with more attributes than this, all keep their prefixes.
const maxCompared = 512

// nameAttributes gives attributes the names of their fields. One keeps its prefix if its local name is taken.
func (p *parser) nameAttributes(attributes []record.Field, offset int) bool {
	p.twins.Reset(len(attributes))
	for i, a := range attributes {
		if p.twins.Find(attributes[:i], a.Name) < i {
			p.fail(tree.Errorf(offset, "the attribute %s occurs twice in one tag", a.Name))
			return false
		}
	}
	for i, a := range attributes {
		prefix, local := "", localName(a.Name)
		if local != a.Name {
			prefix = p.wantedPrefix(a.Name)
			shares := func(other record.Field) bool { return localName(strings.TrimPrefix(other.Name, "@")) == local }
			if prefix == "" && (len(attributes) > maxCompared || slices.ContainsFunc(attributes[:i], shares) || slices.ContainsFunc(attributes[i+1:], shares)) {
				local = a.Name
			}
		}
		attributes[i].Name = p.join("@", prefix, local)
	}
	return true
}

// wantedPrefix returns the job's prefix, with its colon, for the namespace of a name, or "".
func (p *parser) wantedPrefix(qualified string) string {
	prefix := strings.TrimSuffix(qualified[:len(qualified)-len(localName(qualified))], ":")
	for _, b := range slices.Backward(p.bindings) {
		if b.Prefix == prefix {
			return p.prefixes[b.URI]
		}
	}
	return ""
}

func (p *parser) join(parts ...string) string {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	joined := p.arena.Bytes(size)[:0]
	for _, part := range parts {
		joined = append(joined, part...)
	}
	return tree.View(joined)
}

// endTag reads from a "</".
func (p *parser) endTag(text []byte, i int, name string) int {
	if end := i + 2 + len(name); tree.Peek(text, end) == '>' && tree.View(text[i+2:end]) == name {
		return end + 1
	}
	found, _, end := p.name(text, i+2)
	if end < 0 {
		return failed
	}
	if end = tree.SkipSpace(text, end); tree.Peek(text, end) != '>' {
		return p.expected(text, end, "'>'")
	}
	if found != name {
		return p.fail(tree.Errorf(i, "expected </%s> but found </%s>", name, found))
	}
	return end + 1
}

// name reads the name of an element or an attribute.
func (p *parser) name(text []byte, start int) (qualified, local string, end int) {
	for end = start; uint(end) < uint(len(text)) && asciiNames[text[end]] != notInName; {
		end++
	}
	if c := tree.Peek(text, end); c != ':' && c < utf8.RuneSelf && asciiNames[tree.Peek(text, start)] == startsName {
		qualified = tree.View(text[start:end])
		return qualified, qualified, end
	}
	if start >= len(text) {
		return "", "", p.fail(tree.ErrShort)
	}
	for end < len(text) {
		r, size := rune(text[end]), 1
		if r >= utf8.RuneSelf {
			r, size = utf8.DecodeRune(text[end:])
		}
		if r != ':' && roleInName(r) == notInName {
			break
		}
		end += size
	}
	qualified = tree.View(text[start:end])
	if first, _ := utf8.DecodeRuneInString(qualified); end == start || roleInName(first) != startsName {
		return "", "", p.expected(text, start, "a name")
	}
	return qualified, localName(qualified), end
}
