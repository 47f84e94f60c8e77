package salesforce

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"tranche/internal/connector"
	"tranche/internal/connector/send"
	"tranche/internal/connector/web"
	"tranche/internal/job"
	"tranche/internal/record"
	"tranche/internal/run"
)

const bulkPage = 20_000

type source struct {
	*org
	query, operation string
	selected         []string
}

// place is the path of the next page, or a bulk query's job and locator.
type place struct {
	Path    string `json:"path,omitempty"`
	Job     string `json:"job,omitempty"`
	Locator string `json:"locator,omitempty"`
}

// NewSource returns a source that reads the result of a SOQL query.
func NewSource(env connector.Env, settings job.SalesforceSource) (_ run.Source, err error) {
	pace := send.NewPace(settings.Calls, 1)
	selected, all := web.Selected(settings.Query)
	s := &source{query: settings.Query, operation: "query", selected: selected}
	if settings.Deleted {
		s.operation = "queryAll"
	}
	if s.org, err = newOrg(env, settings.URL, settings.Salesforce, pace); err != nil {
		return nil, err
	}
	pages := web.Source[place]{Env: env, Pace: pace, Name: settings.URL, Query: settings.Query, Selected: selected, Fetch: s.fetch}
	if settings.Bulk && !all {
		return nil, job.Errorf(0, "a bulk query must name each of its fields: remove functions and subqueries, or bulk")
	} else if settings.Bulk {
		pages.Complete, pages.Fetch = true, s.fetchBulk
	}
	return pages.Run(), nil
}

func (s *source) fetch(ctx context.Context, at place, arena *record.Arena) ([]record.Value, *place, error) {
	if at.Path == "" {
		query := s.query
		if err := s.Expand(ctx, &query); err != nil {
			return nil, nil, err
		}
		at.Path = s.api + "/" + s.operation + "?q=" + web.Escape(query)
	}
	page, err := s.callIn(ctx, arena, http.MethodGet, at.Path, nil)
	if err != nil {
		return nil, nil, web.Unapplied(err)
	}
	records, next, err := s.read(ctx, page)
	if err != nil || next == "" {
		return records, nil, err
	}
	return records, &place{Path: next}, nil
}

// read returns the records of a page, and the path of the next one, or "".
func (s *source) read(ctx context.Context, page record.Value) (records []record.Value, next string, err error) {
	if next = web.Text(page, "nextRecordsUrl"); next == "" && web.Text(page, "done") != "true" {
		return nil, "", errors.New("Salesforce sent a page that is neither the last nor names the next")
	}
	for _, r := range web.Items(page.Field("records")) {
		fields, err := s.flatten(ctx, make([]record.Field, 0, len(r.Fields())), "", r)
		if err != nil {
			return nil, "", err
		}
		records = append(records, record.ObjectValue(fields))
	}
	return records, next, nil
}

// flatten names a parent's fields as a bulk query does, such as Account.Name, and makes a subquery a list.
func (s *source) flatten(ctx context.Context, dst []record.Field, prefix string, r record.Value) (_ []record.Field, err error) {
	for _, f := range r.Fields() {
		name := prefix + f.Name
		isParent := func(column string) bool { return strings.HasPrefix(strings.ToLower(column), strings.ToLower(name)+".") }
		switch {
		case f.Name == "attributes" || f.Value.IsNull() && slices.ContainsFunc(s.selected, isParent):
		case !f.Value.Field("attributes").IsAbsent():
			dst, err = s.flatten(ctx, dst, name+".", f.Value)
		case !f.Value.Field("done").IsAbsent():
			f.Value, err = s.children(ctx, f.Value)
			fallthrough
		default:
			dst = append(dst, record.Field{Name: name, Value: f.Value})
		}
		if err != nil {
			return nil, err
		}
	}
	return dst, nil
}

// children returns all the records of a subquery, which may have pages of its own.
func (s *source) children(ctx context.Context, page record.Value) (record.Value, error) {
	var all []record.Value
	for {
		records, next, err := s.read(ctx, page)
		if all = append(all, records...); err != nil || next == "" {
			return record.ListValue(all), err
		}
		if page, err = s.call(ctx, http.MethodGet, next, nil); err != nil {
			return page, web.Unapplied(err)
		}
	}
}

func (s *source) fetchBulk(ctx context.Context, at place, arena *record.Arena) (_ []record.Value, _ *place, err error) {
	if at.Job == "" {
		if at.Job, err = s.runBulk(ctx); err != nil {
			return nil, nil, web.Unapplied(err)
		}
	}
	ref := fmt.Sprintf("%s/jobs/query/%s/results?maxRecords=%d", s.api, at.Job, bulkPage)
	if at.Locator != "" {
		ref += "&locator=" + web.Escape(at.Locator)
	}
	reply, err := s.do(ctx, web.Request{Method: http.MethodGet, Ref: ref, Header: http.Header{"Accept": {"text/csv"}}})
	if err != nil {
		return nil, nil, web.Unapplied(err)
	}
	records, err := parseCSV(s.withHeader(reply.Body, at), s.env.Limits, arena)
	count, locator := reply.Header.Get("Sforce-NumberOfRecords"), reply.Header.Get("Sforce-Locator")
	switch {
	case err != nil:
		return nil, nil, err
	case count != "" && count != strconv.Itoa(len(records)):
		return nil, nil, fmt.Errorf("Salesforce counts %s records in a page that has %d: select a field that is never empty, such as Id", count, len(records))
	case locator == "":
		return nil, nil, errors.New("Salesforce sent a page without Sforce-Locator, so more may follow")
	case locator == "null":
		return records, nil, nil
	}
	return records, &place{Job: at.Job, Locator: locator}, nil
}

// withHeader adds the header to a later page that does not repeat it.
func (s *source) withHeader(page []byte, at place) []byte {
	header := strings.Join(s.selected, ",")
	first, _, _ := bytes.Cut(page, []byte("\n"))
	if at.Locator == "" || strings.EqualFold(strings.ReplaceAll(strings.TrimSpace(string(first)), `"`, ""), header) {
		return page
	}
	return append([]byte(header+"\n"), page...)
}

// runBulk starts the run's one query job, or finds it again, and waits for it.
func (s *source) runBulk(ctx context.Context) (string, error) {
	id, err := s.env.Remember(ctx, "bulk-query", func() (string, error) {
		query := s.query
		if err := s.Expand(ctx, &query); err != nil {
			return "", err
		}
		info, err := s.call(ctx, http.MethodPost, s.api+"/jobs/query", object("operation", s.operation, "query", query))
		return web.Escape(web.Text(info, "id")), err
	})
	if err != nil {
		return "", err
	}
	info, err := s.await(ctx, s.api+"/jobs/query/"+id, func(wait time.Duration) error { return run.Sleep(ctx, wait) })
	if state := web.Text(info, "state"); err == nil && state != "JobComplete" {
		err = fmt.Errorf("the bulk query %s ended as %s: %s", id, state, web.Text(info, "errorMessage"))
	}
	return id, err
}
