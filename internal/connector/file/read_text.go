package file

import (
	"cmp"
	"context"
	"errors"
	"io"

	"tranche/internal/format"
	"tranche/internal/record"
	"tranche/internal/run"
)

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
	if found.records, found.bytes, err = t.estimate(ctx, in); err != nil {
		return found, err
	}
	text, err := in.open(ctx, in.Layout.Start.Offset)
	if err != nil {
		return found, err
	}
	defer text.Close()
	reader, err := t.decoder.Reader(in.Layout, in.Layout.Start, text)
	if err != nil {
		return found, err
	}
	defer reader.Close()
	var delimiter rune
	if settled := in.Layout.Settled["delimiter"]; settled != "" {
		delimiter = rune(settled[0])
	}
	found.spelling, err = in.settle(reader, delimiter)
	return found, err
}

// estimate takes the rest of a file to be like its start.
func (t textReading) estimate(ctx context.Context, in *input) (records, bytes int64, err error) {
	w, err := t.start(ctx, in, in.Layout.Start)
	if err != nil {
		return 0, 0, err
	}
	defer w.Close()
	for bytes < 1<<20 {
		const step = 64
		passed, err := w.pass(ctx, step, io.Discard)
		if records, bytes = records+passed, w.position().Offset-in.Layout.Start.Offset; err != nil || passed < step {
			return records, bytes, err
		}
	}
	total := float64(in.Object.Size) * float64(bytes+int64(len(w.window.Bytes))) / float64(w.text.stored.read)
	return int64(total * float64(records) / float64(bytes)), int64(total), nil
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
	if piece.Records, err = w.pass(ctx, n, to); err != nil || piece.Records == 0 {
		return piece, err
	}
	if w.in.spooled() && w.in.source.env.Spread && w.text.outlasts(w.in.Object.Size, longestInvocation) {
		return piece, errTooSlow
	}
	piece.Length, piece.Spool = w.position().Offset-at.Offset, copied.key
	return piece, copied.commit()
}

// pass copies the next n records, or fewer where the file ends.
func (w *textWalker) pass(ctx context.Context, n int64, to io.Writer) (passed int64, err error) {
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
		if err := cmp.Or(ctx.Err(), w.window.Fill(w.position().Line)); err != nil {
			return passed, err
		}
	}
}

func (w *textWalker) position() format.Position { return w.scanner.Position() }

func (w *textWalker) Close() error {
	w.window.Release()
	return w.text.Close()
}
