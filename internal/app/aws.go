package app

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"

	"tranche/internal/cloud"
	"tranche/internal/job"
	"tranche/internal/queue/sqs"
	"tranche/internal/run"
	"tranche/internal/store/s3"
)

// Deployment is what a job's stack gives to its functions and commands.
type Deployment struct {
	Config  aws.Config
	Bucket  string
	Job     string // the key of the job that new runs take; "" once the stack is destroyed
	Threads int
	Queues  map[run.Step]string
}

// JobKey is where a job's text lies in the state bucket. Each text has a key of its own, so a run's job never changes.
func JobKey(j *job.Job, text []byte) string {
	return fmt.Sprintf("jobs/%.12x/%s.yaml", sha256.Sum256(text), j.Name)
}

// AWS is a job's runtime on its stack, as a function or a command sees it.
type AWS struct {
	*App
	Deployment
	SQS *sqs.Queue
	// Expect is the key of the job that a command was given. It starts no run of another.
	Expect string

	jobs sync.Map // by key
}

// NewAWS returns the runtime of a deployment. The caller closes it.
func NewAWS(d Deployment) *AWS {
	a := &AWS{Deployment: d, SQS: sqs.New(awssqs.NewFromConfig(d.Config), d.Queues, max(d.Threads, 1))}
	env := run.Env{
		Store: s3.New(cloud.S3(d.Config), d.Bucket, ""), Queue: a.SQS, Estimate: a.estimate,
		// A manifest this large usually makes a part that S3 can copy.
		ManifestBytes: 16 << 20, CheckpointEvery: 10 * time.Second,
	}
	a.App = New(env, func(ctx context.Context, r run.Record) (*job.Job, error) { return a.LoadJob(ctx, r.Job) })
	return a
}

// LoadJob reads a job from the state bucket.
func (a *AWS) LoadJob(ctx context.Context, key string) (*job.Job, error) {
	if j, ok := a.jobs.Load(key); ok {
		return j.(*job.Job), nil
	}
	text, _, err := a.Store.Get(ctx, key)
	if err != nil {
		return nil, err
	}
	j, err := job.Parse(text, path.Base(key))
	if err == nil {
		a.jobs.Store(key, j)
	}
	return j, err
}

// Admit readies a new or resumed run for the stack as it is deployed now.
func (a *AWS) Admit(r run.Record) (run.Record, error) {
	switch {
	case a.Job == "":
		return r, job.Errorf(0, "the job's stack has been destroyed: run `tranche deploy` first")
	case a.Expect != "" && a.Expect != a.Job:
		return r, job.Errorf(0, "the job file differs from the one that is deployed: run `tranche deploy` first")
	case r.Threads > a.Threads && r.Epoch == 0:
		return r, job.Errorf(0, "the stack allows %d threads, not %d: raise chunking.threads and deploy again", a.Threads, r.Threads)
	case r.Source != "" && !strings.HasPrefix(r.Source, "s3://"):
		return r, job.Errorf(0, "the functions cannot reach %s: give an s3:// URL", r.Source)
	}
	r.Job, r.Threads = a.Job, min(r.Threads, a.Threads)
	return r, nil
}

// Run starts a run and waits for its end. When interrupt is done, it cancels the run.
func (a *AWS) Run(ctx, interrupt context.Context, r run.Record) error {
	return a.drive(ctx, interrupt, r, a.Start)
}

// Continue does the same for a run that Resumed returned.
func (a *AWS) Continue(ctx, interrupt context.Context, r run.Record) error {
	return a.drive(ctx, interrupt, r, a.Resume)
}

func (a *AWS) drive(ctx, interrupt context.Context, r run.Record, begin func(context.Context, run.Record) (run.Record, error)) (err error) {
	if r, err = a.Admit(r); err != nil {
		return err
	}
	if r, err = begin(ctx, r); err != nil {
		if r.Epoch > 0 { // Without its message, it would never end.
			_, _ = a.Move(ctx, r, run.Failed, fmt.Errorf("it could not be started: %w", err))
		}
		return err
	}
	return a.Await(ctx, interrupt, r)
}

// Await returns when a run has ended. When interrupt is done, it cancels the run.
func (a *AWS) Await(ctx, interrupt context.Context, r run.Record) error {
	for began, interrupted := time.Now(), interrupt.Done(); ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-interrupted:
			interrupted = nil
			_ = a.Cancel(ctx, r, "interrupted") // If it is publishing, it had better finish.
		case <-time.After(min(20*time.Millisecond+time.Since(began)/50, 2*time.Second)):
		}
		now, err := run.LoadRecord(ctx, a.Store, r.ID)
		if err != nil {
			return fmt.Errorf("run %s goes on, but cannot be followed: %w", r.ID, err)
		}
		if now.State.Ended() {
			return nil
		}
	}
}

// locateAsOf reads a triggered run's source as its event described it. Else a run that had to wait
// could load the next upload in place of its own.
func locateAsOf(r run.Record) run.Locate {
	return func(ctx context.Context, address string) (run.Store, string, error) {
		store, key, err := locate(ctx, address)
		if bucket, ok := store.(*s3.Store); ok && address == r.Source {
			store = bucket.AsOf(r.SourceTag, r.SourceVersion)
		}
		return store, key, err
	}
}
