package standin

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

func newRuntime(emulatorPath string) (runtime, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	if emulatorPath != "" {
		defer listener.Close()
		second, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer second.Close()
		return emulator{emulatorPath, listener.Addr().String(), second.Addr().String()}, nil
	}
	api := &runtimeAPI{address: listener.Addr().String(), next: make(chan invocation), outcomes: make(chan outcome, 1)}
	api.server.Handler = api
	go func() { _ = api.server.Serve(listener) }()
	return api, nil
}

// runtimeAPI is the part of Lambda that a function's process asks for its next event, and tells its result.
type runtimeAPI struct {
	server   http.Server
	address  string
	next     chan invocation
	outcomes chan outcome
}

type invocation struct {
	payload  []byte
	deadline time.Time
}

type outcome struct {
	result []byte
	err    error
}

func (api *runtimeAPI) command(program string, env []string) *exec.Cmd {
	cmd := exec.Command(program)
	cmd.Env = append([]string{"AWS_LAMBDA_RUNTIME_API=" + api.address}, env...)
	return cmd
}

func (api *runtimeAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPost {
		body, err := io.ReadAll(r.Body)
		if strings.HasSuffix(r.URL.Path, "/error") {
			err = errors.New(string(body))
		}
		api.outcomes <- outcome{body, err}
		w.WriteHeader(http.StatusAccepted)
		return
	}
	select {
	case call := <-api.next:
		w.Header().Set("Lambda-Runtime-Aws-Request-Id", rand.Text())
		w.Header().Set("Lambda-Runtime-Deadline-Ms", strconv.FormatInt(call.deadline.UnixMilli(), 10))
		_, _ = w.Write(call.payload)
	case <-r.Context().Done():
	}
}

func (api *runtimeAPI) invoke(ctx context.Context, payload []byte) ([]byte, error) {
	deadline, _ := ctx.Deadline()
	for next := api.next; ; next = nil {
		select {
		case next <- invocation{payload, deadline}:
		case o := <-api.outcomes:
			return o.result, o.err
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (api *runtimeAPI) stop(process *os.Process) { _, _ = process.Kill(), api.server.Close() }

// emulator is AWS's own aws-lambda-rie. It must be given both addresses, or it listens on every interface.
type emulator struct{ path, address, runtimeAddress string }

func (e emulator) command(program string, env []string) *exec.Cmd {
	cmd := exec.Command(e.path, "--runtime-interface-emulator-address", e.address, "--runtime-api-address", e.runtimeAddress, "--log-level", "error", program)
	cmd.Env = env
	return cmd
}

func (e emulator) invoke(ctx context.Context, payload []byte) ([]byte, error) {
	for {
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+e.address+"/2015-03-31/functions/function/invocations", bytes.NewReader(payload))
		reply, err := http.DefaultClient.Do(request)
		if errors.Is(err, syscall.ECONNREFUSED) { // It is still starting.
			time.Sleep(10 * time.Millisecond)
			continue
		}
		if err != nil {
			return nil, err
		}
		result, err := io.ReadAll(reply.Body)
		if reply.Body.Close(); reply.StatusCode != http.StatusOK || bytes.HasPrefix(result, []byte(`{"errorMessage"`)) {
			err = fmt.Errorf("%s: %s", reply.Status, result)
		}
		return result, err
	}
}

// stop lets the emulator end its own child.
func (emulator) stop(process *os.Process) { _ = process.Signal(syscall.SIGTERM) }
