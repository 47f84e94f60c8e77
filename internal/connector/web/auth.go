package web

import (
	"cmp"
	"context"
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"tranche/internal/job"
)

// session is the client's settings, expanded.
type session struct {
	address    string
	base       *url.URL
	header     http.Header
	param, key string // an API key that goes in the query
}

// Address returns the client's address, expanded.
func (c *Client) Address(ctx context.Context) (string, error) {
	s, err := c.session(ctx)
	if err != nil {
		return "", err
	}
	return s.address, nil
}

// Base is Address, parsed. It must not be changed.
func (c *Client) Base(ctx context.Context) (*url.URL, error) {
	s, err := c.session(ctx)
	if err != nil {
		return nil, err
	}
	return s.base, nil
}

// open returns the session, and a token other than the stale one if the client logs in.
func (c *Client) open(ctx context.Context, stale *Token) (*session, *Token, error) {
	s, err := c.session(ctx)
	if err != nil || c.Login == nil {
		return s, nil, err
	}
	c.loggingIn.Lock()
	defer c.loggingIn.Unlock()
	if t := c.token; t == nil || t == stale || !t.renewAt.IsZero() && time.Now().After(t.renewAt) {
		token, err := c.Login(ctx)
		if err != nil {
			return nil, nil, err
		}
		c.token = &token
	}
	return s, c.token, nil
}

var headerName = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")

func (c *Client) session(ctx context.Context) (*session, error) {
	c.preparing.Lock()
	defer c.preparing.Unlock()
	if c.prepared != nil {
		return c.prepared, nil
	}
	s := &session{header: http.Header{"User-Agent": {"tranche"}}}
	var err error
	if s.address, err = c.env.Vault.ExpandURL(ctx, c.address); err != nil {
		return nil, err
	}
	if s.base, err = parseAddress(s.address); err != nil {
		return nil, err
	}
	if err := c.authorize(ctx, s); err != nil {
		return nil, err
	}
	for _, header := range c.settings.Headers {
		value, err := c.env.Vault.ExpandHeader(ctx, header.Name, header.Value)
		if err != nil {
			return nil, err
		}
		s.header.Set(header.Name, value)
	}
	for name, values := range s.header {
		if !headerName.MatchString(name) || strings.ContainsFunc(values[0], func(r rune) bool { return r < ' ' && r != '\t' }) {
			return nil, job.Errorf(0, "the header %q cannot be sent: its name must be one word, and its value one line", name)
		}
	}
	c.prepared = s
	return s, nil
}

// authorize adds the credentials that never change.
func (c *Client) authorize(ctx context.Context, s *session) error {
	auth := c.settings.Auth
	if err := cmp.Or(c.Expand(ctx, &auth.Username), c.Reveal(ctx, &auth.Password, &auth.Bearer, &auth.APIKey)); err != nil {
		return err
	}
	if user := s.base.User; user != nil && auth.Username == "" {
		auth.Username = user.Username()
		auth.Password, _ = user.Password()
	}
	switch {
	case auth.Username+auth.Password != "":
		s.header.Set("Authorization", c.basic(auth.Username, auth.Password))
	case auth.Bearer != "":
		s.header.Set("Authorization", "Bearer "+strings.TrimSpace(auth.Bearer))
	}
	if s.param, s.key = auth.Param, strings.TrimSpace(auth.APIKey); s.key != "" && s.param == "" {
		s.header.Set(cmp.Or(auth.Header, "X-API-Key"), s.key)
	}
	return nil
}

func (c *Client) basic(user, password string) string {
	if len(password) < 2 { // The user name is then an API key.
		c.env.Vault.Hide(user)
	}
	encoded := base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
	c.env.Vault.Hide(strings.TrimRight(encoded, "="))
	return "Basic " + encoded
}

// Expand expands settings in place.
func (c *Client) Expand(ctx context.Context, settings ...*string) (err error) {
	for _, setting := range settings {
		if *setting, err = c.env.Vault.Expand(ctx, *setting); err != nil {
			return err
		}
	}
	return nil
}

// Reveal expands credentials in place, and hides them from messages.
func (c *Client) Reveal(ctx context.Context, credentials ...*string) error {
	err := c.Expand(ctx, credentials...)
	for _, credential := range credentials {
		c.env.Vault.Hide(*credential)
	}
	return err
}

// complete returns the address and headers of a request, with its credentials.
func (s *session) complete(r Request, token *Token) (*url.URL, http.Header, error) {
	base, header := s.base, http.Header{}
	maps.Copy(header, r.Header)
	maps.Copy(header, s.header)
	if token != nil {
		base = cmp.Or(token.base, base)
		header.Set("Authorization", "Bearer "+token.access)
	}
	address, err := base.Parse(r.Ref)
	if err != nil {
		return nil, nil, withoutURL(err)
	}
	if !SameOrigin(base, address) {
		return nil, nil, OtherHost(base, address)
	}
	address.User, address.RawQuery = nil, strings.ReplaceAll(address.RawQuery, " ", "%20")
	if s.param != "" {
		address.RawQuery = WithParam(address.RawQuery, s.param, s.key)
	}
	return address, header, nil
}
