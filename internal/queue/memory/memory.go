// Package memory is a run.Queue between the goroutines of one process.
package memory

import (
	"context"
	"errors"
	"sync"
	"time"

	"tranche/internal/run"
)

// retryPause is the wait before a message whose step failed is delivered again.
const retryPause = 500 * time.Millisecond

// Queue holds each step's messages in order. The zero Queue is ready to use.
type Queue struct {
	mu      sync.Mutex
	waiting map[run.Step][]run.Message
	arrival chan struct{} // closed when a message arrives
}

var _ run.Queue = (*Queue)(nil)

// Send implements run.Queue.
func (q *Queue) Send(_ context.Context, messages ...run.Message) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.waiting == nil {
		q.waiting = map[run.Step][]run.Message{}
	}
	for _, m := range messages {
		q.waiting[m.Step] = append(q.waiting[m.Step], m)
	}
	if q.arrival != nil {
		close(q.arrival)
		q.arrival = nil
	}
	return nil
}

// Serve handles a step's messages on so many threads, until stop is done and the handlers,
// which run under ctx, have returned. A free thread takes the next message, whatever its lane.
func (q *Queue) Serve(ctx, stop context.Context, step run.Step, threads int, handle run.Handler) {
	var group sync.WaitGroup
	for range threads {
		group.Go(func() {
			for message, ok := q.next(stop, step); ok; message, ok = q.next(stop, step) {
				deliver(ctx, stop, message, handle)
			}
		})
	}
	group.Wait()
}

func (q *Queue) next(stop context.Context, step run.Step) (run.Message, bool) {
	for stop.Err() == nil {
		q.mu.Lock()
		if waiting := q.waiting[step]; len(waiting) > 0 {
			q.waiting[step] = waiting[1:]
			q.mu.Unlock()
			return waiting[0], true
		}
		if q.arrival == nil {
			q.arrival = make(chan struct{})
		}
		arrival := q.arrival
		q.mu.Unlock()
		select {
		case <-arrival:
		case <-stop.Done():
		}
	}
	return run.Message{}, false
}

// deliver keeps its thread until the message is done, so that the message keeps its place.
func deliver(ctx, stop context.Context, message run.Message, handle run.Handler) {
	for stop.Err() == nil {
		err := handle(ctx, message)
		if err == nil {
			return
		}
		pause := retryPause
		if later, ok := errors.AsType[*run.Later](err); ok {
			pause = later.After
		}
		select {
		case <-time.After(pause):
		case <-stop.Done():
		}
	}
}
