package combine

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"tranche/internal/run"
)

const bundlesAtOnce = 128

// bundle adds to the loads what workers have joined of them. If they are yet to, it queues that and returns a *Later.
func (c *combiner) bundle(ctx context.Context, loads []run.Load) error {
	if c.Bundling.Queued == 0 {
		return c.queueBundles(ctx, loads)
	}
	bundles, err := c.loadBundles(ctx, 1, c.Bundling.Queued)
	for _, b := range bundles {
		loads[b.Target].Bundled = append(loads[b.Target].Bundled, b.Parts...)
	}
	return err
}

func (c *combiner) queueBundles(ctx context.Context, loads []run.Load) error {
	var bundles []run.Bundle
	for i, target := range c.plan.Targets {
		if bundler, ok := target.(run.Bundler); ok && !c.env.Resident {
			tasks, err := bundler.Bundles(loads[i].Parts, max(c.env.ManifestBytes, 1))
			if err != nil {
				return run.InTarget(c.run.Targets[i], err)
			}
			for _, task := range tasks {
				bundles = append(bundles, run.Bundle{Target: i, Task: task})
			}
		}
	}
	if len(bundles) == 0 {
		return nil
	}
	var writes errgroup.Group
	writes.SetLimit(bundlesAtOnce)
	messages := make([]run.Message, len(bundles))
	for i, b := range bundles {
		messages[i] = c.run.WorkMessage(i + 1)
		messages[i].Bundle = true
		writes.Go(func() error {
			_, _, err := run.CreateOnce(ctx, c.env.Store, c.run.BundleKey(i+1), b)
			return err
		})
	}
	if err := writes.Wait(); err != nil {
		return err
	}
	if err := c.env.Queue.Send(ctx, messages...); err != nil {
		return err
	}
	c.Bundling = run.Bundling{Began: time.Now(), Queued: len(bundles)}
	return &run.Later{After: time.Second, Awaiting: true}
}

// awaitBundles returns a *Later until all that are queued are done.
func (c *combiner) awaitBundles(ctx context.Context) error {
	state := &c.Bundling
	for before := state.Done; state.Done < state.Queued; {
		bundles, err := c.loadBundles(ctx, state.Done+1, min(state.Queued-state.Done, bundlesAtOnce))
		if err != nil {
			return err
		}
		for _, b := range bundles {
			if b.Parts == nil {
				if state.Done > before {
					if err := c.cell.Save(ctx); err != nil {
						return err
					}
				}
				// The waits grow, as a queue allows a message only so many deliveries.
				return &run.Later{After: max(time.Since(state.Began)/20, time.Second)}
			}
			state.Done++
			c.Busy += b.Lease.Busy
		}
	}
	return nil
}

func (c *combiner) loadBundles(ctx context.Context, first, count int) ([]run.Bundle, error) {
	return run.LoadAll[run.Bundle](ctx, c.env.Store, count, func(i int) string { return c.run.BundleKey(first + i) })
}
