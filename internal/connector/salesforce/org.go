// Package salesforce reads from and writes to a Salesforce org, by its REST API and Bulk API 2.0.
package salesforce

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"tranche/internal/connector"
	"tranche/internal/connector/retry"
	"tranche/internal/connector/send"
	"tranche/internal/connector/web"
	"tranche/internal/job"
	"tranche/internal/record"
	"tranche/internal/run"
)

// org is a logged-in client of one org.
type org struct {
	*web.Client
	env      connector.Env
	settings job.Salesforce
	api      string // the path that all calls start with
}

var apiVersion = regexp.MustCompile(`^v?(\d+)(\.0)?$`)

func newOrg(env connector.Env, address string, settings job.Salesforce, pace *send.Pace) (*org, error) {
	version := apiVersion.FindStringSubmatch(cmp.Or(settings.Version, "60.0"))
	if version == nil {
		return nil, job.Errorf(0, "version must be a Salesforce API version, such as 60.0")
	}
	if (settings.ClientSecret == "") == (settings.PrivateKey == "") || (settings.PrivateKey == "") != (settings.Username == "") {
		return nil, job.Errorf(0, "Salesforce needs either client_secret, or username and private_key")
	}
	client, err := web.NewClient(env, address, job.HTTP{Headers: settings.Headers}, pace)
	if err != nil {
		return nil, err
	}
	o := &org{Client: client, env: env, settings: settings, api: "/services/data/v" + version[1] + ".0"}
	client.Login = o.login
	return o, nil
}

func (o *org) login(ctx context.Context) (web.Token, error) {
	s := o.settings
	base, err := o.Base(ctx)
	if err = cmp.Or(err, o.Expand(ctx, &s.ClientID, &s.Username, &s.Audience), o.Reveal(ctx, &s.ClientSecret, &s.PrivateKey)); err != nil {
		return web.Token{}, err
	}
	form := url.Values{"grant_type": {"client_credentials"}, "client_id": {s.ClientID}, "client_secret": {s.ClientSecret}}
	if s.PrivateKey != "" {
		audience := "https://login.salesforce.com"
		if strings.Contains(base.Host, ".sandbox.") || base.Host == "test.salesforce.com" {
			audience = "https://test.salesforce.com"
		}
		claims := jwt.MapClaims{"iss": s.ClientID, "sub": s.Username, "aud": cmp.Or(s.Audience, audience), "exp": time.Now().Add(2 * time.Minute).Unix()}
		assertion, err := o.Sign(s.PrivateKey, jwt.SigningMethodRS256, "", claims)
		if err != nil {
			return web.Token{}, err
		}
		form = url.Values{"grant_type": {"urn:ietf:params:oauth:grant-type:jwt-bearer"}, "assertion": {assertion}}
	}
	return o.Grant(ctx, base.Scheme+"://"+base.Host+"/services/oauth2/token", form)
}

var jsonHeader = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}}

// do makes a request, and turns any status but a success into an error.
func (o *org) do(ctx context.Context, request web.Request) (*web.Reply, error) {
	reply, err := o.Do(ctx, request)
	if err != nil || reply.OK() {
		return reply, err
	}
	failure, _ := reply.Value()
	code, reason := web.Text(failure, "/0/errorCode"), string(reply.Body)
	if code != "" {
		reason = code + ": " + web.Text(failure, "/0/message")
	}
	switch {
	case code == "REQUEST_LIMIT_EXCEEDED" && strings.Contains(reason, "Concurrent"):
		return nil, retry.Again(reply.Failure(reason))
	case code == "REQUEST_LIMIT_EXCEEDED":
		return nil, fmt.Errorf("%w: resume the run when the org has calls left", reply.Failure(reason))
	case code == "INVALID_QUERY_LOCATOR":
		return nil, fmt.Errorf("%w: the query's result has expired, so start a new run", reply.Failure(reason))
	case reply.Status == http.StatusBadRequest && code != "JSON_PARSER_ERROR" && code != "MALFORMED_ID": // Only these are a row's fault.
		return nil, reply.Failure(reason)
	}
	return nil, reply.ErrWith(reason)
}

// call is do for a request and a reply in JSON.
func (o *org) call(ctx context.Context, method, ref string, body []byte) (record.Value, error) {
	return o.callIn(ctx, new(record.Arena), method, ref, body)
}

func (o *org) callIn(ctx context.Context, arena *record.Arena, method, ref string, body []byte) (record.Value, error) {
	reply, err := o.do(ctx, web.Request{Method: method, Ref: ref, Header: jsonHeader, Body: body})
	if err != nil {
		return record.Value{}, err
	}
	value, err := reply.ValueIn(arena)
	if err != nil {
		return value, send.Doubtful(err)
	}
	return value, nil
}

// longestJob bounds the wait for a bulk job, over all attempts.
const longestJob = 24 * time.Hour

// await polls a bulk job until it has ended or turns out to be still open, and returns it.
func (o *org) await(ctx context.Context, path string, sleep func(time.Duration) error) (record.Value, error) {
	for wait := 50 * time.Millisecond; ; wait = min(2*wait, 10*time.Second) {
		info, err := o.call(ctx, http.MethodGet, path, nil)
		if state := web.Text(info, "state"); err != nil || state != "UploadComplete" && state != "InProgress" {
			return info, err
		}
		if created, err := time.Parse("2006-01-02T15:04:05.000-0700", web.Text(info, "createdDate")); err == nil && time.Since(created) > longestJob {
			return info, fmt.Errorf("the bulk job %s has not ended in a day: look at it in Setup, then resume the run", web.Text(info, "id"))
		}
		if err := sleep(wait); run.IsLater(err) {
			return info, &run.Later{After: wait, Awaiting: true}
		} else if err != nil {
			return info, err
		}
	}
}

// object returns JSON for names and their values, less those that are empty.
func object(pairs ...string) []byte {
	var fields []record.Field
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			fields = append(fields, record.Field{Name: pairs[i], Value: record.TextValue(pairs[i+1])})
		}
	}
	return record.ObjectValue(fields).AppendJSON(nil)
}
