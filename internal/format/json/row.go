package json

import (
	"github.com/segmentio/asm/utf8"

	"tranche/internal/format/tree"
	"tranche/internal/record"
)

// rowParser reads records into rows.
type rowParser struct {
	parser
	// leads holds, at c+1, what last followed the value of column c, and at 0 how a record last started.
	leads []lead
	// nested says that the last row may hold an object.
	nested bool
}

// lead is the text between two values, such as `, "name": `. Records mostly repeat it byte for byte.
type lead struct {
	tree.Literal
	column int  // of the value that follows, or closes
	plain  bool // it is short, and leads to the next column
}

const closes = -1

// row reads any value into a row, and leaves in doubt the reason to reject it, if any.
func (p *rowParser) row(text []byte, i int, columns *tree.Columns, row []record.Value) int {
	if end := p.usualRow(text, i, columns, row); end >= 0 {
		return end
	}
	p.nested = true
	value, end := p.whole(text, i)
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
	if len(p.leads) != len(row) { // Columns only ever grow.
		p.leads = make([]lead, len(row))
	}
	p.doubt, p.nested, p.values = "", false, 0
	start := i
	// The row is cleared only when a record leaves the order of the columns.
	for column, inOrder := -1, true; i >= 0; {
		if inOrder {
			i, column = plainFields(text, i, column+1, p.leads, row)
			column--
		}
		l, before := &p.leads[column+1], column
		if l.At(text, i) {
			i += l.Len()
		} else if i = p.learn(l, text, i, column, columns); i < 0 {
			break
		}
		if column = l.column; inOrder && column != before+1 {
			tree.Clear(row[before+1:])
			inOrder = false
		}
		if column == closes {
			if !p.isUTF8 && !utf8.Valid(text[start:i]) {
				break
			}
			return i
		}
		cell := &row[column]
		if !inOrder && !cell.IsAbsent() {
			break
		}
		*cell, i = p.value(text, tree.SkipSpace(text, i), 1)
		p.nested = p.nested || cell.Kind() == record.Object
	}
	return failed
}

// learn reads the text that follows a column's value, or starts a record, and keeps it as a lead.
func (p *rowParser) learn(l *lead, text []byte, start, after int, columns *tree.Columns) int {
	i, column := tree.SkipSpace(text, start), closes
	switch c := tree.Peek(text, i); {
	case c == '}' && after >= 0:
		i++
	case c == ',' && after >= 0, c == '{' && after < 0:
		var name string
		if name, i = p.key(text, tree.SkipSpace(text, i+1)); i < 0 {
			return failed
		}
		if column = columns.Find(name, after); column < 0 {
			return failed
		}
	default:
		return failed
	}
	l.Set(text[start:i])
	l.column, l.plain = column, column == after+1 && l.Len() <= 32
	return i
}
