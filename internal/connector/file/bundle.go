package file

import (
	"context"
	"encoding/json"
	"slices"

	"tranche/internal/format/parquet"
	"tranche/internal/run"
)

// S3 copies only ranges of 5 MiB or more, so headers, small parts and all that must be compressed pass
// through the function that joins a file. Where that is much, workers first make fragments: stretches of
// the finished file, large enough to be copied. Sizes here are in the units of run.Bundler.
const (
	mostThroughCombiner = 16
	bundleUnits         = 8
	slicesPerUnit       = 32 // so that a bundle of tiny slices does not take too many requests
	mostBundles         = 2000
	// copiesAtOnce is how many files are published side by side when none of their bytes come here.
	copiesAtOnce = 128
)

var _ run.Bundler = (*target)(nil)

// bundle is one worker's task.
type bundle struct {
	Fragments []fragment    `json:"fragments"`
	Shape     parquet.Shape `json:"shape,omitzero"`
}

// fragment is consecutive slices of a file.
type fragment struct {
	Place  place    `json:"place"`
	Last   bool     `json:"last,omitempty"`
	Slices []rowsOf `json:"slices"`
}

// place is where a fragment belongs, and its part's Detail.
type place struct {
	File   int `json:"file"`
	First  int `json:"first"` // of the file's slices
	Slices int `json:"slices"`
}

type rowsOf struct {
	Part run.Part `json:"part"`
	Skip int64    `json:"skip,omitempty"`
	Rows int64    `json:"rows"`
}

// size estimates the stored bytes.
func (s slice) size() int64 {
	return int64(float64(s.part.Length) * float64(s.rows) / float64(s.part.Rows))
}

// weigh estimates a file's stored bytes, and those that would pass through the function that joins it.
func (t *target) weigh(file *output, unit int64) (size, through int64) {
	through = unit / 2
	for _, rows := range file.slices {
		if size += rows.size(); rows.size() < unit/3 {
			through += unit / 2 // with what tops it up
		}
	}
	text, isText := t.writing.(*textWriting)
	if _, zipped := t.writing.(xlsxWriting); zipped || isText && text.packFile != plain {
		through = size
	}
	return size, min(size, through)
}

// Bundles implements run.Bundler.
func (t *target) Bundles(parts []run.Part, unit int64) (tasks []json.RawMessage, err error) {
	all, err := t.plan(parts)
	if err != nil {
		return nil, err
	}
	var files []*output
	var total, through int64
	for _, s := range all {
		for _, file := range s.files {
			size, passing := t.weigh(file, unit)
			files, total, through = append(files, file), total+size, through+passing
		}
	}
	if through <= mostThroughCombiner*unit {
		return nil, nil
	}
	var shape parquet.Shape
	if unsettled, ok := t.writing.(parquetWriting); ok {
		settled, err := unsettled.settle(files)
		if err != nil {
			return nil, err
		}
		shape = settled.(parquetWriting).shape
	}
	for _, b := range t.deal(files, unit, max(bundleUnits*unit, total/mostBundles)) {
		b.Shape = shape
		task, err := json.Marshal(b)
		if err != nil {
			return nil, err
		}
		tasks = append(tasks, task)
	}
	return tasks, nil
}

// deal cuts files into fragments, and fills bundles of about a size with them. Only text can be cut,
// so a larger file of another format is left to the combiner, which has more time than a worker.
func (t *target) deal(files []*output, unit, size int64) (bundles []bundle) {
	_, isText := t.writing.(*textWriting)
	filled := size
	for i, file := range files {
		if whole, _ := t.weigh(file, unit); !isText && whole > 4*size {
			continue
		}
		next, weight := fragment{Place: place{File: i}}, int64(0)
		for n, rows := range file.slices {
			next.Slices = append(next.Slices, rowsOf{rows.part, rows.skip, rows.rows})
			weight += max(rows.size(), unit/slicesPerUnit)
			if next.Last = n == len(file.slices)-1; !next.Last && (!isText || weight < size) {
				continue
			}
			if filled >= size {
				bundles, filled = append(bundles, bundle{}), 0
			}
			next.Place.Slices, filled = len(next.Slices), filled+weight
			last := &bundles[len(bundles)-1]
			last.Fragments = append(last.Fragments, next)
			next, weight = fragment{Place: place{File: i, First: n + 1}}, 0
		}
	}
	return bundles
}

// Bundle implements run.Bundler.
func (t *target) Bundle(ctx context.Context, task json.RawMessage, scratch run.Scratch) ([]run.Part, error) {
	var b bundle
	if err := json.Unmarshal(task, &b); err != nil {
		return nil, err
	}
	w := t.writing
	if unsettled, ok := w.(parquetWriting); ok {
		unsettled.shape = b.Shape
		w = unsettled
	}
	parts := make([]run.Part, len(b.Fragments))
	return parts, each(len(parts), func(i int) (err error) {
		parts[i], err = t.makeFragment(ctx, w, b.Fragments[i], scratch)
		return err
	})
}

func (t *target) makeFragment(ctx context.Context, w writing, f fragment, scratch run.Scratch) (part run.Part, err error) {
	part.Key = scratch.NewKey()
	draft, err := scratch.Store.Draft(ctx, part.Key)
	if err != nil {
		return part, err
	}
	defer draft.Discard()
	out := &measured{Draft: draft}
	j, err := fragmentJoiner(ctx, w, f, out, scratch.Store)
	if err != nil {
		return part, err
	}
	for _, stored := range f.Slices {
		rows, err := t.whole(stored.Part)
		if rows.skip, rows.rows = stored.Skip, stored.Rows; err == nil {
			err = j.add(rows)
		}
		if part.Rows += rows.rows; err != nil {
			return part, err
		}
	}
	if err := j.finish(); err != nil {
		return part, err
	}
	if part.Detail, err = json.Marshal(f.Place); err != nil {
		return part, err
	}
	part.Length = out.size
	return part, draft.Commit()
}

// fragmentJoiner leaves out the head and the tail, where they belong to other fragments.
func fragmentJoiner(ctx context.Context, w writing, f fragment, out run.Draft, state run.Store) (joiner, error) {
	text, isText := w.(*textWriting)
	if !isText {
		return w.joiner(ctx, out, state)
	}
	inner := *text
	if f.Place.First > 0 {
		inner.head = nil
	}
	if !f.Last {
		inner.tail = nil
	}
	j, err := inner.joiner(ctx, out, state)
	if err == nil {
		j.(*textJoiner).started = f.Place.First > 0
	}
	return j, err
}

// measured is a draft that counts its bytes.
type measured struct {
	run.Draft
	size int64
}

func (m *measured) Write(p []byte) (int, error) {
	m.size += int64(len(p))
	return m.Draft.Write(p)
}

func (m *measured) Append(from run.Store, key string, offset, length int64) error {
	m.size += length
	return m.Draft.Append(from, key, offset, length)
}

// joinBundled seals the files that workers have made fragments of, and returns the others.
func (p *prepared) joinBundled(ctx context.Context) (others []*output, err error) {
	if len(p.load.Bundled) == 0 {
		return p.files, nil
	}
	fragments, covered, rows := make([][]run.Part, len(p.files)), make([]int, len(p.files)), make([]int64, len(p.files))
	for _, part := range p.load.Bundled {
		var at place
		if json.Unmarshal(part.Detail, &at) != nil || at.File >= len(p.files) || at.First != covered[at.File] {
			return nil, run.Mismatch("the fragments that workers have joined do not meet")
		}
		fragments[at.File] = append(fragments[at.File], part)
		covered[at.File] += at.Slices
		rows[at.File] += part.Rows
	}
	err = eachOf(copiesAtOnce, len(p.files), func(i int) error {
		file := p.files[i]
		if fragments[i] == nil {
			return nil
		}
		if rows[i] != file.rows {
			return run.Mismatch("%s has %d rows, and workers have joined %d", file.name, file.rows, rows[i])
		}
		store, key, err := locate(ctx, p.target.env, file.name)
		if err != nil {
			return err
		}
		draft, err := store.Draft(ctx, key)
		if err != nil {
			return err
		}
		file.draft = draft
		for _, part := range fragments[i] {
			if err := draft.Append(p.load.State, part.Key, 0, part.Length); err != nil {
				return err
			}
		}
		return draft.Seal()
	})
	return slices.DeleteFunc(slices.Clone(p.files), func(file *output) bool { return file.draft != nil }), err
}
