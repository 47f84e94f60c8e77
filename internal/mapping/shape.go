package mapping

import (
	"cmp"
	"slices"

	"tranche/internal/job"
	"tranche/internal/record"
)

// shape is a compiled filter, each and fields: the transform's, or a target's.
type shape struct {
	filters bool
	filter  []step
	keep    slot   // says whether the record passed
	record  []step // for a record that passed; without each, also its fields

	explodes           bool
	list, item, number slot
	row                []step

	schema  record.Schema
	columns []slot // the slots of a row
}

// admit returns those of some rows that pass the filter, with the slots of their records computed.
// It reuses rows, and adds those that fail to f.failures.
func (s *shape) admit(f *frame, rows []int) []int {
	if s.filters {
		rows = f.where(s.keep, f.sweep(s.filter, rows))
	}
	return f.sweep(s.record, rows)
}

// explode calls take for each row of one record, whose values are then in the slots. It may fail.
func (s *shape) explode(f *frame, row int, take func()) (ok bool) {
	f.row = row
	for i, item := range f.items(*f.at(s.list)) {
		*f.at(s.item), *f.at(s.number) = item, record.IntValue(int64(i+1))
		if !f.run(s.row) {
			return false
		}
		take()
	}
	return true
}

// filter starts a shape. Its prefix tells a target's messages from the transform's.
func (c *compiler) filter(prefix string, filter job.Expr) *shape {
	if filter.Text == "" {
		return &shape{}
	}
	keep := c.condition("the filter", c.expression(prefix+"filter", filter))
	return &shape{filters: true, filter: c.take(), keep: keep.slot}
}

// each compiles the list that gives the rows, if any, and declares item.
func (c *compiler) each(prefix string, s *shape, from job.Shape) {
	if s.explodes = from.Each.Text != ""; !s.explodes {
		return
	}
	list := c.expression(prefix+"each", from.Each)
	if len(from.Fields) == 0 {
		c.failf("add the fields of a row, in which `item` is one item of the list")
	} else if list.kind == record.Text && list.column != "" && !c.scope.schema.Open {
		c.failf(`column %s is text, not a list: use split(%[1]s, ",")`, list.column)
	}
	item, number := c.newSlot(itemKind(list)), c.newSlot(record.Int)
	s.record, s.list, s.item, s.number = c.take(), list.slot, item.slot, number.slot
	c.bind("item", item)
	c.bind("item_number", number)
}

// mapFields compiles a shape's columns, and returns the row as a scope.
func (c *compiler) mapFields(prefix string, fields job.Named[job.Expr]) scope {
	if len(fields) == 0 {
		return c.passThrough()
	}
	mapped := scope{extras: c.literal(null)}
	for _, field := range fields {
		o := c.expression(prefix+"field "+field.Name, field.Value)
		c.fields = append(c.fields, job.Entry[operand]{Name: field.Name, Value: o})
		mapped.add(field.Name, o)
	}
	return mapped
}

func (s *scope) add(name string, o operand) {
	s.columns = append(s.columns, column{raw: o})
	s.schema.Columns = append(s.schema.Columns, record.Column{Name: name, Kind: cmp.Or(o.kind, record.Any)})
}

func (c *compiler) passThrough() scope {
	mapped := scope{schema: record.Schema{Open: c.scope.schema.Open}, extras: c.scope.extras, blank: c.scope.blank}
	if c.scope.blank && !c.scope.schema.Open {
		return mapped
	}
	var promoted []value
	for i, o := range c.columns() {
		name := c.scope.schema.Columns[i].Name
		if mapped.add(name, o); c.scope.columns[i].raw.slot == noSlot {
			promoted = append(promoted, record.TextValue(name))
		}
	}
	if promoted != nil {
		mapped.extras = c.strict("omit", record.Object, omit, c.scope.extras, c.literal(record.ListValue(promoted)))
	}
	return mapped
}

// finish ends a shape whose rows are mapped.
func (c *compiler) finish(s *shape, mapped scope) {
	if s.explodes {
		s.row = c.take()
	} else {
		s.record = c.take()
	}
	s.schema = mapped.schema
	for _, col := range mapped.columns {
		s.columns = append(s.columns, col.raw.slot)
	}
	if s.schema.Open {
		s.columns = append(s.columns, mapped.extras.slot)
	}
}

// target is what one target does with the transform's rows.
type target struct {
	*shape
	name  string
	plain bool   // it takes the rows as they are
	vars  []slot // the slots of the variables in its file name
}

func (c *compiler) target(t job.Entry[job.Target]) target {
	compiled := target{name: t.Name, plain: t.Value.Filter.Text == "" && t.Value.Each.Text == "" && len(t.Value.Fields) == 0}
	prefix := "target " + t.Name + ", "
	c.locals, c.fields = nil, nil
	c.branch(func() operand {
		compiled.shape = c.filter(prefix, t.Value.Filter)
		c.each(prefix, compiled.shape, t.Value.Shape)
		c.finish(compiled.shape, c.mapFields(prefix, t.Value.Fields))
		return operand{}
	})
	if t.Value.File != nil {
		c.about, c.expr = prefix+"file", job.Expr{Line: c.job.Line("targets", t.Name, "file")}
		for _, name := range t.Value.File.NameVariables() {
			compiled.vars = append(compiled.vars, c.groupMember("vars", c.text(name)).slot)
		}
	}
	return compiled
}

// variable is one that `set` changes. The others are constants.
type variable struct {
	start      value
	home, next slot // its slot between records, and the slot of its value after set
}

// declareVariables declares both sorts of variables. Those that are set take their kinds from kinds, if it has them.
func (c *compiler) declareVariables(p *Program, starting []record.Field, kinds map[string]record.Kind) {
	all := slices.Clone(starting)
	for _, v := range c.job.ChunkVariables {
		all = append(all, record.Field{Name: v.Name, Value: v.Value.Value})
	}
	for i, v := range all {
		o := c.literal(v.Value)
		if c.job.Transform.Set.Index(v.Name) >= 0 {
			kind := commonKind(v.Value.Kind(), kinds[v.Name])
			start := c.valueOf(c.convert(o, kind))
			o = c.newSlot(kind)
			o.worded = kind == record.Text
			p.variables = append(p.variables, job.Entry[variable]{Name: v.Name, Value: variable{start: start, home: o.slot}})
		}
		if c.declare("vars", v.Name, o); i < len(starting) {
			p.reported = append(p.reported, job.Entry[slot]{Name: v.Name, Value: o.slot})
		}
	}
}

// set compiles the changes of variables, and reports whether one needs a wider kind, which it notes in kinds.
// The new values get slots of their own, so a record that is rejected changes nothing.
func (c *compiler) set(p *Program, kinds map[string]record.Kind) (widened bool) {
	for _, change := range c.job.Transform.Set {
		o, vars := c.expression("set "+change.Name, change.Value), c.groups["vars"]
		i := vars.Index(change.Name)
		if i < 0 {
			c.failf("declare %s under variables or chunk_variables first: %s", change.Name, job.Suggest(change.Name, vars.Names()))
			continue
		}
		kind := commonKind(vars[i].Value.kind, o.kind)
		kinds[change.Name], widened = kind, widened || kind != vars[i].Value.kind
		vars[i].Value = c.convert(o, kind)
		p.variables[p.variables.Index(change.Name)].Value.next = vars[i].Value.slot
	}
	return widened
}
