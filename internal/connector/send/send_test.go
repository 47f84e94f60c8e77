package send

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"tranche/internal/connector"
	"tranche/internal/connector/retry"
	"tranche/internal/job"
	"tranche/internal/record"
	"tranche/internal/run"
	"tranche/internal/secret"
)

// sendFunc is a service whose rows are one value each.
type sendFunc func(*Request) error

func (f sendFunc) Send(_ context.Context, r *Request) error { return f(r) }
func (sendFunc) Check(context.Context) error                { return nil }
func (sendFunc) Show(r *Request) string                     { return Lines(r.Rows) }

func (sendFunc) Encoder() Encode {
	return func(dst []byte, row []record.Value) ([]byte, error) { return row[0].AppendText(dst), nil }
}

func newTarget(t *testing.T, env connector.Env, calls job.Calls, spec Spec, service sendFunc) *Target {
	env.Vault, env.MaxRejects.All = new(secret.Vault), true
	setup, err := NewSetup(env, connector.Feed{}, job.Sending{Calls: calls})
	if err != nil {
		t.Fatal(err)
	}
	target, _ := setup.Target(spec, service)
	target.(*Target).batchFixed.Store(true)
	return target.(*Target)
}

// books is what a checkpoint holds.
type books struct {
	fates map[int64]string
	marks map[int64]run.Call
}

func (b books) clone() books { return books{maps.Clone(b.fates), maps.Clone(b.marks)} }

// journal stores its books when it must, and otherwise by chance.
type journal struct {
	mu          sync.Mutex
	now, stored books
	chance      func() bool
	dead        bool
}

func newJournal() *journal {
	empty := books{map[int64]string{}, map[int64]run.Call{}}
	return &journal{now: empty, stored: empty.clone(), chance: func() bool { return false }}
}

func (j *journal) Begin(call run.Call) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if unlucky := j.chance(); j.dead || unlucky && j.chance() {
		return &run.Later{}
	}
	if !call.Repeatable {
		j.now.marks[call.Span.First] = call
	}
	if !call.Repeatable || j.chance() {
		j.stored = j.now.clone()
	}
	return nil
}

func (j *journal) End(call run.Call, outcome run.Outcome) {
	j.mu.Lock()
	defer j.mu.Unlock()
	delete(j.now.marks, call.Span.First)
	if outcome.Records == 0 && len(outcome.Refused)+len(outcome.Doubts) == 0 {
		return
	}
	for fate, refusals := range map[string][]run.Refusal{"refused": outcome.Refused, "doubt": outcome.Doubts} {
		for _, refusal := range refusals {
			j.now.fates[refusal.Record] = fate
		}
	}
	for n := call.Span.First; n <= call.Span.Last; n++ {
		if j.now.fates[n] == "" && !slices.Contains(outcome.Unsent, n) {
			j.now.fates[n], outcome.Records = "written", outcome.Records-1
		}
	}
	if outcome.Records != 0 {
		panic("the outcome's count of written records is wrong")
	}
}

func (j *journal) Token(first int64) string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.now.marks[first].Token
}

func (j *journal) Retried(error) {}

// restart begins the next attempt, which after a crash has only what was stored.
func (j *journal) restart() {
	if j.dead {
		j.now, j.dead = j.stored, false
	}
	for first, call := range j.now.marks {
		if call.Token == "" {
			for _, n := range call.Records {
				j.now.fates[n] = "doubt"
			}
			delete(j.now.marks, first)
		}
	}
	j.stored = j.now.clone()
}

// deliver sends the records that the journal lacks, a few in each Write. Record n has rows[n-1] rows, called "n.i".
func deliver(ctx context.Context, target *Target, j *journal, rows []int, perWrite int) error {
	var lacking []int64
	for n := range int64(len(rows)) {
		if j.now.fates[n+1] == "" {
			lacking = append(lacking, n+1)
		}
	}
	d := target.Deliver(ctx, run.Chunk{Number: 1}, j)
	for some := range slices.Chunk(lacking, perWrite) {
		batch := record.Batch{Width: 1}
		for _, n := range some {
			for i := range rows[n-1] {
				batch.AddRow()[0], batch.Records = record.TextValue(fmt.Sprint(n, ".", i)), append(batch.Records, n)
			}
		}
		if err := d.Write(&batch); err != nil {
			d.Abandon()
			return err
		}
	}
	return d.Finish()
}

func isBad(row *Row) bool { return row.record%11 == 0 && row.part == 0 }

// world is a service that fails in every way, at random.
type world struct {
	journal *journal
	spec    Spec
	random  *rand.Rand // under the journal's lock
	keys    map[string]bool
	applied map[string]int
}

func (w *world) send(r *Request) (err error) {
	w.journal.mu.Lock()
	defer w.journal.mu.Unlock()
	luck, replay := w.random.IntN(20), w.spec.Keyed && w.keys[r.Key()]
	switch {
	case len(r.Rows) > w.spec.Batch:
		panic("too many rows")
	case w.journal.dead || luck == 0:
		return errors.New("forbidden")
	case luck == 1:
		return retry.Again(errors.New("busy"))
	case luck == 2:
		return Doubtful(errors.New("lost on the way there"))
	case w.spec.Window == 0 && slices.ContainsFunc(r.Rows, isBad):
		return Refused(errors.New("bad"))
	}
	w.keys[r.Key()] = true
	for _, row := range r.Rows {
		switch {
		case isBad(row):
			row.Refuse("bad")
			continue
		case luck == 3 && !w.spec.Keyed && w.random.IntN(2) == 0:
			err = retry.Again(errors.New("locked"))
			continue
		case !replay:
			w.applied[string(row.Body)]++
		}
		if luck != 4 {
			row.Take("")
		}
	}
	if w.journal.dead = luck == 5; luck == 4 {
		return Doubtful(errors.New("lost on the way back"))
	}
	return err
}

func TestEveryRecordIsAccountedForWhateverGoesWrong(t *testing.T) {
	for seed := range uint64(2000) {
		synctest.Test(t, func(t *testing.T) {
			random, j := rand.New(rand.NewPCG(seed, 0)), newJournal()
			spec := []Spec{{}, {Keyed: true}, {Upsert: true}, {Pipeline: 3, Window: 12}}[seed%4]
			spec.Batch = 1 + random.IntN(6)
			rows := make([]int, 40)
			for i := range rows {
				rows[i] = 1 + random.IntN(3)*random.IntN(2)
			}
			perWrite := 1 + random.IntN(15)
			w := &world{journal: j, spec: spec, random: random, keys: map[string]bool{}, applied: map[string]int{}}
			j.chance = func() bool { return random.IntN(5) == 0 }
			for attempts := 0; len(j.now.fates) < len(rows); attempts++ {
				err := deliver(t.Context(), newTarget(t, connector.Env{}, job.Calls{Retries: new(2)}, spec, w.send), j, rows, perWrite)
				if err == nil && len(j.now.fates) < len(rows) || attempts > 500 {
					t.Fatalf("seed %d: attempt %d ended with %v and %v", seed, attempts, err, j.now.fates)
				}
				j.restart()
			}
			for n, fate := range j.now.fates {
				for i := range rows[n-1] {
					times := w.applied[fmt.Sprint(n, ".", i)]
					if times > 1 && !spec.Upsert || fate == "written" && times == 0 || fate == "refused" && n%11 != 0 || fate == "doubt" && spec.repeatable() {
						t.Fatalf("seed %d, %+v: record %d is %s, and its row %d was applied %d times", seed, spec, n, fate, i, times)
					}
				}
			}
		})
	}
}

func takeAll(r *Request) error {
	for _, row := range r.Rows {
		row.Take("")
	}
	return nil
}

func TestARecordsRowsStayTogetherWhereTheyFit(t *testing.T) {
	var sent []string
	target := newTarget(t, connector.Env{}, job.Calls{}, Spec{Batch: 3}, func(r *Request) error {
		sent = append(sent, strings.Join(strings.Fields(Lines(r.Rows)), " "))
		return takeAll(r)
	})
	err := deliver(t.Context(), target, newJournal(), []int{1, 1, 1, 2, 2, 4, 1}, 2)
	if want := []string{"1.0 2.0 3.0", "4.0 4.1", "5.0 5.1", "6.0 6.1 6.2", "6.3", "7.0"}; err != nil || !slices.Equal(sent, want) {
		t.Fatalf("sent %q with %v", sent, err)
	}
}

// starts returns when each call began, with two workers that send three records each.
func starts(t *testing.T, env connector.Env, calls job.Calls, first error) (times []time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		start := time.Now()
		target := newTarget(t, env, calls, Spec{Batch: 1}, func(r *Request) error {
			mu.Lock()
			times = append(times, time.Since(start))
			isFirst := len(times) == 1
			mu.Unlock()
			if isFirst && first != nil {
				time.Sleep(time.Millisecond)
				return first
			}
			time.Sleep(10 * time.Millisecond)
			return takeAll(r)
		})
		var workers sync.WaitGroup
		for range 2 {
			workers.Go(func() {
				if err := deliver(t.Context(), target, newJournal(), []int{1, 1, 1}, 3); err != nil {
					t.Error(err)
				}
			})
		}
		workers.Wait()
	})
	return times
}

func TestRetryAfterHoldsBackEveryWorker(t *testing.T) {
	got := fmt.Sprint(starts(t, connector.Env{}, job.Calls{}, retry.After(time.Minute, errors.New("429"))))
	if want := "[0s 0s 1m0.001s 1m0.001s 1m0.011s 1m0.011s 1m0.021s]"; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

func TestEachProcessGetsItsShareOfTheRate(t *testing.T) {
	for spread, want := range map[bool]string{false: "[0s 250ms 500ms 750ms 1s 1.25s]", true: "[0s 2s 4s 6s 8s 10s]"} {
		if got := fmt.Sprint(starts(t, connector.Env{Threads: 8, Spread: spread}, job.Calls{Rate: 4}, nil)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestWhatAQueueRemembersIsSentAgainOnlyInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, last, j := time.Now(), time.Now(), newJournal()
		target := newTarget(t, connector.Env{}, job.Calls{}, Spec{Batch: 1, Remembers: 5 * time.Minute}, func(*Request) error {
			time.Sleep(defaultTimeout)
			last = time.Now()
			return Doubtful(errors.New("no answer"))
		})
		err := deliver(t.Context(), target, j, []int{1}, 1)
		if took := last.Sub(start); err == nil || j.now.fates[1] != "doubt" || took < 2*defaultTimeout || took > 5*time.Minute {
			t.Fatalf("got %v and %v after %s", err, j.now.fates, took)
		}
	})
}

func TestAbandonEndsAWaitButNoCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls, j := 0, newJournal()
		target := newTarget(t, connector.Env{}, job.Calls{}, Spec{Batch: 2}, func(r *Request) error {
			calls++
			time.Sleep(time.Second)
			r.Rows[0].Take("")
			return retry.After(time.Minute, errors.New("busy"))
		})
		start, d := time.Now(), target.Deliver(t.Context(), run.Chunk{}, j)
		batch := record.Batch{Width: 1, Records: []int64{1, 2, 3, 4}}
		for range 4 {
			batch.AddRow()[0] = record.IntValue(0)
		}
		err := d.Write(&batch)
		synctest.Wait()
		d.Abandon()
		if err != nil || calls != 1 || time.Since(start) != time.Second || fmt.Sprint(j.now) != "{map[1:written] map[]}" {
			t.Fatalf("got %v, %d calls and %v after %s", err, calls, j.now, time.Since(start))
		}
	})
}
