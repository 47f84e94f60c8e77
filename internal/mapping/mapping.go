// Package mapping compiles a job's types, filters, fields and totals, and applies them to records.
package mapping

import (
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
type Program struct{}

// Compile checks and compiles everything in j that is an expression or a type.
// Its errors are *job.Error. A source without columns (an empty file) fits any mapping.
func Compile(j *job.Job, source record.Schema, run Run) (*Program, error) { panic("unwritten") }

// Schema describes the rows that a target gets. Targets are numbered as in the job.
func (p *Program) Schema(target int) record.Schema { panic("unwritten") }

// Explodes reports whether a record may become several rows for a target.
func (p *Program) Explodes(target int) bool { panic("unwritten") }

// NewMapper returns a mapper for one goroutine.
func (p *Program) NewMapper() *Mapper { panic("unwritten") }

// Totals are the exact, partial values of a job's totals, in a form that can be stored.
type Totals map[string]string

// Merge adds the totals of later records to those of earlier ones. Either may be nil.
func (p *Program) Merge(earlier, later Totals) (Totals, error) { panic("unwritten") }

// Final returns every total as the report shows it.
func (p *Program) Final(totals Totals) map[string]string { panic("unwritten") }

// Tally is what `expect` can read, beside totals and variables.
type Tally struct {
	Read, Chunks int64
	Targets      []TargetTally
	Totals       Totals
}

// TargetTally counts one target's source records.
type TargetTally struct{ Written, Filtered, Rejected int64 }

// Expect returns an error that names the first condition that does not hold, and its values.
func (p *Program) Expect(t Tally) error { panic("unwritten") }

// Mapper applies a program to batches.
type Mapper struct{}

// StartChunk gives the next records a fresh copy of the variables. It must be cheap: a chunk may be one record.
func (m *Mapper) StartChunk(number int64, thread int) { panic("unwritten") }

// Map maps a batch of one chunk. It leaves the batch as it is, and its result is valid until the next call.
func (m *Mapper) Map(source *record.Batch) *Result { panic("unwritten") }

// TakeTotals returns the totals of the records mapped since the last call.
func (m *Mapper) TakeTotals() Totals { panic("unwritten") }

// Variables returns the chunk's `variables` as an object, valid until the next call of Map or StartChunk.
func (m *Mapper) Variables() record.Value { panic("unwritten") }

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

// Settle decides, from a sample of a file's text, how the file spells its typed columns.
// What given sets stands. Where two readings fit, the error names the setting to add.
// The delimiter is 0 unless the file is CSV.
func Settle(types job.Named[job.Type], schema record.Schema, sample *record.Batch, given record.Spelling, delimiter rune) (record.Spelling, error) {
	panic("unwritten")
}
