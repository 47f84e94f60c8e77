package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// CheckBeforeWriting tests a run's targets, and makes sure that the run would not deliver again
// what an unfinished one has delivered.
func (e *Env) CheckBeforeWriting(ctx context.Context, r Record, plan *Plan) error {
	for i, target := range plan.Targets {
		if err := target.Check(ctx); err != nil {
			return InTarget(r.Targets[i], err)
		}
	}
	if r.Fresh || !slices.ContainsFunc(plan.Targets, func(t Target) bool { return !t.Traits().Repeatable }) {
		return nil
	}
	ids, err := IDs(ctx, e.Store)
	if err != nil {
		return err
	}
	const lookBack = 200
	ids = slices.DeleteFunc(ids, func(id ID) bool { return id >= r.ID })
	earlier, err := LoadRecords(ctx, e.Store, ids[:min(len(ids), lookBack)])
	if err != nil {
		return err
	}
	for _, other := range earlier {
		if other.ID == "" || other.State == Succeeded && !other.Fresh {
			continue
		}
		pin, err := LoadPin(ctx, e.Store, other.ID)
		if errors.Is(err, ErrNotFound) || err == nil && pin.Identity != plan.Pin.Identity {
			continue
		}
		if err == nil {
			err = e.checkUndelivered(ctx, other, r, plan)
		}
		if err != nil || other.Fresh { // A fresh run has settled all before it.
			return err
		}
	}
	return nil
}

func (e *Env) checkUndelivered(ctx context.Context, other, r Record, plan *Plan) error {
	if other.State == Succeeded {
		return nil
	}
	report, err := e.Report(ctx, other)
	for i, target := range plan.Targets {
		_, live := target.(Sink)
		had := report.Targets[r.Targets[i]]
		if n := had.Written + had.InDoubt; n > 0 && (live || other.Committing) && !target.Traits().Repeatable {
			return fmt.Errorf("run %s has not finished, and has sent %d records of this source to %s, which a new run would duplicate: "+
				"finish it with `tranche resume JOB %s`, or send everything again with --fresh", other.ID, n, r.Targets[i], other.ID)
		}
	}
	return err
}
