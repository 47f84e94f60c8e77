// Command nightly runs job.yaml on this machine. It makes a SQLite database of orders, stands in for
// the three endpoints and the two queues, runs Tranche, and prints what each has received.
//
//	go run ./examples/nightly [-orders N]
package main

import (
	"context"
	_ "embed"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"

	"tranche/bench/fanout"
	"tranche/bench/workload"
	"tranche/internal/testkit"
)

//go:embed job.yaml
var job []byte

func main() {
	log.SetFlags(0)
	orders := flag.Int("orders", workload.UsualRows, "how many orders to load")
	flag.Parse()
	if err := nightly(os.Stdout, *orders); err != nil {
		log.Fatal(err)
	}
}

func nightly(out io.Writer, orders int) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	dir, err := os.MkdirTemp("", "tranche-nightly-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	log.Printf("Making %d orders.", orders)
	if err := fanout.CreateOrders(ctx, filepath.Join(dir, "orders.db"), orders); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "job.yaml"), job, 0o644); err != nil {
		return err
	}
	server := fanout.NewServer(fanout.CallTime)
	defer server.Close()

	tranche, err := testkit.Tool("tranche/cmd/tranche")
	if err != nil {
		return err
	}
	run := exec.Command(tranche, "run", filepath.Join(dir, "job.yaml"))
	run.Env = slices.Concat(os.Environ(), server.AWSEnv(), []string{
		"ORDERS_URL=sqlite:orders.db", "API_URL=" + server.URL, "API_TOKEN=example-token", "QUEUES_URL=" + server.URL + "/111122223333",
	})
	run.Stdout, run.Stderr = os.Stdout, os.Stderr
	if err := run.Run(); err != nil {
		return err
	}
	counts := server.TakeCounts()
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(out, "%s got %d records in %d calls, at most %d at once\n", name, counts[name].Records, counts[name].Calls, counts[name].Peak)
	}
	return nil
}
