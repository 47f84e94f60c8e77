package soap

import (
	"context"
	"strings"

	"tranche/internal/connector"
	"tranche/internal/connector/send"
	"tranche/internal/connector/web"
	"tranche/internal/job"
	"tranche/internal/record"
	"tranche/internal/run"
)

type source struct {
	*endpoint
	paging web.Paging
	body   string
}

// NewSource returns a source that reads the replies of a SOAP operation.
func NewSource(env connector.Env, settings job.SOAPSource) (run.Source, error) {
	s := &source{paging: web.Paging{Paging: settings.Paging, Node: settings.Node}, body: settings.Body}
	if by := s.paging.By; by == "link" || by == "" && s.paging.Next != "" {
		return nil, job.Errorf(0, "a SOAP source pages by cursor, offset or page: set paging.by")
	} else if by != "" && by != "none" && !strings.Contains(s.body, "{"+by+"}") {
		return nil, job.Errorf(0, "paging by %s needs {%[1]s} in the body", by)
	}
	pace, err := send.NewPace(settings.Calls, 1), s.paging.Check()
	if err != nil {
		return nil, err
	}
	if s.endpoint, err = newEndpoint(env, settings.URL, settings.SOAP, pace); err != nil {
		return nil, err
	}
	pages := web.Source[web.Place]{Env: env, Pace: pace, Name: settings.URL, Query: settings.Body, Fetch: s.fetch, IsXML: func() bool { return true }}
	return pages.Run(), nil
}

func (s *source) fetch(ctx context.Context, at web.Place, arena *record.Arena) ([]record.Value, *web.Place, error) {
	settings, err := s.expand(ctx)
	if err != nil {
		return nil, nil, err
	}
	body, err := s.vault.ExpandText(ctx, s.body, escape)
	if err != nil {
		return nil, nil, err
	}
	body = strings.ReplaceAll(body, "{"+s.paging.By+"}", escape(s.paging.Position(at)))
	reply, err := s.Do(ctx, envelop(settings, []byte(body)))
	if err != nil {
		return nil, nil, err
	}
	value, err := content(reply, web.Writes{}, arena)
	if err != nil {
		return nil, nil, web.Unapplied(err)
	}
	return s.paging.Turn(at, value, "")
}
