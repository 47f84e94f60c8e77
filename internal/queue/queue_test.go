// Package queue_test states what every run.Queue must do.
package queue_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"

	"tranche/internal/cloud/cloudtest"
	"tranche/internal/queue/memory"
	"tranche/internal/queue/sqs"
	"tranche/internal/run"
)

var steps = []run.Step{run.Split, run.Work, run.Combine}

// A starter returns a queue whose messages go to a handler until the test ends.
type starter func(t *testing.T, threads int, handle run.Handler) run.Queue

func serve(t *testing.T, loop func(context.Context)) {
	var running sync.WaitGroup
	running.Go(func() { loop(t.Context()) })
	t.Cleanup(running.Wait)
}

func inMemory(t *testing.T, threads int, handle run.Handler) run.Queue {
	queue := &memory.Queue{}
	for step, threads := range map[run.Step]int{run.Split: 1, run.Work: threads, run.Combine: 1} {
		serve(t, func(ctx context.Context) { queue.Serve(ctx, ctx, step, threads, handle) })
	}
	return queue
}

// onSQS polls with no limit of its own, so that only the message groups keep order and count.
func onSQS(server cloudtest.Server) starter {
	return func(t *testing.T, threads int, handle run.Handler) run.Queue {
		client := awssqs.NewFromConfig(server.Config())
		urls := map[run.Step]string{}
		for _, step := range steps {
			urls[step] = server.FIFO(t)
		}
		queue := sqs.New(client, urls, threads)
		for _, step := range steps {
			serve(t, cloudtest.Mapping{Client: client, URL: urls[step], BatchSize: 1, Concurrency: 100,
				Invoke: func(event events.SQSEvent) (events.SQSEventResponse, error) {
					return queue.Consume(t.Context(), urls[step], event.Records, handle), nil
				}}.Serve)
		}
		return queue
	}
}

func TestQueues(t *testing.T) {
	for name, start := range map[string]func(*testing.T) starter{
		"Memory":    func(*testing.T) starter { return inMemory },
		"SQSOnKumo": func(*testing.T) starter { return onSQS(cloudtest.Kumo()) },
		"SQSOnMoto": func(t *testing.T) starter { return onSQS(cloudtest.Moto(t)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			start := start(t)
			t.Run("AMessageThatIsHandedBackKeepsItsPlace", func(t *testing.T) { keepsItsPlace(t, start) })
			t.Run("WorkOfTwoRunsReachesTheThreadCountAndNeverPassesIt", func(t *testing.T) { keepsToThreads(t, start) })
		})
	}
}

func wait(t *testing.T, done <-chan struct{}, n int) {
	t.Helper()
	for i := range n {
		select {
		case <-done:
		case <-time.After(time.Minute):
			t.Fatalf("only %d of %d messages were handled", i, n)
		}
	}
}

func keepsItsPlace(t *testing.T, start starter) {
	const pause = 1200 * time.Millisecond
	var mu sync.Mutex
	seen, paused, done := map[run.Step][]int{}, map[run.Step]time.Time{}, make(chan struct{}, 100)
	queue := start(t, 1, func(_ context.Context, m run.Message) error {
		mu.Lock()
		defer mu.Unlock()
		again := slices.Contains(seen[m.Step], m.Number)
		seen[m.Step] = append(seen[m.Step], m.Number)
		switch {
		case m.Number == 2 && !again:
			paused[m.Step] = time.Now()
			return &run.Later{After: pause}
		case m.Number == 2 && time.Since(paused[m.Step]) < pause:
			t.Errorf("%s came back after %s", m.Step, time.Since(paused[m.Step]))
		case m.Number == 3 && !again:
			return errors.New("a test's doing")
		}
		done <- struct{}{}
		return nil
	})
	var messages []run.Message
	for n := range 12 {
		messages = append(messages, run.Message{Step: steps[n%3], Run: "r", Number: 1 + n/3})
	}
	if err := queue.Send(t.Context(), messages...); err != nil {
		t.Fatal(err)
	}
	wait(t, done, len(messages))
	for _, step := range steps {
		if want := []int{1, 2, 2, 3, 3, 4}; !slices.Equal(seen[step], want) {
			t.Errorf("%s saw %v, want %v", step, seen[step], want)
		}
	}
}

func keepsToThreads(t *testing.T, start starter) {
	const threads = 4
	var mu sync.Mutex
	var now, most int
	full, done := make(chan struct{}), make(chan struct{}, 100)
	filled := sync.OnceFunc(func() { time.AfterFunc(300*time.Millisecond, func() { close(full) }) })
	queue := start(t, threads, func(ctx context.Context, _ run.Message) error {
		mu.Lock()
		now++
		if most = max(most, now); now == threads {
			filled()
		}
		mu.Unlock()
		select {
		case <-full:
		case <-ctx.Done():
		}
		mu.Lock()
		defer mu.Unlock()
		now--
		done <- struct{}{}
		return nil
	})
	var messages []run.Message
	for n := range 24 { // with lanes as if the job had once had more threads
		messages = append(messages, run.Message{Step: run.Work, Run: []run.ID{"a", "b"}[n%2], Number: 1 + n/2, Lane: n / 2})
	}
	if err := queue.Send(t.Context(), messages...); err != nil {
		t.Fatal(err)
	}
	wait(t, done, len(messages))
	if most != threads {
		t.Errorf("%d ran at once, want %d", most, threads)
	}
}
