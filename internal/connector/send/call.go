package send

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"tranche/internal/connector/retry"
	"tranche/internal/run"
)

// mark is what the journal keeps of an open call, so that the next attempt forms the same one.
type mark struct {
	last  int64  // its last record; 0 if the call needs no mark
	token string // the service's own
}

func parseMark(stored string) mark {
	last, token, _ := strings.Cut(stored, " ")
	n, _ := strconv.ParseInt(last, 10, 64)
	return mark{n, token}
}

// call sees some whole records through to their end.
type call struct {
	*delivery
	rows  []*Row // of the records that the journal has not yet heard the end of
	token string
	// pinned: its idempotency key depends on a shape that the batch size alone would not give again.
	pinned  bool
	begun   *run.Call
	doubted time.Time // when a row first became unsure
}

func (d *delivery) newCall(p *parcel) *call {
	c := &call{delivery: d, rows: make([]*Row, len(p.rows)), token: p.token, pinned: p.last > 0 && d.spec.Keyed}
	for i := range p.rows {
		c.rows[i] = &p.rows[i]
	}
	return c
}

// settle makes rounds of requests until no row is open, or none can be sent.
func (c *call) settle() (err error) {
	backoff := c.pace.policy.Start(c.journal.Retried)
	written := c.written.Load()
	for err == nil && len(c.rows) > 0 {
		open := countOpen(c.rows)
		err = c.round()
		if IsRefused(err) {
			if middle(c.rows) > 0 {
				return c.halve(err)
			}
			c.refuseOpen(err)
			err = nil
		}
		err = c.weighDoubt(err)
		// Retries are bounded only while nothing moves: being told to wait for other workers is no failure.
		if stated, _ := retry.Wanted(err); countOpen(c.rows) < open || stated > 0 && c.written.Load() > written {
			backoff = c.pace.policy.Start(c.journal.Retried)
		}
		written = c.written.Load()
		if !c.marked() && !c.mustStayOpen() {
			c.end(err)
		}
		if _, again := retry.Wanted(err); again {
			err = backoff.Wait(c.waits, err)
		}
	}
	if !c.marked() {
		if doubts := c.end(err); doubts > 0 {
			return inDoubt(doubts, err)
		}
	}
	return err
}

// weighDoubt asks for a retry after a doubtful error, if that is harmless.
func (c *call) weighDoubt(err error) error {
	if !IsDoubtful(err) && !slices.ContainsFunc(c.rows, isUnsure) {
		return err
	}
	if c.doubted.IsZero() {
		c.doubted = time.Now()
	}
	stated, again := retry.Wanted(err)
	remembered := time.Since(c.doubted)+max(stated, c.pace.policy.Longest)+2*c.pace.Timeout < c.spec.Remembers
	if c.spec.repeatable() || c.token != "" || remembered {
		return retryDoubt(err)
	}
	if again {
		return errors.New(err.Error())
	}
	return err
}

func isUnsure(row *Row) bool { return row.fate == unsure }

// halve settles each half of the call as a call of its own.
func (c *call) halve(cause error) error {
	if doubts := c.end(cause); doubts > 0 {
		return inDoubt(doubts, cause)
	}
	cut := middle(c.rows)
	for _, half := range [][]*Row{c.rows[:cut], c.rows[cut:]} {
		if err := (&call{delivery: c.delivery, rows: half, pinned: c.spec.Keyed}).settle(); err != nil {
			return err
		}
	}
	return nil
}

// middle returns a boundary between records near the middle of rows, or 0 if they are one record.
func middle(rows []*Row) (cut int) {
	for record := range records(rows) {
		if next := cut + len(record); next == len(rows) || cut > 0 && next > len(rows)/2 {
			break
		}
		cut += len(record)
	}
	return cut
}

func (c *call) refuseOpen(cause error) {
	for _, row := range c.rows {
		if row.open() {
			row.Refuse(cause.Error())
		}
	}
}

// marked reports whether the call must stay in the journal, for the next attempt to take up.
func (c *call) marked() bool { return (c.pinned || c.token != "") && countOpen(c.rows) > 0 }

// mustStayOpen reports whether ending the call now would leave a record in doubt.
func (c *call) mustStayOpen() bool {
	for record := range records(c.rows) {
		if c.doubts(record) {
			return true
		}
	}
	return false
}

// doubts reports whether a record is unfinished, and could be duplicated by sending it anew.
func (c *call) doubts(record []*Row) bool {
	return !c.spec.repeatable() && countOpen(record) > 0 &&
		slices.ContainsFunc(record, func(row *Row) bool { return row.fate == unsure || row.fate == taken })
}

func (c *call) begin() error {
	entry := run.Call{
		Span:       run.Span{First: c.rows[0].record, Last: c.rows[len(c.rows)-1].record},
		Timeout:    c.pace.Timeout,
		Repeatable: c.spec.repeatable() || c.spec.Marks && c.begun == nil,
	}
	if c.pinned || c.token != "" {
		entry.Repeatable, entry.Token = false, fmt.Sprintf("%d %s", entry.Span.Last, c.token)
	}
	if !entry.Repeatable {
		entry.Records = make([]int64, len(c.rows))
		for i, row := range c.rows {
			entry.Records[i] = row.record
		}
	}
	err := c.journal.Begin(entry)
	if err == nil {
		c.begun = &entry
	}
	return err
}

// end tells the journal what became of each record, keeps those still to be sent, and counts those in doubt.
func (c *call) end(cause error) (doubts int) {
	if c.begun == nil {
		return 0
	}
	var outcome run.Outcome
	var left []*Row
	for record := range records(c.rows) {
		refusal := run.Refusal{Record: record[0].record, Rows: int64(len(record))}
		switch bad := slices.IndexFunc(record, func(row *Row) bool { return row.fate == refused }); {
		case c.doubts(record):
			refusal.Reason = fmt.Sprint(cause) + partly(record)
			outcome.Doubts = append(outcome.Doubts, refusal)
		case countOpen(record) > 0:
			outcome.Unsent, left = append(outcome.Unsent, refusal.Record), append(left, record...)
		case bad >= 0:
			refusal.Reason = record[bad].note + partly(record)
			outcome.Refused = append(outcome.Refused, refusal)
		default:
			outcome.Records, outcome.Rows = outcome.Records+1, outcome.Rows+refusal.Rows
			if c.settings.Results != "" && !c.chunk.Again {
				outcome.Results = appendResults(outcome.Results, record)
			}
		}
	}
	if len(left) == len(c.rows) {
		outcome = run.Outcome{}
	} else if c.spec.Keyed {
		c.pinned = true
	}
	c.journal.End(*c.begun, outcome)
	c.count(c.chunk, outcome.Receipt)
	c.rows, c.begun, c.token = left, nil, ""
	return len(outcome.Doubts)
}

// partly warns that some rows of a record were written, though the record was not.
func partly(record []*Row) string {
	written := 0
	for _, row := range record {
		if row.fate == taken {
			written++
		}
	}
	if written == 0 {
		return ""
	}
	return fmt.Sprintf(" (%d of the record's %d rows were written)", written, len(record))
}

// inDoubt does not wrap its cause, so that no step takes it for a pause or a passing failure.
func inDoubt(records int, cause error) error {
	return fmt.Errorf("%s (records in doubt: %d)", cause.Error(), records)
}

func (c *call) sleep(wait time.Duration) error { return run.Sleep(c.waits, wait) }

func countOpen(rows []*Row) (n int) {
	for _, row := range rows {
		if row.open() {
			n++
		}
	}
	return n
}

// records yields the rows of each record.
func records(rows []*Row) iter.Seq[[]*Row] {
	return func(yield func([]*Row) bool) {
		for len(rows) > 0 {
			n := 1
			for n < len(rows) && rows[n].record == rows[0].record {
				n++
			}
			if !yield(rows[:n]) {
				return
			}
			rows = rows[n:]
		}
	}
}
