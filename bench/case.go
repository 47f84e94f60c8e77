package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"tranche/bench/workload"
)

// Case is one job, timed beside a peer that does the same work.
type Case struct {
	Name string
	// Rows is the usual size. Default: that of the reference workload.
	Rows int
	// UsualOnly is for a case that means nothing at another size.
	UsualOnly bool
	// SetUp writes the inputs into the trial's folder, and fills in its job and its peer.
	SetUp func(*Trial) error

	via string
}

// Trial is one case at one size. Commands run in Dir.
type Trial struct {
	Ctx  context.Context
	Dir  string
	Rows int

	// Job is the text of the job file, and Args are more arguments for `tranche run`.
	Job  string
	Args []string
	// Peer is the command to compare with, and PeerName what the table calls it. There may be none.
	Peer     []string
	PeerName string
	// Env is added to both commands' environment.
	Env []string
	// Reset undoes a run of either command, and is not timed. It may be nil.
	Reset func() error
	// Check is called after Tranche's last run, which follows the peer's. It may be nil.
	Check func() error

	tranche  string
	runs     int
	cleanUps []func()
}

// Defer has undo called when the trial ends.
func (t *Trial) Defer(undo func()) { t.cleanUps = append(t.cleanUps, undo) }

// Path returns the path of a file in the trial's folder.
func (t *Trial) Path(name string) string { return filepath.Join(t.Dir, name) }

// Create makes a file from what write writes.
func (t *Trial) Create(name string, write func(*bufio.Writer) error) error {
	file, err := os.Create(t.Path(name))
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(file, 1<<20)
	return errors.Join(write(w), w.Flush(), file.Close())
}

// Orders writes the reference workload to orders.csv.
func (t *Trial) Orders() error {
	return t.Create("orders.csv", func(w *bufio.Writer) error { return workload.WriteOrders(w, t.Rows, 1) })
}

// DuckDB makes DuckDB the peer, with a script.
func (t *Trial) DuckDB(script string) error {
	t.Peer, t.PeerName = []string{"duckdb", "-f", "peer.sql"}, "DuckDB"
	return os.WriteFile(t.Path("peer.sql"), []byte(script), 0o644)
}

// Exec runs a command that is not timed.
func (t *Trial) Exec(command ...string) error {
	_, err := t.time(command)
	return err
}

// SameBytes returns a Check that two files are equal.
func (t *Trial) SameBytes(ours, theirs string) func() error {
	return func() error {
		var sums [2][]byte
		for i, name := range []string{ours, theirs} {
			file, err := os.Open(t.Path(name))
			if err != nil {
				return err
			}
			hash := sha256.New()
			_, err = io.Copy(hash, file)
			if err := errors.Join(err, file.Close()); err != nil {
				return err
			}
			sums[i] = hash.Sum(nil)
		}
		if !bytes.Equal(sums[0], sums[1]) {
			return fmt.Errorf("%s differs from %s", ours, theirs)
		}
		return nil
	}
}

func (c Case) sizes(wanted string) (sizes []int) {
	usual := cmp.Or(c.Rows, workload.UsualRows)
	for i, name := range []string{"small", "usual", "large"} {
		if (wanted == "all" || strings.Contains(wanted, name)) && (name == "usual" || !c.UsualOnly) {
			sizes = append(sizes, []int{1000, usual, 10 * usual}[i])
		}
	}
	return sizes
}
