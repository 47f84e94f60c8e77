package cloudtest

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

// Mapping does what Lambda's event source mapping does: it gives a queue's messages to a function,
// and deletes those that the function does not report as failed.
type Mapping struct {
	Client      *sqs.Client
	URL, ARN    string
	BatchSize   int
	Concurrency int
	Invoke      func(events.SQSEvent) (events.SQSEventResponse, error)
	// Wake, if set, signals that a message may have arrived, which saves a wait for the next poll.
	Wake <-chan struct{}
}

// Serve polls until ctx is done and the invocations have ended.
func (m Mapping) Serve(ctx context.Context) {
	var calls sync.WaitGroup
	defer calls.Wait()
	busy, ended := make(chan struct{}, m.Concurrency), make(chan struct{}, 1)
	whole := context.WithoutCancel(ctx) // A call that is cut off would hide its message until the visibility timeout.
	for busy <- struct{}{}; ctx.Err() == nil; busy <- struct{}{} {
		out, err := m.Client.ReceiveMessage(whole, &sqs.ReceiveMessageInput{
			QueueUrl: &m.URL, MaxNumberOfMessages: int32(m.BatchSize),
			MessageSystemAttributeNames: []types.MessageSystemAttributeName{types.MessageSystemAttributeNameAll},
		})
		if err == nil && len(out.Messages) > 0 {
			calls.Go(func() {
				m.deliver(whole, out.Messages)
				<-busy
				select {
				case ended <- struct{}{}:
				default:
				}
			})
			continue
		}
		<-busy
		select { // Not a long poll: kumo's does not end when a group is freed.
		case <-ended:
		case <-m.Wake:
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
		}
	}
}

func (m Mapping) deliver(ctx context.Context, messages []types.Message) {
	var event events.SQSEvent
	for _, message := range messages {
		event.Records = append(event.Records, events.SQSMessage{
			MessageId: *message.MessageId, ReceiptHandle: *message.ReceiptHandle, Body: *message.Body,
			Attributes: message.Attributes, EventSource: "aws:sqs", EventSourceARN: m.ARN,
		})
	}
	response, err := m.Invoke(event)
	if err != nil {
		return
	}
	for _, message := range messages {
		if !slices.Contains(response.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: *message.MessageId}) {
			_, _ = m.Client.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: &m.URL, ReceiptHandle: message.ReceiptHandle})
		}
	}
}
