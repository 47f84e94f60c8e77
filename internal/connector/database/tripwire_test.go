package database_test

import (
	"bytes"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
)

// tripwire stands between a job and its server. It cuts one connection, when some text is sent for the nth time.
type tripwire struct {
	text    string
	nth     int64
	after   bool   // the server gets the text, and its answer is lost
	tripped func() // called before the cut
	seen    atomic.Int64

	connections atomic.Int64
	open        sync.Map // of the clients' connections
}

// through returns a URL of the fixture's database that leads through the tripwire.
func (f *fixture) through(w *tripwire) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { listener.Close() })
	u, _ := url.Parse(f.url)
	go func(server string) {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			w.connections.Add(1)
			w.open.Store(client, true)
			go w.relay(client, server)
		}
	}(u.Host)
	u.Host = listener.Addr().String()
	return u.String()
}

// cutAll ends every connection, as a server does with those that have long been idle.
func (w *tripwire) cutAll() {
	for client := range w.open.Range {
		client.(net.Conn).Close()
	}
}

func (w *tripwire) relay(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	var muted atomic.Bool
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		for buffer := make([]byte, 1<<16); ; {
			n, err := server.Read(buffer)
			if muted.Load() {
				return
			}
			if _, failed := client.Write(buffer[:n]); err != nil || failed != nil {
				client.Close()
				return
			}
		}
	}()
	for buffer := make([]byte, 1<<16); ; {
		n, err := client.Read(buffer)
		trips := bytes.Contains(bytes.ToLower(buffer[:n]), []byte(w.text)) && w.seen.Add(1) == w.nth
		if muted.Store(trips); !trips || w.after {
			_, _ = io.Copy(server, bytes.NewReader(buffer[:n]))
		}
		if trips && w.after {
			<-answered
		}
		if trips && w.tripped != nil {
			w.tripped()
		}
		if trips || err != nil {
			return
		}
	}
}
