package simulation

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tranche/internal/run"
)

// violation notes a broken invariant, by its number in docs/architecture.md.
func (w *world) violation(invariant int, format string, args ...any) {
	w.dice.mu.Lock()
	defer w.dice.mu.Unlock()
	w.violations = append(w.violations, fmt.Sprintf("invariant %d: ", invariant)+fmt.Sprintf(format, args...))
}

func (w *world) sawEnd(_ context.Context, report run.Report) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ends[report.Run] != run.Succeeded {
		w.ends[report.Run] = report.State
	}
	return nil
}

// sawCall checks that what is held in memory follows the threads. Second copies of messages are beyond the queue's cap.
func (w *world) sawCall(target string, change int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	s := w.servers[target]
	if s.inFlight += change; s.inFlight > w.threads && w.faults&^(deadlines|lateMessages) == 0 {
		w.violation(6, "%s has %d calls in flight", target, s.inFlight)
	}
}

// sawPublished checks, under the world's lock, that a run has passed its checks.
func (w *world) sawPublished(id run.ID) {
	if !w.isCommitting(id) {
		w.violation(3, "run %s published before it was checked", id)
	}
}

func (w *world) isCommitting(id run.ID) bool {
	var stored struct{ Value run.Record }
	_ = json.Unmarshal(w.objects[id.Key(run.RecordName)].data, &stored)
	return stored.Value.Committing
}

// sawFile checks, under the world's lock, that a file is a whole one of a run that has passed its checks.
func (w *world) sawFile(key, content string) {
	for i, h := range w.histories {
		for _, target := range []string{oneFile, numberedFiles} {
			if want, _ := model(w.data[i], target); slices.Contains(want.files(target), content) && w.isCommitting(h.record.ID) {
				return
			}
		}
	}
	w.violation(3, "%s appeared as %q", key, content)
}

// checkStopped checks a run's report each time it stops.
func (w *world) checkStopped(h *history) {
	for name, t := range h.report.Targets {
		if min(t.Written, t.Filtered, t.Rejected, t.InDoubt, t.Pending) < 0 {
			w.violation(1, "%s has %+v of %d read", name, t, h.report.Read)
		}
	}
	if h.report.State == run.Failed && w.resumes > 0 && w.faults&^(repeats|lateMessages|deadlines) == 0 {
		w.violation(4, "repeated messages and deadlines failed the run: %s", h.report.Error)
	}
}

func (w *world) checkOutcome() {
	if w.resumes == 0 {
		return
	}
	for i, h := range w.histories {
		if h.report.State != run.Succeeded {
			w.violation(7, "run %s never succeeds: %s", h.record.ID, h.report.Error)
			return
		}
		if w.ends[h.record.ID] != run.Succeeded && !w.resident {
			w.violation(7, "nobody was told that run %s succeeded", h.record.ID)
		}
		for _, target := range w.targets {
			w.checkAccounts(h, w.data[i], target)
		}
	}
	for _, target := range w.targets {
		switch {
		case isFile(target):
			w.checkFiles(target)
		case isUpsert(target):
			w.checkLastValues(target)
		default:
			w.checkOnce(target)
		}
		w.checkTurns(target)
	}
}

func (w *world) checkAccounts(h *history, orders []order, target string) {
	want, total := model(orders, target)
	var rejected []int64
	doubted := map[int64]bool{}
	for _, reject := range h.rejects {
		if reject.Target != "" && reject.Target != target {
			continue
		}
		n := reject.Position.Record
		if id := fmt.Sprint(orders[n-1].id); !strings.Contains(string(reject.Record), id) {
			w.violation(1, "the reject of record %d holds %s", n, reject.Record)
		}
		if reject.InDoubt {
			doubted[n] = true
		} else {
			rejected = append(rejected, n)
		}
	}
	slices.Sort(rejected)
	want.rejected = slices.DeleteFunc(want.rejected, func(n int64) bool { return doubted[n] })
	got := h.report.Targets[target]
	if h.report.Read != int64(len(orders)) || got.Pending != 0 || got.Filtered != want.filtered || got.InDoubt != int64(len(doubted)) ||
		got.InDoubt != got.Skipped || got.Rejected != int64(len(rejected)) || !slices.Equal(rejected, want.rejected) {
		w.violation(1, "%s has %+v of %d read and the rejects %v; want %d filtered and the rejects %v", target, got, h.report.Read, rejected, want.filtered, want.rejected)
	}
	if len(doubted) > 0 && target != plainService {
		w.violation(5, "%s, where repeats are harmless, has records in doubt", target)
	}
	if got := h.report.Totals["amount"]; got != fmt.Sprint(total) {
		w.violation(2, "the total is %s, want %d", got, total)
	}
}

// checkFiles wants the files of the newest run, and no others.
func (w *world) checkFiles(target string) {
	var got []string
	for _, key := range slices.Sorted(maps.Keys(w.objects)) {
		if strings.HasPrefix(key, outputFolder) && strings.Contains(key, "part-") == (target == numberedFiles) {
			got = append(got, string(w.objects[key].data))
		}
	}
	if want, _ := model(w.data[len(w.data)-1], target); !slices.Equal(got, want.files(target)) {
		w.violation(2, "%s holds %q, want %q", target, got, want.files(target))
	}
}

func (w *world) checkOnce(target string) {
	times := map[int64]int{}
	for _, r := range w.servers[target].applied {
		times[r.ID]++
	}
	for i, h := range w.histories {
		want, _ := model(w.data[i], target)
		for _, o := range want.written {
			id, number := int64(o.id), int64(o.id%1000+1)
			least, most := 1-min(1, h.skipped[target][number]), 1+h.resent[target][number]
			if times[id] < least || times[id] > most {
				w.violation(5, "%s got order %d %d times, want %d to %d", target, id, times[id], least, most)
			}
			delete(times, id)
		}
	}
	if len(times) > 0 {
		w.violation(1, "%s got orders that it should not have: %v", target, times)
	}
}

// checkLastValues wants each key to hold the last value that some run has for it.
func (w *world) checkLastValues(target string) {
	got, lasts := map[int]int{}, map[int][]int{}
	for _, r := range w.servers[target].applied {
		got[int(r.Key)] = int(r.ID)
	}
	for _, orders := range w.data {
		want, _ := model(orders, target)
		last := map[int]int{}
		for _, o := range want.written {
			last[o.key] = o.id
		}
		for key, id := range last {
			lasts[key] = append(lasts[key], id)
		}
	}
	for key, ids := range lasts {
		if !slices.Contains(ids, got[key]) {
			w.violation(2, "key %d of %s holds order %d, want one of %v", key, target, got[key], ids)
		}
	}
}

// checkTurns wants two runs that were never stopped not to mix their writes.
func (w *world) checkTurns(target string) {
	var runs []int64
	for _, r := range w.servers[target].applied {
		runs = slices.Compact(append(runs, r.ID/1000))
	}
	if len(runs) > 2 && !slices.ContainsFunc(w.histories, func(h *history) bool { return h.resumed }) {
		w.violation(2, "the runs wrote to %s in the order %v", target, runs)
	}
}
