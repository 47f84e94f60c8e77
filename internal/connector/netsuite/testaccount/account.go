// Package testaccount stands in for NetSuite in tests and benchmarks.
package testaccount

import (
	"cmp"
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
	"time"

	"github.com/golang-jwt/jwt/v5"

	"tranche/internal/connector/servicetest"
)

// Account has one record type, salesOrder, and keeps to the documented limits.
type Account struct {
	// Key is that of the certificate cert, for the client id app.
	Key crypto.Signer
	// IDs are those of the rows that a query finds, in order.
	IDs []int
	// Throttled counts the calls that passed the limit on concurrency.
	Throttled atomic.Int64

	open   atomic.Int64
	mu     sync.Mutex
	orders map[string]Order
}

// Order is a sales order. The first answer about the one with the external id lost never arrives.
type Order struct {
	Memo    *string
	Item    struct{ Items []any }
	Upserts int `json:"-"`
	id      int
}

// CallTime is the least that a call takes, so that calls overlap.
const CallTime = 3 * time.Millisecond

func (a *Account) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path := strings.TrimPrefix(r.URL.Path, "/services/rest")
	if path == "/auth/oauth2/v1/token" {
		a.login(w, r)
		return
	}
	tooMany := a.open.Add(1) > 5
	time.Sleep(CallTime)
	a.open.Add(-1)
	switch id, isOrder := strings.CutPrefix(path, "/record/v1/salesOrder/eid:"); {
	case r.Header.Get("Authorization") != "Bearer plantedToken":
		fail(w, 401, "INVALID_LOGIN", "Invalid login attempt.")
	case tooMany:
		a.Throttled.Add(1)
		fail(w, 429, "CONCURRENCY_LIMIT_EXCEEDED", "Concurrent request limit exceeded.")
	case isOrder && r.Method == http.MethodPut:
		a.upsert(w, r, id)
	case path == "/query/v1/suiteql" && r.Header.Get("Prefer") == "transient":
		a.query(w, r)
	default:
		fail(w, 404, "NONEXISTENT_ID", "Record type does not exist: "+r.Header.Get("Authorization"))
	}
}

// TakeOrders removes the orders, and returns them by their external ids.
func (a *Account) TakeOrders() (orders map[string]Order) {
	a.mu.Lock()
	defer a.mu.Unlock()
	orders, a.orders = a.orders, nil
	return orders
}

func fail(w http.ResponseWriter, status int, code, detail string) {
	servicetest.Answer(w, status, map[string]any{"status": status, "o:errorDetails": []map[string]string{{"detail": detail, "o:errorCode": code}}})
}

func (a *Account) login(w http.ResponseWriter, r *http.Request) {
	claims := jwt.MapClaims{}
	token, err := jwt.ParseWithClaims(r.FormValue("client_assertion"), claims, func(*jwt.Token) (any, error) { return a.Key.Public(), nil },
		jwt.WithValidMethods([]string{"PS256", "ES256", "ES384", "ES512"}), jwt.WithIssuer("app"), jwt.WithAudience("http://"+r.Host+r.URL.Path), jwt.WithExpirationRequired())
	if err != nil || token.Header["kid"] != "cert" || claims["scope"] != "rest_webservices" || claims["exp"].(float64)-claims["iat"].(float64) >= 3600 ||
		r.FormValue("client_assertion_type") != "urn:ietf:params:oauth:client-assertion-type:jwt-bearer" {
		servicetest.Answer(w, 400, map[string]string{"error": "invalid_grant", "got": r.Form.Encode()})
		return
	}
	servicetest.Answer(w, 200, map[string]string{"access_token": "plantedToken", "expires_in": "3600"})
}

var externalID = regexp.MustCompile(`^[\w-]+$`)

func (a *Account) upsert(w http.ResponseWriter, r *http.Request, id string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	var change Order
	decoder := json.NewDecoder(r.Body)
	if strings.EqualFold(r.Header.Get("X-NetSuite-PropertyNameValidation"), "error") {
		decoder.DisallowUnknownFields()
	}
	if err := decoder.Decode(&change); err != nil || !externalID.MatchString(id) {
		fail(w, 400, "INVALID_CONTENT", fmt.Sprint(err))
		return
	}
	if a.orders == nil {
		a.orders = map[string]Order{}
	}
	o := a.orders[id]
	o.id = cmp.Or(o.id, len(a.orders)+1)
	if slices.Contains(strings.Split(r.URL.Query().Get("replace"), ","), "item") {
		o.Item.Items = nil
	}
	o.Memo, o.Item.Items = change.Memo, append(o.Item.Items, change.Item.Items...)
	o.Upserts++
	if a.orders[id] = o; id == "lost" && o.Upserts == 1 {
		servicetest.Reset()
	}
	w.Header().Set("Location", fmt.Sprint("http://", r.Host, "/services/rest/record/v1/salesOrder/", o.id))
	w.WriteHeader(http.StatusNoContent)
}

var fromKey = regexp.MustCompile(`WHERE id >= (\d+) ORDER BY id`)

func (a *Account) query(w http.ResponseWriter, r *http.Request) {
	var body struct{ Q string }
	_ = json.NewDecoder(r.Body).Decode(&body)
	limit, _ := strconv.Atoi(r.URL.Query().Get("limit"))
	offset, _ := strconv.Atoi(r.URL.Query().Get("offset"))
	ids := a.IDs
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
		if items = append(items, item); id == a.IDs[len(a.IDs)-1] { // A null column is left out.
			item["memo"] = "last"
		}
	}
	servicetest.Answer(w, 200, map[string]any{"items": items, "hasMore": offset+limit < len(ids), "totalResults": len(ids)})
}
