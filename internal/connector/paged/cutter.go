package paged

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"tranche/internal/record"
	"tranche/internal/record/packed"
	"tranche/internal/run"
)

const cursorVersion = 1

// cursor is the place between two cuts.
type cursor struct {
	Version int             `json:"version"`
	Rest    []run.Piece     `json:"rest,omitempty"` // spooled, and not yet cut
	Page    json.RawMessage `json:"page,omitempty"` // the source's cursor after those
	Ended   bool            `json:"ended,omitempty"`
}

type cutter struct {
	source  Source
	pin     *run.Pin
	scratch run.Scratch
	at      cursor
	pager   Pager // nil until a page is needed
}

func (s source) Cutter(_ context.Context, pin *run.Pin, from json.RawMessage, scratch run.Scratch) (run.Cutter, error) {
	c := &cutter{source: s.Source, pin: pin, scratch: scratch, at: cursor{Version: cursorVersion}}
	if len(from) > 0 {
		if err := json.Unmarshal(from, &c.at); err != nil || c.at.Version != cursorVersion {
			return nil, fmt.Errorf("this Tranche cannot read the run's cursor %s: start a new run", from)
		}
	}
	return c, nil
}

func (c *cutter) Cut(ctx context.Context, n int64) (run.Cut, error) {
	at := c.at
	at.Rest = slices.Clone(at.Rest)
	var pieces []run.Piece
	for n > 0 && len(at.Rest) > 0 {
		piece := at.Rest[0]
		if piece.Records <= n {
			at.Rest = at.Rest[1:]
		} else if err := c.divide(ctx, &piece, &at.Rest[0], n); err != nil {
			return run.Cut{}, err
		}
		pieces, n = append(pieces, piece), n-piece.Records
	}
	if n > 0 && !at.Ended {
		fresh, err := c.spool(ctx, &at, n)
		if err != nil {
			c.Close() // The pager has run ahead of the cursor.
			return run.Cut{}, err
		}
		pieces = append(pieces, fresh...)
	}
	c.at = at
	next, err := json.Marshal(at)
	return run.Cut{Pieces: pieces, Next: next}, err
}

// divide turns two copies of a piece into its first n records and the others.
func (c *cutter) divide(ctx context.Context, head, tail *run.Piece, n int64) error {
	reader, err := openPiece(ctx, c.pin, *head, c.scratch.Store)
	if err != nil {
		return err
	}
	defer reader.Close()
	if err := reader.Skip(n); err != nil {
		return err
	}
	offset, skip := reader.Position()
	head.Records, head.Length = n, offset
	if skip > 0 {
		head.Length = -1
	}
	tail.Offset, tail.Length, tail.Skip, tail.Records = tail.Offset+offset, tail.Length-offset, skip, tail.Records-n
	return nil
}

// spool stores pages until it has n records. It returns their pieces, and moves at beyond them.
func (c *cutter) spool(ctx context.Context, at *cursor, n int64) ([]run.Piece, error) {
	if c.pager == nil {
		pager, err := c.source.Open(ctx, c.pin, at.Page)
		if err != nil {
			return nil, err
		}
		c.pager = pager
	}
	key := c.scratch.NewKey()
	draft, err := c.scratch.Store.Draft(ctx, key)
	if err != nil {
		return nil, err
	}
	defer draft.Discard()
	s := &spool{key: key, writer: packed.NewWriter(draft), goal: n}
	for s.records < n && !at.Ended {
		s.before, s.recordsBefore = slices.Clone(s.pieces), s.records
		if at.Page, err = c.pager.Next(ctx, s); err != nil {
			return nil, err
		}
		at.Ended = len(at.Page) == 0
		if err := s.endBlock(); err != nil {
			return nil, err
		}
	}
	if s.records == 0 {
		return nil, nil
	}
	cut := 0
	for ; cut < len(s.pieces) && n > 0; cut++ {
		n -= s.pieces[cut].Records
	}
	at.Rest = s.pieces[cut:]
	return s.pieces[:cut:cut], draft.Commit()
}

func (c *cutter) Close() error {
	pager := c.pager
	if c.pager = nil; pager == nil {
		return nil
	}
	return pager.Close()
}

// spool is the Page of one cut. A piece ends at the cut's last record, with each input,
// and before the dead blocks of a page that restarted.
type spool struct {
	key           string
	writer        *packed.Writer
	goal          int64
	pieces        []run.Piece
	records       int64
	before        []run.Piece // pieces and records as the page began
	recordsBefore int64
	restarted     bool
}

func (s *spool) Wanted() int64 { return s.goal - s.recordsBefore }

func (s *spool) Restart() {
	if s.records > s.recordsBefore {
		s.pieces, s.records, s.restarted = slices.Clone(s.before), s.recordsBefore, true
	}
}

func (s *spool) Add(input int, b *record.Batch) error {
	unnumbered := *b
	unnumbered.Records = nil
	for from := 0; from < b.Len(); {
		if len(s.pieces) == 0 || s.restarted || s.records == s.goal || s.pieces[len(s.pieces)-1].Input != input {
			if err := s.endBlock(); err != nil {
				return err
			}
			s.pieces, s.restarted = append(s.pieces, run.Piece{Input: input, Spool: s.key, Offset: s.writer.Offset()}), false
		}
		n := int64(b.Len() - from)
		if s.records < s.goal {
			n = min(n, s.goal-s.records)
		}
		if err := s.writer.Write(&unnumbered, from, from+int(n)); err != nil {
			return err
		}
		s.pieces[len(s.pieces)-1].Records += n
		s.records, from = s.records+n, from+int(n)
	}
	return nil
}

func (s *spool) endBlock() error {
	err := s.writer.Flush()
	if len(s.pieces) > 0 && !s.restarted {
		last := &s.pieces[len(s.pieces)-1]
		last.Length = s.writer.Offset() - last.Offset
	}
	return err
}
