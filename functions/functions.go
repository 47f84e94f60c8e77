// Package functions holds the three Lambda handlers: an event comes in, and a step is called.
package functions

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambdacontext"

	"tranche/internal/app"
	"tranche/internal/cloud"
	"tranche/internal/run"
)

// Function is one execution environment.
type Function struct {
	*app.AWS
	deadLetters string // the queue's URL
	topic       string
	log         io.Writer
}

// Open reads the settings that the stack puts in a function's environment, or ends the process.
func Open() *Function {
	slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, nil)))
	cfg, err := cloud.Config(context.Background())
	threads, _ := strconv.Atoi(os.Getenv("TRANCHE_THREADS"))
	if err != nil || threads < 1 {
		slog.Error("the function needs the environment that stack.yaml gives it", "error", err)
		os.Exit(1)
	}
	f := &Function{deadLetters: os.Getenv("TRANCHE_DEAD_QUEUE"), topic: os.Getenv("TRANCHE_NOTIFY"), log: os.Stdout}
	f.AWS = app.NewAWS(app.Deployment{
		Config: cfg, Bucket: os.Getenv("TRANCHE_BUCKET"), Job: os.Getenv("TRANCHE_JOB"), Threads: threads,
		Queues: map[run.Step]string{
			run.Split: os.Getenv("TRANCHE_SPLIT_QUEUE"), run.Work: os.Getenv("TRANCHE_WORK_QUEUE"), run.Combine: os.Getenv("TRANCHE_COMBINE_QUEUE"),
		},
	})
	f.OnChunk, f.OnEnd = f.logChunk, f.reportEnd
	if size, _ := strconv.ParseInt(os.Getenv("TRANCHE_MANIFEST_BYTES"), 10, 64); size > 0 { // to spread a small file, in a trial
		f.ManifestBytes = size
	}
	if megabytes := lambdacontext.MemoryLimitInMB; megabytes > 0 {
		debug.SetMemoryLimit(int64(megabytes) << 20 * 8 / 10)
	}
	return f
}

// Chunkworker handles the work queue.
func (f *Function) Chunkworker(ctx context.Context, event events.SQSEvent) (events.SQSEventResponse, error) {
	return f.consume(ctx, f.Queues[run.Work], event, f.Handler(run.Work)), nil
}

// Combiner handles the combine queue and the dead letters.
func (f *Function) Combiner(ctx context.Context, event events.SQSEvent) (events.SQSEventResponse, error) {
	if len(event.Records) > 0 && strings.HasSuffix(event.Records[0].EventSourceARN, ":"+path.Base(f.deadLetters)) {
		return f.consume(ctx, f.deadLetters, event, f.bury), nil
	}
	return f.consume(ctx, f.Queues[run.Combine], event, f.Handler(run.Combine)), nil
}

func (f *Function) consume(ctx context.Context, queue string, event events.SQSEvent, handle run.Handler) events.SQSEventResponse {
	defer f.Close() // The environment freezes between calls, and a frozen broker connection is a dead one.
	return f.SQS.Consume(ctx, queue, event.Records, handle)
}

// bury fails the run of a dead letter, which would otherwise wait for it for ever.
func (f *Function) bury(ctx context.Context, message run.Message) error {
	r, err := run.LoadRecord(ctx, f.Store, message.Run)
	if errors.Is(err, run.ErrNotFound) || err == nil && (r.Epoch != message.Epoch || r.State.Ended()) {
		return nil
	}
	if err != nil {
		return err
	}
	return f.Fail(ctx, r, fmt.Errorf("the %s step never finished message %d, and SQS gave it up: the functions' log has the cause", message.Step, message.Number))
}
