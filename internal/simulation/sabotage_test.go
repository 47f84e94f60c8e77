package simulation

import (
	"context"
	"slices"

	"tranche/internal/record"
	"tranche/internal/run"
)

// These adapters have a bug: each loses or repeats a record.

func dropLast(b *record.Batch) { b.Truncate(b.Len() - 1) }

func doubleLast(b *record.Batch) {
	last := b.Len() - 1
	copy(b.AddRow(), b.Row(last))
	if last < len(b.Records) {
		b.Records = append(b.Records, b.Records[last])
	}
}

// changed returns a copy of rows, changed if it holds the second record.
func changed(rows *record.Batch, change func(*record.Batch)) *record.Batch {
	var own record.Batch
	if own.Select(rows, func(int) bool { return true }); slices.Contains(own.Records, 2) {
		change(&own)
	}
	return &own
}

type faultySource struct {
	run.Source
	change func(*record.Batch)
}

func (s faultySource) Read(ctx context.Context, pin *run.Pin, piece run.Piece, state run.Store) (record.Reader, error) {
	reader, err := s.Source.Read(ctx, pin, piece, state)
	return faultyReader{reader, s.change}, err
}

type faultyReader struct {
	record.Reader
	change func(*record.Batch)
}

func (r faultyReader) Read(limit int) (*record.Batch, error) {
	batch, err := r.Reader.Read(limit)
	if err == nil && batch.Len() == 2 {
		r.change(batch)
	}
	return batch, err
}

type faultyStage struct {
	run.Stage
	change func(*record.Batch)
}

func (s faultyStage) Writer(ctx context.Context, scratch run.Scratch) run.StageWriter {
	return faultyWriter{s.Stage.Writer(ctx, scratch), s.change}
}

type faultyWriter struct {
	run.StageWriter
	change func(*record.Batch)
}

func (w faultyWriter) Write(chunk run.Chunk, rows, vars *record.Batch) (run.Receipt, error) {
	return w.StageWriter.Write(chunk, changed(rows, w.change), vars)
}

type faultySink struct {
	run.Sink
	change func(*record.Batch)
}

func (s faultySink) Deliver(ctx context.Context, chunk run.Chunk, journal run.Journal) run.Delivery {
	return faultyDelivery{s.Sink.Deliver(ctx, chunk, journal), s.change}
}

type faultyDelivery struct {
	run.Delivery
	change func(*record.Batch)
}

func (d faultyDelivery) Write(rows *record.Batch) error {
	return d.Delivery.Write(changed(rows, d.change))
}

type faultyParts struct {
	run.Stage
	drop bool
}

func (s faultyParts) Prepare(ctx context.Context, load run.Load) (run.Prepared, error) {
	if s.drop {
		load.Parts = load.Parts[1:]
	} else {
		load.Parts = append(load.Parts, load.Parts[0])
	}
	return s.Stage.Prepare(ctx, load)
}
