package database

import (
	"context"
	"errors"
	"fmt"
	"math"

	"tranche/internal/connector/database/dialect"
	"tranche/internal/run"
)

const (
	// keysRemembered bounds the memory for counting repeated keys.
	keysRemembered = 1 << 20
	// spareRefusals are still looked for when the run is sure to fail, so that one run shows more than one fault.
	spareRefusals = 100
)

// errEnough stops a load that has refused more than the run allows.
var errEnough = errors.New("too many records were refused")

// load is the rows that one target commits at once: a chunk, or the whole run.
type load struct {
	*target
	*plan
	chunk run.Chunk // the zero Chunk for a staged load
	// slabs passes on all the rows, from the first, each time that it is called.
	slabs      func(ctx context.Context, use func(*slab) error) error
	expected   run.Receipt // a guess, which saves a statement if it is right
	maxRefused int64

	// These are learnt from transactions that had to be given up.
	doomed    map[run.Span]string // records that cannot be written together, and why
	immediate bool                // a deferred constraint is broken

	// These are about the current transaction.
	receipt run.Receipt
	state   loadState
	unfit   []run.Refusal // of the current slab, not yet in the receipt
}

type loadState int

const (
	claimed loadState = iota
	written
	cutShort
	committedBefore
)

// write sends all the rows. After dialect.ErrUndone it gets further in a new transaction.
func (l *load) write(ctx context.Context, s *dialect.Session) error {
	checkDeferred := func() error {
		_, err := s.Exec(ctx, dialect.Statement{SQL: s.CheckDeferred})
		return err
	}
	if l.immediate {
		if err := checkDeferred(); err != nil {
			return err
		}
	}
	var repeats repeatCounter
	err := l.slabs(ctx, func(slab *slab) error {
		if l.replacesByKey() {
			l.receipt.Repeats += repeats.count(slab.rows)
		}
		l.unfit = slab.unfit
		if err := l.settle(ctx, s, slab, slab.rows); err != nil {
			return err
		}
		if err := l.refuseUnfit(math.MaxInt64); err != nil || int64(len(l.receipt.Refused)) <= l.maxRefused {
			return err
		}
		return errEnough
	})
	if errors.Is(err, errEnough) {
		l.state = cutShort
		return nil
	}
	if err == nil && l.table.Deferred && !l.immediate {
		if err = checkDeferred(); err != nil {
			if verdict, _ := s.Judge(err); verdict == dialect.Refused || verdict == dialect.Duplicate {
				l.immediate, err = true, dialect.ErrUndone // Only then can the rows at fault be told.
			}
		}
	}
	l.state = written
	return err
}

// settle writes whole records. If the database refuses any, it halves them until those stand alone.
func (l *load) settle(ctx context.Context, s *dialect.Session, slab *slab, rows []row) (err error) {
	if len(rows) == 0 {
		return nil
	}
	span := run.Span{First: rows[0].record, Last: rows[len(rows)-1].record}
	if err := l.refuseUnfit(span.First); err != nil {
		return err
	}
	reason := l.doomed[span]
	if reason == "" {
		reason, err = s.Try(ctx, func() error { return l.send(ctx, s, slab, rows) })
	}
	switch {
	case errors.Is(err, dialect.ErrUndone):
		if l.doomed == nil {
			l.doomed = map[run.Span]string{}
		}
		l.doomed[span] = reason
		return err
	case err != nil:
		return err
	case reason == "":
		l.accept(rows)
		return nil
	case span.Len() == 1:
		return l.refuse(run.Refusal{Record: span.First, Rows: int64(len(rows)), Reason: reason})
	}
	half := 0
	for rows[half].record <= span.First+(span.Last-span.First)/2 {
		half++
	}
	if err := l.settle(ctx, s, slab, rows[:half]); err != nil {
		return err
	}
	return l.settle(ctx, s, slab, rows[half:])
}

func (l *load) send(ctx context.Context, s *dialect.Session, slab *slab, rows []row) error {
	keyed := len(l.plan.key) > 0
	alone := !l.settings.CommitChunks || l.env.Threads <= 1 || l.db.File() != ""
	return slab.statements(rows, keyed, keyed && !alone, func(shape *shape, encoded [][]byte) error {
		err := s.Apply(ctx, &shape.Write, encoded)
		if errors.Is(err, dialect.ErrNoRow) && shape.lacks != "" {
			return fmt.Errorf("%w, and a new row needs a value for %s", err, shape.lacks)
		}
		return err
	})
}

func (l *load) accept(rows []row) {
	l.receipt.Rows += int64(len(rows))
	for i := range rows {
		if i == 0 || rows[i].record != rows[i-1].record {
			l.receipt.Records++
		}
	}
}

// refuseUnfit keeps the receipt in source order.
func (l *load) refuseUnfit(before int64) error {
	for ; len(l.unfit) > 0 && l.unfit[0].Record < before; l.unfit = l.unfit[1:] {
		if err := l.refuse(l.unfit[0]); err != nil {
			return err
		}
	}
	return nil
}

func (l *load) refuse(refusal run.Refusal) error {
	refusal.Reason = l.env.Vault.Redact(refusal.Reason)
	l.receipt.Refused = append(l.receipt.Refused, refusal)
	if int64(len(l.receipt.Refused))-spareRefusals > l.maxRefused {
		return errEnough
	}
	if l.allRefusedAtStart() {
		return l.giveUp(l.receipt)
	}
	return nil
}

// repeatCounter counts the rows whose key has occurred before. While keys rise, it only lists them.
type repeatCounter struct {
	rising []uint64
	last   uint64
	seen   map[uint64]struct{}
}

func (c *repeatCounter) count(rows []row) (repeats int64) {
	for _, r := range rows {
		if len(c.rising)+len(c.seen) >= keysRemembered {
			c.rising = c.rising[:0]
			clear(c.seen)
		}
		if c.seen == nil && r.rank > c.last {
			c.rising, c.last = append(c.rising, r.hash), r.rank
			continue
		}
		if c.seen == nil {
			c.seen = make(map[uint64]struct{}, len(c.rising)+len(rows))
			for _, hash := range c.rising {
				c.seen[hash] = struct{}{}
			}
			c.rising = nil
		}
		before := len(c.seen)
		if c.seen[r.hash] = struct{}{}; len(c.seen) == before {
			repeats++
		}
	}
	return repeats
}
