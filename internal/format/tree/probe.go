package tree

import (
	"encoding/json"
	"io"
	"math"
	"slices"

	"tranche/internal/format"
	"tranche/internal/job"
	"tranche/internal/record"
)

// SampleBytes is how much text is read to find the fields and the repeating node of a file of some size.
// Nothing else runs meanwhile, so a file that cannot be read whole gets a smaller sample.
func SampleBytes(size int64) int64 {
	if size > 32<<20 {
		return 8 << 20
	}
	return 32 << 20
}

// Bare is the column of a JSON record that is not an object.
const Bare = "value"

type opener = func() (io.ReadCloser, error)

var start = format.Position{Line: 1}

func (d *decoder) Probe(open opener) (layout format.Layout, err error) {
	p := &plan{Node: d.parsePath(d.options.Node)}
	var s *survey
	if p.Chosen = d.options.Node == "" || len(p.Node) == 0; p.Chosen {
		if s, err = d.outline(open); err != nil {
			return layout, err
		}
		if p.Node, err = d.choose(s); err != nil {
			return layout, err
		}
	}
	layout.Start = start
	if p.Node != nil {
		if layout.Schema, err = d.sample(open, p); err != nil {
			return layout, err
		}
	}
	if len(layout.Schema.Columns) > 0 {
		layout.Settled = map[string]string{"node": d.show(p.Node)}
	}
	// Plain values beside other fields may as well be a list within a single record.
	if names := layout.Schema.Names(); p.Chosen && len(p.Node) > 1 && (slices.Equal(names, []string{Bare}) || slices.Equal(names, []string{record.OwnText})) {
		if parent := p.Node[:len(p.Node)-1]; s.find(parent) != nil && len(s.find(parent).children) > 1 && s.repeats(p.Node) {
			return layout, d.ambiguous([]Path{p.Node, parent})
		}
	}
	layout.Schema.Open = true
	layout.Detail, err = json.Marshal(p)
	return layout, err
}

// through walks a document from its start until it ends, or until enough has been seen.
func (w *walker) through(open opener, enough func() bool) error {
	text, err := open()
	if err != nil {
		return err
	}
	defer text.Close()
	window := format.NewWindow(text, w.options.Limits.RecordBytes)
	defer window.Release()
	for !window.Last && !enough() {
		if err := window.Fill(w.line); err != nil {
			return err
		}
		used, _, err := w.Scan(window.Bytes, window.Last, math.MaxInt64)
		if err != nil {
			return err
		}
		window.Bytes = window.Bytes[used:]
	}
	return nil
}

func (d *decoder) outline(open opener) (*survey, error) {
	w, err := d.newWalker(&plan{}, start)
	if err != nil {
		return nil, err
	}
	s := new(survey)
	w.survey = s
	return s, w.through(open, func() bool {
		// Nothing is higher than the root's children, and later walks notice a tie.
		return len(s.repeating) > 0 && (w.offset > SampleBytes(d.options.Size) || w.offset > 1<<20 && len(s.repeating[0]) <= 2)
	})
}

// sample finds the records' fields, and completes the plan.
func (d *decoder) sample(open opener, p *plan) (schema record.Schema, err error) {
	if p.Context, err = d.contextValues(p.Node); err != nil {
		return schema, err
	}
	w, err := d.newWalker(p, start)
	if err != nil {
		return schema, err
	}
	var names []string
	for _, c := range p.Context {
		names = append(names, c.Name)
	}
	sample := NewSample(names, &w.arena)
	if d.Elements {
		p.Lists = new(lists)
	}
	// A record that lacks a context value may get it later, so the whole document is then searched.
	first, lacking := int64(-1), false
	w.gathering = true
	w.take = func(int, int) (int, error) {
		if first < 0 {
			first = w.offset
		}
		lacking = lacking || slices.ContainsFunc(w.Context, func(h held) bool { return len(h.Packed) == 0 })
		if w.offset > first+SampleBytes(d.options.Size) || sample.Full() {
			return w.syntax.Skip()
		}
		row := sample.Row()
		end, _, err := w.syntax.Record(&sample.Columns, row)
		if err != nil {
			return 0, err
		}
		for i, c := range p.Context {
			if !row[i].IsAbsent() {
				return 0, job.Errorf(c.line, "%s", clash(c.Name))
			}
			row[i] = w.Context[i].get(&w.arena)
		}
		if p.Lists != nil {
			sample.learnLists(p.Lists, row)
		}
		sample.Learn(row)
		return end, nil
	}
	if err := w.through(open, func() bool {
		return first >= 0 && !lacking && (w.offset > first+SampleBytes(d.options.Size) || sample.Full())
	}); err != nil {
		return schema, err
	}
	if first < 0 {
		return schema, d.explainEmpty(open, w)
	}
	for _, c := range p.Context {
		if !c.found {
			return schema, job.Errorf(c.line, "context %s: the document has no %s: correct the path or, if the value is optional, %s", c.Name, d.show(c.Path), useEach)
		}
	}
	sample.learnLate(p.Context)
	sample.lists = p.Lists
	return sample.Schema(d.options.Expected), nil
}

// explainEmpty tells a document without records from a mistaken node.
func (d *decoder) explainEmpty(open opener, w *walker) error {
	if w.reached || w.plan.Chosen {
		return nil
	}
	s, err := d.outline(open)
	if err != nil {
		return err
	}
	return d.missing(s, w.plan.Node)
}
