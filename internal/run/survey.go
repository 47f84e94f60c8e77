package run

import (
	"context"
	"encoding/json"
	"fmt"
	"sort"
)

// Surveyor is a Source whose records workers can count side by side, so that the splitter need not read them.
// It marks the inputs that allow this with an Extent.
type Surveyor interface {
	// Survey returns the hops that may start in some stretches. It may leave any out, as it does
	// where the text is malformed or the step should pause.
	Survey(ctx context.Context, pin *Pin, stretches []Stretch) ([]Hop, error)
	// Chain is Source.Cutter, but reads the source only where the atlas has no hop.
	Chain(ctx context.Context, pin *Pin, cursor json.RawMessage, scratch Scratch, atlas Atlas) (Cutter, error)
}

// Stretch is the bytes of an input from From up to To. It owns the hops whose From is in (From, To].
type Stretch struct {
	Input    int
	From, To int64
}

// Hop says what lies between two offsets of an input, if a row starts at the first.
// A worker cannot know that one does; the splitter knows, as it follows the hops from the input's start.
type Hop struct {
	Input   int   `json:"in,omitempty"`
	From    int64 `json:"from"`
	To      int64 `json:"to"`
	Records int64 `json:"records"`
	Lines   int64 `json:"lines"`
}

// Atlas returns the hop from an offset, if the survey has one.
type Atlas func(ctx context.Context, input int, from int64) (hop Hop, found bool, err error)

// Surveyed is all that has been done for one range.
type Surveyed struct {
	Lease Lease `json:"lease"`
	Done  bool  `json:"done,omitempty"`
	Hops  []Hop `json:"hops,omitempty"`
}

// RangeKey returns the key of a range's Surveyed.
func (id ID) RangeKey(number int) string {
	return id.Key(fmt.Sprintf("scratch/ranges/%08d.json", number))
}

// inputsPerRange bounds the requests for a range of many small inputs.
const inputsPerRange = 64

// Ranges lays a pin's extents end to end, and deals them out in equal ranges, which count from 1.
type Ranges struct {
	pin    *Pin
	starts []int64 // of each input, and after the last
}

// Ranges needs a pin with RangeBytes.
func (p *Pin) Ranges() Ranges {
	r := Ranges{p, make([]int64, len(p.Inputs)+1)}
	for i, input := range p.Inputs {
		if r.starts[i+1] = r.starts[i]; input.Extent > 0 {
			r.starts[i+1] += max(input.Extent, p.RangeBytes/inputsPerRange)
		}
	}
	return r
}

// Count is the number of ranges.
func (r Ranges) Count() int { return r.Of(0, r.starts[len(r.pin.Inputs)]) }

// Of returns the range that owns the hop from an offset.
func (r Ranges) Of(input int, from int64) int {
	return int((r.starts[input]+max(from-1, 0))/r.pin.RangeBytes) + 1
}

// Stretches returns what a range covers.
func (r Ranges) Stretches(number int) (stretches []Stretch) {
	from, to := int64(number-1)*r.pin.RangeBytes, int64(number)*r.pin.RangeBytes
	for i := sort.Search(len(r.pin.Inputs), func(i int) bool { return r.starts[i+1] > from }); i < len(r.pin.Inputs) && r.starts[i] < to; i++ {
		if s := (Stretch{i, max(from-r.starts[i], 0), min(to-r.starts[i], r.pin.Inputs[i].Extent)}); s.From < s.To {
			stretches = append(stretches, s)
		}
	}
	return stretches
}
