package mapping

import (
	"slices"

	"tranche/internal/record"
)

// sink collects one target's rows.
type sink struct {
	target
	index   int
	mapper  *Mapper
	sharing *sink
	rows    *record.Batch
	names   record.Batch
	made    []int // for each record, its rows or rejected
	chosen  []int
}

const rejected = -1

func (s *sink) reset() {
	s.rows.Reset()
	s.names.Reset()
	s.made = slices.Grow(s.made[:0], s.mapper.size)[:s.mapper.size]
	clear(s.made)
}

// offer gives the target a row of the transform for each of some records.
func (s *sink) offer(rows []int) {
	f := &s.mapper.frame
	if !s.plain {
		s.chosen = append(s.chosen[:0], rows...)
		rows = s.admit(f, s.chosen)
		f.takeFailures(s.reject)
	}
	if !s.explodes {
		s.take(rows)
		return
	}
	for i, row := range rows {
		if !s.explode(f, row, func() { s.take(rows[i : i+1]) }) {
			s.reject(row, f.takeReason())
		}
	}
}

func (s *sink) take(rows []int) {
	s.mapper.gather(s.rows, s.columns, rows)
	if s.vars != nil {
		s.mapper.gather(&s.names, s.vars, rows)
	}
	for _, row := range rows {
		s.made[row]++
	}
}

// gather adds the values of some slots to a batch, for some rows of the source.
func (m *Mapper) gather(to *record.Batch, slots []slot, rows []int) {
	for _, row := range rows {
		values := to.AddRow()[:len(slots)]
		for i, slot := range slots {
			values[i] = *m.vector(slot).at(row)
		}
		to.Records = append(to.Records, m.source.Records[row])
	}
}

// reject keeps a record from this target only.
func (s *sink) reject(row int, reason string) {
	result := &s.mapper.result
	result.Rejects = append(result.Rejects, Reject{row, s.index, reason})
	s.drop(row)
}

// drop marks a record as rejected. If it has rows, they are the last.
func (s *sink) drop(row int) {
	kept := s.rows.Len() - max(s.made[row], 0)
	if s.rows.Truncate(kept); s.vars != nil {
		s.names.Truncate(kept)
	}
	s.made[row] = rejected
}

func (s *sink) output() Output {
	out := Output{Rows: s.rows}
	for _, rows := range s.made {
		out.Mapped += int64(max(rows, 0))
		out.Filtered += int64(bit(rows == 0))
	}
	if s.vars != nil {
		out.Vars = &s.names
	}
	return out
}
