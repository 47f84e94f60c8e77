package file

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"unicode/utf8"

	"tranche/internal/format"
	"tranche/internal/mapping"
	"tranche/internal/record"
	"tranche/internal/run"
)

// A small sample usually settles how numbers and dates are spelt. Dates in order may need
// a large one to reach a day after the twelfth.
var sampleSizes = []struct{ records, bytes int }{{1000, 1 << 20}, {100_000, 16 << 20}}

// textReading reads a format whose records lie one after another in text.
type textReading struct{ decoder format.Decoder }

func readText(decoder format.Decoder, err error) (reading, error) { return textReading{decoder}, err }

func (t textReading) probe(ctx context.Context, in *input) (found survey, err error) {
	if err := in.sniff(ctx); err != nil {
		return found, err
	}
	in.Layout, err = t.decoder.Probe(func() (io.ReadCloser, error) { return in.open(ctx, 0) })
	if err != nil {
		return found, err
	}
	w, err := t.start(ctx, in, in.Layout.Start)
	if err != nil {
		return found, err
	}
	defer w.Close()
	var sample bytes.Buffer
	records, ended := 0, false
	for _, size := range sampleSizes {
		for !ended && records < size.records && sample.Len() < size.bytes {
			passed, err := w.pass(1, &sample)
			if err != nil {
				return found, err
			}
			records, ended = records+int(passed), passed == 0
		}
		if found.spelling, err = t.settle(in, sample.Bytes()); err == nil || ended {
			break
		}
	}
	found.records, found.bytes = int64(records), int64(sample.Len())
	if !ended {
		// As much text comes from each stored byte as has come so far.
		found.bytes = int64(float64(in.Object.Size) * float64(sample.Len()+len(w.window.Bytes)) / float64(w.text.stored.read))
		found.records = found.bytes * int64(records) / int64(sample.Len())
	}
	return found, err
}

func (t textReading) settle(in *input, sample []byte) (record.Spelling, error) {
	reader, err := t.decoder.Reader(in.Layout, in.Layout.Start, bytes.NewReader(sample))
	if err != nil {
		return record.Spelling{}, err
	}
	defer reader.Close()
	var delimiter rune
	if text := in.Layout.Settled["delimiter"]; text != "" {
		delimiter, _ = utf8.DecodeRuneInString(text)
	}
	return in.settle(reader, delimiter)
}

// settle decides from a sample how the file spells its typed columns, and notes that for the report.
func (in *input) settle(reader record.Reader, delimiter rune) (record.Spelling, error) {
	given := record.Spelling{Decimal: in.source.settings.Decimal, Thousands: in.source.settings.Thousands}
	types := in.source.env.Types
	if len(types) == 0 {
		return given, nil
	}
	sample := &record.Batch{Width: in.Layout.Schema.Width()}
	var arena record.Arena
	for {
		batch, err := reader.Read(256)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return given, err
		}
		for i := range batch.Len() {
			row := sample.AddRow()
			for column, value := range batch.Row(i) {
				row[column] = arena.Clone(value)
			}
		}
		sample.Lines = append(sample.Lines, batch.Lines...)
	}
	spelling, err := mapping.Settle(types, in.Layout.Schema, sample, given, delimiter)
	settled := map[string]string{"decimal": spelling.Decimal, "thousands": spelling.Thousands}
	for column, layout := range spelling.Layouts {
		settled["types."+column] = layout
	}
	maps.DeleteFunc(settled, func(_, value string) bool { return value == "" })
	maps.Copy(settled, in.Layout.Settled)
	if err == nil {
		in.Layout.Settled = settled
	}
	return spelling, err
}

func (t textReading) walk(ctx context.Context, in *input, at format.Position, scratch run.Scratch) (walker, error) {
	w, err := t.start(ctx, in, at)
	if err != nil {
		return nil, err
	}
	w.scratch = scratch
	return w, nil
}

func (t textReading) start(ctx context.Context, in *input, at format.Position) (*textWalker, error) {
	scanner, err := t.decoder.Scanner(in.Layout, at)
	if err != nil {
		return nil, err
	}
	text, err := in.open(ctx, at.Offset)
	if err != nil {
		return nil, err
	}
	return &textWalker{in: in, text: text, scanner: scanner, window: format.NewWindow(text, in.source.env.Limits.RecordBytes)}, nil
}

func (t textReading) read(ctx context.Context, in *input, piece run.Piece, state run.Store) (record.Reader, error) {
	var text io.ReadCloser
	var err error
	if piece.Spool != "" {
		text, err = state.Open(ctx, run.Object{Key: piece.Spool}, 0, piece.Length)
	} else {
		text, err = in.store.Open(ctx, in.Object, piece.Offset, piece.Length)
	}
	if err != nil {
		return nil, err
	}
	reader, err := t.decoder.Reader(in.Layout, format.Position{Offset: piece.Offset, Line: piece.Line, State: piece.Detail}, text)
	if err != nil {
		text.Close()
		return nil, err
	}
	return textReader{reader, text}, nil
}

// textReader closes its text with itself.
type textReader struct {
	record.Reader
	text io.Closer
}

func (r textReader) Close() error { return errors.Join(r.Reader.Close(), r.text.Close()) }

// textWalker cuts plain text into byte ranges, and any other into a spool for each piece.
// A piece's Offset is that in the text in both cases.
type textWalker struct {
	in      *input
	text    *stream
	window  *format.Window
	scanner format.Scanner
	scratch run.Scratch
}

func (w *textWalker) cut(ctx context.Context, n int64) (piece run.Piece, err error) {
	at := w.position()
	piece = run.Piece{Offset: at.Offset, Line: at.Line, Detail: at.State}
	copied := &spool{ctx: ctx, scratch: w.scratch}
	defer copied.discard()
	to := io.Discard
	if w.in.spooled() {
		to = copied
	}
	if piece.Records, err = w.pass(n, to); err != nil || piece.Records == 0 {
		return piece, err
	}
	if w.in.spooled() && w.in.source.env.Spread && w.text.outlasts(w.in.Object.Size, longestInvocation) {
		return piece, errTooSlow
	}
	piece.Length, piece.Spool = w.position().Offset-at.Offset, copied.key
	return piece, copied.commit()
}

// pass copies the next n records, or fewer where the file ends.
func (w *textWalker) pass(n int64, to io.Writer) (passed int64, err error) {
	for {
		if len(w.window.Bytes) > 0 || w.window.Last {
			used, records, err := w.scanner.Scan(w.window.Bytes, w.window.Last, n-passed)
			if err != nil {
				return passed, err
			}
			if _, err := to.Write(w.window.Bytes[:used]); err != nil {
				return passed, err
			}
			w.window.Bytes = w.window.Bytes[used:]
			if passed += records; passed == n || w.window.Last {
				return passed, nil
			}
		}
		if err := w.window.Fill(w.position().Line); err != nil {
			return passed, err
		}
	}
}

func (w *textWalker) position() format.Position { return w.scanner.Position() }

func (w *textWalker) Close() error {
	w.window.Release()
	return w.text.Close()
}
