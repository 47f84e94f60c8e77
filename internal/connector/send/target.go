package send

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"tranche/internal/connector"
	"tranche/internal/job"
	"tranche/internal/record"
	"tranche/internal/run"
)

// Target is a run.Sink that sends to a Service.
type Target struct {
	env      connector.Env
	feed     connector.Feed
	settings job.Sending
	pace     *Pace
	spec     Spec
	service  Service
	results  run.Stage // nil unless the job asks for them
	idPrefix string
	encoders sync.Pool

	batchFixed atomic.Bool
	written    atomic.Int64 // records, by this process
	refusals   struct {
		sync.Mutex
		fromStart bool // this process has seen the run's first chunk
		count     int64
		reason    string
	}
}

// Setup is what a connector's constructor starts from.
type Setup struct {
	Pace *Pace
	Key  []int // the columns that the settings name as the key

	target *Target
}

// NewSetup checks the settings that all targets share.
func NewSetup(env connector.Env, feed connector.Feed, settings job.Sending) (*Setup, error) {
	processes := 1
	if env.Spread {
		processes = env.Threads
	}
	pace := NewPace(settings.Calls, processes)
	s := &Setup{Pace: pace, target: &Target{env: env, feed: feed, settings: settings, pace: pace}}
	for _, name := range settings.Key {
		column, err := Column(feed.Schema, "key", name)
		if err != nil {
			return nil, err
		}
		s.Key = append(s.Key, column)
	}
	return s, nil
}

// Column finds the column that a setting names. In an empty source, which has none, it is -1.
func Column(schema record.Schema, setting, name string) (int, error) {
	column := schema.Find(name)
	if column < 0 && len(schema.Columns) > 0 {
		return 0, job.Errorf(0, "%s names %q, which is not one of the target's columns: %s", setting, name, job.Suggest(name, schema.Names()))
	}
	return column, nil
}

// Batch returns the rows to send at once, for a service that takes at most limit.
func (s *Setup) Batch(limit int) (int, error) {
	if batch := s.target.settings.Batch; batch > limit {
		return 0, job.Errorf(0, "batch is %d, but this target takes at most %d a call", batch, limit)
	}
	return cmp.Or(s.target.settings.Batch, limit), nil
}

// Target returns the finished target.
func (s *Setup) Target(spec Spec, service Service) (run.Target, error) {
	t := s.target
	spec.Pipeline, spec.Window = max(spec.Pipeline, 1), max(spec.Window, spec.Batch)
	t.spec, t.service = spec, service
	id := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", t.env.Job, t.env.Run, t.feed.Name))
	t.idPrefix = hex.EncodeToString(id[:10])
	t.encoders.New = func() any {
		e := &encoder{body: service.Encoder(), label: spec.Label, maxBytes: spec.Bytes}
		if spec.Distinct || t.settings.Results != "" {
			e.key = t.appendKey
		}
		return e
	}
	if t.settings.Results != "" {
		var err error
		if t.results, err = t.resultsFile(); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// Traits describes the target.
func (t *Target) Traits() run.Traits {
	traits := run.Traits{Shared: true, Repeatable: t.spec.Upsert, Batch: t.spec.Batch}
	if t.spec.Upsert {
		traits.Key = t.spec.Key
	}
	return traits
}

// Check tests the connection, and that the results can be written.
func (t *Target) Check(ctx context.Context) error {
	if t.results != nil {
		if err := t.results.Check(ctx); err != nil {
			return err
		}
	}
	policy := t.pace.policy
	policy.Retries = min(policy.Retries, 3) // Someone may be waiting for the answer.
	return policy.Do(ctx, nil, func() error { return retryDoubt(t.service.Check(ctx)) })
}

// Close ends the service's connections.
func (t *Target) Close() error {
	if closer, ok := t.service.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

// SetUp has nothing to make.
func (t *Target) SetUp(context.Context) error { return nil }

// Preview shows the requests that rows would become.
func (t *Target) Preview(_ context.Context, rows *record.Batch) (string, error) {
	var shown []string
	var all parcel
	encoder := t.encoders.Get().(*encoder)
	for from := 0; from < rows.Len(); from = rows.RecordEnd(from) {
		if encoded, err := encoder.record(rows, from, rows.RecordEnd(from)); err != nil {
			shown = append(shown, fmt.Sprintf("Record %d would be rejected: %v", rows.Records[from], err))
		} else {
			all.add(encoded)
		}
	}
	if c := (&delivery{Target: t}).newCall(&all); len(c.rows) > 0 {
		for _, request := range t.spec.split(c.rows) {
			shown = append(shown, t.service.Show(&Request{Rows: request, call: c}))
		}
	}
	return t.env.Vault.Redact(strings.Join(shown, "\n\n") + "\n"), nil
}

// fixBatch holds a run to the batch size that it began with, where idempotency keys depend on it.
func (t *Target) fixBatch(ctx context.Context) error {
	if !t.spec.Keyed || t.batchFixed.Load() {
		return nil
	}
	batch := strconv.Itoa(t.spec.Batch)
	first, err := t.env.Remember(ctx, "batch-"+t.idPrefix, func() (string, error) { return batch, nil })
	if err != nil {
		return err
	}
	if first != batch {
		return job.Errorf(t.feed.Line, "this run began with batch %s: with %s, calls that were already made would get new idempotency keys and be applied twice. Set it back to resume", first, batch)
	}
	t.batchFixed.Store(true)
	return nil
}

func (t *Target) count(chunk run.Chunk, receipt run.Receipt) {
	if t.written.Add(receipt.Records) > 0 || len(receipt.Refused) == 0 {
		return
	}
	r := &t.refusals
	r.Lock()
	defer r.Unlock()
	r.fromStart = r.fromStart || chunk.Number == 1
	r.count, r.reason = r.count+int64(len(receipt.Refused)), receipt.Refused[0].Reason
}

// hopeless returns an error once the service has refused so much, and taken nothing, that the
// fault must be the job's. Going on would cost two calls for each record.
func (t *Target) hopeless() error {
	if t.written.Load() > 0 {
		return nil
	}
	patience := max(100, t.env.MaxRejects.Count+1)
	if t.env.MaxRejects.All {
		patience = 1000
	}
	patience = *cmp.Or(t.settings.GiveUpAfter, &patience)
	r := &t.refusals
	r.Lock()
	defer r.Unlock()
	if !r.fromStart || r.count < patience || patience == 0 {
		return nil
	}
	return fmt.Errorf("the service refused the first %d records and took none: %s. If the records are at fault, set give_up_after to 0", r.count, r.reason)
}
