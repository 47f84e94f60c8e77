package sqs

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"math"
	"strconv"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"tranche/internal/run"
)

// Consume gives the messages of one invocation, from the queue at url, to a step. It hands back each that
// the step did not finish, and those behind it in its group, so that they keep their places.
func (q *Queue) Consume(ctx context.Context, url string, batch []events.SQSMessage, handle run.Handler) events.SQSEventResponse {
	ctx, stop := run.BeforeDeadline(ctx)
	defer stop()
	var response events.SQSEventResponse
	var waits []time.Duration
	var receipts []string
	stopped := map[string]time.Duration{} // by group
	for i, delivery := range batch {
		group := delivery.Attributes["MessageGroupId"]
		if _, behind := stopped[group]; !behind {
			err := run.Yield(ctx, 0)
			if err == nil || i == 0 {
				err = deliver(ctx, delivery, handle)
			}
			if err == nil {
				continue
			}
			receives, _ := strconv.Atoi(delivery.Attributes["ApproximateReceiveCount"])
			stopped[group] = pause(err, receives)
		}
		response.BatchItemFailures = append(response.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: delivery.MessageId})
		waits, receipts = append(waits, stopped[group]), append(receipts, delivery.ReceiptHandle)
	}
	for i, wait := range waits { // only now, since the wait counts from the call
		in := &sqs.ChangeMessageVisibilityInput{QueueUrl: &url, ReceiptHandle: &receipts[i], VisibilityTimeout: int32(math.Ceil(wait.Seconds()))}
		if _, err := q.client.ChangeMessageVisibility(ctx, in); err != nil {
			slog.Warn("a message must wait for its visibility timeout", "error", err)
		}
	}
	return response
}

func deliver(ctx context.Context, delivery events.SQSMessage, handle run.Handler) error {
	var message run.Message
	if err := json.Unmarshal([]byte(delivery.Body), &message); err != nil || message.Run == "" {
		slog.Warn("dropped a message that names no run", "id", delivery.MessageId)
		return nil
	}
	err := handle(ctx, message)
	if err != nil && !run.IsLater(err) {
		slog.Error("the step will be tried again", "step", message.Step, "run", message.Run, "number", message.Number, "error", err)
	}
	return err
}

// pause is how long a message waits. It is at least a second, so that this invocation is over before the next starts.
// A message has 1,000 receives before it is a dead letter, so one that keeps waiting waits longer, and lasts for days.
func pause(err error, receives int) time.Duration {
	later, ok := errors.AsType[*run.Later](err)
	switch {
	case !ok:
		return time.Second << min(max(receives-1, 0), 5)
	case later.After <= 0:
		return time.Second
	}
	return min(max(later.After, time.Second, time.Duration(receives*receives)*time.Millisecond), 11*time.Hour)
}
