package app

import (
	"cmp"
	"context"
	"math"
	"time"

	"tranche/internal/job"
	"tranche/internal/run"
)

func (a *AWS) estimate(ctx context.Context, r run.Record, usage run.Usage) (*run.Cost, error) {
	j, err := a.LoadJob(ctx, r.Job)
	if err != nil {
		return nil, err
	}
	return Estimate(j.AWS, usage), nil
}

// Estimate prices a run. The requests for each manifest and range are those that the simulation counts.
func Estimate(settings job.AWS, u run.Usage) *run.Cost {
	const outsideLeases = 100 * time.Millisecond // of each invocation
	invocations := 1 + u.Attempts + u.Manifests + 2*u.Ranges
	writes := 15 + 3*u.Manifests + 3*u.Attempts + 2*u.Ranges + int(u.Busy/time.Second)*3 // a busy worker uploads parts
	reads := 30 + 9*u.Manifests + 6*u.Attempts + 10*u.Ranges
	messages := 3 * invocations // sent, received and deleted
	busy := u.Busy + time.Duration(invocations)*outsideLeases
	cost := &run.Cost{Invocations: invocations, Requests: writes + reads + messages}
	cost.GBSeconds = math.Ceil(busy.Seconds() * float64(cmp.Or(settings.Memory, 1769)) / 1024)
	p := settings.Prices
	micro := 1e6*cost.GBSeconds*cmp.Or(p.GBSecond, 0.0000133334) + float64(invocations)*cmp.Or(p.Invocations, 0.20) +
		float64(writes)*cmp.Or(p.S3Writes, 5) + float64(reads)*cmp.Or(p.S3Reads, 0.40) + float64(messages)*cmp.Or(p.SQSRequests, 0.50)
	cost.Dollars = math.Ceil(micro) / 1e6
	return cost
}
