package simulation

import (
	"context"
	"errors"
	"fmt"
	"time"

	"tranche/internal/combine"
	"tranche/internal/run"
	"tranche/internal/split"
	"tranche/internal/work"
)

const (
	dedupWindow  = 5 * time.Minute
	mostReceives = 1000
)

var handlers = map[run.Step]func(*run.Env) run.Handler{run.Split: split.Handler, run.Work: work.Handler, run.Combine: combine.Handler}

// lanes is a FIFO queue with message groups. Functions share one; a local process has its own.
type lanes struct {
	waiting map[string][]run.Message
	sent    map[run.Message]time.Time
	// owner is the local process that handles every message, or nil.
	owner *instance
}

func newLanes() *lanes {
	return &lanes{waiting: map[string][]run.Message{}, sent: map[run.Message]time.Time{}}
}

// instance is the product's code within one process.
type instance struct {
	*process
	env   *run.Env
	lanes *lanes
	loader
}

func (w *world) newInstance(ctx context.Context, queue *lanes) *instance {
	in := &instance{process: &process{world: w}, lanes: queue}
	in.ctx, in.kill = context.WithCancel(ctx)
	in.loader = loader{process: in.process, busy: make(chan struct{}, 1)}
	in.env = &run.Env{Store: store{in.process}, Queue: in, Loader: &in.loader, Redact: func(s string) string { return s },
		Resident: w.resident, ManifestBytes: w.manifestBytes, CheckpointEvery: w.checkpointEvery, OnEnd: w.sawEnd}
	if w.resident {
		in.env.Alive = w.alive
	}
	return in
}

func (in *instance) Send(_ context.Context, messages ...run.Message) error {
	for _, m := range messages {
		op := operation{name: fmt.Sprint("send ", m), longest: 20 * time.Millisecond}
		if err := in.do(op, func() error { in.enqueue(in.lanes, m); return nil }); err != nil {
			return passing(err)
		}
	}
	return nil
}

// enqueue needs the world's lock.
func (w *world) enqueue(q *lanes, m run.Message) {
	if at, seen := q.sent[m]; seen && q.owner == nil && time.Since(at) < dedupWindow {
		return
	}
	q.sent[m] = time.Now()
	group := fmt.Sprint(m.Step, m.Run)
	if m.Step == run.Work {
		group = fmt.Sprint("lane", m.Lane)
	}
	if q.waiting[group] = append(q.waiting[group], m); len(q.waiting[group]) == 1 {
		w.after(0, func() { w.drain(q, group) })
	}
}

func (w *world) drain(q *lanes, group string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(q.waiting[group]) > 0 {
		m := q.waiting[group][0]
		w.mu.Unlock()
		w.deliver(q, m)
		w.mu.Lock()
		q.waiting[group] = q.waiting[group][1:]
	}
}

// deliver brings a message until it is done, and maybe once more, at the same time or much later.
func (w *world) deliver(q *lanes, m run.Message) {
	for receives := 1; w.ctx.Err() == nil; receives++ {
		if receives > mostReceives && q.owner == nil {
			w.violation(7, "%+v became a dead letter", m)
			return
		}
		name := fmt.Sprint("receive ", m)
		r := w.dice.roll(name)
		if q.owner == nil && w.dice.strikes(repeats, r, 10, "second copy of "+name) {
			w.after(upTo(r, []time.Duration{50 * time.Millisecond, time.Second, 10 * time.Minute}[r.IntN(3)]), func() { w.invoke(q, m) })
		}
		if q.owner == nil && w.dice.strikes(lateMessages, r, 5, "late "+name) {
			w.sleep(upTo(r, time.Minute))
		}
		pause, done := w.invoke(q, m)
		if done && (q.owner != nil || !w.dice.strikes(repeats, r, 5, "lost delete of "+name)) {
			return
		}
		w.sleep(pause)
	}
}

// invoke handles a message once, and says when it should come again.
func (w *world) invoke(q *lanes, m run.Message) (pause time.Duration, done bool) {
	in, visible := q.owner, time.Now().Add(w.timeout+time.Second)
	if in == nil {
		ctx, cancel := context.WithTimeout(w.ctx, w.timeout)
		defer cancel()
		in = w.newInstance(ctx, q)
		defer in.kill()
	}
	err := handlers[m.Step](in.env)(in.ctx, m)
	w.dice.trace("%+v: %v", m, err)
	later, isLater := errors.AsType[*run.Later](err)
	switch {
	case in.ctx.Err() != nil:
		return time.Until(visible), q.owner != nil
	case isLater:
		return later.After + time.Millisecond, false
	case err != nil && !run.IsTransient(err) && q.owner != nil:
		in.kill() // as the local runner stops when it cannot even record a failure
	}
	return time.Second, err == nil
}

func (w *world) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-w.ctx.Done():
	}
}

// after does something in the background, unless the world ends first.
func (w *world) after(d time.Duration, do func()) {
	w.background.Go(func() {
		if w.sleep(d); w.ctx.Err() == nil {
			do()
		}
	})
}

func (w *world) alive(id run.ID) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.owners[id] != nil && w.owners[id].ctx.Err() == nil
}
