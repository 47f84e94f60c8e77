package infra

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"tranche/internal/cloud"
	"tranche/internal/cloud/cloudtest"
	"tranche/internal/testkit"
)

// pythonList is how moto spells a parameter that AWS gives as a,b.
var pythonList = regexp.MustCompile(`<ParameterValue>\[.*?\]<`)

// serveAsAWS mends moto's replies: it forgets a bucket's EventBridge setting, and spells lists its own way.
func serveAsAWS(w http.ResponseWriter, r *http.Request, moto http.Handler, watched *atomic.Bool) {
	const setting, end = "<EventBridgeConfiguration", "</NotificationConfiguration>"
	if r.Method == http.MethodPut && r.URL.Query().Has("notification") {
		body, _ := io.ReadAll(r.Body)
		watched.Store(bytes.Contains(body, []byte(setting)))
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
	reply := httptest.NewRecorder()
	moto.ServeHTTP(reply, r)
	text := pythonList.ReplaceAllStringFunc(reply.Body.String(), strings.NewReplacer("[", "", "]", "", "'", "", "&#39;", "", " ", "").Replace)
	if watched.Load() && !strings.Contains(text, setting) {
		text = strings.Replace(text, end, setting+"/>"+end, 1)
	}
	maps.Copy(w.Header(), reply.Header())
	w.Header().Del("Content-Length")
	w.WriteHeader(reply.Code)
	fmt.Fprint(w, text)
}

func TestDeployUpdateAndDestroyOnMoto(t *testing.T) {
	var writes, quota atomic.Int32
	var watched atomic.Bool
	quota.Store(1000)
	server := cloudtest.Moto(t).Behind(t, func(w http.ResponseWriter, r *http.Request, moto http.Handler) {
		if strings.Contains(r.URL.Path, "/account-settings") { // which moto lacks
			fmt.Fprintf(w, `{"AccountLimit": {"UnreservedConcurrentExecutions": %d}}`, quota.Load())
			return
		}
		if r.Method == http.MethodPut {
			writes.Add(1)
		}
		serveAsAWS(w, r, moto, &watched)
	}).Use(t)
	ctx, client, drop := t.Context(), cloud.S3(server.Config()), server.Bucket(t)
	must := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	theirs := types.QueueConfiguration{Id: new("theirs"), QueueArn: new("arn:aws:sqs:us-east-1:123456789012:theirs"), Events: []types.Event{"s3:ObjectRemoved:*"}}
	must(sqs.NewFromConfig(server.Config()).CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: theirs.Id}))
	must(client.PutBucketNotificationConfiguration(ctx, &s3.PutBucketNotificationConfigurationInput{
		Bucket: &drop, NotificationConfiguration: &types.NotificationConfiguration{QueueConfigurations: []types.QueueConfiguration{theirs}},
	}))

	zip := string(zipBootstrap([]byte("program")))
	functions := testkit.WriteFiles(t, map[string]string{"splitter.zip": zip, "chunkworker.zip": zip, "combiner.zip": zip})
	text := fmt.Sprintf("source: {file: 's3://%s/in/*.csv'}\ntriggers: {s3: 's3://%[1]s/in/*.csv'}\ntargets: {out: {file: 's3://%[1]s/out/{file}.csv'}}\n", drop)
	var log strings.Builder
	plan := func(text string, threads int, want ...string) *Plan {
		t.Helper()
		text += fmt.Sprintf("chunking: {threads: %d}\n", threads)
		before := writes.Load()
		p, err := Prepare(ctx, parse(t, text), []byte(text), Options{Functions: functions, Log: &log})
		must(nil, err)
		changes := strings.Join(p.Changes, "\n")
		for _, line := range want {
			if !strings.Contains(changes, line) {
				t.Fatalf("the plan lacks %q:\n%s", line, changes)
			}
		}
		if len(want) == 0 && changes != "" || writes.Load() != before {
			t.Fatalf("planning made %d writes, and found:\n%s", writes.Load()-before, changes)
		}
		return p
	}

	if _, err := Prepare(ctx, parse(t, text+"aws: {account: '111122223333'}"), nil, Options{}); err == nil || !strings.Contains(err.Error(), "line 4: the job belongs in account 111122223333") {
		t.Fatalf("the wrong account gives %v", err)
	}
	first := plan(text, 4, "+ StateBucket", "+ Chunkworker ", "+ FileTrigger ", "Reserve: true", "to EventBridge")
	s := first.Stack
	if _, err := s.Deployment(ctx); err == nil || !strings.Contains(err.Error(), "there is no stack") {
		t.Fatalf("planning made a stack: %v", err)
	}
	must(nil, first.Apply(ctx))
	outputs, err := s.Deployment(ctx)
	if err != nil || outputs.Threads != 4 || !strings.HasSuffix(outputs.Queues["work"], "tranche-orders-work.fifo") {
		t.Fatalf("the outputs are %v, %v", outputs, err)
	}
	firstJob := &s3.HeadObjectInput{Bucket: &outputs.Bucket, Key: &outputs.Job}
	must(client.HeadObject(ctx, firstJob))
	events, err := client.GetBucketNotificationConfiguration(ctx, &s3.GetBucketNotificationConfigurationInput{Bucket: &drop})
	if err != nil || events.EventBridgeConfiguration == nil || len(events.QueueConfigurations) != 1 || *events.QueueConfigurations[0].QueueArn != *theirs.QueueArn {
		t.Fatalf("the bucket's notifications are %+v, %v", events, err)
	}

	must(nil, plan(text, 4).Apply(ctx))

	quota.Store(110)
	text += "errors: {max_rejects: 5}\n"
	must(nil, plan(text, 20, `Threads: "4" -> "20"`, `Reserve: "true" -> "false"`, "~ WorkMapping (AWS::Lambda::EventSourceMapping): ScalingConfig").Apply(ctx))
	if !strings.Contains(log.String(), "room to reserve 14 functions, not 20") {
		t.Errorf("the quota is not explained:\n%s", &log)
	}
	plan(text, 20)

	must(s.Destroy(ctx))
	if outputs, err := s.Deployment(ctx); outputs.Job != "" || err != nil {
		t.Fatalf("the stack is still there: %v, %v", outputs, err)
	}
	must(client.HeadObject(ctx, firstJob))
	rule := types.LifecycleRule{ID: new("history"), Status: "Enabled", Filter: &types.LifecycleRuleFilter{Prefix: new("runs/")}, Expiration: &types.LifecycleExpiration{Days: new(int32(365))}}
	must(client.PutBucketLifecycleConfiguration(ctx, &s3.PutBucketLifecycleConfigurationInput{ // which moto does not take from the template
		Bucket: &outputs.Bucket, LifecycleConfiguration: &types.BucketLifecycleConfiguration{Rules: []types.LifecycleRule{rule}},
	}))
	must(nil, plan(text+"aws: {history_days: 900}\n", 4, "CreateStateBucket: false").Apply(ctx))
	if kept, err := client.GetBucketLifecycleConfiguration(ctx, &s3.GetBucketLifecycleConfigurationInput{Bucket: &outputs.Bucket}); err != nil || *kept.Rules[0].Expiration.Days != 900 {
		t.Errorf("a bucket that is taken over has the rules %+v, %v", kept, err)
	}
	must(s.Destroy(ctx))
	must(nil, s.DeleteHistory(ctx))
	if kept, err := s.hasBucket(ctx, s.Bucket()); kept || err != nil {
		t.Fatalf("the history is still there: %v", err)
	}
}
