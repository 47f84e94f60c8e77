package run

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"time"
)

// LogEntry is one pass over one chunk. A chunk that failed and was resumed has two.
type LogEntry struct {
	Chunk   int64         `json:"chunk"`
	Span    Span          `json:"records"`
	Thread  int           `json:"thread"`
	Attempt int           `json:"attempt"`
	Started time.Time     `json:"started"`
	Took    time.Duration `json:"nanoseconds"`
	Retries int           `json:"retries"`
	// Error is why the chunk failed, and Retried the last thing that was tried again.
	Error   string      `json:"error,omitempty"`
	Retried string      `json:"retried,omitempty"`
	Targets []LogCounts `json:"targets"`
}

// LogCounts is what one pass over a chunk did for a target.
type LogCounts struct {
	Target   string `json:"target"`
	Written  int64  `json:"written"`
	Filtered int64  `json:"filtered"`
	Rejected int64  `json:"rejected"`
	InDoubt  int64  `json:"in_doubt"`
}

// AppendTo appends the entry in a compact form, since a run may have millions.
func (e *LogEntry) AppendTo(dst []byte) []byte {
	dst = appendNumbers(dst, e.Chunk, e.Span.First, e.Span.Len(), int64(e.Thread), int64(e.Attempt),
		e.Started.UnixMicro(), e.Took.Microseconds(), int64(e.Retries), int64(len(e.Error)), int64(len(e.Retried)))
	dst = append(append(dst, e.Error...), e.Retried...)
	for _, t := range e.Targets {
		dst = appendNumbers(dst, t.Written, t.Filtered, t.Rejected, t.InDoubt)
	}
	return dst
}

func appendNumbers(dst []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		dst = binary.AppendUvarint(dst, uint64(n))
	}
	return dst
}

type logReader struct {
	*bufio.Reader
	err error
}

func (r *logReader) number() int64 {
	n, err := binary.ReadUvarint(r)
	r.err = cmp.Or(r.err, err)
	return int64(n)
}

func (r *logReader) text(length int64) string {
	if length == 0 {
		return ""
	}
	text, err := io.ReadAll(io.LimitReader(r, length))
	r.err = cmp.Or(r.err, err)
	return string(text)
}

func (r *logReader) entry(targets []string) (e LogEntry) {
	e.Chunk, e.Span.First = r.number(), r.number()
	e.Span.Last = e.Span.First + r.number() - 1
	e.Thread, e.Attempt = int(r.number()), int(r.number())
	e.Started, e.Took = time.UnixMicro(r.number()).UTC(), time.Duration(r.number())*time.Microsecond
	e.Retries = int(r.number())
	errorLength, retriedLength := r.number(), r.number()
	e.Error, e.Retried = r.text(errorLength), r.text(retriedLength)
	for _, name := range targets {
		e.Targets = append(e.Targets, LogCounts{name, r.number(), r.number(), r.number(), r.number()})
	}
	return e
}

// ReadLog calls visit for each entry of a run's log, manifest by manifest.
func ReadLog(ctx context.Context, store Store, r Record, visit func(LogEntry) error) error {
	return eachCheckpoint(ctx, store, r.ID, 1, func(c Checkpoint) error {
		log := logReader{Reader: bufio.NewReader(c.Log.Reader(ctx, store))}
		for {
			if _, err := log.Peek(1); err == io.EOF { //nolint:errorlint // A wrapped EOF is a broken stream.
				return nil
			}
			entry := log.entry(r.Targets)
			if log.err != nil {
				return log.err
			}
			if err := visit(entry); err != nil {
				return err
			}
		}
	})
}
