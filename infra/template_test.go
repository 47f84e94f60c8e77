package infra

import (
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tranche/internal/testkit"
)

var example = Stack{Name: "tranche-orders", Partition: "aws", Account: "111122223333", Region: "eu-central-1"}

func resolve(t *testing.T, text string, threads int) Resolved {
	t.Helper()
	resolved, err := example.Resolve(Template, example.ParametersFor(parse(t, text), []byte(text), threads))
	if err != nil {
		t.Fatal(err)
	}
	return resolved
}

const plainJob = "source: {file: s3://drop/in.csv}\ntargets: {out: {file: s3://lake/out.csv}}\n"

func TestTemplatePassesCfnLintAndFitsInline(t *testing.T) {
	if len(Template) > 51_200 {
		t.Errorf("the template has %d bytes", len(Template))
	}
	// conda-forge's launcher is broken, so the Python beside it is called.
	python := filepath.Join(filepath.Dir(testkit.Program(t, "cfn-lint")), "python")
	if said, err := exec.Command(python, "-c", "import sys; from cfnlint.runner import main; sys.exit(main())", "stack.yaml").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, said)
	}
}

func TestThreadsSetTheReservationAndTheMapping(t *testing.T) {
	for threads, mapping := range map[int]string{1: "", 20: "20"} {
		r := resolve(t, plainJob, threads).Resources
		if got := r["Chunkworker"].Text("ReservedConcurrentExecutions"); got != strconv.Itoa(threads) {
			t.Errorf("%d threads reserve %q", threads, got)
		}
		if got := r["WorkMapping"].Text("ScalingConfig", "MaximumConcurrency"); got != mapping {
			t.Errorf("%d threads give the mapping %q", threads, got)
		}
	}
}

func TestEveryMappingKeepsAMessageThatIsHandedBack(t *testing.T) {
	resources := resolve(t, plainJob+"aws: {timeout: 20m}", 4).Resources
	queues := map[string]Resource{}
	for _, r := range resources {
		queues[example.ARN("sqs", r.Text("QueueName"))] = r
	}
	mappings := 0
	for name, r := range resources {
		if r.Type != "AWS::Lambda::EventSourceMapping" {
			continue
		}
		mappings++
		function, queue := resources[r.Text("FunctionName")], queues[r.Text("EventSourceArn")]
		timeout, _ := strconv.Atoi(function.Text("Timeout"))
		visibility, _ := strconv.Atoi(queue.Text("VisibilityTimeout"))
		if !cmp.Equal(r.Get("FunctionResponseTypes"), []any{"ReportBatchItemFailures"}) || timeout != 1200 || visibility <= timeout ||
			function.Text("RecursiveLoop") != "Allow" || !cmp.Equal(function.Get("Architectures"), []any{"arm64"}) || queue.Text("FifoQueue") != "true" {
			t.Errorf("%s joins %v and %v with %v", name, queue, function, r)
		}
	}
	if mappings != 4 {
		t.Errorf("there are %d mappings", mappings)
	}
}

func TestRolesReachOnlyWhatTheJobNames(t *testing.T) {
	p := resolve(t, `
source: {file: "s3://drop/sample.csv"}
triggers: {s3: "s3://drop/new orders/*.csv", schedule: {cron: "0 4 * * ? *"}}
timezone: Europe/Berlin
targets:
  archive: {file: "s3://lake/v1.0/orders.{run}.csv.gz"}
  events: {sqs: "https://sqs.us-west-2.amazonaws.com/444455556666/orders.fifo"}
  billing: {rest: "https://billing.example.com", timeout: 2m, auth: {bearer: "${secret:prod/billing#token}"}}
`, 1).Parameters
	for name, want := range map[string]string{
		"Sources":          "arn:aws:s3:::drop arn:aws:s3:::drop/new orders/* arn:aws:s3:::drop/sample.csv*",
		"Targets":          "arn:aws:s3:::lake arn:aws:s3:::lake/v1.0/orders*",
		"TargetQueues":     "arn:aws:sqs:us-west-2:444455556666:orders.fifo",
		"Secrets":          "arn:aws:secretsmanager:eu-central-1:111122223333:secret:prod/billing-??????",
		"TriggerPrefix":    "new",
		"ScheduleTimezone": "Europe/Berlin",
		"WorkerTimeout":    "270",
	} {
		if got := strings.ReplaceAll(p[name], ",", " "); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}
