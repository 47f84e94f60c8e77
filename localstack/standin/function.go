package standin

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"tranche/infra"
	"tranche/internal/testkit"
)

var buildFunctions = sync.OnceValues(func() (programs map[string]string, err error) {
	programs = map[string]string{}
	for _, name := range infra.Functions {
		if programs[name], err = testkit.Tool("tranche/functions/" + name); err != nil {
			return nil, fmt.Errorf("build the functions, which needs Go and a checkout: %w", err)
		}
	}
	return programs, nil
})

// Usage is what functions have used.
type Usage struct {
	Invocations int
	CPU         time.Duration
	// PeakBytes is the most memory that any one process has had. Only Linux tells.
	PeakBytes int64
}

func (u *Usage) add(more Usage) {
	u.Invocations, u.CPU, u.PeakBytes = u.Invocations+more.Invocations, u.CPU+more.CPU, max(u.PeakBytes, more.PeakBytes)
}

// function gives each invocation a process of its own, and keeps the process for the next.
type function struct {
	account  *Account
	kind     string // splitter, chunkworker or combiner
	env      []string
	timeout  time.Duration
	reserved int

	mu         sync.Mutex
	changed    sync.Cond
	idle, busy []*process
	closed     bool
	used       Usage
}

func (s *Stack) newFunction(kind string, resource infra.Resource) *function {
	a, name := s.account, resource.Text("FunctionName")
	f := &function{
		account: a, kind: kind, timeout: time.Duration(number(resource, "Timeout")) * time.Second, reserved: number(resource, "ReservedConcurrentExecutions"),
		env: append(a.Env(), "AWS_ACCESS_KEY_ID="+name, "AWS_REGION="+s.Region, "AWS_LAMBDA_FUNCTION_NAME="+name, "TMPDIR="+os.TempDir(),
			"AWS_LAMBDA_FUNCTION_MEMORY_SIZE="+resource.Text("MemorySize"), "AWS_LAMBDA_FUNCTION_TIMEOUT="+resource.Text("Timeout")),
	}
	variables, _ := resource.Get("Environment", "Variables").(map[string]any)
	for key := range variables {
		f.env = append(f.env, key+"="+s.actual(resource.Text("Environment", "Variables", key)))
	}
	f.env, f.changed.L = append(f.env, a.options.Env...), &f.mu
	return f
}

func (f *function) invoke(payload []byte) ([]byte, error) {
	invoke := func() ([]byte, error) {
		p, err := f.take()
		if err != nil {
			f.account.log.print(fmt.Appendf(nil, "The %s cannot be invoked: %v\n", f.kind, err))
			return nil, err
		}
		defer f.giveBack(p)
		return p.invoke(payload, f.timeout)
	}
	if around := f.account.options.OnInvoke; around != nil {
		return around(f.kind, payload, invoke)
	}
	return invoke()
}

func (f *function) take() (p *process, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.closed:
		return nil, errors.New("its stack is gone")
	case f.reserved > 0 && len(f.busy) >= f.reserved:
		return nil, errors.New("it is throttled, as all its reserved concurrency is in use")
	case len(f.idle) > 0:
		p, f.idle = f.idle[len(f.idle)-1], f.idle[:len(f.idle)-1]
	default:
		if p, err = f.account.start(f.kind, f.env); err != nil {
			return nil, err
		}
	}
	f.busy = append(f.busy, p)
	f.used.Invocations++
	return p, nil
}

func (f *function) giveBack(p *process) {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer f.changed.Broadcast()
	f.busy = slices.DeleteFunc(f.busy, func(other *process) bool { return other == p })
	if p.alive() {
		f.idle = append(f.idle, p)
	} else {
		f.used.add(p.end())
	}
}

func (f *function) kill() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range f.busy {
		p.end()
	}
	return len(f.busy)
}

func (f *function) recycle() (used Usage) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for len(f.busy) > 0 {
		f.changed.Wait()
	}
	for _, p := range f.idle {
		f.used.add(p.end())
	}
	used, f.used, f.idle = f.used, Usage{}, nil
	return used
}

func (f *function) close() {
	f.mu.Lock()
	f.closed = true
	f.mu.Unlock()
	f.kill()
	f.recycle()
}
