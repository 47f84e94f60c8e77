package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"tranche/internal/cloud/cloudtest"
	"tranche/localstack/standin"
)

// metrics adds up the log's embedded metrics as CloudWatch would, and counts its lines by event.
func (s *site) metrics() map[string]float64 {
	sums := map[string]float64{}
	for text := range strings.Lines(s.log.String()) {
		var values map[string]any
		var line struct {
			AWS struct {
				Timestamp         int64
				CloudWatchMetrics []struct {
					Namespace  string
					Dimensions [][]string
					Metrics    []struct{ Name string }
				}
			} `json:"_aws"`
		}
		s.must(json.Unmarshal([]byte(text), &values))
		s.must(json.Unmarshal([]byte(text), &line))
		sums[fmt.Sprint(values["event"], " lines")]++
		for _, set := range line.AWS.CloudWatchMetrics {
			if set.Namespace != "Tranche" || fmt.Sprint(set.Dimensions) != "[[Job]]" || values["Job"] != "orders" || line.AWS.Timestamp < 1e12 {
				s.Errorf("no alarm would find the metrics of %s", text)
			}
			for _, metric := range set.Metrics {
				sums[metric.Name] += values[metric.Name].(float64)
			}
		}
	}
	return sums
}

// topic creates a topic, and returns its ARN and a function that waits for its next message.
func (s *site) topic() (arn string, next func() string) {
	ctx, topics, queues := s.Context(), sns.NewFromConfig(s.account.Config()), sqs.NewFromConfig(s.account.Config())
	topic, err := topics.CreateTopic(ctx, &sns.CreateTopicInput{Name: &s.bucket})
	s.must(err)
	queue, err := queues.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: &s.bucket, Attributes: map[string]string{"VisibilityTimeout": "900"}})
	s.must(err)
	_, err = topics.Subscribe(ctx, &sns.SubscribeInput{TopicArn: topic.TopicArn, Protocol: new("sqs"), Endpoint: new("arn:aws:sqs:us-east-1:000000000000:" + s.bucket)})
	s.must(err)
	return *topic.TopicArn, func() (message string) {
		s.until("the topic has a message", func() bool {
			out, err := queues.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{QueueUrl: queue.QueueUrl})
			if s.must(err); len(out.Messages) > 0 {
				message = *out.Messages[0].Body
			}
			return message != ""
		})
		return message
	}
}

func TestRunsAreLoggedMeasuredPricedAndNotified(t *testing.T) {
	s := newSite(t, standin.Options{})
	topic, next := s.topic()
	s.deploy("source: {file: s3://BUCKET/in.csv, types: {n: int}}\ntargets: {out: {file: s3://BUCKET/out.csv}}\n" +
		"chunking: {size: 2}\nerrors: {max_rejects: 1}\naws: {notify: '" + topic + "'}\n")
	s.put("in.csv", numbers(5))
	if cost := s.report(0, "run").Cost; cost == nil || cost.Dollars <= 0 || cost.Dollars > 0.01 || cost.Invocations < 3 {
		t.Errorf("the run cost %+v", cost)
	}
	s.contains(s.tranche(0, "status", "--aws", "orders.yaml"), "$")

	s.put("in.csv", numbers(2)+"x\n")
	s.report(0, "run")
	s.contains(next(), "Tranche: orders succeeded with rejects", "2 written, 0 filtered, 1 rejected", "tranche rejects --aws")

	s.put("in.csv", "n\nx\ny\n")
	failed := s.report(1, "run")
	s.contains(next(), "Tranche: orders failed", string(failed.Run), "too many rejects")

	s.until("each end is logged", func() bool { return s.metrics()["end lines"] == 3 })
	got := s.metrics()
	for name, want := range map[string]float64{"chunk lines": 6, "Records": 10, "Rejects": 3, "RunsSucceeded": 2, s.stack.Resources["FailedRunAlarm"].Text("MetricName"): 1} {
		if got[name] != want {
			t.Errorf("%s is %v, want %v", name, got[name], want)
		}
	}
}

func TestASecretReachesItsServiceAndNothingElse(t *testing.T) {
	const token = "hunter2-0123456789"
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if header := r.Header.Get("Authorization"); header != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
		} else if strings.Contains(string(readBody(r)), `"2"`) {
			http.Error(w, "refused for "+header, http.StatusUnprocessableEntity)
		}
	}))
	t.Cleanup(service.Close)
	s, name := newSite(t, standin.Options{}), cloudtest.Name()
	s.put("in.csv", numbers(2))
	s.deploy(fmt.Sprintf("source: {file: s3://BUCKET/in.csv}\ntargets: {api: {rest: '%s', batch: 1, auth: {bearer: '${secret:%s#token}'}}}\n", service.URL, name))
	s.contains(s.report(1, "run").Error, name, "no such secret")

	_, err := secretsmanager.NewFromConfig(s.account.Config()).CreateSecret(t.Context(), &secretsmanager.CreateSecretInput{Name: &name, SecretString: new(`{"token": "` + token + `"}`)})
	s.must(err)
	if report := s.report(1, "resume"); report.Targets["api"].Written != 1 || !strings.Contains(report.Error, "refused for") {
		t.Errorf("the report is %+v", report)
	}
	s.stack.Recycle()
	texts := []string{s.log.String(), s.tranche(0, "rejects", "--aws", "orders.yaml")}
	objects, err := s.account.Store(s.stack.Bucket()).List(t.Context(), "", true)
	s.must(err)
	for _, object := range objects {
		data, err := s.account.Get(t.Context(), "s3://"+s.stack.Bucket()+"/"+object.Key)
		s.must(err)
		texts = append(texts, string(data))
	}
	if i := slices.IndexFunc(texts, func(text string) bool { return strings.Contains(text, token) }); i >= 0 {
		t.Errorf("the secret is in:\n%s", texts[i])
	}
}
