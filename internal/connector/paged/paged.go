// Package paged makes a run.Source of a source that can be read only once, page by page from a cursor.
// Pages are spooled whole, so a retry sees the same records, and they need not align with manifests.
package paged

import (
	"context"
	"encoding/json"
	"io"

	"tranche/internal/record"
	"tranche/internal/record/packed"
	"tranche/internal/run"
)

// Source is read page by page. It may also have run.Source's Verify.
type Source interface {
	// Pin is run.Source's Pin. It gives at least one input.
	Pin(ctx context.Context, mark json.RawMessage) (*run.Pin, error)
	// Open starts at a cursor that Next returned, or at the first page if it is nil.
	Open(ctx context.Context, pin *run.Pin, cursor json.RawMessage) (Pager, error)
}

// Pager reads consecutive pages, for one goroutine.
type Pager interface {
	// Next adds the records of the next page, if it has any. It returns the cursor after them,
	// which is small and holds no secret, or nil if that page was the last.
	Next(ctx context.Context, page Page) (json.RawMessage, error)
	Close() error
}

// Page takes the records of one page. They go straight to the spool, so a page may be of any size.
type Page interface {
	// Add copies records, with their lines and faults. They are as wide as the pin's schema,
	// and come from the pin's input of that index.
	Add(input int, records *record.Batch) error
	// Restart drops what was added to this page, before another try at it.
	Restart()
	// Wanted is the number of records that the manifest lacked when the page began.
	// A page may have any other number.
	Wanted() int64
}

// New returns s as a run.Source.
func New(s Source) run.Source { return source{s} }

type source struct{ Source }

func (s source) Verify(ctx context.Context, pin *run.Pin) error {
	if verifier, ok := s.Source.(interface {
		Verify(context.Context, *run.Pin) error
	}); ok {
		return verifier.Verify(ctx, pin)
	}
	return nil
}

func (source) Read(ctx context.Context, pin *run.Pin, piece run.Piece, state run.Store) (record.Reader, error) {
	reader, err := openPiece(ctx, pin, piece, state)
	if err != nil {
		return nil, err
	}
	if piece.Length < 0 {
		return &limited{reader, piece.Records}, nil
	}
	return reader, nil
}

func openPiece(ctx context.Context, pin *run.Pin, piece run.Piece, state run.Store) (*packed.Reader, error) {
	spool, err := state.Open(ctx, run.Object{Key: piece.Spool}, piece.Offset, piece.Length)
	if err != nil {
		return nil, err
	}
	reader := packed.NewReader(spool, pin.Schema.Width(), &pin.Inputs[piece.Input].Origin)
	if err := reader.Skip(piece.Skip); err != nil {
		reader.Close()
		return nil, err
	}
	return reader, nil
}

// limited reads a piece that ends within a block.
type limited struct {
	record.Reader
	left int64
}

func (l *limited) Read(limit int) (*record.Batch, error) {
	if l.left == 0 {
		return nil, io.EOF
	}
	b, err := l.Reader.Read(int(min(int64(limit), l.left)))
	if err == nil {
		l.left -= int64(b.Len())
	}
	return b, err
}
