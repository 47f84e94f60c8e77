package netsuite_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"tranche/internal/connector/netsuite/testaccount"
	. "tranche/internal/connector/servicetest"
)

type account struct {
	testaccount.Account
	*Server
	t *testing.T
}

func newAccount(t *testing.T, key crypto.Signer, ids ...int) *account {
	a := &account{Key: key, IDs: ids, t: t}
	a.Server = Serve(t, func(w http.ResponseWriter, c Call) { a.ServeHTTP(w, c.Request) })
	return a
}

func ecKey() crypto.Signer {
	key, _ := ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	return key
}

func (a *account) at() string {
	return fmt.Sprintf(`netsuite: %q, client_id: app, certificate_id: cert, private_key: "${KEY}", backoff: 5ms, `, a.URL)
}

func (a *account) withKey(j *Job) *Job {
	key := PEM(a.Key)
	return j.Secret("KEY", key).Hidden(key[100:140], "plantedToken", "eyJhbGc")
}

func TestAnUpsertIsHarmlessToRepeatAndLosesNoField(t *testing.T) {
	t.Parallel()
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	a := newAccount(t, key)
	const input = `{"externalId":"lost","memo":"m","item":[{"q":1},{"q":2}]}
{"externalId":"a|b","memo":"m"}
{"externalId":"typo","mmeo":"m"}
{"externalId":"plain","item":{"items":[{"q":3}]}}
`
	j := a.withKey(Load(t, input, a.at()+"record: salesOrder, results: ids.csv", AllRejects))
	for range 2 {
		j.Run().Succeeds(2, 2)
	}
	j.Rejected("2: letters, digits", `3: INVALID_CONTENT: json: unknown field "mmeo"`)
	j.Has("ids.csv", "externalId,service_id\nlost,1\nplain,2\n")
	orders := a.TakeOrders()
	if lost, plain := orders["lost"], orders["plain"]; lost.Upserts != 3 || len(lost.Item.Items) != 2 || len(plain.Item.Items) != 1 {
		t.Fatalf("the orders are %+v and %+v", lost, plain)
	}
}

func TestAllTargetsTogetherKeepToTheAccountsConcurrency(t *testing.T) {
	t.Parallel()
	a := newAccount(t, ecKey())
	target := a.at() + "record: salesOrder, key: [id], retries: 50"
	j := a.withKey(Load(t, Numbers(200), target, "  other: {"+target+"}", "chunking: {size: 10, threads: 10}"))
	if j.Run().Succeeds(200, 0); a.Throttled.Load() > 0 {
		t.Fatalf("%d calls passed the limit", a.Throttled.Load())
	}
	j.Edit("retries: 50", "retries: 50, concurrency: 20") // as when other integrations use the account up
	j.Run().Succeeds(200, 0)
}

func TestAWrongTypeOrKeyStopsTheRun(t *testing.T) {
	t.Parallel()
	a := newAccount(t, ecKey())
	j := a.withKey(Load(t, Numbers(3), a.at()+"record: salesOrdre, key: [id]"))
	j.Run().Fails(1, "Record type does not exist").Counts(0, 0, 3)
	j.Secret("KEY", PEM(ecKey())).Run().Fails(1, "invalid_grant")
	j.Secret("KEY", "notAKeyAtAll").Run().Fails(2, "in PEM")
}

func upTo(n, times int) (ids []int) {
	for i := range n {
		ids = append(ids, 1+i/times)
	}
	return ids
}

func TestAQueryReadsEveryRowOrFails(t *testing.T) {
	for name, c := range map[string]struct {
		ids          []int
		key, failure string
	}{
		"by offset":             {upTo(2001, 1), "", ""},
		"by a key that repeats": {upTo(2500, 3), "key: [id]", ""},
		"by key past the cap":   {upTo(100_001, 1), "key: [id]", ""},
		"by offset to the cap":  {upTo(100_001, 1), "", "set key"},
		"by one key for a page": {upTo(2500, 2000), "key: [id]", "fewer than 1000 rows share"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := newAccount(t, ecKey(), c.ids...)
			j := a.withKey(Extract(t, a.at()+`query: "SELECT t.id, NVL(t.memo, 'a, b') AS Memo FROM transaction t", `+c.key))
			j.Edit("out.jsonl", "out.csv")
			if c.failure != "" {
				j.Run().Fails(1, c.failure)
				return
			}
			j.Run().Succeeds(int64(len(c.ids)), 0)
			if got := j.File("out.csv"); !strings.HasPrefix(got, "id,memo\n1,\n") || !strings.HasSuffix(got, fmt.Sprint(c.ids[len(c.ids)-1], ",last\n")) {
				t.Fatalf("read %.40q ... %q", got, got[len(got)-20:])
			}
		})
	}
}
