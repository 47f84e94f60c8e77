// Package netsuite reads from and writes to a NetSuite account, by its REST services.
package netsuite

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"tranche/internal/connector"
	"tranche/internal/connector/send"
	"tranche/internal/connector/web"
	"tranche/internal/job"
)

const (
	services = "/services/rest"
	// defaultConcurrency leaves one of the smallest account's five calls to its other integrations.
	defaultConcurrency = 4
)

// account is a logged-in client of one account.
type account struct {
	*web.Client
	settings job.NetSuite
	slots    chan struct{}
}

// slots holds a semaphore for each account in a run, which its source and targets share.
var slots sync.Map

var accountID = regexp.MustCompile(`^[\w-]+$`)

func newAccount(env connector.Env, address string, settings job.NetSuite, pace *send.Pace) (*account, error) {
	// An account's id is no secret, and may come from the environment.
	if id, err := env.Vault.Expand(context.Background(), address); err == nil && accountID.MatchString(id) {
		address = "https://" + strings.ToLower(strings.ReplaceAll(id, "_", "-")) + ".suitetalk.api.netsuite.com"
	}
	client, err := web.NewClient(env, address, job.HTTP{}, pace)
	if err != nil {
		return nil, err
	}
	shared, _ := slots.LoadOrStore(env.Run+" "+address, make(chan struct{}, Concurrency(settings)))
	a := &account{Client: client, settings: settings, slots: shared.(chan struct{})}
	client.Login = a.login
	return a, nil
}

// Concurrency is the most calls that a run may have open with an account.
func Concurrency(settings job.NetSuite) int { return cmp.Or(settings.Concurrency, defaultConcurrency) }

func (a *account) login(ctx context.Context) (web.Token, error) {
	s := a.settings
	base, err := a.Base(ctx)
	if err = cmp.Or(err, a.Expand(ctx, &s.ClientID, &s.CertificateID), a.Reveal(ctx, &s.PrivateKey)); err != nil {
		return web.Token{}, err
	}
	endpoint, now := base.Scheme+"://"+base.Host+services+"/auth/oauth2/v1/token", time.Now()
	claims := jwt.MapClaims{"iss": s.ClientID, "scope": "rest_webservices", "aud": endpoint, "iat": now.Unix(), "exp": now.Add(5 * time.Minute).Unix()}
	assertion, err := a.Sign(s.PrivateKey, jwt.SigningMethodPS256, s.CertificateID, claims)
	if err != nil {
		return web.Token{}, err
	}
	return a.Grant(ctx, endpoint, url.Values{
		"grant_type":            {"client_credentials"},
		"client_assertion_type": {"urn:ietf:params:oauth:client-assertion-type:jwt-bearer"},
		"client_assertion":      {assertion},
	})
}

// do makes a request once the account has room, and turns any status but a success into an error.
func (a *account) do(ctx context.Context, request web.Request) (*web.Reply, error) {
	select {
	case a.slots <- struct{}{}:
		defer func() { <-a.slots }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	reply, err := a.Do(ctx, request)
	if err != nil || reply.OK() {
		return reply, err
	}
	failure, _ := reply.Value()
	var reasons []string
	for _, detail := range web.Items(failure.Field("o:errorDetails")) {
		reason := fmt.Sprintf("%s: %s", detail.Field("o:errorCode"), detail.Field("detail"))
		if path := detail.Field("o:errorPath"); !path.IsNull() {
			reason += " (at " + path.String() + ")"
		}
		reasons = append(reasons, reason)
	}
	if reply.Status == http.StatusNotFound && len(reasons) > 0 && !strings.Contains(strings.ToLower(reasons[0]), "record type") {
		return nil, reply.Refusal(strings.Join(reasons, "; "))
	}
	return nil, reply.ErrWith(cmp.Or(strings.Join(reasons, "; "), string(reply.Body)))
}
