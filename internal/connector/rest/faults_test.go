package rest_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	. "tranche/internal/connector/servicetest"
)

// unreliable is a service that throttles, resets and dawdles, refuses some ids, and calls for kills.
type unreliable struct {
	honoursKeys bool
	kill        chan struct{}

	mu      sync.Mutex
	random  *rand.Rand
	keys    map[string]bool
	applied map[string]int
}

func newUnreliable(seed uint64, honoursKeys bool) *unreliable {
	return &unreliable{honoursKeys: honoursKeys, kill: make(chan struct{}), random: rand.New(rand.NewPCG(seed, 0)), keys: map[string]bool{}, applied: map[string]int{}}
}

func isBad(id string) bool { n, _ := strconv.Atoi(id); return n%97 == 0 }

func (u *unreliable) handle(w http.ResponseWriter, c Call) {
	u.mu.Lock()
	luck, key, bad := u.random.IntN(100), c.Header.Get("Idempotency-Key"), slices.ContainsFunc(c.IDs(), isBad)
	if luck >= 12 && !bad && (!u.honoursKeys || !u.keys[key]) {
		u.keys[key] = true
		for _, id := range c.IDs() {
			u.applied[id]++
		}
	}
	u.mu.Unlock()
	switch {
	case luck < 5:
		w.WriteHeader(http.StatusTooManyRequests)
	case luck < 10:
		w.WriteHeader(http.StatusServiceUnavailable)
	case luck < 14: // before or after the write
		Reset()
	case luck < 15:
		<-c.Context().Done()
	case luck < 19:
		select {
		case u.kill <- struct{}{}:
			<-c.Context().Done()
		default:
		}
		fallthrough
	default:
		if bad {
			Answer(w, 422, "bad id")
		}
	}
}

func (u *unreliable) times(id int) int {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.applied[strconv.Itoa(id)]
}

const records = 1000

func (u *unreliable) job(t *testing.T, settings string) *Job {
	return Load(t, Numbers(records), at(Serve(t, u.handle), "batch: 10, timeout: 500ms, retries: 20, "+settings),
		"chunking: {size: 45, threads: 4}", "errors: {max_rejects: all, keep_going: true}")
}

func TestAServiceThatHonoursKeysGetsEveryRecordOnce(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			u := newUnreliable(seed, true)
			j, kills := u.job(t, "idempotent: true"), 0
			for command := "run"; kills < 8 && j.KillOn(u.kill, command); command = "resume" {
				kills++
			}
			j.Resume().Succeeds(records-records/97, records/97)
			for id := 1; id <= records; id++ {
				if want := min(id%97, 1); u.times(id) != want || kills == 0 {
					t.Fatalf("after %d kills, record %d was applied %d times", kills, id, u.times(id))
				}
			}
		})
	}
}

func TestAServiceWithoutKeysGetsNoRecordTwiceAndDoubtsAreListed(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			u := newUnreliable(seed, false)
			j := u.job(t, "")
			for command, kills := "run", 0; kills < 4; command, kills = "resume", kills+1 {
				j.KillOn(u.kill, command)
			}
			result := j.Resume()
			for tries := 0; result.Pending() > 0 && tries < 50; tries++ {
				result = j.Resume()
			}
			counts := result.Fails(1, "in doubt").Targets["t"]
			listed, doubts := map[int]bool{}, int64(0)
			for _, reject := range j.Rejects() {
				if listed[int(reject.Position.Record)] = true; reject.InDoubt {
					doubts++
				}
			}
			if doubts != counts.InDoubt || counts.Written != int64(records-len(listed)) {
				t.Fatalf("%d records are listed, %d in doubt, and the counts are %+v", len(listed), doubts, counts)
			}
			for id := 1; id <= records; id++ {
				if u.times(id) > 1 || u.times(id) == 0 && !listed[id] {
					t.Fatalf("record %d was applied %d times", id, u.times(id))
				}
			}
		})
	}
}

func TestAKeyedRunKeepsItsBatchSize(t *testing.T) {
	t.Parallel()
	kill := make(chan struct{})
	s := Serve(t, func(_ http.ResponseWriter, c Call) {
		if c.Number == 1 {
			close(kill)
			<-c.Context().Done()
		}
	})
	j := Load(t, Numbers(4), at(s, "batch: 4, idempotency_header: X-Request-Id"))
	j.KillOn(kill, "run")
	j.Edit("batch: 4", "batch: 2")
	j.Resume().Fails(1, "began with batch 4")
	j.Edit("batch: 2", "batch: 4")
	j.Resume().Succeeds(4, 0)
	j.Run().Succeeds(4, 0)
	var keys []string
	for _, call := range s.Calls() {
		keys = append(keys, call.Header.Get("X-Request-Id"))
	}
	if len(keys) != 3 || keys[0] != keys[1] || keys[1] == keys[2] {
		t.Fatalf("want one key for the run and its resume, and another for the next run; got %q", keys)
	}
}

func TestAConflictWithAKeyIsNeverHalvedUnasked(t *testing.T) {
	t.Parallel()
	s := Serve(t, func(w http.ResponseWriter, c Call) {
		if strings.Contains(c.Text, `"2"`) {
			w.WriteHeader(http.StatusConflict)
		}
	})
	j := Load(t, Numbers(2), at(s, "batch: 2, idempotent: true, retries: 1"), AllRejects)
	j.Run().Fails(1, "reply.refusals").Counts(0, 0, 2)
	j.Edit("retries: 1", "reply: {refusals: [409]}")
	j.Resume().Succeeds(1, 1)
	same(t, sent(s), []string{"1 2", "1 2", "1 2", "1", "2"})
}

func TestRateHoldsForAllThreadsTogether(t *testing.T) {
	t.Parallel()
	s, start := Serve(t, accept), time.Now()
	Load(t, Numbers(21), at(s, "rate: 20"), "chunking: {size: 1, threads: 5}").Run().Succeeds(21, 0)
	if took := s.Calls()[20].At.Sub(start); took < time.Second {
		t.Fatalf("21 calls took %s", took)
	}
}
