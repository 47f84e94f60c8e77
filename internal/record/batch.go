package record

import (
	"slices"
	"sync"
)

// Batch is a few rows of one width, small enough to stay in the processor's cache.
// Whoever fills a batch reuses it, and the memory behind its values, for the next one.
type Batch struct {
	Width  int
	Values []Value // row after row
	// Records holds, for each row, the number of its source record, from 1. It never falls, and
	// repeats where one record became several rows, which are then always in one batch.
	// Readers leave it to the step that calls them.
	Records []int64

	// The rest describes source records only.

	Origin *Origin
	Lines  []int64 // each record's line or sheet row; empty if the source has none
	Faults []Fault // in row order
	// Corrected rejects have two more things each: the one target that lacks the record, or "" if
	// all do, and its number in the run that rejected it.
	Only      []string
	Originals []int64

	// Arena is for whoever fills the batch. It saves garbage by being released with it.
	Arena Arena

	rows int
}

// BatchRows is how many rows of a width fit the processor's cache, with those that are mapped from them.
// Wide rows get a few more, to share the cost of a batch, unless that would take megabytes.
func BatchRows(width int) int {
	width = max(width, 8)
	return max(2048/width, min(16, 1+(64<<10)/width))
}

// Fault marks a record that was found but cannot be read, such as a short CSV row.
// Its row is all null, and it is rejected.
type Fault struct {
	Row    int
	Reason string
	Raw    []byte // the record as the source holds it
}

// Origin is a file, table or endpoint that records come from.
type Origin struct {
	Name     string   `json:"name"`
	Spelling Spelling `json:"spelling,omitzero"`
}

// Spelling says how one origin writes its typed columns. The zero Spelling is 1234.5 and ISO 8601.
type Spelling struct {
	Decimal   string            `json:"decimal,omitempty"`
	Thousands string            `json:"thousands,omitempty"`
	Layouts   map[string]string `json:"layouts,omitempty"` // strftime layout by column
	// Unsettled says that the sample did not show the decimal mark, so that 1.234 cannot be read.
	Unsettled bool `json:"unsettled,omitempty"`
}

// Reader streams records.
type Reader interface {
	// Read returns between 1 and limit records, valid until the next call, or io.EOF.
	Read(limit int) (*Batch, error)
	Close() error
}

// spare saves garbage, as a collection slows every store of a value for as long as it lasts.
var spare = sync.Pool{New: func() any { return new(Batch) }}

// NewBatch returns an empty batch, with the memory of one that was released if there is any.
func NewBatch(width int) *Batch {
	b := spare.Get().(*Batch)
	b.Width = width
	return b
}

// Release ends the life of a batch from NewBatch, and forgets it, so that it cannot be released twice.
func Release(batch **Batch) {
	if b := *batch; b != nil {
		b.Reset()
		b.Arena.Reset()
		b.Origin, *batch = nil, nil
		clear(b.Values[:cap(b.Values)])
		spare.Put(b)
	}
}

// Len is the number of rows.
func (b *Batch) Len() int { return b.rows }

// Row returns row i.
func (b *Batch) Row(i int) []Value { return b.Values[i*b.Width : (i+1)*b.Width] }

// Number returns the number by which users know the source record in row i.
func (b *Batch) Number(i int) int64 {
	if len(b.Originals) > 0 {
		return b.Originals[i]
	}
	return b.Records[i]
}

// RecordEnd returns the row after the last that comes from the same source record as row i.
func (b *Batch) RecordEnd(i int) int {
	end := i + 1
	for end < b.rows && b.Records[end] == b.Records[i] {
		end++
	}
	return end
}

// AddRow adds a row and returns it. It holds stale values: the caller sets every one.
func (b *Batch) AddRow() []Value {
	end := len(b.Values)
	if cap(b.Values)-end < b.Width {
		b.Values = slices.Grow(b.Values, b.Width)
	}
	b.Values = b.Values[:end+b.Width]
	b.rows++
	return b.Values[end:]
}

// Truncate keeps the first n rows.
func (b *Batch) Truncate(n int) {
	b.rows, b.Values = n, b.Values[:n*b.Width]
	b.Records = b.Records[:min(n, len(b.Records))]
	b.Lines = b.Lines[:min(n, len(b.Lines))]
	b.Only = b.Only[:min(n, len(b.Only))]
	b.Originals = b.Originals[:min(n, len(b.Originals))]
	for len(b.Faults) > 0 && b.Faults[len(b.Faults)-1].Row >= n {
		b.Faults = b.Faults[:len(b.Faults)-1]
	}
}

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() { b.Truncate(0) }

// Select makes b the mapped rows of from that keep accepts. They last as long as from's.
func (b *Batch) Select(from *Batch, keep func(row int) bool) {
	b.Reset()
	b.Width = from.Width
	for i := range from.Len() {
		if keep(i) {
			copy(b.AddRow(), from.Row(i))
			b.Records = append(b.Records, from.Records[i])
		}
	}
}
