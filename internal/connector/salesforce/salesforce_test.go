package salesforce_test

import (
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tranche/internal/connector/salesforce/testorg"
	. "tranche/internal/connector/servicetest"
)

type org struct {
	*testorg.Org
	*Server
	t *testing.T
}

// newOrg serves a test org. Intercept, which may be nil, can answer a call in its place.
func newOrg(t *testing.T, intercept func(http.ResponseWriter, Call) bool) *org {
	o := &org{Org: testorg.New(), t: t}
	o.Server = Serve(t, func(w http.ResponseWriter, c Call) {
		if intercept == nil || !intercept(w, c) {
			o.ServeHTTP(w, c.Request)
		}
	})
	return o
}

func (o *org) at() string {
	return fmt.Sprintf(`salesforce: %q, client_id: app, client_secret: "${SECRET}", backoff: 2ms, `, o.URL)
}

func (o *org) load(input, settings string, more ...string) *Job {
	return Load(o.t, input, o.at()+"object: Account, "+settings, more...).Secret("SECRET", testorg.ClientSecret).Hidden("plantedToken")
}

// has expects the values of some fields, account by account.
func (o *org) has(fields string, want ...string) {
	o.t.Helper()
	var got []string
	for _, row := range o.Select(fields) {
		got = append(got, strings.Join(row, "|"))
	}
	same(o.t, got, want)
}

// writes returns the bodies of the calls that carry records.
func (o *org) writes() (bodies []string) {
	for _, c := range o.Calls() {
		if strings.Contains(c.URL.Path, "/composite/") || strings.HasSuffix(c.URL.Path, "/batches") {
			bodies = append(bodies, c.Text)
		}
	}
	return bodies
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

func accounts(n int) string {
	var text strings.Builder
	text.WriteString("Ext__c,Name\n")
	for i := range n {
		fmt.Fprintf(&text, "k%d,n%[1]d\n", i+1)
	}
	return text.String()
}

// inBothAPIs runs a test with collections and with bulk jobs. Bulk is the setting that picks one.
func inBothAPIs(t *testing.T, test func(t *testing.T, o *org, bulk string)) {
	for _, bulk := range []string{"bulk: false", "bulk: true"} {
		t.Run(bulk, func(t *testing.T) {
			t.Parallel()
			test(t, newOrg(t, nil), bulk)
		})
	}
}

func TestJSforceWorksAgainstTheTestOrg(t *testing.T) {
	t.Parallel()
	output, err := Node(t, "jsforce.js", newOrg(t, nil).URL, testorg.ClientSecret).CombinedOutput()
	same(t, string(output), `create ok,ok,REQUIRED_FIELD_MISSING
update ok
destroy ok
201 EXCEEDED_ID_LIMIT
upsert ok
bulk 2499 k0 REQUIRED_FIELD_MISSING
query 2501 a
bulk query 2501
`)
	same(t, err, nil)
}

func TestEachAPIGetsItsSizeWithNoChunkingSettings(t *testing.T) {
	t.Parallel()
	o := newOrg(t, nil)
	same(t, o.load(accounts(450), "").Run().Succeeds(450, 0).ChunkSize, 200)
	same(t, len(o.writes()), 3)
	o.load(accounts(450), "", "chunking: {size: 1000}").Run().Succeeds(450, 0)
	same(t, len(o.writes()), 6)
	o.load(accounts(10_001), "bulk: true, key: [Ext__c]").Run().Succeeds(10_001, 0)
	same(t, len(o.writes()), 8)
	o.load(accounts(1), "batch: 201").Run().Fails(2, "at most 200")
	o.load("Namme\na\n", "").Run().Fails(2, `did you mean "Name"`)
}

func TestNullClearsAFieldAndAnAbsentOneIsKept(t *testing.T) {
	inBothAPIs(t, func(_ *testing.T, o *org, bulk string) {
		o.load("Ext__c,Name,Phone\na,A,1\nb,B,2\n", bulk).Run().Succeeds(2, 0)
		o.load(`{"Ext__c":"a","Phone":null}`+"\n"+`{"Ext__c":"b"}`+"\n", "key: [Ext__c], "+bulk).Run().Succeeds(2, 0)
		o.has("Name, Phone", "A|", "B|2")
	})
}

func TestOnlyALockedRowIsSentAgain(t *testing.T) {
	inBothAPIs(t, func(t *testing.T, o *org, bulk string) {
		o.LockRow("locked")
		o.load("Ext__c,Name\na,free\nb,locked\n", bulk).Run().Succeeds(2, 0)
		o.has("Name", "free", "locked")
		if writes := o.writes(); len(writes) != 2 || strings.Contains(writes[1], "free") {
			t.Fatalf("sent %q", writes)
		}
	})
}

func TestARepeatedKeyEndsWithItsLastValue(t *testing.T) {
	inBothAPIs(t, func(_ *testing.T, o *org, bulk string) {
		o.LockRow("old")
		o.load("Ext__c,Name\nk,old\nx,other\nK,newer\nk,newest\n", "key: [Ext__c], "+bulk).Run().Succeeds(4, 0)
		o.has("Name", "other", "newest")
	})
}

func TestEveryModeWithRejectsResultsAndParents(t *testing.T) {
	inBothAPIs(t, func(_ *testing.T, o *org, bulk string) {
		j := o.load("Ext__c,Name,Phone\na,\"A, \"\"1\"\"\r\n2\",\nb,,1\nc,C,\n", "results: ids.csv, "+bulk, AllRejects)
		j.Run().Succeeds(2, 1)
		j.Rejected("2: REQUIRED_FIELD_MISSING")
		j.Has("ids.csv", "record,service_id\n1,001000000000000000\n3,001000000000000001\n")

		j = o.load("Ext__c,Name,Parent.Ext__c\na,A,c\nd,D,nobody\n,E,c\nf,F,\n", "key: [Ext__c], "+bulk, AllRejects)
		j.Run().Succeeds(2, 2)
		j.Rejected("2: INVALID_FIELD", "3: Ext__c is empty")
		o.has("Name, Parent.Name", "A|C", "C|", "F|")

		j = o.load("Id,Seen__c\n001000000000000002,2026-03-08T23:30:00.000123+09:00\n", "mode: update, "+bulk)
		j.Edit("in.csv", "in.csv, types: {Seen__c: timestamp}")
		j.Run().Succeeds(1, 0)
		for range 2 {
			o.load("Id,Other\n001000000000000000,x\n", "mode: delete, "+bulk).Run().Succeeds(1, 0)
		}
		o.has("Name, Seen__c", "C|", "F|2026-03-08T14:30:00.000+0000")
	})
}

func TestAValueThatFailsAWholeCallIsFound(t *testing.T) {
	t.Parallel()
	o := newOrg(t, nil)
	j := o.load("Name,Seen__c\na,\nb,yesterday\nc,\n", "", AllRejects)
	j.Run().Succeeds(2, 1)
	j.Rejected("2: JSON_PARSER_ERROR")
	j = o.load("Name\n#N/A\nd\n", "bulk: true", AllRejects)
	j.Run().Succeeds(1, 1)
	j.Rejected("1: would take for null")
}

func TestLimitsAndExpiredSessions(t *testing.T) {
	t.Parallel()
	var writes atomic.Int64
	o := newOrg(t, func(w http.ResponseWriter, c Call) bool {
		if !strings.Contains(c.URL.Path, "composite") {
			return false
		}
		switch writes.Add(1) {
		case 1:
			testorg.Fail(w, 401, "INVALID_SESSION_ID", c.Header.Get("Authorization"))
		case 2:
			testorg.Fail(w, 403, "REQUEST_LIMIT_EXCEEDED", "ConcurrentRequests (Concurrent API Requests) Limit exceeded.")
		case 4:
			testorg.Fail(w, 403, "REQUEST_LIMIT_EXCEEDED", "TotalRequests Limit exceeded for "+c.Header.Get("Authorization"))
		case 6:
			testorg.Fail(w, 500, "UNKNOWN_EXCEPTION", "An unexpected error occurred.")
		default:
			return false
		}
		return true
	})
	j := o.load(accounts(3), "batch: 1")
	j.Run().Fails(1, "resume the run when the org has calls left").Counts(1, 0, 2)
	j.Resume().Fails(1, "in doubt").Counts(2, 1, 0)
	o.has("Name", "n1", "n2")
	o.load(accounts(1), "").Secret("SECRET", "wrongClientSecret").Run().Fails(1, "invalid_client")
}

func TestLogsInWithAJWT(t *testing.T) {
	t.Parallel()
	o := newOrg(t, nil)
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	o.Key = &key.PublicKey
	j := o.load(accounts(1), "").Secret("KEY", PEM(key)).Hidden(PEM(key)[100:140], "eyJhbGc")
	j.Edit(`client_secret: "${SECRET}"`, `username: ann@example.com, private_key: "${KEY}"`)
	j.Run().Succeeds(1, 0)
	j.Edit("ann@", "bob@")
	j.Run().Fails(1, "assertion=[secret]")
}

func TestABulkInsertIsNeverSubmittedTwiceWhereverItIsKilled(t *testing.T) {
	for _, at := range []string{"PUT /batches", "GET ", "PATCH ", "GET /failedResults"} {
		t.Run(at, func(t *testing.T) {
			t.Parallel()
			kill, killed := make(chan struct{}), atomic.Bool{}
			o := newOrg(t, func(_ http.ResponseWriter, c Call) bool {
				_, rest, _ := strings.Cut(c.URL.Path, "/ingest/7501") // the second job, of the row that was locked
				if !strings.Contains(c.URL.Path, "7501") || c.Method+" "+rest != at || killed.Swap(true) {
					return false
				}
				close(kill)
				<-c.Context().Done()
				return true
			})
			o.LockRow("n2")
			j := o.load(accounts(4), "bulk: true, batch: 3")
			same(t, j.KillOn(kill, "run"), true)
			j.Resume().Succeeds(4, 0)
			o.has("Name", "n1", "n3", "n2", "n4")
		})
	}
}

func TestABulkJobThatFailsPartWayResumesWithTheRest(t *testing.T) {
	t.Parallel()
	o := newOrg(t, nil)
	o.LockRow("stop")
	j := o.load("Name\na\na\nstop\nb\n", "bulk: true")
	j.Run().Fails(1, "ended as Failed").Counts(2, 0, 2)
	j.Resume().Succeeds(4, 0)
	o.has("Name", "a", "a", "stop", "b")
}

func TestQueriesReadEveryPageInOneShape(t *testing.T) {
	inBothAPIs(t, func(t *testing.T, o *org, bulk string) {
		for i := range 4001 {
			o.Insert(map[string]string{"Name": fmt.Sprint("n", i), "Ext__c": fmt.Sprint("k", i)})
		}
		o.Insert(map[string]string{"Name": "two\r\nlines", "Parent.Ext__c": "k7", "Seen__c": "2026-03-08T14:30:00.000Z"})
		j := Extract(t, o.at()+bulk+`, query: "SELECT Name, Parent.Name, Seen__c FROM Account", types: {Seen__c: timestamp}`).Secret("SECRET", testorg.ClientSecret).Hidden("plantedToken")
		j.Run().Succeeds(4002, 0)
		lines := strings.Fields(j.File("out.jsonl"))
		same(t, []string{lines[2000], lines[4001]}, []string{
			`{"Name":"n2000","Parent.Name":null,"Seen__c":null}`,
			`{"Name":"two\r\nlines","Parent.Name":"n7","Seen__c":"2026-03-08T14:30:00Z"}`,
		})
	})
}

func TestSubqueriesAreReadToTheirEnd(t *testing.T) {
	t.Parallel()
	o := newOrg(t, func(w http.ResponseWriter, c Call) bool {
		page := map[string]string{
			testorg.API + "/query": `{"done":true,"records":[{"Name":"a","Contacts":{"done":false,"nextRecordsUrl":"/more","records":[{"attributes":{},"N":1}]}}]}`,
			"/more":                `{"done":true,"records":[{"attributes":{},"N":2}]}`,
		}[c.URL.Path]
		if page != "" {
			Answer(w, 200, page)
		}
		return page != ""
	})
	j := Extract(t, o.at()+`query: "select name, (select N from Contacts) from Account"`).Secret("SECRET", testorg.ClientSecret)
	j.Run().Succeeds(1, 0)
	j.Has("out.jsonl", `{"Name":"a","Contacts":[{"N":1},{"N":2}]}`+"\n")
}
