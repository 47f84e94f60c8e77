package mapping

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cockroachdb/apd/v3"
	"github.com/expr-lang/expr/ast"

	"tranche/internal/record"
)

// Totals are the exact, partial values of a job's totals, in a form that can be stored.
type Totals map[string]string

// total is a sum, a minimum or a maximum. A count is a sum of ones.
type total struct {
	name   string
	kind   record.Kind
	slot   slot
	perRow bool                     // it reads item, and so takes a value from each row
	better func(v, best value) bool // nil for a sum
}

// totals compiles the totals over records or, once item is declared, those over rows.
func (c *compiler) totals(p *Program, perRow bool) {
	for _, t := range c.job.Totals {
		if bare := strings.ReplaceAll(t.Value.Text, " ", ""); bare == "count()" || bare == "count(*)" {
			t.Value.Text = "count(true)"
		}
		n := c.parse("total "+t.Name, t.Value)
		if c.job.Transform.Each.Text != "" && perRow != c.readsRow(n) {
			continue
		}
		compiled := total{name: t.Name, perRow: perRow}
		var o operand
		switch name, args, _ := callOf(n); {
		case name == "count" && len(args) == 1:
			o = c.lenient("counts", record.Int, counts, c.node(args[0]))
		case name == "count":
			o = c.node(n)
		case name == "sum":
			o = c.summand(n, args)
		case name == "min" || name == "max":
			o = c.node(n)
			o = c.strict("ordered", o.kind, ordered, o)
			compiled.better = betterOf(name, o.kind)
		default:
			c.failf("a total is sum(...), count(...), min(...) or max(...), with nothing around it")
		}
		compiled.kind = o.kind
		if compiled.better == nil && o.kind == record.Float {
			o = c.convert(o, record.Decimal) // The sum of floats would depend on their grouping.
		}
		compiled.slot = o.slot
		p.totals = append(p.totals, compiled)
	}
}

// readsRow reports whether an expression reads item, or a field that is no column.
func (c *compiler) readsRow(n ast.Node) bool {
	return slices.ContainsFunc(append(c.job.Transform.Fields.Names(), "item", "item_number"), func(name string) bool {
		return mentions(n, name) && (name == "item" || c.scope.schema.Find(name) < 0)
	})
}

// summand returns what one record adds to a sum: a number, or the sum of a list.
func (c *compiler) summand(sum ast.Node, args []ast.Node) operand {
	if len(args) == 1 {
		if o := c.node(args[0]); o.kind != record.List && o.kind != record.Any {
			return c.need("sum", record.Decimal, o)
		}
	}
	return c.node(sum)
}

// counts returns what a value adds to a count: nothing for null and false, and its items for a list.
func counts(_ *frame, v, _ value) value {
	switch v.Kind() {
	case record.Null, record.Bool:
		return record.IntValue(v.Int())
	case record.List:
		return record.IntValue(int64(len(v.Items())))
	}
	return record.IntValue(1)
}

// ordered lets through what a minimum or maximum can be stored as.
func ordered(f *frame, v, _ value) value {
	switch {
	case v.Kind() >= record.Bytes || v.Kind() == record.Float && !finite(v.Float()),
		isMoment(v.Kind()) && !inCalendar(f.wallClock(v).days):
		return f.fail("%s cannot be a minimum or maximum", show(v))
	}
	return v
}

// accumulator holds a total so far. A sum is small plus large.
type accumulator struct {
	small value // null until a value is added
	large apd.Decimal
}

func (a *accumulator) add(t *total, v value) {
	switch {
	case t.better != nil:
		if t.better(v, a.small) {
			if a.small = v; v.Kind() == record.Text {
				a.small = record.TextValue(strings.Clone(v.Text()))
			}
		}
	case !v.IsNull():
		x, y, scale, aligned := align(a.small, v)
		if sum, ok := add64(x, y); aligned && ok {
			a.small = record.DecimalValue(sum, scale)
		} else {
			_, _ = apd.BaseContext.Add(&a.large, &a.large, v.Big()) // Values are far within apd's limits.
		}
	}
}

// value returns the total. The sum of nothing is 0, and its minimum null.
func (a *accumulator) value(t *total) value {
	if t.better != nil {
		return a.small
	}
	sum := new(apd.Decimal)
	coefficient, scale, _ := a.small.Scaled()
	_, _ = apd.BaseContext.Add(sum, &a.large, apd.New(coefficient, -scale))
	return record.BigDecimalValue(sum)
}

// addToTotals adds some records to the totals over records.
func (m *Mapper) addToTotals(rows []int) {
	for i := range m.program.totals {
		if t := &m.program.totals[i]; !t.perRow {
			values := *m.vector(t.slot)
			for _, row := range rows {
				m.accumulators[i].add(t, *values.at(row))
			}
		}
	}
}

// holdRowTotals notes what the row at hand adds to the totals over rows, should its record succeed.
func (m *Mapper) holdRowTotals() {
	for i := range m.program.totals {
		if t := &m.program.totals[i]; t.perRow {
			m.pending = append(m.pending, *m.at(t.slot))
		}
	}
}

func (m *Mapper) addRowTotals() {
	for pending := m.pending; len(pending) > 0; {
		for i := range m.program.totals {
			if t := &m.program.totals[i]; t.perRow {
				m.accumulators[i].add(t, pending[0])
				pending = pending[1:]
			}
		}
	}
}

// TakeTotals returns the totals of the records mapped since the last call.
func (m *Mapper) TakeTotals() Totals {
	defer clear(m.accumulators)
	return m.program.store(m.accumulators)
}

// store writes each total as its kind, a colon and its text.
func (p *Program) store(accumulators []accumulator) Totals {
	if len(p.totals) == 0 {
		return nil
	}
	totals := Totals{}
	for i := range p.totals {
		v := accumulators[i].value(&p.totals[i])
		totals[p.totals[i].name] = v.Kind().String() + ":" + v.String()
	}
	return totals
}

// load adds up stored totals.
func (p *Program) load(parts ...Totals) ([]accumulator, error) {
	accumulators, f := make([]accumulator, len(p.totals)), frame{clock: newClock(p.zone)}
	for _, part := range parts {
		for i := range p.totals {
			t := &p.totals[i]
			stored, ok := part[t.name]
			if !ok || stored == "null:" {
				continue
			}
			var kind record.Kind
			name, text, _ := strings.Cut(stored, ":")
			err := kind.UnmarshalText([]byte(name))
			v := conversionTo(kind)(&f, record.TextValue(text), null)
			if err != nil || f.recovered() || t.better == nil && kind != record.Decimal {
				return accumulators, fmt.Errorf("the stored value %q of total %s is damaged", stored, t.name)
			}
			accumulators[i].add(t, v)
		}
	}
	return accumulators, nil
}

// Merge adds the totals of later records to those of earlier ones. Either may be nil.
func (p *Program) Merge(earlier, later Totals) (Totals, error) {
	accumulators, err := p.load(earlier, later)
	return p.store(accumulators), err
}

// final returns a total in its kind. A sum of ints stays a decimal, which cannot overflow.
func (t *total) final(a *accumulator) value {
	v := a.value(t)
	if t.better == nil && t.kind == record.Float {
		return record.FloatValue(floatOf(v))
	}
	return v
}

// Final returns every total as the report shows it.
func (p *Program) Final(totals Totals) map[string]string {
	accumulators, err := p.load(totals)
	if err != nil {
		return totals
	}
	final := make(map[string]string, len(p.totals))
	for i := range p.totals {
		final[p.totals[i].name] = p.totals[i].final(&accumulators[i]).String()
	}
	return final
}
