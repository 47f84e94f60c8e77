package app

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"tranche/internal/job"
	"tranche/internal/run"
)

// Resumption is what a resume may decide.
type Resumption struct {
	InDoubt string
	Force   bool
	Threads int
}

// Resumed returns a stopped run as it should go on under the job's current settings, or why it cannot.
func (a *App) Resumed(ctx context.Context, j *job.Job, r run.Record, how Resumption) (run.Record, error) {
	if r.State == run.Succeeded {
		return r, job.Errorf(0, "run %s has succeeded, so there is nothing to resume", r.ID)
	}
	if a.Going(r) {
		return r, job.Errorf(0, "run %s is still going: wait for it, or cancel it first", r.ID)
	}
	was := strings.Split(r.Fingerprint, "-")
	for i, now := range strings.Split(fingerprint(j), "-") {
		if i < len(was) && now != was[i] {
			return r, job.Errorf(0, "the job's %s has changed since run %s began: change it back to resume, or start a new run", fingerprinted[i], r.ID)
		}
	}
	last, err := run.LastSuccess(ctx, a.Store)
	if err != nil {
		return r, err
	}
	if last.Started.After(r.Started) && r.RetryOf == "" {
		if !how.Force {
			return r, job.Errorf(0, "run %s has succeeded since, and resuming %s could replace its newer data: add --force to do so anyway", last.Run, r.ID)
		}
		r.Order = time.Now().UTC()
	}
	r.InDoubt, r.Threads = how.InDoubt, cmp.Or(how.Threads, j.Chunking.Threads, r.Threads)
	if r.RetryOf != "" {
		return r, nil
	}
	report, err := a.Report(ctx, r)
	if allowed := run.RejectsAllowed(j.Errors.MaxRejects, report.Read); err == nil && report.Rejects > allowed &&
		report.Pending() > 0 && j.Errors.MaxRejects.Percent == 0 {
		return r, job.Errorf(0, "run %s has %d rejects, and errors.max_rejects allows %d: raise it to resume, or correct the source and start a new run", r.ID, report.Rejects, allowed)
	}
	return r, err
}

// Find returns the run that id names or begins. With "", it is the latest that skip does not pass over.
func (a *App) Find(ctx context.Context, id string, skip func(run.Record) bool) (run.Record, error) {
	ids, err := run.IDs(ctx, a.Store)
	if err != nil {
		return run.Record{}, err
	}
	ids = slices.DeleteFunc(ids, func(other run.ID) bool { return !strings.HasPrefix(string(other), id) })
	if id != "" && len(ids) > 1 && !slices.Contains(ids, run.ID(id)) {
		return run.Record{}, job.Errorf(0, "%d runs begin with %s: give more of the id", len(ids), id)
	}
	for _, other := range ids {
		r, err := run.LoadRecord(ctx, a.Store, other)
		if !errors.Is(err, run.ErrNotFound) && (err != nil || id != "" || skip == nil || !skip(r)) {
			return r, err
		}
	}
	if id != "" {
		return run.Record{}, job.Errorf(0, "this job has no run %s: `tranche runs` lists them", id)
	}
	return run.Record{}, job.Errorf(0, "this job has not been run yet")
}
