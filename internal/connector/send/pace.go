package send

import (
	"cmp"
	"context"
	"sync"
	"time"

	"tranche/internal/connector/retry"
	"tranche/internal/job"
	"tranche/internal/run"
)

// defaultTimeout leaves a function that runs for two minutes time to start several calls.
const defaultTimeout = time.Minute

// Pace spaces the calls of all workers of one source or target.
type Pace struct {
	Timeout time.Duration // of one call
	policy  retry.Policy
	gap     time.Duration

	mu   sync.Mutex
	next time.Time // the earliest start of the next call
	hold time.Time // the end of the wait that the service asked for
}

// NewPace returns the pace of one of so many processes, which share the rate.
func NewPace(calls job.Calls, processes int) *Pace {
	p := &Pace{Timeout: cmp.Or(calls.Timeout, defaultTimeout), policy: retry.Default}
	p.policy.First = cmp.Or(calls.Backoff, p.policy.First)
	if calls.Retries != nil {
		p.policy.Retries = *calls.Retries
	}
	if calls.Rate > 0 {
		p.gap = time.Duration(float64(processes) * float64(time.Second) / calls.Rate)
	}
	return p
}

// wait returns when a call may start.
func (p *Pace) wait(ctx context.Context) error {
	for {
		p.mu.Lock()
		now := time.Now()
		start := later(later(now, p.next), p.hold)
		p.next = start.Add(p.gap)
		p.mu.Unlock()
		if !start.After(now) {
			return ctx.Err()
		}
		if err := run.Sleep(ctx, start.Sub(now)); err != nil {
			return err
		}
		p.mu.Lock()
		held := p.hold.After(start)
		p.mu.Unlock()
		if !held {
			return nil
		}
	}
}

// heed holds back every worker if err states a wait.
func (p *Pace) heed(err error) {
	if stated, _ := retry.Wanted(err); stated > 0 && stated <= retry.MaxStated {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.hold = later(p.hold, time.Now().Add(stated))
	}
}

// Read makes a call that changes nothing, with its retries.
func (p *Pace) Read(ctx context.Context, call func() error) error {
	return p.policy.Do(ctx, nil, func() error {
		if err := p.wait(ctx); err != nil {
			return err
		}
		err := call()
		p.heed(err)
		return retryDoubt(err)
	})
}

// retryDoubt asks for a retry after a doubtful error, for a call that is harmless to repeat.
func retryDoubt(err error) error {
	if _, again := retry.Wanted(err); !again && IsDoubtful(err) {
		return retry.Again(err)
	}
	return err
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
