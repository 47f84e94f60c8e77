package work

import (
	"slices"
	"time"

	"tranche/internal/record"
	"tranche/internal/run"
)

// sending takes chunks to one sink, and is its run.Journal.
type sending struct {
	book   *book
	target int
	sink   run.Sink
	keys   keyCollector
	subset record.Batch

	// The rest is about the current chunk.
	span     run.Span
	todo     run.Spans    // as the chunk began
	delivery run.Delivery // nil if the sink does not lack the chunk
	err      error

	// Under the book's lock.
	bookErr error // the attempt's own, which is no failure of the sink
	counts  run.Counts
	retries int
	retried string
}

func newSending(b *book, target int, sink run.Sink) *sending {
	s := &sending{book: b, target: target, sink: sink}
	if b.run.ChunkSize != run.WholeSource {
		s.keys = keyCollector{ctx: b.ctx, scratch: b.run.ID.Scratch(b.env.Store), key: sink.Traits().Key}
	}
	return s
}

func (s *sending) progress() *run.Progress { return &s.book.Progress[s.target] }

// start begins a chunk, and reports whether the sink lacks any of it.
func (s *sending) start(chunk run.Chunk) bool {
	s.span, s.delivery, s.err, s.counts, s.retries, s.retried = chunk.Span, nil, nil, run.Counts{}, 0, ""
	if s.book.lacks(s.target, chunk) {
		s.todo = append(s.todo[:0], s.progress().Todo...)
		s.delivery = s.sink.Deliver(s.book.ctx, chunk, s)
	}
	return s.delivery != nil
}

// write passes on the rows that the sink lacks. It returns only errors that stop the attempt.
func (s *sending) write(rows *record.Batch, isNew bool) error {
	if isNew {
		if err := s.keys.add(rows); err != nil {
			return err
		}
	}
	if s.delivery == nil || s.err != nil {
		return nil
	}
	if !s.todo.Covers(s.span) {
		s.subset.Select(rows, func(row int) bool {
			return s.todo.Overlaps(run.Span{First: rows.Records[row], Last: rows.Records[row]})
		})
		rows = &s.subset
	}
	if rows.Len() > 0 {
		s.err = s.delivery.Write(rows)
	}
	if s.stopped() {
		return s.err
	}
	return nil
}

// end finishes the chunk, or abandons it if it was not read whole or has failed.
func (s *sending) end(whole bool) {
	if s.delivery == nil {
		return
	}
	if !whole || s.err != nil {
		s.delivery.Abandon()
		return
	}
	if s.err = s.delivery.Finish(); s.err == nil {
		s.book.mu.Lock()
		defer s.book.mu.Unlock()
		s.progress().Todo = s.progress().Todo.Without(s.span)
	}
}

// stopped reports whether the delivery's error is a reason to come back later, and no failure.
func (s *sending) stopped() bool {
	if s.err == nil {
		return false
	}
	s.book.mu.Lock()
	defer s.book.mu.Unlock()
	if s.bookErr != nil {
		s.err = s.bookErr
	}
	return s.bookErr != nil || run.IsLater(s.err) || s.book.ctx.Err() != nil
}

func (s *sending) Begin(call run.Call) error {
	b := s.book
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := run.Yield(b.ctx, call.Timeout); err != nil {
		return err
	}
	marked := !call.Repeatable || call.Token != ""
	if !marked && time.Since(b.checked) < b.interval {
		return nil
	}
	p := s.progress()
	before := p.Flights
	if marked {
		flight := run.Flight{Records: run.SpansOf(call.Records), First: call.Span.First, Rows: int64(len(call.Records)), Epoch: b.run.Epoch, Token: call.Token}
		p.Flights = append(withoutFlight(slices.Clone(before), call), flight)
	}
	err := b.save()
	if err != nil {
		p.Flights, s.bookErr = before, err
	}
	return err
}

func withoutFlight(flights []run.Flight, call run.Call) []run.Flight {
	return slices.DeleteFunc(flights, func(f run.Flight) bool { return f.First == call.Span.First })
}

func (s *sending) End(call run.Call, outcome run.Outcome) {
	b := s.book
	b.mu.Lock()
	defer b.mu.Unlock()
	p := s.progress()
	p.Flights = withoutFlight(p.Flights, call)
	counts := outcome.Counts()
	if counts.Written+counts.Rejected == 0 && len(outcome.Doubts) == 0 {
		return
	}
	p.Todo = p.Todo.Without(call.Span)
	for _, span := range run.SpansOf(outcome.Unsent) {
		p.Todo = p.Todo.With(span)
	}
	for _, refusal := range outcome.Refused {
		refusal.Reason = b.env.Redact(refusal.Reason)
		p.Unfiled = append(p.Unfiled, refusal)
	}
	if len(outcome.Doubts) > 0 {
		doubt := run.Doubt{Reason: b.env.Redact(outcome.Doubts[0].Reason), Epoch: b.run.Epoch}
		for _, d := range outcome.Doubts {
			doubt.Records, doubt.Rows = doubt.Records.With(run.Span{First: d.Record, Last: d.Record}), doubt.Rows+d.Rows
		}
		b.addDoubt(s.target, doubt)
		s.counts.InDoubt += doubt.Records.Len()
	}
	if len(outcome.Results) > 0 {
		end := p.Results.End()
		*end = append(*end, outcome.Results...)
	}
	b.Counts[s.target].Add(counts)
	b.Rejected += counts.Rejected
	s.counts.Add(counts)
	b.Lease.Progress()
}

func (s *sending) Token(first int64) string {
	s.book.mu.Lock()
	defer s.book.mu.Unlock()
	for _, flight := range s.progress().Flights {
		if flight.First == first {
			return flight.Token
		}
	}
	return ""
}

func (s *sending) Retried(cause error) {
	s.book.mu.Lock()
	defer s.book.mu.Unlock()
	s.retries++
	s.retried = s.book.run.Targets[s.target] + ": " + s.book.env.Redact(cause.Error())
}
