// Package split is the first step: it pins the source and cuts it into manifests.
package split

import (
	"context"
	"errors"
	"time"

	"tranche/internal/run"
)

// Handler returns the splitter.
func Handler(env *run.Env) run.Handler {
	return func(ctx context.Context, message run.Message) error {
		return env.Step(ctx, message, func(ctx context.Context, r run.Record) error { return split(ctx, env, r) })
	}
}

type splitter struct {
	env      *run.Env
	run      run.Record
	state    *run.Cell[run.Splitting]
	plan     *run.Plan
	atlas    *atlas     // nil without a survey
	cutter   run.Cutter // nil while manifests are found stored
	replayed int        // the manifests that were found stored
	waits    bool       // for the survey
}

func split(ctx context.Context, env *run.Env, r run.Record) error {
	state, err := run.LoadCell[run.Splitting](ctx, env.Store, r.ID.Key(run.SplitName))
	if err != nil {
		return err
	}
	if state.Value.SentIn < r.Epoch {
		now := &state.Value
		now.SentIn, now.Sent, now.Done, now.Ranges = r.Epoch, 0, false, 0
	}
	if state.Value.Done {
		return nil
	}
	if r.TakesTurns {
		if err := env.TakeTurn(ctx, run.ToWrite, r); err != nil {
			return err
		}
	}
	for {
		s := &splitter{env: env, run: r, state: state}
		err := run.Hold(ctx, env, r, state, &state.Value.Lease, "the splitter", func() error {
			defer s.closeCutter()
			if err := s.prepare(ctx); err != nil {
				return err
			}
			return s.emit(ctx)
		})
		if err != nil || !s.waits {
			return err
		}
		// A worker that finished the range before the cursor was stored has sent no message.
		next, err := run.LoadCell[run.Surveyed](ctx, env.Store, r.ID.RangeKey(state.Value.Chained+1))
		if err != nil || !next.Value.Done {
			return err
		}
	}
}

// prepare pins the source and, before anything is queued, readies the targets.
func (s *splitter) prepare(ctx context.Context) (err error) {
	if _, err = run.LoadPin(ctx, s.env.Store, s.run.ID); errors.Is(err, run.ErrNotFound) {
		err = s.pin(ctx)
	}
	if err != nil {
		return err
	}
	if s.plan, err = s.env.Loader.Plan(ctx, s.run); err != nil {
		return err
	}
	if s.plan.Pin.RangeBytes > 0 {
		s.atlas = &atlas{env: s.env, run: s.run, state: &s.state.Value, ranges: s.plan.Pin.Ranges()}
	}
	if s.state.Value.Sent+s.state.Value.Ranges > 0 {
		return nil
	}
	if err := s.env.CheckBeforeWriting(ctx, s.run, s.plan); err != nil {
		return err
	}
	for i, target := range s.plan.Targets {
		if err := target.SetUp(ctx); err != nil {
			return run.InTarget(s.run.Targets[i], err)
		}
	}
	return nil
}

func (s *splitter) pin(ctx context.Context) error {
	source, err := s.env.Loader.Source(ctx, s.run)
	if err != nil {
		return err
	}
	last, err := run.LastSuccess(ctx, s.env.Store)
	if err != nil {
		return err
	}
	pin, err := source.Pin(ctx, last.Mark)
	if err != nil {
		return err
	}
	pin.RangeBytes = rangeBytes(s.env, s.run, pin)
	_, _, err = run.CreateOnce(ctx, s.env.Store, s.run.ID.Key(run.PinName), pin)
	return err
}

// emit stores and queues manifests, from the last one known to be queued.
func (s *splitter) emit(ctx context.Context) (err error) {
	state, saved := &s.state.Value, time.Now()
	if err := s.storeBatch(ctx); err != nil {
		return err
	}
	var last run.Manifest
	if state.Sent > 0 {
		if last, err = run.LoadManifest(ctx, s.env.Store, s.run.ID, state.Sent); err != nil {
			return err
		}
	}
	for {
		manifests, err := s.after(ctx, last)
		if err != nil {
			return err
		}
		if err := s.queue(ctx, manifests); err != nil {
			return err
		}
		if len(manifests) > 0 {
			last = manifests[len(manifests)-1]
		}
		state.Sent, state.Done = last.Number, last.Last
		state.Lease.Progress()
		if state.Done || s.waits {
			return nil
		}
		if time.Since(saved) >= s.env.CheckpointEvery {
			if err := errors.Join(s.state.Save(ctx), s.env.StillRunning(ctx, s.run)); err != nil {
				return err
			}
			saved = time.Now()
		}
		if err := run.Yield(ctx, 0); err != nil {
			return err
		}
	}
}

func (s *splitter) queue(ctx context.Context, manifests []run.Manifest) error {
	messages := make([]run.Message, len(manifests))
	for i, manifest := range manifests {
		messages[i] = s.run.WorkMessage(manifest.Number)
	}
	if err := s.env.Queue.Send(ctx, messages...); err != nil || s.atlas == nil {
		return err
	}
	return s.atlas.queue(ctx)
}
