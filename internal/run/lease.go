package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

// maxStalls is how many attempts in a row may end without progress.
const maxStalls = 6

// Lease keeps a second attempt away from a cell while the first may still be alive, and counts
// attempts. It lasts until the attempt's own deadline. An attempt with no deadline is in a
// process that holds the run's file lock, and needs none.
type Lease struct {
	Token string    `json:"token,omitempty"` // makes each attempt's writes its own
	Until time.Time `json:"until,omitzero"`
	Epoch int       `json:"epoch"`
	// Attempts counts all attempts, and Stalls those of this epoch since the last progress.
	Attempts int    `json:"attempts"`
	Stalls   int    `json:"stalls,omitempty"`
	Cause    string `json:"cause,omitempty"` // why the last attempt stopped
	// Busy is the time that attempts have taken, less that of any that crashed.
	Busy time.Duration `json:"busy,omitempty"`

	taken time.Time
}

// take starts an attempt, which counts once its cell is saved. What names the work in an error.
func (l *Lease) take(ctx context.Context, r Record, what string) error {
	if l.Epoch > r.Epoch {
		return errOver
	}
	if wait := time.Until(l.Until); wait > 0 {
		return &Later{After: wait}
	}
	if l.Epoch < r.Epoch {
		l.Epoch, l.Stalls = r.Epoch, 0
	}
	if l.Stalls >= maxStalls {
		return fmt.Errorf("%s got no further in %d attempts: %s", what, l.Stalls, cmp.Or(l.Cause, "each was killed, as when time or memory runs out"))
	}
	l.Until, _ = ctx.Deadline()
	l.Token, l.Cause, l.taken = newToken(), "", time.Now()
	l.Attempts++
	l.Stalls++
	return nil
}

// Progress notes that the attempt has got somewhere.
func (l *Lease) Progress() { l.Stalls = 0 }

// release ends an attempt, which counts once its cell is saved.
func (l *Lease) release(e *Env, outcome error) {
	l.Until = time.Time{}
	l.Busy += time.Since(l.taken)
	if later, ok := errors.AsType[*Later](outcome); ok && later.Awaiting {
		l.Progress()
	} else if ok && later.After == 0 {
		l.Cause = "one chunk or call does not fit in the function's time: lower chunking.size or the target's timeout, or raise aws.timeout"
	} else if outcome != nil {
		l.Cause = e.Redact(outcome.Error())
	}
}

// Hold runs do under a lease that lives in cell, and saves the cell before and after.
func Hold[T any](ctx context.Context, e *Env, r Record, cell *Cell[T], lease *Lease, what string, do func() error) error {
	if err := lease.take(ctx, r, what); err != nil {
		return err
	}
	if err := cell.Save(ctx); err != nil {
		return err
	}
	outcome := do()
	lease.release(e, outcome)
	err := cell.Save(ctx)
	if err != nil && (outcome == nil || IsLater(outcome)) {
		return err
	}
	return outcome
}
