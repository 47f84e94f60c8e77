package main

import (
	"crypto/md5"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"tranche/internal/cloud"
	"tranche/internal/run"
	"tranche/localstack/standin"
)

const watchJob = `
source: {file: s3://BUCKET/in/sample.csv}
triggers: {s3: "s3://BUCKET/in/*.csv"}
targets: {out: {file: "s3://BUCKET/out/{file}.jsonl"}}
`

func TestEachArrivingFileIsLoaded(t *testing.T) {
	s := newSite(t, standin.Options{})
	s.deploy(watchJob)
	for _, other := range []string{"in/notes.txt", "in/old/a.csv", "in/.hidden.csv", "inbox/a.csv"} {
		s.put(other, "name\nother\n")
	}
	names := []string{"März + April 注文", "a+b", "a b", "a%2Bb", "100%", "[1] {x}*", "${HOME}", "a&b=c#d"}
	for _, name := range names {
		s.put("in/"+name+".csv", "name\n"+name+"\n")
	}
	for _, r := range s.ended(len(names)) {
		if r.State != run.Succeeded {
			t.Errorf("the run of %s %s: %s", r.Source, r.State, r.Error)
		}
	}
	for _, name := range names {
		if got := s.get("out/" + name + ".jsonl"); got != `{"name":"`+name+`"}`+"\n" {
			t.Errorf("%s became %q", name, got)
		}
	}
}

func TestAScheduleStartsOneRunForEachTime(t *testing.T) {
	s := newSite(t, standin.Options{})
	s.deploy(copyJob + "triggers: {schedule: {cron: '0 4 * * ? *'}}\n")
	for day := range 2 {
		s.put("in.csv", numbers(3+day))
		for range 2 {
			s.must(s.stack.Fire(time.Date(2030, 1, 1+day, 4, 0, 0, 0, time.UTC)))
			s.ended(1 + day)
		}
		if got := s.get("out.csv"); got != numbers(3+day) {
			t.Errorf("day %d gives %q", day, got)
		}
	}
}

func notification(key, content, more string) string {
	return fmt.Sprintf(`{"Records": [{"eventSource": "aws:s3", "eventName": "ObjectCreated:Put",
		"s3": {"bucket": {"name": "BUCKET"}, "object": {"key": %q, "eTag": "%x" %s}}}]}`, key, md5.Sum([]byte(content)), more)
}

func objectCreated(key, content string) string {
	return fmt.Sprintf(`{"source": "aws.s3", "detail-type": "Object Created", "time": "2030-01-01T00:00:00Z", "resources": ["arn:aws:s3:::BUCKET"],
		"detail": {"bucket": {"name": "BUCKET"}, "object": {"key": %q, "etag": "%x", "sequencer": "01"}}}`, key, md5.Sum([]byte(content)))
}

func TestEachKindOfEventStartsOneRunHoweverOftenItComes(t *testing.T) {
	s := newSite(t, standin.Options{})
	files := map[string]string{"in.csv": numbers(1), "in/day=1/a b+c.csv": numbers(2), "x+y.csv": numbers(3), "x y.csv": numbers(4), "ü +.csv": numbers(5)}
	for key, content := range files {
		s.put(key, content)
	}
	s.deploy("variables: {limit: 0, on: false, tag: ''}\n" +
		"source: {file: 's3://BUCKET/*n.csv'}\ntargets: {out: {file: 's3://BUCKET/out/{run}.csv'}}\n")
	cases := []struct{ event, loads string }{
		{notification("in/day%3D1/a+b%2Bc.csv", numbers(2), ""), "in/day=1/a b+c.csv"},
		{objectCreated("x+y.csv", numbers(3)), "x+y.csv"},
		{objectCreated("x+y.csv", numbers(4)), "x y.csv"},
		{objectCreated("%C3%BC%20+.csv", numbers(5)), "ü +.csv"},
		{`{"detail-type": "Scheduled Event", "source": "aws.events", "time": "2030-01-01T04:00:00Z", "resources": ["arn:aws:events:::rule/a"], "detail": {}}`, "in.csv"},
		{`{"schedule": "arn:aws:scheduler:::schedule/default/a", "time": "2030-01-01T04:00:00Z"}`, "in.csv"},
		{`{"id": "mine", "source": "s3://BUCKET/x y.csv", "set": {"limit": 5, "on": true, "tag": "a"}, "chunk_size": 1, "threads": 2}`, "x y.csv"},
	}
	var ids []run.ID
	for _, c := range cases {
		ids = append(ids, s.invoke(c.event)...)
	}
	records := s.ended(len(cases))
	for i, c := range cases {
		if again := s.invoke(c.event); !slices.Equal(again, ids[i:i+1]) {
			t.Errorf("%s started %s, and then %s", c.event, ids[i], again)
		}
		if got := s.get("out/" + string(ids[i]) + ".csv"); got != files[c.loads] {
			t.Errorf("%s loaded %q", c.event, got)
		}
	}
	if call := records[len(cases)-1]; call.Threads != 2 || call.ChunkSize != 1 || fmt.Sprint(call.Set) != "map[limit:5 on:true tag:a]" {
		t.Errorf("the call started %+v", call)
	}
	for _, event := range []string{`{"Service": "Amazon S3", "Event": "s3:TestEvent"}`, strings.Replace(notification("in.csv", "", ""), "Created:Put", "Removed:Delete", 1)} {
		if runs := s.invoke(event); len(runs) > 0 {
			t.Errorf("%s started a run", event)
		}
	}
	for event, want := range map[string]string{
		`{"sorce": "x"}`: "a call takes id, source", `{"source": "in.csv"}`: "give an s3:// URL", `{"set": {"limt": 1}}`: "limt", `{"threads": 11}`: "allows 10 threads",
		`{"detail-type": "Object Deleted"}`: "starts no run", `{"Records": [{"EventSource": "aws:sns"}]}`: "starts no run", `[1]`: "no known kind",
	} {
		if _, err := s.stack.Invoke("splitter", []byte(event)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", event, err, want)
		}
	}
	s.ended(len(cases))
}

func TestALateEventNeverPutsOldDataOverNew(t *testing.T) {
	s := newSite(t, standin.Options{})
	s.deploy(copyJob)
	s.put("in.csv", numbers(2))
	s.invoke(notification("in.csv", numbers(1), ""))
	s.contains(s.ended(1)[0].Error, "another upload has replaced it")

	client := cloud.S3(s.account.Config())
	_, err := client.PutBucketVersioning(t.Context(), &s3.PutBucketVersioningInput{Bucket: &s.bucket, VersioningConfiguration: &types.VersioningConfiguration{Status: "Enabled"}})
	s.must(err)
	var events []string
	for _, content := range []string{numbers(3), numbers(4)} {
		out, err := client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: &s.bucket, Key: new("in.csv"), Body: strings.NewReader(content)})
		s.must(err)
		events = append(events, notification("in.csv", content, fmt.Sprintf(`, "versionId": %q`, *out.VersionId)))
	}
	s.invoke(events[1])
	s.ended(2)
	s.invoke(events[0])
	s.ended(3)
	if late := s.report(0, "status"); late.Read != 3 || s.get("out.csv") != numbers(4) {
		t.Errorf("the late run read %d records, and the output is %q", late.Read, s.get("out.csv"))
	}
}

func TestAnEventThatStartsNoRunIsKept(t *testing.T) {
	s := newSite(t, standin.Options{})
	s.deploy(watchJob)
	s.must(s.account.Store(s.stack.Bucket()).Delete(t.Context(), s.stack.Outputs["Job"]))
	s.put("in/a.csv", numbers(1))
	client := sqs.NewFromConfig(s.account.Config())
	queue, err := client.GetQueueUrl(t.Context(), &sqs.GetQueueUrlInput{QueueName: new(s.account.ID + "-tranche-orders-failed-triggers")})
	s.must(err)
	s.until("the event is in the queue of failures", func() bool {
		out, err := client.ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: queue.QueueUrl})
		s.must(err)
		return len(out.Messages) > 0 && strings.Contains(*out.Messages[0].Body, "in/a.csv")
	})
}
