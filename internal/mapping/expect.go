package mapping

import (
	"fmt"
	"slices"
	"strings"

	"tranche/internal/job"
	"tranche/internal/record"
)

// Tally is what `expect` can read, beside totals and variables.
type Tally struct {
	Read, Chunks int64
	Targets      []TargetTally
	Totals       Totals
}

// TargetTally counts one target's source records.
type TargetTally struct{ Written, Filtered, Rejected int64 }

// expectations are the conditions of `expect`, and the slots that they read.
type expectations struct {
	conditions   []expectation
	read, chunks operand
	targets      [][3]operand // as in TargetTally
	totals       []operand
}

type expectation struct {
	job.Expr
	*block
	reads job.Named[operand]
}

func (c *compiler) expectations(p *Program) {
	e := &p.expect
	vars := slices.Clone(c.groups["vars"])
	for _, v := range p.variables {
		vars[vars.Index(v.Name)].Value.slot = noSlot
	}
	c.names = names{groups: map[string]job.Named[operand]{"vars": vars, "constants": c.groups["constants"], "run": c.groups["run"], "totals": nil}}
	for _, t := range p.totals {
		if t.better == nil {
			t.kind = max(t.kind, record.Decimal)
		}
		o := c.newSlot(t.kind)
		e.totals = append(e.totals, o)
		c.declare("totals", t.name, o)
		c.bind(t.name, o)
	}
	e.read, e.chunks = c.newSlot(record.Int), c.newSlot(record.Int)
	c.bind("read", e.read)
	c.bind("chunks", e.chunks)
	e.targets = make([][3]operand, len(p.targets))
	for i, t := range p.targets {
		c.declare("targets", t.name, operand{})
		for j, name := range [...]string{"written", "filtered", "rejected"} {
			e.targets[i][j] = c.newSlot(record.Int)
			if c.declare("targets."+t.name, name, e.targets[i][j]); len(p.targets) == 1 {
				c.bind(name, e.targets[i][j])
			}
		}
	}
	for _, expr := range c.job.Expect {
		c.reads = nil
		b := c.branch(func() operand { return c.condition("a condition", c.expression("expect", expr)) })
		e.conditions = append(e.conditions, expectation{expr, b, c.reads})
	}
}

// Expect returns an error that names the first condition that does not hold, and its values.
func (p *Program) Expect(t Tally) error {
	e, f := &p.expect, p.newFrame()
	accumulators, err := p.load(t.Totals)
	if err != nil {
		return err
	}
	for i, o := range e.totals {
		*f.at(o.slot) = p.totals[i].final(&accumulators[i])
	}
	*f.at(e.read.slot), *f.at(e.chunks.slot) = record.IntValue(t.Read), record.IntValue(t.Chunks)
	for i, target := range t.Targets {
		for j, n := range [...]int64{target.Written, target.Filtered, target.Rejected} {
			*f.at(e.targets[i][j].slot) = record.IntValue(n)
		}
	}
	for _, condition := range e.conditions {
		holds := f.evaluate(condition.block).Bool()
		if f.problem != "" {
			return fmt.Errorf("expect `%s` (line %d) cannot be evaluated: %s", condition.Text, condition.Line, f.problem)
		}
		if !holds {
			return fmt.Errorf("expect `%s` (line %d) does not hold%s", condition.Text, condition.Line, condition.values(&f))
		}
	}
	return nil
}

func (e expectation) values(f *frame) string {
	var values []string
	for _, name := range e.reads {
		values = append(values, name.Name+" is "+show(*f.at(name.Value.slot)))
	}
	if values == nil {
		return ""
	}
	return ": " + strings.Join(values, ", ")
}
