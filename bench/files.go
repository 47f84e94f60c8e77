package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"tranche/bench/workload"
)

func fileCases() []Case {
	return []Case{
		{Name: "csv to parquet", SetUp: writing("parquet")},
		{Name: "parquet to csv", SetUp: fromParquet("csv")},
		{Name: "parquet to parquet", SetUp: fromParquet("parquet")},
		{Name: "csv to gzip", SetUp: writing("csv.gz")},
		{Name: "csv to zstd", SetUp: writing("csv.zst")},
		{Name: "gzip to csv", SetUp: unpacking("csv.gz")},
		{Name: "zstd to csv", SetUp: unpacking("csv.zst")},
		{Name: "csv to 120 files", SetUp: func(t *Trial) error {
			t.Job = strings.Replace(workload.OrdersJob, "out.csv", "out/part.csv, records_per_file: 9001", 1)
			return errors.Join(t.DuckDB(workload.OrdersSQL), t.Orders())
		}},
		// DuckDB needs an extension for workbooks, so these have no peer.
		{Name: "csv to xlsx", Rows: 100_000, SetUp: func(t *Trial) error {
			t.Job = strings.Replace(workload.OrdersJob, "out.csv", "out.xlsx", 1)
			return t.Orders()
		}},
		{Name: "xlsx to csv", Rows: 100_000, SetUp: fromWorkbook},
	}
}

// readOrders is how the reference script reads orders.csv.
var readOrders = regexp.MustCompile(`(?s)read_csv\(.*\}\)`)

func (t *Trial) sql(script string) error { return t.Exec("duckdb", "-bail", "-c", script) }

// writeAs makes the reference job and a script write another format, which must hold the same rows.
func writeAs(t *Trial, job, script, extension string) error {
	t.Job = strings.Replace(job, "out.csv", "out."+extension, 1)
	t.Check = func() error {
		return t.sql(fmt.Sprintf(`SELECT error('the rows differ') FROM 'out.%s' ours POSITIONAL JOIN 'duckdb.%[1]s' theirs
			WHERE ours IS DISTINCT FROM theirs`, extension))
	}
	return t.DuckDB(strings.Replace(script, "duckdb.csv", "duckdb."+extension, 1))
}

func writing(extension string) func(*Trial) error {
	return func(t *Trial) error {
		return errors.Join(writeAs(t, workload.OrdersJob, workload.OrdersSQL, extension), t.Orders())
	}
}

// ordersAs has DuckDB save the orders in another format, and returns the reference job that reads them.
func ordersAs(t *Trial, extension string) (job string, err error) {
	if err = t.Orders(); err == nil {
		err = t.sql(fmt.Sprintf("COPY (FROM %s) TO 'orders.%s'", readOrders.FindString(workload.OrdersSQL), extension))
	}
	return strings.Replace(workload.OrdersJob, "orders.csv", "orders."+extension, 1), err
}

func fromParquet(extension string) func(*Trial) error {
	return func(t *Trial) error {
		job, err := ordersAs(t, "parquet")
		return errors.Join(err, writeAs(t, job, readOrders.ReplaceAllString(workload.OrdersSQL, "'orders.parquet'"), extension))
	}
}

func unpacking(extension string) func(*Trial) error {
	return func(t *Trial) error {
		job, err := ordersAs(t, extension)
		return errors.Join(err, writeAs(t, job, strings.Replace(workload.OrdersSQL, "orders.csv", "orders."+extension, 1), "csv"))
	}
}

func fromWorkbook(t *Trial) error {
	t.Job, t.Check = strings.Replace(workload.OrdersJob, "orders.csv", "orders*.xlsx", 1), t.SameBytes("out.csv", "duckdb.csv")
	saving, _, _ := strings.Cut(workload.OrdersJob, "transform:")
	saving += "targets: {book: {file: orders.xlsx, records_per_file: 1000000}}"
	return errors.Join(t.Orders(), os.WriteFile(t.Path("save.yaml"), []byte(saving), 0o644), t.Exec(t.tranche, "run", "save.yaml"), t.sql(workload.OrdersSQL))
}
