package run

import (
	"context"
	"encoding/json"
	"slices"

	"golang.org/x/sync/errgroup"

	"tranche/internal/mapping"
)

// Checkpoint is all that has been done for one manifest.
type Checkpoint struct {
	Lease Lease `json:"lease"`
	// Passed is the epoch in which an attempt last reached the manifest's end.
	Passed int `json:"passed,omitempty"`
	Tally
	Progress []Progress `json:"progress"` // by target
	Rejects  Tape       `json:"rejects,omitempty"`
	Log      Tape       `json:"log,omitempty"`
	Logged   int64      `json:"logged,omitempty"` // the last chunk in Log
}

// Tally is what adds up over chunks and manifests.
type Tally struct {
	// Read counts the records that have been mapped and staged, in whole chunks.
	Read   int64 `json:"read"`
	Chunks int64 `json:"chunks"`
	// Rejected counts reject entries: a record that two targets refuse has two.
	Rejected    int64           `json:"rejected,omitempty"`
	FirstReject string          `json:"first_reject,omitempty"`
	Totals      mapping.Totals  `json:"totals,omitempty"`
	Variables   json.RawMessage `json:"variables,omitempty"` // of the run's first chunk
	Counts      []Counts        `json:"counts"`              // by target
	// Failures are the chunks that failed in the current epoch.
	Failures []Failure `json:"failures,omitempty"`
}

// Counts accounts for one target's source records.
type Counts struct {
	Written  int64 `json:"written"`
	Filtered int64 `json:"filtered"`
	Rejected int64 `json:"rejected"`
	InDoubt  int64 `json:"in_doubt"`
	// Skipped are the records in doubt that the user chose not to send again.
	Skipped int64 `json:"skipped,omitempty"`
	// The mapping made Mapped rows. The target took Rows; Unwritten are refused or in doubt.
	Mapped    int64 `json:"mapped"`
	Rows      int64 `json:"rows"`
	Unwritten int64 `json:"unwritten,omitempty"`
	Repeats   int64 `json:"repeats,omitempty"`
}

// Settled is the number of records that are no longer pending.
func (c Counts) Settled() int64 { return c.Written + c.Filtered + c.Rejected + c.InDoubt }

// Add adds other counts.
func (c *Counts) Add(other Counts) {
	c.Written += other.Written
	c.Filtered += other.Filtered
	c.Rejected += other.Rejected
	c.InDoubt += other.InDoubt
	c.Skipped += other.Skipped
	c.Mapped += other.Mapped
	c.Rows += other.Rows
	c.Unwritten += other.Unwritten
	c.Repeats += other.Repeats
}

// Counts returns a receipt as counts.
func (r Receipt) Counts() Counts {
	c := Counts{Written: r.Records, Rows: r.Rows, Rejected: int64(len(r.Refused)), Repeats: r.Repeats}
	for _, refusal := range r.Refused {
		c.Unwritten += refusal.Rows
	}
	return c
}

// Add adds the tally of later records, but for its totals, which only the program can merge.
func (t *Tally) Add(later Tally) {
	t.Read += later.Read
	t.Chunks += later.Chunks
	t.Rejected += later.Rejected
	if t.FirstReject == "" {
		t.FirstReject = later.FirstReject
	}
	if t.Variables == nil {
		t.Variables = later.Variables
	}
	if t.Counts == nil {
		t.Counts = make([]Counts, len(later.Counts))
	}
	for i, counts := range later.Counts {
		t.Counts[i].Add(counts)
	}
	t.Failures = append(t.Failures, later.Failures...)
}

// Merge is Add with the totals.
func (t *Tally) Merge(later Tally, program *mapping.Program) error {
	totals, err := program.Merge(t.Totals, later.Totals)
	if err == nil {
		t.Add(later)
		t.Totals = totals
	}
	return err
}

// Failure is a chunk that a target did not get whole, after its retries.
type Failure struct {
	Chunk  int64  `json:"chunk"`
	Span   Span   `json:"records"`
	Target string `json:"target"`
	Error  string `json:"error"`
}

// Progress is one target's share of a checkpoint.
type Progress struct {
	// Parts are a Stage's. The other fields are a Sink's.
	Parts []Part `json:"parts,omitempty"`

	Todo    Spans    `json:"todo,omitempty"`
	Flights []Flight `json:"flights,omitempty"`
	Doubts  []Doubt  `json:"doubts,omitempty"`
	// Unfiled are counted refusals whose source records are yet to be looked up for Rejects.
	Unfiled []Refusal `json:"unfiled,omitempty"`
	Results Tape      `json:"results,omitempty"`
	Keys    []KeyFile `json:"keys,omitempty"`
}

// Flight is the mark of a call that has begun and not ended.
type Flight struct {
	Records Spans  `json:"records"`
	First   int64  `json:"first"`
	Rows    int64  `json:"rows"`
	Epoch   int    `json:"epoch"`
	Token   string `json:"token,omitempty"`
}

// Doubt is records that a target may or may not have applied.
type Doubt struct {
	Records Spans  `json:"records"`
	Rows    int64  `json:"rows"`
	Reason  string `json:"reason"`
	Epoch   int    `json:"epoch"`
	Skipped bool   `json:"skipped,omitempty"`
	// Listing holds the records as rejects are written, once they have been looked up.
	Listing Tape `json:"listing,omitempty"`
}

// Finished reports whether workers have no more to do for the manifest in an epoch.
func (c *Checkpoint) Finished(epoch int) bool {
	return c.Passed == epoch || c.Passed > 0 && !slices.ContainsFunc(c.Progress, func(p Progress) bool {
		return len(p.Todo)+len(p.Unfiled) > 0 || slices.ContainsFunc(p.Doubts, func(d Doubt) bool { return !d.Skipped })
	})
}

// readsAtOnce hides the wait for each small object.
const readsAtOnce = 64

// LoadCheckpoints reads the checkpoints of count manifests, from first on. A missing one is zero.
func LoadCheckpoints(ctx context.Context, store Store, id ID, first, count int) ([]Checkpoint, error) {
	return LoadAll[Checkpoint](ctx, store, count, func(i int) string { return id.CheckpointKey(first + i) })
}

// LoadRecords reads the records of some runs. A missing one is zero.
func LoadRecords(ctx context.Context, store Store, ids []ID) ([]Record, error) {
	return LoadAll[Record](ctx, store, len(ids), func(i int) string { return ids[i].Key(RecordName) })
}

// LoadAll reads many objects at once. A missing one is zero.
func LoadAll[T any](ctx context.Context, store Store, count int, key func(i int) string) ([]T, error) {
	values := make([]T, count)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readsAtOnce)
	for i := range values {
		group.Go(func() error {
			c, err := LoadCell[T](ctx, store, key(i))
			if err == nil {
				values[i] = c.Value
			}
			return err
		})
	}
	return values, group.Wait()
}
