package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"tranche/internal/job"
	"tranche/internal/queue/memory"
	"tranche/internal/run"
	"tranche/internal/store/disk"
)

// Local runs a job in this process, with its state in .tranche beside the job file.
type Local struct {
	*App
	dir   string
	queue memory.Queue
}

// NewLocal returns a job's local runtime. The caller closes it.
func NewLocal(j *job.Job) *Local {
	l := &Local{dir: filepath.Join(filepath.Dir(j.Path), ".tranche", j.Name)}
	env := run.Env{Store: disk.New(l.dir), Queue: &l.queue, Alive: l.alive, Resident: true, ManifestBytes: 1 << 20, CheckpointEvery: time.Second}
	l.App = New(env, func(context.Context, run.Record) (*job.Job, error) { return j, nil })
	return l
}

// lockOf returns the file that a run's process holds. The system lets go of it if the process is killed.
func (l *Local) lockOf(id run.ID) string { return filepath.Join(l.dir, id.Key("process.lock")) }

func (l *Local) alive(id run.ID) bool {
	lock := flock.New(l.lockOf(id), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// Run checks a new run, so that a bad job leaves nothing behind, and takes it to its end.
// When interrupt is done, the run is cancelled in good order.
func (l *Local) Run(ctx, interrupt context.Context, r run.Record) error {
	plan, err := l.Inspect(interrupt, r)
	if err == nil {
		err = l.CheckBeforeWriting(interrupt, r, plan)
	}
	if err != nil {
		return err
	}
	return l.drive(ctx, interrupt, r, func(ctx context.Context, r run.Record) (run.Record, error) {
		// A run that waits for its turn is pinned after the wait, when the mark has moved.
		if !r.TakesTurns {
			if err := run.NewCell(l.Store, r.ID.Key(run.PinName), plan.Pin).Save(ctx); err != nil {
				return r, err
			}
		}
		return l.Start(ctx, r)
	})
}

// Continue takes a run that Resumed returned to its end.
func (l *Local) Continue(ctx, interrupt context.Context, r run.Record) error {
	return l.drive(ctx, interrupt, r, l.Resume)
}

func (l *Local) drive(ctx, interrupt context.Context, r run.Record, begin func(context.Context, run.Record) (run.Record, error)) error {
	if err := os.MkdirAll(l.dir, 0o700); err != nil { // Rejects and spools hold users' records.
		return err
	}
	if err := os.MkdirAll(filepath.Dir(l.lockOf(r.ID)), 0o777); err != nil {
		return err
	}
	lock := flock.New(l.lockOf(r.ID))
	defer lock.Close()
	patience, giveUp := context.WithTimeout(ctx, time.Second) // A status command may be looking at the lock.
	defer giveUp()
	if _, err := lock.TryLockContext(patience, 20*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return job.Errorf(0, "another process is still working on run %s", r.ID)
	} else if err != nil {
		return err
	}
	began := time.Now()
	r, err := begin(ctx, r)
	if err != nil {
		return err
	}
	// A manifest costs about as many syncs as the start did, so it must be larger on a disk that is slow at them.
	l.PlacedBytes = max(8<<20, time.Since(began).Milliseconds()<<20)
	defer l.Close()
	return l.serve(ctx, interrupt, r)
}

// errEnded is why the steps stop when nothing has gone wrong with the runner itself.
var errEnded = errors.New("the run has ended")

// serve runs the three steps until the run has ended and the calls in flight have returned.
func (l *Local) serve(ctx, interrupt context.Context, r run.Record) error {
	stopping, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	// The combiner stays until it has reported the end. The others pause as soon as there is one.
	working, endWork := context.WithCancel(stopping)
	defer endWork()
	l.OnEnd = func(context.Context, run.Report) error { stop(errEnded); return nil }

	var group sync.WaitGroup
	serve := func(ctx, until context.Context, step run.Step, threads int) {
		group.Go(func() {
			l.queue.Serve(run.WithPause(ctx, working), until, step, threads, patient(l.Handler(step), stop))
		})
	}
	serve(working, working, run.Split, 1) // It only reads, so it can be cut off.
	serve(ctx, working, run.Work, r.Threads)
	serve(ctx, stopping, run.Combine, 1)
	if l.watch(stopping, interrupt, r) {
		endWork()
		_ = l.queue.Send(ctx, r.Message(run.Combine, 0))
	}
	group.Wait()
	if cause := context.Cause(stopping); !errors.Is(cause, errEnded) {
		return cause
	}
	return nil
}

// watch reports whether the run was seen to end before ctx did. Another process may cancel it.
func (l *Local) watch(ctx, interrupt context.Context, r run.Record) bool {
	tick, interrupted := time.NewTicker(200*time.Millisecond), interrupt.Done()
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return false
		case <-interrupted:
			interrupted = nil
			_ = l.Cancel(ctx, r, "interrupted") // If it is publishing, it had better finish.
		case <-tick.C:
		}
		if now, err := run.LoadRecord(ctx, l.Store, r.ID); err == nil && now.State.Ended() {
			return true
		}
	}
}

// patient stops the runner if a step can neither do its work nor fail the run, as on a full disk.
func patient(handle run.Handler, stop context.CancelCauseFunc) run.Handler {
	const tries = 20
	var failures sync.Map
	return func(ctx context.Context, message run.Message) error {
		err := handle(ctx, message)
		if err == nil || run.IsLater(err) || ctx.Err() != nil {
			return err
		}
		before, _ := failures.LoadOrStore(message, 0)
		if failures.Store(message, before.(int)+1); !run.IsTransient(err) || before.(int) >= tries {
			stop(fmt.Errorf("run %s stopped: %w", message.Run, err))
		}
		return err
	}
}

// Prune removes all but the newest runs, and returns those that it removed.
// It leaves runs that are going and, unless told otherwise, those that can be resumed.
func (l *Local) Prune(ctx context.Context, keep int, unfinishedToo bool) (removed []run.ID, resumable int, err error) {
	ids, err := run.IDs(ctx, l.Store)
	if err != nil {
		return nil, 0, err
	}
	for _, id := range ids[min(max(keep, 0), len(ids)):] {
		r, err := run.LoadRecord(ctx, l.Store, id)
		switch {
		case err != nil && !errors.Is(err, run.ErrNotFound):
			return removed, resumable, err
		case l.alive(id):
		case err == nil && r.State != run.Succeeded && !unfinishedToo:
			resumable++
		default:
			// The record goes first, so that a run is never seen half removed.
			if err := errors.Join(l.Store.Delete(ctx, id.Key(run.RecordName)), os.RemoveAll(filepath.Join(l.dir, id.Key("")))); err != nil {
				return removed, resumable, err
			}
			removed = append(removed, id)
		}
	}
	return removed, resumable, nil
}
