package app

import (
	"cmp"
	"runtime"
	"slices"
	"time"

	"tranche/internal/connector/netsuite"
	"tranche/internal/connector/rest"
	"tranche/internal/connector/salesforce"
	"tranche/internal/connector/soap"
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

// defaultChunkSize is the chunk size of a job that gives none.
func defaultChunkSize(j *job.Job) (int64, error) {
	size := int64(10_000)
	for _, entry := range j.Targets {
		t := entry.Value
		if t.REST != nil && t.REST.Batch == 0 && !rest.IsSingle(*t.REST) || t.SOAP != nil && t.SOAP.Batch == 0 && !soap.IsSingle(*t.SOAP) {
			return 0, job.Errorf(entry.Line, "target %s: say how many records the service takes in one call, with batch or chunking.size", entry.Name)
		}
		if t.Salesforce != nil && !t.Salesforce.Bulk {
			size = salesforce.CollectionSize
		}
	}
	for _, entry := range j.Targets {
		if t := entry.Value.Salesforce; t != nil && t.Bulk { // A job for each small chunk would spend the day's allowance.
			return int64(max(t.Batch, salesforce.BulkSize)), nil
		}
	}
	return size, nil
}

// checkConcurrency refuses more functions than a NetSuite account has room for, since they cannot share its limit.
func checkConcurrency(j *job.Job, threads int) error {
	open := map[string]int{}
	if s := j.Source.NetSuite; s != nil {
		open[s.URL]++
	}
	for _, entry := range j.Targets {
		if t := entry.Value.NetSuite; t != nil {
			if open[t.URL] += threads; open[t.URL] > netsuite.Concurrency(t.NetSuite) {
				return job.Errorf(entry.Line, "target %s: on AWS this job would have %d calls open with NetSuite, and its concurrency is %d: lower chunking.threads, or raise concurrency",
					entry.Name, open[t.URL], netsuite.Concurrency(t.NetSuite))
			}
		}
	}
	return nil
}
