package web

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"tranche/internal/connector"
	"tranche/internal/connector/retry"
	"tranche/internal/connector/send"
	"tranche/internal/format/json"
	"tranche/internal/format/tree"
	"tranche/internal/format/xml"
	"tranche/internal/record"
)

// Reply is an answer, read whole.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
	URL    *url.URL // after any redirect

	host string
	env  *connector.Env
}

// OK reports whether the status is a success.
func (r *Reply) OK() bool { return r.Status/100 == 2 }

// Err returns what the status usually means, with the body as the reason.
func (r *Reply) Err() error { return r.ErrWith(string(r.Body)) }

// ErrWith is Err with a reason that was taken from the body.
func (r *Reply) ErrWith(reason string) error {
	if r.OK() {
		return nil
	}
	switch err := r.Failure(reason); r.Status {
	case http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return retry.After(r.RetryAfter(), err)
	case http.StatusRequestEntityTooLarge:
		if wait := r.RetryAfter(); wait > 0 {
			return retry.After(wait, err)
		}
		return r.Refusal(reason)
	case http.StatusBadRequest, http.StatusConflict, http.StatusUnprocessableEntity:
		return r.Refusal(reason)
	case http.StatusSeeOther: // It may point to the result of a write.
		return send.Doubtful(err)
	case http.StatusNotImplemented, http.StatusHTTPVersionNotSupported:
		return err
	default:
		if r.Status >= http.StatusInternalServerError {
			return retry.After(r.RetryAfter(), send.Doubtful(err))
		}
		if to, bad := r.URL.Parse(r.Header.Get("Location")); bad == nil && r.Status < http.StatusBadRequest {
			return fmt.Errorf("%w: a write follows no redirect, so give the job the address at %s://%s%s", err, to.Scheme, to.Host, to.Path)
		}
		return err
	}
}

// Unapplied turns the error of a step that writes no row, such as a login, into one that blames no row.
func Unapplied(err error) error {
	stated, again := retry.Wanted(err)
	switch {
	case !send.IsDoubtful(err) && !send.IsRefused(err):
		return err
	case again || send.IsDoubtful(err):
		return retry.After(stated, errors.New(err.Error()))
	}
	return errors.New(err.Error())
}

// Failure describes the reply as an error of no class.
func (r *Reply) Failure(reason string) error {
	return fmt.Errorf("%s answered %s", r.host, r.describe(reason))
}

// Refusal describes the reply as the fault of some row.
func (r *Reply) Refusal(reason string) error { return send.Refused(errors.New(r.describe(reason))) }

func (r *Reply) describe(reason string) string {
	return strings.TrimSuffix(fmt.Sprintf("%d %s: %s", r.Status, http.StatusText(r.Status), r.Excerpt(reason)), ": ")
}

// Excerpt makes a service's words one short line. It hides secrets first, so that none is cut in two.
func (r *Reply) Excerpt(text string) string {
	const most = 500
	text = strings.Join(strings.FieldsFunc(r.env.Vault.Redact(text), func(c rune) bool { return c <= ' ' }), " ")
	if len(text) > most {
		text = text[:most] + "..."
	}
	return strings.ToValidUTF8(text, "?")
}

// RetryAfter is the wait that the reply asks for, or 0.
func (r *Reply) RetryAfter() time.Duration {
	stated := r.Header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(stated, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, 1e9) * float64(time.Second))
	}
	until, err := http.ParseTime(stated)
	if err != nil {
		return 0
	}
	if now, err := http.ParseTime(r.Header.Get("Date")); err == nil { // The server's clock may differ from ours.
		return max(until.Sub(now), 0)
	}
	return max(time.Until(until), 0)
}

// IsXML reports whether the body looks like XML.
func (r *Reply) IsXML() bool {
	return bytes.HasPrefix(bytes.TrimLeft(r.Body, "\uFEFF \t\r\n"), []byte("<"))
}

// Value parses the body, which is JSON or XML.
func (r *Reply) Value() (record.Value, error) { return r.ValueIn(new(record.Arena)) }

// ValueIn is Value with memory that is used again.
func (r *Reply) ValueIn(arena *record.Arena) (record.Value, error) {
	parse := json.Parse
	if r.IsXML() {
		parse = xml.Parse
	}
	value, err := parse(r.Body, arena, r.env.Limits)
	if err != nil {
		return value, fmt.Errorf("%s sent a reply that cannot be read (%w): %s", r.host, err, r.Excerpt(string(r.Body)))
	}
	return value, nil
}

// At returns the value at a path such as /a/b, or an absent one. A number picks from a list.
func At(value record.Value, path string) record.Value {
	for _, name := range tree.ParsePath(path) {
		value = child(value, name)
	}
	return value
}

func child(value record.Value, name string) record.Value {
	if i, err := strconv.Atoi(name); err == nil && value.Kind() == record.List && i >= 0 && i < len(value.Items()) {
		return value.Items()[i]
	}
	found := value.Field(name)
	if _, local, prefixed := strings.Cut(name, ":"); prefixed && found.IsAbsent() {
		return value.Field(local)
	}
	return found
}

// Text returns the text of the value at a path, or "".
func Text(value record.Value, path string) string { return At(value, path).Scalar().String() }

// Items returns the members of a list, and any other value as a list of one, as XML needs.
func Items(value record.Value) []record.Value {
	switch value.Kind() {
	case record.Null:
		return nil
	case record.List:
		return value.Items()
	}
	return []record.Value{value}
}
