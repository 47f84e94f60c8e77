package work

import (
	"context"
	"fmt"

	"tranche/internal/run"
)

// survey counts the records in a range of the source, and wakes the splitter if it may be waiting for them.
func survey(ctx context.Context, env *run.Env, r run.Record, number int) error {
	cell, err := run.LoadCell[run.Surveyed](ctx, env.Store, r.ID.RangeKey(number))
	if err != nil {
		return err
	}
	if surveyed := &cell.Value; !surveyed.Done {
		plan, err := env.Loader.Plan(ctx, r)
		if err != nil {
			return err
		}
		stretches := plan.Pin.Ranges().Stretches(number)
		err = run.Hold(ctx, env, r, cell, &surveyed.Lease, fmt.Sprint("the survey of range ", number), func() error {
			hops, err := plan.Source.(run.Surveyor).Survey(ctx, plan.Pin, stretches)
			if err == nil {
				surveyed.Hops, surveyed.Done = hops, true
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	// The splitter looks for the next range once more after it has stored its cursor, so one of the two sees the other.
	split, err := run.LoadCell[run.Splitting](ctx, env.Store, r.ID.Key(run.SplitName))
	if err != nil || split.Value.Done || number > split.Value.Chained+1 {
		return err
	}
	nudge := r.Message(run.Split, number)
	nudge.Survey = true
	return env.Queue.Send(ctx, nudge)
}
