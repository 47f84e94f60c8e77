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

// Estimate prices a run.
func Estimate(settings job.AWS, u run.Usage) *run.Cost { return BillFor(u).Cost(settings) }

// Bill is what AWS charges for.
type Bill struct {
	Invocations   int
	Writes, Reads int // requests to S3
	Messages      int // requests to SQS
	Busy          time.Duration
}

// BillFor estimates a run's bill. A test holds its factors to what the simulation of scale counts.
func BillFor(u run.Usage) Bill {
	const (
		outsideLeases = 180 * time.Millisecond // of each invocation
		bytesPerWrite = 5e6                    // with the requests that start, end and copy uploads
	)
	b := Bill{Invocations: u.Splits + u.Ranges + u.Attempts + u.Bundles + u.Folds}
	b.Busy = u.Busy + time.Duration(b.Invocations)*outsideLeases
	b.Messages = 2*b.Invocations + u.Splits + u.Folds + u.Manifests/4 // Each is received and deleted, but most are sent in batches.
	uploads := int(u.Written / bytesPerWrite)
	b.Writes = 20 + 3*u.Splits + 2*u.Ranges + u.Manifests + 3*u.Attempts + u.Folds + uploads + 2*u.Files
	b.Reads = 30 + 8*u.Ranges + 4*u.Manifests + 6*u.Attempts + 4*u.Folds
	if u.Bundles > 0 {
		b.Writes += 3*u.Bundles + uploads/2
		b.Reads += 6*u.Bundles + 3*u.Manifests
	}
	return b
}

// Cost prices a bill.
func (b Bill) Cost(settings job.AWS) *run.Cost {
	cost := &run.Cost{Invocations: b.Invocations, Requests: b.Writes + b.Reads + b.Messages}
	cost.GBSeconds = math.Ceil(b.Busy.Seconds() * float64(cmp.Or(settings.Memory, 1769)) / 1024)
	p := settings.Prices
	micro := 1e6*cost.GBSeconds*cmp.Or(p.GBSecond, 0.0000133334) + float64(b.Invocations)*cmp.Or(p.Invocations, 0.20) +
		float64(b.Writes)*cmp.Or(p.S3Writes, 5) + float64(b.Reads)*cmp.Or(p.S3Reads, 0.40) + float64(b.Messages)*cmp.Or(p.SQSRequests, 0.50)
	cost.Dollars = math.Ceil(micro) / 1e6
	return cost
}
