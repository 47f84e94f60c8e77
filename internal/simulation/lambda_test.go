package simulation

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"tranche/bench/workload"
	"tranche/internal/app"
	"tranche/internal/connector"
	"tranche/internal/connector/file"
	"tranche/internal/job"
	"tranche/internal/mapping"
	"tranche/internal/run"
	"tranche/internal/secret"
	"tranche/internal/store/s3"
)

const (
	bucketName   = "b"
	sourceFolder = "in/"
	scaleRun     = run.ID("scale")
	orderBytes   = 114 // about
)

var pinKey = scaleRun.Key(run.PinName)

// load is a run of the reference job on AWS.
type load struct {
	gigabytes float64
	scale     int64 // the bytes that each byte stands for; it divides 10,000
	threads   int
	files     int    // 0 for one
	target    string // its settings; "" for one CSV file
}

// measures is what a load took.
type measures struct {
	took      time.Duration // until the run had succeeded
	report    run.Report
	usage     run.Usage // as the run noted it
	counted   app.Bill
	output    map[string][]byte
	mostMoved map[run.Step]int64 // bytes of data, by all of the splitter's or the combiner's invocations or by one worker
	longest   time.Duration      // of an invocation
	backlog   int                // the most messages that waited
}

// lambda runs the real steps as Lambda and its FIFO queues would, without faults.
type lambda struct {
	measures
	t       *testing.T
	job     *job.Job
	bucket  *bucket
	calls   sync.WaitGroup
	workers chan time.Duration // each is an environment, and how long it takes to start

	// Under the bucket's lock.
	groups map[string][]run.Message
	sent   map[run.Message]bool
	queued int
}

// orders returns the reference workload in a number of files.
func orders(size int64, files int) (texts [][]byte) {
	for i := range files {
		var text bytes.Buffer
		_ = workload.WriteOrders(&text, int(size/orderBytes)/files, uint64(i))
		texts = append(texts, text.Bytes())
	}
	return texts
}

func (l load) simulate(t *testing.T) measures {
	f := &lambda{t: t, groups: map[string][]run.Message{}, sent: map[run.Message]bool{}}
	f.bucket = &bucket{scale: l.scale, objects: map[string]object{}, uploads: map[string]map[int32][]byte{}}
	f.mostMoved, f.output = map[run.Step]int64{}, map[string][]byte{}
	for i, text := range orders(int64(l.gigabytes*1e9)/l.scale, max(l.files, 1)) {
		f.bucket.store(fmt.Sprintf("%s%04d.csv", sourceFolder, i), text)
	}
	text := strings.Replace(workload.OrdersJob, "orders.csv", "s3://b/"+sourceFolder+"*.csv", 1)
	if l.target == "" {
		l.target = "file: s3://b/out/o.csv"
	}
	var err error
	if f.job, err = job.Parse([]byte(strings.Replace(text, "file: out.csv", l.target, 1)), "job.yaml"); err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		f.workers = make(chan time.Duration, l.threads)
		for i := range l.threads {
			defer time.AfterFunc(time.Duration(max(i+1-firstWorkers, 0))*time.Minute/workersPerMinute, func() { f.workers <- coldStart }).Stop()
		}
		r := run.Record{ID: scaleRun, Name: "orders", Started: time.Now(), Targets: []string{"out"}, ChunkSize: 10_000 / l.scale, Threads: l.threads}
		time.Sleep(coldStart)
		if _, err := f.newEnv(&link{bucket: f.bucket}).Start(t.Context(), r); err != nil {
			t.Fatal(err)
		}
		f.calls.Wait()
	})
	if f.report.State != run.Succeeded {
		t.Fatalf("the run is %q: %s", f.report.State, f.report.Error)
	}
	f.took, f.counted.Writes, f.counted.Reads = f.report.Ended.Sub(f.report.Started), f.bucket.writes, f.bucket.reads
	for key, o := range f.bucket.objects {
		if strings.HasPrefix(key, "out/") {
			f.output[key] = o.data
		}
	}
	return f.measures
}

func (f *lambda) newEnv(l *link) *run.Env {
	store := s3.New(l, bucketName, "").Scaled(l.scale)
	return &run.Env{
		Store: store, Queue: f, Loader: &scaleLoader{job: f.job, store: store}, Redact: func(s string) string { return s },
		ManifestBytes: 16 << 20 / l.scale, LargestManifest: 64 << 20 / l.scale, CheckpointEvery: 10 * time.Second,
		OnEnd: func(_ context.Context, report run.Report) error { f.report = report; return nil },
		Estimate: func(_ context.Context, _ run.Record, usage run.Usage) (*run.Cost, error) {
			usage.Written *= l.scale
			f.usage = usage
			return app.Estimate(f.job.AWS, usage), nil
		},
	}
}

// Send takes up to ten messages in a request, but never two of one lane.
func (f *lambda) Send(_ context.Context, messages ...run.Message) error {
	for len(messages) > 0 {
		time.Sleep(requestTime)
		f.bucket.mu.Lock()
		f.counted.Messages++
		batch := messages[:min(len(messages), 10, cap(f.workers))]
		for _, m := range batch {
			group := fmt.Sprint(m.Step, m.Lane)
			if f.sent[m] {
				continue
			}
			f.sent[m], f.queued = true, f.queued+1
			if f.groups[group] = append(f.groups[group], m); len(f.groups[group]) == 1 {
				f.calls.Go(func() { f.drain(group) })
			}
		}
		f.backlog, messages = max(f.backlog, f.queued), messages[len(batch):]
		f.bucket.mu.Unlock()
	}
	return nil
}

func (f *lambda) drain(group string) {
	f.bucket.mu.Lock()
	defer f.bucket.mu.Unlock()
	for len(f.groups[group]) > 0 {
		m := f.groups[group][0]
		f.bucket.mu.Unlock()
		later, again := errors.AsType[*run.Later](f.invoke(m))
		if again {
			time.Sleep(max(later.After, time.Second))
		}
		if f.bucket.mu.Lock(); !again {
			f.groups[group], f.queued = f.groups[group][1:], f.queued-1
		}
	}
}

// invoke receives a message, handles it, and deletes it or hands it back.
func (f *lambda) invoke(m run.Message) error {
	timeout := 15 * time.Minute
	if m.Step == run.Work {
		timeout = 2 * time.Minute
		time.Sleep(<-f.workers)
		defer func() { f.workers <- 0 }()
	}
	time.Sleep(requestTime)
	defer time.Sleep(requestTime)
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	l, began := &link{bucket: f.bucket, mapping: m.Step == run.Work && !m.Survey}, time.Now()
	err := handlers[m.Step](f.newEnv(l))(ctx, m)
	if ctx.Err() != nil || err != nil && !run.IsLater(err) {
		f.t.Errorf("%+v took %s: %v", m, time.Since(began), err)
	}
	f.bucket.mu.Lock()
	defer f.bucket.mu.Unlock()
	f.counted.Invocations, f.counted.Messages, f.counted.Busy = f.counted.Invocations+1, f.counted.Messages+2, f.counted.Busy+time.Since(began)
	if m.Step != run.Work {
		l.moved += f.mostMoved[m.Step]
	}
	f.mostMoved[m.Step], f.longest = max(f.mostMoved[m.Step], l.moved), max(f.longest, time.Since(began))
	return err
}

// scaleLoader makes one invocation's adapters.
type scaleLoader struct {
	job   *job.Job
	store run.Store
	plan  *run.Plan
}

func (l *scaleLoader) env(r run.Record) connector.Env {
	return connector.Env{Job: r.Name, Run: string(r.ID), Time: r.Started, Zone: time.UTC, Types: l.job.Source.Types, Limits: job.Limits{}.OrDefaults(),
		ChunkSize: r.ChunkSize, Threads: r.Threads, Spread: true, Vault: &secret.Vault{}, State: l.store,
		Locate: func(_ context.Context, address string) (run.Store, string, error) {
			_, key, _ := s3.Split(address)
			return l.store, key, nil
		}}
}

func (l *scaleLoader) Source(_ context.Context, r run.Record) (run.Source, error) {
	return file.NewSource(l.env(r), *l.job.Source.File)
}

func (l *scaleLoader) Plan(ctx context.Context, r run.Record) (_ *run.Plan, err error) {
	if l.plan != nil {
		return l.plan, nil
	}
	plan := &run.Plan{Targets: make([]run.Target, 1)}
	if plan.Pin, err = run.LoadPin(ctx, l.store, r.ID); err != nil {
		return nil, err
	}
	if plan.Source, err = l.Source(ctx, r); err != nil {
		return nil, err
	}
	if plan.Program, err = mapping.Compile(l.job, plan.Pin.Schema, mapping.Run{ID: string(r.ID), Time: r.Started}); err != nil {
		return nil, err
	}
	l.plan = plan
	plan.Targets[0], err = file.NewTarget(l.env(r), connector.Feed{Name: "out", Schema: plan.Program.Schema(0)}, *l.job.Targets[0].Value.File)
	return plan, err
}
