package simulation

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"tranche/internal/record"
	"tranche/internal/run"
)

var (
	seeds   = flag.Uint64("seeds", 500, "how many worlds to simulate")
	oneSeed = flag.Uint64("seed", 0, "the one world to simulate, with a trace")
)

func TestFaultsLoseDoubleAndHangNothing(t *testing.T) {
	if *oneSeed != 0 {
		w := newWorld(*oneSeed)
		w.dice.trace = func(format string, args ...any) {
			fmt.Println(time.Now().Format("15:04:05.000"), fmt.Sprintf(format, args...))
		}
		playSafely(t, *oneSeed, w)
		return
	}
	const shares = 4
	for share := range uint64(shares) {
		t.Run(fmt.Sprint(share), func(t *testing.T) {
			t.Parallel()
			for seed := share + 1; seed <= *seeds; seed += shares {
				playSafely(t, seed, newWorld(seed))
			}
		})
	}
}

func playSafely(t *testing.T, seed uint64, w *world) {
	if broken := w.play(t); broken != nil {
		t.Errorf("-seed %d: %v\n%s", seed, w.scenario, strings.Join(broken[:min(3, len(broken))], "\n"))
	}
}

func TestEachSafeguardIsMissedWhenTakenAway(t *testing.T) {
	for without, faults := range map[safeguard]fault{lease: repeats, ledger: crashes, compareAndSwap: repeats | crashes, epoch: cancels, doubtMark: crashes} {
		t.Run(string(without), func(t *testing.T) {
			t.Parallel()
			for seed := uint64(1); seed <= 10_000; seed++ {
				w := newWorld(seed)
				if w.without, w.faults = without, faults; len(w.play(t)) > 0 {
					t.Logf("%s is missed with seed %d: %s", without, seed, w.violations[0])
					return
				}
			}
			t.Error("no world noticed")
		})
	}
}

func TestTheTotalsCheckFailsARunThatDropsOrDoublesARecord(t *testing.T) {
	for name, change := range map[string]func(*record.Batch){"Drop": dropLast, "Double": doubleLast} {
		for place, sabotage := range map[string]func(*run.Plan){
			"InTheReader":   func(p *run.Plan) { p.Source = faultySource{p.Source, change} },
			"InTheWorker":   func(p *run.Plan) { p.Targets[1] = faultyStage{p.Targets[1].(run.Stage), change} },
			"BeforeASink":   func(p *run.Plan) { p.Targets[2] = faultySink{p.Targets[2].(run.Sink), change} },
			"AmongTheParts": func(p *run.Plan) { p.Targets[1] = faultyParts{p.Targets[1].(run.Stage), name == "Drop"} },
		} {
			t.Run(name+place, func(t *testing.T) {
				w := newWorld(1)
				w.scenario = scenario{source: "csv", targets: []string{oneFile, stagedTable, chunkedTable}, chunkSize: 2, threads: 2,
					timeout: time.Minute, data: [][]order{{{1000, 1, "1", "a"}, {1001, 2, "2", "b"}, {1002, 3, "3", "c"}}}}
				w.sabotage, w.resumes = sabotage, 0
				w.play(t)
				if report := w.histories[0].report; report.State != run.Failed || !strings.Contains(report.Error, "the totals check failed") {
					t.Errorf("the run is %s: %s", report.State, report.Error)
				}
				if _, published := w.objects[outputFolder+"file.csv"]; published || len(w.servers[stagedTable].applied) > 0 {
					t.Error("something was published")
				}
			})
		}
	}
}
