package file

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tranche/internal/format"
	"tranche/internal/format/parquet"
	"tranche/internal/job"
	"tranche/internal/record"
	"tranche/internal/run"
)

// parquetReading reads Parquet files in place. Offsets count rows.
type parquetReading struct{}

// footers keeps the footer last read, as a file's pieces follow one another.
type footers struct{ last atomic.Pointer[footer] }

type footer struct {
	name string
	tag  string
	file *parquet.File
}

func (parquetReading) open(ctx context.Context, in *input) (*parquet.File, error) {
	if last := in.source.footers.last.Load(); last != nil && last.name == in.name && last.tag == in.Object.Tag {
		return last.file.Through(in.ranges(ctx)), nil
	}
	env := in.source.env
	file, err := parquet.Open(in.ranges(ctx), in.Object.Size, parquet.Options{Limits: env.Limits, Zone: cmp.Or(env.Zone, time.UTC), Guard: in.guard})
	if err == nil {
		in.source.footers.last.Store(&footer{in.name, in.Object.Tag, file})
	}
	return file, err
}

func (p parquetReading) probe(ctx context.Context, in *input) (found survey, err error) {
	file, err := p.open(ctx, in)
	if err != nil {
		return found, err
	}
	in.Layout.Schema = file.Schema()
	found.records, found.bytes = file.Size()
	found.bytes = max(found.bytes, found.records*int64(8*in.Layout.Schema.Width())) // Dictionaries hide the work.
	reader, err := file.Reader(0)
	if err != nil || !in.declaresText() {
		return found, err
	}
	found.spelling, err = in.settle(reader, 0)
	return found, err
}

// declaresText reports whether the job gives a type to a column that holds text, which may have a spelling.
func (in *input) declaresText() bool {
	return slices.ContainsFunc(in.source.env.Types, func(declared job.Entry[job.Type]) bool {
		column := in.Layout.Schema.Find(declared.Name)
		return column >= 0 && in.Layout.Schema.Columns[column].Kind == record.Text
	})
}

func (p parquetReading) walk(ctx context.Context, in *input, at format.Position, _ run.Scratch) (walker, error) {
	file, err := p.open(ctx, in)
	if err != nil {
		return nil, err
	}
	rows, _ := file.Size()
	return &parquetWalker{next: at.Offset, rows: rows}, nil
}

func (p parquetReading) read(ctx context.Context, in *input, piece run.Piece, _ run.Store) (record.Reader, error) {
	file, err := p.open(ctx, in)
	if err != nil {
		return nil, err
	}
	return file.Reader(piece.Offset)
}

type parquetWalker struct{ next, rows int64 }

func (w *parquetWalker) cut(_ context.Context, n int64) (run.Piece, error) {
	piece := run.Piece{Offset: w.next, Length: -1, Records: min(n, w.rows-w.next)}
	w.next += piece.Records
	return piece, nil
}

func (w *parquetWalker) position() format.Position { return format.Position{Offset: w.next} }
func (w *parquetWalker) Close() error              { return nil }

// parquetWriting makes a row group of each part.
type parquetWriting struct {
	schema  record.Schema
	shape   parquet.Shape // of the rows of all files
	writers *sync.Pool    // between parts, for their buffers
}

func newParquetWriting(schema record.Schema) writing {
	return parquetWriting{schema: schema, writers: &sync.Pool{New: func() any { return parquet.NewWriter(schema) }}}
}

func (p parquetWriting) writer(out io.Writer) (rowWriter, error) {
	return &parquetWriter{writers: p.writers, out: out}, nil
}

func (p parquetWriting) preview(rows *record.Batch) (string, error) {
	return previewRows(p.schema, rows), nil
}

// previewRows shows the rows of a binary file as JSON Lines.
func previewRows(schema record.Schema, rows *record.Batch) string {
	var text []byte
	for i := range rows.Len() {
		text = append(record.ObjectValue(schema.AppendFields(nil, rows.Row(i))).AppendJSON(text), '\n')
	}
	return string(text)
}

// settle gives all of a run's files the same column types, so that they can be read as one table.
func (p parquetWriting) settle(files []*output) (_ writing, err error) {
	p.shape = parquet.ShapeOf(p.schema)
	for _, file := range files {
		for _, rows := range file.slices {
			if p.shape, err = p.shape.Merge(rows.label.Shape); err != nil {
				return nil, err
			}
		}
	}
	return p, nil
}

func (p parquetWriting) joiner(ctx context.Context, out run.Draft, state run.Store) (joiner, error) {
	j, err := parquet.NewJoiner(out, p.shape)
	return parquetJoiner{j, ctx, out, state}, err
}

type parquetWriter struct {
	writers *sync.Pool
	part    *parquet.Writer // nil between parts
	out     io.Writer
}

func (w *parquetWriter) add(rows *record.Batch, from, to int) (refusal, err error) {
	if w.part == nil {
		w.part = w.writers.Get().(*parquet.Writer)
	}
	return w.part.Add(rows, from, to)
}

func (w *parquetWriter) full() bool { return w.part.Full() }

func (w *parquetWriter) end(l *label) (err error) {
	if l.Shape, err = w.part.End(w.out); err == nil {
		w.writers.Put(w.part)
		w.part = nil
	}
	return err
}

type parquetJoiner struct {
	file  *parquet.Joiner
	ctx   context.Context
	out   run.Draft
	state run.Store
}

func (j parquetJoiner) add(rows slice) error {
	part := rows.part
	object := ranges{j.ctx, j.state, run.Object{Key: part.Key, Size: part.Offset + part.Length}}
	return j.file.Add(parquet.Part{
		ReaderAt: io.NewSectionReader(object, part.Offset, part.Length), Size: part.Length, Shape: rows.label.Shape,
		Copy: func(offset, length int64) error { return j.out.Append(j.state, part.Key, part.Offset+offset, length) },
	}, rows.skip, rows.rows)
}

func (j parquetJoiner) finish() error { return j.file.Finish() }
