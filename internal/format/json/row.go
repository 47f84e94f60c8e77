package json

import (
	"tranche/internal/format/tree"
	"tranche/internal/record"
)

// rowParser reads records into rows.
type rowParser struct {
	parser
	keys []tree.Literal // by column: "name":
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
			p.keys = append(p.keys, tree.NewLiteral(string(appendKey(nil, name)[1:])))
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
		if keys[guess].At(text, i) {
			column, i = guess, tree.SkipSpace(text, i+len(keys[guess].Text))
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
