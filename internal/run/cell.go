package run

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
)

// Format is the version of everything that this package stores.
const Format = 1

// Cell is a small stored object that moves by compare-and-swap.
type Cell[T any] struct {
	Value T

	store   Store
	key     string
	version Version
}

type envelope[T any] struct {
	Format int `json:"format"`
	Value  *T  `json:"value"`
}

// NewCell returns a cell that Save creates, unless the object exists.
func NewCell[T any](store Store, key string, value T) *Cell[T] {
	return &Cell[T]{Value: value, store: store, key: key}
}

// LoadCell reads a cell. One that does not exist holds the zero value.
func LoadCell[T any](ctx context.Context, store Store, key string) (*Cell[T], error) {
	c := &Cell[T]{store: store, key: key}
	data, version, err := store.Get(ctx, key)
	if errors.Is(err, ErrNotFound) {
		return c, nil
	}
	if err != nil {
		return nil, err
	}
	stored := envelope[T]{Value: &c.Value}
	err = json.Unmarshal(data, &stored)
	if stored.Format > Format {
		return nil, fmt.Errorf("%s has state format %d, and this Tranche reads up to %d: upgrade Tranche", key, stored.Format, Format)
	}
	if err != nil {
		return nil, fmt.Errorf("the state in %s is damaged: %w", key, err)
	}
	c.version = version
	return c, nil
}

// Exists reports whether the cell has been stored.
func (c *Cell[T]) Exists() bool { return c.version != Absent }

// Save stores the value, or returns ErrConflict if another writer has since the cell was read.
func (c *Cell[T]) Save(ctx context.Context) error {
	data, err := json.Marshal(envelope[T]{Format, &c.Value})
	if err != nil {
		return err
	}
	version, err := c.store.Put(ctx, c.key, data, c.version)
	if err == nil {
		c.version = version
	}
	return err
}

// errUnchanged tells Update that there is nothing to store.
var errUnchanged = errors.New("unchanged")

// Update applies change to an object, again and again until no other writer comes between.
func Update[T any](ctx context.Context, store Store, key string, change func(*T) error) (T, error) {
	for {
		c, err := LoadCell[T](ctx, store, key)
		if err != nil {
			return *new(T), err
		}
		if err = change(&c.Value); err == nil {
			err = c.Save(ctx)
		}
		if errors.Is(err, errUnchanged) {
			return c.Value, nil
		}
		if !errors.Is(err, ErrConflict) {
			return c.Value, err
		}
	}
}

// CreateOnce stores value unless the object exists, and returns whichever is stored.
func CreateOnce[T any](ctx context.Context, store Store, key string, value T) (stored T, created bool, err error) {
	if err = NewCell(store, key, value).Save(ctx); !errors.Is(err, ErrConflict) {
		return value, err == nil, err
	}
	stored, err = load[T](ctx, store, key)
	return stored, false, err
}

// load reads an object that must exist.
func load[T any](ctx context.Context, store Store, key string) (T, error) {
	c, err := LoadCell[T](ctx, store, key)
	if err != nil {
		return *new(T), err
	}
	if !c.Exists() {
		err = fmt.Errorf("%s: %w", key, ErrNotFound)
	}
	return c.Value, err
}
