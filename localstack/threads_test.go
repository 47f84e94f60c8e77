package main

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"tranche/infra"
	"tranche/internal/run"
	"tranche/localstack/standin"
)

func TestWorkersReachTheThreadCountAndNeverPassIt(t *testing.T) {
	for _, c := range []struct{ threads, runs int }{{1, 1}, {1, 2}, {4, 1}, {4, 2}, {20, 1}, {20, 2}} {
		t.Run(fmt.Sprint(c.threads, " threads, ", c.runs, " runs"), func(t *testing.T) {
			var mu sync.Mutex
			var inFlight, peak, splits int
			count := func(change func()) (int, int) {
				mu.Lock()
				defer mu.Unlock()
				change()
				peak = max(peak, inFlight)
				return peak, splits
			}
			open := make(chan struct{})
			release := sync.OnceFunc(func() { close(open) })
			defer release()
			s := newSite(t, standin.Options{
				Env: []string{smallManifests},
				Edit: func(stack infra.Resolved) { // The lanes alone must hold, as where the quota allows no reservation.
					delete(stack.Resources["WorkMapping"].Properties, "ScalingConfig")
					delete(stack.Resources["Chunkworker"].Properties, "ReservedConcurrentExecutions")
				},
				OnInvoke: func(function string, payload []byte, invoke func() ([]byte, error)) ([]byte, error) {
					if function == "chunkworker" {
						count(func() { inFlight++ })
						defer count(func() { inFlight-- })
						<-open
					} else if function == "splitter" && strings.Contains(string(payload), "aws:sqs") {
						defer count(func() { splits++ })
					}
					return invoke()
				},
			})
			source := numbers(c.threads + 5)
			s.put("in.csv", source)
			s.deploy(fmt.Sprintf("source: {file: s3://BUCKET/in.csv}\ntargets: {out: {file: 's3://BUCKET/out/{run}.csv'}}\nchunking: {size: 1, threads: %d}\n", c.threads))
			for range c.runs {
				s.invoke("{}")
			}
			s.until("all work is queued, and every thread has some", func() bool {
				peak, splits := count(func() {})
				return peak >= c.threads && splits >= c.runs
			})
			time.Sleep(300 * time.Millisecond) // for a worker too many to start
			release()
			for _, r := range s.ended(c.runs) {
				if r.State != run.Succeeded || s.get("out/"+string(r.ID)+".csv") != source {
					t.Errorf("run %s %s: %s", r.ID, r.State, r.Error)
				}
			}
			if peak, _ := count(func() {}); peak != c.threads {
				t.Errorf("%d workers ran at once", peak)
			}
		})
	}
}
