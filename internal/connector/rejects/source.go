package rejects

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"tranche/internal/connector"
	"tranche/internal/record"
	"tranche/internal/run"
)

type source struct {
	env connector.Env
	run run.Record
}

// NewSource returns the source of a retry, whose rejects TakeIn has stored.
func NewSource(env connector.Env, r run.Record) run.Source { return &source{env, r} }

// Pin keeps the first run's columns and spellings, so that a corrected record is read as the others were.
func (s *source) Pin(ctx context.Context, _ json.RawMessage) (*run.Pin, error) {
	first, err := run.LoadPin(ctx, s.env.State, s.run.RetryOf)
	return &run.Pin{Schema: first.Schema, Inputs: first.Inputs, Identity: "retry of " + string(s.run.RetryOf)}, err
}

func (s *source) Verify(context.Context, *run.Pin) error { return nil }

// stored reads the stored rejects, line by line.
type stored struct {
	io.Closer
	lines  *bufio.Reader
	offset int64
}

func (s *source) open(ctx context.Context, offset, length int64) (*stored, error) {
	object, err := s.env.State.Open(ctx, run.Object{Key: s.run.ID.Key(storedName)}, offset, length)
	return &stored{object, bufio.NewReader(object), offset}, err
}

func (s *stored) next() (reject run.Reject, err error) {
	line, err := s.lines.ReadBytes('\n')
	if err != nil {
		return reject, err
	}
	s.offset += int64(len(line))
	return reject, json.Unmarshal(line, &reject)
}

type cutter struct {
	*stored
	pin *run.Pin
}

func (s *source) Cutter(ctx context.Context, pin *run.Pin, cursor json.RawMessage, _ run.Scratch) (run.Cutter, error) {
	var offset int64
	if cursor != nil {
		if err := json.Unmarshal(cursor, &offset); err != nil {
			return nil, err
		}
	}
	lines, err := s.open(ctx, offset, -1)
	return cutter{lines, pin}, err
}

func (c cutter) Cut(_ context.Context, n int64) (cut run.Cut, err error) {
	for ; n > 0; n-- {
		start := c.offset
		reject, err := c.next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return cut, err
		}
		input := max(0, slices.IndexFunc(c.pin.Inputs, func(in run.Input) bool { return in.Name == reject.Position.Source }))
		if len(cut.Pieces) == 0 || cut.Pieces[len(cut.Pieces)-1].Input != input {
			cut.Pieces = append(cut.Pieces, run.Piece{Input: input, Offset: start})
		}
		piece := &cut.Pieces[len(cut.Pieces)-1]
		piece.Length, piece.Records = c.offset-piece.Offset, piece.Records+1
	}
	cut.Next, err = json.Marshal(c.offset)
	return cut, err
}

type reader struct {
	*stored
	rows  rowBuilder
	batch record.Batch
}

func (s *source) Read(ctx context.Context, pin *run.Pin, piece run.Piece, _ run.Store) (record.Reader, error) {
	lines, err := s.open(ctx, piece.Offset, piece.Length)
	return &reader{stored: lines, rows: rowBuilder{env: s.env, schema: pin.Schema}, batch: record.Batch{Width: pin.Schema.Width()}}, err
}

func (r *reader) Read(limit int) (*record.Batch, error) {
	b := &r.batch
	b.Reset()
	r.rows.arena.Reset()
	for start := r.offset; b.Len() < limit && r.offset-start < 1<<20; {
		reject, err := r.next()
		if errors.Is(err, io.EOF) && b.Len() > 0 {
			break
		} else if err != nil {
			return nil, err
		}
		row := b.AddRow()
		b.Lines, b.Only, b.Originals = append(b.Lines, reject.Position.Line), append(b.Only, reject.Target), append(b.Originals, reject.Position.Record)
		if err := r.rows.fill(row, reject); err != nil {
			clear(row)
			fault := record.Fault{Row: b.Len() - 1, Reason: err.Error(), Raw: reject.Record}
			if errors.Is(err, errUncorrected) {
				fault.Raw = []byte(reject.Raw)
			}
			b.Faults = append(b.Faults, fault)
		}
	}
	return b, nil
}
