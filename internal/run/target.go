package run

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"tranche/internal/job"
	"tranche/internal/record"
)

// Target is where one run's rows go. Every target is also a Stage or a Sink.
// It is made for one schema, connects only when it must, and is safe for concurrent use.
type Target interface {
	Traits() Traits
	// Check tests the connection and the columns, and writes nothing.
	Check(ctx context.Context) error
	// Preview shows the text, request or statement that rows would become, without secrets.
	Preview(ctx context.Context, rows *record.Batch) (string, error)
	// SetUp makes what is missing, such as a table, before the first write. It may be called again.
	SetUp(ctx context.Context) error
	// Prepare does all the work of publishing that can still be undone. After a crash it is called
	// again, maybe after Commit, and must then give the same receipt and publish nothing twice.
	Prepare(ctx context.Context, load Load) (Prepared, error)
}

// Traits is what the steps need to know about a target.
type Traits struct {
	// Shared: others write here too, as in a database or a service. Such targets commit before files do.
	Shared bool
	// Repeatable: a new run of the same records leaves no duplicates, as with an upsert.
	Repeatable bool
	// Placed: a Stage whose writers take turns to put small parts straight into the output.
	Placed bool
	// Key lists the columns by which a later row replaces an earlier one in a Sink.
	Key []int
	// Batch is the most rows in one call, or 0 if the target makes no calls or takes a whole chunk.
	Batch int
}

// Stage is a target whose rows wait in parts until the totals are checked.
type Stage interface {
	Target
	// Writer starts one attempt at a manifest.
	Writer(ctx context.Context, scratch Scratch) StageWriter
}

// StageWriter turns rows into parts, for one goroutine.
type StageWriter interface {
	// Write takes rows of one chunk, which are valid only during the call. If it refuses a row,
	// it writes no row of that record. Vars is mapping.Output.Vars. The rows have their Origin.
	Write(chunk Chunk, rows, vars *record.Batch) (Receipt, error)
	// Cut commits and returns the parts written since the last cut, which are of the source records
	// in span. It is called between chunks.
	Cut(span Span) ([]Part, error)
	// Discard drops what was written since the last cut, and ends the writer.
	Discard()
}

// Follower is a Stage that can start on its parts while later ones are being written.
type Follower interface {
	// Follow is given each manifest's parts in order, in a process that stays for the whole run.
	// It is only a head start: Prepare still gets all parts, and must not rely on it.
	Follow(ctx context.Context, state Store, manifest Span, parts []Part)
}

// Sink is a target that is written while chunks run.
type Sink interface {
	Target
	// Deliver starts a chunk. Ends are reported to the journal.
	Deliver(ctx context.Context, chunk Chunk, journal Journal) Delivery
}

// Delivery sends one chunk, or what a target still lacks of it. Write and Finish may return
// a *Later. Any other error means that the chunk has failed here, after the sink's own retries.
type Delivery interface {
	// Write takes rows, which are valid only during the call. It should not wait for a call
	// that it starts, since the chunk's other targets are waiting for their turn.
	Write(rows *record.Batch) error
	// Finish sends the rest and waits. It is called at once for all of a chunk's targets.
	Finish() error
	// Abandon is called in place of Finish. It sends no more, and waits for the calls in flight.
	Abandon()
}

// Journal keeps a sink's progress in the manifest's checkpoint. It is safe for concurrent use.
type Journal interface {
	// Begin comes before a call. It returns a *Later if the call could outlive the attempt.
	// Unless the call is repeatable, its mark is stored before Begin returns: if no End follows,
	// its records are in doubt. Beginning a call again replaces its mark.
	Begin(call Call) error
	// End follows each Begin that succeeded, also where nothing was sent.
	End(call Call, outcome Outcome)
	// Token returns the token of a call that began at this record and never ended, or "".
	Token(first int64) string
	// Retried counts a retry in the chunk's log entry.
	Retried(cause error)
}

// Call is one write of whole records, with any retries and halves that it takes.
type Call struct {
	// Span runs from the call's first record to its last. Calls of one target do not overlap.
	Span Span
	// Records lists the source record of each row. A repeatable call may leave it out.
	Records []int64
	// Timeout is the longest that the next request may take.
	Timeout time.Duration
	// Repeatable: sending it again is harmless.
	Repeatable bool
	// Token lets the next attempt ask what became of the call, as a bulk job's id does.
	// With one, an unended call is delivered again and not held in doubt.
	Token string
}

// Outcome is what became of a call. The zero Outcome leaves all its records to be sent again.
type Outcome struct {
	Receipt
	// Doubts are records that may or may not have been applied.
	Doubts []Refusal
	// Unsent are records that were not applied and are still to be sent.
	Unsent []int64
	// Results is kept for Load.Results.
	Results []byte
}

// Receipt is a target's own count of what it was given.
type Receipt struct {
	Records int64 // source records written whole
	Rows    int64 // their rows
	Refused []Refusal
	Repeats int64 // rows whose key occurred again later
}

// Refusal is a source record that a target did not take.
type Refusal struct {
	Record int64  `json:"record"`
	Rows   int64  `json:"rows"` // all the rows that the record had become
	Reason string `json:"reason"`
}

// Chunk identifies a chunk.
type Chunk struct {
	Number int64 // from 1
	Span   Span  // its source records
	// Again marks records that were delivered before, and are now sent in source order to leave each
	// repeated key with its last value. They must be applied, whatever a ledger or a key says.
	Again bool
}

// Part is a stored run of a Stage's rows.
type Part struct {
	Key     string `json:"key"`
	Offset  int64  `json:"offset,omitempty"`
	Length  int64  `json:"length"`
	Records int64  `json:"records,omitempty"`
	Rows    int64  `json:"rows,omitempty"`
	// Detail is the target's own, and small.
	Detail []byte `json:"detail,omitempty"`
}

// Load is all that a run has for one target.
type Load struct {
	State Store
	// Parts are a Stage's parts in source order.
	Parts []Part
	// Bundled is what workers have made of a Bundler's tasks, in order.
	Bundled []Part
	// Results streams a Sink's Outcome.Results, manifest by manifest.
	Results io.Reader
	// MaxRefused is how many records may be refused before the run is sure to fail.
	MaxRefused int64
	// Order ranks runs: output is never replaced by that of a run with an earlier Order.
	Order time.Time
}

// Prepared is a load that waits only to be made visible.
type Prepared interface {
	// Receipt counts a Stage's rows again, as they reached the file or database.
	Receipt() Receipt
	Commit(ctx context.Context) (Published, error)
	// Discard undoes the load. After Commit it does nothing.
	Discard()
}

// Published is what the report says about a committed load.
type Published struct {
	Files []string `json:"files,omitempty"`
	Notes []string `json:"notes,omitempty"`
}

// InTarget says which target an error is about, unless it is a mistake in the job, which says so itself.
func InTarget(name string, err error) error {
	if _, mistake := errors.AsType[*job.Error](err); mistake || err == nil {
		return err
	}
	return fmt.Errorf("target %s: %w", name, err)
}
