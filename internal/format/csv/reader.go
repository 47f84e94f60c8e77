package csv

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/segmentio/asm/utf8"

	"tranche/internal/format"
	"tranche/internal/record"
)

type reader struct {
	parser
	window *format.Window
	line   int64
	quote  int // the index of the window's next quote, or negative if it must be looked for
	batch  *record.Batch
}

func (r *reader) Read(limit int) (*record.Batch, error) {
	r.batch.Reset()
	r.arena.Reset()
	for {
		text, line := r.window.Bytes, r.line
		if err := r.parseWindow(limit); err != nil && !errors.Is(err, errPartial) {
			return nil, err
		}
		if r.batch.Len() > 0 {
			return r.batch, r.checkUTF8(text[:len(text)-len(r.window.Bytes)], line)
		}
		if r.window.Last {
			return nil, io.EOF
		}
		r.quote = -1
		if err := r.window.Fill(r.line); err != nil {
			return nil, err
		}
	}
}

// parseWindow adds the window's whole records to the batch.
func (r *reader) parseWindow(limit int) error {
	b, w := r.batch, r.window
	for b.Len() < limit && len(w.Bytes) > 0 {
		if r.quote < 0 {
			r.quote = indexFrom(w.Bytes, 0, '"')
		}
		row := b.AddRow()
		found, err := r.parse(w.Bytes, r.quote, w.Last, r.line, row)
		if err != nil {
			b.Truncate(b.Len() - 1)
			return err
		}
		raw := w.Bytes[:found.size]
		if raw[len(raw)-1] == r.Newline {
			raw = raw[:len(raw)-1]
		}
		if r.isBlank(raw) {
			b.Truncate(b.Len() - 1)
		} else {
			b.Lines = append(b.Lines, r.line)
			if found.fields != len(row) || found.stray {
				r.judge(found, row, trimReturn(raw))
			}
		}
		w.Bytes, r.line, r.quote = w.Bytes[found.size:], r.line+found.lines, r.quote-found.size
	}
	return nil
}

// judge marks the batch's last row as a fault, unless it only has empty fields under the header's.
func (r *reader) judge(found parsed, row []record.Value, raw []byte) {
	extra := found.fields - len(row)
	reason := fmt.Sprintf("the row has %d fields and the header has %d: add what is missing, or put a value that holds %q in quotes", found.fields, len(row), r.Delimiter)
	switch {
	case found.stray:
		reason = `text follows a closing quote: put the whole value in quotes, and write a quote inside it as ""`
	case extra > 0 && found.fields <= r.Fields && r.emptyBeyond(len(row), found.fields, raw):
		return
	}
	clear(row)
	r.batch.Faults = append(r.batch.Faults, record.Fault{Row: r.batch.Len() - 1, Reason: reason, Raw: raw})
}

func (r *reader) emptyBeyond(columns, fields int, raw []byte) bool {
	all := r.arena.Values(fields)
	_, err := r.parse(raw, indexFrom(raw, 0, '"'), true, r.line, all)
	return err == nil && !slices.ContainsFunc(all[columns:], func(v record.Value) bool { return v.Text() != "" })
}

// checkUTF8 fails the run: a file in another encoding also has records that only look valid.
func (d dialect) checkUTF8(text []byte, line int64) error {
	if utf8.Valid(text) {
		return nil
	}
	for row := range bytes.SplitSeq(text, []byte{d.Newline}) {
		if !utf8.Valid(row) {
			break
		}
		line++
	}
	return fmt.Errorf("line %d is not UTF-8: set encoding to the file's own, such as windows-1252", line)
}

func (r *reader) Close() error {
	r.window.Release()
	record.Release(&r.batch)
	return nil
}
