// Package xml reads and writes XML documents. It never loads or expands an entity that a document declares.
package xml

import (
	"bytes"
	"math"
	"slices"

	"tranche/internal/format/tree"
	"tranche/internal/job"
	"tranche/internal/record"
)

// Parse reads a whole document as an object whose one field is the root element. It borrows from
// text and the arena. Names are local. An element is its text, or else an object of its "@name"
// attributes, its children and its record.OwnText. Children that share a name are one list.
func Parse(text []byte, arena *record.Arena, limits job.Limits) (record.Value, error) {
	text, err := toUTF8(text)
	if err != nil {
		return record.Value{}, err
	}
	p := newParser(arena, limits.OrDefaults())
	p.maxValues = math.MaxInt // A document may hold many records.
	root := arena.Fields(1)
	i := p.misc(text, 0)
	if i >= 0 {
		root[0].Name, root[0].Value, i = p.element(text, i, 0)
	}
	if i >= 0 {
		if i = p.misc(text, i); i >= 0 && i < len(text) {
			i = p.secondRoot(i)
		}
	}
	if i < 0 {
		return record.Value{}, tree.Locate(p.err, text, 1)
	}
	return record.ObjectValue(root), nil
}

// Elements parses one record after another, for one goroutine.
type Elements struct{ parser parser }

// NewElements returns a parser whose values borrow from their text and an arena.
func NewElements(arena *record.Arena, limits job.Limits) *Elements {
	return &Elements{newParser(arena, limits)}
}

// Parse reads the element that text starts with, as the function Parse reads a root.
func (e *Elements) Parse(text []byte) (record.Value, error) {
	e.parser.values = 0
	_, value, end := e.parser.element(text, 0, 0)
	if end < 0 {
		return value, e.parser.err
	}
	return value, nil
}

// parser builds values. Its methods take the offset to start at and return the offset after
// what they read, or failed, with the cause in err.
type parser struct {
	arena    *record.Arena
	nesting  int
	prefixes map[string]string // by namespace, those that the job wants in names
	err      error
	// values counts the elements and attributes in the record at hand.
	values, maxValues int

	bindings []binding      // in force, the innermost last
	fields   []record.Field // of the elements still open
	buffer   []byte         // the own text of the elements still open
	twins    tree.Twins
	groups   []int // scratch for grouping children
}

func newParser(arena *record.Arena, limits job.Limits) parser {
	return parser{arena: arena, nesting: limits.Nesting, maxValues: tree.MaxValues(limits)}
}

// binding is a namespace declaration.
type binding struct {
	Prefix string `json:"prefix,omitempty"`
	URI    string `json:"uri"`
}

const failed = -1

func (p *parser) fail(err error) int {
	p.err, p.fields, p.buffer = err, p.fields[:0], p.buffer[:0]
	return failed
}

func (p *parser) expected(text []byte, i int, want string) int {
	return p.fail(tree.Unexpected(text, i, want))
}

func (p *parser) secondRoot(i int) int {
	return p.fail(tree.Errorf(i, "the document goes on after its root element: wrap all elements in one"))
}

// element reads from a start tag to its end tag.
func (p *parser) element(text []byte, i, depth int) (string, record.Value, int) {
	if depth > p.nesting {
		return "", record.Value{}, p.fail(tree.TooDeep(i, p.nesting))
	}
	if p.values++; p.values > p.maxValues {
		return "", record.Value{}, p.fail(tree.TooMany(i, p.maxValues))
	}
	base, bound := len(p.fields), len(p.bindings)
	var t tag
	if i = p.startTag(text, i, &t); i < 0 {
		return "", record.Value{}, failed
	}
	attributes := len(p.fields) - base
	var own []byte
	if !t.empty {
		if own, i = p.content(text, i, t.qualified, depth); i < 0 {
			return "", record.Value{}, failed
		}
	}
	p.bindings = p.bindings[:bound]

	value := record.TextBytes(own)
	switch {
	case len(p.fields) > base+attributes:
		if tree.SkipSpace(own, 0) < len(own) {
			p.fields = push(p.fields, record.OwnText, record.TextBytes(bytes.TrimSpace(own)))
		}
	case len(own) == 0 && attributes > 0 && !t.null:
		p.fields = push(p.fields, record.OwnText, record.Absent())
	default:
		if t.null && tree.SkipSpace(own, 0) == len(own) {
			value = record.Value{}
		}
		if attributes == 0 {
			return t.name, value, i
		}
		p.fields = push(p.fields, record.OwnText, value)
	}
	value = record.ObjectValue(p.group(p.fields[base:]))
	p.fields = p.fields[:base]
	return t.name, value, i
}

// content reads up to and over an element's end tag. It adds the children to fields and returns the own text.
func (p *parser) content(text []byte, i int, name string, depth int) ([]byte, int) {
	if end := skipPlain(text, i, '<'); tree.Peek(text, end) == '<' && tree.Peek(text, end+1) == '/' {
		return text[i:end], p.endTag(text, end, name)
	}
	base, hasChildren := len(p.buffer), false
	for i >= 0 {
		if hasChildren && len(p.buffer) == base {
			i = tree.SkipSpace(text, i)
		}
		if tree.Peek(text, i) != '<' {
			if i = p.characters(text, i, '<'); i < 0 {
				break
			}
		}
		switch tree.Peek(text, i+1) {
		case '/':
			own := append(p.arena.Bytes(len(p.buffer) - base)[:0], p.buffer[base:]...)
			p.buffer = p.buffer[:base]
			return own, p.endTag(text, i, name)
		case '!', '?':
			i = p.markup(text, i)
		default:
			if !hasChildren && tree.SkipSpace(p.buffer, base) == len(p.buffer) {
				p.buffer = p.buffer[:base] // indentation
			}
			child, value, end := p.element(text, i, depth+1)
			if i, hasChildren = end, true; i >= 0 {
				p.fields = push(p.fields, child, value)
			}
		}
	}
	return nil, failed
}

// push appends a field. It stores the name and the value one by one: a processor stalls on
// copying a whole Field that was only just built.
func push(fields []record.Field, name string, value record.Value) []record.Field {
	fields = tree.Extend(fields)
	f := &fields[len(fields)-1]
	f.Name, f.Value = name, value
	return fields
}

// group copies fields to the arena, with one list for those that share a name.
func (p *parser) group(fields []record.Field) []record.Field {
	kept := p.arena.Fields(len(fields))[:0]
	p.groups = slices.Grow(p.groups[:0], 2*len(fields))[:2*len(fields)]
	groupOf, sizes := p.groups[:len(fields)], p.groups[len(fields):]
	p.twins.Reset(len(fields))
	for i := range fields {
		at := p.twins.Find(kept, fields[i].Name)
		if at == len(kept) {
			kept, sizes[at] = push(kept, fields[i].Name, fields[i].Value), 0
		}
		groupOf[i] = at
		sizes[at]++
	}
	if len(kept) == len(fields) {
		return kept
	}
	for at := range kept {
		if sizes[at] > 1 {
			kept[at].Value = record.ListValue(p.arena.Values(sizes[at]))
		}
	}
	for i := len(fields) - 1; i >= 0; i-- {
		if at := groupOf[i]; kept[at].Value.Kind() == record.List {
			sizes[at]--
			kept[at].Value.Items()[sizes[at]] = fields[i].Value
		}
	}
	return kept
}
