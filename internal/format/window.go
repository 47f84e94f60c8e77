package format

import (
	"errors"
	"fmt"
	"io"
	"sync"
)

// windowSize fits the processor's second-level cache, with room for the rows made from it.
const windowSize = 256 << 10

// slack is the least capacity of Window.Bytes beyond its length.
const slack = 64

var windows = sync.Pool{New: func() any { return new([windowSize + slack]byte) }}

// Window is the part of a stream that has been read and not yet used.
type Window struct {
	// Bytes is the unused text. Callers cut what they use off its front. Its capacity is at least
	// 64 more than its length, so that a scan may load whole words.
	Bytes []byte
	// Last says that the stream ends with Bytes.
	Last bool

	from   io.Reader
	buffer []byte
	pooled *[windowSize + slack]byte
	limit  int
}

// NewWindow returns an empty window that refuses to grow for a record of more than limit bytes.
func NewWindow(from io.Reader, limit int) *Window {
	pooled := windows.Get().(*[windowSize + slack]byte)
	return &Window{Bytes: pooled[:0], from: from, buffer: pooled[:windowSize], pooled: pooled, limit: limit}
}

// Fill reads more, when the record that starts on a line is not whole in Bytes.
// It moves Bytes, which ends the life of all that borrows from the window.
func (w *Window) Fill(line int64) error {
	if len(w.Bytes) > w.limit {
		return TooLarge(line, w.limit)
	}
	if len(w.Bytes) > len(w.buffer)/2 && len(w.buffer) <= w.limit {
		size := min(4*len(w.buffer), w.limit+windowSize)
		w.buffer = make([]byte, size, size+slack)
	}
	size := copy(w.buffer, w.Bytes)
	var err error
	for size < len(w.buffer) && err == nil { // io.ReadFull would pass a truncated archive off as an end
		var n int
		n, err = w.from.Read(w.buffer[size:])
		size += n
	}
	w.Bytes, w.Last = w.buffer[:size], errors.Is(err, io.EOF)
	if w.Last {
		return nil
	}
	return err
}

// Release ends the window's life.
func (w *Window) Release() {
	if w.pooled != nil {
		windows.Put(w.pooled)
		*w = Window{}
	}
}

// TooLarge is the error for a record that passes the size limit.
func TooLarge(line int64, limit int) error {
	return fmt.Errorf("line %d: a record of more than %d bytes starts here: look for an unclosed quote or bracket, or raise limits.record_bytes", line, limit)
}
