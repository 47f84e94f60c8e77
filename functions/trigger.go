package functions

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambdacontext"

	"tranche/internal/app"
	"tranche/internal/cloud"
	"tranche/internal/connector/file"
	"tranche/internal/job"
	"tranche/internal/run"
	"tranche/internal/store/s3"
)

// event has the fields that tell the splitter's events apart.
type event struct {
	Records []struct{ EventSource string }
	Event   string // of S3's test event
	// The next four are EventBridge's, but Time is also in what the stack's schedule sends.
	DetailType string `json:"detail-type"`
	Detail     json.RawMessage
	Resources  []string
	Time       string
	Schedule   string
}

// Call is a direct request for a run. All of it is optional.
type Call struct {
	// ID makes a repeated call start no second run.
	ID        string            `json:"id"`
	Source    string            `json:"source"`
	Set       map[string]scalar `json:"set"`
	ChunkSize int64             `json:"chunk_size"`
	Threads   int               `json:"threads"`
	Fresh     bool              `json:"fresh"`
}

// scalar is a variable's value, which a call may give as a number or a boolean too.
type scalar string

func (s *scalar) UnmarshalJSON(text []byte) error {
	if bytes.ContainsAny(text[:1], `"{[`) {
		return json.Unmarshal(text, (*string)(s))
	}
	if *s = scalar(text); *s == "null" {
		*s = ""
	}
	return nil
}

// Started is the splitter's reply to a trigger. An event that the job does not watch for has no run.
type Started struct {
	Runs []run.ID `json:"runs"`
}

// Splitter handles triggers, direct calls and the split queue.
func (f *Function) Splitter(ctx context.Context, payload json.RawMessage) (any, error) {
	var e event
	if err := json.Unmarshal(payload, &e); err != nil {
		return nil, fmt.Errorf("the event is of no known kind: %w", err)
	}
	if len(e.Records) > 0 && e.Records[0].EventSource == "aws:sqs" {
		var batch events.SQSEvent
		if err := json.Unmarshal(payload, &batch); err != nil {
			return nil, err
		}
		return f.consume(ctx, f.Queues[run.Split], batch, f.Handler(run.Split)), nil
	}
	j, err := f.LoadJob(ctx, f.Job)
	if err != nil {
		return nil, fmt.Errorf("read the job: %w", err)
	}
	t := trigger{Function: f, job: j, started: Started{Runs: []run.ID{}}}
	switch {
	case e.Event == "s3:TestEvent":
	case len(e.Records) > 0:
		err = t.notification(ctx, payload)
	case e.DetailType == "Object Created":
		err = t.objectEvent(ctx, e.Detail)
	case e.DetailType == "Scheduled Event" || e.Schedule != "":
		err = t.start(ctx, app.Request{}, nil, e.Schedule+strings.Join(e.Resources, ""), e.Time)
	case e.DetailType != "":
		err = fmt.Errorf("an event of the type %q starts no run", e.DetailType)
	default:
		err = t.call(ctx, payload)
	}
	return t.started, err
}

type trigger struct {
	*Function
	job     *job.Job
	started Started
}

func (t *trigger) call(ctx context.Context, payload []byte) error {
	var c Call
	decoder := json.NewDecoder(bytes.NewReader(payload))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&c); err != nil {
		return fmt.Errorf("a call takes id, source, set, chunk_size, threads and fresh: %w", err)
	}
	if invocation, ok := lambdacontext.FromContext(ctx); ok {
		c.ID = cmp.Or(c.ID, invocation.AwsRequestID) // which Lambda's own retries keep
	}
	request := app.Request{Source: c.Source, Set: map[string]string{}, ChunkSize: c.ChunkSize, Threads: c.Threads, Fresh: c.Fresh}
	for name, value := range c.Set {
		request.Set[name] = string(value)
	}
	return t.start(ctx, request, nil, c.ID)
}

// arrival is an object that has been created.
type arrival struct {
	bucket, key, tag, version, sequencer string
}

func (t *trigger) notification(ctx context.Context, payload []byte) error {
	var notification events.S3Event
	if err := json.Unmarshal(payload, &notification); err != nil {
		return err
	}
	for _, record := range notification.Records {
		if record.EventSource != "aws:s3" {
			return fmt.Errorf("an event from %q starts no run", record.EventSource)
		}
		o := record.S3.Object
		if a := (arrival{record.S3.Bucket.Name, o.URLDecodedKey, o.ETag, o.VersionID, o.Sequencer}); strings.HasPrefix(record.EventName, "ObjectCreated") && t.watches(a) {
			if err := t.load(ctx, a); err != nil {
				return err
			}
		}
	}
	return nil
}

// objectEvent finds the object by its ETag, since EventBridge's keys are seen raw, form-encoded and percent-encoded.
func (t *trigger) objectEvent(ctx context.Context, text []byte) error {
	var detail struct {
		Bucket struct{ Name string }
		Object struct {
			Key, ETag, Sequencer string
			Version              string `json:"version-id"`
		}
	}
	if err := json.Unmarshal(text, &detail); err != nil {
		return err
	}
	o := detail.Object
	form, _ := url.QueryUnescape(o.Key)
	percent, _ := url.PathUnescape(o.Key)
	var candidates []arrival
	for _, key := range []string{o.Key, form, percent} {
		if a := (arrival{detail.Bucket.Name, key, strings.Trim(o.ETag, `"`), o.Version, o.Sequencer}); t.watches(a) && !slices.Contains(candidates, a) {
			candidates = append(candidates, a)
		}
	}
	if len(candidates) == 0 {
		return nil
	}
	chosen := candidates[0] // If none is found, its run fails and says so.
	for i := 0; i < len(candidates) && len(candidates) > 1; i++ {
		a := candidates[i]
		_, err := t.bucket(a).AsOf(a.tag, a.version).Stat(ctx, a.key)
		if run.IsTransient(err) {
			return err
		}
		if err == nil || errors.Is(err, run.ErrChanged) {
			chosen = a
		}
		if err == nil {
			break
		}
	}
	return t.load(ctx, chosen)
}

func (t *trigger) bucket(a arrival) *s3.Store { return s3.New(cloud.S3(t.Config), a.bucket, "") }

// superseded returns when a version was uploaded, if a later upload has replaced it. Events come in any order,
// and its run must rank before the later upload's, or old data would overwrite new.
func (t *trigger) superseded(ctx context.Context, a arrival) (uploaded time.Time, err error) {
	if a.version == "" { // Its run fails if it has been replaced.
		return uploaded, nil
	}
	if _, err = t.bucket(a).AsOf(a.tag, "").Stat(ctx, a.key); errors.Is(err, run.ErrChanged) || errors.Is(err, run.ErrNotFound) {
		var object run.Object
		object, err = t.bucket(a).AsOf(a.tag, a.version).Stat(ctx, a.key)
		uploaded = object.Modified
	}
	if !run.IsTransient(err) { // The run meets any other error itself, and reports it.
		err = nil
	}
	return uploaded, err
}

// watches reports whether an object is the job's. A job without an S3 trigger takes any that it is told of.
func (t *trigger) watches(a arrival) bool {
	bucket, pattern := t.job.Triggers.Watched()
	return (t.job.Triggers.S3 == "" || a.bucket == bucket) && file.Matches(pattern, a.key)
}

func (t *trigger) load(ctx context.Context, a arrival) error {
	return t.start(ctx, app.Request{Source: "s3://" + a.bucket + "/" + a.key}, &a, a.bucket, a.key, a.tag, a.version, a.sequencer)
}

// start starts the one run of the event that identity describes.
func (t *trigger) start(ctx context.Context, request app.Request, a *arrival, identity ...string) error {
	r, err := t.NewRun(t.job, request)
	if err != nil {
		return err
	}
	if request.Threads == 0 { // A stack made without the command may have fewer than the job asks for.
		r.Threads = min(r.Threads, t.Threads)
	}
	if r, err = t.Admit(r); err != nil {
		return err
	}
	if a != nil {
		r.Triggered, r.SourceTag, r.SourceVersion = true, a.tag, a.version
		if r.Order, err = t.superseded(ctx, *a); err != nil {
			return err
		}
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", identity))
	r.ID = run.NewID(r.Started, fmt.Sprintf("%.3x", sum))
	if r, _, err = run.CreateOnce(ctx, t.Store, fmt.Sprintf("events/%.16x.json", sum), r); err != nil {
		return err
	}
	t.started.Runs = append(t.started.Runs, r.ID)
	_, err = t.Start(ctx, r)
	return err
}
