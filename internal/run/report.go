package run

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"
)

// Splitting is the splitter's progress.
type Splitting struct {
	Lease Lease `json:"lease"`
	// Sent is the number of manifests that are known to have been queued in SentIn, an epoch.
	Sent   int  `json:"sent"`
	SentIn int  `json:"sent_in"`
	Done   bool `json:"done,omitempty"`
	// Batch holds manifests that are being stored side by side, so that a retry stores the same.
	Batch []Manifest `json:"batch,omitempty"`
	// Ranges is the last range that has been queued in SentIn, and Chained the last whose hops have been read.
	Ranges  int `json:"ranges,omitempty"`
	Chained int `json:"chained,omitempty"`
	// Surveyed is the time that workers spent on the chained ranges.
	Surveyed time.Duration `json:"surveyed,omitempty"`
}

// Combined is the combiner's progress.
type Combined struct {
	Lease Lease `json:"lease"`
	Folding
	// Loaded is the tally with what the stages refused while loading, and Refused those rejects.
	Loaded  *Tally `json:"loaded,omitempty"`
	Refused Tape   `json:"refused,omitempty"`
	// Published is what each target said once it was committed.
	Published []Published `json:"published,omitempty"`
	// Closed is the last epoch whose end has been reported.
	Closed int `json:"closed,omitempty"`
}

// Folding is the sum of the first manifests, in one epoch.
type Folding struct {
	Epoch     int   `json:"epoch"`
	Manifests int   `json:"manifests"`
	Complete  bool  `json:"complete,omitempty"` // the last manifest is among them
	Tally     Tally `json:"tally"`
	// Final holds the job's totals, once Complete.
	Final map[string]string `json:"final,omitempty"`
	// Resent counts, by target, the manifests whose repeated keys have been sent again.
	Resent   map[int]int `json:"resent,omitempty"`
	Bundling Bundling    `json:"bundling,omitzero"`
	// Folds counts how often the cursor has been stored.
	Folds int `json:"folds,omitempty"`
	// Written is the bytes of the parts.
	Written int64 `json:"written,omitempty"`
	// Attempts and Busy add up the workers' leases.
	Attempts int           `json:"attempts"`
	Busy     time.Duration `json:"busy"`
}

// Report is a run as users see it.
type Report struct {
	Run   ID     `json:"run"`
	Job   string `json:"job"`
	State State  `json:"state"`
	Error string `json:"error,omitempty"`
	Cause Cause  `json:"cause,omitempty"`

	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	RetryOf ID        `json:"retry_of,omitempty"`
	// ChunkSize is 0 for `chunking: off`.
	ChunkSize int64 `json:"chunk_size"`
	Threads   int   `json:"threads"`

	// Read counts the records that the splitter has found, which are all of them if ReadAll.
	Read    int64                   `json:"read"`
	ReadAll bool                    `json:"read_all"`
	Chunks  int64                   `json:"chunks"`
	Rejects int64                   `json:"rejects"`
	Targets map[string]TargetReport `json:"targets"`
	Totals  map[string]string       `json:"totals,omitempty"`
	// Variables are those of the first chunk.
	Variables    json.RawMessage `json:"variables,omitempty"`
	FailedChunks []Failure       `json:"failed_chunks,omitempty"`
	Sources      []SourceReport  `json:"sources,omitempty"`
	Cost         *Cost           `json:"estimated_cost,omitempty"`

	// TargetOrder lists the targets as the job does, and Expected estimates the source's records.
	TargetOrder []string `json:"-"`
	Expected    int64    `json:"-"`
	FirstReject string   `json:"-"`
}

// Pending is the most records that any target is still waiting for.
func (r Report) Pending() (most int64) {
	for _, t := range r.Targets {
		most = max(most, t.Pending)
	}
	return most
}

// TargetReport accounts for every record read.
type TargetReport struct {
	Written  int64 `json:"written"`
	Filtered int64 `json:"filtered"`
	Rejected int64 `json:"rejected"`
	InDoubt  int64 `json:"in_doubt"`
	Pending  int64 `json:"pending"`
	// Staged says that the written records wait in the run's state, and nothing has been published.
	Staged bool `json:"staged,omitempty"`
	// Rows is given where it differs from Written.
	Rows         int64 `json:"rows,omitempty"`
	Skipped      int64 `json:"skipped,omitempty"`
	RepeatedKeys int64 `json:"repeated_keys,omitempty"`
	Published
}

// SourceReport says how one input was read.
type SourceReport struct {
	Name    string            `json:"name"`
	Settled map[string]string `json:"settled,omitempty"`
}

// Report reads how far a run has come.
func (e *Env) Report(ctx context.Context, r Record) (Report, error) {
	report := Report{Run: r.ID, Job: r.Name, State: r.State, Error: r.Error, Cause: r.Cause, Started: r.Started, Ended: r.Ended, RetryOf: r.RetryOf,
		ChunkSize: r.ChunkSize % WholeSource, Threads: r.Threads, Targets: map[string]TargetReport{}, TargetOrder: r.Targets}
	going := e.Going(r)
	if !going && !r.State.Ended() {
		report.State, report.Error = Failed, "its process ended before the run did"
	}
	cell, err := LoadCell[Combined](ctx, e.Store, r.ID.Key(CombineName))
	if err != nil {
		return report, err
	}
	combined := cell.Value
	if combined.Epoch != r.Epoch {
		combined = Combined{}
	}
	tally := Tally{Counts: make([]Counts, len(r.Targets))}
	if combined.Loaded != nil && combined.Complete {
		tally.Add(*combined.Loaded)
	} else {
		tally.Add(combined.Tally)
	}
	report.Read, report.ReadAll = tally.Read, combined.Complete
	if !combined.Complete {
		if err := e.addUnfolded(ctx, r, combined.Manifests+1, going, &tally, &report); err != nil {
			return report, err
		}
	}
	report.Chunks = (report.Read + r.ChunkSize - 1) / r.ChunkSize
	report.Rejects, report.FirstReject, report.FailedChunks = tally.Rejected, tally.FirstReject, tally.Failures
	report.Totals, report.Variables = combined.Final, tally.Variables
	for i, c := range tally.Counts {
		t := TargetReport{Written: c.Written, Filtered: c.Filtered, Rejected: c.Rejected, InDoubt: c.InDoubt,
			Pending: report.Read - c.Settled(), Skipped: c.Skipped, RepeatedKeys: c.Repeats}
		t.Staged = !r.Committing && slices.Contains(r.Staged, r.Targets[i])
		if c.Rows != c.Written {
			t.Rows = c.Rows
		}
		if i < len(combined.Published) {
			t.Published = combined.Published[i]
		}
		report.Targets[r.Targets[i]] = t
	}
	if report.Cost, err = e.cost(ctx, r, cell.Value); err != nil {
		return report, err
	}
	return report, report.addSources(ctx, e.Store)
}

// addUnfolded adds the checkpoints that the combiner has not reached. It reads the splitter's
// count after them, so that no record is settled before it is read.
func (e *Env) addUnfolded(ctx context.Context, r Record, first int, going bool, tally *Tally, report *Report) error {
	err := eachCheckpoint(ctx, e.Store, r.ID, first, func(c Checkpoint) error {
		if c.Lease.Epoch != r.Epoch {
			c.Failures = nil
		}
		for i, progress := range c.Progress {
			for _, doubt := range progress.abandoned(going) {
				c.Counts[i].InDoubt += doubt.Records.Len()
			}
		}
		tally.Add(c.Tally)
		return nil
	})
	if err != nil {
		return err
	}
	manifests, err := e.Store.List(ctx, r.ID.Key("manifests/"), false)
	if err != nil || len(manifests) == 0 {
		return err
	}
	last, err := load[Manifest](ctx, e.Store, manifests[len(manifests)-1].Key)
	report.Read, report.ReadAll = last.Span.Last, last.Last
	return err
}

func (r *Report) addSources(ctx context.Context, store Store) error {
	pin, err := LoadPin(ctx, store, r.Run)
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	r.Expected = pin.Records
	for _, input := range pin.Inputs {
		r.Sources = append(r.Sources, SourceReport{input.Name, input.Settled})
	}
	return err
}

// eachCheckpoint visits the checkpoints that exist, in order, from a manifest on.
func eachCheckpoint(ctx context.Context, store Store, id ID, first int, visit func(Checkpoint) error) error {
	objects, err := store.List(ctx, id.Key("checkpoints/"), false)
	if err != nil {
		return err
	}
	firstKey := id.CheckpointKey(first)
	objects = slices.DeleteFunc(objects, func(o Object) bool { return o.Key < firstKey })
	for some := range slices.Chunk(objects, 4*readsAtOnce) {
		checkpoints, err := LoadAll[Checkpoint](ctx, store, len(some), func(i int) string { return some[i].Key })
		if err != nil {
			return err
		}
		for _, c := range checkpoints {
			if err := visit(c); err != nil {
				return err
			}
		}
	}
	return nil
}
