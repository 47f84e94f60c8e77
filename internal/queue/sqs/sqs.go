// Package sqs is a run.Queue on three FIFO queues, and the Lambda side that takes their messages.
package sqs

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"tranche/internal/cloud"
	"tranche/internal/run"
)

// Queue sends each message to its step's queue.
type Queue struct {
	client  *sqs.Client
	urls    map[run.Step]string
	threads int
}

var _ run.Queue = (*Queue)(nil)

// New returns the queue for a job with so many threads. Each thread is one message group, a lane.
func New(client *sqs.Client, urls map[run.Step]string, threads int) *Queue {
	return &Queue{client: client, urls: urls, threads: threads}
}

// group is where a message waits its turn. All runs share the lanes, so together they keep to the thread count.
func (q *Queue) group(m run.Message) string {
	if m.Step == run.Work {
		return "lane-" + strconv.Itoa(m.Lane%q.threads)
	}
	return string(m.Run)
}

// Send implements run.Queue.
func (q *Queue) Send(ctx context.Context, messages ...run.Message) error {
	for _, step := range []run.Step{run.Split, run.Work, run.Combine} {
		mine := slices.DeleteFunc(slices.Clone(messages), func(m run.Message) bool { return m.Step != step })
		for len(mine) > 0 {
			n := q.batchLength(mine)
			if err := q.sendBatch(ctx, mine[:n]); err != nil {
				return fmt.Errorf("send to the %s queue: %w", step, err)
			}
			mine = mine[n:]
		}
	}
	return nil
}

// batchLength ends a batch before a group repeats: an entry that fails alone would be overtaken by the next of its group.
func (q *Queue) batchLength(messages []run.Message) int {
	var groups []string
	for _, m := range messages[:min(len(messages), 10)] {
		if slices.Contains(groups, q.group(m)) {
			break
		}
		groups = append(groups, q.group(m))
	}
	return len(groups)
}

func (q *Queue) sendBatch(ctx context.Context, messages []run.Message) error {
	in := &sqs.SendMessageBatchInput{QueueUrl: aws.String(q.urls[messages[0].Step])}
	for i, m := range messages {
		body, err := json.Marshal(m)
		if err != nil {
			return err
		}
		sum := sha256.Sum256(body)
		in.Entries = append(in.Entries, types.SendMessageBatchRequestEntry{
			Id: aws.String(strconv.Itoa(i)), MessageBody: aws.String(string(body)),
			MessageGroupId: aws.String(q.group(m)), MessageDeduplicationId: aws.String(hex.EncodeToString(sum[:])),
		})
	}
	for try := 1; ; try++ {
		out, err := q.client.SendMessageBatch(ctx, in)
		if err != nil || len(out.Failed) == 0 {
			return cloud.Classify(err)
		}
		first := out.Failed[0]
		if err = fmt.Errorf("%s: %s", aws.ToString(first.Code), aws.ToString(first.Message)); first.SenderFault {
			return err
		}
		if try == 3 {
			return run.Transient(err)
		}
		in.Entries = slices.DeleteFunc(in.Entries, func(entry types.SendMessageBatchRequestEntry) bool {
			return !slices.ContainsFunc(out.Failed, func(f types.BatchResultErrorEntry) bool { return *f.Id == *entry.Id })
		})
	}
}
