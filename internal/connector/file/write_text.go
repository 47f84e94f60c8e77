package file

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"

	"tranche/internal/format"
	"tranche/internal/job"
	"tranche/internal/record"
	"tranche/internal/run"
)

const (
	// flushSize keeps a writer's buffer in the processor's cache.
	flushSize = 128 << 10
	indexSize = 2 << 20
)

// textWriting writes a format whose files are a head, rows and a tail.
//
// A part holds rows as the file will, so joining only copies. Under records_per_file it ends with
// an index, which holds each row's end as 8 bytes, and it is packed only in the join, where files
// are made side by side.
type textWriting struct {
	newEncoder         func() (format.Encoder, error)
	charset            charset
	head, tail         []byte
	indexed            bool
	packPart, packFile packing
}

func newTextWriting(newEncoder func() (format.Encoder, error), settings job.FileTarget, pack packing) (*textWriting, error) {
	t := &textWriting{newEncoder: newEncoder, indexed: settings.RecordsPerFile > 0, packPart: pack}
	if t.indexed {
		t.packPart, t.packFile = plain, pack
	}
	encoder, err := newEncoder()
	if err != nil {
		return nil, err
	}
	if t.charset, err = charsetOf(settings.Encoding); err != nil {
		return nil, err
	}
	head := encoder.Head()
	if t.charset.marked {
		head = append([]byte(byteOrderMark), head...)
	}
	if t.head, err = t.charset.recoder().append(nil, head); err != nil {
		return nil, fmt.Errorf("in the header: %w", err)
	}
	t.tail, err = t.charset.recoder().append(nil, encoder.Tail())
	return t, err
}

func (t *textWriting) preview(rows *record.Batch) (string, error) {
	encoder, err := t.newEncoder()
	if err != nil {
		return "", err
	}
	var text []byte
	for i := range rows.Len() {
		if text, err = encoder.Append(text, rows.Row(i)); err != nil {
			return "", err
		}
	}
	return string(encoder.Head()) + string(text[min(encoder.Separator(), len(text)):]) + string(encoder.Tail()), nil
}

type textWriter struct {
	*textWriting
	out       io.Writer
	encoder   format.Encoder
	recoder   recoder
	block     *[blockSize]byte // the buffer's memory, while a part is being written
	buffer    []byte
	row       []byte // before it is recoded
	index     []byte
	flushed   int64 // of this part's rows
	separator int   // its length, recoded
	stored    int64 // the length of the part's first separator, packed
	member    member
}

func (t *textWriting) writer(out io.Writer) (rowWriter, error) {
	encoder, err := t.newEncoder()
	if err != nil {
		return nil, err
	}
	w := &textWriter{textWriting: t, out: out, encoder: encoder, recoder: t.charset.recoder()}
	// A separator is ASCII, so each of its characters takes as many bytes as a comma does.
	comma, err := w.recoder.append(nil, []byte(","))
	w.separator = encoder.Separator() * len(comma)
	return w, err
}

func (w *textWriter) add(rows *record.Batch, from, to int) (refusal, err error) {
	if w.block == nil {
		w.block = blocks.Get().(*[blockSize]byte)
		w.buffer = w.block[:0]
	}
	size, indexed := len(w.buffer), len(w.index)
	for i := from; i < to; i++ {
		if refusal := w.append(rows.Row(i)); refusal != nil {
			w.buffer, w.index = w.buffer[:size], w.index[:indexed]
			return refusal, nil
		}
	}
	if len(w.buffer) < flushSize {
		return nil, nil
	}
	return nil, w.flush()
}

func (w *textWriter) full() bool { return len(w.index) >= indexSize }

func (w *textWriter) append(row []record.Value) (err error) {
	var grown []byte
	if w.recoder.encoder == nil {
		grown, err = w.encoder.Append(w.buffer, row)
	} else if w.row, err = w.encoder.Append(w.row[:0], row); err == nil {
		grown, err = w.recoder.append(w.buffer, w.row)
	}
	if err != nil {
		return err
	}
	if w.buffer = grown; w.indexed {
		w.index = binary.LittleEndian.AppendUint64(w.index, uint64(w.flushed)+uint64(len(grown)))
	}
	return nil
}

func (w *textWriter) flush() error {
	text := w.buffer
	if w.member.Writer == nil {
		w.stored = int64(w.separator)
		if w.packPart != plain && w.separator > 0 { // Packed on its own, the separator can still be left out.
			separator := w.packPart.pack(text[:w.separator])
			if _, err := w.out.Write(separator); err != nil {
				return err
			}
			w.stored, text = int64(len(separator)), text[w.separator:]
		}
		w.member = w.packPart.start(w.out)
	}
	_, err := w.member.Write(text)
	w.flushed, w.buffer = w.flushed+int64(len(w.buffer)), w.buffer[:0]
	return err
}

func (w *textWriter) end(l *label) error {
	err := w.flush()
	if err == nil {
		err = w.member.end()
	}
	if err == nil && w.indexed {
		_, err = w.out.Write(w.index)
	}
	blocks.Put(w.block)
	w.block, w.buffer = nil, nil
	w.member, w.flushed, w.index = member{}, 0, w.index[:0]
	l.Separator = w.stored
	return err
}

type textJoiner struct {
	*textWriting
	ctx     context.Context
	state   run.Store
	draft   run.Draft
	end     func() error // of what wraps the text
	started bool
}

func (t *textWriting) joiner(ctx context.Context, out run.Draft, state run.Store) (joiner, error) {
	member := t.packFile.start(out)
	if t.packFile != plain {
		out = passing{member, ctx}
	}
	return t.joinInto(ctx, out, member.end, state)
}

func (t *textWriting) joinInto(ctx context.Context, out run.Draft, end func() error, state run.Store) (joiner, error) {
	_, err := out.Write(t.packPart.pack(t.head))
	return &textJoiner{textWriting: t, ctx: ctx, state: state, draft: out, end: end}, err
}

func (j *textJoiner) add(rows slice) error {
	start, end, err := j.bounds(rows)
	if err != nil {
		return err
	}
	start += j.surplus(rows.label)
	return j.draft.Append(j.state, rows.part.Key, rows.part.Offset+start, end-start)
}

// surplus returns the bytes to leave out before the rows that are added next: the first has no separator.
func (j *textJoiner) surplus(l label) int64 {
	if j.started {
		return 0
	}
	j.started = true
	return l.Separator
}

// bounds returns where rows lie in their part.
func (j *textJoiner) bounds(rows slice) (start, end int64, err error) {
	if !j.indexed {
		return 0, rows.part.Length, nil
	}
	index := rows.part.Length - 8*rows.part.Rows
	endOf := func(row int64) (offset int64, err error) {
		switch row {
		case 0:
			return 0, nil
		case rows.part.Rows:
			return index, nil
		}
		entry, err := j.state.Open(j.ctx, run.Object{Key: rows.part.Key}, rows.part.Offset+index+8*(row-1), 8)
		if err != nil {
			return 0, err
		}
		defer entry.Close()
		err = binary.Read(entry, binary.LittleEndian, &offset)
		return offset, err
	}
	if start, err = endOf(rows.skip); err == nil {
		end, err = endOf(rows.skip + rows.rows)
	}
	return start, end, err
}

func (j *textJoiner) finish() error {
	if len(j.tail) > 0 {
		if _, err := j.draft.Write(j.packPart.pack(j.tail)); err != nil {
			return err
		}
	}
	return j.end()
}
