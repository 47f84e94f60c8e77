package file_test

import (
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"tranche/internal/app"
	"tranche/internal/cloud/cloudtest"
	"tranche/internal/job"
	"tranche/internal/run"
	"tranche/internal/testkit"
)

const five = "id\n1\n2\n3\n4\n5\n"

func fixedClock(r *run.Record) { r.Started = time.Date(2026, 3, 8, 23, 30, 5, 0, time.UTC) }

func TestWritesAndNamesFiles(t *testing.T) {
	t.Setenv("FOLDER", "{run}")
	for _, c := range []struct {
		target string
		want   files
	}{
		{"file: out/o.csv", files{"o.csv": five}},
		{"file: out/o.csv.gz", files{"o.csv.gz": five}},
		{"file: out/o.tsv.zst, header: false", files{"o.tsv.zst": five[3:]}},
		{`file: out/o.csv, filter: id > "2"`, files{"o.csv": "id\n3\n4\n5\n"}},
		{"file: out/o.csv.gz, filter: false", files{"o.csv.gz": "id\n"}},
		{"file: out/o.csv.zst, filter: false, header: false", files{"o.csv.zst": ""}},
		{"file: out/o.csv, encoding: utf-8-bom", files{"o.csv": "\ufeff" + five}},
		{"file: out/o.csv, encoding: utf-16", files{"o.csv": utf16Of(five, unicode.LittleEndian)}},
		{`file: "out/{sequence}.csv", records_per_file: 3`, files{"1.csv": "id\n1\n2\n3\n", "2.csv": "id\n4\n5\n"}},
		{`file: "out/o.csv.gz", records_per_file: 5`, files{"o-1.csv.gz": five}},
		{`file: "out/{file}.{ext}", records_per_file: 9, filter: false`, files{"in-1.csv": "id\n"}},
		{`file: "out/{chunk:3}-{sequence}.csv", filter: id != "3" && id != "4"`, files{"001-1.csv": "id\n1\n2\n", "003-2.csv": "id\n5\n"}},
		{`file: "out/${FOLDER}/{date}_{time}_{vars.region}.csv"`, files{"{run}/2026-03-08_233005_eu.csv": five}},
	} {
		t.Run(c.target, func(t *testing.T) {
			f := newFolder(t, files{"in.csv": five})
			report := f.run(writeJob(c.target)+"variables: {region: eu}", fixedClock)
			f.wrote(c.want)
			if listed := report.Targets["o"].Files; len(listed) != len(c.want) {
				t.Errorf("the report lists %v", listed)
			}
		})
	}
}

func TestNumbersAreWrittenWithTheTargetsMarks(t *testing.T) {
	f := newFolder(t, files{"in.jsonl": `{"n":-1234567.50,"i":1000,"v":"1.5"}`})
	for settings, want := range (files{
		`delimiter: ";", decimal: ","`:   "n;i;v\n-1234567,50;1000;1.5\n",
		`delimiter: ";", thousands: "."`: "n;i;v\n-1.234.567,50;1.000;1.5\n",
		`thousands: ","`:                 "n,i,v\n\"-1,234,567.50\",\"1,000\",1.5\n",
	}) {
		f.run("{source: {file: in.jsonl}, targets: {o: {file: out/o.csv, " + settings + "}}}")
		f.wrote(files{"o.csv": want})
	}
	f.fails(`{source: {file: in.jsonl}, targets: {o: {file: out/o.csv, decimal: ";"}}}`, "the decimal mark is")
}

func TestJoinedDocumentsHaveNoStraySeparator(t *testing.T) {
	f := newFolder(t, files{"in.csv": five})
	f.run(`{source: {file: in.csv}, chunking: off, targets: {o: {file: out/want.json}, p: {file: out/tail.json, filter: id > "3"}}}`)
	want := f.output()
	f.run(writeJob("file: out/o.json.gz"))
	f.run(writeJob("file: out/o.json.zst, encoding: utf-16be"))
	f.run(writeJob("file: out/o.json.gz, records_per_file: 3"))
	got := f.output()
	if got["o.json.gz"] != want["want.json"] || got["o.json.zst"] != utf16Of(want["want.json"], unicode.BigEndian) || got["o-2.json.gz"] != want["tail.json"] {
		t.Errorf("got %q", got)
	}
}

func TestCharacterThatTheEncodingLacksRejectsItsRecord(t *testing.T) {
	f := newFolder(t, files{"in.csv": "v\né\n€\nb\n"})
	f.fails(writeJob("file: out/o.csv, encoding: latin1"), `latin1 has no character '€'`)
	report := f.run(writeJob(`file: out/o.csv, encoding: latin1, records_per_file: 1`) + "errors: {max_rejects: 1}")
	if f.wrote(files{"o-1.csv": "v\n\xe9\n", "o-2.csv": "v\nb\n"}); report.Targets["o"].Rejected != 1 {
		t.Errorf("got %+v", report.Targets)
	}
}

func namedByData(size int) string {
	return fmt.Sprintf(`{source: {file: in.csv}, chunking: {size: %d}, chunk_variables: {name: ""}, transform: {set: {name: id}},
  targets: {o: {file: "out/{vars.name}.csv"}}}`, size)
}

func TestDataNamesFilesButNeverLeavesTheFolder(t *testing.T) {
	f := newFolder(t, files{"in.csv": "id,v\n{chunk},1\n{chunk},2\nb c,3\n"})
	f.run(namedByData(2))
	f.wrote(files{"{chunk}.csv": "id,v\n{chunk},1\n{chunk},2\n", "b c.csv": "id,v\nb c,3\n"})
	f.fails(namedByData(1), "two files would be called out/{chunk}.csv")
	f.fails(namedByData(3), "record 3: the file name out/{vars.name}.csv changes within a chunk")
	f.fails(strings.Replace(namedByData(1), "chunk_variables", "variables", 1), "must be under chunk_variables")
	for value, message := range (files{"../x": "leave its folder", `..\x`: "leave its folder", "..": "leave its folder", "": "is empty", "a\x00": "no file name can hold"}) {
		f.put("in.csv", "id,v\n"+value+",1\n")
		f.fails(namedByData(1), message)
	}
}

func TestEachInputOfAGlobGetsItsOwnFiles(t *testing.T) {
	f := newFolder(t, files{"a/x.csv": "id\n1\n", "a/y.csv.gz": gzipOf("id\n2\n3\n"), "a/z.csv": "id\n", "b/x.csv": "id\n"})
	text := `{source: {file: "a/*"}, chunking: {size: 2}, targets: {o: {file: "out/{file}.tsv"}}}`
	f.run(text)
	f.wrote(files{"x.tsv": "id\n1\n", "y.tsv": "id\n2\n3\n", "z.tsv": "id\n"})
	f.fails(strings.Replace(text, "a/*", "[ab]/*", 1), "a/x.csv and b/x.csv would both be written to out/x.tsv")
}

func TestBadTargetIsRefusedBeforeAnyWork(t *testing.T) {
	f := newFolder(t, files{"in.csv": five, "plain": "", "folder.csv/x": ""})
	if err := os.Symlink("in.csv", filepath.Join(f.dir, "link.csv")); err != nil {
		testkit.Missing(t, "links cannot be made")
	}
	for target, message := range (files{
		"file: ./out/../in.csv":                   "is also the source",
		"file: link.csv":                          "is also the source",
		`file: "{file}.{ext}"`:                    "is also the source",
		"file: plain/sub/o.csv":                   "cannot write plain/sub/o.csv",
		"file: folder.csv":                        "is a folder",
		"file: out/":                              "names no file",
		"file: out/o.dat":                         "add `format:`",
		"file: out/o.parquet.gz":                  "compressed already",
		"file: out/o.xlsx, sheet: a/b":            "no valid name",
		`file: "out/{number}.csv"`:                "{number} is no name part",
		`file: "-", records_per_file: 1`:          "standard output is one file",
		"file: out/o.csv}, p: {file: out/./o.csv": "target o writes out/./o.csv too",
	}) {
		f.fails(writeJob(target), message)
	}
	if left, _ := os.ReadDir(f.dir); len(left) != 4 {
		t.Errorf("the folder now holds %v", left)
	}
}

func TestFilesBeyondTheLimitFailTheRun(t *testing.T) {
	f := newFolder(t, files{"in.csv": five})
	f.fails(writeJob("file: out/o.csv, records_per_file: 2")+"limits: {files: 2}", "more than 2 files")
	f.fails(writeJob(`file: "out/{chunk}.csv"`)+"limits: {files: 2}", "more than 2 files")
}

func TestOnlyOurOwnSurplusFilesAreRemoved(t *testing.T) {
	f := newFolder(t, files{"in.csv": five, "other.csv": five, "out/in-9.csv": "not ours"})
	numbered := writeJob(`file: "out/{file}-{sequence}.csv", records_per_file: 3`)
	f.run(numbered)
	f.run(strings.Replace(numbered, "in.csv", "other.csv", 1))
	f.put("in.csv", "id\na\n")
	f.run(numbered)
	f.run(namedByData(1))
	f.put("in.csv", "id\nb\n")
	f.run(namedByData(1))
	f.wrote(files{"in-1.csv": "id\na\n", "in-9.csv": "not ours", "other-1.csv": "id\n1\n2\n3\n", "other-2.csv": "id\n4\n5\n", "a.csv": "id\na\n", "b.csv": "id\nb\n"})
}

func TestOlderRunNeverOverwritesANewerOne(t *testing.T) {
	f := newFolder(t, files{"in.csv": "id,v\na,new\n"})
	numbered := writeJob("file: out/o.csv, records_per_file: 1")
	f.run(numbered)
	f.run(namedByData(1))
	f.put("in.csv", "id,v\na,old\nb,old\n")
	if notes := f.run(numbered, fixedClock).Targets["o"].Notes; !strings.Contains(fmt.Sprint(notes), "a newer run") {
		t.Errorf("the notes are %q", notes)
	}
	f.run(namedByData(1), fixedClock)
	f.wrote(files{"o-1.csv": "id,v\na,new\n", "a.csv": "id,v\na,new\n", "b.csv": "id,v\nb,old\n"})
}

func TestPublishingRollsForwardAndHappensOnce(t *testing.T) {
	f := newFolder(t, files{"in.csv": five})
	text := writeJob("file: out/o.csv, records_per_file: 2")
	f.run(text)
	plan, state, err := f.inspect(text)
	if err != nil {
		t.Fatal(err)
	}
	load := run.Load{State: state, Order: time.Now()}
	publish := func() error {
		prepared, err := plan.Targets[0].Prepare(t.Context(), load)
		if err == nil {
			_, err = prepared.Commit(t.Context())
		}
		return err
	}
	// A folder in a surplus file's place stops the first attempt halfway.
	third := filepath.Join(f.dir, "out", "o-3.csv")
	if err := errors.Join(os.Remove(third), os.MkdirAll(filepath.Join(third, "x"), 0o755)); err != nil || publish() == nil {
		t.Fatal("the first attempt did not fail", err)
	}
	if err := errors.Join(os.RemoveAll(third), os.WriteFile(third, nil, 0o644), publish()); err != nil {
		t.Fatal(err)
	}
	f.wrote(files{"o-1.csv": "id\n"})
	if err := errors.Join(os.Remove(filepath.Join(f.dir, "out", "o-1.csv")), publish()); err != nil {
		t.Fatal(err)
	}
	f.wrote(files{}) // Whoever took the file does not get it again.
}

func TestResumeNeverMixesTwoFormats(t *testing.T) {
	f := newFolder(t, files{"in.csv": "a,b\n1,2\n"})
	if _, err := f.try(writeJob("file: out/o.csv") + "expect: [read == 0]"); err == nil {
		t.Fatal("the run succeeded")
	}
	if _, err := f.resume(writeJob(`file: out/o.csv, delimiter: ";"`)); err == nil || !strings.Contains(err.Error(), "has changed since the run wrote") {
		t.Errorf("got %v", err)
	}
	if _, err := f.resume(writeJob("file: out/moved.csv")); err != nil {
		t.Error(err)
	}
	f.wrote(files{"moved.csv": "a,b\n1,2\n"})
}

func TestRetryWritesAnExtraFile(t *testing.T) {
	f := newFolder(t, files{"in.csv": "id\n1\nx\n"})
	text := `{source: {file: in.csv, types: {id: int}}, errors: {max_rejects: 1}, targets: {o: {file: "out/{file}.csv.gz"}}}`
	first := f.run(text)
	report, err := f.drive(text, func(local *app.Local, j *job.Job) (run.Record, error) {
		corrected := fmt.Sprintf(`{"run":%q,"position":{"record":2},"record":{"id":"2"}}`, first.Run)
		r, _, err := local.NewRetry(t.Context(), j, strings.NewReader(corrected), false)
		if err != nil {
			return r, err
		}
		return r, local.Run(context.Background(), context.Background(), r)
	})
	if err != nil {
		t.Fatal(err)
	}
	f.wrote(files{"in.csv.gz": "id\n1\n", "in-retry-" + string(report.Run) + ".csv.gz": "id\n2\n"})
}

func TestLateFieldIsRefusedByFlatFormats(t *testing.T) {
	f := newFolder(t, files{"in.jsonl": strings.Repeat(`{"a":"`+strings.Repeat("x", 20_000)+`"}`+"\n", 2000) + `{"late":1}`})
	for _, format := range []string{"csv", "parquet", "xlsx"} {
		f.fails("{source: {file: in.jsonl}, targets: {o: {file: out/o."+format+"}}}", `the field "late" has no column`)
	}
}

func TestAllParquetFilesOfARunShareTheirTypes(t *testing.T) {
	f := newFolder(t, files{"in.csv": "p\n1\n2.5\n3\n4\n0.125\n"})
	f.run("{source: {file: in.csv, types: {p: decimal}}, chunking: {size: 2}, targets: {o: {file: x.parquet, records_per_file: 3}}}")
	f.run(copyJob("file: x-1.parquet"))
	f.wrote(files{"o.csv": "p\n1.000\n2.500\n3.000\n"})
}

var everyFormat = strings.Fields("csv tsv csv.gz csv.zst jsonl.gz json.zst parquet xlsx")

// roundTrip writes in.csv as several files, and reads those back.
func (f folder) roundTrip(folder, format string, chunkSize, threads, perFile int) (string, error) {
	settings := fmt.Sprintf("types: {n: int, price: decimal, day: date, at: timestamp, ok: bool}}\nchunking: {size: %d, threads: %d}\n", chunkSize, threads)
	_, err := f.try(fmt.Sprintf("source: {file: in.csv, %stargets: {o: {file: '%s/{sequence:3}.%s', records_per_file: %d}}", settings, folder, format, perFile))
	if err == nil {
		_, err = f.try(fmt.Sprintf("source: {file: '%s/*.%s', %stargets: {o: {file: out/o.csv}}", folder, format, settings))
	}
	return f.output()["o.csv"], err
}

func TestRecordsSurviveEveryFormat(t *testing.T) {
	f := newFolder(t, nil)
	rapid.Check(t, func(t *rapid.T) {
		var text bytes.Buffer
		w := csv.NewWriter(&text)
		_ = w.Write(strings.Fields("n text price day at ok"))
		for i := range rapid.IntRange(1, 9).Draw(t, "rows") {
			at := time.Unix(rapid.Int64Range(0, 4e9).Draw(t, "at"), 0).UTC()
			row := []string{fmt.Sprint(i), rapid.StringMatching(`[a=é😀"<;,\t\n_x0-9]{0,6}`).Draw(t, "text"),
				rapid.StringMatching(`-?[1-9]\d{0,20}\.\d\d`).Draw(t, "price"), at.Format(time.DateOnly), at.Format(time.RFC3339), "true"}
			row[rapid.IntRange(1, 5).Draw(t, "null")] = ""
			row[1] = strings.TrimLeft(row[1], "\t\n") // which encoding/csv would quote, and we need not
			_ = w.Write(row)
		}
		w.Flush()
		f.put("in.csv", text.String())
		got, err := f.roundTrip("between", rapid.SampledFrom(everyFormat).Draw(t, "format"),
			rapid.IntRange(1, 9).Draw(t, "size"), rapid.IntRange(1, 3).Draw(t, "threads"), rapid.IntRange(0, 4).Draw(t, "per file"))
		if err != nil || got != text.String() {
			t.Fatalf("%v\n%s\n%s", err, &text, got)
		}
	})
}

func TestEveryFormatGoesThroughS3(t *testing.T) {
	bucket := cloudtest.Kumo().Use(t).Bucket(t)
	text := "n,price,day,at,ok\n" + strings.Repeat("1,1.10,2026-03-08,2026-03-08T23:30:00Z,true\n", 5)
	f := newFolder(t, files{"in.csv": text})
	f.fails(writeJob("file: s3://"+cloudtest.Name()+"/o.csv"), "cannot write s3://")
	for _, format := range everyFormat {
		for _, perFile := range []int{2, 0} { // The second run removes the first one's surplus.
			if got, err := f.roundTrip("s3://"+bucket+"/a b", format, 2, 2, perFile); err != nil || got != text {
				t.Errorf("%s: %v\n%s", format, err, got)
			}
		}
	}
}
