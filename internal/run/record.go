package run

import (
	"context"
	"fmt"
	"path"
	"slices"
	"time"
)

// State is where a run stands.
type State string

// A run goes from running through publishing to succeeded, or ends failed or cancelled.
const (
	Running    State = "running"
	Publishing State = "publishing"
	Succeeded  State = "succeeded"
	Failed     State = "failed"
	Cancelled  State = "cancelled"
)

// Ended reports whether no step has anything left to do.
func (s State) Ended() bool { return s != Running && s != Publishing }

// WholeSource is the chunk size of `chunking: off`.
const WholeSource = 1 << 53

// The ways to settle records in doubt.
const (
	Resend = "resend"
	Skip   = "skip"
)

// ID names a run. IDs sort by the time their runs were asked for.
type ID string

// NewID returns the id of a run asked for at a time. Unique tells apart runs of one millisecond:
// a trigger derives it from its event, and "" picks one at random.
func NewID(at time.Time, unique string) ID {
	if unique == "" {
		unique = newToken()[:3]
	}
	return ID(fmt.Sprintf("%s-%03d%s", at.UTC().Format("20060102-150405"), at.Nanosecond()/1e6, unique))
}

// Key returns the key of one of the run's objects. With "", it is the prefix of them all.
func (id ID) Key(name string) string { return "runs/" + string(id) + "/" + name }

// ManifestKey returns the key of a manifest.
func (id ID) ManifestKey(number int) string {
	return id.Key(fmt.Sprintf("manifests/%08d.json", number))
}

// CheckpointKey returns the key of a manifest's checkpoint.
func (id ID) CheckpointKey(number int) string {
	return id.Key(fmt.Sprintf("checkpoints/%08d.json", number))
}

// The names of a run's single objects.
const (
	RecordName  = "run.json"
	PinName     = "pin.json"
	SplitName   = "split.json"
	CombineName = "combine.json"
	ReportName  = "report.json"
)

// Scratch returns the place for what the run needs only until it succeeds.
func (id ID) Scratch(store Store) Scratch { return Scratch{store, id.Key("scratch/")} }

// Kept returns the place for the run's rejects, log and results.
func (id ID) Kept(store Store) Scratch { return Scratch{store, id.Key("kept/")} }

// Record is a run's one authoritative object.
type Record struct {
	ID    ID     `json:"id"`
	State State  `json:"state"`
	Error string `json:"error,omitempty"`
	Cause Cause  `json:"cause,omitempty"`
	// Epoch counts from 1 and rises with each resume. Messages of another epoch are dropped.
	Epoch   int       `json:"epoch"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	// Order ranks runs. It is Started, unless a resume was forced or its source had been superseded.
	Order time.Time `json:"order"`
	// Committing says that publishing has begun, in any epoch, so the run can only go forward.
	Committing bool `json:"committing,omitempty"`

	Name string `json:"name"`
	// Job is the key of the job file's text, where that is kept in the store.
	Job string `json:"job,omitempty"`
	// Fingerprint covers all in the job that a resume may not change.
	Fingerprint string   `json:"fingerprint"`
	Targets     []string `json:"targets"`
	// Staged lists the targets that are written only when the run is published.
	Staged []string `json:"staged,omitempty"`
	// TakesTurns says that the job's runs go one at a time.
	TakesTurns bool `json:"takes_turns,omitempty"`

	Source    string            `json:"source,omitempty"`    // in place of the job's file
	Triggered bool              `json:"triggered,omitempty"` // Source is an object's exact name, from an event
	Fresh     bool              `json:"fresh,omitempty"`     // it may deliver again what unfinished runs have
	Set       map[string]string `json:"set,omitempty"`
	ChunkSize int64             `json:"chunk_size"`
	Threads   int               `json:"threads"`
	// SourceTag and SourceVersion are the ETag and version id that the event gave for Source.
	SourceTag     string `json:"source_tag,omitempty"`
	SourceVersion string `json:"source_version,omitempty"`
	// RetryOf is the run whose corrected rejects this one sends.
	RetryOf ID `json:"retry_of,omitempty"`
	// InDoubt is Resend or Skip, for the doubts of earlier epochs, or "".
	InDoubt string `json:"in_doubt,omitempty"`
}

// Message returns a message for a step of the run.
func (r Record) Message(step Step, number int) Message {
	return Message{Step: step, Run: r.ID, Epoch: r.Epoch, Number: number}
}

// LoadRecord reads a run's record.
func LoadRecord(ctx context.Context, store Store, id ID) (Record, error) {
	return load[Record](ctx, store, id.Key(RecordName))
}

// LoadPin reads a run's pin. Until the splitter has made it, the error is ErrNotFound.
func LoadPin(ctx context.Context, store Store, id ID) (*Pin, error) {
	pin, err := load[Pin](ctx, store, id.Key(PinName))
	return &pin, err
}

// IDs lists a job's runs, newest first.
func IDs(ctx context.Context, store Store) ([]ID, error) {
	folders, err := store.List(ctx, "runs/", false)
	ids := make([]ID, len(folders))
	for i, folder := range folders {
		ids[i] = ID(path.Base(folder.Key))
	}
	slices.Reverse(ids)
	return ids, err
}
