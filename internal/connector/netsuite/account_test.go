package netsuite_test

import (
	"crypto"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	. "tranche/internal/connector/servicetest"
)

// account is a NetSuite account with one record type, salesOrder, that keeps to the documented limits.
type account struct {
	*Server
	t   *testing.T
	key crypto.Signer
	ids []int // of the rows that a query finds, in order

	open, throttled atomic.Int64

	mu     sync.Mutex
	orders map[string]*order
}

type order struct {
	Memo  *string
	Item  struct{ Items []any }
	id    int
	calls int
}

func newAccount(t *testing.T, key crypto.Signer, ids ...int) *account {
	a := &account{t: t, key: key, ids: ids, orders: map[string]*order{}}
	a.Server = Serve(t, func(w http.ResponseWriter, c Call) {
		path := strings.TrimPrefix(c.URL.Path, "/services/rest")
		if path == "/auth/oauth2/v1/token" {
			a.login(w, c)
			return
		}
		tooMany := a.open.Add(1) > 5
		time.Sleep(3 * time.Millisecond)
		a.open.Add(-1)
		switch id, isOrder := strings.CutPrefix(path, "/record/v1/salesOrder/eid:"); {
		case c.Header.Get("Authorization") != "Bearer plantedToken":
			fail(w, 401, "INVALID_LOGIN", "Invalid login attempt.")
		case tooMany:
			a.throttled.Add(1)
			fail(w, 429, "CONCURRENCY_LIMIT_EXCEEDED", "Concurrent request limit exceeded.")
		case isOrder && c.Method == http.MethodPut:
			a.upsert(w, c, id)
		case path == "/query/v1/suiteql" && c.Header.Get("Prefer") == "transient":
			a.query(w, c)
		default:
			fail(w, 404, "NONEXISTENT_ID", "Record type does not exist: "+c.Header.Get("Authorization"))
		}
	})
	return a
}

func fail(w http.ResponseWriter, status int, code, detail string) {
	Answer(w, status, map[string]any{"status": status, "o:errorDetails": []map[string]string{{"detail": detail, "o:errorCode": code}}})
}

func (a *account) login(w http.ResponseWriter, c Call) {
	claims := jwt.MapClaims{}
	token, err := jwt.ParseWithClaims(c.FormValue("client_assertion"), claims, func(*jwt.Token) (any, error) { return a.key.Public(), nil },
		jwt.WithValidMethods([]string{"PS256", "ES256", "ES384", "ES512"}), jwt.WithIssuer("app"), jwt.WithAudience("http://"+c.Host+c.URL.Path), jwt.WithExpirationRequired())
	if err != nil || token.Header["kid"] != "cert" || claims["scope"] != "rest_webservices" || claims["exp"].(float64)-claims["iat"].(float64) >= 3600 ||
		c.FormValue("client_assertion_type") != "urn:ietf:params:oauth:client-assertion-type:jwt-bearer" {
		Answer(w, 400, map[string]string{"error": "invalid_grant", "got": c.Text})
		return
	}
	Answer(w, 200, map[string]string{"access_token": "plantedToken", "expires_in": "3600"})
}

func (a *account) upsert(w http.ResponseWriter, c Call, id string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	var change order
	decoder := json.NewDecoder(c.Body)
	if strings.EqualFold(c.Header.Get("X-NetSuite-PropertyNameValidation"), "error") {
		decoder.DisallowUnknownFields()
	}
	if err := decoder.Decode(&change); err != nil || !regexp.MustCompile(`^[\w-]+$`).MatchString(id) {
		fail(w, 400, "INVALID_CONTENT", fmt.Sprint(err))
		return
	}
	if a.orders[id] == nil {
		a.orders[id] = &order{id: len(a.orders) + 1}
	}
	o := a.orders[id]
	if slices.Contains(strings.Split(c.URL.Query().Get("replace"), ","), "item") {
		o.Item.Items = nil
	}
	o.Memo, o.Item.Items = change.Memo, append(o.Item.Items, change.Item.Items...)
	if o.calls++; id == "lost" && o.calls == 1 {
		Reset()
	}
	w.Header().Set("Location", fmt.Sprint("http://", c.Host, "/services/rest/record/v1/salesOrder/", o.id))
	w.WriteHeader(http.StatusNoContent)
}

var fromKey = regexp.MustCompile(`WHERE id >= (\d+) ORDER BY id`)

func (a *account) query(w http.ResponseWriter, c Call) {
	var body struct{ Q string }
	_ = json.NewDecoder(c.Body).Decode(&body)
	limit, _ := strconv.Atoi(c.URL.Query().Get("limit"))
	offset, _ := strconv.Atoi(c.URL.Query().Get("offset"))
	ids := a.ids
	if from := fromKey.FindStringSubmatch(body.Q); from != nil {
		first, _ := strconv.Atoi(from[1])
		start, _ := slices.BinarySearch(ids, first)
		ids = ids[start:]
	}
	if ids = ids[:min(len(ids), 100_000)]; limit < 1 || limit > 1000 || offset%limit != 0 || offset > len(ids) {
		fail(w, 400, "INVALID_PARAMETER", "bad limit or offset")
		return
	}
	items := []any{}
	for _, id := range ids[offset:min(offset+limit, len(ids))] {
		item := map[string]any{"links": []any{}, "id": strconv.Itoa(id)}
		if items = append(items, item); id == a.ids[len(a.ids)-1] { // A null column is left out.
			item["memo"] = "last"
		}
	}
	Answer(w, 200, map[string]any{"items": items, "hasMore": offset+limit < len(ids), "totalResults": len(ids)})
}
