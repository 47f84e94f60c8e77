package send

import (
	"bytes"
	"cmp"
	"errors"
	"sync"

	"tranche/internal/connector/retry"
	"tranche/internal/run"
)

// round sends each row that is due once, and stops at the first request that fails.
func (c *call) round() error {
	if err := cmp.Or(c.hopeless(), c.pace.wait(c.waits)); err != nil {
		return err
	}
	if err := c.begin(); err != nil {
		return err
	}
	requests := c.spec.split(c.due())
	if c.spec.Marks {
		requests = requests[:1] // A call has room for one token.
	}
	var (
		mu      sync.Mutex
		next    int
		failure error
		workers sync.WaitGroup
	)
	work := func() {
		mu.Lock()
		defer mu.Unlock()
		for failure == nil && next < len(requests) {
			i := next
			next++
			mu.Unlock()
			err := c.request(requests[i], i == 0)
			mu.Lock()
			failure = worse(failure, err)
		}
	}
	for range min(c.spec.Pipeline, len(requests)) - 1 {
		workers.Go(work)
	}
	work()
	workers.Wait()
	return failure
}

// worse picks the error that decides what happens next.
func worse(a, b error) error {
	if _, again := retry.Wanted(a); a == nil || b != nil && (again || run.IsLater(a) && IsDoubtful(b)) {
		return b
	}
	return a
}

func (c *call) request(rows []*Row, first bool) error {
	if !first {
		if err := c.ready(rows[0]); err != nil {
			return err
		}
	}
	err := c.service.Send(c.ctx, &Request{Rows: rows, Token: c.token, call: c})
	c.pace.heed(err)
	if err == nil && countOpen(rows) > 0 {
		err = Doubtful(errors.New("the reply does not account for every row"))
	}
	if IsDoubtful(err) {
		for _, row := range rows {
			if row.open() {
				row.fate = unsure
			}
		}
	}
	return err
}

// ready waits for the turn of a later request of the round.
func (c *call) ready(first *Row) error {
	if first.part > 0 && !c.spec.repeatable() {
		return c.pace.wait(run.WithPause(c.ctx, c.ctx)) // To pause within a record would leave it in doubt.
	}
	if err := c.pace.wait(c.waits); err != nil {
		return err
	}
	return run.Yield(c.waits, c.pace.Timeout)
}

// due lists the open rows, less those that must wait for an earlier row with their key.
func (c *call) due() []*Row {
	due := make([]*Row, 0, len(c.rows))
	seen := map[string]bool{}
	for _, row := range c.rows {
		if !row.open() {
			continue
		}
		if c.spec.Distinct {
			key := string(bytes.ToLower(row.key))
			if seen[key] {
				continue
			}
			seen[key] = true
		}
		due = append(due, row)
	}
	return due
}

// split cuts rows into requests. It divides a record only if it does not fit in one.
func (s Spec) split(rows []*Row) (requests [][]*Row) {
	from, to, size := 0, 0, 0
	makeRoom := func(more []*Row) {
		bytes := 0
		for _, row := range more {
			bytes += len(row.Body)
		}
		if to > from && (!within(to-from+len(more), s.Batch) || !within(size+bytes, s.Bytes)) {
			requests, from, size = append(requests, rows[from:to]), to, 0
		}
	}
	for record := range records(rows) {
		makeRoom(record)
		for i, row := range record {
			makeRoom(record[i : i+1])
			to, size = to+1, size+len(row.Body)
		}
	}
	return append(requests, rows[from:])
}
