package soap

import (
	"context"

	"tranche/internal/connector"
	"tranche/internal/connector/send"
	"tranche/internal/connector/web"
	"tranche/internal/format/tree"
	"tranche/internal/format/xml"
	"tranche/internal/job"
	"tranche/internal/record"
	"tranche/internal/run"
)

type service struct {
	*endpoint
	*send.Body
	address string
	writes  web.Writes
}

// NewTarget returns a target that sends rows to a SOAP operation.
func NewTarget(env connector.Env, feed connector.Feed, settings job.SOAPTarget) (run.Target, error) {
	setup, err := send.NewSetup(env, feed, settings.Sending)
	if err != nil {
		return nil, err
	}
	if IsSingle(settings) {
		if settings.Batch, err = setup.Batch(1); err != nil {
			return nil, err
		}
	}
	s := &service{address: settings.URL, writes: web.Writes{Repeat: settings.Repeat, Reply: settings.Reply}}
	spec, err := s.writes.Spec(settings.Sending, settings.HTTP, setup.Key)
	if err != nil {
		return nil, err
	}
	if s.endpoint, err = newEndpoint(env, settings.URL, settings.SOAP, setup.Pace); err != nil {
		return nil, err
	}
	layout := job.FileFormat{Node: settings.Node, Namespaces: settings.Namespaces, Head: settings.Head}
	if s.Body, err = send.NewBody(xml.NewFragmentEncoder, layout, feed.Schema); err != nil {
		return nil, err
	}
	return setup.Target(spec, s)
}

// IsSingle reports whether a row is the operation's own element, so that each is a call.
func IsSingle(settings job.SOAPTarget) bool { return len(tree.ParsePath(settings.Node)) == 1 }

func (s *service) request(settings *job.SOAP, r *send.Request) web.Request {
	request := envelop(settings, s.Join(r.Rows))
	s.writes.AddKey(request.Header, r)
	return request
}

func (s *service) Show(r *send.Request) string {
	shown := s.settings
	shown.Security.Password = "[secret]"
	request := s.request(&shown, r)
	request.Ref = s.address
	return s.Client.Show(request)
}

func (s *service) Send(ctx context.Context, r *send.Request) error {
	settings, err := s.expand(ctx)
	if err != nil {
		return err
	}
	reply, err := s.Do(ctx, s.request(settings, r))
	if err != nil {
		return err
	}
	body, err := content(reply, s.writes, new(record.Arena))
	if err != nil {
		return err
	}
	return s.writes.Settle(r.Rows, reply, func() (record.Value, error) { return body, nil })
}
