package sqs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/google/go-cmp/cmp"

	"tranche/internal/cloud/cloudtest"
	"tranche/internal/run"
)

type request struct {
	Entries           []struct{ ID, MessageBody, MessageGroupID, MessageDeduplicationID string }
	ReceiptHandle     string
	VisibilityTimeout int
}

// scripted returns a queue whose server gives the replies in turn, and the requests that it has had.
func scripted(t *testing.T, replies ...string) (*Queue, *[]request) {
	var requests []request
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var in request
		_ = json.NewDecoder(r.Body).Decode(&in)
		requests, replies = append(requests, in), append(replies, "{}")
		_, _ = fmt.Fprint(w, replies[len(requests)-1])
	}))
	t.Cleanup(server.Close)
	return New(sqs.NewFromConfig(cloudtest.Server{URL: server.URL}.Config()), map[run.Step]string{run.Work: "work"}, 3), &requests
}

func TestAnEntryThatFailsIsSentAgainAloneAndIsNotOvertaken(t *testing.T) {
	queue, requests := scripted(t, `{"Failed":[{"Id":"1","Code":"InternalError","SenderFault":false}]}`)
	var messages []run.Message
	for n := range 5 {
		messages = append(messages, run.Message{Step: run.Work, Run: "r", Number: n + 1, Lane: n})
	}
	if err := queue.Send(t.Context(), messages...); err != nil {
		t.Fatal(err)
	}
	var groups [][]string
	ids := map[string]bool{}
	for _, r := range *requests {
		groups = append(groups, nil)
		for _, e := range r.Entries {
			groups[len(groups)-1], ids[e.MessageDeduplicationID] = append(groups[len(groups)-1], e.MessageGroupID), true
		}
	}
	if diff := cmp.Diff([][]string{{"lane-0", "lane-1", "lane-2"}, {"lane-1"}, {"lane-0", "lane-1"}}, groups); diff != "" || len(ids) != 5 {
		t.Errorf("%d deduplication ids, want 5; groups:\n%s", len(ids), diff)
	}
}

func TestOnlyTheFailedMessageAndThoseBehindItAreHandedBack(t *testing.T) {
	queue, requests := scripted(t)
	var batch []events.SQSMessage
	for n, lane := range []string{"a", "b", "c", "b"} {
		id := fmt.Sprint(n + 1)
		batch = append(batch, events.SQSMessage{MessageId: id, ReceiptHandle: id, Body: `{"run":"r","number":` + id + `}`,
			Attributes: map[string]string{"MessageGroupId": lane, "ApproximateReceiveCount": "3"}})
	}
	var handled []int
	response := queue.Consume(t.Context(), "work", batch, func(_ context.Context, m run.Message) error {
		if handled = append(handled, m.Number); m.Number == 2 {
			return errors.New("a test's doing")
		}
		return nil
	})
	want := []events.SQSBatchItemFailure{{ItemIdentifier: "2"}, {ItemIdentifier: "4"}}
	if !slices.Equal(handled, []int{1, 2, 3}) || !slices.Equal(response.BatchItemFailures, want) {
		t.Errorf("handled %v and reported %v", handled, response)
	}
	if diff := cmp.Diff([]request{{ReceiptHandle: "2", VisibilityTimeout: 4}, {ReceiptHandle: "4", VisibilityTimeout: 4}}, *requests); diff != "" {
		t.Error(diff)
	}
}

func TestAMessageThatKeepsWaitingLastsForDays(t *testing.T) {
	var total time.Duration
	for receives := range 1000 {
		total += pause(&run.Later{After: time.Second}, receives)
	}
	if total < 3*24*time.Hour || total > 14*24*time.Hour {
		t.Errorf("1,000 receives last %s", total)
	}
}
