package json

import (
	"tranche/internal/format/tree"
	"tranche/internal/record"
)

// key is a column's name as JSON most often spells it, in quotes and with its colon.
type key struct {
	text        string
	words, mask [2]record.Word // of the first 16 bytes
}

func newKey(name string) key {
	k := key{text: string(appendKey(nil, name)[1:])}
	for i := range min(len(k.text), 16) {
		k.words[i/8] |= record.Word(k.text[i]) << (i % 8 * 8)
		k.mask[i/8] |= 0xFF << (i % 8 * 8)
	}
	return k
}

// rowParser reads records into rows.
type rowParser struct {
	parser
	keys []key
}

// row reads any value into a row, and leaves in doubt the reason to reject it, if any.
func (p *rowParser) row(text []byte, i int, columns *tree.Columns, row []record.Value) int {
	p.doubt = ""
	if end := p.usualRow(text, i, columns, row); end >= 0 {
		return end
	}
	value, end := p.value(text, i, 0)
	if end < 0 {
		return failed
	}
	if value.Kind() != record.Object {
		value = record.ObjectValue(append(p.arena.Fields(1)[:0], record.Field{Name: tree.Bare, Value: value}))
	}
	columns.Fill(row, value.Fields())
	return end
}

// usualRow reads an object whose keys are all columns, straight into the row. It fails at anything else.
func (p *rowParser) usualRow(text []byte, i int, columns *tree.Columns, row []record.Value) int {
	if len(p.keys) != len(columns.Names) { // Columns only ever grow.
		p.keys = p.keys[:0]
		for _, name := range columns.Names {
			p.keys = append(p.keys, newKey(name))
		}
	}
	if peek(text, i) != '{' || len(p.keys) == 0 {
		return failed
	}
	tree.Clear(row)
	keys, next := p.keys, columns.Next
	for column := -1; ; {
		i = tree.SkipSpace(text, i+1)
		guess := next[column+1]
		if k := &keys[guess]; i+16 <= len(text) &&
			(record.WordAt(text, i)^k.words[0])&k.mask[0]|(record.WordAt(text, i+8)^k.words[1])&k.mask[1] == 0 &&
			(len(k.text) <= 16 || i+len(k.text) <= len(text) && tree.View(text[i:i+len(k.text)]) == k.text) {
			column, i = guess, tree.SkipSpace(text, i+len(k.text))
		} else {
			var name string
			if name, i = p.key(text, i); i < 0 {
				return failed
			}
			if column = columns.Find(name, column); column < 0 {
				return failed
			}
		}
		cell := &row[column]
		if !cell.IsAbsent() {
			return failed
		}
		if peek(text, i) == '"' {
			var s []byte
			s, i = p.string(text, i)
			*cell = record.TextBytes(s)
		} else {
			*cell, i = p.value(text, i, 1)
		}
		if i = tree.SkipSpace(text, i); peek(text, i) == '}' {
			return i + 1
		} else if peek(text, i) != ',' {
			return failed
		}
	}
}
