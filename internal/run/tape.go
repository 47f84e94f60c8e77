package run

import (
	"bytes"
	"context"
	"io"
)

// inlineBytes is how much of a tape may travel inside its checkpoint.
const inlineBytes = 32 << 10

// Tape is a growing stream of bytes, such as a manifest's rejects. A short one lives in the
// object that refers to it, which saves a write.
type Tape []Segment

// Segment is a stored object, or the bytes themselves.
type Segment struct {
	Key  string `json:"key,omitempty"`
	Data []byte `json:"data,omitempty"`
}

// End returns the buffer to append to.
func (t *Tape) End() *[]byte {
	if n := len(*t); n == 0 || (*t)[n-1].Key != "" {
		*t = append(*t, Segment{})
	}
	return &(*t)[len(*t)-1].Data
}

// Extend moves another tape to the end of this one.
func (t *Tape) Extend(other *Tape) {
	for _, segment := range *other {
		if segment.Key != "" {
			*t = append(*t, segment)
		} else {
			end := t.End()
			*end = append(*end, segment.Data...)
		}
	}
	*other = nil
}

// Trim keeps the tape's memory bounded. It is cheap enough to call after each append.
func (t Tape) Trim(ctx context.Context, to Scratch) error { return t.spill(ctx, to, 1<<20) }

// Shelve makes the tape small enough to be stored inside another object.
func (t Tape) Shelve(ctx context.Context, to Scratch) error { return t.spill(ctx, to, inlineBytes) }

func (t Tape) spill(ctx context.Context, to Scratch, limit int) error {
	for i, segment := range t {
		if len(segment.Data) > limit {
			key, err := to.Write(ctx, segment.Data)
			if err != nil {
				return err
			}
			t[i] = Segment{Key: key}
		}
	}
	return nil
}

// Reader streams the tape. It holds one segment at a time.
func (t Tape) Reader(ctx context.Context, store Store) io.Reader {
	return &tapeReader{ctx: ctx, store: store, rest: t}
}

type tapeReader struct {
	ctx     context.Context
	store   Store
	rest    Tape
	current bytes.Reader
}

func (r *tapeReader) Read(p []byte) (n int, err error) {
	for r.current.Len() == 0 && len(r.rest) > 0 {
		data := r.rest[0].Data
		if key := r.rest[0].Key; key != "" {
			if data, _, err = r.store.Get(r.ctx, key); err != nil {
				return 0, err
			}
		}
		r.current.Reset(data)
		r.rest = r.rest[1:]
	}
	return r.current.Read(p)
}
