package infra

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"tranche/internal/app"
	"tranche/internal/job"
	"tranche/internal/secret"
	"tranche/internal/store/s3"
)

// ParametersFor returns the template's parameters that follow from a job.
func (s Stack) ParametersFor(j *job.Job, text []byte, threads int) Parameters {
	p := Parameters{
		"JobName": j.Name, "JobKey": app.JobKey(j, text), "Threads": strconv.Itoa(threads), "NotifyTopic": j.AWS.Notify,
		"Subnets": list(j.AWS.Subnets), "SecurityGroups": list(j.AWS.SecurityGroups),
		"Keys": list(j.AWS.KMSKeys), "DatabaseUsers": list(j.AWS.DatabaseUsers),
	}
	if j.AWS.Memory > 0 {
		p["Memory"] = strconv.Itoa(j.AWS.Memory)
	}
	if j.AWS.HistoryDays > 0 {
		p["HistoryDays"] = strconv.Itoa(j.AWS.HistoryDays)
	}
	timeout := workerTimeout(j)
	p.SetTimeouts(timeout, max(timeout, 15*time.Minute), 10*time.Second)
	if schedule := j.Triggers.Schedule; schedule.Cron != "" {
		p["Schedule"] = "cron(" + strings.Join(strings.Fields(strings.ToUpper(schedule.Cron)), " ") + ")"
		zone, _ := job.FindZone(cmp.Or(schedule.Timezone, j.Timezone, "UTC"))
		p["ScheduleTimezone"] = zone.String()
	}
	grants := s.grants(j)
	if j.Triggers.S3 != "" {
		bucket, pattern := j.Triggers.Watched()
		// It stops at the first character that an event might encode.
		p["TriggerBucket"], p["TriggerPrefix"] = bucket, regexp.MustCompile(`^[\w./-]*`).FindString(pattern)
		grants["Sources"] = append(grants["Sources"], s.objects(bucket, pattern)...)
	}
	for name, arns := range grants {
		p[name] = list(arns)
	}
	return p
}

// SetTimeouts sets the chunkworker's timeout and that of the other two. Messages stay hidden for a margin longer.
func (p Parameters) SetTimeouts(worker, others, margin time.Duration) {
	seconds := func(d time.Duration) string { return fmt.Sprint(math.Ceil(d.Seconds())) }
	p["WorkerTimeout"], p["WorkerVisibility"] = seconds(worker), seconds(worker+margin)
	p["StepTimeout"], p["StepVisibility"] = seconds(others), seconds(others+margin)
}

// workerTimeout is short, since a crash stalls a lane for as long, but fits the job's longest call twice.
func workerTimeout(j *job.Job) time.Duration {
	timeout := 2 * time.Minute
	if j.Chunking.Off || j.Chunking.Size > 1_000_000 {
		timeout = 15 * time.Minute
	}
	for _, s := range j.Connections() {
		if call, ok := s.Value.(time.Duration); ok && key(s) == "timeout" {
			timeout = max(timeout, 2*call+30*time.Second)
		}
	}
	return cmp.Or(j.AWS.Timeout, min(timeout, 15*time.Minute))
}

func list(items []string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(items))), ",")
}

// grants returns the ARNs of all that the job names, by the parameter that takes them.
func (s Stack) grants(j *job.Job) map[string][]string {
	grants := map[string][]string{}
	grant := func(parameter string, arns ...string) { grants[parameter] = append(grants[parameter], arns...) }
	for _, setting := range j.Connections() {
		text, _ := setting.Value.(string)
		for _, reference := range secret.Reference.FindAllStringSubmatch(text, -1) {
			id, _, _ := strings.Cut(reference[2], "#")
			if arn.IsARN(id) {
				grant("Secrets", id, id+"-??????") // with or without the suffix that AWS adds
			} else {
				grant("Secrets", s.ARN("secretsmanager", "secret:"+id+"-??????"))
			}
		}
		switch bucket, name, _ := s3.Split(text); {
		case unreachable(setting, text) != "":
		case isFile(setting) && setting.Keys[0] == "source":
			grant("Sources", s.objects(bucket, name)...)
		case isFile(setting):
			// A sequence number or the mark of a retry goes before the extension.
			folder := strings.LastIndex(name, "/") + 1
			stem, _, _ := strings.Cut(name[folder:], ".")
			grant("Targets", s.objects(bucket, name[:folder]+stem)...)
		case key(setting) == "sqs" && !isHeader(setting):
			queue := queueURL.FindStringSubmatch(text)
			grant("TargetQueues", Stack{Partition: s.Partition, Region: cmp.Or(queue[1], s.Region), Account: queue[2]}.ARN("sqs", queue[3]))
		}
	}
	return grants
}

// objects returns the ARNs of a bucket and of the keys that start as a pattern does.
func (s Stack) objects(bucket, pattern string) []string {
	name := "arn:" + s.Partition + ":s3:::" + bucket
	return []string{name, name + "/" + fixed(pattern) + "*"}
}
