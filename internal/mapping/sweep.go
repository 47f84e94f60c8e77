package mapping

import "slices"

// sweeping is what a frame needs to run each step for a whole batch before the next step.
// The processor then foresees where a step leads, and works on several records at once.
type sweeping struct {
	size     int       // of the batch
	rooms    [][]value // by slot, for the results of steps that are swept
	failures []Reject
	// swept says that a result may lie in another slot's vector. Until then, a single record is simply run.
	swept bool
}

// spread gives a slot a value of its own for each record of the batch.
func (f *frame) spread(s slot) []value {
	room := &f.rooms[s/slotSize]
	if len(*room) < f.size {
		*room = make([]value, max(f.size, 2*len(*room)))
	}
	*f.vector(s) = vectorOf(*room, 1)
	return *room
}

// sweep runs steps for some rows of the batch. It moves those that fail from rows to f.failures.
func (f *frame) sweep(steps []step, rows []int) []int {
	if len(rows) == 1 && !f.swept {
		if f.row = rows[0]; !f.run(steps) {
			f.noteFailure()
			return nil
		}
		return rows
	}
	for i := 0; i < len(steps) && len(rows) > 0; i++ {
		s := &steps[i]
		f.swept = true
		if from := *f.vector(s.a); s.leavesAlone(from, rows) {
			*f.vector(s.to) = from
			continue
		}
		failed := len(f.failures)
		if f.sweepStep(s, rows); len(f.failures) > failed {
			rows = without(rows, f.failures[failed:])
		}
	}
	return rows
}

func (f *frame) sweepStep(s *step, rows []int) {
	as, bs, results := *f.vector(s.a), *f.vector(s.b), f.spread(s.to)
	for _, row := range rows {
		a, b := *as.at(row), *bs.at(row)
		if s.skips(a, b) {
			results[row] = firstNull(a, b)
			continue
		}
		f.row = row
		if results[row] = s.op(f, a, b); f.problem != "" {
			f.blame(s)
			f.noteFailure()
		}
	}
}

func (f *frame) noteFailure() {
	f.failures = append(f.failures, Reject{Row: f.row, Reason: f.takeReason()})
}

// leavesAlone reports whether a step would change none of some values, as most conversions of JSON.
func (s *step) leavesAlone(values vector, rows []int) bool {
	if s.keeps == null.Kind() {
		return false
	}
	var kinds uint
	for _, row := range rows {
		if kinds |= 1 << (values.at(row).Kind() & 15); kinds&^(1<<s.keeps|1) != 0 {
			return false
		}
	}
	return true
}

// takeFailures hands over the failures of the sweeps so far.
func (f *frame) takeFailures(reject func(row int, reason string)) {
	for _, failure := range f.failures {
		reject(failure.Row, failure.Reason)
	}
	f.failures = f.failures[:0]
}

// without drops the rows that failed. Both are in order.
func without(rows []int, failures []Reject) []int {
	return slices.DeleteFunc(rows, func(row int) bool {
		if len(failures) == 0 || failures[0].Row != row {
			return false
		}
		failures = failures[1:]
		return true
	})
}

// where keeps the rows for which a condition holds, without a jump that depends on it.
func (f *frame) where(condition slot, rows []int) []int {
	holds, kept := *f.vector(condition), 0
	for _, row := range rows {
		rows[kept] = row
		kept += bit(holds.at(row).Bool())
	}
	return rows[:kept]
}
