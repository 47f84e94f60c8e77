package web

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"tranche/internal/connector/retry"
	"tranche/internal/connector/send"
	"tranche/internal/job"
	"tranche/internal/record"
)

// Writes is what REST and SOAP targets share: the job says what their calls and replies mean.
type Writes struct {
	Repeat job.Repeat
	Reply  job.Reply
}

// Spec returns the Spec of a target whose rows have a key, which may be empty.
func (w Writes) Spec(settings job.Sending, http job.HTTP, key []int) (send.Spec, error) {
	for _, header := range http.Headers {
		if name := strings.ToLower(header.Name); strings.HasSuffix(name, "idempotency-key") || strings.EqualFold(name, w.Repeat.IdempotencyHeader) {
			return send.Spec{}, job.Errorf(header.Line, "a fixed %s would make the service drop every call but the first: use `idempotent: true`", header.Name)
		}
	}
	if w.Reply.OK+w.Reply.Error+w.Reply.ID == "" && w.Reply.Node+w.Reply.Index != "" {
		return send.Spec{}, job.Errorf(0, "reply needs ok, error or id, to say what a result holds")
	}
	if settings.Results != "" && w.Reply.ID == "" {
		return send.Spec{}, job.Errorf(0, "results needs reply.id, the path of the id that the service returns")
	}
	return send.Spec{Batch: settings.Batch, Key: key, Upsert: w.Repeat.Mode == "upsert", Keyed: w.keyed()}, nil
}

func (w Writes) keyed() bool { return w.Repeat.Idempotent || w.Repeat.IdempotencyHeader != "" }

// AddKey adds a request's idempotency key to its header, if the service takes one.
func (w Writes) AddKey(header http.Header, request *send.Request) {
	if w.keyed() {
		header.Set(cmp.Or(w.Repeat.IdempotencyHeader, "Idempotency-Key"), request.Key())
	}
}

// Refuses reports whether the job lists a status or fault code as a refusal.
func (w Writes) Refuses(code string) bool { return slices.Contains(w.Reply.Refusals, code) }

// Err is Reply.Err with what the job adds.
func (w Writes) Err(reply *Reply, reason string) error {
	switch {
	case w.Refuses(strconv.Itoa(reply.Status)):
		return reply.Refusal(reason)
	case reply.Status == http.StatusConflict && w.keyed():
		// It may mean that an earlier try is still running. Halves would get new keys, and be applied beside it.
		return retry.After(reply.RetryAfter(), fmt.Errorf("%w; if 409 means bad data here, add it to reply.refusals", reply.Failure(reason)))
	}
	return reply.ErrWith(reason)
}

// Settle settles the rows of a call that has succeeded. Read returns the reply's content.
func (w Writes) Settle(rows []*send.Row, reply *Reply, read func() (record.Value, error)) error {
	judged := w.Reply.OK+w.Reply.Error != ""
	if reply.Status == http.StatusMultiStatus && !judged {
		return send.Doubtful(fmt.Errorf("%w; set reply.ok or reply.error to read the result of each row", reply.Failure(string(reply.Body))))
	}
	if !judged && w.Reply.ID == "" || w.Reply.OK+w.Reply.ID == "" && len(reply.Body) == 0 {
		takeOpen(rows, nil)
		return nil
	}
	content, err := read()
	if err != nil {
		return send.Doubtful(err)
	}
	results := At(content, w.Reply.Node)
	if w.Reply.Node == "" && w.Reply.Index+w.Reply.ID == "" && results.Kind() != record.List && len(rows) > 1 {
		return w.settleAll(rows, reply, results)
	}
	return w.settleEach(rows, reply, Items(results))
}

// settleAll reads one result that stands for the whole call.
func (w Writes) settleAll(rows []*send.Row, reply *Reply, result record.Value) error {
	reason, err := w.judge(reply, result)
	if err == nil && reason != "" {
		return send.Refused(errors.New(reason))
	}
	if err == nil {
		takeOpen(rows, nil)
	}
	return err
}

func (w Writes) settleEach(rows []*send.Row, reply *Reply, results []record.Value) (failure error) {
	places := make([]int, len(results))
	for i, result := range results {
		if places[i] = i; w.Reply.Index != "" {
			place, err := strconv.Atoi(Text(result, w.Reply.Index))
			if places[i] = place; err != nil || place < 0 || place >= len(rows) {
				return unreadable(reply, "a result has no row's position at reply.index")
			}
		}
	}
	if w.Reply.Index == "" && len(results) != len(rows) {
		return unreadable(reply, fmt.Sprintf("there are %d results at reply.node for %d rows", len(results), len(rows)))
	}
	for i, result := range results {
		switch reason, err := w.judge(reply, result); {
		case err != nil && !send.IsDoubtful(failure):
			failure = err
		case err != nil:
		case reason != "":
			rows[places[i]].Refuse(reason)
		case w.Reply.ID == "":
			rows[places[i]].Take("")
		case Text(result, w.Reply.ID) == "" && w.Reply.OK+w.Reply.Error == "":
			failure = unreadable(reply, "a result has nothing at reply.id")
		default:
			rows[places[i]].Take(Text(result, w.Reply.ID))
		}
	}
	takeOpen(rows, places)
	return failure
}

// takeOpen takes the rows that are not at the listed places.
func takeOpen(rows []*send.Row, listed []int) {
	skip := make([]bool, len(rows))
	for _, place := range listed {
		skip[place] = true
	}
	for i, row := range rows {
		if !skip[i] {
			row.Take("")
		}
	}
}

// judge returns the reason for which a result refuses its row, or "" if it takes it.
func (w Writes) judge(reply *Reply, result record.Value) (reason string, err error) {
	if w.Reply.Error != "" {
		if reason = Text(result, w.Reply.Error); slices.Contains([]string{"[]", "{}", "false", "0"}, reason) {
			reason = ""
		}
	}
	if w.Reply.OK == "" {
		return reply.Excerpt(reason), nil
	}
	verdict := strings.ToLower(strings.TrimSpace(Text(result, w.Reply.OK)))
	status, _ := strconv.Atoi(verdict)
	switch {
	case verdict == "" && reason == "":
		return "", unreadable(reply, "a result has nothing at reply.ok")
	case status/100 == 2 || slices.Contains(successes, verdict):
		return "", nil
	case status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable:
		return "", retry.After(reply.RetryAfter(), reply.Failure(result.String()))
	}
	return reply.Excerpt(cmp.Or(reason, result.String())), nil
}

var successes = []string{"true", "1", "ok", "success", "succeeded", "created", "updated", "accepted"}

func unreadable(reply *Reply, why string) error {
	return send.Doubtful(fmt.Errorf("%s: %w", why, reply.Failure(string(reply.Body))))
}
