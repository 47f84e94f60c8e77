package file

import (
	"context"
	"encoding/json"
	"strconv"

	"tranche/internal/format"
	"tranche/internal/run"
)

// chainWalker cuts a file by following the survey's hops from its start. Where the survey has none,
// as at malformed text, it scans one hop itself, and so fails just as a scan of the whole file would.
//
// A piece covers whole hops, and says how many records at either end are not its own.
// The State of a position is the number of records there that earlier pieces have.
type chainWalker struct {
	ctx   context.Context
	in    *input
	input int
	atlas run.Atlas
	grid  grid

	at   format.Position
	skip int64
	hop  run.Hop     // the last that was found
	own  *textWalker // nil until the survey lacks a hop
}

func (c *cutter) chain(at format.Position) (walker, error) {
	w := &chainWalker{ctx: c.ctx, in: c.in, input: c.cursor.Input, atlas: c.atlas, grid: gridOf(c.pin), at: format.Position{Offset: at.Offset, Line: at.Line}}
	if len(at.State) == 0 {
		return w, nil
	}
	return w, json.Unmarshal(at.State, &w.skip)
}

func (w *chainWalker) cut(ctx context.Context, n int64) (run.Piece, error) {
	piece := run.Piece{Offset: w.at.Offset, Line: w.at.Line, Skip: w.skip}
	for piece.Records < n && w.at.Offset < w.in.Object.Size {
		if err := w.findHop(ctx); err != nil {
			return piece, err
		}
		taken := min(n-piece.Records, max(w.hop.Records-w.skip, 0))
		piece.Records, w.skip = piece.Records+taken, w.skip+taken
		piece.Length, piece.Spare = w.hop.To-piece.Offset, max(w.hop.Records-w.skip, 0)
		if piece.Spare == 0 {
			w.at.Offset, w.at.Line, w.skip = w.hop.To, w.at.Line+w.hop.Lines, w.skip-w.hop.Records
		}
	}
	return piece, nil
}

func (w *chainWalker) findHop(ctx context.Context) (err error) {
	if w.hop.To > w.at.Offset {
		return nil
	}
	var found bool
	if w.hop, found, err = w.atlas(ctx, w.input, w.at.Offset); err != nil || found {
		return err
	}
	if w.own == nil || w.own.position().Offset != w.at.Offset {
		w.Close()
		if w.own, err = w.in.reading.(textReading).start(w.ctx, w.in, w.at); err != nil {
			return err
		}
	}
	w.hop, err = w.own.hop(ctx, w.grid.next(w.at.Offset))
	return err
}

func (w *chainWalker) position() format.Position {
	return format.Position{Offset: w.at.Offset, Line: w.at.Line, State: strconv.AppendInt(nil, w.skip, 10)}
}

func (w *chainWalker) Close() error {
	if w.own == nil {
		return nil
	}
	defer func() { w.own = nil }()
	return w.own.Close()
}
