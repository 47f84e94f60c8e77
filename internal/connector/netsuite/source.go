package netsuite

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"tranche/internal/connector"
	"tranche/internal/connector/send"
	"tranche/internal/connector/web"
	"tranche/internal/job"
	"tranche/internal/record"
	"tranche/internal/run"
)

const (
	pageSize = 1000
	maxRows  = 100_000 // of one query
)

type source struct {
	*account
	query, key string
}

// place is the offset of the next page, or the key that it starts with.
type place struct {
	Offset int    `json:"offset,omitempty"`
	From   *int64 `json:"from,omitempty"`
}

// NewSource returns a source that reads the result of a SuiteQL query.
func NewSource(env connector.Env, settings job.NetSuiteSource) (_ run.Source, err error) {
	pace := send.NewPace(settings.Calls, 1)
	s := &source{query: strings.TrimRight(settings.Query, "; \t\r\n"), key: strings.ToLower(strings.Join(settings.Key, " "))}
	if s.key != "" && !externalID.MatchString(s.key) {
		return nil, job.Errorf(0, "key must name one column of the query, such as id")
	}
	if s.account, err = newAccount(env, settings.URL, settings.NetSuite, pace); err != nil {
		return nil, err
	}
	selected, _ := web.Selected(strings.ToLower(s.query))
	for i, name := range selected {
		selected[i] = name[strings.LastIndex(name, ".")+1:]
	}
	pages := web.Source[place]{Env: env, Pace: pace, Name: settings.URL, Query: settings.Query, Selected: selected, Fetch: s.fetch}
	return pages.Run(), nil
}

var queryHeader = http.Header{"Content-Type": {"application/json"}, "Prefer": {"transient"}}

func (s *source) fetch(ctx context.Context, at place, arena *record.Arena) ([]record.Value, *place, error) {
	page, err := s.ask(ctx, at, arena)
	if err != nil {
		return nil, nil, web.Unapplied(err)
	}
	if page.Field("items").Kind() != record.List {
		return nil, nil, errors.New("NetSuite sent a page without items")
	}
	records, more := page.Field("items").Items(), web.Text(page, "hasMore") == "true"
	for i, r := range records {
		records[i] = record.ObjectValue(slices.DeleteFunc(r.Fields(), func(f record.Field) bool { return f.Name == "links" }))
	}
	if s.key != "" {
		return s.cutAtKey(records, more)
	}
	// A result that reaches the cap looks complete, whether it is or not.
	if total, _ := strconv.Atoi(web.Text(page, "totalResults")); max(total, at.Offset+len(records)) >= maxRows {
		return nil, nil, fmt.Errorf("NetSuite returns at most %d rows of one query: set key to a whole-number column, such as id", maxRows)
	}
	if !more {
		return records, nil, nil
	}
	return records, &place{Offset: at.Offset + pageSize}, nil
}

func (s *source) ask(ctx context.Context, at place, arena *record.Arena) (record.Value, error) {
	query := s.query
	if err := s.Expand(ctx, &query); err != nil {
		return record.Value{}, err
	}
	if s.key != "" {
		where := ""
		if at.From != nil {
			where = fmt.Sprintf(" WHERE %s >= %d", s.key, *at.From)
		}
		query = fmt.Sprintf("SELECT * FROM (%s\n)%s ORDER BY %s NULLS FIRST", query, where, s.key)
	}
	body := append(record.AppendJSONString([]byte(`{"q":`), query), '}')
	ref := fmt.Sprintf("%s/query/v1/suiteql?limit=%d&offset=%d", services, pageSize, at.Offset)
	reply, err := s.do(ctx, web.Request{Method: http.MethodPost, Ref: ref, Header: queryHeader, Body: body})
	if err != nil {
		return record.Value{}, err
	}
	return reply.ValueIn(arena)
}

// cutAtKey leaves the rows with a page's last key to the next page, so that a key that repeats loses none.
func (s *source) cutAtKey(records []record.Value, more bool) ([]record.Value, *place, error) {
	keys := make([]int64, len(records))
	for i, r := range records {
		var err error
		if keys[i], err = strconv.ParseInt(r.Field(s.key).String(), 10, 64); err != nil {
			return nil, nil, fmt.Errorf("the key %s is %q in some row: it must be a whole number in all", s.key, r.Field(s.key))
		}
	}
	if !more || len(keys) == 0 {
		return records, nil, nil
	}
	last := keys[len(keys)-1]
	if !slices.IsSorted(keys) || keys[0] == last {
		return nil, nil, fmt.Errorf("the key %s must be a number that fewer than %d rows share", s.key, pageSize)
	}
	return records[:slices.Index(keys, last)], &place{From: &last}, nil
}
