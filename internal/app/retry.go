package app

import (
	"context"
	"io"

	"tranche/internal/connector/rejects"
	"tranche/internal/job"
	"tranche/internal/run"
)

// NewRetry stores the corrected rejects that are still lacking, and returns the run that will send them.
func (a *App) NewRetry(ctx context.Context, j *job.Job, corrected io.Reader, fresh bool) (run.Record, rejects.Intake, error) {
	r, err := a.NewRun(j, Request{Fresh: fresh, ChunkSize: 1})
	if err != nil {
		return r, rejects.Intake{}, err
	}
	intake, err := rejects.TakeIn(ctx, a.Env, r, corrected, j.Limits.OrDefaults())
	first := intake.Of
	// One thread keeps the order of repeated keys without sending anything twice.
	r.RetryOf, r.Source, r.Triggered, r.Set, r.ChunkSize, r.Threads = first.ID, first.Source, first.Triggered, first.Set, first.ChunkSize, 1
	return r, intake, err
}
