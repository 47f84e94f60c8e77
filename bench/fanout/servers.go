package fanout

import (
	"bytes"
	"crypto/md5"
	"encoding/json/v2"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"sync"
	"time"
)

// CallTime is how long a slow endpoint takes over a call.
const CallTime = 200 * time.Millisecond

// Count is what one endpoint or queue has received.
type Count struct {
	Calls, Records int
	Peak           int // the most calls at once

	open int
}

// Server is any number of endpoints and SQS queues, which count what they get and keep nothing.
// An endpoint is any path, and takes flat JSON objects. A queue's URL is the server's, an account and any name.
type Server struct {
	*httptest.Server
	callTime time.Duration

	mu     sync.Mutex
	counts map[string]Count
}

// NewServer starts a server whose endpoints take so long over a call. The caller closes it.
func NewServer(callTime time.Duration) *Server {
	s := &Server{callTime: callTime, counts: map[string]Count{}}
	s.Server = httptest.NewServer(http.HandlerFunc(s.serve))
	return s
}

// TakeCounts returns the counts by the name of the endpoint or queue, and starts them again.
func (s *Server) TakeCounts() map[string]Count {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer clear(s.counts)
	return maps.Clone(s.counts)
}

// AWSEnv points a process's AWS clients at the server, with dummy credentials.
func (s *Server) AWSEnv() []string {
	return []string{
		"AWS_ENDPOINT_URL=" + s.URL, "AWS_ENDPOINT_URL_SQS=" + s.URL, "AWS_REGION=us-east-1", "AWS_EC2_METADATA_DISABLED=true",
		"AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummySecretKey", "AWS_SESSION_TOKEN=", "AWS_PROFILE=",
	}
}

// begin counts a call, and returns the function that ends it.
func (s *Server) begin(name string, records int) (end func()) {
	change := func(calls, records, open int) {
		s.mu.Lock()
		defer s.mu.Unlock()
		c := s.counts[name]
		s.counts[name] = Count{c.Calls + calls, c.Records + records, max(c.Peak, c.open+open), c.open + open}
	}
	change(1, records, 1)
	return func() { change(0, 0, -1) }
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	arrived, body := time.Now(), buffers.Get().(*bytes.Buffer)
	defer buffers.Put(body)
	body.Reset()
	if _, err := body.ReadFrom(r.Body); err != nil {
		return
	}
	switch r.Header.Get("X-Amz-Target") {
	case "":
		defer s.begin(path.Base(r.URL.Path), bytes.Count(body.Bytes(), []byte("{")))()
		time.Sleep(s.callTime - time.Since(arrived))
	case "AmazonSQS.SendMessageBatch":
		s.sendMessages(w, body.Bytes())
	default:
		fmt.Fprint(w, "{}")
	}
}

func (s *Server) sendMessages(w http.ResponseWriter, body []byte) {
	var batch struct {
		QueueURL string `json:"QueueUrl"`
		Entries  []struct {
			ID          string `json:"Id"`
			MessageBody string
		}
	}
	if err := json.Unmarshal(body, &batch); err != nil || len(batch.Entries) < 1 || len(batch.Entries) > 10 {
		http.Error(w, `{"__type": "TooManyEntriesInBatchRequest"}`, http.StatusBadRequest)
		return
	}
	defer s.begin(path.Base(batch.QueueURL), len(batch.Entries))()
	answer := []byte(`{"Successful":[`)
	for _, entry := range batch.Entries {
		answer = fmt.Appendf(answer, `{"Id":%q,"MessageId":"%x","MD5OfMessageBody":"%[2]x"},`, entry.ID, md5.Sum([]byte(entry.MessageBody)))
	}
	_, _ = w.Write(append(answer[:len(answer)-1], "]}"...))
}
