package cloudtest

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"
)

// Middleware sees each request on its way to a server, to record it or to make it fail.
type Middleware func(w http.ResponseWriter, r *http.Request, server http.Handler)

// Handler passes requests on to the server.
func (s Server) Handler() http.Handler {
	target, _ := url.Parse(s.URL)
	return &httputil.ReverseProxy{
		Rewrite:    func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:  &http.Transport{MaxIdleConnsPerHost: 128, DisableCompression: true},
		BufferPool: &copyBuffers{},
		ErrorLog:   log.New(io.Discard, "", 0),
	}
}

type copyBuffers struct{ pool sync.Pool }

func (c *copyBuffers) Put(b []byte) { c.pool.Put(&b) }

func (c *copyBuffers) Get() []byte {
	if b, ok := c.pool.Get().(*[]byte); ok {
		return *b
	}
	return make([]byte, 128<<10)
}

// Behind returns the server as it is seen through a middleware.
func (s Server) Behind(t testing.TB, through Middleware) Server {
	server := s.Handler()
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { through(w, r, server) }))
	t.Cleanup(front.Close)
	return Server{front.URL}
}

// Refuse answers with one of S3's errors.
func Refuse(w http.ResponseWriter, r *http.Request, status int, code string) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.WriteHeader(status)
	_, _ = io.WriteString(w, "<Error><Code>"+code+"</Code><Message>A test's doing.</Message></Error>")
}

// LoseReply lets the server carry out a request, and then breaks the connection.
func LoseReply(r *http.Request, server http.Handler) {
	server.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}
