package web

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"tranche/internal/connector"
	"tranche/internal/connector/retry"
	"tranche/internal/connector/send"
	"tranche/internal/job"
	"tranche/internal/secret"
)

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

func parseAddress(text string) (*url.URL, error) {
	address, err := url.Parse(strings.TrimSpace(text))
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, job.Errorf(0, "the address must be a URL that starts with https:// or http://, with no {column} in its host and special characters percent-encoded")
	}
	address.RawQuery = strings.ReplaceAll(address.RawQuery, " ", "%20")
	return address, nil
}

// session is the client's settings, expanded.
type session struct {
	address    string
	base       *url.URL
	header     http.Header
	param, key string // an API key that goes in the query
}

// Token is a bearer token.
type Token struct {
	access  string
	base    *url.URL  // where calls go, if the login says
	renewAt time.Time // zero if its life is unknown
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

// OtherHost is the error for a link that credentials must not follow.
func OtherHost(from, to *url.URL) error {
	return fmt.Errorf("%s://%s links to %s://%s, and credentials go to no other host: use that address in the job, if you trust it", from.Scheme, from.Host, to.Scheme, to.Host)
}

func (c *Client) clientCredentials(ctx context.Context) (Token, error) {
	auth := c.settings.Auth
	address, err := c.env.Vault.ExpandURL(ctx, auth.TokenURL)
	if err = cmp.Or(err, c.Expand(ctx, &auth.ClientID, &auth.Audience), c.Reveal(ctx, &auth.ClientSecret)); err != nil {
		return Token{}, err
	}
	form := url.Values{"grant_type": {"client_credentials"}, "scope": {strings.Join(auth.Scopes, " ")}, "audience": {auth.Audience}}
	maps.DeleteFunc(form, func(_ string, values []string) bool { return values[0] == "" })
	// The standard asks servers to take the client in a header, but many take it only in the form.
	token, err := c.grant(ctx, address, form, c.basic(url.QueryEscape(auth.ClientID), url.QueryEscape(auth.ClientSecret)))
	if _, again := retry.Wanted(err); err != nil && !again {
		form.Set("client_id", auth.ClientID)
		form.Set("client_secret", auth.ClientSecret)
		token, err = c.grant(ctx, address, form, "")
	}
	token.base = nil
	return token, err
}

// Grant posts an OAuth2 form to a token endpoint, and returns the token.
func (c *Client) Grant(ctx context.Context, address string, form url.Values) (Token, error) {
	return c.grant(ctx, address, form, "")
}

func (c *Client) grant(ctx context.Context, endpoint string, form url.Values, authorization string) (Token, error) {
	address, err := parseAddress(endpoint)
	if err != nil {
		return Token{}, err
	}
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Accept": {"application/json"}}
	if authorization != "" {
		header.Set("Authorization", authorization)
	}
	asked := time.Now()
	reply, err := c.exchange(ctx, http.MethodPost, address, header, []byte(form.Encode()))
	if err == nil {
		err = reply.Err()
	}
	if err != nil {
		return Token{}, Unapplied(fmt.Errorf("log in: %w", err))
	}
	granted, _ := reply.Value()
	token := Token{access: granted.Field("access_token").String()}
	if token.access == "" {
		return token, fmt.Errorf("log in: %s sent no access_token", address.Host)
	}
	c.env.Vault.Hide(token.access)
	if seconds, _ := strconv.ParseFloat(granted.Field("expires_in").String(), 64); seconds > 0 {
		life := time.Duration(seconds * float64(time.Second))
		token.renewAt = asked.Add(life - min(life/10, time.Minute))
	}
	if instance, err := parseAddress(granted.Field("instance_url").String()); err == nil && instance.Scheme == address.Scheme {
		token.base = instance
	}
	return token, nil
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
