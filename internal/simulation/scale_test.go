package simulation

import (
	"testing"

	"tranche/internal/app"
	"tranche/internal/job"
)

func TestExplore(t *testing.T) {
	for _, l := range []load{
		{gigabytes: 1, scale: 200, threads: 10},
		{gigabytes: 30, scale: 5000, threads: 1},
		{gigabytes: 30, scale: 5000, threads: 64},
		{gigabytes: 30, scale: 5000, threads: 64, files: 300},
		{gigabytes: 30, scale: 5000, threads: 64, target: "file: s3://b/out/o.csv, filter: total < 100"},
		{gigabytes: 30, scale: 5000, threads: 64, target: "file: 's3://b/out/o{sequence}.csv', records_per_file: 100"},
		{gigabytes: 30, scale: 5000, threads: 64, target: "file: 's3://b/out/o{sequence}.csv.gz', records_per_file: 1000"},
		{gigabytes: 100, scale: 5000, threads: 256},
	} {
		m := l.simulate(t)
		t.Logf("%+v\n took %s, %+v\n counted %+v $%.3f\n estimat %+v\n moved %v longest %s backlog %d files %d", l, m.took, m.usage, m.counted, m.counted.Cost(job.AWS{}).Dollars, app.BillFor(m.usage), m.mostMoved, m.longest, m.backlog, len(m.output))
	}
}
