package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"tranche/internal/connector"
	"tranche/internal/connector/file"
	"tranche/internal/connector/paged"
	"tranche/internal/connector/retry"
	"tranche/internal/connector/send"
	"tranche/internal/job"
	"tranche/internal/mapping"
	"tranche/internal/record"
	"tranche/internal/run"
	"tranche/internal/secret"
)

// loader makes one process's adapters.
type loader struct {
	process *process
	busy    chan struct{}
	plan    *run.Plan
}

func (l *loader) connectorEnv(r run.Record) connector.Env {
	p := l.process
	return connector.Env{Job: r.Name, Run: string(r.ID), Time: r.Started, Zone: time.UTC, Dir: "/", Types: p.job.Source.Types,
		Limits: job.Limits{}.OrDefaults(), ChunkSize: r.ChunkSize, Threads: r.Threads, Spread: !p.resident,
		Vault: &secret.Vault{}, State: store{p},
		Locate: func(_ context.Context, address string) (run.Store, string, error) { return store{p}, address, nil }}
}

func (l *loader) Source(_ context.Context, r run.Record) (run.Source, error) {
	if l.process.source == pagedSource {
		return paged.New(&pages{process: l.process, run: r.ID}), nil
	}
	return file.NewSource(l.connectorEnv(r), job.FileSource{Path: r.Source, Literal: true})
}

func (l *loader) Plan(ctx context.Context, r run.Record) (_ *run.Plan, err error) {
	l.busy <- struct{}{}
	defer func() { <-l.busy }()
	if l.plan != nil {
		return l.plan, nil
	}
	p := l.process
	plan := &run.Plan{Errors: p.job.Errors}
	if plan.Pin, err = run.LoadPin(ctx, store{p}, r.ID); err != nil {
		return nil, err
	}
	if plan.Source, err = l.Source(ctx, r); err != nil {
		return nil, err
	}
	if plan.Program, err = mapping.Compile(p.job, plan.Pin.Schema, mapping.Run{ID: string(r.ID), Time: r.Started}); err != nil {
		return nil, err
	}
	for i, name := range r.Targets {
		target, err := l.target(r, connector.Feed{Name: name, Schema: plan.Program.Schema(i)}, p.job.Targets[i].Value)
		if err != nil {
			return nil, err
		}
		plan.Targets = append(plan.Targets, target)
	}
	p.sabotage(plan)
	l.plan = plan
	return plan, nil
}

func (l *loader) target(r run.Record, feed connector.Feed, settings job.Target) (run.Target, error) {
	client := client{process: l.process, name: feed.Name, run: r.ID}
	switch feed.Name {
	case oneFile, numberedFiles:
		return file.NewTarget(l.connectorEnv(r), feed, *settings.File)
	case stagedTable:
		return stagedLoad{database{client}}, nil
	case chunkedTable, upsertedTable:
		return chunkedLoad{database{client}}, nil
	}
	calls := job.Calls{Timeout: callTimeout, Retries: new(2), Backoff: 20 * time.Millisecond}
	setup, err := send.NewSetup(l.connectorEnv(r), feed, job.Sending{Calls: calls})
	if err != nil {
		return nil, err
	}
	return setup.Target(send.Spec{Batch: l.process.batch, Keyed: feed.Name == keyedService, Upsert: isUpsert(feed.Name), Key: []int{1}}, service{client})
}

// pages is a source that gives its records in pages of changing size.
type pages struct {
	*process
	run  run.ID
	next int
}

func (s *pages) Pin(context.Context, json.RawMessage) (*run.Pin, error) {
	pin := &run.Pin{Identity: string(s.run), Inputs: []run.Input{{Name: pagedSource}}}
	for _, name := range []string{"id", "key", "amount", "note"} {
		pin.Schema.Columns = append(pin.Schema.Columns, record.Column{Name: name, Kind: record.Text})
	}
	return pin, nil
}

func (s *pages) Open(_ context.Context, _ *run.Pin, cursor json.RawMessage) (paged.Pager, error) {
	next, _ := strconv.Atoi(string(cursor))
	return &pages{s.process, s.run, next}, nil
}

func (s *pages) Close() error { return nil }

func (s *pages) Next(_ context.Context, page paged.Page) (json.RawMessage, error) {
	name, orders := fmt.Sprint("page ", s.run, s.next), s.data[s.indexOf(s.run)]
	if err := s.do(operation{name: name, longest: 50 * time.Millisecond}, func() error { return nil }); err != nil {
		return nil, passing(err)
	}
	batch := record.Batch{Width: 4}
	for _, o := range orders[s.next:min(len(orders), s.next+1+s.dice.roll(name).IntN(9))] {
		copy(batch.AddRow(), []record.Value{record.TextValue(strconv.Itoa(o.id)), record.TextValue(strconv.Itoa(o.key)), record.TextValue(o.amount), record.TextValue(o.note)})
	}
	if err := page.Add(0, &batch); err != nil {
		return nil, err
	}
	if s.next += batch.Len(); s.next == len(orders) {
		return nil, nil
	}
	return json.Marshal(s.next)
}

// row is what tables and services get of a mapped record.
type row struct{ Record, ID, Key, Amount int64 }

func rowOf(values []record.Value) row {
	return row{ID: values[0].Int(), Key: values[1].Int(), Amount: values[2].Int()}
}

// client is one process's connection to a table or service.
type client struct {
	*process
	name string
	run  run.ID
}

func (client) Check(context.Context) error { return nil }

// call counts the calls in flight, and keeps those of a process that has died counted until they land.
func (c client) call(what string, effect func(*server) error) error {
	c.sawCall(c.name, 1)
	defer c.sawCall(c.name, -1)
	op := operation{name: fmt.Sprint(c.name, " ", c.run, " ", what), longest: callTimeout / 2, weight: 4, mayLandLate: true}
	return c.do(op, func() error { return effect(c.servers[c.name]) })
}

// server is what a table or service holds.
type server struct {
	applied  []row                  // in order
	receipts map[string]run.Receipt // a table's ledger, or a service's idempotency keys
	inFlight int
}

// service refuses a whole request for one bad row.
type service struct{ client }

var errNegative = errors.New("the amount is negative")

func (service) Show(*send.Request) string { return "" }

func (service) Encoder() send.Encode {
	return func(dst []byte, values []record.Value) ([]byte, error) {
		text, err := json.Marshal(rowOf(values))
		return append(dst, text...), err
	}
}

func (s service) Send(_ context.Context, request *send.Request) error {
	rows, key := make([]row, len(request.Rows)), request.Key()
	for i, r := range request.Rows {
		if err := json.Unmarshal(r.Body, &rows[i]); err != nil {
			return err
		}
	}
	if len(rows) > s.batch {
		s.violation(6, "%s got %d rows in one call", s.name, len(rows))
	}
	err := s.call(key, func(to *server) error {
		for _, r := range rows {
			if r.Amount < 0 {
				return errNegative
			}
		}
		if _, seen := to.receipts[key]; !seen || s.name != keyedService {
			to.receipts[key], to.applied = run.Receipt{}, append(to.applied, rows...)
		}
		return nil
	})
	switch {
	case errors.Is(err, errNegative):
		return send.Refused(err)
	case errors.Is(err, errOutage):
		return retry.Again(err)
	case err != nil:
		return send.Doubtful(err)
	}
	for _, r := range request.Rows {
		r.Take("")
	}
	return nil
}
