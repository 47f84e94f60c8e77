package sqs_test

import (
	"crypto/md5"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/google/go-cmp/cmp"

	"tranche/internal/cloud/cloudtest"
	. "tranche/internal/connector/servicetest"
)

type queue struct {
	t      *testing.T
	client *sqs.Client
	url    string
}

func newQueue(t *testing.T, suffix string) queue {
	q := queue{t: t, client: sqs.NewFromConfig(cloudtest.Kumo().Config())}
	in := &sqs.CreateQueueInput{QueueName: aws.String(cloudtest.Name() + suffix)}
	if suffix != "" {
		in.Attributes = map[string]string{"FifoQueue": "true"}
	}
	out, err := q.client.CreateQueue(t.Context(), in)
	if err != nil {
		t.Fatal(err)
	}
	q.url = *out.QueueUrl
	return q
}

func (q queue) load(endpoint, input, settings string, more ...string) *Job {
	j := Load(q.t, input, fmt.Sprintf("sqs: %q, backoff: 2ms, %s", q.url, settings), more...)
	j.Env = cloudtest.Server{URL: endpoint}.Env()
	return j
}

func (q queue) drain() (bodies []string, ids map[string]bool) {
	ids = map[string]bool{}
	for {
		out, err := q.client.ReceiveMessage(q.t.Context(), &sqs.ReceiveMessageInput{QueueUrl: &q.url, MaxNumberOfMessages: 10, MessageAttributeNames: []string{"All"}})
		if err != nil {
			q.t.Fatal(err)
		}
		if len(out.Messages) == 0 {
			return bodies, ids
		}
		for _, m := range out.Messages {
			bodies, ids[aws.ToString(m.MessageAttributes["tranche_id"].StringValue)] = append(bodies, *m.Body), true
			if _, err := q.client.DeleteMessage(q.t.Context(), &sqs.DeleteMessageInput{QueueUrl: &q.url, ReceiptHandle: m.ReceiptHandle}); err != nil {
				q.t.Fatal(err)
			}
		}
	}
}

func bodies(n int) (all []string) {
	for i := range n {
		all = append(all, fmt.Sprintf(`{"id":"%d"}`, i+1))
	}
	return all
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

func TestAStandardQueueGetsEachRecordOnce(t *testing.T) {
	t.Parallel()
	q := newQueue(t, "")
	j := q.load(cloudtest.Kumo().URL, Numbers(555), "results: ids.csv", "chunking: {size: 200, threads: 2}")
	j.Run().Succeeds(555, 0)
	got, ids := q.drain()
	same(t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(bodies(555))))
	same(t, []int{len(ids), strings.Count(j.File("ids.csv"), "\n")}, []int{555, 556})
}

// losing passes calls on to the server, and loses the answer to the second batch.
func losing(t *testing.T) *Server {
	target, _ := url.Parse(cloudtest.Kumo().URL)
	proxy := httputil.NewSingleHostReverseProxy(target)
	var batches atomic.Int64
	return Serve(t, func(w http.ResponseWriter, c Call) {
		if len(entriesOf(c)) > 0 && batches.Add(1) == 2 {
			proxy.ServeHTTP(httptest.NewRecorder(), c.Request)
			Reset()
		}
		proxy.ServeHTTP(w, c.Request)
	})
}

func TestAFIFOQueueKeepsOrderAndDropsWhatIsSentAgain(t *testing.T) {
	t.Parallel()
	q, proxy := newQueue(t, ".fifo"), losing(t)
	q.load(proxy.URL, Numbers(35), "").Run().Succeeds(35, 0)
	got, _ := q.drain()
	same(t, got, bodies(35))
	same(t, len(batchesOf(proxy)), 5)
}

func TestALostAnswerFromAStandardQueueIsADoubt(t *testing.T) {
	t.Parallel()
	q := newQueue(t, "")
	j := q.load(losing(t).URL, Numbers(35), "", "chunking: {size: 10}")
	j.Run().Fails(1, "in doubt").Counts(10, 10, 15)
	j.Resume("--in-doubt", "skip").Succeeds(25, 0)
	got, ids := q.drain()
	same(t, []int{len(got), len(ids)}, []int{35, 35})
}

func entriesOf(c Call) []types.SendMessageBatchRequestEntry {
	var in struct {
		Entries []types.SendMessageBatchRequestEntry
	}
	_ = json.Unmarshal([]byte(c.Text), &in)
	return in.Entries
}

// batchesOf returns the bodies of each batch that a server got.
func batchesOf(s *Server) (all [][]string) {
	for _, c := range s.Calls() {
		var sent []string
		for _, entry := range entriesOf(c) {
			sent = append(sent, *entry.MessageBody)
		}
		if sent != nil {
			all = append(all, sent)
		}
	}
	return all
}

// answering takes every entry but those for which fail gives a failure.
func answering(t *testing.T, fail func(body string) map[string]any) *Server {
	return Serve(t, func(w http.ResponseWriter, c Call) {
		answer := map[string][]any{"Successful": {}, "Failed": {}}
		for _, entry := range entriesOf(c) {
			if failure := fail(*entry.MessageBody); failure != nil {
				failure["Id"] = entry.Id
				answer["Failed"] = append(answer["Failed"], failure)
				continue
			}
			sum := fmt.Sprintf("%x", md5.Sum([]byte(*entry.MessageBody)))
			answer["Successful"] = append(answer["Successful"], map[string]any{"Id": entry.Id, "MessageId": "m", "MD5OfMessageBody": sum})
		}
		slices.Reverse(answer["Successful"])
		Answer(w, 200, answer)
	})
}

func TestAnEntryThatFailsIsSentAgainAloneOrRejected(t *testing.T) {
	t.Parallel()
	for _, senderFault := range []bool{false, true} {
		var failed atomic.Bool
		s := answering(t, func(body string) map[string]any {
			if body == `{"id":"2"}` && !failed.Swap(true) {
				return map[string]any{"Code": "Oops", "Message": "not this one", "SenderFault": senderFault}
			}
			return nil
		})
		j := queue{t: t, url: s.URL + "/1/q"}.load(s.URL, Numbers(3), "", AllRejects)
		if senderFault {
			j.Run().Succeeds(2, 1)
			j.Rejected("2: Oops: not this one")
			same(t, batchesOf(s), [][]string{bodies(3)})
		} else {
			j.Run().Succeeds(3, 0)
			same(t, batchesOf(s), [][]string{bodies(3), {`{"id":"2"}`}})
		}
	}
}

func TestMessagesKeepToTheQueuesLimits(t *testing.T) {
	t.Parallel()
	s := answering(t, func(string) map[string]any { return nil })
	big := strings.Repeat("x", 600)
	input := "g,v\na," + big + "\na," + big + "\na," + big + big + big + "\nb c,1\na,\uffff\n"
	j := queue{t: t, url: s.URL + "/1/q.fifo"}.load(s.URL, input, "max_bytes: 2000, group: g", AllRejects)
	j.Run().Succeeds(3, 2)
	j.Rejected("3: limit", "4: group id")
	body := `{"g":"a","v":"` + big + `"}`
	same(t, batchesOf(s), [][]string{{body}, {body, `{"g":"a","v":"\uffff"}`}})
}

func TestAMissingQueueStopsTheRunAndShowsNoCredential(t *testing.T) {
	t.Parallel()
	s := Serve(t, func(w http.ResponseWriter, c Call) {
		Answer(w, 400, map[string]string{"__type": "com.amazonaws.sqs#QueueDoesNotExist", "message": c.Header.Get("X-Amz-Security-Token")})
	})
	j := queue{t: t, url: s.URL + "/1/q"}.load(s.URL, Numbers(1), "").Secret("AWS_SESSION_TOKEN", "dummySessionToken")
	j.Run().Fails(1, "QueueDoesNotExist", "[secret]")
}
