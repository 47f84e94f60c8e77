package split

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"tranche/internal/run"
)

// A survey gives manifests faster than they could be stored one by one, so they go in batches.
const (
	largestBatch = 128
	longestBatch = 500 * time.Millisecond
)

// after returns manifests that follow another: stored ones, or else new ones.
// Storing a manifest is what commits its spool and the cursor after it.
func (s *splitter) after(ctx context.Context, previous run.Manifest) ([]run.Manifest, error) {
	if s.cutter == nil {
		if stored, err := s.stored(ctx, previous.Number+1); err != nil || len(stored) > 0 {
			return stored, err
		}
		if err := s.openCutter(ctx, previous); err != nil {
			return nil, err
		}
	}
	if s.atlas != nil {
		return s.cutBatch(ctx, previous)
	}
	manifest, err := s.cut(ctx, previous)
	if err != nil {
		return nil, err
	}
	manifest, created, err := run.CreateOnce(ctx, s.env.Store, s.run.ID.ManifestKey(manifest.Number), manifest)
	if !created {
		s.closeCutter()
	}
	return []run.Manifest{manifest}, err
}

// stored returns some of the manifests that earlier attempts have stored, from first on.
func (s *splitter) stored(ctx context.Context, first int) ([]run.Manifest, error) {
	count := min(max(s.replayed, 1), largestBatch)
	manifests, err := run.LoadAll[run.Manifest](ctx, s.env.Store, count, func(i int) string { return s.run.ID.ManifestKey(first + i) })
	if missing := slices.IndexFunc(manifests, func(m run.Manifest) bool { return m.Number == 0 }); missing >= 0 {
		manifests = manifests[:missing]
	}
	s.replayed += len(manifests)
	return manifests, err
}

func (s *splitter) cut(ctx context.Context, previous run.Manifest) (run.Manifest, error) {
	want := manifestSize(s.env, s.run, s.plan, previous.Span.Last)
	cut, err := s.cutter.Cut(ctx, want)
	manifest := run.Manifest{Number: previous.Number + 1, Cut: cut, Span: run.Span{First: previous.Span.Last + 1, Last: previous.Span.Last}}
	for _, piece := range cut.Pieces {
		manifest.Span.Last += piece.Records
	}
	manifest.Last = manifest.Span.Len() < want
	return manifest, err
}

// cutBatch cuts as far as the survey has come. Here it is the splitter's own state that commits the manifests.
func (s *splitter) cutBatch(ctx context.Context, last run.Manifest) (batch []run.Manifest, err error) {
	for began := time.Now(); !last.Last && len(batch) < largestBatch && time.Since(began) < longestBatch; batch = append(batch, last) {
		if last, err = s.cut(ctx, last); err != nil {
			break
		}
	}
	if s.waits = errors.Is(err, errUnsurveyed); err != nil && !s.waits {
		return nil, err
	}
	if len(batch) == 0 {
		return nil, nil
	}
	s.state.Value.Batch = batch
	if err := s.state.Save(ctx); err != nil {
		return nil, err
	}
	return batch, s.storeBatch(ctx)
}

func (s *splitter) storeBatch(ctx context.Context) error {
	var writes errgroup.Group
	for _, manifest := range s.state.Value.Batch {
		writes.Go(func() error {
			_, _, err := run.CreateOnce(ctx, s.env.Store, s.run.ID.ManifestKey(manifest.Number), manifest)
			return err
		})
	}
	err := writes.Wait()
	if err == nil {
		s.state.Value.Batch = nil
	}
	return err
}

func (s *splitter) openCutter(ctx context.Context, previous run.Manifest) (err error) {
	var cutter run.Cutter
	if source, scratch := s.plan.Source, s.run.ID.Scratch(s.env.Store); s.atlas != nil {
		cutter, err = source.(run.Surveyor).Chain(ctx, s.plan.Pin, previous.Next, scratch, s.atlas.hop)
	} else {
		cutter, err = source.Cutter(ctx, s.plan.Pin, previous.Next, scratch)
	}
	if err == nil {
		s.cutter = cutter
	}
	return err
}

func (s *splitter) closeCutter() {
	if s.cutter != nil {
		s.cutter.Close()
		s.cutter = nil
	}
}
