package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tranche/bench/workload"
	"tranche/functions"
	"tranche/internal/cloud/cloudtest"
	"tranche/internal/run"
	"tranche/internal/testkit"
	"tranche/localstack/standin"
)

// patience is how long a test waits for what should take a second.
const patience = 3 * time.Minute

// smallManifests spreads a small file over many invocations.
const smallManifests = "TRANCHE_MANIFEST_BYTES=1"

// site is a job's folder, an account and a bucket. In any text that it is given, BUCKET stands for the bucket.
type site struct {
	*testing.T
	account     *standin.Account
	stack       *standin.Stack
	log         *standin.Log
	dir, bucket string
	actions     sync.Map // such as "combiner s3:PutObject"
}

// newSite fails the test at any call of a function that its role does not allow.
func newSite(t *testing.T, options standin.Options) *site {
	t.Parallel()
	s := &site{T: t, log: new(standin.Log), dir: t.TempDir(), bucket: cloudtest.Name()}
	through := options.OnCall
	options.Log, options.OnCall = s.log, func(function string, w http.ResponseWriter, r *http.Request, next http.Handler) {
		if s.checkRole(function, r); through != nil {
			through(function, w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	}
	s.account = standin.ForTest(t, options)
	s.must(s.account.MakeBucket(t.Context(), s.bucket))
	return s
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) fill(text string) string { return strings.ReplaceAll(text, "BUCKET", s.bucket) }

func (s *site) write(name, text string) {
	s.must(os.WriteFile(filepath.Join(s.dir, name), []byte(s.fill(text)), 0o644))
}

func (s *site) deploy(job string) {
	s.Helper()
	s.write("orders.yaml", job)
	stack, err := s.account.Deploy(s.Context(), filepath.Join(s.dir, "orders.yaml"))
	s.must(err)
	s.stack = stack
}

// zips spares a deployment its build. The stand-in runs the checkout's functions, whatever the zips hold.
func (s *site) zips() string {
	return testkit.WriteFiles(s.T, map[string]string{"splitter.zip": "1", "chunkworker.zip": "2", "combiner.zip": "3"})
}

func (s *site) put(key, text string) {
	s.Helper()
	s.must(s.account.Put(s.Context(), "s3://"+s.bucket+"/"+key, []byte(text)))
}

func (s *site) get(key string) string {
	s.Helper()
	data, err := s.account.Get(s.Context(), "s3://"+s.bucket+"/"+key)
	s.must(err)
	return string(data)
}

// tranche runs the real command, which must end with an exit code. It returns standard output, or if that is empty, standard error.
func (s *site) tranche(code int, args ...string) string {
	s.Helper()
	program := testkit.Tranche(s.T)
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, strings.Split(s.fill(strings.Join(args, "\x00")), "\x00")...)
	var out, messages strings.Builder
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = s.dir, append(os.Environ(), s.account.Env()...), &out, &messages
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != code {
		s.Fatalf("tranche %s: %v, want exit code %d\n%s%s", args, err, code, &out, &messages)
	}
	if out.Len() == 0 {
		return messages.String()
	}
	return out.String()
}

// report runs a command about the deployed job, and returns the report that it prints.
func (s *site) report(code int, command string, args ...string) (report run.Report) {
	s.Helper()
	s.must(json.Unmarshal([]byte(s.tranche(code, append([]string{command, "--aws", "--json", "orders.yaml"}, args...)...)), &report))
	return report
}

func (s *site) until(what string, holds func() bool) {
	s.Helper()
	for began := time.Now(); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Since(began) > patience {
			s.Fatalf("gave up waiting until %s", what)
		}
	}
}

// ended waits until the job has so many runs and all have ended, and returns them, oldest first.
func (s *site) ended(count int) (records []run.Record) {
	s.Helper()
	store := s.account.Store(s.stack.Bucket())
	s.until(fmt.Sprint(count, " runs have ended"), func() bool {
		ids, err := run.IDs(s.Context(), store)
		s.must(err)
		records, err = run.LoadAll[run.Record](s.Context(), store, len(ids), func(i int) string { return ids[len(ids)-1-i].Key(run.RecordName) })
		s.must(err)
		return len(records) >= count && !slices.ContainsFunc(records, func(r run.Record) bool { return r.ID == "" || !r.State.Ended() })
	})
	if len(records) != count {
		s.Fatalf("there are %d runs, want %d", len(records), count)
	}
	return records
}

func (s *site) contains(text string, wanted ...string) {
	s.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, s.fill(want)) {
			s.Errorf("%q is not in:\n%s", want, text)
		}
	}
}

// invoke gives the splitter an event, and returns the runs that it names.
func (s *site) invoke(event string) []run.ID {
	s.Helper()
	reply, err := s.stack.Invoke("splitter", []byte(s.fill(event)))
	s.must(err)
	var started functions.Started
	s.must(json.Unmarshal(reply, &started))
	return started.Runs
}

// copyJob copies in.csv to out.csv.
const copyJob = "source: {file: s3://BUCKET/in.csv}\ntargets: {out: {file: s3://BUCKET/out.csv}}\n"

// numbers returns a file with the column n, from 1 up.
func numbers(count int) string {
	text := "n\n"
	for n := range count {
		text += fmt.Sprintln(n + 1)
	}
	return text
}

// ordersJob is the reference job, on S3.
var ordersJob = strings.NewReplacer("file: orders.csv", "file: s3://BUCKET/orders.csv", "out.csv", "s3://BUCKET/out.csv").Replace(workload.OrdersJob)

func orders(rows int) string {
	var text strings.Builder
	_ = workload.WriteOrders(&text, rows, 1)
	return text.String()
}

// sameAsLocal runs the reference job here, and compares its output and its counts with those of a run on the stack.
func (s *site) sameAsLocal(source, settings string, got run.Report, output string) {
	s.Helper()
	s.write("orders.csv", source)
	s.write("local.yaml", workload.OrdersJob+settings)
	var want run.Report
	s.must(json.Unmarshal([]byte(s.tranche(0, "run", "--json", "local.yaml")), &want))
	if local := testkit.ReadFile(s.T, s.dir, "out.csv"); output != local {
		s.Errorf("the output has %d bytes, and differs from the local run's %d", len(output), len(local))
	}
	counts := func(r run.Report) []any {
		out := r.Targets["out"]
		out.Files = nil
		return []any{r.Job, r.State, r.Read, r.Chunks, r.Rejects, r.Totals, r.Variables, out}
	}
	if diff := cmp.Diff(counts(want), counts(got)); diff != "" {
		s.Errorf("the report differs from the local run's:\n%s", diff)
	}
}
