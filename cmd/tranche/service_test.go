package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"tranche/internal/run"
)

// service takes JSON arrays of records with an id and an amount, and refuses a call with a negative amount.
type service struct {
	*httptest.Server
	mu      sync.Mutex
	answers map[int64]int // the status of a call that holds an id
	got     []int64
	// A call that holds the id held waits for released, after it has closed waiting.
	held              int64
	waiting, released chan struct{}
	release           func()
}

type serviceKey struct{}

func newService() *service {
	s := &service{answers: map[int64]int{}, waiting: make(chan struct{}), released: make(chan struct{})}
	s.release = sync.OnceFunc(func() { close(s.released) })
	s.Server = httptest.NewServer(s)
	return s
}

func (s *service) close() {
	s.release()
	s.Close()
}

func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var records []struct{ ID, Amount int64 }
	_ = json.NewDecoder(r.Body).Decode(&records)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, record := range records {
		if record.ID == s.held {
			s.held = 0
			close(s.waiting)
			s.mu.Unlock()
			<-s.released
			s.mu.Lock()
		}
		if status := s.answers[record.ID]; status != 0 {
			http.Error(w, "the ledger is closed for maintenance", status)
			return
		}
		if record.Amount < 0 {
			http.Error(w, "the amount may not be negative", http.StatusUnprocessableEntity)
			return
		}
	}
	for _, record := range records {
		s.got = append(s.got, record.ID)
	}
}

// service answer ID STATUS | hold ID | await | release | got [FIRST-LAST...]
func serviceScript(ts *testscript.TestScript, _ bool, args []string) {
	s := ts.Value(serviceKey{}).(*service)
	if args[0] == "await" {
		select {
		case <-s.waiting:
		case <-time.After(time.Minute):
			ts.Fatalf("the call that is held never came")
		}
	}
	number := func(i int) int64 {
		n, err := strconv.ParseInt(args[i], 10, 64)
		ts.Check(err)
		return n
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch args[0] {
	case "answer":
		s.answers[number(1)] = int(number(2))
	case "hold":
		s.held = number(1)
	case "release":
		s.release()
	case "got": // each of them once, and no other
		got := []string{}
		set := run.SpansOf(s.got)
		for _, span := range set {
			got = append(got, fmt.Sprintf("%d-%d", span.First, span.Last))
		}
		if !slices.Equal(got, args[1:]) || set.Len() != int64(len(s.got)) {
			ts.Fatalf("the service got %v", s.got)
		}
	}
}
