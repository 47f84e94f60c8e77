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
	env    *run.Env
	run    run.Record
	state  *run.Cell[run.Splitting]
	plan   *run.Plan
	cutter run.Cutter // nil while manifests are found stored
}

func split(ctx context.Context, env *run.Env, r run.Record) error {
	state, err := run.LoadCell[run.Splitting](ctx, env.Store, r.ID.Key(run.SplitName))
	if err != nil {
		return err
	}
	if state.Value.SentIn < r.Epoch {
		state.Value = run.Splitting{Lease: state.Value.Lease, SentIn: r.Epoch}
	}
	if state.Value.Done {
		return nil
	}
	if r.TakesTurns {
		if err := env.TakeTurn(ctx, run.ToWrite, r); err != nil {
			return err
		}
	}
	s := &splitter{env: env, run: r, state: state}
	defer s.closeCutter()
	return run.Hold(ctx, env, r, state, &state.Value.Lease, "the splitter", func() error {
		if err := s.prepare(ctx); err != nil {
			return err
		}
		return s.emit(ctx)
	})
}

// prepare pins the source and, before anything is queued, readies the targets.
func (s *splitter) prepare(ctx context.Context) (err error) {
	if _, err = run.LoadPin(ctx, s.env.Store, s.run.ID); errors.Is(err, run.ErrNotFound) {
		err = s.pin(ctx)
	}
	if err != nil {
		return err
	}
	if s.plan, err = s.env.Loader.Plan(ctx, s.run); err != nil || s.state.Value.Sent > 0 {
		return err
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
	_, _, err = run.CreateOnce(ctx, s.env.Store, s.run.ID.Key(run.PinName), pin)
	return err
}

// emit stores and queues manifests, from the last one known to be queued.
func (s *splitter) emit(ctx context.Context) (err error) {
	state, saved := &s.state.Value, time.Now()
	var manifest run.Manifest
	if state.Sent > 0 {
		if manifest, err = run.LoadManifest(ctx, s.env.Store, s.run.ID, state.Sent); err != nil {
			return err
		}
	}
	for {
		if manifest, err = s.after(ctx, manifest); err != nil {
			return err
		}
		if err := s.env.Queue.Send(ctx, s.run.WorkMessage(manifest.Number)); err != nil {
			return err
		}
		state.Sent, state.Done = manifest.Number, manifest.Last
		state.Lease.Progress()
		if state.Done {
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

// after returns the manifest that follows another: the stored one, or else a new one.
// Storing a manifest is what commits its spool and the cursor after it.
func (s *splitter) after(ctx context.Context, previous run.Manifest) (run.Manifest, error) {
	number := previous.Number + 1
	if s.cutter == nil {
		stored, err := run.LoadManifest(ctx, s.env.Store, s.run.ID, number)
		if !errors.Is(err, run.ErrNotFound) {
			return stored, err
		}
		cutter, err := s.plan.Source.Cutter(ctx, s.plan.Pin, previous.Next, s.run.ID.Scratch(s.env.Store))
		if err != nil {
			return stored, err
		}
		s.cutter = cutter
	}
	want := manifestSize(s.env, s.run, s.plan, previous.Span.Last)
	cut, err := s.cutter.Cut(ctx, want)
	if err != nil {
		return run.Manifest{}, err
	}
	manifest := run.Manifest{Number: number, Cut: cut, Span: run.Span{First: previous.Span.Last + 1, Last: previous.Span.Last}}
	for _, piece := range cut.Pieces {
		manifest.Span.Last += piece.Records
	}
	manifest.Last = manifest.Span.Len() < want
	manifest, created, err := run.CreateOnce(ctx, s.env.Store, s.run.ID.ManifestKey(number), manifest)
	if !created {
		s.closeCutter()
	}
	return manifest, err
}

func (s *splitter) closeCutter() {
	if s.cutter != nil {
		s.cutter.Close()
		s.cutter = nil
	}
}
