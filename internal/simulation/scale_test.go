package simulation

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"tranche/internal/app"
	"tranche/internal/job"
	"tranche/internal/run"
)

var project = flag.Bool("project", false, "also simulate the large runs of docs/scale.md")

func (m measures) requests() int    { return m.counted.Writes + m.counted.Reads + m.counted.Messages }
func (m measures) dollars() float64 { return m.counted.Cost(job.AWS{}).Dollars }

// checkEstimate holds the report's cost to the requests and time that were counted.
func (m measures) checkEstimate(t *testing.T) {
	t.Helper()
	if math.Abs(m.report.Cost.Dollars/m.dollars()-1) > 0.2 {
		t.Errorf("the report estimates %+v, and the run took %+v", app.BillFor(m.usage), m.counted)
	}
}

// checkSpread fails if the splitter, the combiner or any one worker moved over a twentieth of the source.
func (m measures) checkSpread(t *testing.T, l load) {
	t.Helper()
	for step, moved := range m.mostMoved {
		if float64(moved) > l.gigabytes*1e9/20 {
			t.Errorf("%s moved %d bytes", step, moved)
		}
	}
}

func TestSixtyFourThreadsAreTwentyTimesAsFastAsOne(t *testing.T) {
	t.Parallel()
	wide := load{gigabytes: 30, scale: 10_000, threads: 64}
	one, many := load{gigabytes: 30, scale: 10_000, threads: 1}.simulate(t), wide.simulate(t)
	t.Logf("1 thread takes %s, and 64 take %s", one.took, many.took)
	if one.took < 20*many.took {
		t.Error("that is less than 20 times as fast")
	}
	if !maps.EqualFunc(one.output, many.output, bytes.Equal) {
		t.Error("the outputs differ")
	}
	many.checkSpread(t, wide)
	one.checkEstimate(t)
	many.checkEstimate(t)
}

func TestRequestsGrowInProportionToManifests(t *testing.T) {
	t.Parallel()
	var each []float64
	for _, gigabytes := range []float64{4, 16, 64} {
		m := load{gigabytes: gigabytes, scale: 10_000, threads: 64}.simulate(t)
		each = append(each, float64(m.requests())/float64(m.usage.Manifests))
		t.Logf("%v GB: %d manifests, %d requests", gigabytes, m.usage.Manifests, m.requests())
	}
	if slices.Max(each) > 1.25*slices.Min(each) {
		t.Errorf("the requests for each manifest are %.1f", each)
	}
}

func TestWorkersJoinWhatS3CannotCopy(t *testing.T) {
	t.Parallel()
	base := load{gigabytes: 10, scale: 5000, threads: 64}
	header, all, _ := strings.Cut(string(base.simulate(t).output["out/o.csv"]), "\n")
	rowsOf := func(file []byte) string { return strings.TrimPrefix(string(file), header+"\n") }
	for name, c := range map[string]struct {
		target string
		check  func(files [][]byte, written int64) bool
	}{
		"NumberedFiles": {"file: 's3://b/out/o{sequence:4}.csv', records_per_file: 100", func(files [][]byte, _ int64) bool {
			var rows strings.Builder
			for _, file := range files {
				rows.WriteString(rowsOf(file))
			}
			return rows.String() == all
		}},
		"Gzip": {"file: 's3://b/out/o{sequence:4}.csv.gz', records_per_file: 1000", func(files [][]byte, _ int64) bool {
			var rows strings.Builder
			for _, file := range files {
				r, err := gzip.NewReader(bytes.NewReader(file))
				if err != nil {
					return false
				}
				text, _ := io.ReadAll(r)
				rows.WriteString(rowsOf(text))
			}
			return rows.String() == all
		}},
		"FewRowsOfJSON": {"file: s3://b/out/o.json, filter: total < 30", func(files [][]byte, written int64) bool {
			var rows []struct{ ID int }
			return json.Unmarshal(files[0], &rows) == nil && int64(len(rows)) == written &&
				slices.IsSortedFunc(rows, func(a, b struct{ ID int }) int { return a.ID - b.ID })
		}},
		"Parquet": {"file: 's3://b/out/o{sequence:4}.parquet', records_per_file: 50", func(files [][]byte, written int64) bool {
			for _, file := range files {
				rows, err := parquet.Read[struct {
					ID int64 `parquet:"id,optional"`
				}](bytes.NewReader(file), int64(len(file)))
				if written -= int64(len(rows)); err != nil {
					return false
				}
			}
			return written == 0
		}},
	} {
		t.Run(name, func(t *testing.T) {
			l := base
			l.target = c.target
			m := l.simulate(t)
			var files [][]byte
			for _, key := range slices.Sorted(maps.Keys(m.output)) {
				files = append(files, m.output[key])
			}
			if written := m.report.Targets["out"].Written; written == 0 || !c.check(files, written) {
				t.Errorf("the %d files do not hold the %d rows", len(files), written)
			}
			if m.usage.Bundles == 0 || m.mostMoved[run.Combine] > 500e6 {
				t.Errorf("there were %d bundles, and the combiner moved %d bytes", m.usage.Bundles, m.mostMoved[run.Combine])
			}
			m.checkEstimate(t)
		})
	}
}

// TestProjections prints the table of docs/scale.md.
func TestProjections(t *testing.T) {
	loads := []load{{gigabytes: 1, scale: 200, threads: 10}}
	if *project {
		loads = append(loads, load{gigabytes: 100, scale: 5000, threads: 64}, load{gigabytes: 100, scale: 5000, threads: 256},
			load{gigabytes: 1000, scale: 10_000, threads: 256}, load{gigabytes: 1000, scale: 10_000, threads: 1000})
	}
	for _, l := range loads {
		m := l.simulate(t)
		m.checkEstimate(t)
		t.Logf("| %v GB | %d | %.0f s | $%.3f | %d | %d | %.0f s |", l.gigabytes, l.threads, m.took.Seconds(), m.dollars(), m.usage.Manifests, m.requests(), m.longest.Seconds())
	}
}
