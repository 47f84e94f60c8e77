package database

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"

	"tranche/internal/record"
	"tranche/internal/record/packed"
	"tranche/internal/run"
)

// sink is a target that commits each chunk by itself.
type sink struct{ *target }

func (sink) Prepare(context.Context, run.Load) (run.Prepared, error) { return nothingLeft{}, nil }

type nothingLeft struct{}

func (nothingLeft) Receipt() run.Receipt                          { return run.Receipt{} }
func (nothingLeft) Commit(context.Context) (run.Published, error) { return run.Published{}, nil }
func (nothingLeft) Discard()                                      {}

// delivery gathers a chunk, and only then starts its transaction. So that is short, can be tried again,
// and never holds a lock while the chunk's other targets wait for rows.
type delivery struct {
	ctx     context.Context
	target  *target
	chunk   run.Chunk
	journal run.Journal

	plan  *plan
	span  run.Span
	first *slab
	// What the slab has no room for waits in a temporary file.
	overflow *os.File
	packer   *packed.Writer

	ended chan struct{}
	err   error // set before ended is closed
}

var errAbandoned = errors.New("it did not get the whole chunk")

func (t sink) Deliver(ctx context.Context, chunk run.Chunk, journal run.Journal) run.Delivery {
	d := &delivery{ctx: ctx, target: t.target, chunk: chunk, journal: journal, ended: make(chan struct{})}
	g := t.group
	g.chunking.Lock()
	defer g.chunking.Unlock()
	if g.chunks == nil {
		g.chunks = map[run.Chunk][]*delivery{}
	}
	g.chunks[chunk] = append(g.chunks[chunk], d)
	return d
}

func (d *delivery) Write(rows *record.Batch) (err error) {
	if rows.Len() == 0 {
		return nil
	}
	if d.first == nil {
		if d.plan, d.err = d.target.plan(d.ctx); d.err != nil {
			return d.err
		}
		d.first, d.span.First = newSlab(), rows.Records[0]
	}
	d.span.Last = rows.Records[rows.Len()-1]
	if !d.first.full() {
		d.first.add(d.plan, rows)
		return nil
	}
	if d.overflow == nil {
		if d.overflow, err = os.CreateTemp("", "tranche-chunk-"); err != nil {
			return noRoom(err)
		}
		os.Remove(d.overflow.Name()) // Where an open file can be removed, not even a kill leaves it behind.
		d.packer = packed.NewWriter(d.overflow)
	}
	return noRoom(d.packer.Write(bare(rows), 0, rows.Len()))
}

func noRoom(err error) error {
	return explain(err, "keep a large chunk in the temporary folder (a smaller chunking.size needs none)")
}

func (d *delivery) Finish() error {
	defer d.end()
	if d.first != nil {
		d.err = d.commit()
	}
	return d.err
}

func (d *delivery) Abandon() {
	if d.err == nil {
		d.err = errAbandoned
	}
	d.end()
}

func (d *delivery) commit() error {
	if err := d.awaitNeighbours(); err != nil {
		return err
	}
	// The ledger makes it harmless to cut the call off, so it needs no time set aside.
	call := run.Call{Span: d.span, Repeatable: true}
	if err := d.journal.Begin(call); err != nil {
		return err
	}
	l := &load{
		target: d.target, plan: d.plan, chunk: d.chunk, slabs: d.slabs, maxRefused: math.MaxInt64,
		expected: run.Receipt{Records: d.first.records, Rows: int64(len(d.first.rows))},
	}
	x := &transaction{db: d.plan.db, loads: []*load{l}}
	err := x.persist(d.ctx, d.journal.Retried, func() error {
		if err := x.write(d.ctx, l); err != nil {
			return err
		}
		return x.commit(d.ctx)
	})
	if err != nil {
		d.journal.End(call, run.Outcome{})
		return err
	}
	d.journal.End(call, run.Outcome{Receipt: l.receipt})
	return l.giveUpAcrossChunks(d.ctx)
}

func (d *delivery) slabs(_ context.Context, use func(*slab) error) error {
	if err := use(d.first); err != nil || d.overflow == nil {
		return err
	}
	if err := d.packer.Flush(); err != nil {
		return noRoom(err)
	}
	rest := io.NopCloser(io.NewSectionReader(d.overflow, 0, d.packer.Offset()))
	return eachSlab(d.plan, packed.NewReader(rest, d.target.feed.Schema.Width(), nil), use)
}

// awaitNeighbours waits until the targets that come earlier in the job have committed the chunk to this database,
// as its rows may refer to theirs.
func (d *delivery) awaitNeighbours() error {
	g := d.target.group
	g.chunking.Lock()
	others := slices.Clone(g.chunks[d.chunk])
	g.chunking.Unlock()
	if len(others) == 1 {
		return nil
	}
	neighbours, err := d.target.neighbours(d.ctx, d.plan.db)
	if err != nil {
		return err
	}
	for _, other := range others {
		// A delivery under another context belongs to another attempt.
		if other.ctx == d.ctx && slices.Contains(neighbours[:slices.Index(neighbours, d.target)], other.target) {
			if <-other.ended; other.err != nil {
				return fmt.Errorf("it comes after %s in the same database: %w", other.target.feed.Name, other.err)
			}
		}
	}
	return nil
}

func (d *delivery) end() {
	if d.first != nil {
		d.first.release()
	}
	if d.overflow != nil {
		d.overflow.Close()
		os.Remove(d.overflow.Name())
	}
	g := d.target.group
	g.chunking.Lock()
	defer g.chunking.Unlock()
	close(d.ended)
	for _, other := range g.chunks[d.chunk] {
		select {
		case <-other.ended:
		default:
			return
		}
	}
	delete(g.chunks, d.chunk)
}
