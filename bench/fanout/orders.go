// Package fanout holds what the nightly example and its benchmark need around them: a database of
// orders, and stand-ins on loopback for slow endpoints and for SQS.
package fanout

import (
	"context"
	"database/sql"
	"errors"

	_ "modernc.org/sqlite" // the driver

	"tranche/bench/workload"
)

const createOrders = `CREATE TABLE orders (
	order_id INTEGER PRIMARY KEY, customer_id INTEGER, first_name TEXT, last_name TEXT, email TEXT, country TEXT, zip TEXT,
	sku TEXT, quantity INTEGER, unit_price TEXT, status TEXT, ordered_at TEXT, note TEXT)`

// CreateOrders makes a SQLite database with a table of made-up orders.
func CreateOrders(ctx context.Context, path string, rows int) (err error) {
	db, err := sql.Open("sqlite", path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // After the commit it does nothing.
	if _, err := tx.ExecContext(ctx, createOrders); err != nil {
		return err
	}
	insert, err := tx.PrepareContext(ctx, "INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")
	if err != nil {
		return err
	}
	values := make([]any, len(workload.OrderColumns))
	for order := range workload.Orders(rows, 1) {
		for i, field := range order {
			values[i] = field
		}
		if _, err := insert.Exec(values...); err != nil {
			return err
		}
	}
	return tx.Commit()
}
