package standin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
)

// scope finds the access key, the region and the service in a request's signature.
var scope = regexp.MustCompile(`Credential=([^/]+)/\d+/([^/]+)/([^/]+)/`)

// serve takes every request. A function's access key is its name, which is how its calls are told apart.
func (a *Account) serve(w http.ResponseWriter, r *http.Request) {
	signed := scope.FindStringSubmatch(r.Header.Get("Authorization"))
	if signed == nil {
		http.Error(w, "The stand-in takes only signed requests. Any credentials will do.", http.StatusForbidden)
		return
	}
	key, region, service := signed[1], signed[2], signed[3]
	var next http.HandlerFunc
	switch service {
	case "s3":
		next = a.serveS3
	case "sqs":
		next = a.serveSQS
	case "sns", "secretsmanager":
		next = a.services.ServeHTTP
	case "lambda":
		next = a.serveLambda
	case "cloudformation":
		next = func(w http.ResponseWriter, r *http.Request) { a.serveFormation(w, r, region) }
	case "sts":
		next = func(w http.ResponseWriter, _ *http.Request) {
			reply(w, "GetCallerIdentity", struct{ Account, Arn string }{a.ID, "arn:aws:iam::" + a.ID + ":root"})
		}
	default:
		http.Error(w, "The stand-in has no "+service+".", http.StatusBadRequest)
		return
	}
	if f := a.function(key); f != nil && a.options.OnCall != nil {
		a.options.OnCall(f.kind, w, r, next)
	} else {
		next(w, r)
	}
}

// function returns the function with a name such as tranche-orders-splitter, or nil.
func (a *Account) function(name string) *function {
	if cut := strings.LastIndex(name, "-"); cut >= 0 {
		if s := a.stack(name[:cut]); s != nil {
			return s.functions[name[cut+1:]]
		}
	}
	return nil
}

// serveSQS tells a queue's mapping of a message, which saves it a wait for its next poll.
func (a *Account) serveSQS(w http.ResponseWriter, r *http.Request) {
	var to struct{ QueueURL string }
	_ = json.Unmarshal(peek(r), &to)
	a.services.ServeHTTP(w, r)
	if !strings.Contains(r.Header.Get("X-Amz-Target"), "SendMessage") {
		return
	}
	for _, s := range a.allStacks() {
		select {
		case s.wake[to.QueueURL] <- struct{}{}:
		default:
		}
	}
}

// peek returns a request's body, and leaves it to be read again.
func peek(r *http.Request) []byte {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return body
}

func (a *Account) serveLambda(w http.ResponseWriter, r *http.Request) {
	if strings.Contains(r.URL.Path, "/account-settings") {
		fmt.Fprint(w, `{"AccountLimit": {"ConcurrentExecutions": 1000, "UnreservedConcurrentExecutions": 1000}}`)
		return
	}
	f := a.function(strings.TrimSuffix(strings.TrimPrefix(r.URL.Path, "/2015-03-31/functions/"), "/invocations"))
	if f == nil || r.Method != http.MethodPost {
		w.Header().Set("X-Amzn-Errortype", "ResourceNotFoundException")
		http.Error(w, `{"message": "The stand-in can only invoke the functions of its stacks, by name."}`, http.StatusNotFound)
		return
	}
	result, err := f.invoke(peek(r))
	if err != nil {
		w.Header().Set("X-Amz-Function-Error", "Unhandled")
		result, _ = json.Marshal(map[string]string{"errorMessage": err.Error()})
	}
	_, _ = w.Write(result)
}
