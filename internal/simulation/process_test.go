package simulation

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"regexp"
	"sync"
	"syscall"
	"time"

	"tranche/internal/run"
)

// fault is a kind of trouble. Each world has some kinds, so that one does not hide another.
type fault uint

const (
	crashes fault = 1 << iota
	outages
	lostReplies
	fullDisk
	repeats
	lateMessages
	deadlines
	cancels
	allFaults = 1<<iota - 1
)

// dice rolls by what is being decided and not by when, so that goroutines that run in another
// order still meet the same faults.
type dice struct {
	mu     sync.Mutex
	seed   uint64
	rolls  map[string]uint64
	kinds  fault
	oneIn  int
	budget int // faults left, so that every run can end
	trace  func(format string, args ...any)
}

var randomName = regexp.MustCompile(`(scratch|kept)/.*`)

func (d *dice) roll(what string) *rand.Rand {
	what = randomName.ReplaceAllString(what, "$1")
	hash := fnv.New64a()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.rolls[what]++
	fmt.Fprint(hash, what, d.rolls[what])
	return rand.New(rand.NewPCG(d.seed, hash.Sum64()))
}

func (d *dice) strikes(kind fault, r *rand.Rand, weight int, what string) bool {
	hit := r.IntN(d.oneIn) < weight
	d.mu.Lock()
	defer d.mu.Unlock()
	if !hit || d.kinds&kind == 0 || d.budget == 0 {
		return false
	}
	d.budget--
	d.trace("FAULT %s", what)
	return true
}

func upTo(r *rand.Rand, longest time.Duration) time.Duration {
	return time.Duration(1 + r.Int64N(int64(longest)))
}

// process is one invocation of a function, or one local command. Once it is dead, it can do nothing.
type process struct {
	*world
	ctx  context.Context
	kill context.CancelFunc
	// immune is for the operator's own tools.
	immune bool
}

var (
	errDead      = fmt.Errorf("the process is dead: %w", context.Canceled)
	errOutage    = errors.New("503 service unavailable")
	errLostReply = errors.New("connection reset")
)

// operation is one call to the world outside a process.
type operation struct {
	name    string
	longest time.Duration
	weight  int  // how much likelier than usual a fault is
	onDisk  bool // it needs space
	// mayLandLate: the request can take effect after its sender has died.
	mayLandLate bool
}

// do takes time, and may crash or fail before or after the effect.
func (p *process) do(op operation, effect func() error) error {
	apply := func() error {
		p.mu.Lock()
		defer p.mu.Unlock()
		return effect()
	}
	if p.immune {
		return apply()
	}
	r := p.dice.roll(op.name)
	strikes := func(kind fault, what string) bool {
		return p.dice.strikes(kind, r, max(op.weight, 1), what+" "+op.name)
	}
	if p.ctx.Err() != nil {
		return errDead
	}
	if op.mayLandLate && !p.resident && strikes(crashes, "crash during") {
		p.kill()
		p.after(upTo(r, op.longest), func() { _ = apply() })
		return errDead
	}
	if !p.wait(upTo(r, op.longest/2)) {
		return errDead
	}
	switch {
	case strikes(crashes, "crash before"):
		p.kill()
		return errDead
	case strikes(outages, "outage at"):
		return errOutage
	case op.onDisk && p.diskIsFull(strikes(fullDisk, "full disk at")):
		return syscall.ENOSPC
	}
	err := apply()
	switch {
	case strikes(crashes, "crash after"):
		p.kill()
	case strikes(lostReplies, "lost reply to"):
		err = errLostReply
	}
	if !p.wait(upTo(r, op.longest/2)) {
		return errDead
	}
	return err
}

func (p *process) wait(d time.Duration) (alive bool) {
	select {
	case <-time.After(d):
	case <-p.ctx.Done():
	}
	return p.ctx.Err() == nil
}

func (w *world) diskIsFull(fromNow bool) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if fromNow {
		w.fullUntil = time.Now().Add(3 * time.Second)
	}
	return time.Now().Before(w.fullUntil)
}

// passing marks the errors that a real store or queue marks.
func passing(err error) error {
	if errors.Is(err, errOutage) || errors.Is(err, errLostReply) {
		return run.Transient(err)
	}
	return err
}
