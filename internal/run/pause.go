package run

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Later is the error of a step that has stopped in good order and wants its message again.
type Later struct {
	After time.Duration
	// Awaiting says that a service is at work for the step, so the pause is no lack of progress.
	Awaiting bool
}

func (l *Later) Error() string { return fmt.Sprintf("paused, to go on in %s", l.After) }

// IsLater reports whether err is a pause and no failure.
func IsLater(err error) bool {
	_, ok := errors.AsType[*Later](err)
	return ok
}

type pauseKey struct{}

// WithPause returns a context whose steps stop in good order once pause is done: they finish the
// calls they have started, and checkpoint. Cancelling ctx itself cuts those calls off.
func WithPause(ctx, pause context.Context) context.Context {
	return context.WithValue(ctx, pauseKey{}, pause)
}

// BeforeDeadline returns a context that pauses in time to checkpoint before ctx's deadline.
func BeforeDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, ok := ctx.Deadline()
	if !ok {
		return ctx, func() {}
	}
	margin := min(time.Until(deadline)/3, 15*time.Second)
	pause, cancel := context.WithDeadline(pauseOf(ctx), deadline.Add(-margin))
	return WithPause(ctx, pause), cancel
}

func pauseOf(ctx context.Context) context.Context {
	if pause, ok := ctx.Value(pauseKey{}).(context.Context); ok {
		return pause
	}
	return ctx
}

// Yield returns a *Later if the step should pause now, or would have to within need.
func Yield(ctx context.Context, need time.Duration) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	pause := pauseOf(ctx)
	if deadline, ok := pause.Deadline(); pause.Err() != nil || ok && time.Until(deadline) < need {
		return &Later{}
	}
	return nil
}

// Sleep waits, or returns a *Later for the rest of the wait if the step should pause first.
func Sleep(ctx context.Context, wait time.Duration) error {
	end := time.Now().Add(wait)
	if err := Yield(ctx, wait); IsLater(err) {
		return &Later{After: wait}
	}
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-pauseOf(ctx).Done():
		return &Later{After: time.Until(end)}
	}
}

type transientError struct{ error }

func (t transientError) Unwrap() error { return t.error }

// Transient marks an error that another attempt of the step may not meet, such as a store that
// does not answer. Any other error fails the run at once.
func Transient(err error) error {
	if err == nil {
		return nil
	}
	return transientError{err}
}

// IsTransient reports whether err came from Transient, or from a context that ended.
func IsTransient(err error) bool {
	_, marked := errors.AsType[transientError](err)
	return marked || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}
