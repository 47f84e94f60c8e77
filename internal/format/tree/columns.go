package tree

import "tranche/internal/record"

// attributeMark joins the names of an element and its attribute into that of a column: Amount/@currency.
const attributeMark = "/@"

// Columns puts the fields of records in the rows of an open schema, for one goroutine.
type Columns struct {
	Names []string
	// Next holds, at c+1, the column that last followed column c, and at 0 the one that last came first.
	Next []int

	index map[string]int
	lists *lists
	arena *record.Arena
	rest  []record.Field
	// unlisted holds all the fields of the last record that had one without a column.
	unlisted []record.Field
}

// NewColumns returns columns whose rows borrow from an arena.
func NewColumns(names []string, arena *record.Arena) *Columns {
	c := &Columns{arena: arena}
	c.rename(names)
	return c
}

func (c *Columns) rename(names []string) {
	c.Names, c.Next, c.index = names, make([]int, len(names)+1), make(map[string]int, len(names))
	for i, name := range names {
		c.index[name], c.Next[i] = i, i
	}
}

// Find returns the column of a field that follows a column, or follows -1 at the start. It is -1 if there is none.
func (c *Columns) Find(name string, after int) int {
	if next := c.Next[after+1]; next < len(c.Names) && c.Names[next] == name {
		return next
	}
	column, ok := c.index[name]
	if !ok {
		return -1
	}
	c.Next[after+1] = column
	return column
}

// Clear makes row that of a record without fields.
func Clear(row []record.Value) {
	for i := range row {
		row[i] = record.Absent()
	}
	row[len(row)-1] = record.Value{}
}

// Fill makes row that of a record's fields, whose names differ.
func (c *Columns) Fill(row []record.Value, fields []record.Field) {
	Clear(row)
	c.rest = c.rest[:0]
	c.lists.wrap(fields, c.arena)
	after := -1
	for i := range fields {
		f := &fields[i]
		if column := c.Find(f.Name, after); column >= 0 {
			row[column], after = f.Value, column
		} else if !f.Value.IsAbsent() {
			c.rest, c.unlisted = append(c.rest, *f), fields
		}
	}
	c.keepRest(row)
}

// Add puts more fields in a row. It gives up, and reports false, at one whose column is taken or missing.
func (c *Columns) Add(row []record.Value, fields []record.Field) bool {
	c.lists.wrap(fields, c.arena)
	for i := range fields {
		column, ok := c.index[fields[i].Name]
		if !ok || !row[column].IsAbsent() {
			return false
		}
		row[column] = fields[i].Value
	}
	return true
}

// IsList reports whether an element is a list even where it occurs once.
func (c *Columns) IsList(name string) bool { return c.lists.has(name) }

func (c *Columns) keepRest(row []record.Value) {
	if len(c.rest) > 0 {
		row[len(row)-1] = record.ObjectValue(append(c.arena.Fields(len(c.rest))[:0], c.rest...))
	}
}

// Finish repeats the attributes of the row's elements as fields of their own. A flat target
// writes only an element's text in its cell, and would lose them.
func (c *Columns) Finish(row []record.Value) {
	for i := range c.Names {
		if row[i].Kind() != record.Object || row[i].Scalar().Kind() == record.Object {
			continue
		}
		c.rest = c.rest[:0]
		for _, f := range row[i].Fields() {
			if f.Name == record.OwnText {
				continue
			}
			name := c.arena.Bytes(len(c.Names[i]) + 1 + len(f.Name))[:0]
			f.Name = View(append(append(append(name, c.Names[i]...), '/'), f.Name...))
			if column, ok := c.index[f.Name]; !ok {
				c.rest = append(c.rest, f)
			} else if row[column].IsAbsent() {
				row[column] = f.Value
			}
		}
		if len(c.rest) > 0 {
			c.rest = append(c.rest, row[len(row)-1].Fields()...)
			c.keepRest(row)
		}
	}
}
