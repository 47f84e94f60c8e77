// Package web holds what the HTTP connectors share: a client that logs in and keeps credentials to
// their own host, the usual meaning of statuses, and the reading of replies.
package web

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"tranche/internal/connector"
	"tranche/internal/connector/retry"
	"tranche/internal/connector/send"
	"tranche/internal/job"
	"tranche/internal/secret"
)

const (
	maxReply = 256 << 20
	// trustedLength is the most memory that is set aside for a reply before it has come.
	trustedLength = 8 << 20
)

var sharedTransport = sync.OnceValue(func() http.RoundTripper {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = 0, 256
	// A write on a connection that the server is just closing would be in doubt, and many close after 5 s.
	transport.IdleConnTimeout = 3 * time.Second
	return transport
})

// checkRedirect follows only reads, and gives another host no credential.
func (c *Client) checkRedirect(next *http.Request, via []*http.Request) error {
	if via[0].Method != http.MethodGet || len(via) > 10 {
		return http.ErrUseLastResponse
	}
	if slices.ContainsFunc(via, func(r *http.Request) bool { return !SameOrigin(r.URL, next.URL) }) {
		next.Header = http.Header{"Accept": via[0].Header["Accept"]}
		for name, values := range next.URL.Query() { // A redirect often repeats the query, and so an API key.
			if name == c.settings.Auth.Param || c.env.Vault.Holds(values[0]) {
				next.URL.RawQuery = WithoutParam(next.URL.RawQuery, name)
			}
		}
	}
	return nil
}

// Client calls one service. It is safe for concurrent use.
type Client struct {
	// Login, if it is set before the first call, gets the bearer token.
	Login func(ctx context.Context) (Token, error)

	env      connector.Env
	address  string
	settings job.HTTP
	timeout  time.Duration

	preparing sync.Mutex
	prepared  *session
	loggingIn sync.Mutex
	token     *Token
}

// NewClient returns a client for an address as the job spells it. Nothing is expanded until it is used.
func NewClient(env connector.Env, address string, settings job.HTTP, pace *send.Pace) (*Client, error) {
	c := &Client{env: env, address: address, settings: settings, timeout: pace.Timeout}
	auth, ways := settings.Auth, 0
	for _, given := range []string{auth.Username + auth.Password, auth.Bearer, auth.APIKey, auth.TokenURL + auth.ClientID + auth.ClientSecret} {
		ways += min(len(given), 1)
	}
	oauth := auth.TokenURL+auth.ClientID+auth.ClientSecret != ""
	switch {
	case ways > 1 && (ways > 2 || auth.APIKey == ""):
		return nil, job.Errorf(0, "auth takes only one of: username and password; bearer; token_url, client_id and client_secret")
	case oauth && (auth.TokenURL == "" || auth.ClientID == "" || auth.ClientSecret == ""):
		return nil, job.Errorf(0, "auth needs all of token_url, client_id and client_secret")
	case auth.APIKey == "" && auth.Header+auth.Param != "":
		return nil, job.Errorf(0, "auth has a header or param, but no api_key to put there")
	case oauth:
		c.Login = c.clientCredentials
	}
	if !secret.Reference.MatchString(address) {
		if _, err := parseAddress(address); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// Request is one HTTP request.
type Request struct {
	Method string
	// Ref is resolved against the client's address, and must stay on its host.
	Ref    string
	Header http.Header
	Body   []byte
}

// Do makes a request. Its error is classified as send.Service asks; a status is no error.
// After a 401 it renews the token, once for all workers, and tries once more.
func (c *Client) Do(ctx context.Context, r Request) (*Reply, error) {
	var stale *Token
	for {
		s, token, err := c.open(ctx, stale)
		if err != nil {
			return nil, err
		}
		address, header, err := s.complete(r, token)
		if err != nil {
			return nil, err
		}
		reply, err := c.exchange(ctx, r.Method, address, header, r.Body)
		if err != nil || reply.Status != http.StatusUnauthorized || token == nil || stale != nil {
			return reply, err
		}
		stale = token
	}
}

func (c *Client) exchange(parent context.Context, method string, address *url.URL, header http.Header, body []byte) (*Reply, error) {
	ctx, cancel := context.WithTimeout(parent, c.timeout)
	defer cancel()
	ctx, connected := WatchConnection(ctx)
	request, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, withoutURL(err)
	}
	request.Header, request.Host = header, cmp.Or(header.Get("Host"), request.Host)
	reply := &Reply{host: address.Host, env: &c.env}
	response, err := (&http.Client{Transport: sharedTransport(), CheckRedirect: c.checkRedirect}).Do(request)
	if err == nil {
		defer response.Body.Close()
		reply.Status, reply.Header, reply.URL = response.StatusCode, response.Header, response.Request.URL
		body := bytes.NewBuffer(make([]byte, 0, min(max(response.ContentLength, 0), trustedLength)+bytes.MinRead))
		_, err = body.ReadFrom(io.LimitReader(response.Body, maxReply+1))
		reply.Body = body.Bytes()
	}
	switch _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); {
	case len(reply.Body) > maxReply:
		return nil, send.Doubtful(fmt.Errorf("%s sent a reply of more than %d MiB: ask for smaller pages", address.Host, maxReply>>20))
	case err == nil || reply.Status >= http.StatusBadRequest: // Such a status says enough.
		return reply, nil
	case untrusted || errors.Is(err, http.ErrSchemeMismatch):
		return nil, fmt.Errorf("%s: %w", address.Host, withoutURL(err))
	case parent.Err() == nil && ctx.Err() != nil:
		err = fmt.Errorf("%s did not answer within the timeout of %s", address.Host, c.timeout)
	case parent.Err() == nil && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)):
		err = fmt.Errorf("%s closed the connection before it had answered", address.Host)
	case parent.Err() == nil:
		err = fmt.Errorf("%s: %s", address.Host, withoutURL(err).Error()) // not wrapped: a dial's timeout is not the step's
	default:
		err = parent.Err()
	}
	if connected.Load() {
		return nil, send.Doubtful(err)
	}
	return nil, retry.Again(err)
}

// WatchConnection tells whether a request under the context got a connection. If not, nothing was sent.
func WatchConnection(ctx context.Context) (context.Context, *atomic.Bool) {
	connected := new(atomic.Bool)
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { connected.Store(false) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}), connected
}

// withoutURL drops the address from an error, since it may hold a credential.
func withoutURL(err error) error {
	if inner, ok := errors.AsType[*url.Error](err); ok {
		return inner.Err
	}
	return err
}

// Check logs in and connects, without making a request of the service.
func (c *Client) Check(ctx context.Context) error {
	s, _, err := c.open(ctx, nil)
	if err != nil {
		return err
	}
	if proxy, err := http.ProxyFromEnvironment(&http.Request{URL: s.base}); proxy != nil || err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	dial := new(net.Dialer).DialContext
	if s.base.Scheme == "https" {
		dial = new(tls.Dialer).DialContext
	}
	connection, err := dial(ctx, "tcp", hostPort(s.base))
	if err != nil {
		return retry.Again(err)
	}
	return connection.Close()
}

// Show returns a request as text, with its Ref and headers as the job spells them.
func (c *Client) Show(r Request) string {
	if !secret.Reference.MatchString(r.Ref) {
		_, _ = c.env.Vault.ExpandURL(context.Background(), r.Ref) // to hide what is written in the job itself
	}
	lines := []string{r.Method + " " + r.Ref}
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		lines = append(lines, name+": "+r.Header[name][0])
	}
	for _, header := range c.settings.Headers {
		if !secret.Reference.MatchString(header.Value) {
			_, _ = c.env.Vault.ExpandHeader(context.Background(), header.Name, header.Value)
		}
		lines = append(lines, header.Name+": "+header.Value)
	}
	return strings.TrimSpace(strings.Join(lines, "\n") + "\n\n" + string(r.Body))
}
