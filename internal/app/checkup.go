package app

import (
	"cmp"
	"context"

	"tranche/internal/job"
	"tranche/internal/record"
	"tranche/internal/run"
)

// Checkup is what a new run would read and do.
type Checkup struct {
	Sources []run.SourceReport `json:"sources"`
	Columns []record.Column    `json:"columns"`
	// Records and Chunks are estimates, and 0 if the source does not tell its size.
	Records int64 `json:"estimated_records"`
	Chunks  int64 `json:"estimated_chunks"`
	// ChunkSize is 0 for `chunking: off`.
	ChunkSize int64           `json:"chunk_size"`
	Threads   int             `json:"threads"`
	Targets   []TargetCheckup `json:"targets"`
}

// TargetCheckup is the result of testing one target.
type TargetCheckup struct {
	Name    string          `json:"name"`
	Kind    string          `json:"kind"`
	Columns []record.Column `json:"columns"`
	// Live says that the target is written while chunks run, and not whole at the end.
	Live bool `json:"live"`
	// Batch is the most rows in one call to a live target, or 0 for a whole chunk.
	Batch int64 `json:"batch,omitempty"`
	// Calls estimates a live target's calls, if each record becomes one row.
	Calls int64  `json:"estimated_calls,omitempty"`
	Error string `json:"error,omitempty"`
}

// Check tests all of a new run's targets, and writes nothing. If only targets fail, it returns both
// the checkup and the first of their errors.
func (a *App) Check(ctx context.Context, j *job.Job, r run.Record) (*Checkup, error) {
	plan, err := a.Inspect(ctx, r)
	if err != nil {
		return nil, err
	}
	records := plan.Pin.Records
	c := &Checkup{Sources: sourcesOf(plan.Pin), Columns: declaredColumns(j, plan.Pin.Schema),
		Records: records, Chunks: divideUp(records, r.ChunkSize), ChunkSize: r.ChunkSize % run.WholeSource, Threads: r.Threads}
	var failures []error
	for i, target := range plan.Targets {
		t := TargetCheckup{Name: r.Targets[i], Kind: j.Targets[i].Value.Kind(), Columns: plan.Program.Schema(i).Columns}
		if _, t.Live = target.(run.Sink); t.Live {
			t.Batch = int64(target.Traits().Batch)
			size := cmp.Or(t.Batch, r.ChunkSize) // No call spans two chunks.
			t.Calls = records/r.ChunkSize*divideUp(r.ChunkSize, size) + divideUp(records%r.ChunkSize, size)
		}
		if err := target.Check(ctx); err != nil {
			t.Error, failures = a.Redact(err.Error()), append(failures, run.InTarget(t.Name, err))
		}
		c.Targets = append(c.Targets, t)
	}
	return c, cmp.Or(failures...)
}

func divideUp(n, by int64) int64 { return (n + by - 1) / by }

func sourcesOf(pin *run.Pin) []run.SourceReport {
	sources := make([]run.SourceReport, len(pin.Inputs))
	for i, input := range pin.Inputs {
		sources[i] = run.SourceReport{Name: input.Name, Settled: input.Settled}
	}
	return sources
}

// declaredColumns returns a source's columns with the types that the job gives them.
func declaredColumns(j *job.Job, schema record.Schema) []record.Column {
	columns := append([]record.Column{}, schema.Columns...)
	for _, t := range j.Source.Types {
		if i := schema.Find(t.Name); i >= 0 {
			columns[i].Kind = t.Value.Kind
		}
	}
	return columns
}
