package run

import (
	"context"
	"time"
)

// Usage is what the steps have noted of their own work.
type Usage struct {
	Manifests, Ranges, Bundles int
	Attempts                   int   // of workers at manifests
	Splits, Folds              int   // how often the splitter and the combiner had something to do
	Written                    int64 // the bytes of all parts
	Files                      int
	Busy                       time.Duration
}

// Cost is an estimate from list prices.
type Cost struct {
	Dollars     float64 `json:"dollars"`
	GBSeconds   float64 `json:"gb_seconds"`
	Invocations int     `json:"invocations"`
	Requests    int     `json:"requests"` // to S3 and SQS
}

// cost returns nil unless the run has ended where it costs money.
func (e *Env) cost(ctx context.Context, r Record, combined Combined) (*Cost, error) {
	if e.Estimate == nil || !r.State.Ended() {
		return nil, nil
	}
	cell, err := LoadCell[Splitting](ctx, e.Store, r.ID.Key(SplitName))
	if err != nil {
		return nil, err
	}
	split := cell.Value
	files := 0
	for _, published := range combined.Published {
		files += len(published.Files)
	}
	return e.Estimate(ctx, r, Usage{
		Splits: split.Lease.Attempts, Folds: combined.Folds, Written: combined.Written, Files: files, Bundles: combined.Bundling.Queued,
		Manifests: split.Sent, Ranges: max(split.Ranges, split.Chained), Attempts: max(combined.Attempts, split.Sent),
		Busy: split.Lease.Busy + split.Surveyed + combined.Busy + combined.Lease.Busy,
	})
}
