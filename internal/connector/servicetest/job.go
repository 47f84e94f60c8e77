// Package servicetest runs jobs with the real command, for the tests of services and queues.
package servicetest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"tranche/internal/run"
	"tranche/internal/testkit"
)

// Job is a job file and its inputs, in a folder of their own.
type Job struct {
	Dir string
	Env []string

	t       *testing.T
	printed bytes.Buffer // by all commands
	secrets []string
}

// Load returns a job that reads input, which is CSV or JSON Lines, into the target t. More is added to the job file.
func Load(t *testing.T, input, target string, more ...string) *Job {
	name := "in.csv"
	if strings.HasPrefix(input, "{") {
		name = "in.jsonl"
	}
	text := fmt.Sprintf("source: {file: %s}\ntargets:\n  t: {%s}\n%s\n", name, target, strings.Join(more, "\n"))
	return New(t, map[string]string{"job.yaml": text, name: input})
}

// Extract returns a job that copies a source to out.jsonl.
func Extract(t *testing.T, source string, more ...string) *Job {
	text := fmt.Sprintf("source: {%s}\ntargets:\n  t: {file: out.jsonl}\n%s\n", source, strings.Join(more, "\n"))
	return New(t, map[string]string{"job.yaml": text})
}

// New returns the job in job.yaml, among other files.
func New(t *testing.T, files map[string]string) *Job {
	return &Job{t: t, Dir: testkit.WriteFiles(t, files)}
}

// AllRejects is the line of a job that allows any number of rejects.
const AllRejects = "errors: {max_rejects: all}"

// Numbers returns CSV with one column, id, from 1 to n.
func Numbers(n int) string {
	var text strings.Builder
	text.WriteString("id\n")
	for i := range n {
		fmt.Fprintln(&text, i+1)
	}
	return text.String()
}

// Secret sets an environment variable to a value that must show up nowhere.
func (j *Job) Secret(name, value string) *Job {
	j.Env = append(j.Env, name+"="+value)
	return j.Hidden(value)
}

// Hidden fails the test at its end if any command has shown or stored one of the secrets.
func (j *Job) Hidden(secrets ...string) *Job {
	if j.secrets == nil {
		j.t.Cleanup(j.lookForSecrets)
	}
	j.secrets = append(j.secrets, secrets...)
	return j
}

func (j *Job) lookForSecrets() {
	for _, command := range []string{"status", "logs", "rejects", "report"} {
		j.Do(command)
	}
	places := map[string]string{"the output": j.printed.String()}
	_ = filepath.WalkDir(j.Dir, func(path string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path)
		places[path] = string(content)
		return nil
	})
	for place, content := range places {
		for _, secret := range j.secrets {
			if strings.Contains(content, secret) {
				j.t.Errorf("%s holds the secret %s:\n%.2000s", place, secret, content)
			}
		}
	}
}

// Command returns a command on the job, not yet started.
func (j *Job) Command(command string, args ...string) *exec.Cmd {
	cmd := exec.Command(testkit.Tranche(j.t), append([]string{command, "job.yaml"}, args...)...)
	cmd.Dir, cmd.Env = j.Dir, append(os.Environ(), j.Env...)
	return cmd
}

// Do runs a command to its end.
func (j *Job) Do(command string, args ...string) (stdout, stderr string, exit int) {
	var out, messages strings.Builder
	cmd := j.Command(command, args...)
	cmd.Stdout, cmd.Stderr = &out, &messages
	if err := cmd.Run(); cmd.ProcessState == nil {
		j.t.Fatal(err)
	}
	j.printed.WriteString(out.String() + messages.String())
	return out.String(), messages.String(), cmd.ProcessState.ExitCode()
}

// Result is how a run has ended.
type Result struct {
	run.Report
	Exit     int
	Messages string

	t *testing.T
}

// Run starts a run, and Resume goes on with the last.
func (j *Job) Run(args ...string) Result    { return j.Report("run", args...) }
func (j *Job) Resume(args ...string) Result { return j.Report("resume", args...) }

// Report runs a command that prints a report.
func (j *Job) Report(command string, args ...string) Result {
	out, messages, exit := j.Do(command, append(args, "--json")...)
	result := Result{Exit: exit, Messages: messages, t: j.t}
	_ = json.Unmarshal([]byte(out), &result.Report) // A bad job has none.
	return result
}

// Succeeds expects success, with these counts for the target t.
func (r Result) Succeeds(written, rejected int64) Result {
	r.t.Helper()
	if got := r.Targets["t"]; r.Exit != 0 || got.Written != written || got.Rejected != rejected || r.Read != written+rejected+got.Filtered+got.InDoubt {
		r.t.Fatalf("exit %d, read %d, %+v; want %d written and %d rejected\n%s", r.Exit, r.Read, got, written, rejected, r.Messages)
	}
	return r
}

// Fails expects an exit code, and a message with each of the phrases.
func (r Result) Fails(exit int, phrases ...string) Result {
	r.t.Helper()
	for _, phrase := range phrases {
		if r.Exit != exit || !strings.Contains(r.Messages, phrase) {
			r.t.Fatalf("want exit %d and %q, got exit %d:\n%s", exit, phrase, r.Exit, r.Messages)
		}
	}
	return r
}

// Counts expects these counts for the target t.
func (r Result) Counts(written, inDoubt, pending int64) {
	r.t.Helper()
	if got := r.Targets["t"]; got.Written != written || got.InDoubt != inDoubt || got.Pending != pending {
		r.t.Fatalf("got %+v; want %d written, %d in doubt and %d pending\n%s", got, written, inDoubt, pending, r.Messages)
	}
}

// Rejects returns the last run's rejects, and its records in doubt.
func (j *Job) Rejects() (rejects []run.Reject) {
	j.t.Helper()
	out, _, _ := j.Do("rejects")
	for line := range strings.Lines(out) {
		var reject run.Reject
		if err := json.Unmarshal([]byte(line), &reject); err != nil {
			j.t.Fatal(err)
		}
		rejects = append(rejects, reject)
	}
	return rejects
}

// Rejected expects the last run's rejects to be these, each as "record: part of its reason".
func (j *Job) Rejected(want ...string) {
	j.t.Helper()
	rejects := j.Rejects()
	ok := len(rejects) == len(want)
	for i := 0; ok && i < len(want); i++ {
		number, reason, _ := strings.Cut(want[i], ": ")
		ok = fmt.Sprint(rejects[i].Position.Record) == number && strings.Contains(rejects[i].Reason, reason)
	}
	if !ok {
		j.t.Fatalf("got the rejects %v, want %q", rejects, want)
	}
}

// File returns the content of a file beside the job.
func (j *Job) File(name string) string { return testkit.ReadFile(j.t, j.Dir, name) }

// Has expects a file beside the job to have this content.
func (j *Job) Has(name, want string) {
	j.t.Helper()
	if got := j.File(name); got != want {
		j.t.Fatalf("%s holds\n%s\nwant\n%s", name, got, want)
	}
}

// Write puts a file beside the job.
func (j *Job) Write(name, content string) {
	if err := os.WriteFile(filepath.Join(j.Dir, name), []byte(content), 0o644); err != nil {
		j.t.Fatal(err)
	}
}

// Edit changes the job file.
func (j *Job) Edit(old, replacement string) {
	j.Write("job.yaml", strings.Replace(j.File("job.yaml"), old, replacement, 1))
}

// KillOn starts a command, and kills it as kill -9 does once signal gives a value or is closed.
func (j *Job) KillOn(signal <-chan struct{}, command string, args ...string) (killed bool) {
	cmd := j.Command(command, args...)
	if err := cmd.Start(); err != nil {
		j.t.Fatal(err)
	}
	failed := make(chan bool)
	go func() { failed <- cmd.Wait() != nil }()
	select {
	case <-signal:
		_ = cmd.Process.Kill()
		return <-failed
	case <-failed:
		return false
	}
}
