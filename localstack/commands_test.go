package main

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"tranche/internal/cloud/cloudtest"
	"tranche/internal/run"
	"tranche/internal/testkit"
	"tranche/localstack/standin"
)

func TestRunGivesTheLocalBytesAndReport(t *testing.T) {
	runOrders(newSite(t, standin.Options{Env: []string{smallManifests}}))
}

func TestRunUnderLambdasOwnEmulator(t *testing.T) {
	s := newSite(t, standin.Options{Env: []string{smallManifests}, Emulator: testkit.Program(t, "aws-lambda-rie")})
	runOrders(s)
	s.contains(s.log.String(), "REPORT RequestId")
}

// runOrders runs the reference job on the stack, in several manifests, and compares it with a local run.
func runOrders(s *site) run.Report {
	s.Helper()
	const settings = "chunking: {size: 500, threads: 3}\n"
	source := orders(6000)
	s.put("orders.csv", source)
	s.deploy(ordersJob + settings)
	report := s.report(0, "run")
	s.sameAsLocal(source, settings, report, s.get("out.csv"))
	if manifests, err := s.account.Store(s.stack.Bucket()).List(s.Context(), report.Run.Key("manifests/"), true); len(manifests) < 5 {
		s.Errorf("there are %d manifests: %v", len(manifests), err)
	}
	return report
}

func TestMergeOnMotoKeepsToThePartSize(t *testing.T) {
	var copies atomic.Int32
	s := newSite(t, standin.Options{Services: cloudtest.Moto(t), Env: []string{"TRANCHE_MANIFEST_BYTES=8000000"},
		OnCall: func(_ string, w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Header.Get("X-Amz-Copy-Source") != "" {
				copies.Add(1)
			}
			next.ServeHTTP(w, r)
		}})
	const settings = "chunking: {threads: 2}\n"
	source := orders(240_000)
	s.put("orders.csv", source)
	s.deploy(ordersJob + settings)
	s.sameAsLocal(source, settings, s.report(0, "run"), s.get("out.csv"))
	if copies.Load() == 0 {
		t.Error("S3 copied no part")
	}
}

func TestCancelStopsARunAndResumeFinishesIt(t *testing.T) {
	arrived, cancelled := make(chan struct{}, 100), make(chan struct{})
	release := sync.OnceFunc(func() { close(cancelled) })
	defer release()
	s := newSite(t, standin.Options{OnInvoke: func(function string, _ []byte, invoke func() ([]byte, error)) ([]byte, error) {
		if function == "chunkworker" {
			arrived <- struct{}{}
			<-cancelled
		}
		return invoke()
	}})
	s.put("in.csv", numbers(5))
	s.put("out.csv", "old")
	s.deploy(copyJob)
	s.invoke("{}")
	s.until("a worker starts", func() bool { return len(arrived) > 0 })
	s.contains(s.tranche(2, "destroy", "orders.yaml"), "is still going")
	s.contains(s.tranche(2, "resume", "--aws", "orders.yaml"), "is still going")
	s.contains(s.tranche(0, "cancel", "--aws", "orders.yaml"), "cancelled")
	release()
	s.until("the end is logged", func() bool { return strings.Contains(s.log.String(), `"state":"cancelled"`) })
	if got := s.get("out.csv"); got != "old" {
		t.Errorf("a cancelled run wrote %q", got)
	}
	if s.report(0, "resume"); s.get("out.csv") != numbers(5) {
		t.Errorf("the resumed run wrote %q", s.get("out.csv"))
	}
}

func TestCommandsFromDeployToDestroy(t *testing.T) {
	s := newSite(t, standin.Options{})
	const job = "source: {file: s3://BUCKET/in.csv, types: {n: int}}\ntargets: {out: {file: s3://BUCKET/out.csv}}\nchunking: {size: 2}\n"
	deploy := func() string { return s.tranche(0, "deploy", "orders.yaml", "--functions", s.zips()) }
	aws := func(code int, command string, args ...string) string {
		t.Helper()
		return s.tranche(code, append([]string{command, "--aws", "orders.yaml"}, args...)...)
	}
	s.put("in.csv", "n\n1\ntwo\n3\n4\n5\n")
	s.write("orders.yaml", job)
	s.contains(aws(2, "run"), "there is no stack")
	s.contains(deploy(), "+ Chunkworker ")
	s.contains(deploy(), "is up to date")

	s.contains(aws(1, "run"), "two", "tranche resume --aws orders.yaml")
	s.write("orders.yaml", job+"errors: {max_rejects: 1}\n")
	s.contains(aws(2, "resume"), "differs from the one that is deployed")
	s.contains(deploy(), "JobKey")
	first := s.report(0, "resume")
	if got := s.get("out.csv"); got != "n\n1\n3\n4\n5\n" {
		t.Errorf("the output is %q", got)
	}
	s.contains(aws(0, "status"), "succeeded", "s3://BUCKET/out.csv")
	if log := aws(0, "logs", "--json"); strings.Count(log, `"chunk"`) != 3 {
		t.Errorf("the log is:\n%s", log)
	}
	s.write("fixed.jsonl", strings.ReplaceAll(aws(0, "rejects"), `"two"`, `"2"`))
	retry := s.report(0, "retry", "--from", "fixed.jsonl")
	if got := s.get(strings.TrimPrefix(retry.Targets["out"].Files[0], s.fill("s3://BUCKET/"))); got != "n\n2\n" {
		t.Errorf("the retry wrote %q", got)
	}
	s.contains(aws(0, "runs"), string(first.Run), string(retry.Run))
	s.contains(aws(0, "report", string(first.Run)), "<h1>orders", "is not an int")
	s.contains(aws(2, "run", "--threads", "11"), "the stack allows 10 threads")
	s.contains(aws(2, "run", "--source", "local.csv"), "give an s3:// URL")

	s.contains(s.tranche(0, "destroy", "orders.yaml"), "The history of 2 runs stays")
	s.contains(aws(0, "runs"), string(first.Run))
	s.contains(aws(2, "run"), "has been destroyed")
	s.get("out.csv")
	s.contains(s.tranche(0, "destroy", "orders.yaml", "--delete-outputs", "--delete-history"), "Deleted 2 files")
	s.contains(aws(2, "runs"), "there is no stack")
	if left, err := s.account.Store(s.bucket).List(t.Context(), "", true); len(left) != 1 || err != nil {
		t.Errorf("the bucket holds %v, %v", left, err)
	}
}
