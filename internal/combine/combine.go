// Package combine is the last step: it adds up the checkpoints, checks the totals and publishes.
package combine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"tranche/internal/run"
)

// Handler returns the combiner.
func Handler(env *run.Env) run.Handler {
	return func(ctx context.Context, message run.Message) error {
		return env.Step(ctx, message, func(ctx context.Context, r run.Record) error {
			cell, err := run.LoadCell[run.Combined](ctx, env.Store, r.ID.Key(run.CombineName))
			if err != nil || cell.Value.Epoch > r.Epoch {
				return err
			}
			c := &combiner{Combined: &cell.Value, env: env, run: r, cell: cell}
			if !r.State.Ended() {
				if err := c.advance(ctx, message.Number); err != nil || !c.run.State.Ended() {
					return err
				}
			}
			return c.close(ctx)
		})
	}
}

type combiner struct {
	*run.Combined
	env  *run.Env
	run  run.Record
	cell *run.Cell[run.Combined]
	plan *run.Plan
}

// advance takes the run as far as it can go, now that a manifest has ended.
func (c *combiner) advance(ctx context.Context, ended int) (err error) {
	if c.Epoch < c.run.Epoch {
		c.Folding = run.Folding{Epoch: c.run.Epoch}
		if !c.run.Committing {
			c.Loaded, c.Refused = nil, nil
		}
	}
	if ended == 0 {
		return nil
	}
	if c.plan, err = c.env.Loader.Plan(ctx, c.run); err != nil {
		return err
	}
	// A manifest beyond the next cannot be folded before the next is, whose own message will come.
	if ended <= c.Manifests+1 && !c.Complete {
		if err := c.fold(ctx); err != nil {
			return err
		}
	}
	if err := c.Tally.CheckRejects(c.plan.Errors.MaxRejects, c.Complete); err != nil || !c.Complete {
		return err
	}
	if err := c.check(); err != nil {
		return err
	}
	return c.publish(ctx)
}

// fold adds the finished manifests after the cursor. It reads further ahead the more it finds, and stops only
// when it finds none after the stored cursor, since workers go by that to tell whether it needs a message.
func (c *combiner) fold(ctx context.Context) error {
	for ahead, saved := 2, c.Manifests; ; {
		added, err := c.addFinished(ctx, ahead)
		if err != nil {
			return err
		}
		stop := cmp.Or(run.Yield(ctx, 0), c.Tally.CheckRejects(c.plan.Errors.MaxRejects, c.Complete))
		if added == ahead && stop == nil && !c.Complete {
			ahead = min(4*ahead, 256)
			continue
		}
		if c.Manifests == saved {
			return stop
		}
		c.Folds++
		if err := cmp.Or(c.cell.Save(ctx), stop); err != nil || c.Complete {
			return err
		}
		ahead, saved = 1, c.Manifests
	}
}

func (c *combiner) addFinished(ctx context.Context, ahead int) (finished int, err error) {
	first := c.Manifests + 1
	checkpoints, err := run.LoadCheckpoints(ctx, c.env.Store, c.run.ID, first, ahead)
	if err != nil {
		return 0, err
	}
	for finished < ahead && checkpoints[finished].Finished(c.run.Epoch) {
		finished++
	}
	manifests, err := run.LoadAll[run.Manifest](ctx, c.env.Store, finished, func(i int) string { return c.run.ID.ManifestKey(first + i) })
	if err != nil {
		return 0, err
	}
	for i, manifest := range manifests {
		if err := c.add(ctx, manifest, &checkpoints[i]); err != nil {
			return 0, err
		}
	}
	return finished, nil
}

func (c *combiner) add(ctx context.Context, manifest run.Manifest, checkpoint *run.Checkpoint) error {
	if manifest.Span.First != c.Tally.Read+1 {
		return run.Mismatch("manifest %d starts at record %d, after %d records", c.Manifests+1, manifest.Span.First, c.Tally.Read)
	}
	if checkpoint.Read != manifest.Span.Len() {
		return run.Mismatch("the splitter put %d records in manifest %d, and the workers read %d", manifest.Span.Len(), manifest.Number, checkpoint.Read)
	}
	if err := c.Tally.Merge(checkpoint.Tally, c.plan.Program); err != nil {
		return err
	}
	c.Manifests, c.Complete = manifest.Number, manifest.Last
	c.Attempts, c.Busy = c.Attempts+checkpoint.Lease.Attempts, c.Busy+checkpoint.Lease.Busy
	if c.Complete {
		c.Final = c.plan.Program.Final(c.Tally.Totals)
	}
	for i, target := range c.plan.Targets {
		for _, part := range checkpoint.Progress[i].Parts {
			c.Written += part.Length
		}
		if follower, ok := target.(run.Follower); ok && c.env.Resident {
			follower.Follow(ctx, c.env.Store, manifest.Span, checkpoint.Progress[i].Parts)
		}
	}
	return nil
}

// check returns why the folded run cannot be published, if anything is missing or in doubt.
func (c *combiner) check() error {
	if failures := c.Tally.Failures; len(failures) > 0 {
		return fmt.Errorf("%s at %s: %s", listChunks(failures), failures[0].Target, failures[0].Error)
	}
	for i, counts := range c.Tally.Counts {
		name := c.run.Targets[i]
		if counts.Settled() != c.Tally.Read {
			return run.Mismatch("%d records were read, but %s has %d written, %d filtered, %d rejected and %d in doubt",
				c.Tally.Read, name, counts.Written, counts.Filtered, counts.Rejected, counts.InDoubt)
		}
		if got := counts.Rows + counts.Unwritten; got != counts.Mapped {
			return run.Mismatch("the mapping made %d rows for %s, which got %d", counts.Mapped, name, got)
		}
		if open := counts.InDoubt - counts.Skipped; open > 0 {
			return fmt.Errorf("%s may or may not have applied %d of the records, which are in doubt", name, open)
		}
	}
	return nil
}

func listChunks(failures []run.Failure) string {
	const shown = 10
	var numbers []string
	for i, f := range failures {
		if i == 0 || f.Chunk != failures[i-1].Chunk {
			numbers = append(numbers, fmt.Sprint(f.Chunk))
		}
	}
	switch {
	case len(numbers) == 1:
		return "chunk " + numbers[0] + " failed"
	case len(numbers) > shown:
		return fmt.Sprintf("chunks %s and %d more failed, the first", strings.Join(numbers[:shown], ", "), len(numbers)-shown)
	default:
		return "chunks " + strings.Join(numbers, ", ") + " failed, the first"
	}
}

// close reports a run that has ended, and clears up after one that succeeded.
func (c *combiner) close(ctx context.Context) error {
	if c.Closed == c.run.Epoch {
		return nil
	}
	report, err := c.env.Report(ctx, c.run)
	if err != nil {
		return err
	}
	text, err := json.MarshalIndent(report, "", "  ")
	if err != nil {
		return err
	}
	if err := run.Replace(ctx, c.env.Store, c.run.ID.Key(run.ReportName), append(text, '\n')); err != nil {
		return err
	}
	if c.run.State == run.Succeeded {
		if err := run.DeleteAll(ctx, c.env.Store, c.run.ID.Scratch(c.env.Store).Prefix); err != nil {
			return err
		}
	}
	if c.env.OnEnd != nil {
		if err := c.env.OnEnd(ctx, report); err != nil {
			return err
		}
	}
	c.Closed = c.run.Epoch
	return c.cell.Save(ctx)
}
