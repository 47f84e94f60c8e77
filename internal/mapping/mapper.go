package mapping

import (
	"cmp"
	"fmt"
	"slices"

	"tranche/internal/record"
)

// Mapper applies a program to batches.
type Mapper struct {
	frame
	program *Program
	sinks   []*sink // one for each target
	// shared is sinks without the plain targets but the first, whose rows they share.
	shared []*sink
	active []*sink // those that the records at hand are for
	only   int     // their one target, or EveryTarget
	source *record.Batch
	rows   []int // room for the rows of source that are still in play

	accumulators []accumulator
	pending      []value // what the record's rows add to totals, should it succeed
	held         [2]record.Arena
	spelling     record.Spelling // the marks that are in their slot
	fields       []record.Field
	result       Result
}

// NewMapper returns a mapper for one goroutine.
func (p *Program) NewMapper() *Mapper {
	m, ok := p.spare.Get().(*Mapper)
	if !ok {
		m = p.newMapper()
	}
	m.StartChunk(1, 1)
	return m
}

// Release ends the life of the mapper and of its last result. It only saves garbage.
func (m *Mapper) Release() {
	clear(m.accumulators)
	m.program.spare.Put(m)
}

func (p *Program) newMapper() *Mapper {
	m := &Mapper{frame: p.newFrame(), program: p, accumulators: make([]accumulator, len(p.totals))}
	var firstPlain *sink
	for i, t := range p.targets {
		s := &sink{target: t, index: i, mapper: m, rows: &record.Batch{Width: len(t.columns)}, names: record.Batch{Width: len(t.vars)}}
		if s.sharing = s; t.plain && t.vars == nil {
			if firstPlain == nil {
				firstPlain = s
			}
			s.sharing = firstPlain
		}
		if m.sinks = append(m.sinks, s); s.sharing == s {
			m.shared = append(m.shared, s)
		}
	}
	m.result.Targets = make([]Output, len(p.targets))
	*m.at(p.inputs.marks.slot) = record.TextValue("")
	return m
}

// StartChunk gives the next records a fresh copy of the variables. It must be cheap: a chunk may be one record.
func (m *Mapper) StartChunk(number int64, thread int) {
	p := m.program
	*m.at(p.inputs.chunk.slot), *m.at(p.inputs.thread.slot) = record.IntValue(number), record.IntValue(int64(thread))
	for i := range p.variables {
		v := &p.variables[i].Value
		*m.at(v.home) = v.start
	}
}

// Variables returns the chunk's `variables` as an object, valid until the next call of Map or StartChunk.
func (m *Mapper) Variables() record.Value {
	m.fields = m.fields[:0]
	for _, v := range m.program.reported {
		m.fields = append(m.fields, record.Field{Name: v.Name, Value: *m.at(v.Value)})
	}
	return record.ObjectValue(m.fields)
}

// Map maps a batch of one chunk, whose Records are set. It leaves the batch as it is, and its
// result is valid until the next call.
func (m *Mapper) Map(source *record.Batch) *Result {
	m.result.Rejects = m.result.Rejects[:0]
	if source.Len() == 0 || m.program.verbatim && len(source.Faults)+len(source.Only) == 0 {
		for i := range m.result.Targets {
			m.result.Targets[i] = Output{Rows: source, Mapped: int64(source.Len())}
		}
		return &m.result
	}
	m.begin(source)
	if len(m.program.variables)+len(source.Only) == 0 {
		m.mapRecords(m.readable(m.rows))
	} else {
		m.mapInTurn()
	}
	slices.SortStableFunc(m.result.Rejects, func(a, b Reject) int { return a.Row - b.Row })
	m.holdVariables()
	for i, s := range m.sinks {
		if len(source.Only) == 0 {
			s = s.sharing
		}
		m.result.Targets[i] = s.output()
	}
	return &m.result
}

// begin readies the sinks and the slots for a batch.
func (m *Mapper) begin(source *record.Batch) {
	m.arena.Reset()
	m.source, m.size, m.active, m.only = source, source.Len(), m.shared, EveryTarget
	for _, s := range m.sinks {
		s.reset()
	}
	for column := range m.program.width {
		m.slots[column] = vectorOf(source.Values[column:], source.Width)
	}
	m.rows = m.rows[:0]
	numbers := m.spread(m.program.inputs.record.slot)
	for row := range m.size {
		m.rows, numbers[row] = append(m.rows, row), record.IntValue(source.Number(row))
	}
	m.setOrigin(cmp.Or(source.Origin, &noOrigin))
}

func (m *Mapper) setOrigin(origin *record.Origin) {
	in := &m.program.inputs
	*m.at(in.name.slot) = record.TextValue(origin.Name)
	if s := &origin.Spelling; s.Decimal != m.spelling.Decimal || s.Thousands != m.spelling.Thousands || s.Unsettled != m.spelling.Unsettled {
		m.spelling, *m.at(in.marks.slot) = *s, record.TextValue(marksOf(*s))
	}
	for i := range in.layouts {
		column := &in.layouts[i]
		*m.at(column.Value.slot) = record.TextValue(origin.Spelling.Layouts[column.Name])
	}
}

var noOrigin record.Origin

// mapInTurn maps one record after the other, as each may set variables or be for another target.
func (m *Mapper) mapInTurn() {
	for row := range m.size {
		if len(m.source.Only) > 0 && !m.restrict(row) {
			continue
		}
		if len(m.mapRecords(m.readable(m.rows[row:row+1]))) > 0 {
			m.row = row
			m.storeVariables()
		}
	}
}

// restrict makes a corrected reject the business of its target alone, if it names one.
func (m *Mapper) restrict(row int) (ok bool) {
	name := m.source.Only[row]
	if m.active, m.only = m.sinks, EveryTarget; name == "" {
		return true
	}
	target := slices.IndexFunc(m.sinks, func(s *sink) bool { return s.name == name })
	if target < 0 {
		m.reject(row, fmt.Sprintf("the record is for target %q, which the job does not have", name))
		return false
	}
	m.active, m.only = m.sinks[target:target+1], target
	return true
}

// readable rejects the faults among some rows that follow one another, and returns the others.
func (m *Mapper) readable(rows []int) []int {
	known := len(m.result.Rejects)
	for _, fault := range m.source.Faults {
		if rows[0] <= fault.Row && fault.Row <= rows[len(rows)-1] && m.active[0].made[fault.Row] != rejected {
			m.reject(fault.Row, fault.Reason)
		}
	}
	if faults := m.result.Rejects[known:]; len(faults) > 0 {
		return without(rows, faults)
	}
	return rows
}

// reject keeps a record from all targets that it is for.
func (m *Mapper) reject(row int, reason string) {
	m.result.Rejects = append(m.result.Rejects, Reject{row, m.only, reason})
	for _, s := range m.active {
		s.drop(row)
	}
}

// mapRecords maps some rows of the source, and returns those that the transform let through.
func (m *Mapper) mapRecords(rows []int) []int {
	transform := m.program.transform
	rows = transform.admit(&m.frame, rows)
	m.takeFailures(m.reject)
	if transform.explodes {
		rows = slices.DeleteFunc(rows, func(row int) bool { return !m.explode(row) })
	} else {
		for _, s := range m.active {
			s.offer(rows)
		}
	}
	m.addToTotals(rows)
	return rows
}

// explode offers the targets all rows of one record, or rejects it.
func (m *Mapper) explode(row int) (ok bool) {
	m.pending = m.pending[:0]
	rejects := len(m.result.Rejects)
	ok = m.program.transform.explode(&m.frame, row, func() {
		for _, s := range m.active {
			if s.made[row] != rejected {
				s.offer([]int{row})
			}
		}
		m.holdRowTotals()
	})
	if !ok {
		m.result.Rejects = m.result.Rejects[:rejects]
		m.reject(row, m.takeReason())
		return false
	}
	m.addRowTotals()
	return true
}

// storeVariables reads all new values before it stores one, as a new value may be another's old one.
func (m *Mapper) storeVariables() {
	variables := m.program.variables
	m.args = m.args[:0]
	for i := range variables {
		m.args = append(m.args, *m.at(variables[i].Value.next))
	}
	for i, v := range m.args {
		*m.at(variables[i].Value.home) = v
	}
}

// holdVariables copies the variables out of the batch's memory. The result may still use their last copy.
func (m *Mapper) holdVariables() {
	if len(m.program.variables) == 0 {
		return
	}
	m.held[0], m.held[1] = m.held[1], m.held[0]
	m.held[0].Reset()
	for _, v := range m.program.variables {
		*m.at(v.Value.home) = m.held[0].Clone(*m.at(v.Value.home))
	}
}
