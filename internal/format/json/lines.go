package json

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"github.com/segmentio/asm/utf8"

	"tranche/internal/format"
	"tranche/internal/format/tree"
	"tranche/internal/job"
	"tranche/internal/record"
)

// NewLinesDecoder reads JSON Lines. Each line that is not blank is a record, so its Scanner and
// Reader can start at any line.
func NewLinesDecoder(options format.Options) (format.Decoder, error) {
	if len(tree.ParsePath(options.Node)) > 0 {
		return nil, job.Errorf(0, "each line of JSON Lines is one record: to use node, set `format: json`")
	}
	return linesDecoder{options}, nil
}

type linesDecoder struct{ format.Options }

// lineStyle is a layout's Detail.
type lineStyle struct {
	Newline byte `json:"newline"`
	// Bare says that the first record is no object, so that others need not be either.
	Bare bool `json:"bare,omitempty"`
}

// lines cuts text into lines. As it is, it is a format.Scanner.
type lines struct {
	lineStyle
	at    format.Position
	limit int
}

func (d linesDecoder) lines(layout format.Layout, at format.Position) (l lines, err error) {
	l = lines{at: at, limit: d.Limits.RecordBytes}
	err = json.Unmarshal(layout.Detail, &l.lineStyle)
	return l, err
}

// next passes over blank lines and the next record, which is text[from:to] and empty if none is whole.
func (l *lines) next(text []byte, last bool) (from, to, used int, err error) {
	for from == to && used < len(text) {
		size, breaks := bytes.IndexByte(text[used:], l.Newline), 1
		if size < 0 && !last {
			break
		} else if size < 0 {
			size, breaks = len(text)-used, 0
		}
		if size > l.limit {
			return 0, 0, 0, format.TooLarge(l.at.Line, l.limit)
		}
		if from, to = used, used+size; text[from] != '{' {
			from = tree.SkipSpace(text[:to], to-len(bytes.TrimPrefix(text[from:to], []byte(tree.BOM))))
		}
		used = to + breaks
		l.at.Line++
	}
	l.at.Offset += int64(used)
	return from, to, used, nil
}

// usual passes over a whole line that starts with a brace, and returns its length, or else 0.
func (l *lines) usual(text []byte) int {
	size := bytes.IndexByte(text, l.Newline)
	if uint(size) > uint(l.limit) || text[0] != '{' {
		return 0
	}
	l.at.Line++
	l.at.Offset += int64(size + 1)
	return size
}

func (l *lines) Position() format.Position { return l.at }

func (l *lines) Scan(window []byte, last bool, limit int64) (used int, records int64, err error) {
	for records < limit {
		if size := l.usual(window[used:]); size > 0 {
			used, records = used+size+1, records+1
			continue
		}
		from, to, size, err := l.next(window[used:], last)
		if used += size; from == to {
			return used, records, err
		}
		records++
	}
	return used, records, nil
}

func (d linesDecoder) Scanner(layout format.Layout, at format.Position) (format.Scanner, error) {
	l, err := d.lines(layout, at)
	return &l, err
}

type linesReader struct {
	lines
	rowParser
	window  *format.Window
	columns *tree.Columns
	batch   *record.Batch
}

func (d linesDecoder) newReader(l lines, text io.Reader) *linesReader {
	r := &linesReader{lines: l, window: format.NewWindow(text, d.Limits.RecordBytes), batch: record.NewBatch(0)}
	r.parser = newParser(&r.batch.Arena, d.Limits)
	return r
}

func (d linesDecoder) Reader(layout format.Layout, at format.Position, text io.Reader) (record.Reader, error) {
	l, err := d.lines(layout, at)
	if err != nil {
		return nil, err
	}
	r := d.newReader(l, text)
	r.columns, r.batch.Width = tree.NewColumns(layout.Schema.Names(), r.arena), layout.Schema.Width()
	return r, nil
}

// line returns the next record. If the window has none, it is nil, or if refill, the window is filled.
func (r *linesReader) line(refill bool) ([]byte, error) {
	for {
		text := r.window.Bytes
		if size := r.usual(text); size > 0 {
			r.window.Bytes = text[size+1:]
			return text[:size], nil
		}
		from, to, used, err := r.next(text, r.window.Last)
		if r.window.Bytes = text[used:]; from < to {
			return text[from:to], nil
		}
		if err != nil || !refill {
			return nil, err
		}
		if r.window.Last {
			return nil, io.EOF
		}
		if err := r.window.Fill(r.at.Line); err != nil {
			return nil, err
		}
		if text = r.window.Bytes; !r.window.Last { // The window may end within a character.
			text = text[:bytes.LastIndexByte(text, r.Newline)+1]
		}
		r.isUTF8 = utf8.Valid(text)
	}
}

func (r *linesReader) Read(limit int) (*record.Batch, error) {
	r.batch.Reset()
	r.arena.Reset()
	for limit = min(limit, record.BatchRows(r.batch.Width)); r.batch.Len() < limit; {
		line, err := r.line(r.batch.Len() == 0)
		if err != nil {
			return nil, err
		} else if line == nil {
			break
		}
		row := r.batch.AddRow()
		r.batch.Lines = append(r.batch.Lines, r.at.Line-1)
		if fault := r.read(line, row); fault != "" {
			tree.Reject(r.batch, fault, bytes.TrimSuffix(line, []byte("\r")))
		} else if r.nested {
			r.columns.Finish(row)
		}
	}
	return r.batch, nil
}

// read reads a line of the window into a row, and returns the reason to reject it, if any.
func (r *linesReader) read(line []byte, row []record.Value) (fault string) {
	// Whole words can be loaded up to the line's end if the window's next bytes are in reach.
	end := r.usualRow(line[:len(line)+reach], 0, r.columns, row)
	if end < 0 || end > len(line) {
		end = r.row(line, 0, r.columns, row)
	}
	switch {
	case end >= 0 && r.finish(line, end) >= 0:
		if line[0] != '{' && !r.Bare {
			return "the line is not an object, as the first record is"
		}
		return r.doubt
	case errors.Is(r.err, tree.ErrShort):
		return "the line ends before its record is complete"
	default:
		return r.err.Error()
	}
}

func (r *linesReader) Close() error {
	r.window.Release()
	record.Release(&r.batch)
	return nil
}

func (d linesDecoder) Probe(open func() (io.ReadCloser, error)) (format.Layout, error) {
	layout := format.Layout{Start: format.Position{Line: 1}}
	text, err := open()
	if err != nil {
		return layout, err
	}
	defer text.Close()
	r := d.newReader(lines{lineStyle{Newline: '\n'}, layout.Start, d.Limits.RecordBytes}, text)
	defer r.Close()
	if err := r.window.Fill(1); err != nil {
		return layout, err
	}
	if start := r.window.Bytes; bytes.IndexByte(start, '\n') < 0 && bytes.Contains(start, []byte("\r")) {
		r.Newline = '\r'
	}
	if isDocument(r.window.Bytes) {
		return layout, errors.New("line 1: this is a JSON document, not one record on each line: set `format: json`")
	}
	if layout.Schema, err = r.sample(tree.SampleBytes(d.Size), d.Expected); err != nil {
		return layout, err
	}
	layout.Detail, err = json.Marshal(r.lineStyle)
	return layout, err
}

// isDocument reports whether a file starts with an array of objects, or with an indented object.
func isDocument(start []byte) bool {
	start = bytes.TrimSpace(bytes.TrimPrefix(start, []byte(tree.BOM)))
	second := tree.SkipSpace(start, min(1, len(start)))
	return tree.Peek(start, 0) == '[' && tree.Peek(start, second) == '{' ||
		tree.Peek(start, 0) == '{' && tree.Peek(start, second) == '"' && bytes.ContainsAny(start[:second], "\r\n")
}

func (r *linesReader) sample(size int64, expected []string) (record.Schema, error) {
	sample := tree.NewSample(nil, r.arena)
	r.columns, r.Bare = &sample.Columns, true
	for records := 0; (records == 0 || r.at.Offset < size) && !sample.Full(); {
		line, err := r.line(true)
		if errors.Is(err, io.EOF) {
			if records == 0 {
				expected = nil
			}
			break
		} else if err != nil {
			return record.Schema{}, err
		}
		r.arena.Reset()
		if row := sample.Row(); r.read(line, row) == "" {
			if records++; records == 1 {
				r.Bare = line[0] != '{'
			}
			sample.Learn(row)
		}
	}
	return sample.Schema(expected), nil
}
