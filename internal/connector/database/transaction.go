package database

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"tranche/internal/connector/database/dialect"
	"tranche/internal/connector/retry"
	"tranche/internal/run"
)

// transaction commits some loads in one database, each with its ledger row.
type transaction struct {
	db        *dialect.DB
	loads     []*load
	session   *dialect.Session // nil unless the transaction is open
	committed bool
}

// persist does some work in the transaction. After a deadlock or a lost connection it starts again in a new one.
func (x *transaction) persist(ctx context.Context, retried func(error), work func() error) error {
	return retry.Default.Do(ctx, retried, func() error {
		for {
			err := x.begin(ctx)
			if err == nil {
				err = work()
			}
			if err != nil {
				x.close()
			}
			if !errors.Is(err, dialect.ErrUndone) {
				return worthAnotherTry(x.db, err)
			}
		}
	})
}

// begin opens the transaction if need be. It claims every load in the ledger before it touches any table,
// and empties tables in the reverse order of the job, which lists children after their parents.
func (x *transaction) begin(ctx context.Context) (err error) {
	if x.session != nil {
		return nil
	}
	if x.session, err = x.loads[0].connect(ctx, x.db); err != nil {
		return err
	}
	if err := x.session.Begin(ctx); err != nil {
		return err
	}
	for _, l := range x.loads {
		l.receipt, l.state = run.Receipt{}, claimed
		if l.chunk.Again {
			continue
		}
		before, err := l.ledger.claim(ctx, x.session, l.chunk.Number, l.expected)
		if err != nil {
			return err
		}
		if before != nil {
			l.receipt, l.state = *before, committedBefore
		}
	}
	for _, l := range slices.Backward(x.loads) {
		if l.clears && l.state == claimed && len(l.table.Columns) > 0 {
			if _, err := x.session.Exec(ctx, l.clearing()); err != nil {
				return explain(err, "empty table %s", l.table.Name)
			}
		}
	}
	return nil
}

// write makes sure that a load is in the transaction, or was committed before.
func (x *transaction) write(ctx context.Context, l *load) error {
	if l.state != claimed {
		return nil
	}
	if err := l.write(ctx, x.session); err != nil || l.chunk.Again || reflect.DeepEqual(l.receipt, l.expected) {
		return err
	}
	return l.ledger.correct(ctx, x.session, l.chunk.Number, l.receipt)
}

func (x *transaction) commit(ctx context.Context) error {
	defer x.close()
	if slices.ContainsFunc(x.loads, func(l *load) bool { return l.state == claimed || l.state == cutShort }) {
		return errors.New("the transaction lacks some of its rows")
	}
	err := x.session.Commit(ctx)
	x.committed = err == nil
	return explain(err, "commit")
}

// close rolls back what has not been committed.
func (x *transaction) close() {
	if x.session != nil {
		x.session.Close()
		x.session = nil
	}
}
