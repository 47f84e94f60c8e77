package file

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"tranche/internal/format"
	"tranche/internal/format/xlsx"
	"tranche/internal/job"
	"tranche/internal/record"
	"tranche/internal/record/packed"
	"tranche/internal/run"
)

// xlsxReading reads a sheet once, and spools its records for the workers.
type xlsxReading struct{ options format.Options }

func (x xlsxReading) open(ctx context.Context, in *input) (*xlsx.Book, error) {
	options := xlsx.Options{Options: x.options, Zone: cmp.Or(in.source.env.Zone, time.UTC), Guard: in.guard}
	return xlsx.Open(&readAhead{ranges: in.ranges(ctx)}, in.Object.Size, options)
}

func (x xlsxReading) probe(ctx context.Context, in *input) (found survey, err error) {
	book, err := x.open(ctx, in)
	if err != nil {
		return found, err
	}
	defer book.Close()
	if in.Layout, err = book.Probe(); err != nil {
		return found, err
	}
	reader, err := book.Reader(in.Layout, in.Layout.Start.Line)
	if err != nil {
		return found, err
	}
	defer reader.Close()
	found.spelling, err = in.settle(reader, 0)
	for err == nil && reader.Count() < smallSample {
		_, err = reader.Read(1)
	}
	found.records, found.bytes = reader.Estimate()
	if errors.Is(err, io.EOF) {
		found.records, err = reader.Count(), nil
	}
	return found, err
}

func (x xlsxReading) walk(ctx context.Context, in *input, at format.Position, scratch run.Scratch) (walker, error) {
	book, err := x.open(ctx, in)
	if err != nil {
		return nil, err
	}
	reader, err := book.Reader(in.Layout, at.Line)
	if err != nil {
		book.Close()
		return nil, err
	}
	return &xlsxWalker{book, reader, scratch}, nil
}

func (xlsxReading) read(ctx context.Context, in *input, piece run.Piece, state run.Store) (record.Reader, error) {
	spooled, err := state.Open(ctx, run.Object{Key: piece.Spool}, 0, piece.Length)
	if err != nil {
		return nil, err
	}
	return packed.NewReader(spooled, in.Layout.Schema.Width(), nil), nil
}

type xlsxWalker struct {
	book    *xlsx.Book
	reader  *xlsx.Reader
	scratch run.Scratch
}

func (w *xlsxWalker) cut(ctx context.Context, n int64) (piece run.Piece, err error) {
	spooled := &spool{ctx: ctx, scratch: w.scratch}
	defer spooled.discard()
	writer := packed.NewWriter(spooled)
	for ; piece.Records < n; piece.Records++ {
		one, err := w.reader.Read(1)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return piece, err
		}
		if err := cmp.Or(ctx.Err(), writer.Write(one, 0, 1)); err != nil {
			return piece, err
		}
	}
	if err := writer.Flush(); err != nil {
		return piece, err
	}
	piece.Spool, piece.Length = spooled.key, spooled.size
	return piece, spooled.commit()
}

func (w *xlsxWalker) position() format.Position { return format.Position{Line: w.reader.Line()} }
func (w *xlsxWalker) Close() error              { return errors.Join(w.reader.Close(), w.book.Close()) }

// xlsxWriting joins a sheet's rows as it would any text, but into a workbook.
type xlsxWriting struct {
	*textWriting
	sheet  string
	schema record.Schema
}

func newXLSXWriting(settings job.FileTarget, schema record.Schema) (writing, error) {
	settings.Encoding = ""
	text, err := newTextWriting(func() (format.Encoder, error) { return xlsx.NewEncoder(settings.FileFormat, schema) }, settings, plain)
	return xlsxWriting{text, settings.Sheet, schema}, err
}

func (x xlsxWriting) preview(rows *record.Batch) (string, error) {
	return previewRows(x.schema, rows), nil
}

func (x xlsxWriting) joiner(ctx context.Context, out run.Draft, state run.Store) (joiner, error) {
	book, err := xlsx.NewWriter(out, x.sheet)
	if err != nil {
		return nil, err
	}
	return x.joinInto(ctx, passing{book, ctx}, book.Close, state)
}
