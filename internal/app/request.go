package app

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"tranche/internal/job"
	"tranche/internal/run"
)

// Request is what starts a run, beside its job.
type Request struct {
	Source    string // in place of the job's file
	Set       map[string]string
	ChunkSize int64
	Threads   int
	Fresh     bool
}

// threadsOnAWS is the thread count of a deployed job that neither gives one nor has a live target.
const threadsOnAWS = 10

// Threads returns a job's thread count.
func Threads(j *job.Job, local bool) int {
	switch {
	case j.Chunking.Threads > 0:
		return j.Chunking.Threads
	case j.Chunking.Off || slices.ContainsFunc(j.Targets, func(t job.Entry[job.Target]) bool { return isLive(t.Value) }):
		return 1
	case local:
		return runtime.GOMAXPROCS(0)
	default:
		return threadsOnAWS
	}
}

// NewRun returns the record of a run that starts now, with the defaults applied. It stores nothing.
func (a *App) NewRun(j *job.Job, request Request) (r run.Record, err error) {
	if request.Source != "" && j.Source.File == nil {
		return r, job.Errorf(0, "--source names a file, and this job reads from %s: change the job's source", j.Source.Kind())
	}
	if request.ChunkSize < 0 || request.Threads < 0 {
		return r, job.Errorf(0, "the chunk size and the threads must be 1 or more")
	}
	if _, err := j.StartingVariables(request.Set); err != nil {
		return r, err
	}
	now := time.Now().UTC().Truncate(time.Microsecond)
	r = run.Record{
		ID: run.NewID(now, ""), Started: now, Name: j.Name, Fingerprint: fingerprint(j), Targets: j.Targets.Names(),
		TakesTurns: isIncremental(j.Source) || slices.ContainsFunc(j.Targets, func(t job.Entry[job.Target]) bool { return t.Value.File == nil }),
		Source:     request.Source, Set: request.Set, Fresh: request.Fresh,
		ChunkSize: min(cmp.Or(request.ChunkSize, j.Chunking.Size), run.WholeSource),
		Threads:   cmp.Or(request.Threads, Threads(j, a.Resident)),
	}
	for _, t := range j.Targets {
		if !isLive(t.Value) {
			r.Staged = append(r.Staged, t.Name)
		}
	}
	if err := checkConcurrency(j, r.Threads); err != nil && !a.Resident {
		return r, err
	}
	if r.ChunkSize == 0 && j.Chunking.Off {
		r.ChunkSize = run.WholeSource
	} else if r.ChunkSize == 0 {
		r.ChunkSize, err = defaultChunkSize(j)
	}
	return r, err
}

// fingerprinted names the parts of a job that a resume may not change, as a fingerprint orders them.
var fingerprinted = [...]string{"source", "mapping", "chunk size", "list of targets"}

func fingerprint(j *job.Job) string {
	var source []job.Setting
	for _, s := range j.Connections() {
		howToConnect := slices.Contains([]string{"auth", "headers", "security", "rate", "timeout", "retries", "backoff"}, s.Keys[1])
		if s.Keys[0] == "source" && !s.Secret && !howToConnect {
			source = append(source, s)
		}
	}
	var shapes []job.Shape
	var targets []string
	for _, t := range j.Targets {
		shapes = append(shapes, t.Value.Shape)
		targets = append(targets, fmt.Sprint(t.Name, " ", t.Value.Kind(), " ", isLive(t.Value)))
	}
	mapping := []any{j.Timezone, j.Variables, j.ChunkVariables, j.Constants, j.Transform, j.Totals, shapes}
	var sums []string
	for _, part := range [len(fingerprinted)]any{source, mapping, []any{j.Chunking.Off, j.Chunking.Size}, targets} {
		sums = append(sums, fmt.Sprintf("%.8x", sha256.Sum256(canonical(part))))
	}
	return strings.Join(sums, "-")
}

// canonical is a value's JSON without its empty members, so that a setting added in a later
// release does not change the fingerprint of a job that does not use it.
func canonical(value any) []byte {
	var tree any
	text, _ := json.Marshal(value)
	decoder := json.NewDecoder(strings.NewReader(string(text)))
	decoder.UseNumber()
	_ = decoder.Decode(&tree)
	text, _ = json.Marshal(prune(tree))
	return text
}

func prune(tree any) any {
	switch node := tree.(type) {
	case []any:
		for i := range node {
			node[i] = prune(node[i])
		}
	case map[string]any:
		for key, value := range node {
			if node[key] = prune(value); node[key] == nil || node[key] == "" || node[key] == false {
				delete(node, key)
			}
		}
		if len(node) == 0 {
			return nil
		}
	}
	return tree
}

// Resumption is what a resume may decide.
type Resumption struct {
	InDoubt string
	Force   bool
	Threads int
}

// Resumed returns a stopped run as it should go on under the job's current settings, or why it cannot.
func (a *App) Resumed(ctx context.Context, j *job.Job, r run.Record, how Resumption) (run.Record, error) {
	if r.State == run.Succeeded {
		return r, job.Errorf(0, "run %s has succeeded, so there is nothing to resume", r.ID)
	}
	if a.Going(r) {
		return r, job.Errorf(0, "run %s is still going: wait for it, or cancel it first", r.ID)
	}
	was := strings.Split(r.Fingerprint, "-")
	for i, now := range strings.Split(fingerprint(j), "-") {
		if i < len(was) && now != was[i] {
			return r, job.Errorf(0, "the job's %s has changed since run %s began: change it back to resume, or start a new run", fingerprinted[i], r.ID)
		}
	}
	last, err := run.LastSuccess(ctx, a.Store)
	if err != nil {
		return r, err
	}
	if last.Started.After(r.Started) && r.RetryOf == "" {
		if !how.Force {
			return r, job.Errorf(0, "run %s has succeeded since, and resuming %s could replace its newer data: add --force to do so anyway", last.Run, r.ID)
		}
		r.Order = time.Now().UTC()
	}
	r.InDoubt, r.Threads = how.InDoubt, cmp.Or(how.Threads, j.Chunking.Threads, r.Threads)
	if r.RetryOf != "" {
		return r, nil
	}
	report, err := a.Report(ctx, r)
	if allowed := run.RejectsAllowed(j.Errors.MaxRejects, report.Read); err == nil && report.Rejects > allowed &&
		report.Pending() > 0 && j.Errors.MaxRejects.Percent == 0 {
		return r, job.Errorf(0, "run %s has %d rejects, and errors.max_rejects allows %d: raise it to resume, or correct the source and start a new run", r.ID, report.Rejects, allowed)
	}
	return r, err
}

// Find returns the run that id names or begins. With "", it is the latest that skip does not pass over.
func (a *App) Find(ctx context.Context, id string, skip func(run.Record) bool) (run.Record, error) {
	ids, err := run.IDs(ctx, a.Store)
	if err != nil {
		return run.Record{}, err
	}
	ids = slices.DeleteFunc(ids, func(other run.ID) bool { return !strings.HasPrefix(string(other), id) })
	if id != "" && len(ids) > 1 && !slices.Contains(ids, run.ID(id)) {
		return run.Record{}, job.Errorf(0, "%d runs begin with %s: give more of the id", len(ids), id)
	}
	for _, other := range ids {
		r, err := run.LoadRecord(ctx, a.Store, other)
		if !errors.Is(err, run.ErrNotFound) && (err != nil || id != "" || skip == nil || !skip(r)) {
			return r, err
		}
	}
	if id != "" {
		return run.Record{}, job.Errorf(0, "this job has no run %s: `tranche runs` lists them", id)
	}
	return run.Record{}, job.Errorf(0, "this job has not been run yet")
}
