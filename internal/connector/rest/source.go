package rest

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"tranche/internal/connector"
	"tranche/internal/connector/send"
	"tranche/internal/connector/web"
	"tranche/internal/job"
	"tranche/internal/record"
	"tranche/internal/run"
	"tranche/internal/secret"
)

type source struct {
	client   *web.Client
	vault    *secret.Vault
	paging   web.Paging
	body     string
	xml      atomic.Bool
	keyParam string // the client adds it to each request
}

// NewSource returns a source that reads the pages of an HTTP API.
func NewSource(env connector.Env, settings job.RESTSource) (run.Source, error) {
	s := &source{vault: env.Vault, paging: web.Paging{Paging: settings.Paging, Node: settings.Node}, body: settings.Body, keyParam: settings.Auth.Param}
	s.paging.By = cmp.Or(s.paging.By, "link")
	pace, err := send.NewPace(settings.Calls, 1), s.paging.Check()
	if err != nil {
		return nil, err
	}
	if s.client, err = web.NewClient(env, settings.URL, settings.HTTP, pace); err != nil {
		return nil, err
	}
	pages := web.Source[web.Place]{Env: env, Pace: pace, Name: settings.URL, Query: settings.Body, Fetch: s.fetch, IsXML: s.xml.Load}
	return pages.Run(), nil
}

func (s *source) fetch(ctx context.Context, at web.Place, arena *record.Arena) ([]record.Value, *web.Place, error) {
	first, err := s.client.Base(ctx)
	if err != nil {
		return nil, nil, err
	}
	request, err := s.request(ctx, first, at)
	if err != nil {
		return nil, nil, err
	}
	reply, err := s.client.Do(ctx, request)
	switch {
	case err != nil:
		return nil, nil, err
	case reply.Status == http.StatusNoContent, reply.Status == http.StatusNotFound && s.paging.By == "page" && at.Page > 0:
		return nil, nil, nil
	case !reply.OK():
		return nil, nil, web.Unapplied(reply.Err())
	}
	s.xml.Store(reply.IsXML())
	content, err := reply.ValueIn(arena)
	if err != nil {
		return nil, nil, err
	}
	records, next, err := s.paging.Turn(at, content, nextLink(reply.Header))
	switch total, _ := strconv.Atoi(reply.Header.Get("X-Total-Count")); {
	case err != nil || s.paging.By != "link":
	case next != nil:
		next.Next, err = s.storable(first, reply.URL, next.Next)
	case at.Page == 0 && total > len(records):
		err = web.MorePages("a greater X-Total-Count")
	}
	return records, next, err
}

func (s *source) request(ctx context.Context, first *url.URL, at web.Place) (request web.Request, err error) {
	request = web.Request{Method: http.MethodGet, Header: http.Header{"Accept": {"application/json, application/xml;q=0.9, */*;q=0.1"}}}
	address, position, mark := *first, s.paging.Position(at), "{"+s.paging.By+"}"
	switch {
	case s.paging.By == "link" && position != "":
		request.Ref = restored(first, position)
	case position != "" && !strings.Contains(s.body, mark):
		address.RawQuery = web.WithParam(address.RawQuery, cmp.Or(s.paging.Param, s.paging.By), position)
		request.Ref = address.String()
	}
	if s.body != "" {
		body, err := s.vault.ExpandText(ctx, s.body, inJSONString)
		request.Method, request.Body = http.MethodPost, []byte(strings.ReplaceAll(body, mark, inJSONString(position)))
		request.Header.Set("Content-Type", "application/json")
		return request, err
	}
	return request, nil
}

func inJSONString(text string) string {
	quoted := record.AppendJSONString(nil, text)
	return string(quoted[1 : len(quoted)-1])
}

var (
	linkValue = regexp.MustCompile(`<([^>]*)>([^<]*)`)
	relation  = regexp.MustCompile(`(?i);\s*rel\s*=\s*(?:"([^"]*)"|([^\s;,]+))`)
)

// nextLink returns the target of the Link header whose relation is next, or "".
func nextLink(header http.Header) string {
	for _, link := range linkValue.FindAllStringSubmatch(strings.Join(header.Values("Link"), ","), -1) {
		if rel := relation.FindStringSubmatch(link[2]); rel != nil && slices.Contains(strings.Fields(strings.ToLower(rel[1]+rel[2])), "next") {
			return link[1]
		}
	}
	return ""
}

// storable returns a link without its host, and without what it repeats of the first page's
// path and query, where credentials may stand. Restored puts that back.
func (s *source) storable(first, current *url.URL, link string) (string, error) {
	next, err := current.Parse(link)
	if err != nil {
		return "", errors.New("the link to the next page is no URL")
	}
	if !web.SameOrigin(first, next) {
		return "", web.OtherHost(first, next)
	}
	given := first.Query()
	for name, values := range next.Query() {
		switch {
		case name == s.keyParam:
			next.RawQuery = web.WithoutParam(next.RawQuery, name)
		case len(values) == 1 && slices.Equal(given[name], values):
			next.RawQuery = web.WithParam(next.RawQuery, name, asGiven)
		}
	}
	segments, firstSegments := strings.Split(next.EscapedPath(), "/"), strings.Split(first.EscapedPath(), "/")
	for i := 1; i < min(len(segments), len(firstSegments)); i++ {
		if segments[i] == firstSegments[i] {
			segments[i] = asGiven
		}
	}
	return strings.Join(segments, "/") + "?" + next.RawQuery, nil
}

// asGiven stands, in a stored link, for what the first page's address has in that place.
const asGiven = "~given~"

func restored(first *url.URL, stored string) string {
	path, query, _ := strings.Cut(stored, "?")
	segments, firstSegments := strings.Split(path, "/"), strings.Split(first.EscapedPath(), "/")
	for i := range min(len(segments), len(firstSegments)) {
		if segments[i] == asGiven {
			segments[i] = firstSegments[i]
		}
	}
	for name, values := range first.Query() {
		query = strings.Replace("&"+query, "&"+web.Escape(name)+"="+asGiven, "&"+web.Escape(name)+"="+web.Escape(values[0]), 1)[1:]
	}
	return strings.TrimSuffix(first.Scheme+"://"+first.Host+strings.Join(segments, "/")+"?"+query, "?")
}
