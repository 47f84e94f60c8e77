package mapping

import (
	"fmt"
	"maps"
	"slices"

	"tranche/internal/job"
	"tranche/internal/record"
)

// operand is a slot and what is known of its value before any record is seen.
type operand struct {
	slot     slot
	kind     record.Kind // the value is of this kind, or null
	item     record.Kind // the kind of a list's items, or Null if unknown
	constant bool
	column   string // the source column that the value is an unconverted copy of
	worded   bool   // text that holds a literal, so that + can only mean joining
}

// compiler turns expressions into steps. It keeps the first mistake and carries on with nulls.
type compiler struct {
	job   *job.Job
	run   Run
	frame frame // holds the constants, and computes those that derive from them
	steps []step
	// known holds the results of the steps that are sure to have run, so that none runs twice.
	known   map[string]operand
	mayFail bool // the steps can never run, or their failure is caught
	err     error

	expr  job.Expr // the expression at hand, its name and its characters
	about string
	runes []rune

	inputs inputs
	names
}

func (c *compiler) failf(format string, args ...any) operand {
	if c.err == nil {
		c.err = job.Errorf(c.expr.Line, "%s: %s", c.about, fmt.Sprintf(format, args...))
	}
	return c.literal(null)
}

func (c *compiler) newSlot(kind record.Kind) operand {
	c.frame.slots = append(c.frame.slots, vector{first: new(value)})
	return operand{slot: slot(len(c.frame.slots)-1) * slotSize, kind: kind}
}

func (c *compiler) valueOf(o operand) value { return *c.frame.at(o.slot) }

func (c *compiler) literal(v value) operand {
	key := ""
	if v.Kind() < record.Timestamp && !v.IsAbsent() {
		key = v.Kind().String() + ":" + v.String()
		if o, ok := c.known[key]; ok {
			return o
		}
	}
	o := c.newSlot(v.Kind())
	*c.frame.at(o.slot), o.constant, o.worded = v, true, v.Kind() == record.Text
	if v.Kind() == record.List {
		o.item = sharedKind(v.Items())
	}
	c.known[key] = o
	return o
}

func (c *compiler) text(s string) operand { return c.literal(record.TextValue(s)) }

// sharedKind returns the kind of all values that are not null, or Any.
func sharedKind(values []value) record.Kind {
	kind := record.Null
	for _, v := range values {
		if !v.IsNull() && kind != record.Null && v.Kind() != kind {
			return record.Any
		}
		kind = max(kind, v.Kind())
	}
	return kind
}

// strict adds a step whose result is null if one of its first two arguments is.
// The name stands for op: steps of one name and the same arguments are computed once.
func (c *compiler) strict(name string, kind record.Kind, op op, args ...operand) operand {
	return c.pure(name, kind, step{op: op, strict: true}, args)
}

// lenient is like strict, for an op that handles null itself.
func (c *compiler) lenient(name string, kind record.Kind, op op, args ...operand) operand {
	return c.pure(name, kind, step{op: op}, args)
}

func (c *compiler) pure(name string, kind record.Kind, s step, args []operand) operand {
	if c.err != nil {
		return c.literal(null)
	}
	key := fmt.Sprintf("%s%d", name, slotsOf(args))
	if o, ok := c.known[key]; ok {
		return o
	}
	o := c.emit(kind, s, args...)
	if !slices.ContainsFunc(args, func(arg operand) bool { return !arg.constant }) {
		o = c.fold(o)
	}
	c.known[key] = o
	return o
}

// emit adds a step that is neither shared nor computed ahead.
func (c *compiler) emit(kind record.Kind, s step, args ...operand) operand {
	o := c.newSlot(kind)
	s.to, s.about = o.slot, c.about
	if len(args) > 0 {
		s.a, s.b = args[0].slot, args[min(1, len(args)-1)].slot
	}
	c.steps = append(c.steps, s)
	return o
}

// fold runs the last step now, as all its arguments are constants.
func (c *compiler) fold(o operand) operand {
	last := len(c.steps) - 1
	if !c.frame.run(c.steps[last:]) {
		defer c.frame.recovered()
		if c.mayFail {
			return o
		}
		return c.failf("%s", c.frame.problem)
	}
	c.steps = c.steps[:last]
	folded := c.literal(c.valueOf(o))
	if o.kind != record.Any {
		folded.kind = o.kind
	}
	return folded
}

func slotsOf(operands []operand) []slot {
	slots := make([]slot, len(operands))
	for i, o := range operands {
		slots[i] = o.slot
	}
	return slots
}

// take returns the steps so far. What they computed stays known.
func (c *compiler) take() []step {
	steps := c.steps
	c.steps = nil
	return steps
}

// branch compiles steps that may not run, so that what they compute is not known outside.
func (c *compiler) branch(compile func() operand) *block {
	outer, known := c.take(), c.known
	c.known = maps.Clone(known)
	result := compile()
	b := &block{c.take(), result}
	c.steps, c.known = outer, known
	return b
}

// widen makes the results of branches one kind.
func (c *compiler) widen(branches ...*block) record.Kind {
	kind := record.Null
	for _, b := range branches {
		kind = commonKind(kind, b.result.kind)
	}
	for _, b := range branches {
		tail := c.branch(func() operand { return c.convert(b.result, kind) })
		b.steps, b.result = append(b.steps, tail.steps...), tail.result
	}
	return kind
}

// commonKind returns the kind that holds values of both a and b.
func commonKind(a, b record.Kind) record.Kind {
	if a == b || a == record.Null || b == record.Null || isNumber(a) && isNumber(b) || isMoment(a) && isMoment(b) {
		return max(a, b)
	}
	return record.Any
}

func isNumber(k record.Kind) bool { return k == record.Int || k == record.Decimal || k == record.Float }

func isMoment(k record.Kind) bool { return k == record.Date || k == record.Timestamp }

// mismatch reports an operand of the wrong kind.
func (c *compiler) mismatch(user string, wanted record.Kind, o operand) operand {
	switch {
	case o.column != "" && o.kind == record.Text:
		return c.failf("%s needs %s, but column %s is text: add `%[3]s: %s` to the source's types", user, wanted, o.column, wanted)
	case o.constant:
		return c.failf("%s needs %s, but %s is %s", user, wanted, show(c.valueOf(o)), o.kind)
	case o.kind == record.Text:
		return c.failf("%s needs %s, not text: convert it with %[2]s(...)", user, wanted)
	}
	return c.failf("%s needs %s, not %s", user, wanted, o.kind)
}

// need checks that an operand suits its user, and converts it where that cannot surprise.
// For Decimal any number will do, and for Timestamp a date: they keep their kind.
func (c *compiler) need(user string, wanted record.Kind, o operand) operand {
	switch {
	case o.kind == wanted || wanted == record.Any || wanted == record.List,
		wanted == record.Decimal && isNumber(o.kind),
		wanted == record.Timestamp && isMoment(o.kind):
		return o
	case o.kind == record.Any || o.kind == record.Null,
		wanted == record.Text && o.kind != record.List && o.kind != record.Object,
		wanted == record.Int && isNumber(o.kind),
		isMoment(wanted) && o.kind == record.Text && o.constant:
		return c.convert(o, wanted)
	}
	return c.mismatch(user, wanted, o)
}

// convert gives an operand another kind. Text from the source is read in the source's spelling.
func (c *compiler) convert(o operand, kind record.Kind) operand {
	switch {
	case o.kind == kind || kind >= record.Bytes:
		return o
	case o.kind == record.Null:
		o.kind = kind
		return o
	}
	spelling := c.text("")
	if isNumber(kind) && (o.kind == record.Any || o.column != "") {
		spelling = c.inputs.marks
	}
	s := step{op: conversionTo(kind), strict: true}
	if kind != record.Timestamp { // It moves to the job's zone.
		s.keeps = kind
	}
	return c.pure("to "+kind.String(), kind, s, []operand{o, spelling})
}
