package file

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"tranche/internal/format/parquet"
	"tranche/internal/record"
	"tranche/internal/run"
)

// label is a part's Detail.
type label struct {
	Style     string   `json:"style"`
	Input     string   `json:"input,omitempty"` // if each input has its own files
	Chunk     int64    `json:"chunk,omitempty"` // if each chunk has
	Variables []string `json:"variables,omitempty"`

	Separator int64         `json:"separator,omitempty"` // the bytes to drop if text starts a file
	Shape     parquet.Shape `json:"shape,omitzero"`
}

// writer puts all parts of a cut into one scratch object, or straight into their file.
type writer struct {
	target             *target
	perChunk, perInput bool
	rows               rowWriter
	out                backlog
	label              label
	part               run.Part
	parts              []run.Part
	chunks             int // that have had a file of their own
}

func (t *target) Writer(ctx context.Context, scratch run.Scratch) run.StageWriter {
	return &writer{
		target: t, perChunk: t.perChunk(), perInput: t.perInput(), label: label{Style: t.style},
		out: backlog{spool: spool{ctx: ctx, scratch: scratch}, holding: t.canPlace(ctx, scratch)},
	}
}

func (w *writer) Write(chunk run.Chunk, rows, vars *record.Batch) (receipt run.Receipt, err error) {
	if rows.Len() == 0 {
		return receipt, nil
	}
	if w.rows == nil {
		if w.rows, err = w.target.writing.writer(&w.out); err != nil {
			return receipt, err
		}
	}
	if w.perChunk || w.perInput {
		if err := w.choose(chunk, rows, vars); err != nil {
			return receipt, err
		}
	}
	var to int
	for from := 0; from < rows.Len(); from = to {
		to = rows.RecordEnd(from)
		refusal, err := w.rows.add(rows, from, to)
		if err != nil {
			return receipt, err
		}
		if refusal != nil {
			receipt.Refused = append(receipt.Refused, run.Refusal{Record: rows.Records[from], Rows: int64(to - from), Reason: refusal.Error()})
			continue
		}
		receipt.Records++
		receipt.Rows += int64(to - from)
	}
	w.part.Records += receipt.Records
	w.part.Rows += receipt.Rows
	if w.rows.full() {
		err = w.endPart()
	}
	return receipt, err
}

// choose starts a new part if the rows belong to another file than those before them.
func (w *writer) choose(chunk run.Chunk, rows, vars *record.Batch) error {
	next := w.label
	if w.perInput {
		next.Input = rows.Origin.Name
	}
	if w.perChunk && chunk.Number != next.Chunk {
		next.Chunk, next.Variables = chunk.Number, nil
		if w.chunks++; w.chunks > w.target.env.Limits.Files {
			return w.target.tooManyFiles()
		}
	}
	if w.target.name.has(variablePart) {
		var err error
		if next.Variables, err = w.variables(next.Variables, rows, vars); err != nil {
			return err
		}
	}
	if next.Input == w.label.Input && next.Chunk == w.label.Chunk {
		return nil
	}
	err := w.endPart()
	w.label = next
	return err
}

// variables returns the values that name a chunk's file, given those of its earlier rows.
func (w *writer) variables(earlier []string, rows, vars *record.Batch) ([]string, error) {
	names := w.target.settings.NameVariables()
	for i := range rows.Len() {
		values := make([]string, len(names))
		for column, name := range names {
			values[column] = vars.Row(i)[column].Scalar().String()
			if err := checkNamePart("{vars."+name+"}", values[column]); err != nil {
				return nil, fmt.Errorf("record %d: %w", rows.Records[i], err)
			}
		}
		if earlier != nil && !slices.Equal(earlier, values) {
			return nil, fmt.Errorf("record %d: the file name %s changes within a chunk, from %q to %q: set chunking.size to 1, or name the file by a value that a chunk's records share",
				rows.Records[i], w.target.name, earlier, values)
		}
		earlier = values
	}
	return earlier, nil
}

func (w *writer) endPart() (err error) {
	if w.part.Rows == 0 {
		return nil
	}
	if err := w.rows.end(&w.label); err != nil {
		return err
	}
	w.part.Length = w.out.length() - w.part.Offset
	w.part.Detail, err = json.Marshal(w.label)
	w.parts, w.part = append(w.parts, w.part), run.Part{Offset: w.out.length()}
	return err
}

func (w *writer) Cut(span run.Span) ([]run.Part, error) {
	if err := w.endPart(); err != nil {
		return nil, err
	}
	parts := w.parts
	w.parts, w.part = nil, run.Part{}
	defer w.out.discard()
	if w.out.holding && w.out.size == 0 {
		if placed, ok := w.target.ahead.place(span, parts, w.label, &w.out); ok {
			return placed, nil
		}
	}
	if err := w.out.spill(); err != nil {
		return nil, err
	}
	for i := range parts {
		parts[i].Key = w.out.key
	}
	return parts, w.out.commit()
}

func (w *writer) Discard() { w.out.discard() }
