// Package mapping compiles a job's types, filters, fields and totals, and applies them to records.
//
// An expression compiles to a list of steps, each of which computes one slot from others. Columns,
// constants and variables are slots too, so reading them costs no step. Steps on constants run at
// once, and a step that has already run is not added again.
//
// The steps that every record needs are swept: each runs for a whole batch before the next. Those in a
// branch, or for the items of a list, run for one record at a time.
package mapping

import (
	"slices"
	"sync"
	"time"

	"tranche/internal/job"
	"tranche/internal/record"
)

// Run is what expressions know of the run.
type Run struct {
	ID   string
	Time time.Time
	Set  map[string]string // --set K=V
}

// Program is a compiled mapping. It is safe for concurrent use.
type Program struct {
	slots     []vector // as a frame starts
	width     int      // of a source row
	zone      *time.Location
	inputs    inputs
	transform *shape
	targets   []target
	variables job.Named[variable]
	reported  job.Named[slot] // the slots of `variables`
	totals    []total
	expect    expectations
	// verbatim says that every target gets the source's rows as they are.
	verbatim bool
	spare    sync.Pool // of mappers
}

// Compile checks and compiles everything in j that is an expression or a type.
// Its errors are *job.Error. A source without columns (an empty file) fits any mapping.
func Compile(j *job.Job, source record.Schema, run Run) (*Program, error) {
	zone, err := j.Zone()
	if err != nil {
		return nil, err
	}
	starting, err := j.StartingVariables(run.Set)
	if err != nil {
		return nil, err
	}
	// A variable that starts as 0 and has decimals added is a decimal throughout, which shows only at its set.
	for kinds := map[string]record.Kind{}; ; {
		c := &compiler{job: j, run: run, frame: frame{clock: newClock(zone)}, known: map[string]operand{}}
		p := &Program{width: source.Width(), zone: zone}
		c.declareSource(source)
		c.declareGroups()
		c.declareVariables(p, starting, kinds)
		p.transform = c.filter("", j.Transform.Filter)
		c.columns() // Every declared type is checked, whether or not its column is used.
		if widened := c.set(p, kinds); widened && c.err == nil {
			continue
		}
		if c.rest(p); c.err != nil {
			return nil, c.err
		}
		return p, nil
	}
}

// rest compiles all that follows the transform's filter and set.
func (c *compiler) rest(p *Program) {
	transform := c.job.Transform.Shape
	if transform.Each.Text != "" {
		c.totals(p, false)
	}
	c.each("", p.transform, transform)
	mapped := c.mapFields("", transform.Fields)
	c.totals(p, p.transform.explodes)
	c.finish(p.transform, mapped)

	c.scope = mapped
	for _, t := range c.job.Targets {
		p.targets = append(p.targets, c.target(t))
	}
	c.expectations(p)
	p.slots, p.inputs = c.frame.slots, c.inputs
	p.verbatim = transform.Filter.Text == "" && len(transform.Fields) == 0 && len(p.transform.record)+len(p.totals)+len(p.variables) == 0 &&
		!slices.ContainsFunc(p.targets, func(t target) bool { return !t.plain || t.vars != nil })
}

// Schema describes the rows that a target gets. Targets are numbered as in the job.
func (p *Program) Schema(target int) record.Schema { return p.targets[target].schema }

// Explodes reports whether a record may become several rows for a target.
func (p *Program) Explodes(target int) bool {
	return p.transform.explodes || p.targets[target].explodes
}

func (p *Program) newFrame() frame {
	f, values := frame{slots: make([]vector, len(p.slots)), clock: newClock(p.zone)}, make([]value, len(p.slots))
	for i, v := range p.slots {
		values[i], f.slots[i].first = *v.first, &values[i]
	}
	f.rooms = make([][]value, len(p.slots))
	return f
}

// Result accounts for a batch: for each target, a record is mapped, filtered or rejected.
type Result struct {
	Targets []Output
	Rejects []Reject // in record order; the batch's faults are among them
}

// Output is one target's share of a Result.
type Output struct {
	Rows     *record.Batch // targets may share one
	Mapped   int64         // rows, counted as they were made
	Filtered int64         // records; also those that gave no row, or are only for another target
	// Vars holds, for each row, the values of the variables that the target's file name uses.
	Vars *record.Batch
}

// EveryTarget stands for all targets in a Reject.
const EveryTarget = -1

// Reject is a source record that could not be mapped. It changes no variable and no total,
// unless only one target's own filter or fields failed.
type Reject struct {
	Row    int
	Target int
	Reason string
}
