package xml

import (
	"tranche/internal/format/tree"
	"tranche/internal/record"
)

// tags are those around a column's text, as the document first spelled them.
type tags struct{ start, end tree.Literal }

func (s *syntax) Record(columns *tree.Columns, row []record.Value) (int, string, error) {
	bound := len(s.bindings)
	end := s.usualRow(columns, row)
	if s.fields, s.bindings = s.fields[:0], s.bindings[:bound]; end >= 0 {
		s.place.Rooted = true
		return end, "", nil
	}
	value, end, err := s.Value()
	var fields []record.Field
	if value.Kind() == record.Object {
		fields = value.Fields()
	} else {
		fields = push(s.arena.Fields(1)[:0], record.OwnText, value)
	}
	if own := fields[len(fields)-1]; own.Name == record.OwnText && tree.SkipSpace(own.Value.Bytes(), 0) == len(own.Value.Bytes()) {
		fields = fields[:len(fields)-1] // A record without text has no such field.
	}
	columns.Fill(row, fields)
	return end, "", err
}

// usualRow reads an element that holds only children, all of them columns. Plain text between the
// expected tags goes straight into the row. It fails at anything else.
func (s *syntax) usualRow(columns *tree.Columns, row []record.Value) int {
	if len(s.tags) != len(columns.Names) { // Columns only ever grow.
		s.tags = make([]tags, len(columns.Names))
	}
	var t tag
	text := s.text
	i := s.startTag(text, s.at, &t)
	if i < 0 || len(s.tags) == 0 {
		return failed
	}
	tree.Clear(row)
	column := -1
	for !t.empty {
		i = tree.SkipSpace(text, i)
		guess := columns.Next[column+1]
		if expected := &s.tags[guess]; expected.start.At(text, i) && row[guess].IsAbsent() {
			start := i + expected.start.Len()
			if end := skipPlain(text, start, '<'); expected.end.At(text, end) {
				row[guess], column, i = record.TextBytes(text[start:end]), guess, end+expected.end.Len()
				continue
			}
		}
		if tree.Peek(text, i) != '<' {
			return failed
		} else if tree.Peek(text, i+1) == '/' && column >= 0 {
			i = s.endTag(text, i, t.qualified)
			break
		}
		name, value, end := s.element(text, i, 1)
		if column = columns.Find(name, column); end < 0 || column < 0 {
			return failed
		}
		// What a prefix stands for may change from record to record, so tags are no guide to a job's own.
		if s.tags[column].start.Len() == 0 && value.Kind() == record.Text && s.prefixes == nil && !columns.IsList(name) {
			qualified, _, _ := s.name(text, i+1)
			s.tags[column].start.Set([]byte("<" + qualified + ">"))
			s.tags[column].end.Set([]byte("</" + qualified + ">"))
		}
		s.fields, i = push(s.fields, name, value), end
	}
	if t.null || !columns.Add(row, s.group(s.fields)) {
		return failed
	}
	return i
}
