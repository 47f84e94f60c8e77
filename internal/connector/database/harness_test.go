package database_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"tranche/internal/cloud/cloudtest"
	"tranche/internal/connector/database/dbtest"
	"tranche/internal/run"
	"tranche/internal/testkit"
)

// fixture is a folder with a job, and tables of its own. In SQL and in the job, {t} and {u} are their names,
// {url} is the database, and {commit} is the value of commit_chunks.
type fixture struct {
	*testing.T
	engine
	url, dir string
	chunks   bool
	table    string
	env      []string
	// execute takes the job through run, resume or retry: it is follow, or throughFunctions.
	execute func(f *fixture, args ...string) outcome
	aws     *deployment // nil for a local job
}

type outcome struct {
	run.Report
	exit    int
	printed string
}

// The places where a job can run.
const (
	local     = "Local"
	functions = "Functions"
)

var everywhere = []string{local, functions}

func newFixture(t *testing.T, e engine, place string) *fixture {
	f := &fixture{T: t, engine: e, url: e.url(t), dir: t.TempDir(), table: "t" + strings.ToLower(rand.Text()[:10]), execute: follow}
	f.env = []string{"TZ=America/Los_Angeles", "AWS_CA_BUNDLE="} // A bundle takes longer to read than a run.
	if place == functions {
		f.execute, f.aws = throughFunctions, newDeployment(f)
	}
	if !slices.ContainsFunc(ours, func(own engine) bool { return own.name == e.name }) {
		t.Cleanup(func() {
			for _, table := range []string{"{u}", "{t}"} {
				_, _ = dbtest.Query(f.url, f.expand("DROP TABLE "+table)) // It may never have been made.
			}
		})
	}
	return f
}

// on runs a test on some engines, locally and through the three functions.
func on(t *testing.T, engines []engine, test func(f *fixture)) {
	only(t, everywhere, engines, test)
}

func only(t *testing.T, places []string, engines []engine, test func(f *fixture)) {
	t.Parallel()
	for _, e := range engines {
		for _, place := range places {
			t.Run(e.name+"/"+place, func(t *testing.T) {
				t.Parallel()
				test(newFixture(t, e, place))
			})
		}
	}
}

// bothWays runs a test with a staged load, and with commit_chunks.
func bothWays(t *testing.T, engines []engine, test func(f *fixture)) {
	t.Parallel()
	for _, name := range []string{"staged", "chunks"} {
		t.Run(name, func(t *testing.T) {
			on(t, engines, func(f *fixture) {
				f.chunks = name == "chunks"
				test(f)
			})
		})
	}
}

func (f *fixture) is(e engine) bool { return f.name == e.name }

func (f *fixture) expand(text string) string {
	return strings.NewReplacer("{t}", f.table, "{u}", f.table+"u", "{url}", fmt.Sprintf("%q", f.url), "{commit}", fmt.Sprint(f.chunks),
		"{text}", f.types[0], "{timestamp}", f.types[1]).Replace(text)
}

// sql runs statements, and returns the last one's rows as "1,a 2,b".
func (f *fixture) sql(statements ...string) string {
	f.Helper()
	for i := range statements {
		statements[i] = f.expand(statements[i])
	}
	rows, err := dbtest.Query(f.url, statements...)
	if err != nil {
		f.Fatal(err)
	}
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = strings.Join(row, ",")
	}
	return strings.Join(lines, " ")
}

// create makes the table {t}, with rows given as SQL values.
func (f *fixture) create(columns string, rows ...string) {
	f.Helper()
	f.sql("CREATE TABLE {t} (" + columns + ")")
	f.insert(rows...)
}

func (f *fixture) insert(rows ...string) {
	f.Helper()
	for _, row := range rows {
		f.sql("INSERT INTO {t} VALUES (" + row + ")")
	}
}

// write leaves a file alone if it has the content, since a run may have pinned it.
func (f *fixture) write(name, content string) {
	f.Helper()
	path := filepath.Join(f.dir, name)
	if old, err := os.ReadFile(path); err != nil || string(old) != content {
		f.must(os.WriteFile(path, []byte(content), 0o644))
	}
}

func (f *fixture) job(lines ...string) {
	text := f.expand(strings.Join(lines, "\n"))
	if f.aws != nil {
		text = strings.ReplaceAll(text, "{file: ", "{file: "+f.aws.folder)
	}
	f.write("job.yaml", text)
}

// loadJob writes a job that loads some CSV or JSON Lines into {t}, with more settings of the target and of the job.
func (f *fixture) loadJob(input, settings string, more ...string) {
	name := "in.csv"
	if strings.HasPrefix(input, "{") {
		name = "in.jsonl"
	}
	f.write(name, input)
	f.job(append(more, "source: {file: "+name+"}", "targets:", "  db: {database: {url}, table: {t}, commit_chunks: {commit}, "+settings+"}")...)
}

// readJob writes a job that reads the database into out.csv.
func (f *fixture) readJob(settings string, more ...string) {
	f.job(append(more, "source: {database: {url}, "+settings+"}", "targets: {out: {file: out.csv}}")...)
}

func (f *fixture) file(name string) string { return testkit.ReadFile(f.T, f.dir, name) }

// output returns the rows of out.csv as sql does.
func (f *fixture) output() string {
	_, rows, _ := strings.Cut(f.file("out.csv"), "\n")
	return strings.ReplaceAll(strings.TrimSpace(rows), "\n", " ")
}

// command returns the real command, for the job in its place. One that hangs is killed.
func (f *fixture) command(verb string, args ...string) *exec.Cmd {
	program, env := testkit.Tranche(f.T), cloudtest.Server{URL: "http://127.0.0.1:1"}.Env()
	if f.aws != nil && verb != "ledger" {
		args, env = append(args, "--aws"), f.aws.deploy().Env()
	}
	ctx, cancel := context.WithTimeout(f.Context(), patience)
	f.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, append([]string{verb, "job.yaml"}, args...)...)
	cmd.Dir, cmd.Env = f.dir, slices.Concat(os.Environ(), env, f.env)
	return cmd
}

// follow runs a command that takes a run to its end. That is all that a local job needs.
func follow(f *fixture, args ...string) (o outcome) {
	f.Helper()
	var stderr bytes.Buffer
	cmd := f.command(args[0], append(args[1:], "--json")...)
	cmd.Stderr = &stderr
	stdout, _ := cmd.Output()
	if err := json.Unmarshal(stdout, &o.Report); err != nil {
		f.Fatalf("%v: %s%s", err, stdout, &stderr)
	}
	o.exit, o.printed = cmd.ProcessState.ExitCode(), string(stdout)+stderr.String()
	return o
}

// succeeds runs the job, or another command, and checks that every record is accounted for.
func (f *fixture) succeeds(args ...string) outcome {
	f.Helper()
	if len(args) == 0 {
		args = []string{"run"}
	}
	return f.succeeded(f.execute(f, args...))
}

func (f *fixture) succeeded(o outcome) outcome {
	f.Helper()
	if o.State != run.Succeeded || o.exit != 0 {
		f.Fatalf("the run is %s: %s", o.State, o.printed)
	}
	for name, t := range o.Targets {
		if t.Written+t.Filtered+t.Rejected != o.Read {
			f.Errorf("%d were read, and %s has %+v", o.Read, name, t)
		}
	}
	return o
}

// loads runs the job, and checks the counts of its target db.
func (f *fixture) loads(written, rejected int64, args ...string) outcome {
	f.Helper()
	return f.counts(f.succeeds(args...), written, rejected)
}

func (f *fixture) counts(o outcome, written, rejected int64) outcome {
	f.Helper()
	if got := o.Targets["db"]; got.Written != written || got.Rejected != rejected {
		f.Errorf("got %+v, want %d written and %d rejected: %v", got, written, rejected, f.rejects())
	}
	return o
}

// fails runs the job, and checks its exit code and that its error has some words.
func (f *fixture) fails(exit int, words ...string) outcome {
	f.Helper()
	o := f.execute(f, "run")
	if f.aws != nil && o.Run != "" { // A mistake that only the splitter can find fails a run that has begun.
		exit = 1
	}
	if o.exit != exit {
		f.Errorf("the exit code is %d, want %d: %s", o.exit, exit, o.printed)
	}
	f.mentions(o.Error, words...)
	return o
}

func (f *fixture) mentions(text string, words ...string) {
	f.Helper()
	for _, word := range words {
		if !strings.Contains(strings.ToLower(text), strings.ToLower(word)) {
			f.Errorf("%q lacks %q", text, word)
		}
	}
}

func (f *fixture) ledgerDDL() string {
	f.Helper()
	ddl, err := f.command("ledger").Output()
	f.must(err)
	return string(ddl)
}

func (f *fixture) rejects() (rejects []run.Reject) {
	f.Helper()
	printed, err := f.command("rejects").Output()
	for line := range bytes.Lines(printed) {
		rejects = append(rejects, run.Reject{})
		err = errors.Join(err, json.Unmarshal(line, &rejects[len(rejects)-1]))
	}
	if err != nil {
		f.Fatal(err)
	}
	return rejects
}

// rejected checks the rejects: each wanted one is a record's number, a space, and a part of its reason.
func (f *fixture) rejected(wanted ...string) {
	f.Helper()
	rejects := f.rejects()
	slices.SortFunc(rejects, func(a, b run.Reject) int { return int(a.Position.Record - b.Position.Record) })
	if len(rejects) != len(wanted) {
		f.Fatalf("the rejects are %v, want %q", rejects, wanted)
	}
	for i, reject := range rejects {
		number, reason, _ := strings.Cut(wanted[i], " ")
		f.equal(fmt.Sprint(reject.Position.Record), number)
		f.mentions(reject.Reason, reason)
	}
}

func (f *fixture) equal(got, want string) {
	f.Helper()
	if got != want {
		f.Errorf("got  %.2000s\nwant %.2000s", got, want)
	}
}

// holds checks the rows of {t}, in the order of their first column.
func (f *fixture) holds(columns, want string) {
	f.Helper()
	f.equal(f.sql("SELECT "+columns+" FROM {t} ORDER BY 1"), want)
}

// numbered returns CSV whose rows are a format filled with 1 to n.
func numbered(header string, n int, format string) string {
	text := []byte(header + "\n")
	for i := 1; i <= n; i++ {
		text = fmt.Appendf(text, format+"\n", i)
	}
	return string(text)
}

func (f *fixture) await(what string, done func() bool) {
	f.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("%s never came", what)
		}
	}
}

// start runs the job in the background. If the test fails there, the outcome is empty.
func (f *fixture) start() chan outcome {
	done := make(chan outcome, 1)
	go func() {
		var o outcome
		defer func() { done <- o }()
		o = f.execute(f, "run")
	}()
	return done
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

const (
	// patience is how long a test waits for what should take a second.
	patience = 2 * time.Minute

	allRejects = "errors: {max_rejects: all}"
	singly     = "chunking: {size: 1, threads: 3}"
)
