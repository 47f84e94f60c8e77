package standin

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"sync"
	"time"
)

// A runtime hands invocations to one process.
type runtime interface {
	command(program string, env []string) *exec.Cmd
	invoke(ctx context.Context, payload []byte) ([]byte, error)
	stop(*os.Process)
}

// process is one execution environment.
type process struct {
	runtime runtime
	life    context.Context
	// end stops the process, waits for it, and returns what it has used.
	end func() Usage
}

func (a *Account) start(kind string, env []string) (*process, error) {
	r, err := newRuntime(a.options.Emulator)
	if err != nil {
		return nil, err
	}
	cmd := r.command(a.programs[kind], env)
	output, err := cmd.StdoutPipe()
	if cmd.Stderr = cmd.Stdout; err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	life, exited := context.WithCancel(context.Background())
	go func() {
		a.log.copy(output)
		_ = cmd.Wait()
		exited()
	}()
	return &process{r, life, sync.OnceValue(func() Usage {
		peak := peakBytes(cmd.Process.Pid)
		r.stop(cmd.Process)
		<-life.Done()
		return Usage{CPU: cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), PeakBytes: peak}
	})}, nil
}

func (p *process) alive() bool { return p.life.Err() == nil }

// invoke ends the process at the deadline, as Lambda does.
func (p *process) invoke(payload []byte, timeout time.Duration) ([]byte, error) {
	ctx, cancel := context.WithTimeout(p.life, timeout)
	defer cancel()
	result, err := p.runtime.invoke(ctx, payload)
	switch {
	case err == nil || ctx.Err() == nil:
		return result, err
	case p.alive():
		p.end()
		return nil, fmt.Errorf("the function timed out after %s", timeout)
	}
	return nil, errors.New("the function's process has ended")
}

var highWater = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// peakBytes asks a living process, since the figure of one that has ended includes its parent's peak.
func peakBytes(pid int) int64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if found := highWater.FindSubmatch(status); found != nil {
		kilobytes, _ := strconv.ParseInt(string(found[1]), 10, 64)
		return kilobytes << 10
	}
	return 0
}

// lines joins the output of many processes, and keeps each line whole.
type lines struct {
	mu  sync.Mutex
	out io.Writer
}

func (l *lines) print(line []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, _ = l.out.Write(line)
}

func (l *lines) copy(from io.Reader) {
	for reader := bufio.NewReader(from); ; {
		line, err := reader.ReadBytes('\n')
		if err != nil {
			return
		}
		l.print(line)
	}
}
