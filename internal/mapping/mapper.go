package mapping

import (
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
	active []*sink // those that the record at hand is for
	number int64   // of the record at hand

	accumulators []accumulator
	pending      []value // what the record's rows add to totals, should it succeed
	held         [2]record.Arena
	spelling     record.Spelling // the marks that are in their slot
	fields       []record.Field
	result       Result
}

// NewMapper returns a mapper for one goroutine.
func (p *Program) NewMapper() *Mapper {
	m := &Mapper{frame: p.newFrame(), program: p, accumulators: make([]accumulator, len(p.totals))}
	var firstPlain *sink
	for i, t := range p.targets {
		s := &sink{target: t, index: i, mapper: m, rows: record.NewBatch(len(t.columns)), names: record.Batch{Width: len(t.vars)}}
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
	m.StartChunk(1, 1)
	return m
}

// Release ends the life of the mapper and of its last result. It only saves garbage.
func (m *Mapper) Release() {
	for _, s := range m.sinks {
		s.rows.Release()
	}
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
	if m.program.verbatim && len(source.Faults)+len(source.Only) == 0 {
		for i := range m.result.Targets {
			m.result.Targets[i] = Output{Rows: source, Mapped: int64(source.Len())}
		}
		return &m.result
	}
	m.begin(source)
	faults := source.Faults
	for row := range source.Len() {
		target, reason := EveryTarget, ""
		if len(source.Only) > 0 {
			target, reason = m.restrict(source.Only[row])
		}
		for ; len(faults) > 0 && faults[0].Row == row; faults = faults[1:] {
			reason = faults[0].Reason
		}
		if reason == "" {
			m.number, *m.at(m.program.inputs.record.slot) = source.Records[row], record.IntValue(source.Number(row))
			copy(m.slots[:m.program.width], source.Row(row))
			reason = m.mapRecord(row)
		}
		if reason != "" {
			m.result.Rejects = append(m.result.Rejects, Reject{row, target, reason})
		}
	}
	m.holdVariables()
	for i, s := range m.sinks {
		if len(source.Only) == 0 {
			s = s.sharing
		}
		m.result.Targets[i] = s.output()
	}
	return &m.result
}

// begin readies the sinks, and the slots that depend on the batch's origin.
func (m *Mapper) begin(source *record.Batch) {
	m.arena.Reset()
	m.active = m.shared
	for _, s := range m.sinks {
		s.reset()
	}
	origin, in := source.Origin, &m.program.inputs
	if origin == nil {
		origin = &noOrigin
	}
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

// restrict makes the record at hand one for the named target, or for all.
func (m *Mapper) restrict(name string) (target int, problem string) {
	if m.active = m.sinks; name == "" {
		return EveryTarget, ""
	}
	target = slices.IndexFunc(m.sinks, func(s *sink) bool { return s.name == name })
	if target < 0 {
		return EveryTarget, fmt.Sprintf("the record is for target %q, which the job does not have", name)
	}
	for _, s := range m.sinks {
		if s.index != target {
			s.filtered++
		}
	}
	m.active = m.sinks[target : target+1]
	return target, ""
}

// mapRecord maps the record in the slots, or returns why no target gets it.
func (m *Mapper) mapRecord(row int) (reason string) {
	p := m.program
	m.pending = m.pending[:0]
	passed := p.transform.apply(&m.frame, m)
	if m.problem != "" {
		for _, s := range m.active {
			s.undo()
		}
		return m.takeReason()
	}
	for _, s := range m.active {
		s.settle(row)
	}
	if passed {
		m.addToTotals()
		m.storeVariables()
	}
	return ""
}

// take hands one row of the transform to the targets.
func (m *Mapper) take() {
	for _, s := range m.active {
		if s.plain {
			s.take()
		} else if s.reason == "" {
			if s.apply(&m.frame, s); m.problem != "" {
				s.reason = m.takeReason()
			}
		}
	}
	if m.program.transform.explodes {
		for i := range m.program.totals {
			if t := &m.program.totals[i]; t.perRow {
				m.pending = append(m.pending, *m.at(t.slot))
			}
		}
	}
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

// sink collects one target's rows.
type sink struct {
	target
	index    int
	mapper   *Mapper
	sharing  *sink
	rows     *record.Batch
	names    record.Batch
	mapped   int64 // the rows of the records before the one at hand
	made     int64 // and of that one
	filtered int64
	reason   string // why the target cannot have the record at hand
}

func (s *sink) reset() {
	s.mapped, s.filtered = 0, 0
	s.undo()
}

func (s *sink) take() {
	m := s.mapper
	m.gather(s.rows.AddRow(), s.columns)
	s.rows.Records = append(s.rows.Records, m.number)
	if s.vars != nil {
		m.gather(s.names.AddRow(), s.vars)
		s.names.Records = append(s.names.Records, m.number)
	}
	s.made++
}

// undo drops the rows of the record at hand.
func (s *sink) undo() {
	s.rows.Truncate(int(s.mapped))
	if s.vars != nil {
		s.names.Truncate(int(s.mapped))
	}
	s.made, s.reason = 0, ""
}

// settle counts the record at hand as rejected, filtered or mapped.
func (s *sink) settle(row int) {
	switch {
	case s.reason != "":
		s.mapper.result.Rejects = append(s.mapper.result.Rejects, Reject{row, s.index, s.reason})
		s.undo()
	case s.made == 0:
		s.filtered++
	default:
		s.mapped, s.made = s.mapped+s.made, 0
	}
}

func (s *sink) output() Output {
	out := Output{Rows: s.rows, Mapped: s.mapped, Filtered: s.filtered}
	if s.vars != nil {
		out.Vars = &s.names
	}
	return out
}
