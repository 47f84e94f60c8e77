package rest_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	. "tranche/internal/connector/servicetest"
)

func accept(http.ResponseWriter, Call) {}

func at(s *Server, settings string) string {
	return fmt.Sprintf("rest: %q, backoff: 2ms, %s", s.URL+"/orders", settings)
}

func sent(s *Server) (calls []string) {
	for _, call := range s.Calls() {
		calls = append(calls, strings.Join(call.IDs(), " "))
	}
	return calls
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

func TestBatchesAreFullAndStayWithinChunks(t *testing.T) {
	t.Parallel()
	s := Serve(t, accept)
	Load(t, Numbers(11), at(s, "batch: 3"), "chunking: {size: 7}").Run().Succeeds(11, 0)
	same(t, sent(s), []string{"1 2 3", "4 5 6", "7", "8 9 10", "11"})
}

func TestRequestsAreShapedByTheSettings(t *testing.T) {
	t.Parallel()
	const input = "id,note\na/b ?&,<x>\n"
	for settings, want := range map[string]string{
		`/o", batch: 5`:                                `POST /o application/json [{"id":"a/b ?&","note":"<x>"}]`,
		`/o", batch: 5, format: jsonl`:                 `POST /o application/x-ndjson {"id":"a/b ?&","note":"<x>"}`,
		`/o", batch: 5, node: /d/rows, head: {v: 1}`:   `POST /o application/json {"v":1,"d":{"rows":[{"id":"a/b ?&","note":"<x>"}]}}`,
		`/o", single: true, node: /order`:              `POST /o application/json {"order":{"id":"a/b ?&","note":"<x>"}}`,
		`/o/{id}?n={note}", method: PUT`:               `PUT /o/a%2Fb%20%3F%26?n=%3Cx%3E application/json {"id":"a/b ?&","note":"<x>"}`,
		`/o/{id}", method: DELETE`:                     `DELETE /o/a%2Fb%20%3F%26  `,
		`/o", batch: 5, format: xml, node: /all/order`: `POST /o application/xml; charset=utf-8 <?xml version="1.0" encoding="UTF-8"?><all><order><id>a/b ?&amp;</id><note>&lt;x&gt;</note></order></all>`,
	} {
		s := Serve(t, accept)
		Load(t, input, `rest: "`+s.URL+settings).Run().Succeeds(1, 0)
		call := s.Calls()[0]
		same(t, strings.Join([]string{call.Method, call.RequestURI, call.Header.Get("Content-Type"), strings.ReplaceAll(call.Text, "\n", "")}, " "), want)
		same(t, call.Header.Get("Idempotency-Key"), "")
	}
}

func TestAValueThatWouldChangeTheAddressIsRejected(t *testing.T) {
	t.Parallel()
	s := Serve(t, func(w http.ResponseWriter, c Call) {
		if c.URL.Path == "/o/gone" {
			Answer(w, 404, "no such order")
		}
	})
	j := Load(t, "id,v\n..,a\n,b\ngone,c\n4,d\n", `rest: "`+s.URL+`/o/{id}", method: PUT`, AllRejects)
	j.Run().Succeeds(1, 3)
	j.Rejected(`1: cannot be ".."`, `2: cannot be ""`, "3: no such order")
	same(t, len(s.Calls()), 2)
}

func TestMistakesInTheJobStopItBeforeAnyCall(t *testing.T) {
	t.Parallel()
	s := Serve(t, accept)
	for settings, phrase := range map[string]string{
		"method: POST":                             "with batch or chunking.size",
		"batch: 2, key: [idd]":                     `did you mean "id"`,
		"batch: 2, single: true":                   "at most 1 a call",
		"batch: 2, results: ids.csv":               "needs reply.id",
		"batch: 2, headers: {Idempotency-Key: x}":  "idempotent: true",
		"batch: 2, auth: {bearer: x, username: y}": "only one of",
		"batch: 2, format: xml, node: /order":      "name a wrapper",
		`batch: 2, headers: {X-A: "a\nb"}`:         "one line",
	} {
		Load(t, Numbers(1), at(s, settings)).Run().Fails(2, phrase)
	}
	same(t, len(s.Calls()), 0)
}

func TestRetryAfterIsSatOut(t *testing.T) {
	t.Parallel()
	for name, stated := range map[string]func() string{
		"seconds": func() string { return "2" },
		"date":    func() string { return time.Now().Add(3 * time.Second).UTC().Format(http.TimeFormat) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := Serve(t, func(w http.ResponseWriter, c Call) {
				if c.Number == 1 {
					w.Header().Set("Retry-After", stated())
					w.WriteHeader(http.StatusTooManyRequests)
				}
			})
			Load(t, Numbers(1), at(s, "batch: 1")).Run().Succeeds(1, 0)
			if calls := s.Calls(); len(calls) != 2 || calls[1].At.Sub(calls[0].At) < 2*time.Second {
				t.Fatalf("got %d calls, the last %s after the first", len(calls), calls[len(calls)-1].At.Sub(calls[0].At))
			}
		})
	}
}

func TestAWaitOfHoursStopsTheRunToBeResumed(t *testing.T) {
	t.Parallel()
	s := Serve(t, func(w http.ResponseWriter, c Call) {
		if c.Number == 2 {
			w.Header().Set("Retry-After", "7200")
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	j := Load(t, Numbers(3), at(s, "batch: 1"))
	j.Run().Fails(1, "wait of 2h0m0s").Counts(1, 0, 2)
	j.Resume().Succeeds(3, 0)
	same(t, sent(s), []string{"1", "2", "2", "3"})
}

func TestRefusedRecordsAreFoundAndRetriedWhereTheyAreLacking(t *testing.T) {
	t.Parallel()
	var taken []string
	strict := Serve(t, func(w http.ResponseWriter, c Call) {
		if slices.Contains(c.IDs(), "3") || slices.Contains(c.IDs(), "8") {
			Answer(w, 422, `{"error": "unknown customer"}`)
		} else {
			taken = append(taken, c.IDs()...)
		}
	})
	lenient := Serve(t, accept)
	j := Load(t, Numbers(8), at(strict, "batch: 8"), "  other: {"+at(lenient, "batch: 8")+"}", AllRejects)
	j.Run().Succeeds(6, 2)
	j.Rejected(`3: 422 Unprocessable Entity: {"error": "unknown customer"}`, "8: unknown customer")
	rejects, _, _ := j.Do("rejects")
	j.Write("fixed.jsonl", strings.NewReplacer(`"id":"3"`, `"id":"30"`, `"id":"8"`, `"id":"80"`).Replace(rejects))
	j.Report("retry", "--from", "fixed.jsonl").Succeeds(2, 0)
	strict.Calls()
	same(t, taken, strings.Fields("1 2 4 5 6 7 30 80"))
	same(t, len(lenient.Calls()), 1)
}

func TestABodyThatIsTooLargeIsHalved(t *testing.T) {
	t.Parallel()
	s := Serve(t, func(w http.ResponseWriter, c Call) {
		if len(c.IDs()) > 2 {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		}
	})
	Load(t, Numbers(4), at(s, "batch: 4")).Run().Succeeds(4, 0)
	same(t, sent(s), []string{"1 2 3 4", "1 2", "3 4"})
}

func TestStopsEarlyWhenEverythingIsRefused(t *testing.T) {
	t.Parallel()
	s := Serve(t, func(w http.ResponseWriter, _ Call) { Answer(w, 400, "expected an object") })
	Load(t, Numbers(5000), at(s, "batch: 500"), `errors: {max_rejects: "1%"}`).Run().Fails(1, "refused the first 100 records", "expected an object")
	if calls := len(s.Calls()); calls > 220 {
		t.Fatalf("made %d calls", calls)
	}
}

func TestResultsInsideASuccessAreRead(t *testing.T) {
	t.Parallel()
	for settings, answer := range map[string]string{
		"node: /results, ok: ok, error: /error/text": `{"results":[{"ok":true},{"ok":false,"error":{"text":"too late"}},{"ok":true}]}`,
		"error: errors":                          `[{"errors":[]},{"errors":["too late"]},{}]`,
		"ok: status":                             `[{"status":201},{"status":400,"why":"too late"},{"status":200}]`,
		"node: /failed, index: at, error: cause": `{"failed":[{"at":1,"cause":"too late"}]}`,
		"node: /all/r, ok: '@ok'":                `<all><r ok="true"/><r ok="false"><why>too late</why></r><r ok="1"/></all>`,
	} {
		s := Serve(t, func(w http.ResponseWriter, _ Call) { Answer(w, 207, answer) })
		j := Load(t, Numbers(3), at(s, "batch: 3, reply: {"+settings+"}"), AllRejects)
		j.Run().Succeeds(2, 1)
		j.Rejected("2: too late")
	}
}

func TestAnAnswerThatSaysTooLittleLeavesRecordsInDoubt(t *testing.T) {
	t.Parallel()
	for phrase, c := range map[string]struct {
		settings string
		status   int
		answer   string
	}{
		"set reply.ok":        {"", 207, `[]`},
		"1 results":           {"reply: {ok: ok}", 200, `[{"ok":true}]`},
		"nothing at reply.ok": {"reply: {ok: okay}", 200, `[{"ok":true},{"ok":true}]`},
		"cannot be read":      {"reply: {ok: ok}", 200, `done`},
		"502 Bad Gateway":     {"", 502, ``},
	} {
		s := Serve(t, func(w http.ResponseWriter, _ Call) { Answer(w, c.status, c.answer) })
		Load(t, Numbers(3), at(s, "batch: 2, "+c.settings)).Run().Fails(1, phrase).Counts(0, 2, 1)
		same(t, len(s.Calls()), 1)
	}
}

func TestDoubtsAreSettledAsTheUserSays(t *testing.T) {
	t.Parallel()
	for decision, want := range map[string][]string{"resend": {"1 2", "3 4", "3 4", "5"}, "skip": {"1 2", "3 4", "5"}} {
		s := Serve(t, func(_ http.ResponseWriter, c Call) {
			if c.Number == 2 {
				<-c.Context().Done()
			}
		})
		j := Load(t, Numbers(5), at(s, "batch: 2, timeout: 1s"))
		j.Run().Fails(1, "timeout of 1s", "--in-doubt").Counts(2, 2, 1)
		j.Rejected("3: timeout", "4: timeout")
		if result := j.Resume("--in-doubt", decision); result.Exit != 0 {
			t.Fatal(result.Messages)
		}
		same(t, sent(s), want)
	}
}

func TestKeepGoingResumesOnlyWhatOneTargetLacksAndResultsAreWhole(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	flaky := Serve(t, func(w http.ResponseWriter, c Call) {
		if ids := c.IDs(); ids[0] == "3" && !mended.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			Answer(w, 201, fmt.Sprintf(`[{"no":"n%s"},{"no":"n%s"}]`, ids[0], ids[1]))
		}
	})
	steady := Serve(t, accept)
	j := Load(t, Numbers(6), at(flaky, "retries: 1, key: [id], reply: {id: 'no'}, results: ids.csv"),
		"  other: {"+at(steady, "")+"}", "chunking: {size: 2}", "errors: {keep_going: true}")
	j.Run().Fails(1, "503").Counts(4, 0, 2)
	mended.Store(true)
	j.Resume().Succeeds(6, 0)
	same(t, sent(flaky), []string{"1 2", "3 4", "3 4", "5 6", "3 4"})
	same(t, sent(steady), []string{"1 2", "3 4", "5 6"})
	same(t, slices.Sorted(strings.Lines(j.File("ids.csv"))), []string{"1,n1\n", "2,n2\n", "3,n3\n", "4,n4\n", "5,n5\n", "6,n6\n", "id,service_id\n"})
}

func TestAChunkGoesToAllTargetsAtOnceWithinTheThreads(t *testing.T) {
	t.Parallel()
	met := make(chan struct{})
	meet := func(_ http.ResponseWriter, c Call) { time.Sleep(5 * time.Millisecond) }
	first := Serve(t, func(w http.ResponseWriter, c Call) {
		select {
		case <-met:
			meet(w, c)
		case <-time.After(20 * time.Second):
			w.WriteHeader(http.StatusForbidden)
		}
	})
	second := Serve(t, func(w http.ResponseWriter, c Call) {
		if meet(w, c); c.Number == 1 {
			close(met)
		}
	})
	Load(t, Numbers(600), at(first, "batch: 10"), "  other: {"+at(second, "batch: 10")+"}", "chunking: {size: 50, threads: 3}").Run().Succeeds(600, 0)
	if first.Peak() > 3 || second.Peak() > 3 {
		t.Fatalf("%d and %d calls were open at once", first.Peak(), second.Peak())
	}
	same(t, []int{len(first.Calls()), len(second.Calls())}, []int{60, 60})
}

func TestARepeatedKeyEndsWithItsLastValue(t *testing.T) {
	t.Parallel()
	var last atomic.Value
	s := Serve(t, func(_ http.ResponseWriter, c Call) {
		if strings.Contains(c.Text, "old") {
			time.Sleep(200 * time.Millisecond)
		}
		if c.URL.Path == "/o/7" {
			last.Store(c.Text)
		}
	})
	Load(t, "id,v\n7,old\n8,x\n7,new\n", `rest: "`+s.URL+`/o/{id}", method: PUT`, "chunking: {size: 1, threads: 3}").Run().Succeeds(3, 0)
	same(t, last.Load(), `{"id":"7","v":"new"}`+"\n")
}

func TestAnEmptySourceMakesNoCall(t *testing.T) {
	t.Parallel()
	s := Serve(t, accept)
	for _, input := range []string{"", "id\n"} {
		Load(t, input, `rest: "`+s.URL+`/o/{id}", key: [id], reply: {id: id}, results: ids.csv`).Run().Succeeds(0, 0)
	}
	same(t, len(s.Calls()), 0)
}
