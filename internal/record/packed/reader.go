package packed

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"tranche/internal/record"
)

var errDamaged = errors.New("the run's stored records are damaged: start a new run")

// Reader is a record.Reader of packed blocks.
type Reader struct {
	in         io.ReadCloser
	decoder    Decoder
	batch      record.Batch
	start, end int64 // of the current block in the stream
	rows, left int64 // in the current block
	lastRecord int64
}

// NewReader reads rows of a width. Closing the reader closes in.
func NewReader(in io.ReadCloser, width int, origin *record.Origin) *Reader {
	return &Reader{in: in, batch: record.Batch{Width: width, Origin: origin}}
}

// Read returns at most limit rows, or more where that keeps the rows of a record together.
func (r *Reader) Read(limit int) (*record.Batch, error) {
	if r.left == 0 {
		if err := r.nextBlock(); err != nil {
			return nil, err
		}
	}
	b, d := &r.batch, &r.decoder
	b.Reset()
	d.arena.Reset()
	limit = min(limit, record.BatchRows(b.Width))
	for ; r.left > 0 && (b.Len() < limit || r.recordGoesOn()); r.left-- {
		flags := d.take(1)[0]
		if flags&hasRecord != 0 {
			r.lastRecord += d.number()
			b.Records = append(b.Records, r.lastRecord)
		}
		if flags&hasLine != 0 {
			b.Lines = append(b.Lines, d.number())
		}
		if flags&hasOnly != 0 {
			b.Only = append(b.Only, d.text())
		}
		if flags&hasFault != 0 {
			b.Faults = append(b.Faults, record.Fault{Row: b.Len(), Reason: string(d.take(int(d.number()))), Raw: d.take(int(d.number()))})
		}
		d.values(b.AddRow())
	}
	return b, nil
}

func (r *Reader) recordGoesOn() bool {
	next := r.decoder.data[r.decoder.at:]
	return next[0]&hasRecord != 0 && next[1] == 0
}

// Skip passes over n rows, which end with a record.
func (r *Reader) Skip(n int64) error {
	for n > 0 {
		switch {
		case r.left == 0:
			if err := r.nextBlock(); err != nil {
				return cutShort(err)
			}
		case r.left <= n:
			n, r.left = n-r.left, 0
		default:
			b, err := r.Read(int(n))
			if err != nil {
				return err
			}
			n -= int64(b.Len())
		}
	}
	return nil
}

// Position is the place of the next row: the offset of a block, and the rows before it there.
func (r *Reader) Position() (offset, skip int64) {
	if r.left == 0 {
		return r.end, 0
	}
	return r.start, r.rows - r.left
}

// Close closes the stream.
func (r *Reader) Close() error { return r.in.Close() }

func (r *Reader) nextBlock() error {
	var header [headerSize]byte
	if n, err := io.ReadFull(r.in, header[:]); n == 0 && errors.Is(err, io.EOF) {
		return io.EOF
	} else if err != nil {
		return cutShort(err)
	}
	if header[0] != version {
		return fmt.Errorf("the run's stored records have version %d, and this Tranche reads version %d: start a new run", header[0], version)
	}
	size := int(binary.LittleEndian.Uint32(header[5:]))
	body := slices.Grow(r.decoder.data[:0], size)[:size]
	if _, err := io.ReadFull(r.in, body); err != nil {
		return cutShort(err)
	}
	r.rows = int64(binary.LittleEndian.Uint32(header[1:]))
	if r.rows == 0 || r.rows > int64(size) || checksum(body) != binary.LittleEndian.Uint32(header[9:]) {
		return errDamaged
	}
	r.decoder.data, r.decoder.at = body, 0
	r.start, r.end, r.left, r.lastRecord = r.end, r.end+int64(headerSize+size), r.rows, 0
	return nil
}

// cutShort keeps an early end of the stream from passing for a proper one.
func cutShort(err error) error {
	if err == io.EOF || err == io.ErrUnexpectedEOF { //nolint:errorlint // A store's own error may wrap these, and keeps its meaning.
		return errDamaged
	}
	return err
}
