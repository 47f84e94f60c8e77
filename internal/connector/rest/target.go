// Package rest reads from and writes to HTTP APIs.
package rest

import (
	"bytes"
	"cmp"
	"context"
	"net/http"

	"tranche/internal/connector"
	"tranche/internal/connector/send"
	"tranche/internal/connector/web"
	"tranche/internal/format/json"
	"tranche/internal/format/tree"
	"tranche/internal/format/xml"
	"tranche/internal/job"
	"tranche/internal/record"
	"tranche/internal/run"
)

type service struct {
	*web.Client
	*send.Body
	settings    job.RESTTarget
	writes      web.Writes
	url         send.Template
	contentType string
}

// NewTarget returns a target that sends rows in the bodies of HTTP requests.
func NewTarget(env connector.Env, feed connector.Feed, settings job.RESTTarget) (run.Target, error) {
	setup, err := send.NewSetup(env, feed, settings.Sending)
	if err != nil {
		return nil, err
	}
	settings.Method = cmp.Or(settings.Method, http.MethodPost)
	if settings.Method == http.MethodPut || settings.Method == http.MethodDelete {
		settings.Mode = cmp.Or(settings.Mode, "upsert")
	}
	s := &service{writes: web.Writes{Repeat: settings.Repeat, Reply: settings.Reply}}
	if s.url, err = send.ParseTemplate(feed.Schema, "the URL", settings.URL); err != nil {
		return nil, err
	}
	if settings.Single = IsSingle(settings); settings.Single {
		if settings.Batch, err = setup.Batch(1); err != nil {
			return nil, err
		}
	}
	key := setup.Key
	if key == nil {
		key = s.url.Columns
	}
	spec, err := s.writes.Spec(settings.Sending, settings.HTTP, key)
	if err != nil {
		return nil, err
	}
	spec.Label, s.settings = s.url.Label, settings
	if s.Client, err = web.NewClient(env, settings.URL, settings.HTTP, setup.Pace); err != nil {
		return nil, err
	}
	if err := s.chooseBody(feed.Schema); err != nil {
		return nil, err
	}
	return setup.Target(spec, s)
}

// IsSingle reports whether a target sends each row in a call of its own.
func IsSingle(settings job.RESTTarget) bool {
	for _, part := range job.NamePart.FindAllStringSubmatch(settings.URL, -1) {
		if part[1] == "" {
			return true
		}
	}
	return settings.Single
}

func (s *service) chooseBody(schema record.Schema) (err error) {
	layout := job.FileFormat{Node: s.settings.Node, Namespaces: s.settings.Namespaces, Head: s.settings.Head}
	switch s.settings.Format {
	case "xml":
		if s.settings.Single {
			layout.Node = cmp.Or(layout.Node, "/row")
		} else if len(tree.ParsePath(layout.Node)) == 1 {
			return job.Errorf(0, "node %s makes each row a document: name a wrapper too, as in /rows%[1]s, or set `single: true`", layout.Node)
		}
		s.contentType = "application/xml; charset=utf-8"
		s.Body, err = send.NewBody(xml.NewEncoder, layout, schema)
	case "jsonl":
		s.contentType = "application/x-ndjson"
		s.Body, err = send.NewBody(json.NewLinesEncoder, layout, schema)
	default:
		s.contentType = "application/json"
		if s.Body, err = send.NewBody(json.NewEncoder, layout, schema); err == nil && s.settings.Single {
			s.Head = bytes.TrimSuffix(s.Head, []byte("["))
			_, s.Tail, _ = bytes.Cut(s.Tail, []byte("]"))
		}
	}
	return err
}

func (s *service) request(address string, r *send.Request) web.Request {
	request := web.Request{Method: s.settings.Method, Ref: s.url.Fill(address, r.Rows[0].Label, web.Escape), Header: http.Header{}}
	if request.Method != http.MethodDelete || len(s.url.Columns) == 0 {
		request.Body = bytes.TrimLeft(s.Join(r.Rows), "\n")
		request.Header.Set("Content-Type", s.contentType)
	}
	s.writes.AddKey(request.Header, r)
	return request
}

func (s *service) Show(r *send.Request) string { return s.Client.Show(s.request(s.settings.URL, r)) }

func (s *service) Send(ctx context.Context, r *send.Request) error {
	address, err := s.Address(ctx)
	if err != nil {
		return err
	}
	reply, err := s.Do(ctx, s.request(address, r))
	switch {
	case err != nil:
		return err
	case len(s.url.Columns) > 0 && (reply.Status == http.StatusNotFound || reply.Status == http.StatusGone):
		return reply.Refusal(string(reply.Body)) // The row is part of the address.
	case !reply.OK():
		return s.writes.Err(reply, string(reply.Body))
	}
	return s.writes.Settle(r.Rows, reply, reply.Value)
}
