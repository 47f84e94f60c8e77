package servicetest

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"
)

// Server is an HTTP server on loopback that remembers its calls.
type Server struct {
	URL string

	mu         sync.Mutex
	calls      []Call
	open, peak int
}

// Call is a request, with its body.
type Call struct {
	*http.Request
	Number int // from 1
	At     time.Time
	Text   string
}

// Serve starts a server for one test.
func Serve(t *testing.T, handle func(http.ResponseWriter, Call)) *Server {
	s := new(Server)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		s.mu.Lock()
		call := Call{Request: r, Number: len(s.calls) + 1, At: time.Now(), Text: string(body)}
		s.calls, s.open, s.peak = append(s.calls, call), s.open+1, max(s.peak, s.open+1)
		s.mu.Unlock()
		defer func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.open--
		}()
		handle(w, call)
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Calls returns the calls so far.
func (s *Server) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// Peak is the most calls that were open at once.
func (s *Server) Peak() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.peak
}

// IDs returns the ids of a body that is a JSON array of Numbers' rows.
func (c Call) IDs() (ids []string) {
	var rows []struct{ ID string }
	_ = json.Unmarshal([]byte(c.Text), &rows)
	for _, row := range rows {
		ids = append(ids, row.ID)
	}
	return ids
}

// Answer writes a reply: a string as it is, and anything else as JSON.
func Answer(w http.ResponseWriter, status int, body any) {
	text, ok := body.(string)
	if !ok {
		encoded, _ := json.Marshal(body)
		text = string(encoded)
		w.Header().Set("Content-Type", "application/json")
	}
	w.WriteHeader(status)
	_, _ = io.WriteString(w, text)
}

// Reset ends a call by closing its connection, with no answer.
func Reset() { panic(http.ErrAbortHandler) }

// PEM returns a private key as a job takes it.
func PEM(key crypto.Signer) string {
	der, _ := x509.MarshalPKCS8PrivateKey(key) // It knows all the standard library's keys.
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}
