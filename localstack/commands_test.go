package main

import (
	"strings"
	"testing"

	"tranche/internal/testkit"
	"tranche/localstack/standin"
)

func TestRunGivesTheLocalBytesAndReport(t *testing.T) {
	const settings = "chunking: {size: 500, threads: 4}\n"
	s, source := newSite(t, standin.Options{Env: []string{smallManifests}}), orders(20_000)
	s.put("orders.csv", source)
	s.deploy(ordersJob + settings)
	report := s.report(0, "run")
	s.sameAsLocal(source, settings, report, s.get("out.csv"))
	if used := s.stack.Recycle(); report.Cost == nil || report.Cost.Dollars <= 0 || used.Invocations < 8 {
		t.Errorf("%d invocations cost %+v", used.Invocations, report.Cost)
	}
}

func TestCommandsFromDeployToDestroy(t *testing.T) {
	s := newSite(t, standin.Options{})
	const job = "source: {file: s3://BUCKET/in.csv, types: {n: int}}\ntargets: {out: {file: s3://BUCKET/out.csv}}\nchunking: {size: 2}\n"
	zips := testkit.WriteFiles(t, map[string]string{"splitter.zip": "1", "chunkworker.zip": "2", "combiner.zip": "3"})
	deploy := func() string { return s.tranche(0, "deploy", "orders.yaml", "--functions", zips) }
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
