// Package workload makes the data and holds the jobs that benchmarks, examples and tests share.
package workload

import (
	_ "embed"
	"encoding/csv"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"
)

// UsualRows is the size of the reference workload.
const UsualRows = 1_200_000

// OrdersJob is the reference job. It maps orders.csv to out.csv.
//
//go:embed orders.yaml
var OrdersJob string

// OrdersSQL is the reference job for DuckDB. It maps orders.csv to duckdb.csv.
//
//go:embed orders.sql
var OrdersSQL string

var (
	firstNames = []string{"Ana", "Björn", "Chloé", "Dmitri", "Esi", "Farid", "Grace", "Hiro", "Inés", "Jamal"}
	lastNames  = []string{"Okafor", "Müller", "O'Brien", "Tanaka", "Silva", "Nguyen", "Kowalski", "Haddad"}
	countries  = []string{"us", "de", "jp", "br", "ng", "pl", "fr", "in"}
	statuses   = []string{"paid", "paid", "paid", "paid", "shipped", "shipped", "shipped", "open", "open", "cancelled"}
	notes      = []string{"leave at the door", "gift, wrap it", `ring "twice"`, "gate 4\nthen left", "配達は午前中"}
)

// OrderColumns names the fields of an order.
var OrderColumns = strings.Fields("order_id customer_id first_name last_name email country zip sku quantity unit_price status ordered_at note")

// Orders yields so many made-up orders, the same for the same seed.
func Orders(rows int, seed uint64) func(yield func([]string) bool) {
	return func(yield func([]string) bool) {
		r := rand.New(rand.NewPCG(seed, 0))
		pick := func(from []string) string { return from[r.IntN(len(from))] }
		start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
		for id := 1; id <= rows; id++ {
			customer, note := r.IntN(250_000), ""
			if r.IntN(5) == 0 {
				note = pick(notes)
			}
			order := []string{
				strconv.Itoa(id), strconv.Itoa(customer), pick(firstNames), pick(lastNames),
				fmt.Sprintf("Customer.%d@Example.com", customer), pick(countries),
				fmt.Sprintf("%05d", r.IntN(100_000)), fmt.Sprintf("SKU-%06d", r.IntN(40_000)),
				strconv.Itoa(1 + r.IntN(12)), fmt.Sprintf("%d.%02d", r.IntN(400), r.IntN(100)), pick(statuses),
				start.Add(time.Duration(r.IntN(365*86400)) * time.Second).Format(time.DateTime), note,
			}
			if !yield(order) {
				return
			}
		}
	}
}

// WriteOrders writes orders as CSV, with a header.
func WriteOrders(to io.Writer, rows int, seed uint64) error {
	w := csv.NewWriter(to)
	_ = w.Write(OrderColumns) // The writer keeps its first error.
	for order := range Orders(rows, seed) {
		_ = w.Write(order)
	}
	w.Flush()
	return w.Error()
}
