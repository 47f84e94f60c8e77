// Package testorg stands in for Salesforce in tests and benchmarks.
package testorg

import (
	"cmp"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"tranche/internal/connector/servicetest"
)

const (
	// API starts the path of every call but the login.
	API = "/services/data/v60.0"
	// ClientSecret goes with the client id app.
	ClientSecret = "plantedClientSecret"
)

var accountFields = []string{"Id", "Name", "Phone", "Ext__c", "Seen__c", "ParentId"}

// account holds the fields that are not null.
type account map[string]string

// Org has one object, Account, and keeps to the documented limits.
type Org struct {
	// Key verifies the JWTs of ann@example.com.
	Key *rsa.PublicKey

	routes   http.ServeMux
	mu       sync.Mutex
	logins   int
	accounts []account       // a deleted one is nil
	byExt    map[string]int  // index in accounts
	locked   map[string]bool // names whose next write meets a lock
	jobs     map[string]*bulkJob
}

// New returns an empty org.
func New() *Org {
	o := &Org{byExt: map[string]int{}, locked: map[string]bool{}, jobs: map[string]*bulkJob{}}
	for pattern, handle := range map[string]http.HandlerFunc{
		"GET /sobjects/Account/describe":           o.describe,
		"/composite/sobjects":                      o.collection,
		"PATCH /composite/sobjects/Account/Ext__c": o.collection,
		"GET /query":               o.query,
		"GET /query/{locator}":     o.query,
		"POST /jobs/{kind}":        o.createJob,
		"/jobs/{kind}/{id}":        o.job,
		"/jobs/{kind}/{id}/{part}": o.job,
	} {
		o.routes.Handle(strings.Replace(pattern, "/", API+"/", 1), handle)
	}
	return o
}

func (o *Org) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case r.URL.Path == "/services/oauth2/token":
		o.login(w, r)
	case r.Header.Get("Authorization") != fmt.Sprint("Bearer plantedToken", o.logins):
		Fail(w, 401, "INVALID_SESSION_ID", "Session expired or invalid: "+r.Header.Get("Authorization"))
	default:
		o.routes.ServeHTTP(w, r)
	}
}

// LockRow makes the next write of an account with this name meet a lock.
func (o *Org) LockRow(name string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.locked[name] = true
}

// Insert adds an account.
func (o *Org) Insert(fields map[string]string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.write("insert", fields)
}

// Select returns some fields of every account.
func (o *Org) Select(fields string) [][]string {
	o.mu.Lock()
	defer o.mu.Unlock()
	_, rows := o.selection("SELECT " + fields + " FROM Account")
	return rows
}

// Fail answers with an error about the whole call.
func Fail(w http.ResponseWriter, status int, code, message string) {
	servicetest.Answer(w, status, []map[string]string{{"errorCode": code, "message": message}})
}

func (o *Org) login(w http.ResponseWriter, r *http.Request) {
	id, secret, _ := r.BasicAuth()
	ok := cmp.Or(id, r.FormValue("client_id")) == "app" && cmp.Or(secret, r.FormValue("client_secret")) == ClientSecret && r.FormValue("grant_type") == "client_credentials"
	if r.FormValue("grant_type") == "urn:ietf:params:oauth:grant-type:jwt-bearer" {
		var claims jwt.RegisteredClaims
		_, err := jwt.ParseWithClaims(r.FormValue("assertion"), &claims, func(*jwt.Token) (any, error) { return o.Key, nil }, jwt.WithValidMethods([]string{"RS256"}),
			jwt.WithIssuer("app"), jwt.WithSubject("ann@example.com"), jwt.WithAudience("https://login.salesforce.com"), jwt.WithExpirationRequired())
		ok = err == nil && time.Until(claims.ExpiresAt.Time) <= 3*time.Minute
	}
	if !ok {
		servicetest.Answer(w, 400, map[string]string{"error": "invalid_client", "error_description": r.Form.Encode()})
		return
	}
	o.logins++
	url := "http://" + r.Host
	servicetest.Answer(w, 200, map[string]string{"access_token": fmt.Sprint("plantedToken", o.logins), "instance_url": url, "token_type": "Bearer", "id": url + "/id/00D/005"})
}

func (o *Org) describe(w http.ResponseWriter, _ *http.Request) {
	var fields []map[string]any
	for _, name := range accountFields {
		fields = append(fields, map[string]any{"name": name, "relationshipName": nil})
	}
	fields[len(fields)-1]["relationshipName"] = "Parent"
	servicetest.Answer(w, 200, map[string]any{"fields": fields})
}

func unknownField(names []string) string {
	for _, name := range names {
		if !slices.Contains(accountFields, name) && name != "Parent.Ext__c" {
			return name
		}
	}
	return ""
}

// write applies one change, in which an empty value is null. It returns the record's id, or an error's code.
func (o *Org) write(operation string, change account) (id, code string) {
	index, found := o.byExt[strings.ToLower(change["Ext__c"])]
	if operation == "update" || operation == "delete" {
		if _, err := fmt.Sscanf(change["Id"], "001%d", &index); err != nil || index >= len(o.accounts) {
			return "", "MALFORMED_ID"
		} else if o.accounts[index] == nil {
			return "", "ENTITY_IS_DELETED"
		}
	} else if operation == "insert" || !found {
		index = len(o.accounts)
	}
	id = fmt.Sprintf("001%015d", index)
	if operation == "delete" {
		o.accounts[index] = nil
		return id, ""
	}
	changed := account{"Id": id}
	if index < len(o.accounts) {
		changed = maps.Clone(o.accounts[index])
	}
	maps.Copy(changed, change)
	if ext, named := change["Parent.Ext__c"]; named {
		parent, found := o.byExt[strings.ToLower(ext)]
		if !found {
			return "", "INVALID_FIELD"
		}
		changed["ParentId"], changed["Parent.Ext__c"] = o.accounts[parent]["Id"], ""
	}
	maps.DeleteFunc(changed, func(_, value string) bool { return value == "" })
	if o.locked[changed["Name"]] {
		delete(o.locked, changed["Name"])
		return "", "UNABLE_TO_LOCK_ROW"
	} else if changed["Name"] == "" {
		return "", "REQUIRED_FIELD_MISSING"
	} else if index == len(o.accounts) {
		o.accounts = append(o.accounts, nil)
	}
	if o.accounts[index] = changed; changed["Ext__c"] != "" {
		o.byExt[strings.ToLower(changed["Ext__c"])] = index
	}
	return id, ""
}

// writeAll applies changes, and fails every one whose key occurs twice among them.
func (o *Org) writeAll(operation string, changes []account, report func(i int, id, code string)) {
	times := map[string]int{}
	key := func(change account) string { return strings.ToLower(change["Id"] + change["Ext__c"]) }
	for _, change := range changes {
		times[key(change)]++
	}
	for i, change := range changes {
		if operation != "insert" && times[key(change)] > 1 {
			report(i, "", "DUPLICATE_VALUE")
		} else {
			id, code := o.write(operation, change)
			report(i, id, code)
		}
	}
}

func (o *Org) collection(w http.ResponseWriter, r *http.Request) {
	operation := map[string]string{"POST": "insert", "PATCH": "update", "DELETE": "delete"}[r.Method]
	if strings.HasSuffix(r.URL.Path, "Ext__c") {
		operation = "upsert"
	}
	var body struct{ Records []map[string]any }
	_ = json.NewDecoder(r.Body).Decode(&body)
	var changes []account
	for _, id := range strings.FieldsFunc(r.URL.Query().Get("ids"), func(r rune) bool { return r == ',' }) {
		changes = append(changes, account{"Id": id})
	}
	for _, record := range body.Records {
		change, code := changeOf(record)
		if code != "" {
			Fail(w, 400, code, "Cannot deserialize the record")
			return
		}
		changes = append(changes, change)
	}
	if len(changes) == 0 || len(changes) > 200 {
		Fail(w, 400, []string{"REQUIRED_FIELD_MISSING", "EXCEEDED_ID_LIMIT"}[min(len(changes), 1)], "1 to 200 records")
		return
	}
	var results []any
	o.writeAll(operation, changes, func(_ int, id, code string) {
		if code == "" {
			results = append(results, map[string]any{"id": id, "success": true, "errors": []any{}})
		} else {
			results = append(results, map[string]any{"success": false, "errors": []any{map[string]any{"statusCode": code, "message": "no", "fields": []string{"Name"}}}})
		}
	})
	servicetest.Answer(w, 200, results)
}

func changeOf(record map[string]any) (change account, code string) {
	if attributes, _ := record["attributes"].(map[string]any); attributes["type"] != "Account" {
		return nil, "INVALID_TYPE"
	}
	delete(record, "attributes")
	change = account{}
	for name, value := range record {
		if parent, ok := value.(map[string]any); ok {
			name, value = name+".Ext__c", parent["Ext__c"]
		} else if name == "id" {
			name = "Id"
		}
		if change[name] = ""; value != nil {
			change[name] = fmt.Sprint(value)
		}
	}
	if _, err := time.Parse("2006-01-02T15:04:05.000Z", change["Seen__c"]); err != nil && change["Seen__c"] != "" {
		return nil, "JSON_PARSER_ERROR"
	} else if unknownField(slices.Collect(maps.Keys(change))) != "" {
		return nil, "INVALID_FIELD"
	}
	return change, ""
}

var soql = regexp.MustCompile(`(?i)^SELECT (.*) FROM Account$`)

// selection returns a query's columns as the org spells them, and its rows.
func (o *Org) selection(query string) (columns []string, rows [][]string) {
	for name := range strings.SplitSeq(soql.FindStringSubmatch(query)[1], ", ") {
		known := append(slices.Clip(accountFields), "Parent.Name")
		columns = append(columns, known[slices.IndexFunc(known, func(field string) bool { return strings.EqualFold(field, name) })])
	}
	for _, a := range o.accounts {
		var row []string
		for _, column := range columns {
			if column == "Parent.Name" && a["ParentId"] != "" {
				parent, _ := strconv.Atoi(a["ParentId"][3:])
				row = append(row, o.accounts[parent]["Name"])
			} else {
				row = append(row, strings.Replace(a[column], ".000Z", ".000+0000", 1))
			}
		}
		if a != nil {
			rows = append(rows, row)
		}
	}
	return columns, rows
}

func (o *Org) query(w http.ResponseWriter, r *http.Request) {
	id, offset, _ := strings.Cut(r.PathValue("locator"), "-")
	if id == "" {
		id = fmt.Sprint("01g", len(o.jobs))
		o.jobs[id] = new(bulkJob)
		o.jobs[id].columns, o.jobs[id].rows = o.selection(r.URL.Query().Get("q"))
	}
	columns, rows := o.jobs[id].columns, o.jobs[id].rows
	from, _ := strconv.Atoi(offset)
	to := min(from+2000, len(rows))
	records := []any{}
	for _, row := range rows[from:to] {
		attributes := map[string]string{"type": "Account"}
		record := map[string]any{"attributes": attributes}
		for i, column := range columns {
			name, inner, isParent := strings.Cut(column, ".")
			if record[name] = nil; row[i] != "" && isParent {
				record[name] = map[string]any{"attributes": attributes, inner: row[i]}
			} else if row[i] != "" {
				record[name] = row[i]
			}
		}
		records = append(records, record)
	}
	page := map[string]any{"totalSize": len(rows), "done": to == len(rows), "records": records}
	if to < len(rows) {
		page["nextRecordsUrl"] = fmt.Sprintf("%s/query/%s-%d", API, id, to)
	}
	servicetest.Answer(w, 200, page)
}
