package combine

import (
	"cmp"
	"context"
	"slices"

	"tranche/internal/mapping"
	"tranche/internal/run"
)

// publish prepares every target, checks what they took, and only then commits them.
// After a crash it starts again from the top, and so rolls forward.
func (c *combiner) publish(ctx context.Context) error {
	if err := c.awaitBundles(ctx); err != nil {
		return err
	}
	if err := c.env.TakeTurn(ctx, run.ToPublish, c.run); err != nil {
		return err
	}
	err := run.Hold(ctx, c.env, c.run, c.cell, &c.Lease, "publishing", func() error {
		if !c.run.Committing {
			if err := c.plan.Source.Verify(ctx, c.plan.Pin); err != nil {
				return err
			}
		}
		loads, keys, err := c.gather(ctx)
		if err != nil {
			return err
		}
		if err := c.bundle(ctx, loads); err != nil {
			return err
		}
		if err := c.resendRepeatedKeys(ctx, keys); err != nil {
			return err
		}
		prepared := make([]run.Prepared, len(loads))
		for i, target := range c.plan.Targets {
			if prepared[i], err = target.Prepare(ctx, loads[i]); err != nil {
				return run.InTarget(c.run.Targets[i], err)
			}
			defer prepared[i].Discard()
		}
		if err := c.checkLoaded(ctx, prepared); err != nil {
			return err
		}
		return c.commit(ctx, prepared)
	})
	if err != nil {
		return err
	}
	if err := run.NoteSuccess(ctx, c.env.Store, c.run, c.plan.Pin.Mark); err != nil {
		return err
	}
	c.run, err = c.env.Move(ctx, c.run, run.Succeeded, nil)
	return err
}

// gather collects what the checkpoints hold for each target.
func (c *combiner) gather(ctx context.Context) ([]run.Load, [][]keyFile, error) {
	const atOnce = 256
	targets := len(c.plan.Targets)
	loads, results, keys := make([]run.Load, targets), make([]run.Tape, targets), make([][]keyFile, targets)
	for first := 1; first <= c.Manifests; first += atOnce {
		checkpoints, err := run.LoadCheckpoints(ctx, c.env.Store, c.run.ID, first, min(atOnce, c.Manifests-first+1))
		if err != nil {
			return nil, nil, err
		}
		for n, checkpoint := range checkpoints {
			for i, progress := range checkpoint.Progress {
				loads[i].Parts = append(loads[i].Parts, progress.Parts...)
				results[i] = append(results[i], progress.Results...)
				for _, file := range progress.Keys {
					keys[i] = append(keys[i], keyFile{file, first + n})
				}
			}
		}
	}
	for i := range loads {
		load := &loads[i]
		load.State, load.Order, load.Results = c.env.Store, c.run.Order, results[i].Reader(ctx, c.env.Store)
		load.MaxRefused = run.RejectsAllowed(c.plan.Errors.MaxRejects, c.Tally.Read) - c.Tally.Rejected
	}
	return loads, keys, nil
}

// checkLoaded compares each stage's receipt with the workers' counts, files what it refused,
// and judges the run by its limit and expectations.
func (c *combiner) checkLoaded(ctx context.Context, prepared []run.Prepared) error {
	loaded := c.Tally
	loaded.Counts = slices.Clone(loaded.Counts)
	refusals := make([][]run.Refusal, len(prepared))
	for i, target := range c.plan.Targets {
		if _, live := target.(run.Sink); live {
			continue
		}
		receipt, counts := prepared[i].Receipt(), &loaded.Counts[i]
		took := receipt.Counts()
		refusals[i] = receipt.Refused
		loaded.Rejected += took.Rejected
		// A stage may stop short once it has refused more than the run allows.
		gaveUp := took.Rejected > 0 && loaded.CheckRejects(c.plan.Errors.MaxRejects, true) != nil
		if !gaveUp && (took.Settled() != counts.Written || took.Rows+took.Unwritten != counts.Rows) {
			return run.Mismatch("the workers staged %d records in %d rows for %s, which loaded %d in %d",
				counts.Written, counts.Rows, c.run.Targets[i], took.Settled(), took.Rows+took.Unwritten)
		}
		counts.Written, counts.Rows = 0, 0
		counts.Add(took)
	}
	// Rolling forward must not need the source, which may be gone by then.
	if !c.run.Committing || c.Loaded == nil || !slices.Equal(c.Loaded.Counts, loaded.Counts) {
		refused, err := c.fileRefusals(ctx, &loaded, refusals)
		if err != nil {
			return err
		}
		c.Loaded, c.Refused = &loaded, refused
	}
	if err := c.Loaded.CheckRejects(c.plan.Errors.MaxRejects, true); err != nil {
		return err
	}
	if c.run.RetryOf != "" {
		return nil // Expectations are about the whole source.
	}
	tally := mapping.Tally{Read: loaded.Read, Chunks: loaded.Chunks, Totals: loaded.Totals}
	for _, counts := range loaded.Counts {
		tally.Targets = append(tally.Targets, mapping.TargetTally{Written: counts.Written, Filtered: counts.Filtered, Rejected: counts.Rejected})
	}
	return run.Because(run.SourceAtFault, c.plan.Program.Expect(tally))
}

func (c *combiner) fileRefusals(ctx context.Context, tally *run.Tally, byTarget [][]run.Refusal) (tape run.Tape, err error) {
	kept := c.run.ID.Kept(c.env.Store)
	rejecter := run.Rejecter{Env: c.env, Plan: c.plan, Run: c.run}
	for target, refusals := range byTarget {
		slices.SortFunc(refusals, func(a, b run.Refusal) int { return cmp.Compare(a.Record, b.Record) })
		for number := 1; len(refusals) > 0; number++ {
			manifest, err := run.LoadManifest(ctx, c.env.Store, c.run.ID, number)
			if err != nil {
				return nil, err
			}
			within := 0
			for within < len(refusals) && refusals[within].Record <= manifest.Span.Last {
				within++
			}
			records := c.plan.Records(ctx, c.env.Store, manifest)
			err = rejecter.LookUp(records, c.run.Targets[target], refusals[:within], func(reject run.Reject) error {
				tally.File(&tape, reject)
				return tape.Trim(ctx, kept)
			})
			records.Close()
			if err != nil {
				return nil, err
			}
			refusals = refusals[within:]
		}
	}
	return tape, tape.Shelve(ctx, kept)
}

// commit passes the point of no return. Databases go first: a commit can fail where a rename hardly can.
func (c *combiner) commit(ctx context.Context, prepared []run.Prepared) error {
	if err := c.cell.Save(ctx); err != nil {
		return err
	}
	publishing, err := c.env.Move(ctx, c.run, run.Publishing, nil)
	if err != nil {
		return err
	}
	c.run, c.Published = publishing, make([]run.Published, len(prepared))
	for _, shared := range []bool{true, false} {
		for i, target := range c.plan.Targets {
			if target.Traits().Shared != shared {
				continue
			}
			if c.Published[i], err = prepared[i].Commit(ctx); err != nil {
				return run.InTarget(c.run.Targets[i], err)
			}
		}
	}
	return nil
}
