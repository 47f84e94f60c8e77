// Package send is the run.Sink of every service and queue. It batches, paces, retries, halves refused
// batches and accounts for each record. A Service only speaks its protocol and classifies the answers.
package send

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"time"

	"tranche/internal/record"
)

// Service is one protocol. It is safe for concurrent use. It may be an io.Closer.
type Service interface {
	// Encoder returns the function that makes a Row's Body, for one goroutine.
	Encoder() Encode
	// Send makes one request and settles the rows that the answer tells of. An error stands for all
	// the others: one from retry.Again, Refused or Doubtful, or any other if nothing was applied
	// and no retry can help.
	Send(ctx context.Context, request *Request) error
	// Check tests the connection and writes nothing.
	Check(ctx context.Context) error
	// Show returns a request as text, without its credentials.
	Show(request *Request) string
}

// Encode appends something made from a row. An error refuses the row's record.
type Encode func(dst []byte, row []record.Value) ([]byte, error)

// Spec is how a Service must be called.
type Spec struct {
	Batch int // the most rows in a request; 0 for a whole chunk
	Bytes int // the most bytes of Body in a request; 0 for any
	// Pipeline is the number of requests that a chunk may have open at once. Default: 1.
	Pipeline int
	// Window is the most rows that are marked in the journal together. Default: Batch.
	Window int
	// Label, which may be nil, makes a Row's Label. It is safe for concurrent use.
	Label Encode
	// Key lists the columns that identify a row.
	Key []int

	// Upsert: a row replaces the one with its key, so sending it again is harmless.
	Upsert bool
	// Distinct: no key may occur twice in a request, in any letter case.
	Distinct bool
	// Keyed: the service applies a request once for each Request.Key.
	Keyed bool
	// Deduplicated: rows that arrive again with the same Request.RowID do no harm.
	Deduplicated bool
	// Remembers is how long the service drops such rows, if it is only for a time.
	Remembers time.Duration
	// Marks: a request applies nothing before it has called Request.Mark.
	Marks bool
}

func (s Spec) repeatable() bool { return s.Upsert || s.Keyed || s.Deduplicated }

// Row is one encoded row, and what has become of it.
type Row struct {
	Body  []byte
	Label []byte // what else the request needs, such as a path or a routing key

	key    []byte // the key's values, as the members of a JSON array
	record int64
	part   int32 // its place among its record's rows
	fate   fate
	note   string // the id that the service gave it, or the reason for its fate
}

type fate uint8

const (
	unsent fate = iota
	unsure      // it may have been applied
	taken
	refused
)

func (r *Row) open() bool { return r.fate < taken }

// Take settles a row as written, with the id that the service gave it, if any.
func (r *Row) Take(id string) { r.fate, r.note = taken, id }

// Refuse settles a row as rejected.
func (r *Row) Refuse(reason string) { r.fate, r.note = refused, reason }

// Request is some rows to send at once.
type Request struct {
	Rows []*Row
	// Token is what Mark stored, in this attempt or an earlier one, for a request that is not yet settled.
	Token string

	call *call
}

// Mark stores a token by which a later attempt can ask what became of the request.
func (r *Request) Mark(token string) error {
	r.call.token = token
	if err := r.call.begin(); err != nil {
		r.Unmark()
		return err
	}
	return nil
}

// Unmark says that all is known of the marked request: the rows left open were not applied.
func (r *Request) Unmark() {
	r.call.token = ""
	for _, row := range r.Rows {
		if row.open() {
			row.fate = unsent
		}
	}
}

// Wait waits between two looks at a marked request. Its error is Send's to return.
func (r *Request) Wait(wait time.Duration) error { return r.call.sleep(wait) }

// Key returns an idempotency key, which is the same whenever this run sends these rows together.
func (r *Request) Key() string {
	hash := sha256.New()
	fmt.Fprintln(hash, r.RowID(r.Rows[0]), len(r.Rows))
	for _, row := range r.Rows {
		hash.Write(row.Label)
		hash.Write(row.Body)
	}
	sum := hash.Sum(nil)
	sum[6], sum[8] = sum[6]&0x0f|0x40, sum[8]&0x3f|0x80 // Some services take only a version 4 UUID.
	text := hex.EncodeToString(sum)
	return text[:8] + "-" + text[8:12] + "-" + text[12:16] + "-" + text[16:20] + "-" + text[20:32]
}

// RowID returns an id of at most 60 letters, digits and hyphens, which is the same whenever this run sends the row.
func (r *Request) RowID(row *Row) string {
	id := append(make([]byte, 0, 60), r.call.idPrefix...)
	id = strconv.AppendInt(append(id, '-'), row.record, 10)
	if row.part > 0 {
		id = strconv.AppendInt(append(id, '-'), int64(row.part), 10)
	}
	if r.call.chunk.Again {
		id = append(id, "-again"...)
	}
	return string(id)
}

type refusedError struct{ error }

func (e refusedError) Unwrap() error { return e.error }

// Refused marks an error that some row of the request is to blame for, and that left all unapplied.
// The request is halved until that row is found.
func Refused(err error) error { return refusedError{err} }

// IsRefused reports whether err came from Refused.
func IsRefused(err error) bool {
	_, ok := errors.AsType[refusedError](err)
	return ok
}

type doubtfulError struct{ error }

func (e doubtfulError) Unwrap() error { return e.error }

// Doubtful marks an error after which the request may or may not have been applied.
func Doubtful(err error) error { return doubtfulError{err} }

// IsDoubtful reports whether err came from Doubtful.
func IsDoubtful(err error) bool {
	_, ok := errors.AsType[doubtfulError](err)
	return ok
}
