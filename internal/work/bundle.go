package work

import (
	"context"
	"fmt"

	"tranche/internal/run"
)

// bundle joins some parts for the combiner, which watches for the result.
func bundle(ctx context.Context, env *run.Env, r run.Record, number int) error {
	cell, err := run.LoadCell[run.Bundle](ctx, env.Store, r.BundleKey(number))
	if err != nil || !cell.Exists() || cell.Value.Parts != nil {
		return err
	}
	plan, err := env.Loader.Plan(ctx, r)
	if err != nil {
		return err
	}
	b := &cell.Value
	return run.Hold(ctx, env, r, cell, &b.Lease, fmt.Sprint("the join of bundle ", number), func() error {
		parts, err := plan.Targets[b.Target].(run.Bundler).Bundle(ctx, b.Task, r.ID.Scratch(env.Store))
		if err == nil {
			b.Parts = parts
		}
		return run.InTarget(r.Targets[b.Target], err)
	})
}
