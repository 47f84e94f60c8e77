package run

import (
	"context"
	"crypto/rand"
	"strings"
)

// Scratch is where an attempt writes objects of its own, such as parts and spools.
type Scratch struct {
	Store  Store
	Prefix string
}

// NewKey returns a key that no other attempt uses, so that two attempts never share an object.
func (s Scratch) NewKey() string { return s.Prefix + newToken() }

// Write stores data under a new key.
func (s Scratch) Write(ctx context.Context, data []byte) (key string, err error) {
	key = s.NewKey()
	return key, Replace(ctx, s.Store, key, data)
}

// Replace stores an object, whatever was there.
func Replace(ctx context.Context, store Store, key string, data []byte) error {
	draft, err := store.Draft(ctx, key)
	if err != nil {
		return err
	}
	defer draft.Discard()
	if _, err := draft.Write(data); err != nil {
		return err
	}
	return draft.Commit()
}

// DeleteAll removes every object under a prefix.
func DeleteAll(ctx context.Context, store Store, prefix string) error {
	objects, err := store.List(ctx, prefix, true)
	if err != nil || len(objects) == 0 {
		return err
	}
	keys := make([]string, len(objects))
	for i, object := range objects {
		keys[i] = object.Key
	}
	return store.Delete(ctx, keys...)
}

// newToken is in one letter case, for file systems that ignore it.
func newToken() string { return strings.ToLower(rand.Text()[:16]) }
