package app

import (
	"context"
	"os"

	"tranche/internal/record"
	"tranche/internal/run"
	"tranche/internal/store/disk"
)

// Scan visits a source's first records, in batches that each lie within one of r's chunks, and returns
// their number. It stores nothing in the job's state: what must be spooled goes to a temporary folder.
func Scan(ctx context.Context, r run.Record, plan *run.Plan, limit int64, visit func(run.Chunk, *record.Batch) error) (read int64, err error) {
	folder, err := os.MkdirTemp("", "tranche-scan-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(folder)
	store := disk.New(folder)
	cutter, err := plan.Source.Cutter(ctx, plan.Pin, nil, run.Scratch{Store: store})
	if err != nil {
		return 0, err
	}
	defer cutter.Close()
	scan := func(m run.Manifest) error {
		records := plan.Records(ctx, store, m)
		defer records.Close()
		for read < m.Span.Last && ctx.Err() == nil {
			chunk := r.ChunkAt(m, records.Next)
			batch, err := records.Read(chunk.Span.Last)
			if err != nil {
				return err
			}
			read += int64(batch.Len())
			if err := visit(chunk, batch); err != nil {
				return err
			}
		}
		return ctx.Err()
	}
	for more := true; more && read < limit; {
		want := min(limit-read, 100_000)
		m := run.Manifest{Span: run.Span{First: read + 1, Last: read}}
		if m.Cut, err = cutter.Cut(ctx, want); err != nil {
			return read, err
		}
		for _, piece := range m.Pieces {
			m.Span.Last += piece.Records
		}
		if err := scan(m); err != nil {
			return read, err
		}
		more = m.Span.Len() == want
	}
	return read, nil
}
