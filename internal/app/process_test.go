package app_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tranche/bench/workload"
	"tranche/internal/run"
	"tranche/internal/testkit"
)

// These tests need a real process: to kill it, or to give it an environment.

func tranche(t *testing.T, dir string, args ...string) *exec.Cmd {
	cmd := exec.Command(testkit.Tranche(t), append(args, "--json")...)
	cmd.Dir, cmd.Stdout = dir, new(bytes.Buffer)
	return cmd
}

// reportOf waits for a command, which it starts if need be.
func reportOf(t *testing.T, cmd *exec.Cmd) (report run.Report) {
	t.Helper()
	if cmd.Process == nil {
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
	}
	err := cmd.Wait()
	if output := cmd.Stdout.(*bytes.Buffer).Bytes(); json.Unmarshal(output, &report) != nil {
		t.Fatalf("%v: %v: %s", cmd.Args, err, output)
	}
	if cmd.Args[1] != "status" && (err == nil) != (report.State == run.Succeeded) {
		t.Fatalf("%v is %s, and exits with %v", cmd.Args, report.State, err)
	}
	return report
}

func ordersIn(t *testing.T, rows int) string {
	var orders strings.Builder
	if err := workload.WriteOrders(&orders, rows, 1); err != nil {
		t.Fatal(err)
	}
	return testkit.WriteFiles(t, map[string]string{"orders.csv": orders.String(), "job.yaml": workload.OrdersJob})
}

func TestTheReferenceJobGivesDuckDBsBytes(t *testing.T) {
	t.Parallel()
	duckdb := exec.Command(testkit.Program(t, "duckdb"), "-c", workload.OrdersSQL)
	duckdb.Dir = ordersIn(t, workload.UsualRows)
	if output, err := duckdb.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	report := reportOf(t, tranche(t, duckdb.Dir, "run", "job.yaml"))
	if report.Read != workload.UsualRows || testkit.ReadFile(t, duckdb.Dir, "out.csv") != testkit.ReadFile(t, duckdb.Dir, "duckdb.csv") {
		t.Errorf("the outputs differ: %+v", report)
	}
}

func TestKillAtAnyMomentThenResumeGivesTheSameBytes(t *testing.T) {
	t.Parallel()
	dir := ordersIn(t, 100_000)
	runArgs := []string{"run", "job.yaml", "--chunk-size", "3", "--threads", "3"}
	whole := tranche(t, dir, runArgs...)
	started := time.Now()
	want := reportOf(t, whole)
	took, wantOutput := time.Since(started), testkit.ReadFile(t, dir, "out.csv")
	random := rand.New(rand.NewPCG(1, 0))
	for resumed := 0; resumed < 15; {
		if err := errors.Join(os.RemoveAll(filepath.Join(dir, ".tranche")), os.WriteFile(filepath.Join(dir, "out.csv"), []byte("old"), 0o644)); err != nil {
			t.Fatal(err)
		}
		for _, args := range [][]string{runArgs, {"resume", "job.yaml"}} {
			cmd := tranche(t, dir, args...)
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Duration(random.Float64() * float64(took)))
			_ = cmd.Process.Kill()
			if cmd.Wait() == nil {
				took = took * 9 / 10 // The machine is less busy than it was.
			}
			if output := testkit.ReadFile(t, dir, "out.csv"); output != "old" && output != wantOutput {
				t.Fatalf("after a kill, the output has %d bytes", len(output))
			}
		}
		switch status := reportOf(t, tranche(t, dir, "status", "job.yaml")); {
		case status.Run == "":
			took += took / 5 // It was killed before it had begun.
			continue
		case status.State != run.Succeeded:
			resumed++
		}
		got := reportOf(t, tranche(t, dir, "resume", "job.yaml"))
		left, _ := filepath.Glob(filepath.Join(dir, "*.tmp"))
		if testkit.ReadFile(t, dir, "out.csv") != wantOutput || !cmp.Equal(got.Targets, want.Targets) || !cmp.Equal(got.Totals, want.Totals) || left != nil {
			t.Fatalf("the resumed run differs, or left %q: %+v", left, got)
		}
	}
}

func TestASourceThatChangesFailsTheRun(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(path string) error{
		"Rewritten": func(path string) error { return os.WriteFile(path, []byte("n\n1\n2\n4\nx\n"), 0o644) },
		"Removed":   os.Remove,
	} {
		t.Run(name, func(t *testing.T) {
			text := jobFor("types: {n: int}", "")
			dir := testkit.WriteFiles(t, map[string]string{"in.csv": "n\nx\n1\n2\n3\n", "job.yaml": strings.Replace(text, "all", "0", 1), "out.csv": "old"})
			reportOf(t, tranche(t, dir, "run", "job.yaml", "--chunk-size", "1")) // The reject stops it part-way.
			if err := errors.Join(change(filepath.Join(dir, "in.csv")), os.WriteFile(filepath.Join(dir, "job.yaml"), []byte(text), 0o644)); err != nil {
				t.Fatal(err)
			}
			got := reportOf(t, tranche(t, dir, "resume", "job.yaml"))
			if got.State != run.Failed || !strings.Contains(got.Error, "changed during the run") || testkit.ReadFile(t, dir, "out.csv") != "old" {
				t.Errorf("%+v", got)
			}
		})
	}
}

func TestTheMachinesZoneChangesNothing(t *testing.T) {
	t.Parallel()
	for _, zone := range []string{"Asia/Tokyo", "America/Los_Angeles"} {
		dir := testkit.WriteFiles(t, map[string]string{"in.csv": "d,t\n2026-03-08,2026-03-08T23:30:00+09:00\n", "job.yaml": jobFor("types: {d: date, t: timestamp}", "")})
		cmd := tranche(t, dir, "run", "job.yaml")
		cmd.Env = append(os.Environ(), "TZ="+zone)
		reportOf(t, cmd)
		if got := testkit.ReadFile(t, dir, "out.csv"); got != "d,t\n2026-03-08,2026-03-08T14:30:00Z\n" {
			t.Errorf("in %s: %q", zone, got)
		}
	}
}

func TestRetrySendsEachCorrectedRecordOnce(t *testing.T) {
	t.Parallel()
	rest := "transform: {fields: {record: source.record, n: n}}"
	dir := testkit.WriteFiles(t, map[string]string{"in.csv": "n,d\n1,a\nx,b\n3\ny,c\n", "job.yaml": jobFor("types: {n: int}", rest)})
	reportOf(t, tranche(t, dir, "run", "job.yaml"))
	rejects := tranche(t, dir, "rejects", "job.yaml")
	if err := rejects.Run(); err != nil {
		t.Fatal(err)
	}
	corrected := fmt.Sprint(rejects.Stdout)
	for _, step := range []struct {
		from, to      string
		read, written int64
		extraFile     string
	}{
		{`"n":"x"`, `"n":2`, 3, 1, "record,n\n2,2\n"},
		{`"n":null`, `"n":"3"`, 2, 1, "record,n\n3,3\n"},
		{`"n":"y"`, `"n":"4"`, 1, 1, "record,n\n4,4\n"},
		{"\n", "\r\n", 0, 0, ""},
	} {
		corrected = strings.ReplaceAll(corrected, step.from, step.to)
		retry := tranche(t, dir, "retry", "job.yaml", "--from", "-")
		retry.Stdin = strings.NewReader(corrected)
		got := reportOf(t, retry)
		out := got.Targets["out"]
		if got.Read != step.read || out.Written != step.written || step.read > 0 && testkit.ReadFile(t, dir, filepath.Base(out.Files[0])) != step.extraFile {
			t.Fatalf("after correcting %s: %+v", step.from, got)
		}
	}
	if got := testkit.ReadFile(t, dir, "out.csv"); got != "record,n\n1,1\n" {
		t.Errorf("the first file is now %q", got)
	}
}
