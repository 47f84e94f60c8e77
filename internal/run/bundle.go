package run

import (
	"context"
	"encoding/json"
	"fmt"
	"time"
)

// Bundler is a Stage whose parts workers can join in bundles, where too much of them would
// otherwise pass through the combiner.
type Bundler interface {
	// Bundles returns a task for each bundle, or none. The store can copy a part of a third of the unit.
	Bundles(parts []Part, unit int64) ([]json.RawMessage, error)
	// Bundle does a task. Its parts come to Prepare as Load.Bundled.
	Bundle(ctx context.Context, task json.RawMessage, scratch Scratch) ([]Part, error)
}

// Bundle is a task, and all that has been done for it.
type Bundle struct {
	Target int             `json:"target"`
	Task   json.RawMessage `json:"task"`
	Lease  Lease           `json:"lease"`
	Parts  []Part          `json:"parts,omitempty"` // once it is done
}

// Bundling is the combiner's count of bundles.
type Bundling struct {
	Began  time.Time `json:"began"`
	Queued int       `json:"queued"`
	Done   int       `json:"done"` // the first so many
}

// BundleKey returns the key of a bundle. Each epoch has its own, since a resume may change a target.
func (r Record) BundleKey(number int) string {
	return r.ID.Key(fmt.Sprintf("scratch/bundles/%d-%08d.json", r.Epoch, number))
}
