package file

import (
	"context"
	"encoding/json"

	"tranche/internal/format"
	"tranche/internal/run"
)

// walker finds where the records of one file lie.
type walker interface {
	// cut passes over n records, or fewer where the file ends.
	cut(ctx context.Context, n int64) (run.Piece, error)
	position() format.Position
	Close() error
}

// cursor is a place in a source.
type cursor struct {
	Input int              `json:"input"`
	At    *format.Position `json:"at,omitempty"` // nil at the input's start
}

// cutter walks a source's files one after another.
type cutter struct {
	ctx     context.Context // that of the open file, which outlives a Cut
	source  *source
	pin     *run.Pin
	scratch run.Scratch
	atlas   run.Atlas // nil without a survey
	cursor  cursor
	in      *input
	walker  walker
}

func (s *source) Cutter(ctx context.Context, pin *run.Pin, from json.RawMessage, scratch run.Scratch) (run.Cutter, error) {
	return s.Chain(ctx, pin, from, scratch, nil)
}

// Chain implements run.Surveyor.
func (s *source) Chain(ctx context.Context, pin *run.Pin, from json.RawMessage, scratch run.Scratch, atlas run.Atlas) (run.Cutter, error) {
	c := &cutter{ctx: ctx, source: s, pin: pin, scratch: scratch, atlas: atlas}
	if len(from) == 0 {
		return c, nil
	}
	return c, json.Unmarshal(from, &c.cursor)
}

func (c *cutter) Cut(ctx context.Context, n int64) (cut run.Cut, err error) {
	for n > 0 && c.cursor.Input < len(c.pin.Inputs) {
		if err := c.open(); err != nil {
			return run.Cut{}, err
		}
		piece, err := c.walker.cut(ctx, n)
		if err != nil {
			return run.Cut{}, c.in.fail(err)
		}
		if piece.Input = c.cursor.Input; piece.Records > 0 {
			cut.Pieces = append(cut.Pieces, piece)
		}
		if n -= piece.Records; n == 0 {
			c.cursor.At = new(c.walker.position())
			break
		}
		c.cursor = cursor{Input: c.cursor.Input + 1}
		if err := c.Close(); err != nil {
			return run.Cut{}, err
		}
	}
	cut.Next, err = json.Marshal(c.cursor)
	return cut, err
}

func (c *cutter) open() (err error) {
	if c.walker != nil {
		return nil
	}
	if c.in, err = c.source.input(c.ctx, c.pin, c.cursor.Input); err != nil {
		return err
	}
	at := c.in.Layout.Start
	if c.cursor.At != nil {
		at = *c.cursor.At
	}
	if c.atlas != nil && c.pin.Inputs[c.cursor.Input].Extent > 0 {
		c.walker, err = c.chain(at)
	} else {
		c.walker, err = c.in.reading.walk(c.ctx, c.in, at, c.scratch)
	}
	return c.in.fail(err)
}

func (c *cutter) Close() error {
	if c.walker == nil {
		return nil
	}
	err := c.walker.Close()
	c.walker = nil
	return err
}
