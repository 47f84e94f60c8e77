package send

import (
	"context"
	"fmt"
	"sync"

	"tranche/internal/record"
	"tranche/internal/run"
)

// windowBytes bounds the memory of a window of several requests.
const windowBytes = 4 << 20

// parcel holds the rows of one call, and the bytes that they borrow.
type parcel struct {
	rows  []Row
	bytes []byte
	size  int // of the bodies
	mark      // set if an earlier attempt left this call open
}

var parcels = sync.Pool{New: func() any { return new(parcel) }}

func (p *parcel) reset() { *p = parcel{rows: p.rows[:0], bytes: p.bytes[:0]} }

// encode appends a part of a row to the parcel's bytes, and returns that part.
func (p *parcel) encode(encode Encode, row []record.Value) ([]byte, error) {
	if encode == nil {
		return nil, nil
	}
	bytes, err := encode(p.bytes, row)
	if err != nil {
		return nil, err
	}
	part := bytes[len(p.bytes):len(bytes):len(bytes)]
	p.bytes = bytes
	return part, nil
}

func (p *parcel) keep(part []byte) []byte {
	p.bytes = append(p.bytes, part...)
	return p.bytes[len(p.bytes)-len(part) : len(p.bytes) : len(p.bytes)]
}

func (p *parcel) add(other *parcel) {
	for _, row := range other.rows {
		row.Body, row.Label, row.key = p.keep(row.Body), p.keep(row.Label), p.keep(row.key)
		p.rows = append(p.rows, row)
	}
	p.size += other.size
}

// delivery cuts a chunk into calls, which one goroutine makes in order.
type delivery struct {
	*Target
	ctx     context.Context
	waits   context.Context // also ends with Abandon, which must not cut a call off
	stop    context.CancelFunc
	chunk   run.Chunk
	journal run.Journal
	encoder *encoder
	forming *parcel

	mu      sync.Mutex
	changed sync.Cond
	queue   []*parcel // the first is being sent
	err     error
}

// Deliver starts a chunk.
func (t *Target) Deliver(ctx context.Context, chunk run.Chunk, journal run.Journal) run.Delivery {
	d := &delivery{Target: t, ctx: ctx, chunk: chunk, journal: journal, encoder: t.encoders.Get().(*encoder)}
	d.changed.L = &d.mu
	d.waits, d.stop = context.WithCancel(ctx)
	d.err = t.fixBatch(ctx)
	return d
}

func (d *delivery) Write(rows *record.Batch) error {
	// Waiting only here, for what earlier Writes left, bounds memory and keeps no other target idle.
	if err := d.drain(2); err != nil {
		return err
	}
	for from := 0; from < rows.Len(); {
		to := rows.RecordEnd(from)
		if encoded, err := d.encoder.record(rows, from, to); err == nil {
			d.add(encoded)
		} else if err := d.refuse(rows.Records[from], to-from, err); err != nil {
			return err
		}
		from = to
	}
	return nil
}

// refuse rejects a record that cannot be encoded. It takes no place in any call.
func (d *delivery) refuse(number int64, rows int, cause error) error {
	call := run.Call{Span: run.Span{First: number, Last: number}, Repeatable: true}
	if err := d.journal.Begin(call); err != nil {
		return err
	}
	refusal := run.Refusal{Record: number, Rows: int64(rows), Reason: cause.Error()}
	d.journal.End(call, run.Outcome{Refused: []run.Refusal{refusal}})
	return nil
}

// add puts the rows of one record in the call that is being formed, or in the next.
func (d *delivery) add(encoded *parcel) {
	number := encoded.rows[0].record
	if p := d.forming; p != nil && !d.fits(p, encoded) {
		d.dispatch()
	}
	if d.forming == nil {
		d.forming = parcels.Get().(*parcel)
		d.forming.mark = parseMark(d.journal.Token(number))
	}
	d.forming.add(encoded)
	if d.forming.last == 0 && d.spec.Window > 0 && len(d.forming.rows) >= d.spec.Window {
		d.dispatch()
	}
}

func (d *delivery) fits(p, next *parcel) bool {
	if p.last > 0 {
		return next.rows[0].record <= p.last
	}
	bytes := d.spec.Bytes
	if d.spec.Window > d.spec.Batch {
		bytes = windowBytes
	}
	return within(len(p.rows)+len(next.rows), d.spec.Window) && within(p.size+next.size, bytes)
}

func within(n, limit int) bool { return limit == 0 || n <= limit }

func (d *delivery) dispatch() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.queue, d.forming = append(d.queue, d.forming), nil
	if len(d.queue) == 1 {
		go d.work()
	}
}

func (d *delivery) work() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for len(d.queue) > 0 {
		p := d.queue[0]
		if d.err == nil {
			d.mu.Unlock()
			err := d.newCall(p).settle()
			d.mu.Lock()
			d.err = err
		}
		p.reset()
		parcels.Put(p)
		d.queue = d.queue[1:]
		d.changed.Broadcast()
	}
}

// drain waits until at most so many calls are left.
func (d *delivery) drain(left int) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for len(d.queue) > left {
		d.changed.Wait()
	}
	return d.err
}

func (d *delivery) Finish() error {
	if d.forming != nil {
		d.dispatch()
	}
	defer d.encoders.Put(d.encoder)
	defer d.stop()
	return d.drain(0)
}

func (d *delivery) Abandon() {
	d.stop()
	_ = d.drain(0) // The journal has all that became of the calls.
}

// encoder encodes one record at a time, for one goroutine.
type encoder struct {
	body, label, key Encode
	maxBytes         int
	out              parcel
}

// record encodes the rows of one record. The result lasts until the next call.
func (e *encoder) record(rows *record.Batch, from, to int) (*parcel, error) {
	e.out.reset()
	for i := from; i < to; i++ {
		row, values := Row{record: rows.Records[i], part: int32(i - from)}, rows.Row(i)
		var err error
		if row.Label, err = e.out.encode(e.label, values); err != nil {
			return nil, err
		}
		if row.Body, err = e.out.encode(e.body, values); err != nil {
			return nil, err
		}
		if !within(len(row.Body), e.maxBytes) {
			return nil, fmt.Errorf("it takes %d bytes, and the target's limit is %d", len(row.Body), e.maxBytes)
		}
		row.key, _ = e.out.encode(e.key, values)
		e.out.rows, e.out.size = append(e.out.rows, row), e.out.size+len(row.Body)
	}
	return &e.out, nil
}
