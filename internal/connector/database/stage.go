package database

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"time"

	"tranche/internal/connector/database/dialect"
	"tranche/internal/record"
	"tranche/internal/record/packed"
	"tranche/internal/run"
)

// stage is a target that is loaded in one transaction, once all its rows are in parts. The parts hold
// rows as they were mapped, so workers need no connection, and a resumed run sees the table as it is then.
type stage struct{ *target }

func (stage) Writer(ctx context.Context, scratch run.Scratch) run.StageWriter {
	return &partWriter{ctx: ctx, scratch: scratch}
}

type partWriter struct {
	ctx     context.Context
	scratch run.Scratch
	part    run.Part
	draft   run.Draft // nil between a cut and the next row
	packer  *packed.Writer
}

func (w *partWriter) Write(_ run.Chunk, rows, _ *record.Batch) (receipt run.Receipt, err error) {
	if w.draft == nil {
		w.part = run.Part{Key: w.scratch.NewKey()}
		if w.draft, err = w.scratch.Store.Draft(w.ctx, w.part.Key); err != nil {
			return receipt, err
		}
		w.packer = packed.NewWriter(w.draft)
	}
	receipt.Rows = int64(rows.Len())
	for i, number := range rows.Records {
		if i == 0 || number != rows.Records[i-1] {
			receipt.Records++
		}
	}
	w.part.Records, w.part.Rows = w.part.Records+receipt.Records, w.part.Rows+receipt.Rows
	return receipt, w.packer.Write(bare(rows), 0, rows.Len())
}

// bare returns rows without what a batch may still hold about their source.
func bare(rows *record.Batch) *record.Batch {
	b := *rows
	b.Lines, b.Faults, b.Only = nil, nil, nil
	return &b
}

func (w *partWriter) Cut(run.Span) ([]run.Part, error) {
	if w.draft == nil {
		return nil, nil
	}
	defer w.Discard()
	if err := w.packer.Flush(); err != nil {
		return nil, err
	}
	w.part.Length = w.packer.Offset()
	return []run.Part{w.part}, w.draft.Commit()
}

func (w *partWriter) Discard() {
	if w.draft != nil {
		w.draft.Discard()
		w.draft = nil
	}
}

// Prepare writes the parts in the transaction that the target shares with its neighbours.
func (t stage) Prepare(ctx context.Context, parts run.Load) (run.Prepared, error) {
	t.group.staging.Lock()
	defer t.group.staging.Unlock()
	x, err := t.shared(ctx)
	if err != nil {
		return nil, err
	}
	var mine int
	for x.loads[mine].target != t.target {
		mine++
	}
	l, reported := x.loads[mine], make([]run.Receipt, mine)
	l.maxRefused, l.slabs = max(parts.MaxRefused, 0), t.slabsOf(l.plan, parts)
	for _, part := range parts.Parts {
		l.expected.Records, l.expected.Rows = l.expected.Records+part.Records, l.expected.Rows+part.Rows
	}
	for i := range reported {
		reported[i] = x.loads[i].receipt
	}
	err = x.persist(ctx, nil, func() error {
		for i, earlier := range x.loads[:mine] { // In a new transaction, they must be written again.
			if err := x.write(ctx, earlier); err != nil {
				return err
			}
			if !reflect.DeepEqual(earlier.receipt, reported[i]) {
				return run.Transient(fmt.Errorf("table %s took other records at the second try", earlier.table.Name))
			}
		}
		return x.write(ctx, l)
	})
	prepared := &preparedLoad{group: t.group, x: x, receipt: l.receipt}
	if err != nil {
		prepared.end()
		return nil, err
	}
	return prepared, nil
}

// shared returns the transaction of the target and its neighbours, of which the first to be prepared starts it.
func (t stage) shared(ctx context.Context) (*transaction, error) {
	db, err := t.db(ctx)
	if err != nil {
		return nil, err
	}
	neighbours, err := t.neighbours(ctx, db)
	if err != nil {
		return nil, err
	}
	if neighbours[0] != t.target {
		if x := t.group.open[db]; x != nil {
			return x, nil
		}
		return nil, fmt.Errorf("it shares a transaction with %s, which is not prepared", neighbours[0].feed.Name)
	}
	x := &transaction{db: db}
	for _, neighbour := range neighbours {
		p, err := neighbour.plan(ctx)
		if err != nil {
			return nil, err
		}
		x.loads = append(x.loads, &load{target: neighbour, plan: p})
	}
	if t.group.open == nil {
		t.group.open = map[*dialect.DB]*transaction{}
	}
	t.group.open[db] = x
	return x, nil
}

func (t stage) slabsOf(p *plan, parts run.Load) func(context.Context, func(*slab) error) error {
	return func(ctx context.Context, use func(*slab) error) error {
		reader := packed.NewReader(&partStream{ctx: ctx, state: parts.State, parts: parts.Parts}, t.feed.Schema.Width(), nil)
		defer reader.Close()
		pace := pace{started: time.Now()}
		for _, part := range parts.Parts {
			pace.records += part.Records
		}
		return eachSlab(p, reader, func(s *slab) error {
			if err := pace.check(ctx); err != nil {
				return err
			}
			pace.done += s.records + int64(len(s.unfit))
			return use(s)
		})
	}
}

// pace watches a load that cannot be paused and taken up again.
type pace struct {
	started       time.Time
	records, done int64
}

// check fails a load as soon as it is clear that it would miss its deadline.
func (p pace) check(ctx context.Context) error {
	deadline, limited := ctx.Deadline()
	if !limited {
		return run.Yield(ctx, 0)
	}
	spent, allowed := time.Since(p.started), deadline.Sub(p.started)
	if p.done == 0 || spent < min(allowed/10, 15*time.Second) {
		return nil
	}
	if needed := time.Duration(float64(spent) * float64(p.records) / float64(p.done)); needed > allowed-min(allowed/10, 15*time.Second) {
		return fmt.Errorf("loading %d records in one transaction would take about %s, and this function has %s: set commit_chunks: true, or run the job locally",
			p.records, needed.Round(time.Second), allowed.Round(time.Second))
	}
	return nil
}

// partStream reads parts one after another.
type partStream struct {
	ctx   context.Context
	state run.Store
	parts []run.Part
	open  io.ReadCloser
}

func (s *partStream) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil {
		if s.open == nil {
			if len(s.parts) == 0 {
				return 0, io.EOF
			}
			if s.open, err = s.state.Open(s.ctx, run.Object{Key: s.parts[0].Key}, 0, s.parts[0].Length); err != nil {
				return 0, err
			}
			s.parts = s.parts[1:]
		}
		if n, err = s.open.Read(p); errors.Is(err, io.EOF) {
			err = s.Close()
		}
	}
	return n, err
}

func (s *partStream) Close() error {
	open := s.open
	if s.open = nil; open == nil {
		return nil
	}
	return open.Close()
}

// preparedLoad is one target's share of an open transaction. The first to commit commits them all.
type preparedLoad struct {
	group   *Targets
	x       *transaction
	receipt run.Receipt
}

func (p *preparedLoad) Receipt() run.Receipt { return p.receipt }

func (p *preparedLoad) Commit(ctx context.Context) (run.Published, error) {
	p.group.staging.Lock()
	defer p.group.staging.Unlock()
	if p.x.committed {
		return run.Published{}, nil
	}
	if p.x.session == nil {
		return run.Published{}, errors.New("the transaction has been rolled back")
	}
	defer p.end()
	err := p.x.commit(ctx)
	if err != nil {
		if verdict, _ := p.x.db.Judge(err); verdict == dialect.Again {
			err = run.Transient(err) // The next Prepare learns from the ledger whether it committed.
		}
	}
	return run.Published{}, err
}

func (p *preparedLoad) Discard() {
	p.group.staging.Lock()
	defer p.group.staging.Unlock()
	p.end()
}

func (p *preparedLoad) end() {
	if p.x.close(); p.group.open[p.x.db] == p.x {
		delete(p.group.open, p.x.db)
	}
}
