package app_test

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"tranche/bench/workload"
	"tranche/internal/app"
	"tranche/internal/job"
	"tranche/internal/run"
	"tranche/internal/testkit"
)

// ended is a local run that has ended.
type ended struct {
	run.Report
	rejects []run.Reject
	output  string // out.csv
}

type fataler interface{ Fatal(...any) }

// runIn runs the job.yaml in a folder. A run that could not start is given as failed.
func runIn(t fataler, dir string, request app.Request) (e ended) {
	j, err := job.Load(filepath.Join(dir, "job.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	ctx, local := context.Background(), app.NewLocal(j)
	defer local.Close()
	r, err := local.NewRun(j, request)
	if err == nil {
		err = local.Run(ctx, ctx, r)
	}
	if err != nil {
		return ended{State: run.Failed, Error: err.Error()}
	}
	var lines bytes.Buffer
	if r, err = local.Find(ctx, string(r.ID), nil); err == nil {
		e.Report, err = local.Report(ctx, r)
	}
	if err == nil {
		err = local.WriteRejects(ctx, r, &lines)
	}
	for decoder := json.NewDecoder(&lines); err == nil && decoder.More(); {
		e.rejects = append(e.rejects, run.Reject{})
		err = decoder.Decode(&e.rejects[len(e.rejects)-1])
	}
	if err != nil {
		t.Fatal(err)
	}
	output, _ := os.ReadFile(filepath.Join(dir, "out.csv"))
	e.output = string(output)
	return e
}

func jobFor(source, rest string) string {
	return fmt.Sprintf("source: {file: in.csv, %s}\nerrors: {max_rejects: all}\ntargets: {out: {file: out.csv}}\n%s", source, rest)
}

func TestTinyFilesGiveTheRightResultHoweverTheyAreSplit(t *testing.T) {
	for name, c := range map[string]struct {
		in, source, rest, want string
		rejected               []string // the source records
		failure                string
	}{
		"QuotedNewline":  {in: "id,note\n1,\"top\n2,fake\"\n3,end\n", want: "id,note\n1,\"top\n2,fake\"\n3,end\n"},
		"StrayQuote":     {in: "id,item\n1,pipe 3\" wide\n2,\"a\nb\"\n3,nut\n", want: "id,item\n1,\"pipe 3\"\" wide\"\n2,\"a\nb\"\n3,nut\n"},
		"UnclosedQuote":  {in: "id,v\n1,\"a\n2,b\n3,\"c\"\n4,d\n", failure: "line 2"},
		"ShortOrLongRow": {in: "id,v\n1\n2,b,c\n3,d\n", want: "id,v\n3,d\n", rejected: []string{"1", "2,b,c"}},
		"NoFinalNewline": {in: "id,v\n1,a\n2,", want: "id,v\n1,a\n2,\n"},
		"CRLFAndMark":    {in: "\xEF\xBB\xBF\"id\",v\r\n1,a\r\n2,b\r\n", want: "id,v\n1,a\n2,b\n"},
		"NoBytes":        {in: "", want: ""},
		"NoBytesMapped":  {in: "", rest: "transform: {fields: {a: id}}", want: "a\n"},
		"OnlyAHeader":    {in: "id,v", want: "id,v\n"},
		"Decimals": {in: "p\n12345678901234567.89\n1.10\n", source: "types: {p: decimal}", rest: "transform: {fields: {p: p, thrice: p * 3}}",
			want: "p,thrice\n12345678901234567.89,37037036703703703.67\n1.10,3.30\n"},
		"LeadingZeros":      {in: "zip\n00420\n010\n", want: "zip\n00420\n010\n"},
		"LeadingZerosAsInt": {in: "zip\n00420\n010\n", source: "types: {zip: int}", want: "zip\n420\n10\n"},
		"Nulls":             {in: "id,v\n1,\n2,\"\"\n3,NULL\n", rest: "transform: {fields: {none: v == nil}}", want: "none\ntrue\ntrue\nfalse\n"},
		"NullText": {in: "id,v\n1,\n2,\"\"\n3,NULL\n", source: `null_text: "NULL"`, rest: "transform: {fields: {none: v == nil}}",
			want: "none\nfalse\nfalse\ntrue\n"},
		"NothingIsGuessed": {in: "code\n1\n2\n3.5\n4-B\n", want: "code\n1\n2\n3.5\n4-B\n"},
		"OneTypeForTheRun": {in: "code\n1\n2\n3.5\n4-B\n", source: "types: {code: int}", want: "code\n1\n2\n", rejected: []string{`{"code":"3.5"}`, `{"code":"4-B"}`}},
		"RejectHoldsTheSourceRecord": {in: "id,name,n\n1,ada,x\n", source: "types: {n: int}", rest: "transform: {fields: {name: upper(name), n: n}}",
			want: "name,n\n", rejected: []string{`{"id":"1","name":"ada","n":"x"}`}},
		"OneHeaderThoughTheFirstChunkIsEmpty": {in: "id\n1\n2\n3\n", rest: `transform: {filter: id != "1"}`, want: "id\n2\n3\n"},
		"AnExpectationFails":                  {in: "id\n1\n", rest: "expect: [read > 1]", failure: "read > 1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, request := range []app.Request{{ChunkSize: 1, Threads: 1}, {ChunkSize: 1, Threads: 3}, {ChunkSize: 2}, {}} {
				got := runIn(t, testkit.WriteFiles(t, map[string]string{"in.csv": c.in, "job.yaml": jobFor(c.source, c.rest)}), request)
				var rejected []string
				for _, reject := range got.rejects {
					if rejected = append(rejected, reject.Raw); reject.Raw == "" {
						rejected[len(rejected)-1] = string(reject.Record)
					}
				}
				out := got.Targets["out"]
				if got.output != c.want || !cmp.Equal(rejected, c.rejected) || !strings.Contains(got.Error, c.failure) || (got.State == run.Succeeded) != (c.failure == "") ||
					got.Read != out.Written+out.Filtered+out.Rejected && c.failure == "" {
					t.Fatalf("with %+v: %+v", request, got)
				}
			}
		})
	}
}

func TestOutputIsTheSameAtAnyChunkSizeAndThreadCount(t *testing.T) {
	var orders bytes.Buffer
	if err := workload.WriteOrders(&orders, 30_000, 7); err != nil { // several manifests, and many read buffers
		t.Fatal(err)
	}
	header, rows, _ := strings.Cut(strings.ReplaceAll(orders.String(), ",12,", ",twelve,"), "\n")
	dir := testkit.WriteFiles(t, map[string]string{"orders.csv": header + "\n" + rows, "job.yaml": workload.OrdersJob + "errors: {max_rejects: all}\n"})
	want := runIn(t, dir, app.Request{ChunkSize: run.WholeSource, Threads: 1})
	if want.State != run.Succeeded || want.Read != 30_000 || want.Rejects == 0 {
		t.Fatalf("as one chunk: %+v", want.Report)
	}
	draw := rapid.Custom(func(t *rapid.T) app.Request {
		return app.Request{ChunkSize: rapid.Int64Range(1, 40_000).Draw(t, "size"), Threads: rapid.IntRange(1, 9).Draw(t, "threads")}
	})
	for seed := range 25 {
		// Blank lines move every record against the buffers.
		if err := os.WriteFile(filepath.Join(dir, "orders.csv"), []byte(header+strings.Repeat("\n", 1+7*seed)+rows), 0o644); err != nil {
			t.Fatal(err)
		}
		request := draw.Example(seed)
		got := runIn(t, dir, request)
		if got.output != want.output || !cmp.Equal(got.Targets, want.Targets) || !cmp.Equal(got.Totals, want.Totals) ||
			!cmp.Equal(got.rejects, want.rejects, cmp.Comparer(func(a, b run.Reject) bool { return a.Position.Record == b.Position.Record && a.Reason == b.Reason })) {
			t.Fatalf("with %+v: %+v", request, got.Report)
		}
	}
}

func TestVariablesStartAfreshInEachChunkAndTheFirstChunksAreReported(t *testing.T) {
	rest := "variables: {seen: 0}\ntransform: {set: {seen: vars.seen + 1}, fields: {chunk: chunk.number, record: source.record, seen: vars.seen}}\ntotals: {all: count()}"
	got := runIn(t, testkit.WriteFiles(t, map[string]string{"in.csv": "id\na\nb\nc\n", "job.yaml": jobFor("", rest)}), app.Request{ChunkSize: 2})
	if got.output != "chunk,record,seen\n1,1,1\n1,2,2\n2,3,1\n" || string(got.Variables) != `{"seen":2}` || got.Totals["all"] != "3" || got.Chunks != 2 {
		t.Errorf("%+v", got)
	}
}

func TestRejectsAreJudgedByTheirLimit(t *testing.T) {
	in := "n\n" + strings.Repeat("1\n", 198) + "x\ny\n"
	for limit, want := range map[string]run.State{"0": run.Failed, "1": run.Failed, "2": run.Succeeded, "0.5%": run.Failed, "1%": run.Succeeded, "all": run.Succeeded} {
		text := strings.Replace(jobFor("types: {n: int}", ""), "all", limit, 1)
		got := runIn(t, testkit.WriteFiles(t, map[string]string{"in.csv": in, "job.yaml": text, "out.csv": "old"}), app.Request{ChunkSize: 7})
		if got.State != want || (got.output == "old") != (want == run.Failed) || want == run.Failed && !strings.Contains(got.Error, "line 200") {
			t.Errorf("with a limit of %s: %+v", limit, got.Report)
		}
	}
}

func TestPublicCSVFilesLoad(t *testing.T) {
	spectrum, _ := filepath.Glob(testkit.Corpus(t, "csv-spectrum/csvs/*.csv"))
	if len(spectrum) != 12 {
		t.Fatalf("found %d of csv-spectrum's 12 files", len(spectrum))
	}
	load := func(path string) (records []map[string]string) {
		dir := testkit.WriteFiles(t, map[string]string{"job.yaml": "source: {file: in.csv, null_text: '\\N'}\ntargets: {out: {file: out.jsonl}}"})
		if got := runIn(t, dir, app.Request{Source: path, ChunkSize: 1}); got.State != run.Succeeded {
			t.Fatalf("%s: %s", path, got.Error)
		}
		lines := strings.ReplaceAll(strings.TrimSpace(testkit.ReadFile(t, dir, "out.jsonl")), "\n", ",")
		if err := json.Unmarshal([]byte("["+lines+"]"), &records); err != nil {
			t.Fatal(err)
		}
		return records
	}
	for _, path := range append(spectrum, testkit.Corpus(t, "currency-codes/codes-all.csv")) {
		var want []map[string]string
		answer, err := os.ReadFile(strings.NewReplacer("csvs", "json", ".csv", ".json").Replace(path))
		if err != nil || json.Unmarshal(answer, &want) != nil { // Two have no usable answer, and encoding/csv gives one.
			reader := csv.NewReader(strings.NewReader(testkit.ReadFile(t, path)))
			reader.LazyQuotes = true
			rows, _ := reader.ReadAll()
			for _, row := range rows[1:] {
				want = append(want, map[string]string{})
				for i, name := range rows[0] {
					want[len(want)-1][name] = row[i]
				}
			}
		}
		if diff := cmp.Diff(want, load(path)); diff != "" {
			t.Errorf("%s:\n%s", path, diff)
		}
	}
}
