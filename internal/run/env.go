package run

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"tranche/internal/job"
	"tranche/internal/mapping"
)

// Env is the runtime that the steps work in.
type Env struct {
	Store  Store
	Queue  Queue
	Loader Loader
	// Redact removes secrets from a text that is about to be stored or shown.
	Redact func(string) string
	// Alive reports whether a process is working on a run. It is nil where the steps are functions,
	// whose messages outlive them.
	Alive func(ID) bool
	// Resident says that one process does the whole run.
	Resident bool
	// ManifestBytes is the least source text that is worth a manifest of its own.
	ManifestBytes int64
	// LargestManifest, in source bytes, bounds what a crash makes a worker read again. 0 means 64 MiB.
	LargestManifest int64
	// PlacedBytes, if not 0, is the most source text in a manifest for a target whose parts are Placed.
	PlacedBytes int64
	// CheckpointEvery is how much work a crash may cost.
	CheckpointEvery time.Duration

	// OnChunk is told of each chunk that ends, and may not keep the entry. It may be nil.
	OnChunk func(Record, *LogEntry)
	// Estimate returns what a run has cost. It is nil where a run costs nothing.
	Estimate func(context.Context, Record, Usage) (*Cost, error)
	// OnEnd is told at least once of each run that ends. It may be nil.
	OnEnd func(context.Context, Report) error
}

// Loader makes the adapters of a run's job.
type Loader interface {
	Source(ctx context.Context, r Record) (Source, error)
	// Plan needs the run's pin to be stored.
	Plan(ctx context.Context, r Record) (*Plan, error)
}

// Plan is a job made ready for one run.
type Plan struct {
	Source  Source
	Pin     *Pin
	Program *mapping.Program
	Targets []Target // in the order of Record.Targets
	Errors  job.Errors
}

// RejectsAllowed is the most rejects that a run of so many records may have.
// While more may be read, pass math.MaxInt64.
func RejectsAllowed(limit job.RejectLimit, read int64) int64 {
	switch {
	case limit.All || limit.Percent > 0 && read == math.MaxInt64:
		return math.MaxInt64
	case limit.Percent > 0:
		return int64(float64(read)*limit.Percent/100 + 1e-6)
	default:
		return limit.Count
	}
}

// errOver stops a step whose run has ended or been resumed.
var errOver = errors.New("the run is over")

// Step runs do for a message, unless the message is stale. An error that another attempt
// would meet again fails the run; the others are returned, so that the message comes again.
func (e *Env) Step(ctx context.Context, message Message, do func(context.Context, Record) error) error {
	r, err := LoadRecord(ctx, e.Store, message.Run)
	if errors.Is(err, ErrNotFound) || err == nil && r.Epoch != message.Epoch {
		return nil
	}
	if err != nil {
		return err
	}
	if r.State.Ended() && message.Step != Combine {
		return e.Queue.Send(ctx, r.Message(Combine, 0))
	}
	ctx, cancel := BeforeDeadline(ctx)
	defer cancel()
	switch err := do(ctx, r); {
	case err == nil || errors.Is(err, errOver):
		return nil
	case IsLater(err):
		return err
	case errors.Is(err, ErrConflict): // Another attempt has taken over.
		return &Later{After: time.Second}
	case IsTransient(err) || ctx.Err() != nil:
		return Transient(errors.New(e.Redact(err.Error())))
	case r.State.Ended():
		return errors.New(e.Redact(err.Error()))
	default:
		return e.Fail(ctx, r, err)
	}
}

// StillRunning returns an error that ends the step if its run has ended or been resumed.
func (e *Env) StillRunning(ctx context.Context, r Record) error {
	now, err := LoadRecord(ctx, e.Store, r.ID)
	if err == nil && (now.State.Ended() || now.Epoch != r.Epoch) {
		return errOver
	}
	return err
}

// Fail ends a run as failed, unless it has ended or been resumed.
func (e *Env) Fail(ctx context.Context, r Record, cause error) error {
	reason := e.Redact(cause.Error())
	_, err := e.Move(ctx, r, Failed, Because(causeOf(cause), errors.New(reason)))
	if err == nil || errors.Is(err, errOver) {
		return e.Queue.Send(ctx, r.Message(Combine, 0))
	}
	return fmt.Errorf("%s; and the failure could not be recorded: %w", reason, err)
}
