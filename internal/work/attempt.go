package work

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"tranche/internal/mapping"
	"tranche/internal/record"
	"tranche/internal/run"
)

// attempt is one goroutine's pass over a manifest. What it maps and stages is pending until commit
// moves it into the book, between chunks. What sinks deliver goes into the book at once.
type attempt struct {
	ctx      context.Context
	env      *run.Env
	run      run.Record
	plan     *run.Plan
	manifest run.Manifest
	book     *book

	records  *run.Records
	mapper   *mapping.Mapper
	rejecter run.Rejecter
	targets  []outlet
	entry    run.LogEntry

	firstNew int64 // the first record that no attempt has committed
	pending  run.Tally
	rejects  run.Tape
}

// outlet is one target within an attempt.
type outlet struct {
	name  string
	stage run.StageWriter // nil for a sink
	sink  *sending
}

func newAttempt(b *book) *attempt {
	a := &attempt{
		ctx: b.ctx, env: b.env, run: b.run, plan: b.plan, manifest: b.manifest, book: b,
		records:  b.plan.Records(b.ctx, b.env.Store, b.manifest),
		mapper:   b.plan.Program.NewMapper(),
		rejecter: run.Rejecter{Env: b.env, Plan: b.plan, Run: b.run},
		entry:    run.LogEntry{Thread: b.run.Thread(b.manifest.Number), Attempt: b.Lease.Attempts},
		firstNew: b.manifest.Span.First + b.Read,
		pending:  run.Tally{Counts: make([]run.Counts, len(b.plan.Targets))},
	}
	for i, target := range a.plan.Targets {
		out := outlet{name: a.run.Targets[i]}
		switch target := target.(type) {
		case run.Sink:
			out.sink = newSending(b, i, target)
		case run.Stage:
			out.stage = target.Writer(a.ctx, a.run.ID.Scratch(a.env.Store))
		}
		a.targets = append(a.targets, out)
	}
	a.entry.Targets = make([]run.LogCounts, len(a.targets))
	return a
}

func (a *attempt) close() {
	a.records.Close()
	a.book.close()
	for _, out := range a.targets {
		if out.stage != nil {
			out.stage.Discard()
		}
	}
	a.mapper.Release()
}

func (a *attempt) isNew(chunk run.Chunk) bool { return chunk.Span.First >= a.firstNew }

// doChunk maps and delivers a chunk, and returns the time at which it ended.
// A chunk that is not new is mapped again only for the sinks that lack it.
func (a *attempt) doChunk(chunk run.Chunk, started time.Time) (time.Time, error) {
	if err := a.records.SkipTo(chunk.Span.First); err != nil {
		return started, err
	}
	e := &a.entry
	e.Chunk, e.Span, e.Started, e.Retries, e.Retried, e.Error = chunk.Number, chunk.Span, started, 0, "", ""
	delivering := false
	for i, out := range a.targets {
		e.Targets[i] = run.LogCounts{Target: out.name}
		if out.sink != nil && out.sink.start(chunk) {
			delivering = true
		}
	}
	a.mapper.StartChunk(chunk.Number, e.Thread)
	err := a.stream(chunk, started)
	if delivering {
		err = a.endDeliveries(chunk, err)
	}
	if err != nil {
		return started, err
	}
	if a.isNew(chunk) {
		a.pending.Read += chunk.Span.Len()
		a.pending.Chunks++
		if chunk.Number == 1 && len(a.mapper.Variables().Fields()) > 0 {
			a.pending.Variables = a.mapper.Variables().AppendJSON(nil)
		}
	} else {
		a.mapper.TakeTotals()
	}
	e.Took = time.Since(started)
	return started.Add(e.Took), a.book.log(e, delivering)
}

// graceToFinish is how long a chunk may have run and still be finished after a pause is asked for.
const graceToFinish = time.Second

func (a *attempt) stream(chunk run.Chunk, started time.Time) error {
	for {
		source, err := a.records.Read(chunk.Span.Last)
		if err != nil {
			return err
		}
		if err := a.distribute(chunk, source, a.mapper.Map(source)); err != nil {
			return err
		}
		if a.records.Next > a.manifest.Span.Last {
			return a.records.End()
		}
		if a.records.Next > chunk.Span.Last {
			return nil
		}
		if err := run.Yield(a.ctx, 0); err != nil && time.Since(started) > graceToFinish {
			return err
		}
		if err := a.book.fileIfMany(); err != nil {
			return err
		}
	}
}

// distribute gives each target its rows of a batch, and accounts for the batch if it is new.
func (a *attempt) distribute(chunk run.Chunk, source *record.Batch, mapped *mapping.Result) error {
	isNew := a.isNew(chunk)
	if isNew {
		for _, reject := range mapped.Rejects {
			a.reject(source, reject)
		}
	}
	for i, out := range a.targets {
		output := &mapped.Targets[i]
		if isNew {
			a.count(i, run.Counts{Mapped: output.Mapped, Filtered: output.Filtered})
		}
		var err error
		switch {
		case output.Rows.Len() == 0:
		case out.sink != nil:
			err = out.sink.write(output.Rows, isNew)
		case isNew:
			err = a.stage(i, chunk, source, output)
		}
		if err != nil {
			return run.InTarget(out.name, err)
		}
	}
	return a.rejects.Trim(a.ctx, a.book.kept)
}

func (a *attempt) stage(target int, chunk run.Chunk, source *record.Batch, output *mapping.Output) error {
	output.Rows.Origin = source.Origin
	receipt, err := a.targets[target].stage.Write(chunk, output.Rows, output.Vars)
	for _, refusal := range receipt.Refused {
		row := int(refusal.Record - source.Records[0])
		a.pending.File(&a.rejects, a.rejecter.Of(source, row, a.targets[target].name, refusal.Reason))
		a.pending.Rejected++
	}
	a.count(target, receipt.Counts())
	return err
}

func (a *attempt) reject(source *record.Batch, reject mapping.Reject) {
	name := ""
	if reject.Target != mapping.EveryTarget {
		name = a.targets[reject.Target].name
	}
	a.pending.File(&a.rejects, a.rejecter.Of(source, reject.Row, name, reject.Reason))
	a.pending.Rejected++
	for i := range a.targets {
		if reject.Target == mapping.EveryTarget || reject.Target == i {
			a.count(i, run.Counts{Rejected: 1})
		}
	}
}

func (a *attempt) count(target int, counts run.Counts) {
	a.pending.Counts[target].Add(counts)
	logCounts(&a.entry.Targets[target], counts)
}

func logCounts(log *run.LogCounts, counts run.Counts) {
	log.Written += counts.Written
	log.Filtered += counts.Filtered
	log.Rejected += counts.Rejected
	log.InDoubt += counts.InDoubt
}

// endDeliveries finishes the chunk at all sinks at once, or abandons it there after an error.
// A sink that fails does not stop the chunk: the book notes it, and the others go on.
func (a *attempt) endDeliveries(chunk run.Chunk, cause error) error {
	var group sync.WaitGroup
	for _, out := range a.targets {
		if out.sink != nil {
			group.Go(func() { out.sink.end(cause == nil) })
		}
	}
	group.Wait()
	for i, out := range a.targets {
		if out.sink == nil {
			continue
		}
		s := out.sink
		logCounts(&a.entry.Targets[i], s.counts)
		a.entry.Retries, a.entry.Retried = a.entry.Retries+s.retries, cmp.Or(s.retried, a.entry.Retried)
		if s.stopped() {
			cause = cmp.Or(cause, s.err)
		} else if s.err != nil {
			failure := run.Failure{Chunk: chunk.Number, Span: chunk.Span, Target: out.name, Error: a.env.Redact(s.err.Error())}
			a.book.Failures = append(a.book.Failures, failure)
			a.entry.Error = cmp.Or(a.entry.Error, out.name+": "+failure.Error)
		}
	}
	return cmp.Or(cause, a.book.file())
}

// commit stores the pending parts, and then moves all that is pending into the book, or nothing.
func (a *attempt) commit() (err error) {
	if a.pending.Read == 0 {
		return nil
	}
	cut, first := make([]run.Progress, len(a.targets)), a.manifest.Span.First+a.book.Read
	for i, out := range a.targets {
		if out.stage != nil {
			cut[i].Parts, err = out.stage.Cut(run.Span{First: first, Last: first + a.pending.Read - 1})
		} else {
			cut[i].Keys, err = out.sink.keys.cut()
		}
		if err != nil {
			return run.InTarget(out.name, err)
		}
	}
	a.pending.Totals = a.mapper.TakeTotals()
	if err := a.book.Merge(a.pending, a.plan.Program); err != nil {
		return err
	}
	for i, added := range cut {
		progress := &a.book.Progress[i]
		progress.Parts, progress.Keys = slices.Concat(progress.Parts, added.Parts), slices.Concat(progress.Keys, added.Keys)
	}
	a.book.Rejects.Extend(&a.rejects)
	a.book.Lease.Progress()
	a.pending = run.Tally{Counts: make([]run.Counts, len(a.targets))}
	return nil
}
