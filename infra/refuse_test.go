package infra

import (
	"errors"
	"strings"
	"testing"

	"tranche/internal/job"
)

func parse(t *testing.T, text string) *job.Job {
	t.Helper()
	j, err := job.Parse([]byte(text), "orders.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return j
}

func TestRefusesWhatWouldFailLeakOrLoop(t *testing.T) {
	const watch = "triggers: {s3: 's3://drop/in/*.csv'}"
	const out = `file: "s3://lake/{file}.csv"`
	cron := func(text string) string { return "triggers: {schedule: {cron: '" + text + "'}}" }
	for _, c := range []struct{ source, target, rest, want string }{
		{"file: in.csv", out, "", "line 1: source.file: the functions cannot reach in.csv"},
		{"", "file: out.csv", "", "line 2: targets.t.file: the functions cannot reach"},
		{"", `file: "s3://{vars.b}/x.csv"`, "", "bucket's name written out"},
		{"", `rest: "https://h/x", batch: 1, results: ids.csv`, "", "targets.t.results: the functions cannot reach"},
		{"", `database: "sqlite:x.db", table: t`, "", "local file"},
		{"", `database: "${URL}", table: t`, "", "${URL} comes from your shell"},
		{"", `database: "postgres://u:hunter2@h/d", table: t`, "", "a credential is written"},
		{"", `database: "postgres://h/d?user=u&password=hunter2", table: t`, "", "a credential is written"},
		{"", `database: "postgres://u:${secret:db#password}@h:5432/d", table: t`, "", ""},
		{"", `database: "${secret:db}", table: t`, "", ""},
		{"", `database: "postgres://u@h/d", table: t, iam: true`, "", "under aws.database_users"},
		{"", `rabbitmq: "amqps://u:hunter2@h", queue: q`, "", "a credential is written"},
		{"", `rest: "https://h/x?api_key=hunter2"`, "", "a credential is written"},
		{"", `rest: "https://h:8443/x", auth: {bearer: hunter2}`, "", "targets.t.auth.bearer: a credential is written"},
		{"", `rest: "https://h/x", headers: {Authorization: Bearer hunter2}`, "", "a credential is written"},
		{"", `rest: "https://h:8443/x@y", headers: {Authorization: "Bearer ${secret:t}", file: a, sqs: b}`, "", ""},
		{"", `soap: "https://h", node: /a/b, soap_header: "<x:Password>hunter2</x:Password>"`, "", "a credential is written"},
		{"", `sqs: "${secret:queue}"`, "", "write the queue's URL out"},
		{"", out, watch, ""},
		{"", `file: "s3://drop/in-done/{file}.csv"`, watch, ""},
		{"", `file: "s3://drop/in/done/{file}.json"`, watch, "each run would start another"},
		{"", `file: "s3://drop/{file}/x.csv"`, watch, "each run would start another"},
		{"", `file: "s3://lake/{date}-{sequence}.csv"`, watch, "put {file} or {run} in the name"},
		{"", out, "triggers: {s3: 's3://drop/in/'}", "in different folders"},
		{"", out, "triggers: {s3: 'drop/*.csv'}", "give a URL such as"},
		{"", out, cron("0 4 * * *"), "six fields"},
		{"", out, cron("0 4 * * * *"), "exactly one"},
		{"", out, cron("0 24 * * ? *"), "24 is no hour"},
		{"", out, cron("0 4 ? * 0 *"), "0 is no day of the week"},
		{"", out, cron("0/15 8-17,22 ? jan-mar mon-fri *"), ""},
		{"", out, cron("0 4 L * ? 2030"), ""},
		{"", out, "aws: {subnets: [subnet-1]}", "both subnets and security_groups"},
		{"", out, "aws: {notify: me@example.com}", "ARN of a standard SNS topic"},
	} {
		if c.source == "" {
			c.source = "file: s3://drop/in/a.csv"
		}
		err := Refuse(parse(t, "source: {"+c.source+"}\ntargets: {t: {"+c.target+"}}\n"+c.rest))
		_, mistake := errors.AsType[*job.Error](err)
		if c.want == "" && err != nil || c.want != "" && (!mistake || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%+v gives: %v", c, err)
		}
	}
}

func TestStackNamesFitABucketAndNeverClash(t *testing.T) {
	seen := map[string]bool{}
	for _, name := range []string{"orders", "Orders", "or_ders", "or-ders", "注文", "請求", strings.Repeat("a", 40), strings.Repeat("a", 41)} {
		stack := Stack{Name: StackName(name), Account: "111122223333", Region: "ap-southeast-2"}
		if bucket := stack.Bucket(); seen[bucket] || len(bucket) > 63 || strings.Trim(bucket, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" {
			t.Errorf("%s has the bucket %s", name, bucket)
		}
		seen[stack.Bucket()] = true
	}
}
