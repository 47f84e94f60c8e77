package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"tranche/bench/workload"
)

func fileCases() []Case {
	return []Case{
		{Name: "csv to parquet", SetUp: writing("parquet")},
		{Name: "parquet to csv", SetUp: fromParquet("csv")},
		{Name: "parquet to parquet", SetUp: fromParquet("parquet")},
		{Name: "csv to gzip", SetUp: writing("csv.gz")},
		{Name: "csv to zstd", SetUp: writing("csv.zst")},
		{Name: "gzip to csv", SetUp: savedAs("csv.gz")},
		{Name: "zstd to csv", SetUp: savedAs("csv.zst")},
		{Name: "csv to tsv", SetUp: writing("tsv")},
		{Name: "tsv to csv", SetUp: savedAs("tsv")},
		{Name: "utf-16 to csv", Rows: 600_000, SetUp: fromUTF16},
		{Name: "small files to csv", Rows: 600_000, SetUp: fromSmallFiles},
		{Name: "csv to files of 9,001 rows", SetUp: func(t *Trial) error { // DuckDB writes one file.
			t.Job = strings.Replace(workload.OrdersJob, "out.csv", "out/part.csv, records_per_file: 9001", 1)
			return errors.Join(t.DuckDB(workload.OrdersSQL), t.Orders())
		}},
		{Name: "csv to xlsx", Rows: 100_000, SetUp: ordersBesideLoop("excelize", "xlsx")},
		{Name: "xlsx to csv", Rows: 100_000, SetUp: fromWorkbook},
	}
}

// readOrders is how the reference script reads orders.csv.
var readOrders = regexp.MustCompile(`(?s)read_csv\(.*\}\)`)

// copyOptions are what DuckDB does not take from a file's extension.
var copyOptions = map[string]string{"tsv": ` (DELIMITER '\t')`}

func (t *Trial) sql(script string) error { return t.Exec("duckdb", "-bail", "-c", script) }

// writeAs makes the reference job and a script write another format, which must hold the same rows.
func writeAs(t *Trial, job, script, extension string) error {
	t.Job = strings.Replace(job, "out.csv", "out."+extension, 1)
	t.Check = func() error {
		return t.sql(fmt.Sprintf(`SELECT error('the rows differ') FROM 'out.%s' ours POSITIONAL JOIN 'duckdb.%[1]s' theirs
			WHERE ours IS DISTINCT FROM theirs`, extension))
	}
	return t.DuckDB(strings.Replace(script, "'duckdb.csv'", "'duckdb."+extension+"'"+copyOptions[extension], 1))
}

func writing(extension string) func(*Trial) error {
	return func(t *Trial) error {
		return errors.Join(writeAs(t, workload.OrdersJob, workload.OrdersSQL, extension), t.Orders())
	}
}

// ordersAs has DuckDB save the orders in another format, and returns the reference job that reads them.
func ordersAs(t *Trial, extension string) (job string, err error) {
	if err = t.Orders(); err == nil {
		err = t.sql(fmt.Sprintf("COPY (FROM %s) TO 'orders.%s'%s", readOrders.FindString(workload.OrdersSQL), extension, copyOptions[extension]))
	}
	return strings.Replace(workload.OrdersJob, "orders.csv", "orders."+extension, 1), err
}

func fromParquet(extension string) func(*Trial) error {
	return func(t *Trial) error {
		job, err := ordersAs(t, "parquet")
		return errors.Join(err, writeAs(t, job, readOrders.ReplaceAllString(workload.OrdersSQL, "'orders.parquet'"), extension))
	}
}

func savedAs(extension string) func(*Trial) error {
	return func(t *Trial) error {
		job, err := ordersAs(t, extension)
		source := "'orders." + extension + "'"
		if extension == "tsv" {
			source += `, delim = '\t'`
		}
		return errors.Join(err, writeAs(t, job, strings.Replace(workload.OrdersSQL, "'orders.csv'", source, 1), "csv"))
	}
}

func fromUTF16(t *Trial) error {
	script := strings.Replace(workload.OrdersSQL, "header = true,", "header = true, encoding = 'utf-16',", 1)
	return errors.Join(writeAs(t, workload.OrdersJob, script, "csv"), t.Create("orders.csv", func(w *bufio.Writer) error {
		return workload.WriteOrders(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Writer(w), t.Rows, 1)
	}))
}

// fromSmallFiles reads a glob of files of 1,000 orders each.
func fromSmallFiles(t *Trial) error {
	glob := strings.NewReplacer("file: orders.csv", `file: "in/*.csv"`, "'orders.csv'", "'in/*.csv'")
	return errors.Join(t.Orders(), t.copyFile("orders.csv", `"in/{sequence:5}.csv", records_per_file: 1000`),
		writeAs(t, glob.Replace(workload.OrdersJob), glob.Replace(workload.OrdersSQL), "csv"))
}

func copyJob(from, to string) string {
	return fmt.Sprintf("source: {file: %s}\ntargets: {out: {file: %s}}\n", from, to)
}

// copyFile has Tranche copy every field, and is not timed.
func (t *Trial) copyFile(from, to string) error {
	return errors.Join(os.WriteFile(t.Path("copy.yaml"), []byte(copyJob(from, to)), 0o644), t.Exec(t.tranche, "run", "copy.yaml"))
}

// besideLoop copies every field to out.EXTENSION, while the command in bench/loop writes peer.EXTENSION with a library.
func besideLoop(t *Trial, library, from, extension string) error {
	t.Job, t.Peer, t.PeerName = copyJob(from, "out."+extension), []string{t.Path("loop"), from, "peer." + extension}, library
	if output, err := exec.CommandContext(t.Ctx, "go", "build", "-o", t.Peer[0], "tranche/bench/loop").CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

// ordersBesideLoop writes a format, and checks that both files read back alike.
func ordersBesideLoop(library, extension string) func(*Trial) error {
	return func(t *Trial) error {
		t.Check = func() error {
			return errors.Join(t.copyFile("out."+extension, "out.csv"), t.copyFile("peer."+extension, "peer.csv"), t.SameBytes("out.csv", "peer.csv")())
		}
		return errors.Join(besideLoop(t, library, "orders.csv", extension), t.Orders())
	}
}

func fromWorkbook(t *Trial) error {
	t.Check = t.SameBytes("out.csv", "peer.csv")
	return errors.Join(besideLoop(t, "excelize", "orders.xlsx", "csv"), t.Orders(), t.Exec(t.Path("loop"), "orders.csv", "orders.xlsx"))
}
