package mapping

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"tranche/internal/job"
	"tranche/internal/record"
)

// names is what the expression at hand can refer to.
type names struct {
	scope  scope
	locals map[string]operand // from let, each and the functions over lists
	// fields are those mapped so far. A column of the same name comes first.
	fields job.Named[operand]
	// groups holds vars, constants, chunk, source and run, and for expect totals and targets.
	groups map[string]job.Named[operand]
	reads  job.Named[operand] // the locals and members of groups that were used
}

// scope is a record as expressions see it: the source's, or for a target the mapped one.
type scope struct {
	schema  record.Schema
	columns []column
	extras  operand // the last value of an open schema
	// blank is set for a source without columns, in which any name may be read.
	blank bool
}

type column struct {
	raw    operand
	typ    job.Type // Null if the column is not converted
	layout operand  // the layout that the origin gives a date or timestamp
}

// inputs are the slots that the mapper fills.
type inputs struct {
	chunk, thread, record, name operand
	marks                       operand // see marksOf
	layouts                     job.Named[operand]
}

// bind gives a name a meaning until the result is called.
func (c *compiler) bind(name string, o operand) (unbind func()) {
	outer := c.locals
	c.locals = map[string]operand{}
	maps.Copy(c.locals, outer)
	c.locals[name] = o
	return func() { c.locals = outer }
}

func (c *compiler) identifier(name string) operand {
	if o, ok := c.locals[name]; ok {
		return c.noteRead(name, o)
	}
	i, field := c.scope.schema.Find(name), c.fields.Index(name)
	switch {
	case i >= 0:
		return c.column(i)
	case field >= 0:
		return c.fields[field].Value
	case name == "record":
		return c.wholeRecord()
	case name == "null":
		return c.literal(null)
	case c.scope.blank:
		return c.extra(name)
	}
	return c.unknown(name)
}

func (c *compiler) unknown(name string) operand {
	for _, group := range slices.Sorted(maps.Keys(c.groups)) {
		if members := c.groups[group]; group == name {
			return c.failf("%s needs a name after a dot: %s", name, job.Suggest("", members.Names()))
		} else if members.Index(name) >= 0 && group != "chunk" && group != "source" && group != "run" {
			return c.failf("unknown name %q: did you mean %s.%[1]s?", name, group)
		}
	}
	if name == "item" {
		return c.failf("item is known only in the fields and totals that go with each; to drop items, write each: filter(LIST, CONDITION)")
	}
	choices := slices.Concat(c.scope.schema.Names(), c.fields.Names(), slices.Sorted(maps.Keys(c.locals)))
	hint := job.Suggest(name, choices)
	switch {
	case c.expr.Quoted && !strings.ContainsAny(c.expr.Text, `"'`):
		hint += c.literalHint()
	case c.scope.schema.Open:
		hint += `; a field that the first records lack is record["` + name + `"]`
	}
	if len(c.scope.columns) == 0 {
		return c.failf("unknown name %q: %s", name, hint)
	}
	return c.failf("unknown column %q: %s", name, hint)
}

// column returns a column in its declared type. It is converted where it is first needed.
func (c *compiler) column(i int) operand {
	col, about := c.scope.columns[i], c.about
	c.about = "column " + c.scope.schema.Columns[i].Name
	defer func() { c.about = about }()
	if col.raw.slot == noSlot {
		col.raw = c.extra(c.scope.schema.Columns[i].Name)
	}
	switch kind := col.typ.Kind; {
	case kind == record.Null:
		return col.raw
	case col.typ.Layout != "":
		return c.parseMoment(kind, col.raw, c.text(col.typ.Layout))
	case isMoment(kind):
		return c.strict("to "+kind.String(), kind, conversionTo(kind), col.raw, col.layout)
	default:
		return c.convert(col.raw, kind)
	}
}

func (c *compiler) columns() []operand {
	operands := make([]operand, len(c.scope.columns))
	for i := range operands {
		operands[i] = c.column(i)
	}
	return operands
}

// unconverted returns a column as the source holds it, with an XML element's attributes.
func (c *compiler) unconverted(i int) operand {
	if raw := c.scope.columns[i].raw; raw.slot != noSlot {
		return raw
	}
	return c.extra(c.scope.schema.Columns[i].Name)
}

// extra reads a field that is not among the columns.
func (c *compiler) extra(name string) operand {
	return c.lenient("field", record.Any, fieldOf, c.scope.extras, c.text(name))
}

// recordMember compiles record[key].
func (c *compiler) recordMember(key operand) operand {
	if !key.constant {
		return c.index(c.wholeRecord(), key)
	}
	name := c.valueOf(key).String()
	if i := c.scope.schema.Find(name); i >= 0 {
		return c.column(i)
	}
	if c.scope.schema.Open || c.scope.blank {
		return c.extra(name)
	}
	return c.failf("unknown column %q: %s", name, job.Suggest(name, c.scope.schema.Names()))
}

func (c *compiler) wholeRecord() operand {
	object := c.objectOf(c.scope.schema.Names(), c.columns())
	if !c.scope.schema.Open {
		return object
	}
	return c.lenient("merge", record.Object, merge, object, c.scope.extras)
}

// groupMember compiles vars.NAME and its like.
func (c *compiler) groupMember(group string, key operand) operand {
	members := c.groups[group]
	if !key.constant {
		return c.failf("%s takes a fixed name: put a table under one name, and look up in that", group)
	}
	name := c.valueOf(key).String()
	i := members.Index(name)
	switch {
	case i < 0:
		return c.failf("%s has no %q: %s", group, name, job.Suggest(name, members.Names()))
	case members[i].Value.slot == noSlot:
		return c.failf("vars.%s differs from chunk to chunk: to count or sum over the whole run, use totals", name)
	}
	if _, isGroup := c.groups[group+"."+name]; isGroup {
		return c.unknown(group + "." + name)
	}
	return c.noteRead(group+"."+name, members[i].Value)
}

func (c *compiler) noteRead(name string, o operand) operand {
	if c.reads.Index(name) < 0 {
		c.reads = append(c.reads, job.Entry[operand]{Name: name, Value: o})
	}
	return o
}

// isGroup reports whether name.member means a group's member. A column that may have members comes first.
func (c *compiler) isGroup(name string) bool {
	_, isLocal := c.locals[name]
	_, isGroup := c.groups[name]
	i := slices.Index(c.scope.schema.Names(), name)
	return (isGroup || name == "record") && !isLocal && (i < 0 || c.scope.schema.Columns[i].Kind < record.Object)
}

// declareSource makes the source's columns, in their declared types, the scope.
func (c *compiler) declareSource(source record.Schema) {
	s := scope{schema: record.Schema{Columns: slices.Clone(source.Columns), Open: source.Open}, blank: len(source.Columns) == 0}
	for i, col := range source.Columns {
		raw := c.newSlot(cmp.Or(col.Kind, record.Any))
		raw.column, s.schema.Columns[i].Kind = col.Name, raw.kind
		s.columns = append(s.columns, column{raw: raw})
	}
	s.extras = c.newSlot(record.Object)
	for _, t := range c.job.Source.Types {
		c.about, c.expr = "types", job.Expr{Line: t.Line}
		i := s.schema.Find(t.Name)
		switch {
		case i < 0 && (s.schema.Open || s.blank):
			// A field that the first records lack becomes a column.
			i = len(s.columns)
			s.columns = append(s.columns, column{raw: operand{slot: noSlot}})
			s.schema.Columns = append(s.schema.Columns, record.Column{Name: t.Name})
		case i < 0:
			c.failf("unknown column %q: %s", t.Name, job.Suggest(t.Name, source.Names()))
			continue
		case s.columns[i].typ.Kind != record.Null:
			c.failf("column %s has two types", s.schema.Columns[i].Name)
		}
		if t.Value.Layout != "" {
			c.checkLayout(t.Value.Layout)
		}
		s.columns[i].typ, s.schema.Columns[i].Kind = t.Value, t.Value.Kind
	}
	for i, col := range s.schema.Columns {
		if col.Kind == record.Timestamp || isMoment(s.columns[i].typ.Kind) {
			// Even a timestamp that the source has typed must move to the job's zone.
			s.columns[i].typ.Kind, s.columns[i].layout = col.Kind, c.newSlot(record.Text)
			c.inputs.layouts = append(c.inputs.layouts, job.Entry[operand]{Name: col.Name, Value: s.columns[i].layout})
		}
	}
	c.scope = s
}

func (c *compiler) declareGroups() {
	in := &c.inputs
	in.chunk, in.thread, in.record = c.newSlot(record.Int), c.newSlot(record.Int), c.newSlot(record.Int)
	in.name, in.marks = c.newSlot(record.Text), c.newSlot(record.Text)
	c.groups = map[string]job.Named[operand]{
		"chunk":     {{Name: "number", Value: in.chunk}, {Name: "thread", Value: in.thread}},
		"source":    {{Name: "record", Value: in.record}, {Name: "name", Value: in.name}},
		"run":       {{Name: "id", Value: c.text(c.run.ID)}, {Name: "time", Value: c.now()}},
		"vars":      nil,
		"constants": nil,
	}
	for _, k := range c.job.Constants {
		c.declare("constants", k.Name, c.literal(k.Value.Value))
	}
}

func (c *compiler) declare(group, name string, o operand) {
	c.groups[group] = append(c.groups[group], job.Entry[operand]{Name: name, Value: o})
}

func (c *compiler) now() operand {
	return c.literal(record.TimeValue(c.run.Time.In(c.frame.clock.zone)))
}
