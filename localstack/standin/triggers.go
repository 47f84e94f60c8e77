package standin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
)

// serveS3 keeps each bucket's EventBridge setting to itself, since kumo would post the events to a fixed port.
func (a *Account) serveS3(w http.ResponseWriter, r *http.Request) {
	bucket, key, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	query := r.URL.Query()
	a.mu.Lock()
	watched := a.watched[bucket]
	a.mu.Unlock()
	r.Header.Del("X-Amz-Expected-Bucket-Owner")
	switch creates := r.Method == http.MethodPut && !query.Has("uploadId") && !query.Has("tagging") || r.Method == http.MethodPost && query.Has("uploadId"); {
	case query.Has("notification") && r.Method == http.MethodPut:
		a.watch(bucket, bytes.Contains(peek(r), []byte("<EventBridgeConfiguration")))
	case query.Has("notification") && watched:
		fmt.Fprint(w, "<NotificationConfiguration><EventBridgeConfiguration/></NotificationConfiguration>")
	case creates && watched && key != "":
		a.services.ServeHTTP(onSuccess{w, func() { a.announce(bucket, key) }}, r)
	case r.Method == http.MethodHead && key == "": // A bucket is in whichever region asks.
		a.services.ServeHTTP(onSuccess{w, func() { w.Header().Del("X-Amz-Bucket-Region") }}, r)
	case r.Method == http.MethodHead && query.Has("versionId"): // kumo finds a version only for a GET.
		get := r.Clone(r.Context())
		get.Method = http.MethodGet
		a.services.ServeHTTP(w, get)
	default:
		a.services.ServeHTTP(w, r)
	}
}

func (a *Account) watch(bucket string, on bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.watched[bucket] = on
}

// onSuccess calls do before it sends the status 200.
type onSuccess struct {
	http.ResponseWriter
	do func()
}

func (w onSuccess) WriteHeader(status int) {
	if status == http.StatusOK {
		w.do()
	}
	w.ResponseWriter.WriteHeader(status)
}

// announce sends a new object's event to each stack whose rule matches it.
func (a *Account) announce(bucket, key string) {
	object, err := a.Store(bucket).Stat(context.Background(), key)
	if err != nil {
		return
	}
	event, _ := json.Marshal(map[string]any{
		"source": "aws.s3", "detail-type": "Object Created", "time": time.Now().UTC().Format(time.RFC3339), "resources": []string{"arn:aws:s3:::" + bucket},
		"detail": map[string]any{
			"bucket": map[string]any{"name": bucket},
			"object": map[string]any{"key": key, "size": object.Size, "etag": object.Tag, "sequencer": fmt.Sprintf("%X", time.Now().UnixNano())},
		},
	})
	for _, s := range a.allStacks() {
		for _, rule := range s.ofType("AWS::Events::Rule") {
			if matches(rule.Get("EventPattern", "detail", "bucket", "name"), bucket) && matches(rule.Get("EventPattern", "detail", "object", "key"), key) {
				go func() { _ = s.trigger(event) }() // A failure goes to the queue of failed triggers.
			}
		}
	}
}

// matches applies one field of an event pattern: a list of values, prefixes and tests for presence.
func matches(field any, value string) bool {
	choices, _ := field.([]any)
	for _, choice := range choices {
		test, _ := choice.(map[string]any)
		if prefix, ok := test["prefix"].(string); choice == value || test["exists"] == "true" || ok && strings.HasPrefix(value, prefix) {
			return true
		}
	}
	return false
}

// Fire sends what the stack's schedule would send at a time. No schedule fires by itself.
func (s *Stack) Fire(at time.Time) error {
	for name, schedule := range s.ofType("AWS::Scheduler::Schedule") {
		return s.trigger([]byte(strings.NewReplacer(
			"<aws.scheduler.schedule-arn>", s.ARN("scheduler", "schedule/default/"+name), "<aws.scheduler.scheduled-time>", at.UTC().Format(time.RFC3339),
		).Replace(schedule.Text("Target", "Input"))))
	}
	return errors.New("the job has no schedule")
}

// trigger invokes the splitter as Lambda does for an event: three tries, though a second apart, and then the queue of failures.
func (s *Stack) trigger(event []byte) (err error) {
	for try := range 3 {
		time.Sleep(time.Duration(min(try, 1)) * time.Second)
		now := s.account.stack(s.Name)
		if now == nil {
			return errors.New("the stack is gone")
		}
		if _, err = now.Invoke("splitter", event); err == nil {
			return nil
		}
	}
	for _, config := range s.ofType("AWS::Lambda::EventInvokeConfig") {
		url := s.actual(config.Text("DestinationConfig", "OnFailure", "Destination"))
		_, _ = s.sqs().SendMessage(context.Background(), &sqs.SendMessageInput{QueueUrl: &url, MessageBody: new(string(event))})
	}
	return err
}
