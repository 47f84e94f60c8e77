package main

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"

	"tranche/bench/fanout"
	"tranche/bench/workload"
	"tranche/internal/connector/netsuite/testaccount"
	"tranche/internal/connector/rabbitmq/broker"
	"tranche/internal/connector/salesforce/testorg"
	"tranche/internal/connector/servicetest"
)

//go:embed services.js
var servicePeers []byte

// serviceCases time the client's side: the servers answer at once, but on the same cores, so their work is in both times.
func serviceCases() []Case {
	return []Case{
		serviceCase("rest target", 300_000, "fetch", restTarget),
		serviceCase("rest source", 300_000, "fetch", restSource),
		serviceCase("soap target", 50_000, "soap", soapTarget),
		serviceCase("soap source", 100_000, "soap", soapSource),
		serviceCase("salesforce target", 50_000, "jsforce", salesforceTarget(false)),
		serviceCase("salesforce bulk target", 50_000, "jsforce", salesforceTarget(true)),
		serviceCase("salesforce source", 100_000, "jsforce", salesforceSource(false)),
		serviceCase("salesforce bulk source", 200_000, "jsforce", salesforceSource(true)),
		serviceCase("netsuite target", 2000, "fetch", netSuiteTarget),
		serviceCase("netsuite source", 200_000, "fetch", netSuiteSource),
		serviceCase("sqs target", 50_000, "AWS SDK", sqsTarget),
		serviceCase("rabbitmq target", 50_000, "amqplib", rabbitMQTarget),
	}
}

// service is a running server, and the job's side of it.
type service struct {
	url      string
	settings string
	// take forgets the records that a target has got, and returns their number. It is nil for a source.
	take func() (int, error)
}

var nodeFolder = sync.OnceValues(func() (string, error) {
	dir, err := servicetest.NodeFolder()
	if err != nil {
		return "", err
	}
	if output, err := exec.Command("npm", "install", "--prefix", dir, "--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund").CombinedOutput(); err != nil {
		return "", fmt.Errorf("npm install: %w\n%s", err, output)
	}
	return dir, nil
})

// serviceCase sends orders.csv to a target, or copies a source to JSON Lines, beside a script that uses a client.
func serviceCase(name string, rows int, client string, start func(*Trial) (service, error)) Case {
	return Case{Name: name, Rows: rows, SetUp: func(t *Trial) error {
		node, err := nodeFolder()
		if err != nil {
			return err
		}
		s, err := start(t)
		if err != nil {
			return err
		}
		t.Peer, t.PeerName = []string{"node", "peer.js", name, s.url}, "Node.js, "+client
		t.Env = append(t.Env, "NODE_PATH="+filepath.Join(node, "node_modules"), "SECRET="+testorg.ClientSecret)
		if s.take == nil {
			t.Job = fmt.Sprintf("source: {%s}\ntargets: {out: {file: out.jsonl}}\n", s.settings)
			t.Check = func() error { return errors.Join(hasLines(t, "out.jsonl", t.Rows), hasLines(t, "peer.jsonl", t.Rows)) }
		} else {
			t.Job, err = fmt.Sprintf("source: {file: orders.csv}\ntargets: {out: {%s}}\n", s.settings), t.Orders()
			expectAll(t, name, s.take)
		}
		return errors.Join(err, os.WriteFile(t.Path("peer.js"), servicePeers, 0o644))
	}}
}

// expectAll checks after every run that a target has got all the records.
func expectAll(t *Trial, name string, take func() (int, error)) {
	want := 0
	t.Reset = func() error {
		got, err := take()
		if err == nil && got != want {
			err = fmt.Errorf("%s got %d records", name, got)
		}
		want = t.Rows
		return err
	}
	t.Check = t.Reset
}

func hasLines(t *Trial, name string, want int) error {
	text, err := os.ReadFile(t.Path(name))
	if got := bytes.Count(text, []byte("\n")); err == nil && got != want {
		err = fmt.Errorf("%s has %d lines", name, got)
	}
	return err
}

func serveHTTP(t *Trial, handler http.HandlerFunc) (url string) {
	server := httptest.NewServer(handler)
	t.Defer(server.Close)
	return server.URL
}

func counting(t *Trial) (server *fanout.Server, take func() (int, error)) {
	server = fanout.NewServer(0)
	t.Defer(server.Close)
	return server, func() (int, error) { return server.TakeCounts()["orders"].Records, nil }
}

func restTarget(t *Trial) (service, error) {
	server, take := counting(t)
	return service{server.URL, "rest: " + server.URL + "/orders, batch: 500", take}, nil
}

func restSource(t *Trial) (service, error) {
	var pages [][]byte
	for orders := range slices.Chunk(slices.Collect(workload.Orders(t.Rows, 1)), 1000) {
		page := map[string]any{"next": nil}
		if (len(pages)+1)*1000 < t.Rows {
			page["next"] = len(pages) + 1
		}
		objects := make([]map[string]string, len(orders))
		for i, order := range orders {
			objects[i] = map[string]string{}
			for j, name := range workload.OrderColumns {
				objects[i][name] = order[j]
			}
		}
		page["orders"] = objects
		text, _ := json.Marshal(page)
		pages = append(pages, text)
	}
	url := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		page, _ := strconv.Atoi(r.FormValue("cursor"))
		_, _ = w.Write(pages[page])
	})
	return service{url: url, settings: "rest: " + url + ", paging: {by: cursor, next: /next}"}, nil
}

func soapService(t *Trial, settings string) (service, error) {
	node, _ := nodeFolder()
	url, stop, err := servicetest.StartScript(exec.Command("node", filepath.Join(node, "soap.js"), "1.1", testorg.ClientSecret, strconv.Itoa(t.Rows), "500"))
	t.Defer(stop)
	return service{url: url, settings: "soap: " + url + "/orders, security: {username: ann, password: '${SECRET}'}, " + settings}, err
}

func soapTarget(t *Trial) (service, error) {
	s, err := soapService(t, "action: 'urn:Import', node: /Import/Order, namespaces: {default: 'urn:orders'}, batch: 200, "+
		"reply: {node: /ImportResponse/Result, ok: ok}, fields: {id: order_id, note: email}")
	s.take = func() (int, error) {
		request, _ := http.NewRequest(http.MethodDelete, s.url+"/taken", nil)
		reply, err := http.DefaultClient.Do(request)
		if err != nil {
			return 0, err
		}
		defer reply.Body.Close()
		var calls [][]string
		err = json.NewDecoder(reply.Body).Decode(&calls)
		return len(slices.Concat(calls...)), err
	}
	return s, err
}

func soapSource(t *Trial) (service, error) {
	return soapService(t, `action: 'urn:List', body: '<List xmlns="urn:orders"><after>{cursor}</after></List>', `+
		"node: /ListResponse/Order, paging: {by: cursor, next: /ListResponse/next}")
}

func salesforceLogin(url string, bulk bool) string {
	return fmt.Sprintf("salesforce: %s, client_id: app, client_secret: '${SECRET}', bulk: %t, ", url, bulk)
}

func salesforceTarget(bulk bool) func(*Trial) (service, error) {
	return func(t *Trial) (service, error) {
		var org atomic.Pointer[testorg.Org]
		org.Store(testorg.New())
		url := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) { org.Load().ServeHTTP(w, r) })
		return service{url, salesforceLogin(url, bulk) + "object: Account, key: [Ext__c], fields: {Ext__c: order_id, Name: email, Phone: zip}",
			func() (int, error) { return len(org.Swap(testorg.New()).Select("Id")), nil }}, nil
	}
}

func salesforceSource(bulk bool) func(*Trial) (service, error) {
	return func(t *Trial) (service, error) {
		org := testorg.New()
		for order := range workload.Orders(t.Rows, 1) {
			org.Insert(map[string]string{"Ext__c": order[0], "Name": order[4], "Phone": order[6]})
		}
		url := serveHTTP(t, org.ServeHTTP)
		return service{url: url, settings: salesforceLogin(url, bulk) + "query: 'SELECT Id, Ext__c, Name, Phone FROM Account'"}, nil
	}
}

func netSuiteService(t *Trial, account *testaccount.Account, settings string) service {
	account.Key, _ = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	t.Env = append(t.Env, "KEY="+servicetest.PEM(account.Key))
	url := serveHTTP(t, account.ServeHTTP)
	return service{url: url, settings: "netsuite: " + url + ", client_id: app, certificate_id: cert, private_key: '${KEY}', " + settings}
}

func netSuiteTarget(t *Trial) (service, error) {
	var account testaccount.Account
	s := netSuiteService(t, &account, "record: salesOrder, fields: {externalId: order_id, memo: email}")
	s.take, t.Args = func() (int, error) { return len(account.TakeOrders()), nil }, []string{"--threads", "4", "--chunk-size", "50"}
	return s, nil
}

func netSuiteSource(t *Trial) (service, error) {
	var account testaccount.Account
	for id := range t.Rows {
		account.IDs = append(account.IDs, id+1)
	}
	return netSuiteService(t, &account, "query: 'SELECT id, memo FROM transaction', key: [id]"), nil
}

func sqsTarget(t *Trial) (service, error) {
	server, take := counting(t)
	url := server.URL + "/111122223333/orders"
	t.Env = append(t.Env, server.AWSEnv()...)
	return service{url, "sqs: " + url, take}, nil
}

// rabbitMQTarget is a durable queue on a real broker.
func rabbitMQTarget(t *Trial) (service, error) {
	b, err := broker.Start()
	if err != nil {
		return service{}, err
	}
	t.Defer(b.Stop)
	connection, err := amqp.Dial(b.URL)
	if err != nil {
		return service{}, err
	}
	channel, err := connection.Channel()
	if err != nil {
		return service{}, err
	}
	_, err = channel.QueueDeclare("audit", true, false, false, false, nil)
	return service{b.URL, "rabbitmq: '" + b.URL + "', queue: audit", func() (int, error) { return channel.QueuePurge("audit", false) }}, err
}
