package standin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"tranche/infra"
	"tranche/internal/cloud/cloudtest"
)

// Stack is one version of a deployed template.
type Stack struct {
	infra.Stack
	infra.Resolved

	account          *Account
	template, status string
	functions        map[string]*function     // by kind
	urls             map[string]string        // of the queues, by the URL and the ARN that the template gives them
	wake             map[string]chan struct{} // by URL
	ctx              context.Context          // ends when the stack is replaced or removed
	cancel           context.CancelFunc
	serving          sync.WaitGroup
}

// apply creates a stack, or replaces it once its invocations have ended.
func (a *Account) apply(ctx context.Context, place infra.Stack, template string, parameters infra.Parameters) (*Stack, error) {
	resolved, err := a.resolve(place, template, parameters)
	if err != nil {
		return nil, err
	}
	s := &Stack{
		Stack: place, Resolved: resolved, account: a, template: template, status: "CREATE_COMPLETE",
		functions: map[string]*function{}, urls: map[string]string{}, wake: map[string]chan struct{}{},
	}
	s.Parameters = parameters
	if err := cmp.Or(a.MakeBucket(ctx, s.Bucket()), s.makeQueues(ctx)); err != nil {
		return nil, err
	}
	for name, resource := range s.ofType("AWS::Lambda::Function") {
		s.functions[strings.ToLower(name)] = s.newFunction(strings.ToLower(name), resource)
	}
	if old := a.stack(s.Name); old != nil {
		s.status = "UPDATE_COMPLETE"
		old.cancel()
		old.serving.Wait()
		old.Recycle()
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stacks[s.Name] = s
	for _, mapping := range s.ofType("AWS::Lambda::EventSourceMapping") {
		s.serving.Go(func() { s.feed(mapping) })
	}
	return s, nil
}

func (a *Account) resolve(place infra.Stack, template string, given infra.Parameters) (infra.Resolved, error) {
	parameters := maps.Clone(given)
	if timeout := a.options.Timeout; timeout > 0 {
		parameters.SetTimeouts(timeout, timeout, time.Second)
	}
	resolved, err := place.Resolve(template, parameters)
	if err == nil && a.options.Edit != nil {
		a.options.Edit(resolved)
	}
	return resolved, err
}

// remove ends a stack's functions and deletes its queues. Its bucket stays.
func (a *Account) remove(s *Stack) {
	s.cancel()
	for _, f := range s.functions {
		f.close()
	}
	s.serving.Wait()
	for url := range s.wake {
		_, _ = s.sqs().DeleteQueue(context.Background(), &sqs.DeleteQueueInput{QueueUrl: &url})
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.stacks, s.Name)
}

func (s *Stack) ofType(kind string) map[string]infra.Resource {
	found := map[string]infra.Resource{}
	for name, resource := range s.Resources {
		if resource.Type == kind {
			found[name] = resource
		}
	}
	return found
}

func (s *Stack) sqs() *sqs.Client { return sqs.NewFromConfig(s.account.options.Services.Config()) }

// makeQueues puts the account's number before each name, since the server has one account for all.
func (s *Stack) makeQueues(ctx context.Context) error {
	client, queues := s.sqs(), s.ofType("AWS::SQS::Queue")
	for _, queue := range queues {
		name := queue.Text("QueueName")
		in := &sqs.CreateQueueInput{QueueName: new(s.Account + "-" + name)}
		if queue.Text("FifoQueue") == "true" {
			in.Attributes = map[string]string{"FifoQueue": "true"}
		}
		made, err := client.CreateQueue(ctx, in)
		if err != nil {
			return fmt.Errorf("create the queue %s: %w", name, err)
		}
		url := s.account.URL + "/" + path.Base(path.Dir(*made.QueueUrl)) + "/" + *in.QueueName
		s.urls[s.QueueURL(name)], s.urls[s.ARN("sqs", name)], s.wake[url] = url, url, make(chan struct{}, 1)
	}
	for _, queue := range queues {
		attributes := map[string]string{"VisibilityTimeout": cmp.Or(queue.Text("VisibilityTimeout"), "30")}
		if dead := queue.Text("RedrivePolicy", "deadLetterTargetArn"); dead != "" {
			attributes["RedrivePolicy"] = fmt.Sprintf(`{"deadLetterTargetArn": %q, "maxReceiveCount": %q}`, arnOf(s.actual(dead)), queue.Text("RedrivePolicy", "maxReceiveCount"))
		}
		url := s.actual(s.QueueURL(queue.Text("QueueName")))
		if _, err := client.SetQueueAttributes(ctx, &sqs.SetQueueAttributesInput{QueueUrl: &url, Attributes: attributes}); err != nil {
			return fmt.Errorf("set up the queue %s: %w", url, err)
		}
	}
	return nil
}

// actual returns the URL of the queue that a value of the template names, or else the value.
func (s *Stack) actual(value string) string { return cmp.Or(s.urls[value], value) }

func arnOf(url string) string {
	return "arn:aws:sqs:" + cloudtest.Region + ":" + path.Base(path.Dir(url)) + ":" + path.Base(url)
}

// feed gives a queue's messages to a function until the stack ends.
func (s *Stack) feed(mapping infra.Resource) {
	url, f := s.actual(mapping.Text("EventSourceArn")), s.functions[strings.ToLower(mapping.Text("FunctionName"))]
	var firsts sync.Map // the message that first had each body, whose hash is its deduplication id
	cloudtest.Mapping{
		Client: s.sqs(), URL: url, ARN: arnOf(url), Wake: s.wake[url],
		BatchSize: cmp.Or(number(mapping, "BatchSize"), 10), Concurrency: cmp.Or(number(mapping, "ScalingConfig", "MaximumConcurrency"), 1000),
		Invoke: func(event events.SQSEvent) (response events.SQSEventResponse, err error) {
			// SQS drops a repeat even once the first is deleted, and kumo does not.
			event.Records = slices.DeleteFunc(event.Records, func(m events.SQSMessage) bool {
				first, _ := firsts.LoadOrStore(m.Body, m.MessageId)
				return first != m.MessageId
			})
			if len(event.Records) == 0 {
				return response, nil
			}
			payload, _ := json.Marshal(event)
			result, err := f.invoke(payload)
			if err == nil && mapping.Get("FunctionResponseTypes") != nil {
				err = json.Unmarshal(result, &response)
			}
			return response, err
		},
	}.Serve(s.ctx)
}

func number(resource infra.Resource, path ...string) int {
	n, _ := strconv.Atoi(resource.Text(path...))
	return n
}

// Invoke calls the splitter, the chunkworker or the combiner, and returns its reply.
func (s *Stack) Invoke(function string, payload []byte) ([]byte, error) {
	return s.functions[function].invoke(payload)
}

// Kill ends each process of a function that is at work, as kill -9 does, and returns how many there were.
func (s *Stack) Kill(function string) int { return s.functions[function].kill() }

// Recycle waits until no function is at work and ends their processes, so that the next starts are cold.
// It returns what they have used since the last call.
func (s *Stack) Recycle() (used Usage) {
	for _, f := range s.functions {
		used.add(f.recycle())
	}
	return used
}
