package simulation

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"tranche/internal/job"
	"tranche/internal/run"
)

// safeguard is something that a world can do without, to show that the checks would notice.
type safeguard string

const (
	lease          safeguard = "Lease"
	ledger         safeguard = "Ledger"
	compareAndSwap safeguard = "CompareAndSwap"
	epoch          safeguard = "Epoch"
	doubtMark      safeguard = "InDoubtMark"
)

// patience is how long, in virtual time, a run may take before it counts as hung.
const patience = 2 * time.Hour

// world is one seed's job with everything around it.
type world struct {
	scenario
	job     *job.Job
	dice    *dice
	without safeguard
	// sabotage may break a plan, as a bug in the pipeline would.
	sabotage func(*run.Plan)
	// resumes is how often the operator resumes a run before giving up.
	resumes int

	ctx        context.Context
	background sync.WaitGroup
	histories  []*history

	mu         sync.Mutex
	objects    map[string]object
	writes     int
	fullUntil  time.Time
	servers    map[string]*server
	functions  *lanes
	owners     map[run.ID]*instance
	ends       map[run.ID]run.State
	violations []string
}

// history is what the operator has seen and decided of one run.
type history struct {
	record  run.Record
	report  run.Report
	rejects []run.Reject
	resumed bool
	// resent and skipped count, by target and record number, the operator's decisions on doubts.
	resent, skipped map[string]map[int64]int
}

func newWorld(seed uint64) *world {
	r := rand.New(rand.NewPCG(seed, 0))
	w := &world{scenario: newScenario(r), sabotage: func(*run.Plan) {}, resumes: 40,
		objects: map[string]object{}, servers: map[string]*server{}, functions: newLanes(), owners: map[run.ID]*instance{}, ends: map[run.ID]run.State{}}
	w.dice = &dice{seed: seed, rolls: map[string]uint64{}, oneIn: pick(r, 30, 100, 300), budget: 1 + r.IntN(12), trace: func(string, ...any) {}}
	return w
}

// play runs the world to its end, and returns the invariants that were broken.
func (w *world) play(t *testing.T) []string {
	var err error
	if w.job, err = job.Parse([]byte(w.jobText()), "job.yaml"); err != nil {
		t.Fatal(err)
	}
	w.dice.kinds = w.faults
	for _, name := range w.targets {
		w.servers[name] = &server{receipts: map[string]run.Receipt{}}
	}
	synctest.Test(t, func(*testing.T) {
		ctx, end := context.WithCancel(context.Background())
		w.ctx = ctx
		w.plan()
		var operators sync.WaitGroup
		for _, h := range w.histories {
			operators.Go(func() { w.operate(h) })
		}
		operators.Wait()
		w.sleep(15 * time.Minute) // Late copies of messages must change nothing.
		end()
		w.background.Wait()
		w.checkOutcome()
	})
	return w.violations
}

func (w *world) plan() {
	for i, orders := range w.data {
		started := time.Now().UTC()
		if i > 0 {
			started = started.Add(time.Millisecond + upTo(w.dice.roll("second run"), 3*time.Second))
		}
		r := run.Record{ID: run.NewID(started, "sim"), Name: "job", Started: started, Source: fmt.Sprintf("/in/%d.%s", i, w.source),
			Targets: w.targets, ChunkSize: w.chunkSize, Threads: w.threads, TakesTurns: slices.ContainsFunc(w.targets, func(t string) bool { return !isFile(t) })}
		w.write(r.Source, w.sourceFile(orders))
		w.histories = append(w.histories, &history{record: r, resent: map[string]map[int64]int{}, skipped: map[string]map[int64]int{}})
	}
}

func (w *world) indexOf(id run.ID) int {
	return slices.IndexFunc(w.histories, func(h *history) bool { return h.record.ID == id })
}

// tools returns the operator's own way into the state, which no fault touches.
func (w *world) tools(queue *lanes) *run.Env {
	in := w.newInstance(w.ctx, queue)
	in.immune = true
	return in.env
}

// operate starts a run, and resumes it until it succeeds.
func (w *world) operate(h *history) {
	w.sleep(time.Until(h.record.Started))
	r, begin := h.record, (*run.Env).Start
	for resumes := 0; ; resumes++ {
		queue := w.functions
		if w.resident {
			queue = newLanes()
			queue.owner = w.newInstance(w.ctx, queue)
			w.mu.Lock()
			w.owners[r.ID] = queue.owner
			w.mu.Unlock()
		}
		env := w.tools(queue)
		r, _ = begin(env, w.ctx, r)
		var ended bool
		if r, ended = w.await(env, queue, r); !ended {
			w.violation(7, "run %s hangs, %s", r.ID, r.State)
			return
		}
		w.inspect(env, r, h)
		w.dice.trace("run %s: %s %s", r.ID, h.report.State, h.report.Error)
		if r.State == run.Succeeded || resumes == w.resumes {
			return
		}
		h.resumed, begin = true, (*run.Env).Resume
		w.decide(&r, h)
	}
}

// await returns once a run has stopped. Resumes that follow at once meet workers that are still going.
func (w *world) await(env *run.Env, queue *lanes, r run.Record) (_ run.Record, ended bool) {
	dice := w.dice.roll(fmt.Sprint("await ", r.ID))
	if w.dice.strikes(cancels, dice, w.dice.oneIn/2, "cancel") {
		w.sleep(upTo(dice, 3*time.Second))
		_ = env.Cancel(w.ctx, r, "cancelled")
	}
	for started := time.Now(); time.Since(started) < patience; w.sleep(max(20*time.Millisecond, time.Since(started)/4)) {
		if r, _ = run.LoadRecord(w.ctx, env.Store, r.ID); env.Going(r) {
			continue
		}
		if queue.owner != nil {
			w.sleep(time.Minute) // The local command waits for its steps.
			queue.owner.kill()
		} else if dice.IntN(2) == 0 {
			w.sleep(w.timeout)
		}
		r, _ = run.LoadRecord(w.ctx, env.Store, r.ID)
		return r, true
	}
	return r, false
}

func (w *world) inspect(env *run.Env, r run.Record, h *history) {
	var lines bytes.Buffer
	report, err := env.Report(w.ctx, r)
	if err == nil {
		err = env.WriteRejects(w.ctx, r, &lines)
	}
	h.report, h.rejects = report, nil
	for decoder := json.NewDecoder(&lines); err == nil && decoder.More(); {
		var reject run.Reject
		err = decoder.Decode(&reject)
		h.rejects = append(h.rejects, reject)
	}
	if err != nil {
		w.violation(1, "run %s cannot be read: %v", r.ID, err)
	}
	w.checkStopped(h)
}

// decide settles the doubts that the operator has been shown, and only those may be doubled or missing.
func (w *world) decide(r *run.Record, h *history) {
	r.InDoubt = ""
	for _, reject := range h.rejects {
		if !reject.InDoubt || h.skipped[reject.Target][reject.Position.Record] > 0 && h.report.Targets[reject.Target].Skipped == h.report.Targets[reject.Target].InDoubt {
			continue
		}
		if r.InDoubt == "" {
			r.InDoubt = pick(w.dice.roll("decide"), run.Resend, run.Skip)
		}
		decided := map[string]map[string]map[int64]int{run.Resend: h.resent, run.Skip: h.skipped}[r.InDoubt]
		if decided[reject.Target] == nil {
			decided[reject.Target] = map[int64]int{}
		}
		decided[reject.Target][reject.Position.Record]++
	}
}
