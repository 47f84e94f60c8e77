package web

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"tranche/internal/connector/retry"
)

// Token is a bearer token.
type Token struct {
	access  string
	base    *url.URL  // where calls go, if the login says
	renewAt time.Time // zero if its life is unknown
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
