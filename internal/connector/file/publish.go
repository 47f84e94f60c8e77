package file

import (
	"context"
	"fmt"
	"os"

	"tranche/internal/run"
)

// prepared is a load whose files are sealed drafts.
type prepared struct {
	target  *target
	load    run.Load
	series  []*series
	files   []*output
	writing writing
	receipt run.Receipt
}

func (t *target) Prepare(ctx context.Context, load run.Load) (run.Prepared, error) {
	all, err := t.plan(load.Parts)
	if err != nil {
		return nil, err
	}
	p := &prepared{target: t, load: load, series: all, writing: t.writing}
	for _, s := range all {
		p.files = append(p.files, s.files...)
	}
	for _, file := range p.files {
		for _, rows := range file.slices {
			if p.receipt.Rows += rows.rows; rows.skip+rows.rows == rows.part.Rows {
				p.receipt.Records += rows.part.Records
			}
		}
	}
	if unsettled, ok := t.writing.(settler); ok {
		if p.writing, err = unsettled.settle(p.files); err != nil {
			return nil, err
		}
	}
	if t.toStdout() { // It cannot be taken back, so it waits for Commit.
		return p, nil
	}
	if err := p.buildAll(ctx); err != nil {
		p.Discard()
		return nil, err
	}
	return p, nil
}

// assembly is a file being joined.
type assembly struct {
	draft  run.Draft
	joiner joiner
	added  []run.Part
}

func (t *target) assemble(ctx context.Context, name string, w writing, state run.Store) (*assembly, error) {
	a := &assembly{draft: passing{os.Stdout, ctx}}
	if !t.toStdout() {
		store, key, err := locate(ctx, t.env, name)
		if err != nil {
			return nil, err
		}
		if a.draft, err = store.Draft(ctx, key); err != nil {
			return nil, err
		}
	}
	var err error
	if a.joiner, err = w.joiner(ctx, a.draft, state); err != nil {
		a.draft.Discard()
		return nil, err
	}
	return a, nil
}

func (p *prepared) buildAll(ctx context.Context) error {
	files, err := p.joinBundled(ctx)
	if err != nil {
		return err
	}
	return each(len(files), func(i int) error { return p.build(ctx, files[i]) })
}

// build joins and seals a file.
func (p *prepared) build(ctx context.Context, file *output) (err error) {
	a := p.target.ahead.handOver(file)
	if a == nil {
		if a, err = p.target.assemble(ctx, file.name, p.writing, p.load.State); err != nil {
			return err
		}
	}
	file.draft = a.draft
	for _, rows := range file.slices[len(a.added):] {
		if err := a.joiner.add(rows); err != nil {
			return fmt.Errorf("%s: %w", file.name, err)
		}
	}
	if err := a.joiner.finish(); err != nil {
		return fmt.Errorf("%s: %w", file.name, err)
	}
	return a.draft.Seal()
}

func (p *prepared) Receipt() run.Receipt { return p.receipt }

func (p *prepared) Commit(ctx context.Context) (run.Published, error) {
	t := p.target
	if t.toStdout() {
		return run.Published{}, p.buildAll(ctx)
	}
	inputs, results := t.inputs(), make([]run.Published, len(p.series))
	err := each(len(p.series), func(i int) (err error) {
		results[i], err = t.publish(ctx, p.series[i], p.load.Order, inputs)
		return err
	})
	var all run.Published
	for _, result := range results {
		all.Files, all.Notes = append(all.Files, result.Files...), append(all.Notes, result.Notes...)
	}
	p.Discard() // Files that a newer run kept out
	return all, err
}

func (p *prepared) Discard() {
	for _, file := range p.files {
		if file.draft != nil {
			file.draft.Discard()
		}
	}
}
