package connector

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"tranche/internal/run"
)

// note is a value that all attempts of a run share.
type note struct {
	Version int    `json:"version"`
	Value   string `json:"value"`
}

// Remember returns the value that the run has under a name. The first to ask makes it with first.
func (e Env) Remember(ctx context.Context, name string, first func() (string, error)) (string, error) {
	key := run.ID(e.Run).Key(name + ".json")
	data, _, err := e.State.Get(ctx, key)
	if errors.Is(err, run.ErrNotFound) {
		made := note{Version: 1}
		if made.Value, err = first(); err != nil {
			return "", err
		}
		data, _ = json.Marshal(made)
		if _, err = e.State.Put(ctx, key, data, run.Absent); errors.Is(err, run.ErrConflict) {
			data, _, err = e.State.Get(ctx, key)
		}
	}
	if err != nil {
		return "", err
	}
	var stored note
	if err := json.Unmarshal(data, &stored); err != nil || stored.Version != 1 {
		return "", fmt.Errorf("this Tranche cannot read %s: start a new run", key)
	}
	return stored.Value, nil
}
