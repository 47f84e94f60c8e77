package mapping

import (
	"cmp"
	"fmt"
	"strconv"
	"unicode/utf8"
	"unsafe"

	"tranche/internal/record"
)

type value = record.Value

var null value

// op is what a step does. Its arguments just fit Go's registers; one that needs more reads their slots.
type op func(f *frame, a, b value) value

// slot is the place of a vector in a frame, in bytes.
type slot int

const (
	slotSize      = slot(unsafe.Sizeof(vector{}))
	noSlot   slot = -1
)

// vector holds a slot's value for each record of a batch. With a stride of 0, all records share one.
type vector struct {
	first  *value
	stride int // in bytes
}

// vectorOf returns every nth of some values.
func vectorOf(values []value, nth int) vector {
	return vector{&values[0], nth * int(unsafe.Sizeof(null))}
}

func (v vector) at(row int) *value {
	return (*value)(unsafe.Add(unsafe.Pointer(v.first), row*v.stride))
}

// step computes slot to from slots a and b. A compiled expression is a list of steps.
type step struct {
	op       op
	a, b, to slot
	// strict passes a null argument on without calling op, so that an absent field stays absent.
	strict bool
	keeps  record.Kind // unless Null, op returns an a of this kind as it is
	about  string      // the column or field that a failure is blamed on
}

// frame is the state of one goroutine's evaluation.
type frame struct {
	// slots holds the source's columns, and then every constant, variable and result.
	slots []vector
	row   int // of the record at hand
	sweeping
	problem     string // why the last step failed
	blamed      string
	arena       record.Arena
	scratch     []byte
	search      search
	args        []value
	clock       *clock // of the job's zone
	otherClocks []*clock
}

// vector needs no check of bounds, as all frames of a program have all its slots.
func (f *frame) vector(s slot) *vector {
	return (*vector)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(f.slots)), s))
}

func (f *frame) at(s slot) *value { return f.vector(s).at(f.row) }

// run runs steps for the record at hand, and reports whether all succeeded.
func (f *frame) run(steps []step) bool {
	for i := range steps {
		s := &steps[i]
		if a, b, to := *f.at(s.a), *f.at(s.b), f.at(s.to); s.skips(a, b) {
			*to = firstNull(a, b)
		} else if *to = s.op(f, a, b); f.problem != "" {
			f.blame(s)
			return false
		}
	}
	return true
}

func (s *step) skips(a, b value) bool { return (a.IsNull() || b.IsNull()) && s.strict }

func firstNull(a, b value) value {
	if a.IsNull() {
		return a
	}
	return b
}

// blame leaves a failure with the innermost step.
func (f *frame) blame(s *step) { f.blamed = cmp.Or(f.blamed, s.about) }

// block is steps that run only when another step says so, and their result.
type block struct {
	steps  []step
	result operand
}

func (f *frame) evaluate(b *block) value {
	if len(b.steps) > 0 && !f.run(b.steps) {
		return null
	}
	return *f.at(b.result.slot)
}

// fail ends the evaluation, and so rejects the record.
func (f *frame) fail(format string, args ...any) value {
	if f.problem == "" {
		f.problem = fmt.Sprintf(format, args...)
	}
	return null
}

// recovered reports whether there was a failure, and forgets it.
func (f *frame) recovered() bool {
	failed := f.problem != ""
	f.problem, f.blamed = "", ""
	return failed
}

// takeReason returns the failure, and forgets it.
func (f *frame) takeReason() string {
	defer f.recovered()
	return f.blamed + ": " + f.problem
}

// keep copies text that was appended to f.scratch[:0] into the arena.
func (f *frame) keep(text []byte) value {
	f.scratch = text
	kept := f.arena.Bytes(len(text))
	copy(kept, text)
	return record.TextBytes(kept)
}

// show spells a value for a message.
func show(v value) string {
	const longest = 80
	text := v.String()
	if utf8.RuneCountInString(text) > longest {
		text = string([]rune(text)[:longest]) + "..."
	}
	switch v.Kind() {
	case record.Null:
		return "null"
	case record.Text:
		return strconv.Quote(text)
	}
	return text
}
