package rest_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	. "tranche/internal/connector/servicetest"
)

// The planted secret has characters that change in URLs, JSON and XML, between two words that do not.
const planted, plantedHead, plantedTail = `hunter2Head/+&<"=hunter2Tail`, "hunter2Head", "hunter2Tail"

// echo fails, and quotes all of the request in several spellings.
func echo(w http.ResponseWriter, status int, c Call) {
	user, password, _ := c.BasicAuth()
	c.Header.Del("Accept-Encoding")
	Answer(w, status, map[string]any{"a": c.RequestURI, "b": c.URL.Query(), "c": []string{user, password, c.Text}, "d": c.Header})
}

func TestNoKindOfCredentialIsShownOrStored(t *testing.T) {
	basic := base64.StdEncoding.EncodeToString([]byte("ann:" + planted))
	header := func(name, want string) func(Call) bool {
		return func(c Call) bool { return c.Header.Get(name) == want }
	}
	param := func(c Call) bool { return c.URL.Query().Get("k") == planted }
	for name, kind := range map[string]struct {
		settings string
		arrived  func(Call) bool
	}{
		"basic":           {`"http://HOST/", auth: {username: ann, password: "${S}"}`, header("Authorization", "Basic "+basic)},
		"bearer":          {`"http://HOST/", auth: {bearer: "${S}"}`, header("Authorization", "Bearer "+planted)},
		"key in header":   {`"http://HOST/", auth: {api_key: "${S}"}`, header("X-API-Key", planted)},
		"key in query":    {`"http://HOST/", auth: {api_key: "${S}", param: k}`, param},
		"own header":      {`"http://HOST/", headers: {X-Thing: "Token ${S}"}`, header("X-Thing", "Token "+planted)},
		"password in URL": {`"http://ann:${ESCAPED}@HOST/"`, header("Authorization", "Basic "+basic)},
		"query of URL":    {`"http://HOST/?k=${ESCAPED}"`, param},
		"path of URL":     {`"http://HOST/hook/${ESCAPED}"`, func(c Call) bool { return c.URL.Path == "/hook/"+planted }},
		"whole URL":       {`"${WHOLE}"`, param},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := Serve(t, func(w http.ResponseWriter, c Call) {
				if !kind.arrived(c) {
					t.Errorf("the credential did not arrive in %s %v", c.RequestURI, c.Header)
				}
				if c.Number == 3 {
					Reset()
				}
				echo(w, []int{503, 422, 0, 500, 403}[min(c.Number, 5)-1], c)
			})
			address := "backoff: 1ms, rest: " + strings.Replace(kind.settings, "http://HOST", s.URL, 1)
			address = strings.Replace(address, "HOST", strings.TrimPrefix(s.URL, "http://"), 1)
			plant := func(j *Job) *Job {
				j.Env = []string{"S=" + planted, "ESCAPED=" + url.QueryEscape(planted), "WHOLE=" + s.URL + "/?k=" + url.QueryEscape(planted)}
				return j.Hidden(plantedHead, plantedTail, basic[:24])
			}
			j := plant(Load(t, Numbers(4), address, "chunking: {size: 1}", "errors: {max_rejects: all, keep_going: true}"))
			j.Do("preview")
			j.Run().Fails(1, "").Counts(0, 2, 1)
			j.Rejected("1: [secret]", "2: ", "3: [secret]")
			plant(Extract(t, address)).Run().Fails(1, "403", "[secret]")
		})
	}
}

func TestATokenIsSharedRenewedAndHidden(t *testing.T) {
	t.Parallel()
	var issued, calls atomic.Int64
	token := func() string { return fmt.Sprint("issuedToken", issued.Load()) }
	s := Serve(t, func(w http.ResponseWriter, c Call) {
		switch {
		case c.URL.Path == "/token" && c.FormValue("client_secret") != planted: // It takes the client only in the form.
			echo(w, 401, c)
		case c.URL.Path == "/token":
			same(t, c.FormValue("scope"), "read write")
			issued.Add(1)
			Answer(w, 200, map[string]any{"access_token": token(), "expires_in": "3600"})
		case c.Header.Get("Authorization") != "Bearer "+token() || issued.Load() == 2 && calls.Add(1) > 10: // The first token is the check's.
			echo(w, 401, c)
		case c.IDs()[0] == "40":
			echo(w, 422, c)
		}
	})
	auth := fmt.Sprintf(`auth: {token_url: "%s/token", client_id: me, client_secret: "${S}", scopes: [read, write]}`, s.URL)
	j := Load(t, Numbers(40), at(s, auth), "chunking: {size: 1, threads: 4}", AllRejects).Secret("S", planted).Hidden(plantedHead, "issuedToken")
	j.Run().Succeeds(39, 1)
	same(t, issued.Load(), 3)

	Load(t, Numbers(1), at(s, "batch: 1, "+auth)).Secret("S", "wrong"+planted).Hidden(plantedHead).Run().Fails(1, "log in", "401")
}

func TestCredentialsFollowNoRedirectOrLinkToAnotherHost(t *testing.T) {
	t.Parallel()
	other := Serve(t, func(w http.ResponseWriter, _ Call) { Answer(w, 200, `[{"id":1}]`) })
	s := Serve(t, func(w http.ResponseWriter, c Call) {
		if c.URL.Path == "/linked" {
			w.Header().Set("Link", "<"+other.URL+`/2>; rel="next"`)
			Answer(w, 200, `[{"id":1}]`)
			return
		}
		http.Redirect(w, c.Request, other.URL+"/export?"+c.URL.RawQuery, http.StatusTemporaryRedirect)
	})
	const credentials = `, headers: {X-Thing: "${S}"}, auth: {bearer: "${S}", api_key: "${S}", param: k}`
	Load(t, Numbers(1), at(s, "batch: 1"+credentials)).Secret("S", planted).Run().Fails(1, "follows no redirect").Counts(0, 0, 1)
	Extract(t, "rest: "+s.URL+"/linked"+credentials).Secret("S", planted).Run().Fails(1, "credentials go to no other host")
	same(t, len(other.Calls()), 0)

	Extract(t, "rest: "+s.URL+"/moved"+credentials).Secret("S", planted).Run().Succeeds(1, 0)
	for _, call := range other.Calls() {
		if request := fmt.Sprint(call.RequestURI, call.Header); strings.Contains(request, plantedHead) {
			t.Fatalf("the other host got %s", request)
		}
	}
}

func TestAStoredLinkHoldsNoCredential(t *testing.T) {
	t.Parallel()
	s := Serve(t, func(w http.ResponseWriter, c Call) {
		query := c.URL.Query()
		if c.URL.Path != "/"+planted+"/all" || query.Get("k") != planted || query.Get("token") != planted {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		if query.Set("p", query.Get("p")+"x"); len(query.Get("p")) < 5 {
			w.Header().Set("Link", "<"+c.URL.EscapedPath()+"?"+query.Encode()+">; rel=next")
		}
		Answer(w, 200, []any{query.Get("p")})
	})
	j := Extract(t, `rest: "`+s.URL+`/${ESCAPED}/all?token=${ESCAPED}", auth: {api_key: "${S}", param: k}`, "chunking: {size: 1, threads: 2}")
	j.Secret("S", planted).Secret("ESCAPED", url.QueryEscape(planted)).Hidden(plantedHead).Run().Succeeds(5, 0)
}
