package functions

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/sns"

	"tranche/internal/cloud"
	"tranche/internal/run"
)

// emit prints one line in CloudWatch's embedded metric format. The job is the only dimension, since each is billed.
func (f *Function) emit(job string, metrics map[string]int64, line map[string]any) {
	var names []map[string]string
	for _, name := range slices.Sorted(maps.Keys(metrics)) {
		names, line[name] = append(names, map[string]string{"Name": name}), metrics[name]
	}
	line["Job"], line["_aws"] = job, map[string]any{
		"Timestamp":         time.Now().UnixMilli(),
		"CloudWatchMetrics": []any{map[string]any{"Namespace": "Tranche", "Dimensions": [][]string{{"Job"}}, "Metrics": names}},
	}
	_ = json.NewEncoder(f.log).Encode(line)
}

func (f *Function) logChunk(r run.Record, entry *run.LogEntry) {
	metrics := map[string]int64{"Records": entry.Span.Len(), "ChunkMilliseconds": entry.Took.Milliseconds(), "Retries": int64(entry.Retries)}
	f.emit(r.Name, metrics, map[string]any{"event": "chunk", "run": r.ID, "entry": entry})
}

// reportEnd logs how a run has ended, and tells the topic if it has failed or has rejects.
func (f *Function) reportEnd(ctx context.Context, report run.Report) error {
	metrics := map[string]int64{"RunsFailed": 0, "RunsSucceeded": 0, "Rejects": report.Rejects}
	switch report.State {
	case run.Failed:
		metrics["RunsFailed"] = 1
	case run.Succeeded:
		metrics["RunsSucceeded"] = 1
	}
	f.emit(report.Job, metrics, map[string]any{"event": "end", "run": report.Run, "state": report.State, "error": report.Error, "read": report.Read})
	if f.topic == "" || report.State == run.Cancelled || report.State == run.Succeeded && report.Rejects == 0 {
		return nil
	}
	cfg := f.Config
	if topic, err := arn.Parse(f.topic); err == nil {
		cfg.Region = topic.Region
	}
	subject, message := notice(report)
	_, err := sns.NewFromConfig(cfg).Publish(ctx, &sns.PublishInput{TopicArn: &f.topic, Subject: &subject, Message: &message})
	if err = cloud.Classify(err); err == nil || run.IsTransient(err) {
		return err
	}
	slog.Error("aws.notify cannot be told of the run", "run", report.Run, "error", err)
	return nil
}

func notice(report run.Report) (subject, message string) {
	outcome, verb := "failed", "status"
	if report.State == run.Succeeded {
		outcome, verb = "succeeded with rejects", "rejects"
	}
	var text strings.Builder
	fmt.Fprintf(&text, "Run %s of %s %s. It read %d records.\n", report.Run, report.Job, outcome, report.Read)
	if report.Error != "" {
		fmt.Fprintf(&text, "\n%.4000s\n\n", report.Error)
	}
	for _, name := range report.TargetOrder {
		t := report.Targets[name]
		written := "written"
		if t.Staged {
			written = "staged and not published"
		}
		fmt.Fprintf(&text, "%s: %d %s, %d filtered, %d rejected, %d in doubt, %d pending\n", name, t.Written, written, t.Filtered, t.Rejected, t.InDoubt, t.Pending)
	}
	fmt.Fprintf(&text, "\nSee: tranche %s --aws %s.yaml %s\n", verb, report.Job, report.Run)
	// A subject is up to 100 ASCII characters.
	return fmt.Sprintf("Tranche: %.60s %s", strings.Trim(fmt.Sprintf("%+q", report.Job), `"`), outcome), text.String()
}
