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

// slot is the place of a value in a frame, in bytes.
type slot int

const (
	slotSize      = slot(unsafe.Sizeof(null))
	noSlot   slot = -1
)

// step computes slot to from slots a and b. A compiled expression is a list of steps.
type step struct {
	op       op
	a, b, to slot
	// strict passes a null argument on without calling op, so that an absent field stays absent.
	strict bool
	about  string // the column or field that a failure is blamed on
}

// frame is the state of one goroutine's evaluation.
type frame struct {
	// slots holds the source row, and then every constant, variable and result.
	slots       []value
	problem     string // why the last step failed
	blamed      string
	arena       record.Arena
	scratch     []byte
	search      search
	args        []value
	clock       *clock // of the job's zone
	otherClocks []*clock
}

// at needs no check of bounds, as all frames of a program have all its slots.
func (f *frame) at(s slot) *value {
	return (*value)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(f.slots)), s))
}

// run reports whether all steps succeeded.
func (f *frame) run(steps []step) bool {
	for i := range steps {
		s := &steps[i]
		a, b, to := f.at(s.a), f.at(s.b), f.at(s.to)
		if (a.IsNull() || b.IsNull()) && s.strict {
			if *to = *b; a.IsNull() {
				*to = *a
			}
		} else if *to = s.op(f, *a, *b); f.problem != "" {
			f.blamed = cmp.Or(f.blamed, s.about)
			return false
		}
	}
	return true
}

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
