package infra

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/bmatcuk/doublestar/v4"

	"tranche/internal/job"
	"tranche/internal/secret"
	"tranche/internal/store/s3"
)

// Refuse returns every reason why a job would fail, leak or loop on AWS.
func Refuse(j *job.Job) error {
	var reasons []error
	refuse := func(why string, keys ...string) {
		if why != "" {
			reasons = append(reasons, job.Errorf(j.Line(keys...), "%s: %s", strings.Join(keys, "."), why))
		}
	}
	for _, s := range j.Connections() {
		if text, ok := s.Value.(string); ok {
			refuse(cmp.Or(leaks(s, text), unreachable(s, text)), s.Keys...)
		}
	}
	if j.Triggers.S3 != "" {
		refuse(badFileTrigger(j), "triggers", "s3")
		for _, file := range written(j) {
			refuse(cmp.Or(triggersItself(j.Triggers, file), overwritesItself(j.Triggers, file)), file.Keys...)
		}
	}
	if schedule := j.Triggers.Schedule; schedule.Cron != "" {
		refuse(badCron(schedule.Cron), "triggers", "schedule", "cron")
		if _, ok := job.FindZone(cmp.Or(schedule.Timezone, "UTC")); !ok {
			refuse("it is unknown: use a name such as UTC or Europe/Berlin", "triggers", "schedule", "timezone")
		}
	}
	a := j.AWS
	for _, s := range j.Connections() {
		if key(s) == "iam" && s.Value == true && len(a.DatabaseUsers) == 0 {
			refuse("name the user's rds-db ARN under aws.database_users, so that the functions may log in", s.Keys...)
		}
	}
	for _, check := range []struct {
		key, why string
		bad      bool
	}{
		{"notify", "give the ARN of a standard SNS topic", a.Notify != "" && (!arn.IsARN(a.Notify) || !strings.Contains(a.Notify, ":sns:") || strings.HasSuffix(a.Notify, ".fifo"))},
		{"kms_keys", "give the keys' ARNs", slices.ContainsFunc(a.KMSKeys, notARN)},
		{"database_users", "give ARNs such as arn:aws:rds-db:REGION:ACCOUNT:dbuser:db-ID/USER", slices.ContainsFunc(a.DatabaseUsers, notARN)},
		{"subnets", "give both subnets and security_groups", (len(a.Subnets) == 0) != (len(a.SecurityGroups) == 0)},
		{"memory", "give 128 to 10240 MB", a.Memory != 0 && (a.Memory < 128 || a.Memory > 10240)},
		{"timeout", "give 1s to 30m", a.Timeout != 0 && (a.Timeout < time.Second || a.Timeout > 30*time.Minute)},
		{"history_days", "give 1 or more", a.HistoryDays < 0},
	} {
		if check.bad {
			refuse(check.why, "aws", check.key)
		}
	}
	if j.Chunking.Threads > 1000 {
		refuse("Lambda takes at most 1000 from one queue", "chunking", "threads")
	}
	return errors.Join(reasons...)
}

func notARN(text string) bool { return !arn.IsARN(text) }

func key(s job.Setting) string { return s.Keys[len(s.Keys)-1] }

// isFile reports whether a setting names a file. A header may have any name.
func isFile(s job.Setting) bool {
	return (key(s) == "file" || key(s) == "results") && !isHeader(s)
}

func isHeader(s job.Setting) bool {
	return len(s.Keys) > 2 && s.Keys[len(s.Keys)-2] == "headers" && s.Keys[len(s.Keys)-3] != "targets"
}

// written lists the settings that name files which the job writes.
func written(j *job.Job) []job.Setting {
	return slices.DeleteFunc(j.Connections(), func(s job.Setting) bool { return s.Keys[0] != "targets" || !isFile(s) })
}

// fixed returns the start of a key that no wildcard or name part can change.
func fixed(key string) string { return key[:strings.IndexAny(key+"*", `*?[{\$,`)] }

func leaks(s job.Setting, text string) string {
	for _, reference := range secret.Reference.FindAllStringSubmatch(text, -1) {
		if reference[1] == "" {
			return fmt.Sprintf("%s comes from your shell, which the functions do not have: write the value out, or use ${secret:ID} if it is a credential", reference[0])
		}
	}
	const names = `password|passwd|pwd|secret|token|api[-_]?key|signature|authorization|cookie`
	const inURL = `://[^/@?]*:[^/@]*[^/@\x00][^/@]*@`
	const inParameter = `(?i)[?&;][\w-]*(` + names + `)=[^&;\x00]`
	const inXML = `(?i)<[\w:]*(` + names + `)( [^>]*)?>[^<\x00]`
	open := secret.Reference.ReplaceAllString(text, "\x00")
	credential := s.Secret || isHeader(s) && regexp.MustCompile(`(?i)(`+names+`|-key)$`).MatchString(key(s))
	if credential && open == text || key(s) != "query" && regexp.MustCompile(inURL+"|"+inParameter+"|"+inXML).MatchString(open) {
		return "a credential is written in the job, which is stored on AWS: put it in Secrets Manager, and use ${secret:ID}"
	}
	return ""
}

func unreachable(s job.Setting, text string) string {
	bucket, _, onS3 := s3.Split(text)
	switch {
	case isHeader(s):
	case isFile(s) && (!onS3 || bucket == "" || fixed(bucket) != bucket):
		return fmt.Sprintf("the functions cannot reach %s: use an s3:// URL, with the bucket's name written out", text)
	case key(s) == "database" && !strings.HasPrefix(text, "${") && (strings.HasPrefix(text, "sqlite") || !strings.Contains(text, "://")):
		return "the functions cannot reach a database in a local file: use a server, or run the job locally"
	case key(s) == "sqs" && !queueURL.MatchString(text):
		return "write the queue's URL out, so that the functions can be allowed to send to it"
	}
	return ""
}

// queueURL has the groups region, if it names one, account and name.
var queueURL = regexp.MustCompile(`^https?://(?:sqs\.([a-z0-9-]+)\.)?[^/$]+/(\d+)/([\w.-]+)$`)

func badFileTrigger(j *job.Job) string {
	switch bucket, pattern := j.Triggers.Watched(); {
	case !strings.HasPrefix(j.Triggers.S3, "s3://") || bucket == "" || fixed(bucket) != bucket || strings.Contains(pattern, "${"):
		return "give a URL such as s3://drop/orders/*.csv"
	case !doublestar.ValidatePattern(pattern):
		return "it is no valid pattern: look for an unclosed [ or {"
	case j.Source.File == nil:
		return "an arriving object becomes the source, so the source must be a file"
	}
	return ""
}

func triggersItself(triggers job.Triggers, file job.Setting) string {
	watchedBucket, pattern := triggers.Watched()
	bucket, key, _ := s3.Split(file.Value.(string))
	watched, start := fixed(pattern), fixed(key)
	if bucket == watchedBucket && (strings.HasPrefix(start, watched) || start != key && strings.HasPrefix(watched, start)) {
		return fmt.Sprintf("it may lie under the trigger's s3://%s/%s, so that each run would start another: write to another folder or bucket", bucket, watched)
	}
	return ""
}

func overwritesItself(triggers job.Triggers, file job.Setting) string {
	_, pattern := triggers.Watched()
	folder, _ := path.Split(pattern)
	switch name := file.Value.(string); {
	case strings.Contains(name, "{run}") || strings.Contains(name, "{vars."):
	case !strings.Contains(name, "{file}"):
		return "each arriving file would overwrite the output of the last: put {file} or {run} in the name"
	case strings.ContainsAny(folder, "*?[{") || strings.Contains(pattern, "**"):
		return "files of one name in different folders would overwrite each other's output: put {run} in the name, or watch one folder"
	}
	return ""
}

func badCron(cron string) string {
	fields := strings.Fields(strings.ToUpper(cron))
	if len(fields) != 6 {
		return `EventBridge takes six fields: minute, hour, day of the month, month, day of the week (SUN is 1) and year, such as "0 4 * * ? *" or "0 4 ? * MON-FRI *"`
	}
	if (fields[2] == "?") == (fields[4] == "?") {
		return "exactly one of the day of the month and the day of the week must be ?"
	}
	for i, field := range []struct{ name, value, special string }{
		{"minute", `[0-5]?\d`, `\*`},
		{"hour", `[01]?\d|2[0-3]`, `\*`},
		{"day of the month", `0?[1-9]|[12]\d|3[01]`, `\?|LW?|L-\d\d?|\d\d?W`},
		{"month", `0?[1-9]|1[0-2]|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC`, `\*`},
		{"day of the week (SUN is 1)", `[1-7]|SUN|MON|TUE|WED|THU|FRI|SAT`, `\?|\w{0,3}L|\w{1,3}#[1-5]`},
		{"year", `19[7-9]\d|2[01]\d\d`, `\*`},
	} {
		item := fmt.Sprintf(`(\*|(%s)(-(%[1]s))?)(/\d+)?`, field.value)
		if !regexp.MustCompile(fmt.Sprintf(`^(%s|%s(,%[2]s)*)$`, field.special, item)).MatchString(fields[i]) {
			return fmt.Sprintf("%s is no %s", fields[i], field.name)
		}
	}
	return ""
}
