// Package work is the second step: it reads a manifest's chunks, maps them and hands them to the targets.
package work

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"tranche/internal/run"
)

// Handler returns the chunkworker.
func Handler(env *run.Env) run.Handler {
	return func(ctx context.Context, message run.Message) error {
		return env.Step(ctx, message, func(ctx context.Context, r run.Record) error {
			if message.Survey {
				return survey(ctx, env, r, message.Number)
			}
			if message.Bundle {
				return bundle(ctx, env, r, message.Number)
			}
			if err := work(ctx, env, r, message.Number); err != nil {
				return err
			}
			return nudgeCombiner(ctx, env, r, message.Number)
		})
	}
}

// nudgeCombiner sends a message only if the combiner may be waiting for this manifest, since it takes them one at a time.
// It looks for the next manifest once more after it has stored its cursor, so one of the two sees the other.
func nudgeCombiner(ctx context.Context, env *run.Env, r run.Record, number int) error {
	cell, err := run.LoadCell[run.Combined](ctx, env.Store, r.ID.Key(run.CombineName))
	if err != nil {
		return err
	}
	folded := cell.Value.Manifests
	if cell.Value.Epoch != r.Epoch {
		folded = 0
	}
	if number > folded+1 {
		return nil
	}
	return env.Queue.Send(ctx, r.Message(run.Combine, number))
}

func work(ctx context.Context, env *run.Env, r run.Record, number int) error {
	cell, err := run.LoadCell[run.Checkpoint](ctx, env.Store, r.ID.CheckpointKey(number))
	if err != nil || cell.Value.Finished(r.Epoch) {
		return err
	}
	manifest, err := run.LoadManifest(ctx, env.Store, r.ID, number)
	if err != nil {
		return err
	}
	plan, err := env.Loader.Plan(ctx, r)
	if err != nil {
		return err
	}
	book := openBook(ctx, env, r, plan, manifest, cell)
	what := fmt.Sprintf("the work on records %d to %d", manifest.Span.First, manifest.Span.Last)
	return run.Hold(ctx, env, r, cell, &cell.Value.Lease, what, func() error {
		book.recover()
		a := newAttempt(book)
		defer a.close()
		err := a.pass()
		if err != nil && !run.IsLater(err) && !run.IsTransient(err) {
			// Whatever went wrong, a source that has changed is the likelier cause.
			if changed := plan.Source.Verify(ctx, plan.Pin); errors.Is(changed, run.ErrChanged) {
				err = changed
			}
		}
		if err = cmp.Or(err, book.file(), book.shelve()); err == nil {
			book.Passed = r.Epoch
		}
		return err
	})
}

// pass goes through the chunks that are new, or that a sink still lacks.
func (a *attempt) pass() error {
	if err := a.book.verdict(); err != nil {
		return err
	}
	now := time.Now()
	committed := now
	for next := a.manifest.Span.First; next <= a.manifest.Span.Last; {
		chunk := a.run.ChunkAt(a.manifest, next)
		next = chunk.Span.Last + 1
		if !a.isNew(chunk) && !a.book.owes(chunk) {
			continue
		}
		var err error
		if now, err = a.doChunk(chunk, now); err != nil {
			return err
		}
		stop := cmp.Or(a.book.verdict(), a.pending.CheckRejects(a.plan.Errors.MaxRejects, false))
		if next > a.manifest.Span.Last {
			break
		}
		if stop == nil {
			stop = run.Yield(a.ctx, 0)
		}
		if stop != nil {
			return cmp.Or(a.commit(), a.book.file(), a.book.verdict(), stop)
		}
		if now.Sub(committed) >= a.book.interval {
			if err := a.commit(); err != nil {
				return err
			}
			if err := a.book.save(); err != nil {
				return err
			}
			now = time.Now()
			committed = now
		}
	}
	return cmp.Or(a.commit(), a.book.file(), a.book.verdict())
}
