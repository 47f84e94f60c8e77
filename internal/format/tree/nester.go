package tree

import (
	"strings"

	"tranche/internal/record"
)

// Nester turns rows back into the fields of records, undoing Finish, for one goroutine.
type Nester struct {
	schema record.Schema
	spread bool           // some column may be an attribute
	plain  []record.Field // the columns
	fields []record.Field
	arena  record.Arena
}

// NewNester returns a nester for the rows of a schema.
func NewNester(schema record.Schema) *Nester {
	n := &Nester{schema: schema}
	for _, c := range schema.Columns {
		n.plain = append(n.plain, record.Field{Name: c.Name})
		n.spread = n.spread || strings.Contains(c.Name, attributeMark)
	}
	return n
}

// Plain reports whether a row's fields are just its columns.
func (n *Nester) Plain(row []record.Value) bool {
	return !n.spread && (!n.schema.Open || row[len(n.schema.Columns)].IsNull())
}

// Fields returns a row's fields, the columns first, until the next call.
func (n *Nester) Fields(row []record.Value) []record.Field {
	if n.Plain(row) {
		for i := range n.plain {
			n.plain[i].Value = row[i]
		}
		return n.plain
	}
	n.fields = n.schema.AppendFields(n.fields[:0], row)
	n.arena.Reset()
	for i, f := range n.fields {
		mark := strings.Index(f.Name, attributeMark)
		for owner := 0; mark >= 0 && owner < len(n.schema.Columns); owner++ {
			if n.fields[owner].Name == f.Name[:mark] && n.attach(&n.fields[owner].Value, record.Field{Name: f.Name[mark+1:], Value: f.Value}) {
				n.fields[i].Value = record.Absent()
			}
		}
	}
	return n.fields
}

// attach sets an attribute of an element. It reports false for a list, which can have none.
func (n *Nester) attach(element *record.Value, attribute record.Field) bool {
	if attribute.Value.IsNull() {
		return true
	}
	fields := []record.Field{{Name: record.OwnText, Value: *element}}
	switch element.Kind() {
	case record.List:
		return false
	case record.Object:
		fields = element.Fields()
	}
	joined := n.arena.Fields(len(fields) + 1)[:0]
	placed := false
	for _, f := range fields {
		if !placed && (f.Name == attribute.Name || !strings.HasPrefix(f.Name, "@")) {
			joined, placed = append(joined, attribute), true
		}
		if f.Name != attribute.Name {
			joined = append(joined, f)
		}
	}
	if !placed {
		joined = append(joined, attribute)
	}
	*element = record.ObjectValue(joined)
	return true
}
