// Package rejects reads corrected rejects as a source.
package rejects

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"tranche/internal/job"
	"tranche/internal/run"
)

// storedName is the object in which a retry keeps what it sends, one run.Reject a line.
const storedName = "corrected.jsonl"

// Intake says what became of a file of corrected rejects.
type Intake struct {
	Of      run.Record // the run that rejected them
	ToSend  int
	Sent    int // by an earlier retry, or twice in the file
	InDoubt int // which only a resume may send again
}

// delivery is one record at one target.
type delivery struct {
	record int64
	target string
}

func deliveriesOf(reject run.Reject, targets []string) (all []delivery) {
	for _, target := range targets {
		if reject.Target == "" || reject.Target == target {
			all = append(all, delivery{reject.Position.Record, target})
		}
	}
	return all
}

// TakeIn stores, for a new run, the corrected rejects that targets still lack. If none do, it stores nothing.
func TakeIn(ctx context.Context, env *run.Env, r run.Record, corrected io.Reader, limits job.Limits) (intake Intake, err error) {
	var draft run.Draft
	var done map[delivery]bool
	corrected = transform.NewReader(corrected, unicode.BOMOverride(transform.Nop))
	err = each(corrected, func(line int, reject run.Reject) error {
		if done == nil {
			if intake.Of, done, err = history(ctx, env, reject.Run); err != nil {
				return err
			}
		}
		if err := check(reject, intake.Of.ID, r.Targets, limits); err != nil {
			return job.Errorf(0, "line %d of the rejects: %v", line, err)
		}
		if reject.InDoubt {
			intake.InDoubt++
			return nil
		}
		lines := lacking(reject, r.Targets, done)
		if len(lines) == 0 {
			intake.Sent++
			return nil
		}
		if intake.ToSend++; draft == nil {
			if draft, err = env.Store.Draft(ctx, r.ID.Key(storedName)); err != nil {
				return err
			}
		}
		_, err := draft.Write(lines)
		return err
	})
	if draft == nil {
		return intake, err
	}
	defer draft.Discard()
	if err != nil {
		return intake, err
	}
	return intake, draft.Commit()
}

func check(reject run.Reject, of run.ID, targets []string, limits job.Limits) error {
	switch {
	case reject.Run != of:
		return errors.New("it is from another run than the first line: retry each run's rejects on their own")
	case reject.Target != "" && !slices.Contains(targets, reject.Target):
		return errors.New("the job has no target " + reject.Target + ": " + job.Suggest(reject.Target, targets))
	case !reject.InDoubt && !bytes.HasPrefix(reject.Record, []byte("{")):
		return errors.New(`it has no "record" object: resume the run, and then print its rejects again`)
	case len(reject.Record) > limits.RecordBytes:
		return errors.New("its record is larger than limits.record_bytes")
	}
	return nil
}

// lacking returns a reject as lines for the targets that do not have it, and notes that they will.
func lacking(reject run.Reject, targets []string, done map[delivery]bool) (lines []byte) {
	var compact bytes.Buffer
	_ = json.Compact(&compact, reject.Record) // It has been parsed.
	reject.Record = compact.Bytes()
	missing := slices.DeleteFunc(deliveriesOf(reject, targets), func(d delivery) bool { return done[d] })
	for _, d := range missing {
		done[d] = true
		reject.Target = d.target
		lines = reject.AppendTo(lines)
	}
	if len(missing) > 1 && len(missing) == len(targets) {
		reject.Target = ""
		return reject.AppendTo(nil)
	}
	return lines
}

// history returns a run, and what its retries that succeeded have delivered.
func history(ctx context.Context, env *run.Env, id run.ID) (run.Record, map[delivery]bool, error) {
	ids, err := run.IDs(ctx, env.Store)
	if err != nil {
		return run.Record{}, nil, err
	}
	newer := slices.Index(ids, id)
	if newer < 0 {
		return run.Record{}, nil, job.Errorf(0, "the rejects are from run %q, which this job does not have: use a file that `tranche rejects` printed for it", id)
	}
	records, err := run.LoadRecords(ctx, env.Store, ids[:newer+1])
	if err != nil {
		return run.Record{}, nil, err
	}
	done := map[delivery]bool{}
	for _, retry := range slices.Backward(records) {
		if retry.RetryOf == id && retry.State == run.Succeeded {
			if err := noteDelivered(ctx, env, retry, done); err != nil {
				return run.Record{}, nil, err
			}
		}
	}
	return records[newer], done, nil
}

func noteDelivered(ctx context.Context, env *run.Env, retry run.Record, done map[delivery]bool) error {
	sent, err := env.Store.Open(ctx, run.Object{Key: retry.ID.Key(storedName)}, 0, -1)
	if err != nil {
		return err
	}
	defer sent.Close()
	var again bytes.Buffer
	if err := env.WriteRejects(ctx, retry, &again); err != nil {
		return err
	}
	mark := func(delivered bool) func(int, run.Reject) error {
		return func(_ int, reject run.Reject) error {
			for _, d := range deliveriesOf(reject, retry.Targets) {
				done[d] = delivered
			}
			return nil
		}
	}
	return errors.Join(each(sent, mark(true)), each(&again, mark(false)))
}

// each visits the rejects of a file that a person may have edited, and so spread over several lines.
func each(from io.Reader, visit func(line int, reject run.Reject) error) error {
	lines := bufio.NewReader(from)
	var text []byte
	for line, first := 1, 1; ; line++ {
		more, err := lines.ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		// A reject ends where the next line starts another, as `jq .` and editors lay them out.
		if strings.HasPrefix(string(more), "{") || len(more) == 0 {
			if len(bytes.TrimSpace(text)) > 0 {
				var reject run.Reject
				if err := json.Unmarshal(text, &reject); err != nil {
					return job.Errorf(0, "line %d of the rejects is not as `tranche rejects` prints it: %v", first, err)
				}
				if err := visit(first, reject); err != nil {
					return err
				}
			}
			text, first = text[:0], line
		}
		if text = append(text, more...); len(more) == 0 {
			return nil
		}
	}
}
