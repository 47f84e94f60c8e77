package work

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"tranche/internal/run"
)

// book is a manifest's checkpoint while an attempt holds it. It may be saved at any moment.
// Within a chunk, sinks change it from their own goroutines, under the lock.
type book struct {
	*run.Checkpoint
	ctx      context.Context
	env      *run.Env
	run      run.Record
	plan     *run.Plan
	manifest run.Manifest
	kept     run.Scratch
	interval time.Duration

	mu      lock
	cell    *run.Cell[run.Checkpoint]
	checked time.Time // when the run was last seen to be going

	// trailing follows behind the attempt's own reader, to look up what sinks refuse.
	trailing *run.Records
}

// lock is a mutex that may be held across a store's call even in virtual time, which a sync.Mutex would stop.
type lock chan struct{}

func (l lock) Lock()   { l <- struct{}{} }
func (l lock) Unlock() { <-l }

func openBook(ctx context.Context, env *run.Env, r run.Record, plan *run.Plan, m run.Manifest, cell *run.Cell[run.Checkpoint]) *book {
	b := &book{Checkpoint: &cell.Value, ctx: ctx, env: env, run: r, plan: plan, manifest: m,
		kept: r.ID.Kept(env.Store), interval: env.CheckpointEvery, mu: make(lock, 1), cell: cell, checked: time.Now()}
	if deadline, ok := ctx.Deadline(); ok {
		b.interval = min(b.interval, time.Until(deadline)/4)
	}
	if b.Lease.Epoch < r.Epoch {
		b.Failures = nil
	}
	if !cell.Exists() {
		b.Counts, b.Progress = make([]run.Counts, len(plan.Targets)), make([]run.Progress, len(plan.Targets))
		for i, target := range plan.Targets {
			if _, live := target.(run.Sink); live && m.Span.Len() > 0 {
				b.Progress[i].Todo = run.Spans{m.Span}
			}
		}
	}
	return b
}

// recover turns the calls that an earlier attempt left in flight into doubts, and settles the
// doubts of earlier epochs as the user has decided.
func (b *book) recover() {
	for i := range b.Progress {
		p, counts := &b.Progress[i], &b.Counts[i]
		p.Flights = slices.DeleteFunc(p.Flights, func(f run.Flight) bool {
			if f.Token == "" {
				b.addDoubt(i, f.Doubt())
			}
			return f.Token == ""
		})
		var kept []run.Doubt
		for _, doubt := range p.Doubts {
			open := !doubt.Skipped && doubt.Epoch < b.run.Epoch
			if open && b.run.InDoubt == run.Resend {
				counts.Add(run.Counts{InDoubt: -doubt.Records.Len(), Unwritten: -doubt.Rows})
				for _, span := range doubt.Records {
					p.Todo = p.Todo.With(span)
				}
				continue
			}
			if open && b.run.InDoubt == run.Skip {
				doubt.Skipped = true
				counts.Skipped += doubt.Records.Len()
			}
			kept = append(kept, doubt)
		}
		p.Doubts = kept
	}
}

func (b *book) addDoubt(target int, doubt run.Doubt) {
	p := &b.Progress[target]
	p.Doubts = append(p.Doubts, doubt)
	for _, span := range doubt.Records {
		p.Todo = p.Todo.Without(span)
	}
	b.Counts[target].Add(run.Counts{InDoubt: doubt.Records.Len(), Unwritten: doubt.Rows})
}

// lacks reports whether a chunk should be sent to a target: some is missing, and it has not failed there.
func (b *book) lacks(target int, chunk run.Chunk) bool {
	return b.Progress[target].Todo.Overlaps(chunk.Span) && !slices.ContainsFunc(b.Failures, func(f run.Failure) bool {
		return f.Chunk == chunk.Number && f.Target == b.run.Targets[target]
	})
}

func (b *book) owes(chunk run.Chunk) bool {
	for target := range b.Progress {
		if b.lacks(target, chunk) {
			return true
		}
	}
	return false
}

// verdict returns the reason to fail the run, if this manifest alone gives one.
func (b *book) verdict() error {
	if len(b.Failures) > 0 && !b.plan.Errors.KeepGoing {
		f := b.Failures[0]
		return fmt.Errorf("chunk %d (records %d to %d) failed at %s: %s", f.Chunk, f.Span.First, f.Span.Last, f.Target, f.Error)
	}
	return b.CheckRejects(b.plan.Errors.MaxRejects, false)
}

// log adds a chunk's entry, unless the chunk was only mapped again after a crash.
func (b *book) log(entry *run.LogEntry, delivered bool) error {
	if entry.Chunk <= b.Logged && !delivered {
		return nil
	}
	b.Logged = max(b.Logged, entry.Chunk)
	end := b.Log.End()
	*end = entry.AppendTo(*end)
	if b.env.OnChunk != nil {
		b.env.OnChunk(b.run, entry)
	}
	return b.Log.Trim(b.ctx, b.kept)
}

// save stores the checkpoint, and now and then looks whether the run is still going.
func (b *book) save() error {
	if time.Since(b.checked) >= b.interval {
		if err := b.env.StillRunning(b.ctx, b.run); err != nil {
			return err
		}
		b.checked = time.Now()
	}
	if err := b.shelve(); err != nil {
		return err
	}
	return b.cell.Save(b.ctx)
}

func (b *book) shelve() error {
	tapes := []run.Tape{b.Rejects, b.Log}
	for _, p := range b.Progress {
		tapes = append(tapes, p.Results)
		for _, doubt := range p.Doubts {
			tapes = append(tapes, doubt.Listing)
		}
	}
	for _, tape := range tapes {
		if err := tape.Shelve(b.ctx, b.kept); err != nil {
			return err
		}
	}
	return nil
}

// file looks up the source records of what sinks have refused or left in doubt.
func (b *book) file() error {
	for i := range b.Progress {
		p := &b.Progress[i]
		slices.SortFunc(p.Unfiled, func(a, b run.Refusal) int { return cmp.Compare(a.Record, b.Record) })
		rejects, err := b.lookUp(i, p.Unfiled, false)
		if err != nil {
			return err
		}
		b.Rejects.Extend(&rejects)
		p.Unfiled = nil
		for j := range p.Doubts {
			if doubt := &p.Doubts[j]; doubt.Listing == nil {
				if doubt.Listing, err = b.lookUp(i, doubt.Refusals(), true); err != nil {
					return err
				}
			}
		}
	}
	return b.Rejects.Trim(b.ctx, b.kept)
}

// fileIfMany keeps the refusals of a long chunk from piling up in memory and in the checkpoint.
func (b *book) fileIfMany() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if slices.ContainsFunc(b.Progress, func(p run.Progress) bool { return len(p.Unfiled) > 1000 }) {
		return b.file()
	}
	return nil
}

func (b *book) lookUp(target int, refusals []run.Refusal, inDoubt bool) (tape run.Tape, err error) {
	if len(refusals) == 0 {
		return nil, nil
	}
	if b.trailing == nil || b.trailing.Next > refusals[0].Record {
		b.close()
		b.trailing = b.plan.Records(b.ctx, b.env.Store, b.manifest)
	}
	tally := &b.Tally
	if inDoubt {
		tally = new(run.Tally)
	}
	rejecter := run.Rejecter{Env: b.env, Plan: b.plan, Run: b.run}
	err = rejecter.LookUp(b.trailing, b.run.Targets[target], refusals, func(reject run.Reject) error {
		reject.InDoubt = inDoubt
		tally.File(&tape, reject)
		return tape.Trim(b.ctx, b.kept)
	})
	if err != nil {
		b.close()
		return nil, err
	}
	return tape, nil
}

func (b *book) close() {
	if b.trailing != nil {
		b.trailing.Close()
		b.trailing = nil
	}
}
