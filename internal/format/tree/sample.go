package tree

import (
	"maps"
	"slices"
	"strings"

	"tranche/internal/record"
)

// maxColumns ends a sample whose keys are data, such as ids, and would each become a column.
const maxColumns = 4096

// Sample finds the columns of some records. Each is read into Row, with Columns, and given to Learn.
type Sample struct {
	Columns
	fixed int // how many columns it started with
	row   []record.Value
}

// NewSample starts with some columns, which stay the first.
func NewSample(names []string, arena *record.Arena) *Sample {
	return &Sample{Columns: *NewColumns(names, arena), fixed: len(names)}
}

// Full reports whether there are columns enough.
func (s *Sample) Full() bool { return len(s.Names) >= maxColumns }

// Row returns a row to read the next record into.
func (s *Sample) Row() []record.Value {
	s.row, s.unlisted = slices.Grow(s.row[:0], len(s.Names)+1)[:len(s.Names)+1], nil
	return s.row
}

// Learn adds the fields of a row that have no column. Each goes before the column that
// follows it in its record, so that optional fields keep their place.
func (s *Sample) Learn(row []record.Value) {
	s.Finish(row)
	if row[len(row)-1].IsNull() {
		return
	}
	var names, fresh []string
	before := map[int][]string{}
	for _, f := range s.unlisted {
		if column, known := s.index[f.Name]; known {
			before[column], fresh = fresh, nil
		} else if !f.Value.IsAbsent() {
			fresh = append(fresh, strings.Clone(f.Name))
		}
	}
	for column, name := range s.Names {
		names = append(append(names, before[column]...), name)
	}
	names = append(names, fresh...)
	for _, f := range s.Schema(nil).AppendFields(nil, row) {
		s.learnAttributes(&names, f)
	}
	s.rename(names)
}

// learnAttributes adds a column for each attribute of an element, after those it has.
func (s *Sample) learnAttributes(names *[]string, element record.Field) {
	if element.Value.Kind() != record.Object || element.Value.Scalar().Kind() == record.Object {
		return
	}
	for _, f := range element.Value.Fields() {
		if name := element.Name + "/" + f.Name; f.Name != record.OwnText && !slices.Contains(*names, name) {
			at := max(slices.Index(*names, element.Name)+1, s.fixed)
			for at < len(*names) && strings.HasPrefix((*names)[at], element.Name+attributeMark) {
				at++
			}
			*names = slices.Insert(*names, at, name)
		}
	}
}

// learnLate adds the attributes of context values that no record of the sample had yet.
func (s *Sample) learnLate(context []contextValue) {
	names := slices.Clone(s.Names)
	for _, c := range context {
		for _, scope := range slices.Sorted(maps.Keys(c.Late)) {
			late := held{Packed: c.Late[scope]}
			s.learnAttributes(&names, record.Field{Name: c.Name, Value: late.get(s.arena)})
		}
	}
	s.rename(names)
}

// Schema returns the columns found, and after them those expected and not found.
func (s *Sample) Schema(expected []string) record.Schema {
	schema := record.Schema{Open: true}
	for _, name := range s.Names {
		if element, _, isAttribute := strings.Cut(name, attributeMark); !isAttribute || !s.lists.has(element) {
			schema.Columns = append(schema.Columns, record.Column{Name: name, Kind: record.Any})
		}
	}
	for _, name := range expected {
		if schema.Find(name) < 0 {
			schema.Columns = append(schema.Columns, record.Column{Name: name, Kind: record.Any})
		}
	}
	return schema
}

// lists names the elements that occur more than once somewhere in a sample. They are lists in
// every record, so that a record with one of them has the same shape as the others.
type lists struct {
	Is     bool              `json:"is,omitempty"`
	Within map[string]*lists `json:"within,omitempty"`
}

func (l *lists) has(name string) bool { return l != nil && l.Within[name] != nil && l.Within[name].Is }

func (s *Sample) learnLists(l *lists, row []record.Value) {
	for i := s.fixed; i < len(s.Names); i++ {
		l.learn(s.Names[i], row[i])
	}
	for _, f := range row[len(s.Names)].Fields() {
		l.learn(f.Name, f.Value)
	}
}

func (l *lists) learn(name string, v record.Value) {
	if !holdsList(v) {
		return
	}
	inner := l.Within[name]
	if inner == nil {
		if inner = new(lists); l.Within == nil {
			l.Within = map[string]*lists{}
		}
		l.Within[strings.Clone(name)] = inner
	}
	if v.Kind() == record.Object {
		for _, f := range v.Fields() {
			inner.learn(f.Name, f.Value)
		}
		return
	}
	inner.Is = true
	for _, item := range v.Items() {
		l.learn(name, item)
	}
}

func holdsList(v record.Value) bool {
	return v.Kind() == record.List ||
		v.Kind() == record.Object && slices.ContainsFunc(v.Fields(), func(f record.Field) bool { return holdsList(f.Value) })
}

// wrap turns the single elements among fields, at any depth, into the lists that they are elsewhere.
func (l *lists) wrap(fields []record.Field, arena *record.Arena) {
	if l == nil || len(l.Within) == 0 {
		return
	}
	for i := range fields {
		inner, v := l.Within[fields[i].Name], &fields[i].Value
		if inner == nil {
			continue
		}
		if inner.Is && v.Kind() != record.List {
			*v = record.ListValue(append(arena.Values(1)[:0], *v))
		}
		items := []record.Value{*v}
		if v.Kind() == record.List {
			items = v.Items()
		}
		for _, item := range items {
			if item.Kind() == record.Object {
				inner.wrap(item.Fields(), arena)
			}
		}
	}
}
