package main

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"tranche/infra"
	"tranche/internal/cloud/cloudtest"
	"tranche/internal/run"
	"tranche/localstack/standin"
)

// firsts remembers what has happened once.
type firsts struct{ seen sync.Map }

func (f *firsts) is(what string) bool { _, seen := f.seen.LoadOrStore(what, true); return !seen }

func (f *firsts) want(t *testing.T, all ...string) {
	t.Helper()
	for _, what := range all {
		if _, ok := f.seen.Load(what); !ok {
			t.Errorf("%s never happened", what)
		}
	}
}

func TestRepeatedMessagesChangeNothing(t *testing.T) {
	runOrders(newSite(t, standin.Options{
		Env: []string{smallManifests}, Timeout: 10 * time.Second,
		Edit: func(stack infra.Resolved) {
			delete(stack.Resources["Chunkworker"].Properties, "ReservedConcurrentExecutions")
		},
		OnInvoke: func(_ string, _ []byte, invoke func() ([]byte, error)) ([]byte, error) {
			var twin sync.WaitGroup
			twin.Go(func() { _, _ = invoke() })
			_, _ = invoke()
			twin.Wait()
			return invoke()
		},
	}))
}

func TestKilledFunctionsChangeNothing(t *testing.T) {
	var s *site
	var killed firsts
	moments := map[string][]string{ // just after S3 has stored such a key
		"splitter": {"manifests/00000003"}, "chunkworker": {"scratch/", "checkpoints/00000007"}, "combiner": {"combine.json", "/out.csv"},
	}
	s = newSite(t, standin.Options{
		Env: []string{smallManifests}, Timeout: 3 * time.Second,
		OnCall: func(function string, w http.ResponseWriter, r *http.Request, next http.Handler) {
			for _, key := range moments[function] {
				if r.Method != http.MethodGet && !r.URL.Query().Has("uploads") && !r.URL.Query().Has("partNumber") && strings.Contains(r.URL.Path, key) && killed.is(key) {
					w = httptest.NewRecorder()
					defer s.account.Stack("orders").Kill(function)
				}
			}
			next.ServeHTTP(w, r)
		},
	})
	runOrders(s)
	for _, keys := range moments {
		killed.want(t, keys...)
	}
}

func TestShortDeadlinesChangeNothing(t *testing.T) {
	var slowed, handedBack firsts
	s := newSite(t, standin.Options{
		Env: []string{smallManifests}, Timeout: 2 * time.Second,
		OnCall: func(function string, w http.ResponseWriter, r *http.Request, next http.Handler) {
			switch reads := r.Method == http.MethodGet; {
			case strings.HasSuffix(r.Header.Get("X-Amz-Target"), "ChangeMessageVisibility"):
				handedBack.is("a hand-back")
			case reads && strings.HasSuffix(r.URL.Path, "/orders.csv") && slowed.is(function+r.Header.Get("Range")):
				time.Sleep(1350 * time.Millisecond) // until it should pause
			case reads && strings.Contains(r.URL.Path, "/scratch/") && slowed.is(function):
				time.Sleep(2100 * time.Millisecond) // until it is stopped
			}
			next.ServeHTTP(w, r)
		},
	})
	runOrders(s)
	handedBack.want(t, "a hand-back")
	slowed.want(t, "combiner")
}

func TestS3sRacesSlowDownsAndLostRepliesChangeNothing(t *testing.T) {
	var faults firsts
	var calls atomic.Uint64
	s := newSite(t, standin.Options{
		Env: []string{smallManifests},
		OnCall: func(_ string, w http.ResponseWriter, r *http.Request, next http.Handler) {
			conditional := r.Method == http.MethodPut && r.Header.Get("If-Match")+r.Header.Get("If-None-Match") != ""
			completes := r.Method == http.MethodPost && r.URL.Query().Has("uploadId")
			switch roll := rand.New(rand.NewPCG(1, calls.Add(1))).IntN(11); {
			case completes && faults.is("409 on completing"):
				cloudtest.Refuse(w, r, http.StatusConflict, "ConditionalRequestConflict")
			case roll < 2 && conditional:
				faults.is("409")
				cloudtest.Refuse(w, r, http.StatusConflict, "ConditionalRequestConflict")
			case roll == 2 && r.URL.Path != "/":
				faults.is("503")
				cloudtest.Refuse(w, r, http.StatusServiceUnavailable, "SlowDown")
			case roll == 3:
				faults.is("a lost reply")
				cloudtest.LoseReply(r, next)
			default:
				next.ServeHTTP(w, r)
			}
		},
	})
	runOrders(s)
	faults.want(t, "409", "409 on completing", "503", "a lost reply")
}

func TestAChunkThatAlwaysFailsEndsTheRunAndResumeFinishesIt(t *testing.T) {
	var fixed atomic.Bool
	var mu sync.Mutex
	var got []string
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := string(readBody(r))
		if strings.Contains(body, `"5"`) && !fixed.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		got = append(got, body)
	}))
	t.Cleanup(service.Close)
	s := newSite(t, standin.Options{})
	s.put("in.csv", numbers(8))
	s.deploy("source: {file: s3://BUCKET/in.csv}\nchunking: {size: 2}\ntargets:\n  out: {file: s3://BUCKET/out.csv}\n" +
		"  api: {rest: '" + service.URL + "', idempotent: true, retries: 2, backoff: 1ms}\n")
	failed := s.report(1, "run")
	if api := failed.Targets["api"]; failed.State != run.Failed || api.Written != 4 || len(failed.FailedChunks) != 1 || failed.FailedChunks[0].Chunk != 3 {
		t.Errorf("the report is %+v", failed)
	}
	s.contains(failed.Error, "503")
	fixed.Store(true)
	s.report(0, "resume")
	mu.Lock()
	defer mu.Unlock()
	sent := strings.Join(strings.FieldsFunc(strings.Join(got, ""), func(r rune) bool { return r < '0' || r > '9' }), "")
	if sent != "12345678" || s.get("out.csv") != numbers(8) {
		t.Errorf("the service got %s, and the file is %q", got, s.get("out.csv"))
	}
}

func TestAWorkerThatAlwaysDiesEndsTheRunAndResumeFinishesIt(t *testing.T) {
	var s *site
	var fixed atomic.Bool
	s = newSite(t, standin.Options{
		Edit: func(stack infra.Resolved) {
			stack.Resources["Chunkworker"].Properties["Timeout"], stack.Resources["WorkQueue"].Properties["VisibilityTimeout"] = "2", "2"
		},
		OnCall: func(function string, w http.ResponseWriter, r *http.Request, next http.Handler) {
			if function == "chunkworker" && strings.HasSuffix(r.URL.Path, "/in.csv") && !fixed.Load() {
				s.account.Stack("orders").Kill(function)
			}
			next.ServeHTTP(w, r)
		},
	})
	s.put("in.csv", numbers(3))
	s.deploy(copyJob)
	s.contains(s.report(1, "run").Error, "got no further in 6 attempts", "memory runs out")
	fixed.Store(true)
	if s.report(0, "resume"); s.get("out.csv") != numbers(3) {
		t.Errorf("the output is %q", s.get("out.csv"))
	}
}

func TestADeadLetterFailsItsRun(t *testing.T) {
	s := newSite(t, standin.Options{
		Edit: func(stack infra.Resolved) {
			queue := stack.Resources["WorkQueue"]
			queue.Properties["VisibilityTimeout"], queue.Get("RedrivePolicy").(map[string]any)["maxReceiveCount"] = "1", "2"
		},
		OnInvoke: func(function string, _ []byte, invoke func() ([]byte, error)) ([]byte, error) {
			if function == "chunkworker" {
				return nil, errors.New("it cannot start")
			}
			return invoke()
		},
	})
	s.put("in.csv", numbers(3))
	s.deploy(copyJob)
	s.contains(s.report(1, "run").Error, "the work step never finished message 1")
}
