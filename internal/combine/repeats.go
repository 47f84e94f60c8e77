package combine

import (
	"context"
	"slices"

	"tranche/internal/mapping"
	"tranche/internal/record"
	"tranche/internal/run"
)

// hashesAtOnce is how many hashes are sorted in memory, if the buckets allow.
const hashesAtOnce = 2 << 20

type keyFile struct {
	run.KeyFile
	manifest int
}

// resendRepeatedKeys leaves each key that occurs more than once with its last value: where chunks
// may have landed out of order, it sends all records with such a key again, in source order.
func (c *combiner) resendRepeatedKeys(ctx context.Context, byTarget [][]keyFile) error {
	for target, files := range byTarget {
		files = suspects(files)
		repeated, repeats, err := c.repeatedHashes(ctx, files)
		if err != nil {
			return err
		}
		counts := &c.Tally.Counts[target]
		counts.Repeats = max(counts.Repeats, repeats)
		inOrder := c.run.Threads == 1 && c.run.Epoch == 1
		if repeats == 0 || inOrder || c.run.Committing {
			continue
		}
		if c.Resent == nil {
			c.Resent = map[int]int{}
		}
		slices.SortFunc(files, func(a, b keyFile) int { return a.manifest - b.manifest })
		for _, file := range files {
			if file.manifest <= c.Resent[target] {
				continue
			}
			if err := c.resend(ctx, target, file.manifest, repeated); err != nil {
				return run.InTarget(c.run.Targets[target], err)
			}
			c.Resent[target] = file.manifest
			c.Lease.Progress()
		}
	}
	return nil
}

// suspects returns the files that repeat a key themselves, or whose range of keys meets another's.
func suspects(files []keyFile) (found []keyFile) {
	slices.SortFunc(files, func(a, b keyFile) int { return run.CompareKeys(a.Low, b.Low) })
	var highest []byte
	for i, file := range files {
		meetsEarlier := i > 0 && run.CompareKeys(file.Low, highest) <= 0
		meetsLater := i+1 < len(files) && run.CompareKeys(files[i+1].Low, file.High) <= 0
		if file.Repeats || meetsEarlier || meetsLater {
			found = append(found, file)
		}
		if run.CompareKeys(file.High, highest) > 0 {
			highest = file.High
		}
	}
	return found
}

// repeatedHashes returns, in order, the hashes that occur more than once, and how often they recur.
func (c *combiner) repeatedHashes(ctx context.Context, files []keyFile) (repeated []uint64, repeats int64, err error) {
	total := int64(1)
	for _, file := range files {
		total += file.Ends[run.KeyBuckets-1]
	}
	step := int(max(1, min(run.KeyBuckets, run.KeyBuckets*hashesAtOnce/total)))
	var hashes []uint64
	for first := 0; first < run.KeyBuckets; first += step {
		hashes = hashes[:0]
		for _, file := range files {
			if hashes, err = file.AppendHashes(ctx, c.env.Store, hashes, first, min(first+step, run.KeyBuckets)); err != nil {
				return nil, 0, err
			}
		}
		slices.Sort(hashes)
		for i := 1; i < len(hashes); i++ {
			if hashes[i] == hashes[i-1] {
				repeats++
				if len(repeated) == 0 || repeated[len(repeated)-1] != hashes[i] {
					repeated = append(repeated, hashes[i])
				}
			}
		}
	}
	return repeated, repeats, nil
}

type resender struct {
	target   int
	sink     run.Sink
	key      []int
	repeated []uint64
	records  *run.Records
	mapper   *mapping.Mapper
	folded   []byte
	subset   record.Batch
}

func (c *combiner) resend(ctx context.Context, target, number int, repeated []uint64) error {
	manifest, err := run.LoadManifest(ctx, c.env.Store, c.run.ID, number)
	if err != nil {
		return err
	}
	sink := c.plan.Targets[target].(run.Sink)
	r := &resender{target: target, sink: sink, key: sink.Traits().Key, repeated: repeated,
		records: c.plan.Records(ctx, c.env.Store, manifest), mapper: c.plan.Program.NewMapper()}
	defer r.records.Close()
	for r.records.Next <= manifest.Span.Last {
		chunk := c.run.ChunkAt(manifest, r.records.Next)
		chunk.Again = true
		r.mapper.StartChunk(chunk.Number, c.run.Thread(number))
		if err := r.sendChunk(ctx, chunk); err != nil {
			return err
		}
	}
	return c.env.StillRunning(ctx, c.run)
}

func (r *resender) sendChunk(ctx context.Context, chunk run.Chunk) error {
	var delivery run.Delivery
	for r.records.Next <= chunk.Span.Last {
		source, err := r.records.Read(chunk.Span.Last)
		if err == nil && r.pick(r.mapper.Map(source).Targets[r.target].Rows) {
			if delivery == nil {
				delivery = r.sink.Deliver(ctx, chunk, unrecorded{ctx})
			}
			err = delivery.Write(&r.subset)
		}
		if err != nil {
			if delivery != nil {
				delivery.Abandon()
			}
			return err
		}
	}
	if delivery == nil {
		return nil
	}
	return delivery.Finish()
}

// pick selects the whole records that have a row with a repeated key, and reports whether any do.
func (r *resender) pick(rows *record.Batch) bool {
	var picked []int64
	for i := range rows.Len() {
		r.folded = run.FoldKey(r.folded[:0], rows.Row(i), r.key)
		if _, found := slices.BinarySearch(r.repeated, run.HashKey(r.folded)); found {
			picked = append(picked, rows.Records[i])
		}
	}
	r.subset.Select(rows, func(i int) bool {
		_, found := slices.BinarySearch(picked, rows.Records[i])
		return found
	})
	return len(picked) > 0
}

// unrecorded is the journal of records that have already been counted.
type unrecorded struct{ ctx context.Context }

func (u unrecorded) Begin(call run.Call) error { return run.Yield(u.ctx, call.Timeout) }
func (unrecorded) End(run.Call, run.Outcome)   {}
func (unrecorded) Token(int64) string          { return "" }
func (unrecorded) Retried(error)               {}
