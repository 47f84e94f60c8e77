package soap_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	. "tranche/internal/connector/servicetest"
)

const password = "plantedHead<&>plantedTail"

// service is npm's soap server.
type service struct {
	t            *testing.T
	url, version string
}

func start(t *testing.T, version string) service {
	url, stop, err := StartScript(Node(t, "soap.js", version, password))
	if t.Cleanup(stop); err != nil {
		t.Fatal(err)
	}
	return service{t, url, version}
}

func (s service) at(action string) string {
	return fmt.Sprintf(`soap: "%s/orders", version: %s, action: "urn:%s", backoff: 1ms, security: {username: ann, password: "${P}", digest: %t}`, s.url, s.version, action, s.version == "1.2")
}

func (s service) load(input, settings string, more ...string) *Job {
	target := s.at("Import") + `, node: /Import/Order, namespaces: {default: "urn:orders"}, ` + settings
	return Load(s.t, input, target, more...).Secret("P", password).Hidden("plantedHead")
}

func (s service) hasTaken(want string) {
	s.t.Helper()
	reply, err := http.Get(s.url + "/taken")
	if err != nil {
		s.t.Fatal(err)
	}
	defer reply.Body.Close()
	if got, _ := io.ReadAll(reply.Body); string(got) != want {
		s.t.Fatalf("the service has %s, want %s", got, want)
	}
}

func TestBothVersionsAgainstAnIndependentServer(t *testing.T) {
	for _, version := range []string{"1.1", "1.2"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			s := start(t, version)
			const results = "key: [id], results: ids.csv, reply: {node: /ImportResponse/Result, ok: ok, error: error, id: number}"
			j := s.load("id,note\n1,</Order>&\n2,é\n3,late\n4,d\n5,client\n6,sender\n7,\x01\n8,h\n", results, "chunking: {size: 2}", AllRejects)
			j.Do("preview")
			j.Run().Succeeds(4, 4)
			j.Rejected("3: too late", "5: SOAP fault Client.Data: bad order", "6: SOAP fault Sender: bad order", "7: XML forbids")
			j.Has("ids.csv", "id,service_id\n1,N1\n2,N2\n4,N4\n8,N8\n")
			s.hasTaken(`[["1 </Order>&","2 é"],["4 d"],["8 h"]]`)

			s.load("id,note\n1,server\n2,a\n", "batch: 2").Run().Fails(1, "Receiver: out of order").Counts(0, 2, 0)
			s.load("id,note\n1,server\n2,a\n", "batch: 2, reply: {refusals: [Receiver]}", AllRejects).Run().Succeeds(1, 1)
			s.load("id,note\n1,header\n2,a\n", "batch: 2").Run().Fails(1, "MustUnderstand").Counts(0, 0, 2)
			s.load("id,note\n1,a\n", "batch: 2").Secret("P", "wrongPassword").Run().Fails(1, "401").Counts(0, 0, 1)

			const list = `, body: '<List xmlns="urn:orders"><after>{cursor}</after></List>', paging: {by: cursor, next: /ListResponse/next}`
			j = Extract(t, s.at("List")+list+", node: /ListResponse/Order").Secret("P", password)
			j.Run().Succeeds(5, 0)
			if got := j.File("out.jsonl"); !strings.HasSuffix(got, `{"id":"4","note":"a & b"}`+"\n"+`{"id":"5","note":"a & b"}`+"\n") {
				t.Fatalf("read %s", got)
			}
		})
	}
}

func TestEachVersionHasItsHeadersAndEachTryItsNonce(t *testing.T) {
	t.Parallel()
	for version, want := range map[string]string{
		"1.1": `text/xml; charset=utf-8 ["\"urn:Import\""] http://schemas.xmlsoap.org/soap/envelope/`,
		"1.2": `application/soap+xml; charset=utf-8; action="urn:Import" [] http://www.w3.org/2003/05/soap-envelope`,
	} {
		server := Serve(t, func(w http.ResponseWriter, c Call) {
			Answer(w, []int{503, 400, 200}[c.Number-1], []string{"", c.Text, "<html>Please log in</html>"}[c.Number-1])
		})
		j := service{t, server.URL, version}.load(Numbers(2), `batch: 1, soap_header: "<Session>${SESSION}</Session>"`, AllRejects).Secret("SESSION", "plantedSession&")
		j.Hidden("plantedSession").Run().Fails(1, "no SOAP envelope").Counts(0, 1, 0)
		first, second := server.Calls()[0], server.Calls()[1]
		_, namespace, _ := strings.Cut(first.Text, `xmlns:soap="`)
		namespace, _, _ = strings.Cut(namespace, `"`)
		if got := fmt.Sprintf("%s %q %s", first.Header.Get("Content-Type"), first.Header.Values("SOAPAction"), namespace); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		if first.Text == second.Text || !strings.Contains(first.Text, "<Session>plantedSession&amp;</Session>") {
			t.Errorf("the two tries were\n%s\n%s", first.Text, second.Text)
		}
	}
}
