package tree

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"tranche/internal/format"
	"tranche/internal/record"
)

// NewDecoder returns a decoder that streams the records of a document.
func NewDecoder(f Format, options format.Options) format.Decoder { return &decoder{f, options} }

type decoder struct {
	Format
	options format.Options
}

// plan is how one document is read: a layout's Detail.
type plan struct {
	Node    Path           `json:"node"`             // in JSON, it starts with the root's name, ""
	Chosen  bool           `json:"chosen,omitempty"` // the job names no node
	Context []contextValue `json:"context,omitempty"`
	Lists   *lists         `json:"lists,omitempty"`
}

func (d *decoder) parsePath(text string) Path {
	path := ParsePath(text)
	for i, name := range path {
		path[i] = d.Local(name)
	}
	if d.Elements {
		return path
	}
	return slices.Insert(path, 0, "")
}

func (d *decoder) show(path Path) string {
	if d.Elements {
		return path.String()
	}
	return path[1:].String()
}

func (d *decoder) resume(layout format.Layout, at format.Position) (*walker, error) {
	p := new(plan)
	if err := json.Unmarshal(layout.Detail, p); err != nil {
		return nil, err
	}
	return d.newWalker(p, at)
}

func (d *decoder) Scanner(layout format.Layout, at format.Position) (format.Scanner, error) {
	return d.resume(layout, at)
}

func (d *decoder) Reader(layout format.Layout, at format.Position, text io.Reader) (record.Reader, error) {
	w, err := d.resume(layout, at)
	if err != nil {
		return nil, err
	}
	columns := NewColumns(layout.Schema.Names(), &w.arena)
	columns.lists = w.plan.Lists
	r := &reader{walker: w, window: format.NewWindow(text, d.options.Limits.RecordBytes), batch: record.NewBatch(layout.Schema.Width())}
	w.take = func(used, at int) (int, error) {
		row := r.batch.AddRow()
		end, fault, err := w.read(columns, row)
		if err != nil {
			r.batch.Truncate(r.batch.Len() - 1)
			return 0, err
		}
		if r.batch.Lines = append(r.batch.Lines, w.lineAt(used+at)); fault != "" {
			Reject(r.batch, fault, w.text[used+at:used+end])
		}
		return end, nil
	}
	return r, nil
}

// read reads a record, with its context values.
func (w *walker) read(columns *Columns, row []record.Value) (end int, fault string, err error) {
	if end, fault, err = w.syntax.Record(columns, row); err != nil {
		return 0, "", err
	}
	for i := range w.Context { // They are the first columns.
		if !row[i].IsAbsent() {
			fault = clash(w.plan.Context[i].Name)
		}
		row[i] = w.Context[i].get(&w.arena)
	}
	columns.Finish(row)
	return end, fault, nil
}

func clash(name string) string {
	return fmt.Sprintf("%s is both a field and a context value: give the context value another name", name)
}

type reader struct {
	*walker
	window *format.Window
	batch  *record.Batch
}

func (r *reader) Read(limit int) (*record.Batch, error) {
	for r.batch.Reset(); ; {
		used, _, err := r.walk(r.window.Bytes, r.window.Last, int64(min(limit, record.BatchRows(r.batch.Width))))
		r.window.Bytes = r.window.Bytes[used:]
		switch {
		case err != nil && !errors.Is(err, errBetween): // where a piece of the document ends
			return nil, err
		case r.batch.Len() > 0:
			return r.batch, nil
		case r.window.Last:
			return nil, io.EOF
		}
		if err := r.window.Fill(r.line); err != nil {
			return nil, err
		}
	}
}

func (r *reader) Close() error {
	r.window.Release()
	record.Release(&r.batch)
	return nil
}

// Reject marks a batch's last row as a fault.
func Reject(b *record.Batch, reason string, raw []byte) {
	clear(b.Row(b.Len() - 1))
	b.Faults = append(b.Faults, record.Fault{Row: b.Len() - 1, Reason: reason, Raw: raw})
}
