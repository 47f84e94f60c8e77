package file

import (
	"context"
	"io"

	"tranche/internal/run"
)

// objects is what a source needs of a run.Store.
type objects interface {
	Stat(ctx context.Context, key string) (run.Object, error)
	Open(ctx context.Context, object run.Object, offset, length int64) (io.ReadCloser, error)
}

// ranges is an io.ReaderAt of an object, with one request for each read.
type ranges struct {
	ctx    context.Context
	store  objects
	object run.Object
}

func (in *input) ranges(ctx context.Context) ranges { return ranges{ctx, in.store, in.Object} }

func (r ranges) ReadAt(p []byte, offset int64) (n int, err error) {
	if length := min(int64(len(p)), r.object.Size-offset); length > 0 {
		body, err := r.store.Open(r.ctx, r.object, offset, length)
		if err != nil {
			return 0, err
		}
		defer body.Close()
		if n, err = io.ReadFull(body, p[:length]); err != nil {
			return n, err
		}
	}
	if n < len(p) {
		err = io.EOF
	}
	return n, err
}

// readAhead serves many small reads from few requests, for one goroutine.
type readAhead struct {
	ranges
	offset int64
	block  []byte
}

func (r *readAhead) ReadAt(p []byte, offset int64) (int, error) {
	const blockSize = 1 << 20
	end := offset + int64(len(p))
	if len(p) > blockSize || offset < 0 || end > r.object.Size {
		return r.ranges.ReadAt(p, offset)
	}
	if offset < r.offset || end > r.offset+int64(len(r.block)) {
		start := max(0, min(offset, r.object.Size-blockSize))
		block := make([]byte, min(blockSize, r.object.Size))
		if _, err := r.ranges.ReadAt(block, start); err != nil {
			return 0, err
		}
		r.offset, r.block = start, block
	}
	return copy(p, r.block[offset-r.offset:]), nil
}
