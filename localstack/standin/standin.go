// Package standin is an AWS account on loopback, for machines without Docker.
//
// S3, SQS, SNS and Secrets Manager are a server that others wrote. This package adds what joins them: it reads a stack's
// template, runs the three real function binaries as processes, feeds them from their queues, and passes on S3's events.
package standin

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"tranche/infra"
	"tranche/internal/app"
	"tranche/internal/cloud/cloudtest"
	"tranche/internal/job"
)

// Options are all optional.
type Options struct {
	// Port is on 127.0.0.1. Default: any that is free.
	Port int
	// ID is the account's number. Default: a new one, so that accounts in one process share no stack.
	ID string
	// Services answers for S3, SQS, SNS and Secrets Manager. Default: kumo.
	Services cloudtest.Server
	// Env is added to the functions' environment, which takes nothing from this process's.
	Env []string
	// Timeout replaces the functions' own. The message of one that is killed comes again a second after it.
	Timeout time.Duration
	// Log gets each line that a function prints.
	Log io.Writer
	// Emulator is the path of aws-lambda-rie, to run the functions under it.
	Emulator string
	// Edit changes a stack before it is made.
	Edit func(infra.Resolved)
	// OnCall sees each request of a function, and passes it to next or answers it.
	OnCall func(function string, w http.ResponseWriter, r *http.Request, next http.Handler)
	// OnInvoke sees each invocation, and calls invoke as often as it likes.
	OnInvoke func(function string, payload []byte, invoke func() ([]byte, error)) ([]byte, error)
}

// Account is a running stand-in. Its Env points `tranche --aws` at it, and its Config a client.
type Account struct {
	cloudtest.Server
	ID string

	options  Options
	programs map[string]string // by function
	services http.Handler
	front    *http.Server
	log      lines

	mu      sync.Mutex
	stacks  map[string]*Stack
	watched map[string]bool // the buckets that send their events
}

// Start builds the functions from this checkout, and starts an account with no stack.
func Start(options Options) (*Account, error) {
	programs, err := buildFunctions()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", options.Port))
	if err != nil {
		return nil, err
	}
	if options.Services.URL == "" {
		options.Services = cloudtest.Kumo()
	}
	a := &Account{
		URL: "http://" + listener.Addr().String(), ID: cmp.Or(options.ID, fmt.Sprintf("%012d", rand.Int64N(1e12))),
		options: options, programs: programs, services: options.Services.Handler(), log: lines{out: cmp.Or(options.Log, io.Discard)},
		stacks: map[string]*Stack{}, watched: map[string]bool{},
	}
	a.front = &http.Server{Handler: http.HandlerFunc(a.serve)}
	go func() { _ = a.front.Serve(listener) }()
	return a, nil
}

// Deploy creates or updates the stack of a job file. Unlike `tranche deploy`, it builds no zips, and it takes a job
// that reads the environment or names a local database.
func (a *Account) Deploy(ctx context.Context, jobFile string) (*Stack, error) {
	text, err := os.ReadFile(jobFile)
	if err != nil {
		return nil, err
	}
	j, err := job.Load(jobFile)
	if err != nil {
		return nil, err
	}
	place := a.place(infra.StackName(j.Name), cmp.Or(j.AWS.Region, cloudtest.Region))
	parameters := place.ParametersFor(j, text, app.Threads(j, false))
	s, err := a.apply(ctx, place, infra.Template, parameters)
	if err != nil {
		return nil, err
	}
	if bucket := parameters["TriggerBucket"]; bucket != "" {
		a.watch(bucket, true)
	}
	return s, a.Put(ctx, "s3://"+place.Bucket()+"/"+parameters["JobKey"], text)
}

// Stack returns the stack of the job with a name, or nil.
func (a *Account) Stack(jobName string) *Stack { return a.stack(infra.StackName(jobName)) }

func (a *Account) stack(name string) *Stack {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.stacks[name]
}

func (a *Account) allStacks() []*Stack {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Collect(maps.Values(a.stacks))
}

func (a *Account) place(name, region string) infra.Stack {
	return infra.Stack{Name: name, Partition: "aws", Account: a.ID, Region: region, Config: a.Config()}
}

// Stop ends every function, and stops listening.
func (a *Account) Stop() {
	for _, s := range a.allStacks() {
		a.remove(s)
	}
	_ = a.front.Close()
}
