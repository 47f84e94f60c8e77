// Package soap reads from and writes to SOAP 1.1 and 1.2 services.
package soap

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha1"
	"encoding/base64"
	"encoding/xml"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"tranche/internal/connector"
	"tranche/internal/connector/send"
	"tranche/internal/connector/web"
	"tranche/internal/job"
	"tranche/internal/record"
	"tranche/internal/secret"
)

const (
	envelope11 = "http://schemas.xmlsoap.org/soap/envelope/"
	envelope12 = "http://www.w3.org/2003/05/soap-envelope"
	wss        = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-"
)

// endpoint puts bodies in envelopes and takes replies out of them.
type endpoint struct {
	*web.Client
	vault    *secret.Vault
	settings job.SOAP

	mu       sync.Mutex
	expanded *job.SOAP
}

func newEndpoint(env connector.Env, address string, settings job.SOAP, pace *send.Pace) (*endpoint, error) {
	if strings.ContainsAny(settings.Action, "\"\r\n") {
		return nil, job.Errorf(0, "action cannot hold a quote or a line end")
	}
	if (settings.Security.Username == "") != (settings.Security.Password == "") {
		return nil, job.Errorf(0, "security needs both a username and a password")
	}
	client, err := web.NewClient(env, address, settings.HTTP, pace)
	return &endpoint{Client: client, vault: env.Vault, settings: settings}, err
}

func (e *endpoint) expand(ctx context.Context) (*job.SOAP, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.expanded == nil {
		s := e.settings
		header, err := e.vault.ExpandText(ctx, s.Header, escape)
		if err = cmp.Or(err, e.Expand(ctx, &s.Security.Username), e.Reveal(ctx, &s.Security.Password)); err != nil {
			return nil, err
		}
		s.Header, e.expanded = header, &s
	}
	return e.expanded, nil
}

// envelop returns the request for a body. Each has its own nonce, so it can be sent only once.
func envelop(s *job.SOAP, body []byte) web.Request {
	namespace, header := envelope11, http.Header{"Content-Type": {"text/xml; charset=utf-8"}, "SOAPAction": {`"` + s.Action + `"`}}
	if s.Version == "1.2" {
		namespace, header = envelope12, http.Header{"Content-Type": {"application/soap+xml; charset=utf-8"}}
		if s.Action != "" {
			header["Content-Type"][0] += `; action="` + s.Action + `"`
		}
	}
	start := `<?xml version="1.0" encoding="UTF-8"?>` + "\n" + `<soap:Envelope xmlns:soap="` + namespace + `">`
	if blocks := usernameToken(s.Security) + s.Header; blocks != "" {
		start += "<soap:Header>" + blocks + "</soap:Header>"
	}
	envelope := slices.Concat([]byte(start+"<soap:Body>\n"), body, []byte("</soap:Body></soap:Envelope>"))
	return web.Request{Method: http.MethodPost, Header: header, Body: envelope}
}

func usernameToken(s job.WSSecurity) string {
	if s.Username == "" {
		return ""
	}
	nonce, created := make([]byte, 16), time.Now().UTC().Format("2006-01-02T15:04:05Z")
	_, _ = rand.Read(nonce)
	kind, password := "PasswordText", escape(s.Password)
	if s.Digest {
		digest := sha1.Sum(slices.Concat(nonce, []byte(created), []byte(s.Password)))
		kind, password = "PasswordDigest", base64.StdEncoding.EncodeToString(digest[:])
	}
	return fmt.Sprintf(`<wsse:Security xmlns:wsse="%[1]swssecurity-secext-1.0.xsd" xmlns:wsu="%[1]swssecurity-utility-1.0.xsd">`+
		`<wsse:UsernameToken><wsse:Username>%[2]s</wsse:Username>`+
		`<wsse:Password Type="%[1]susername-token-profile-1.0#%[3]s">%[4]s</wsse:Password>`+
		`<wsse:Nonce EncodingType="%[1]ssoap-message-security-1.0#Base64Binary">%[5]s</wsse:Nonce>`+
		`<wsu:Created>%[6]s</wsu:Created></wsse:UsernameToken></wsse:Security>`,
		wss, escape(s.Username), kind, password, base64.StdEncoding.EncodeToString(nonce), created)
}

func escape(text string) string {
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, []byte(text))
	return escaped.String()
}

// loginFault matches the codes of WS-Security's faults, and their like.
var loginFault = regexp.MustCompile(`(?i)authenticat|authoriz|\.auth|security|login|session|FailedCheck|MessageExpired`)

// content returns what a reply's Body holds, or the error that the reply stands for.
func content(reply *web.Reply, writes web.Writes, arena *record.Arena) (record.Value, error) {
	document, unreadable := reply.ValueIn(arena)
	body := web.At(document, "/Envelope/Body")
	fault := body.Field("Fault")
	switch {
	case !fault.IsAbsent():
		return body, classify(reply, fault, writes)
	case !reply.OK():
		return body, writes.Err(reply, string(reply.Body))
	case body.IsAbsent() && len(reply.Body) > 0: // A one-way operation may send nothing.
		return body, send.Doubtful(cmp.Or(unreadable, reply.Failure("no SOAP envelope: "+string(reply.Body))))
	}
	return body, nil
}

// classify reads a fault of either version's shape, whatever the envelope's version and the status.
func classify(reply *web.Reply, fault record.Value, writes web.Writes) error {
	code := localName(web.Text(fault, "faultcode") + web.Text(fault, "Code/Value"))
	if sub := web.Text(fault, "Code/Subcode/Value") + web.Text(fault, "Code/Subcode/value"); sub != "" {
		code += "." + localName(sub)
	}
	reason := code + ": " + web.Text(fault, "faultstring") + web.Text(fault, "Reason/Text")
	if detail := web.Text(fault, "detail") + web.Text(fault, "Detail"); detail != "" {
		reason += " " + detail
	}
	described := fmt.Errorf("SOAP fault %s", reply.Excerpt(reason))
	blamed, _, _ := strings.Cut(code, ".")
	switch {
	case !reply.OK() && reply.Status != http.StatusBadRequest && reply.Status != http.StatusInternalServerError:
		return writes.Err(reply, reason)
	case writes.Refuses(code) || writes.Refuses(blamed):
		return send.Refused(described)
	case blamed == "MustUnderstand" || blamed == "VersionMismatch" || loginFault.MatchString(code):
		return described
	case blamed == "Client" || blamed == "Sender":
		return send.Refused(described)
	}
	return send.Doubtful(described)
}

func localName(name string) string { return strings.TrimSpace(name[strings.LastIndex(name, ":")+1:]) }
