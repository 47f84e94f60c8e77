package database

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/klauspost/compress/gzip"

	"tranche/internal/connector"
	"tranche/internal/connector/database/dialect"
	"tranche/internal/connector/retry"
	"tranche/internal/job"
	"tranche/internal/record"
	"tranche/internal/run"
)

const (
	// ledgerLife is how long a run's rows stay in the ledger, and so how long it can be resumed.
	ledgerLife     = 30 * 24 * time.Hour
	receiptVersion = 1
)

// ledgerSchema starts with the three columns of its key.
var ledgerSchema = record.Schema{Columns: []record.Column{
	{Name: "scope", Kind: record.Text}, // a digest of the job's, the target's and the table's name
	{Name: "run_id", Kind: record.Text},
	{Name: "chunk", Kind: record.Int},   // 0 for a staged load
	{Name: "started", Kind: record.Int}, // the run's time, in Unix seconds
	{Name: "label", Kind: record.Text},  // the job and the target, for people
	{Name: "receipt", Kind: record.Bytes},
}}

// ledger is one run's view of the table in which each commit of a target leaves a row.
type ledger struct {
	d                 *dialect.Dialect
	name              dialect.Name
	scope, run, label string
	started           time.Time
}

type storedReceipt struct {
	Version int           `json:"version"`
	Records int64         `json:"records"`
	Rows    int64         `json:"rows"`
	Refused []run.Refusal `json:"refused,omitempty"`
	Repeats int64         `json:"repeats,omitempty"`
}

// LedgerDDL returns the statement that creates a target's ledger. It does not connect.
func LedgerDDL(ctx context.Context, env connector.Env, settings job.DatabaseTarget, line int) (database, ddl string, err error) {
	t := &target{env: env, login: job.Database{URL: settings.URL}, line: line, settings: settings}
	db, err := t.db(ctx)
	if err != nil {
		return "", "", err
	}
	table, err := t.tableName(ctx, settings.Table)
	if err != nil {
		return "", "", err
	}
	l, err := t.ledgerOf(ctx, db, db.FoldTable(table))
	return db.String(), l.ddl(), err
}

func (t *target) ledgerOf(ctx context.Context, db *dialect.DB, table dialect.Name) (l ledger, err error) {
	l = ledger{
		d: db.Dialect, name: dialect.Name{Schema: table.Schema, Table: db.Fold("tranche_ledger")},
		scope: digest(t.env.Job, t.feed.Name, table.Table), run: t.env.Run, label: t.env.Job + ": " + t.feed.Name, started: t.env.Time,
	}
	if t.settings.Ledger != "" {
		l.name, err = t.tableName(ctx, t.settings.Ledger)
		l.name = db.FoldTable(l.name)
	}
	return l, err
}

func (l ledger) ddl() string {
	_, ddl := l.d.Plan(l.name, ledgerSchema, []int{0, 1, 2})
	return ddl
}

// setUp creates the ledger if it is missing, and prunes it.
func (l ledger) setUp(ctx context.Context, s *dialect.Session) error {
	if err := createIfMissing(ctx, s, l.name, l.ddl()); err != nil {
		return fmt.Errorf("create the ledger %s (if this user may not, have the output of `tranche ledger JOB` run for it): %w", l.name, err)
	}
	_, err := s.Exec(ctx, l.inScope(l.d.Build("DELETE FROM ", l.d.QuoteTable(l.name))).
		Add(" AND started < ").Bind(record.IntValue(l.started.Add(-ledgerLife).Unix()), nil).Statement)
	return explain(err, "prune the ledger %s", l.name)
}

func (l ledger) inScope(b *dialect.Builder) *dialect.Builder {
	return b.Add(" WHERE scope = ").Bind(record.TextValue(l.scope), nil)
}

// chunks ends a statement about the run's rows whose chunk is = or <= a number.
func (l ledger) chunks(b *dialect.Builder, operator string, number int64) *dialect.Builder {
	return l.inScope(b).Add(" AND run_id = ").Bind(record.TextValue(l.run), nil).Add(" AND chunk ", operator, " ").Bind(record.IntValue(number), nil)
}

// receipts returns those of some chunks that have been committed, in order.
func (l ledger) receipts(ctx context.Context, s *dialect.Session, operator string, number int64) (found []run.Receipt, err error) {
	query := l.chunks(l.d.Build("SELECT receipt FROM ", l.d.QuoteTable(l.name)), operator, number).Add(" ORDER BY chunk")
	err = s.Query(ctx, query.Statement, []*dialect.Column{{Kind: record.Bytes, Type: "bytea"}}, func(row []record.Value) error {
		receipt, err := decodeReceipt(row[0].Bytes())
		found = append(found, receipt)
		return err
	})
	return found, explain(err, "read the ledger %s", l.name)
}

// claim returns the receipt of a load that has been committed. Otherwise it adds the load's row, which makes
// any other attempt at it wait for this transaction, and then find the receipt.
func (l ledger) claim(ctx context.Context, s *dialect.Session, chunk int64, expected run.Receipt) (*run.Receipt, error) {
	found, err := l.receipts(ctx, s, "=", chunk)
	switch {
	case err != nil:
		return nil, err
	case len(found) > 0:
		return &found[0], nil
	case time.Since(l.started) > ledgerLife:
		return nil, fmt.Errorf("the run is over %.0f days old, so the ledger may have forgotten what it committed: start a new run", ledgerLife.Hours()/24)
	}
	b := l.d.Build("INSERT INTO ", l.d.QuoteTable(l.name), " (scope, run_id, chunk, started, label, receipt) VALUES (")
	for _, v := range []record.Value{
		record.TextValue(l.scope), record.TextValue(l.run), record.IntValue(chunk), record.IntValue(l.started.Unix()), record.TextValue(l.label),
	} {
		b.Bind(v, nil).Add(", ")
	}
	if _, err = s.Exec(ctx, b.Bind(encodeReceipt(expected), nil).Add(")").Statement); err != nil {
		if verdict, _ := s.Judge(err); verdict == dialect.Duplicate {
			return nil, retry.Again(err)
		}
	}
	return nil, explain(err, "write to the ledger %s", l.name)
}

// correct replaces the receipt of a claim.
func (l ledger) correct(ctx context.Context, s *dialect.Session, chunk int64, receipt run.Receipt) error {
	update := l.d.Build("UPDATE ", l.d.QuoteTable(l.name), " SET receipt = ").Bind(encodeReceipt(receipt), nil)
	_, err := s.Exec(ctx, l.chunks(update, "=", chunk).Statement)
	return explain(err, "write to the ledger %s", l.name)
}

// encodeReceipt gives JSON, which is compressed if it is long.
func encodeReceipt(r run.Receipt) record.Value {
	data, _ := json.Marshal(storedReceipt{receiptVersion, r.Records, r.Rows, r.Refused, r.Repeats})
	if len(data) < 2000 {
		return record.BytesValue(data)
	}
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	_, _ = w.Write(data) // A buffer takes all.
	w.Close()
	return record.BytesValue(compressed.Bytes())
}

func decodeReceipt(data []byte) (run.Receipt, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if unpacked, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		decoder = json.NewDecoder(unpacked)
	}
	var r storedReceipt
	if err := decoder.Decode(&r); err != nil || r.Version != receiptVersion {
		return run.Receipt{}, errors.New("it holds a receipt for this run that this Tranche cannot read: resume with the version that began it")
	}
	return run.Receipt{Records: r.Records, Rows: r.Rows, Refused: r.Refused, Repeats: r.Repeats}, nil
}
