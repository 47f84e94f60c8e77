// Package sqs sends rows to an Amazon SQS queue.
package sqs

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsretry "github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"tranche/internal/cloud"
	"tranche/internal/connector"
	"tranche/internal/connector/retry"
	"tranche/internal/connector/send"
	"tranche/internal/connector/web"
	"tranche/internal/job"
	"tranche/internal/record"
	"tranche/internal/run"
)

const (
	maxEntries  = 10
	idAttribute = "tranche_id"
	idBytes     = 80 // what that attribute adds to a message, at most
)

type service struct {
	env     connector.Env
	schema  record.Schema
	url     string
	fifo    bool
	group   int // the column of the group id, or -1
	timeout time.Duration

	mu     sync.Mutex
	client *sqs.Client
}

// NewTarget returns a target that sends each row as a JSON message.
func NewTarget(env connector.Env, feed connector.Feed, settings job.SQSTarget) (run.Target, error) {
	setup, err := send.NewSetup(env, feed, settings.Sending)
	if err != nil {
		return nil, err
	}
	s := &service{env: env, schema: feed.Schema, group: -1, timeout: setup.Pace.Timeout}
	if s.url, err = env.Vault.Expand(context.Background(), settings.URL); err != nil {
		return nil, err
	}
	if address, err := url.Parse(s.url); err != nil || !strings.HasPrefix(address.Scheme, "http") || len(address.Path) < 2 {
		return nil, job.Errorf(0, "sqs must be the queue's URL, such as https://sqs.eu-central-1.amazonaws.com/111122223333/orders")
	}
	spec := send.Spec{Bytes: cmp.Or(settings.MaxBytes, 1<<20) - maxEntries*idBytes, Pipeline: 8, Window: 500, Key: setup.Key, Deduplicated: settings.Idempotent}
	if spec.Bytes <= 0 {
		return nil, job.Errorf(0, "max_bytes must be at least 1024")
	}
	if s.fifo = strings.HasSuffix(s.url, ".fifo"); s.fifo {
		spec.Pipeline, spec.Remembers = 1, 5*time.Minute
	}
	if settings.Group != "" {
		if s.group, err = send.Column(feed.Schema, "group", settings.Group); err != nil {
			return nil, err
		}
		spec.Label = s.label
	}
	if spec.Batch, err = setup.Batch(maxEntries); err != nil {
		return nil, err
	}
	return setup.Target(spec, s)
}

var groupID = regexp.MustCompile(`^[!-~]+$`)

func (s *service) label(dst []byte, row []record.Value) ([]byte, error) {
	start := len(dst)
	if dst = row[s.group].Scalar().AppendText(dst); len(dst)-start > 128 || !groupID.Match(dst[start:]) {
		return nil, fmt.Errorf("the group id %q must be 1 to 128 ASCII characters, with no space", dst[start:])
	}
	return dst, nil
}

// Encoder escapes the two characters that JSON allows and SQS does not.
func (s *service) Encoder() send.Encode {
	encode := send.JSONObjects(s.schema)
	return func(dst []byte, row []record.Value) ([]byte, error) {
		start := len(dst)
		dst, err := encode(dst, row)
		if err == nil && bytes.Contains(dst[start:], []byte("\xef\xbf")) {
			dst = append(dst[:start], forbidden.Replace(string(dst[start:]))...)
		}
		return dst, err
	}
}

var (
	forbidden = strings.NewReplacer("\ufffe", `\ufffe`, "\uffff", `\uffff`)
	awsHost   = regexp.MustCompile(`(?:^|\.)sqs(?:-fips)?\.([a-z0-9-]+)\.(?:vpce\.)?(?:amazonaws\.com|api\.aws)`)
)

func (s *service) connect(ctx context.Context) (*sqs.Client, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client != nil {
		return s.client, nil
	}
	config, err := cloud.Config(ctx)
	if err != nil {
		return nil, err
	}
	credentials, err := config.Credentials.Retrieve(ctx)
	if err != nil {
		return nil, fmt.Errorf("find AWS credentials: %w", err)
	}
	s.env.Vault.Hide(credentials.SecretAccessKey)
	s.env.Vault.Hide(credentials.SessionToken)
	address, _ := url.Parse(s.url)
	s.client = sqs.NewFromConfig(config, func(o *sqs.Options) {
		o.Retryer = aws.NopRetryer{} // The SDK would repeat a call that may have been applied.
		if region := awsHost.FindStringSubmatch(address.Host); region != nil {
			o.Region = region[1]
		} else if o.BaseEndpoint == nil {
			o.BaseEndpoint = aws.String(address.Scheme + "://" + address.Host)
		}
	})
	return s.client, nil
}

func (s *service) Check(ctx context.Context) error {
	client, err := s.connect(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	_, err = client.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: &s.url})
	if err == nil || strings.HasPrefix(cloud.Code(err), "AccessDenied") { // A sender need not be allowed to look.
		return nil
	}
	return classify(err, true)
}

func (s *service) Show(r *send.Request) string {
	return "SendMessageBatch " + s.url + send.Lines(r.Rows)
}

func (s *service) entries(r *send.Request) []types.SendMessageBatchRequestEntry {
	entries := make([]types.SendMessageBatchRequestEntry, len(r.Rows))
	for i, row := range r.Rows {
		id, entry := r.RowID(row), &entries[i]
		entry.Id, entry.MessageBody = aws.String(strconv.Itoa(i)), aws.String(string(row.Body))
		entry.MessageAttributes = map[string]types.MessageAttributeValue{idAttribute: {DataType: aws.String("String"), StringValue: &id}}
		if s.fifo {
			entry.MessageDeduplicationId, entry.MessageGroupId = &id, aws.String(strings.ReplaceAll(url.QueryEscape(s.env.Job), "+", "-"))
		}
		if s.group >= 0 {
			entry.MessageGroupId = aws.String(string(row.Label))
		}
	}
	return entries
}

func (s *service) Send(parent context.Context, r *send.Request) (again error) {
	client, err := s.connect(parent)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(parent, s.timeout)
	defer cancel()
	ctx, connected := web.WatchConnection(ctx)
	out, err := client.SendMessageBatch(ctx, &sqs.SendMessageBatchInput{QueueUrl: &s.url, Entries: s.entries(r)})
	if err != nil {
		return classify(err, connected.Load())
	}
	rows, open := map[string]*send.Row{}, len(r.Rows)
	for i, row := range r.Rows {
		rows[strconv.Itoa(i)] = row
	}
	for _, entry := range out.Successful {
		if row := rows[aws.ToString(entry.Id)]; row != nil {
			row.Take(aws.ToString(entry.MessageId))
			open--
		}
	}
	for _, entry := range out.Failed {
		reason := aws.ToString(entry.Code) + ": " + aws.ToString(entry.Message)
		if row := rows[aws.ToString(entry.Id)]; row != nil && entry.SenderFault {
			row.Refuse(reason)
		} else {
			again = retry.Again(errors.New(reason))
		}
	}
	if open > len(out.Failed) {
		return send.Doubtful(errors.New("SQS did not answer for every message"))
	}
	return again
}

func classify(cause error, connected bool) error {
	err := errors.New(cause.Error()) // not wrapped: the call's timeout is not the step's
	_, throttled := awsretry.DefaultThrottleErrorCodes[cloud.Code(cause)]
	switch status := cloud.Status(cause); {
	case !connected || throttled || strings.HasSuffix(cloud.Code(cause), "Throttled") || status == http.StatusServiceUnavailable || status == http.StatusTooManyRequests:
		return retry.Again(err)
	case strings.HasSuffix(cloud.Code(cause), "BatchRequestTooLong"):
		return fmt.Errorf("%w: set max_bytes to the queue's limit", err)
	case status/100 == 4:
		return err
	}
	return send.Doubtful(err)
}
