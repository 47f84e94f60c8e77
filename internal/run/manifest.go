package run

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"tranche/internal/record"
)

// Manifest is the unit of scheduling: whole, consecutive chunks and their place in the source.
// It never changes.
type Manifest struct {
	Number int  `json:"number"`
	Span   Span `json:"span"`
	// Last marks the end of the source. Only the last manifest can be empty.
	Last bool `json:"last,omitempty"`
	Cut
}

// LoadManifest reads a manifest. One that the splitter has not reached is ErrNotFound.
func LoadManifest(ctx context.Context, store Store, id ID, number int) (Manifest, error) {
	return load[Manifest](ctx, store, id.ManifestKey(number))
}

// WorkMessage returns the message for a manifest. Each run starts on a lane of its own.
func (r Record) WorkMessage(number int) Message {
	message := r.Message(Work, number)
	message.Lane = (int(crc32.ChecksumIEEE([]byte(r.ID))>>1) + number) % r.Threads
	return message
}

// Thread is the thread, from 1, that a manifest's chunks are said to run on.
func (r Record) Thread(manifest int) int { return (manifest-1)%r.Threads + 1 }

// ChunkAt returns the chunk of a manifest that holds a record.
func (r Record) ChunkAt(m Manifest, record int64) Chunk {
	before := (record - 1) / r.ChunkSize
	return Chunk{Number: before + 1, Span: Span{before*r.ChunkSize + 1, min((before+1)*r.ChunkSize, m.Span.Last)}}
}

// Mismatch is the error of counts that must agree and do not.
func Mismatch(format string, args ...any) error {
	return fmt.Errorf("the totals check failed: "+format, args...)
}

// Records reads a manifest's records in order, numbers them, and checks its count against the splitter's.
type Records struct {
	// Next is the number of the record that Read returns next.
	Next int64

	ctx    context.Context
	plan   *Plan
	state  Store
	pieces []Piece // the first is being read
	reader record.Reader
	left   int64 // in the first piece
	rows   int64 // in a batch
}

// Records opens a manifest.
func (p *Plan) Records(ctx context.Context, state Store, m Manifest) *Records {
	rows := record.BatchRows(p.Pin.Schema.Width())
	return &Records{Next: m.Span.First, ctx: ctx, plan: p, state: state, pieces: m.Pieces, rows: int64(rows)}
}

// Read returns some of the records up to last, valid until the next call, or io.EOF at the manifest's end.
func (r *Records) Read(last int64) (*record.Batch, error) {
	for r.left == 0 {
		if err := r.nextPiece(); err != nil {
			return nil, err
		}
	}
	input := &r.plan.Pin.Inputs[r.pieces[0].Input]
	limit := min(last-r.Next+1, r.left, r.rows)
	batch, err := r.reader.Read(int(limit))
	if err == io.EOF || err == nil && int64(batch.Len()) > limit { //nolint:errorlint // A wrapped EOF is a broken stream.
		return nil, Mismatch("the splitter counted %d records in a part of %s, and a worker did not find as many", r.pieces[0].Records, input.Name)
	}
	if err != nil {
		return nil, err
	}
	batch.Origin, batch.Records = &input.Origin, batch.Records[:0]
	for range batch.Len() {
		batch.Records = append(batch.Records, r.Next)
		r.Next++
	}
	r.left -= int64(batch.Len())
	return batch, nil
}

func (r *Records) nextPiece() error {
	if r.reader != nil {
		name := r.plan.Pin.Inputs[r.pieces[0].Input].Name
		if _, err := r.reader.Read(1); err == nil {
			return Mismatch("the splitter counted %d records in a part of %s, and a worker found more", r.pieces[0].Records, name)
		} else if !errors.Is(err, io.EOF) {
			return err
		}
		r.Close()
		r.pieces = r.pieces[1:]
	}
	if len(r.pieces) == 0 {
		return io.EOF
	}
	reader, err := r.plan.Source.Read(r.ctx, r.plan.Pin, r.pieces[0], r.state)
	if err == nil {
		r.reader, r.left = reader, r.pieces[0].Records
	}
	return err
}

// SkipTo passes over the records before first.
func (r *Records) SkipTo(first int64) error {
	for r.Next < first {
		if r.reader == nil && len(r.pieces) > 0 && r.pieces[0].Records <= first-r.Next {
			r.Next, r.pieces = r.Next+r.pieces[0].Records, r.pieces[1:]
		} else if _, err := r.Read(first - 1); err != nil {
			return err
		}
	}
	return nil
}

// End checks that nothing follows the manifest's last record.
func (r *Records) End() error {
	_, err := r.Read(r.Next)
	if err == nil {
		return Mismatch("a manifest holds more records than its range")
	}
	if err == io.EOF { //nolint:errorlint // A wrapped EOF is a broken stream.
		return nil
	}
	return err
}

// Close releases the piece being read.
func (r *Records) Close() {
	if r.reader != nil {
		r.reader.Close()
		r.reader = nil
	}
}
