// Package retry is the one back-off policy of all sources and targets: bounded, with jitter,
// and ready to pause with its step.
package retry

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"tranche/internal/run"
)

// Policy bounds the retries of one piece of work.
type Policy struct {
	Retries int           // after the first try
	First   time.Duration // the longest first wait; each later one may be twice as long, up to Longest
	Longest time.Duration
}

// Default waits for between half a minute and a minute in all.
var Default = Policy{Retries: 8, First: 250 * time.Millisecond, Longest: 30 * time.Second}

// MaxStated is the longest stated wait that is sat out. A longer one fails the work, to be resumed.
const MaxStated = 15 * time.Minute

type againError struct {
	error
	stated time.Duration
}

func (a againError) Unwrap() error { return a.error }

// Again marks an error that another try may not meet. It returns nil for nil.
func Again(err error) error { return After(0, err) }

// After is Again with a wait that the other side has stated, as in Retry-After.
func After(wait time.Duration, err error) error {
	if err == nil {
		return nil
	}
	return againError{err, wait}
}

// Wanted reports whether err came from Again or After, and the wait that was stated.
func Wanted(err error) (stated time.Duration, ok bool) {
	again, ok := errors.AsType[againError](err)
	return again.stated, ok
}

// Do calls try until it returns nil or an error that did not come from Again or After.
// Retried, which may be nil, hears of each retry. Do returns a *run.Later if the step must pause.
func (p Policy) Do(ctx context.Context, retried func(cause error), try func() error) error {
	backoff := p.Start(retried)
	for {
		err := try()
		if _, ok := Wanted(err); !ok {
			return err
		}
		if err := backoff.Wait(ctx, err); err != nil {
			return err
		}
	}
}

// Backoff counts the retries of work that needs a loop of its own.
type Backoff struct {
	policy  Policy
	retried func(cause error)
	used    int
}

// Start returns a Backoff with all its retries left.
func (p Policy) Start(retried func(cause error)) Backoff { return Backoff{policy: p, retried: retried} }

// Wait waits until the next try is due. Its error ends the work: the cause, no longer marked for
// a retry, once the retries are used up; a *run.Later; or that of the context.
func (b *Backoff) Wait(ctx context.Context, cause error) error {
	again, marked := errors.AsType[againError](cause)
	if marked {
		cause = again.error
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case again.stated > MaxStated:
		return fmt.Errorf("%w: it asks for a wait of %s, so resume the run after that", cause, again.stated.Round(time.Second))
	case b.used >= b.policy.Retries && b.used == 0:
		return cause
	case b.used >= b.policy.Retries:
		return fmt.Errorf("%w (tried %d times)", cause, b.used+1)
	}
	if b.retried != nil {
		b.retried(cause)
	}
	wait := b.policy.wait(b.used)
	b.used++
	return run.Sleep(ctx, max(wait, again.stated))
}

// wait is random within the upper half of its bound, so that workers that failed together part.
func (p Policy) wait(used int) time.Duration {
	bound := p.First
	for ; used > 0 && bound < p.Longest; used-- {
		bound = min(2*bound, p.Longest)
	}
	return bound/2 + rand.N(bound/2+1)
}
