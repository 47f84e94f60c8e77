package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"tranche/internal/record"
	"tranche/internal/run"
)

// database loads as the real connector does, which cannot run in virtual time: rows and a ledger
// entry commit together, and a repeat takes its receipt from the ledger.
type database struct{ client }

func (d database) Traits() run.Traits {
	if isUpsert(d.name) {
		return run.Traits{Shared: true, Repeatable: true, Key: []int{1}}
	}
	return run.Traits{Shared: true}
}

func (database) SetUp(context.Context) error                            { return nil }
func (database) Preview(context.Context, *record.Batch) (string, error) { return "", nil }

func receiptOf(rows []row) (receipt run.Receipt, taken []row) {
	for _, r := range rows {
		if r.Amount < 0 {
			receipt.Refused = append(receipt.Refused, run.Refusal{Record: r.Record, Rows: 1, Reason: errNegative.Error()})
		} else {
			receipt.Records, receipt.Rows, taken = receipt.Records+1, receipt.Rows+1, append(taken, r)
		}
	}
	return receipt, taken
}

func (d database) commit(chunk run.Chunk, rows []row) (run.Receipt, error) {
	receipt, taken := receiptOf(rows)
	entry := fmt.Sprint(d.run, chunk.Number)
	return receipt, d.call(entry, func(to *server) error {
		if _, done := to.receipts[entry]; !done || chunk.Again || d.without == ledger {
			if d.name == stagedTable {
				d.sawPublished(d.run)
			}
			to.receipts[entry], to.applied = receipt, append(to.applied, taken...)
		}
		return nil
	})
}

func appendRows(rows []row, batch *record.Batch) []row {
	for i := range batch.Len() {
		r := rowOf(batch.Row(i))
		r.Record = batch.Records[i]
		rows = append(rows, r)
	}
	return rows
}

type chunkedLoad struct{ database }

func (l chunkedLoad) Prepare(context.Context, run.Load) (run.Prepared, error) {
	return transaction{}, nil
}

func (l chunkedLoad) Deliver(_ context.Context, chunk run.Chunk, journal run.Journal) run.Delivery {
	return &chunkTransaction{database: l.database, chunk: chunk, journal: journal}
}

type chunkTransaction struct {
	database
	chunk   run.Chunk
	journal run.Journal
	rows    []row
}

func (t *chunkTransaction) Abandon() {}

func (t *chunkTransaction) Write(rows *record.Batch) error {
	t.rows = appendRows(t.rows, rows)
	return nil
}

// Finish does not retry, so that chunks fail.
func (t *chunkTransaction) Finish() error {
	call := run.Call{Span: t.chunk.Span, Timeout: callTimeout, Repeatable: true}
	if err := t.journal.Begin(call); err != nil {
		return err
	}
	receipt, err := t.commit(t.chunk, t.rows)
	if err != nil {
		receipt = run.Receipt{}
	}
	t.journal.End(call, run.Outcome{Receipt: receipt})
	return err
}

type stagedLoad struct{ database }

func (stagedLoad) Writer(ctx context.Context, scratch run.Scratch) run.StageWriter {
	return &rowWriter{ctx: ctx, scratch: scratch}
}

type rowWriter struct {
	ctx     context.Context
	scratch run.Scratch
	rows    []row
}

func (w *rowWriter) Discard() {}

func (w *rowWriter) Write(_ run.Chunk, rows, _ *record.Batch) (run.Receipt, error) {
	w.rows = appendRows(w.rows, rows)
	return run.Receipt{Records: int64(rows.Len()), Rows: int64(rows.Len())}, nil
}

func (w *rowWriter) Cut(run.Span) ([]run.Part, error) {
	text, _ := json.Marshal(w.rows)
	w.rows = nil
	key, err := w.scratch.Write(w.ctx, text)
	return []run.Part{{Key: key}}, err
}

func (l stagedLoad) Prepare(ctx context.Context, load run.Load) (run.Prepared, error) {
	var parts run.Tape
	for _, part := range load.Parts {
		parts = append(parts, run.Segment{Key: part.Key})
	}
	t := transaction{database: &l.database}
	for decoder := json.NewDecoder(parts.Reader(ctx, load.State)); ; {
		var rows []row
		if err := decoder.Decode(&rows); errors.Is(err, io.EOF) {
			return t, nil
		} else if err != nil {
			return nil, err
		}
		t.rows = append(t.rows, rows...)
	}
}

// transaction is a staged load that is open. The zero one has nothing to commit.
type transaction struct {
	database *database
	rows     []row
}

func (transaction) Discard() {}

func (t transaction) Receipt() run.Receipt {
	receipt, _ := receiptOf(t.rows)
	return receipt
}

func (t transaction) Commit(context.Context) (_ run.Published, err error) {
	if t.database != nil {
		_, err = t.database.commit(run.Chunk{}, t.rows)
	}
	return run.Published{}, passing(err)
}
