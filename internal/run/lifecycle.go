package run

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Start creates a run unless it exists, and always queues its split.
func (e *Env) Start(ctx context.Context, r Record) (Record, error) {
	if r.State, r.Epoch = Running, 1; r.Order.IsZero() {
		r.Order = r.Started
	}
	r, _, err := CreateOnce(ctx, e.Store, r.ID.Key(RecordName), r)
	if err != nil {
		return r, err
	}
	return r, e.Queue.Send(ctx, r.Message(Split, 0))
}

// Move takes a run that is still going in r's epoch to another state.
func (e *Env) Move(ctx context.Context, r Record, to State, reason error) (Record, error) {
	return Update(ctx, e.Store, r.ID.Key(RecordName), func(now *Record) error {
		if now.State.Ended() || now.Epoch != r.Epoch {
			return errOver
		}
		if now.State == Publishing && to == Cancelled {
			return fmt.Errorf("run %s is publishing and can no longer be cancelled", r.ID)
		}
		if now.State = to; reason != nil {
			now.Error, now.Cause = reason.Error(), causeOf(reason)
		}
		now.Committing = now.Committing || to == Publishing
		if to.Ended() {
			now.Ended = time.Now().UTC()
		}
		return nil
	})
}

// Cancel stops a run. Calls in flight finish first, and the run can be resumed.
func (e *Env) Cancel(ctx context.Context, r Record, reason string) error {
	now, err := e.Move(ctx, r, Cancelled, errors.New(reason))
	if errors.Is(err, errOver) {
		return fmt.Errorf("run %s is already %s", r.ID, now.State)
	}
	if err != nil {
		return err
	}
	return e.Queue.Send(ctx, r.Message(Combine, 0))
}

// Resume stores r, a stopped run with any changed settings, in a new epoch, and queues its split.
func (e *Env) Resume(ctx context.Context, r Record) (Record, error) {
	r, err := Update(ctx, e.Store, r.ID.Key(RecordName), func(now *Record) error {
		if now.Epoch != r.Epoch || now.State == Succeeded {
			return fmt.Errorf("run %s has just been resumed or finished by someone else", r.ID)
		}
		*now = r
		now.State, now.Error, now.Cause, now.Ended = Running, "", "", time.Time{}
		now.Epoch++
		return nil
	})
	if err != nil {
		return r, err
	}
	return r, e.Queue.Send(ctx, r.Message(Split, 0))
}

// Going reports whether a run has not ended and something is still working on it.
func (e *Env) Going(r Record) bool { return !r.State.Ended() && (e.Alive == nil || e.Alive(r.ID)) }

// Line is a queue of a job's runs for something that one run does at a time.
type Line string

// The lines.
const (
	ToWrite   Line = "lines/write.json"
	ToPublish Line = "lines/publish.json"
)

// place is a run's place in a line. A run that is resumed has lost it, and joins at the end.
type place struct {
	Run   ID  `json:"run"`
	Epoch int `json:"epoch"`
}

// TakeTurn joins a line, and returns a *Later until all the runs ahead have stopped.
// A turn ends with its run, so there is no lock that a crash could leave behind.
func (e *Env) TakeTurn(ctx context.Context, line Line, r Record) error {
	mine := place{r.ID, r.Epoch}
	waiting, err := Update(ctx, e.Store, string(line), func(waiting *[]place) error {
		before := slices.Clone(*waiting)
		*waiting = nil
		for _, held := range before {
			other, err := LoadRecord(ctx, e.Store, held.Run)
			if err != nil && !errors.Is(err, ErrNotFound) {
				return err
			}
			if held == mine || err == nil && other.Epoch == held.Epoch && e.Going(other) {
				*waiting = append(*waiting, held)
			}
		}
		if !slices.Contains(before, mine) {
			*waiting = append(*waiting, mine)
		}
		if slices.Equal(before, *waiting) {
			return errUnchanged
		}
		return nil
	})
	if err != nil || waiting[0] == mine {
		return err
	}
	if e.Resident {
		return &Later{After: 100 * time.Millisecond}
	}
	// The waits grow, as a queue allows a message only so many deliveries.
	return &Later{After: min(max(time.Since(r.Order)/20, time.Second), 5*time.Minute)}
}

// Ahead returns the run whose turn it is, if r is waiting for it.
func (e *Env) Ahead(ctx context.Context, r Record) ID {
	waiting, _ := load[[]place](ctx, e.Store, string(ToWrite))
	if slices.Index(waiting, place{r.ID, r.Epoch}) > 0 {
		return waiting[0].Run
	}
	return ""
}

const successKey = "success.json"

// Success is what a job remembers of the newest run that succeeded.
type Success struct {
	Run     ID              `json:"run"`
	Started time.Time       `json:"started"`
	Mark    json.RawMessage `json:"mark,omitempty"`
}

// LastSuccess returns the zero Success if no run has succeeded.
func LastSuccess(ctx context.Context, store Store) (Success, error) {
	c, err := LoadCell[Success](ctx, store, successKey)
	if err != nil {
		return Success{}, err
	}
	return c.Value, nil
}

// NoteSuccess advances the job's mark, unless a newer run has.
func NoteSuccess(ctx context.Context, store Store, r Record, mark json.RawMessage) error {
	_, err := Update(ctx, store, successKey, func(last *Success) error {
		if r.RetryOf != "" || last.Started.After(r.Started) {
			return errUnchanged
		}
		last.Run, last.Started = r.ID, r.Started
		if mark != nil {
			last.Mark = mark
		}
		return nil
	})
	return err
}
