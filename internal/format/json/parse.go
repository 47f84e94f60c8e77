// Package json reads and writes JSON documents and JSON Lines.
package json

import (
	"bytes"
	"fmt"
	"math"

	"github.com/segmentio/asm/utf8"

	"tranche/internal/format/tree"
	"tranche/internal/job"
	"tranche/internal/record"
)

// Parse reads a whole document as one value, which borrows from text and the arena.
// Numbers keep their digits, and the last value of a repeated key wins.
func Parse(text []byte, arena *record.Arena, limits job.Limits) (record.Value, error) {
	text = bytes.TrimPrefix(text, []byte(tree.BOM))
	p := newParser(arena, limits.OrDefaults())
	p.maxValues = math.MaxInt // A document may hold many records.
	p.isUTF8 = utf8.Valid(text)
	value, end := p.whole(text, tree.SkipSpace(text, 0))
	if end >= 0 {
		end = p.finish(text, end)
	}
	if end < 0 {
		return record.Value{}, tree.Locate(p.err, text, 1)
	}
	return value, nil
}

// parser builds values. Its methods take the offset to start at and return the offset after
// what they read, or failed, with the cause in err.
type parser struct {
	arena   *record.Arena
	nesting int
	err     error
	// values counts the fields and items in the record at hand.
	values, maxValues int
	// doubt is why a well-formed value cannot be trusted as a record, or "".
	doubt string
	// isUTF8 says that the caller has checked the text, which is quicker than checking each string.
	isUTF8 bool

	fields []record.Field // of the objects still open
	items  []record.Value // of the arrays still open
	buffer []byte         // of the string being unescaped
	twins  tree.Twins
}

func newParser(arena *record.Arena, limits job.Limits) parser {
	return parser{arena: arena, nesting: limits.Nesting, maxValues: tree.MaxValues(limits)}
}

const failed = -1

func (p *parser) fail(err error) int {
	p.err, p.fields, p.items = err, p.fields[:0], p.items[:0]
	return failed
}

func (p *parser) expected(text []byte, i int, want string) int {
	return p.fail(unexpected(text, i, want))
}

// finish checks that only white space is left.
func (p *parser) finish(text []byte, i int) int {
	if i = tree.SkipSpace(text, i); i < len(text) {
		return p.expected(text, i, "nothing after the value")
	}
	return i
}

// whole reads a value that lies within no other.
func (p *parser) whole(text []byte, i int) (record.Value, int) {
	p.values = 0
	return p.value(text, i, 0)
}

func (p *parser) value(text []byte, i, depth int) (record.Value, int) {
	if p.values++; p.values > p.maxValues {
		return record.Value{}, p.fail(tree.TooMany(i, p.maxValues))
	}
	switch c := tree.Peek(text, i); {
	case c == '"':
		s, end := p.string(text, i)
		return record.TextBytes(s), end
	case c-'0' <= 9 || c == '-':
		return p.number(text, i)
	case c == 'n':
		return record.Value{}, p.literal(text, i, "null")
	case c == 't':
		return record.BoolValue(true), p.literal(text, i, "true")
	case c == 'f':
		return record.BoolValue(false), p.literal(text, i, "false")
	case c != '{' && c != '[':
		return record.Value{}, p.expected(text, i, "a value")
	case depth >= p.nesting:
		return record.Value{}, p.fail(tree.TooDeep(i, p.nesting))
	case c == '{':
		return p.object(text, i, depth+1)
	default:
		return p.array(text, i, depth+1)
	}
}

func (p *parser) literal(text []byte, i int, word string) int {
	for n := range len(word) {
		if tree.Peek(text, i+n) != word[n] {
			return p.expected(text, i+n, word)
		}
	}
	return i + len(word)
}

// key reads a field's name and colon, up to its value.
func (p *parser) key(text []byte, i int) (string, int) {
	if tree.Peek(text, i) != '"' {
		return "", p.expected(text, i, "a name in double quotes")
	}
	name, i := p.string(text, i)
	if i < 0 {
		return "", failed
	}
	if i = tree.SkipSpace(text, i); tree.Peek(text, i) != ':' {
		return "", p.expected(text, i, "':'")
	}
	return tree.View(name), tree.SkipSpace(text, i+1)
}

func (p *parser) object(text []byte, i, depth int) (record.Value, int) {
	base := len(p.fields)
	for i = tree.SkipSpace(text, i+1); tree.Peek(text, i) != '}'; i = tree.SkipSpace(text, i) {
		if len(p.fields) > base {
			if tree.Peek(text, i) != ',' {
				return record.Value{}, p.expected(text, i, "',' or '}'")
			}
			i = tree.SkipSpace(text, i+1)
		}
		var f record.Field
		if f.Name, i = p.key(text, i); i < 0 {
			return record.Value{}, failed
		}
		if f.Value, i = p.value(text, i, depth); i < 0 {
			return record.Value{}, failed
		}
		p.fields = tree.Extend(p.fields)
		p.fields[len(p.fields)-1] = f
	}
	fields := p.distinct(p.fields[base:])
	p.fields = p.fields[:base]
	return record.ObjectValue(fields), i + 1
}

// distinct copies fields to the arena, with the last value of each name.
func (p *parser) distinct(fields []record.Field) []record.Field {
	kept := p.arena.Fields(len(fields))
	if !p.twins.Possible(fields) {
		copy(kept, fields)
		return kept
	}
	kept = kept[:0]
	p.twins.Reset(len(fields))
	for _, f := range fields {
		at := p.twins.Find(kept, f.Name)
		if at == len(kept) {
			kept = append(kept, f)
			continue
		}
		if p.doubt == "" && !bytes.Equal(kept[at].Value.AppendJSON(nil), f.Value.AppendJSON(nil)) {
			p.doubt = fmt.Sprintf("the key %q occurs twice with different values: keep one of them", f.Name)
		}
		kept[at] = f
	}
	return kept
}

func (p *parser) array(text []byte, i, depth int) (record.Value, int) {
	base := len(p.items)
	for i = tree.SkipSpace(text, i+1); tree.Peek(text, i) != ']'; i = tree.SkipSpace(text, i) {
		if len(p.items) > base {
			if tree.Peek(text, i) != ',' {
				return record.Value{}, p.expected(text, i, "',' or ']'")
			}
			i = tree.SkipSpace(text, i+1)
		}
		var item record.Value
		if item, i = p.value(text, i, depth); i < 0 {
			return record.Value{}, failed
		}
		p.items = tree.Extend(p.items)
		p.items[len(p.items)-1] = item
	}
	items := p.arena.Values(len(p.items) - base)
	copy(items, p.items[base:])
	p.items = p.items[:base]
	return record.ListValue(items), i + 1
}
