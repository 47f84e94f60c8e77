package page

import (
	"math"
	"testing"
	"time"

	"tranche/internal/run"
)

func historyOf(t *testing.T, entries []run.LogEntry) *history {
	h, err := newHistory(func(visit func(run.LogEntry)) error {
		for _, e := range entries {
			visit(e)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func TestOneFailureAmongManyChunksStaysVisible(t *testing.T) {
	for _, threads := range []int{1, 8, 500} {
		var entries []run.LogEntry
		for i := range int64(100_000) {
			entries = append(entries, run.LogEntry{Chunk: i + 1, Span: run.Span{First: i + 1, Last: i + 1}, Thread: int(i)%threads + 1,
				Started: time.UnixMilli(i / int64(threads)), Took: time.Millisecond})
		}
		entries[54_320].Error = "refused"
		h := historyOf(t, entries)
		var bars, chunks, failures int64
		for _, lane := range h.Lanes {
			for _, b := range lane.Bars {
				if bars, chunks = bars+1, chunks+b.Chunks; b.outcome == failed {
					failures++
				}
			}
		}
		if bars > 2*mostBars || chunks != 100_000 || failures != 1 || h.Failed[0].Chunk != 54_321 {
			t.Errorf("on %d threads, %d bars hold %d chunks and %d failures", threads, bars, chunks, failures)
		}
		if want := 1000 * float64(threads); math.Abs(float64(h.Peak)/want-1) > 0.01 {
			t.Errorf("the peak is %d records a second, want %v", h.Peak, want)
		}
	}
}

func TestTheWaitForAResumeIsLeftOut(t *testing.T) {
	night := time.Unix(0, 0)
	h := historyOf(t, []run.LogEntry{
		{Chunk: 2, Thread: 1, Started: night.Add(7 * time.Hour), Took: time.Second},
		{Chunk: 1, Thread: 1, Started: night, Took: 3 * time.Second},
	})
	if b := h.Lanes[0].Bars[0]; b.Left() != 75 || b.Width() != 25 || len(h.Pauses) != 1 || h.Ticks[4] != "7h0m1s" {
		t.Errorf("%+v", h)
	}
}

func TestReasonsThatDifferOnlyInValuesAreOneGroup(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{`column n: "x" is not an int`, `column n: "a \"b\"" is not an int`, true},
		{`column n1: "x" is not an int`, `column n2: "x" is not an int`, false},
		{`Key (id)=(17) already exists`, `Key (id)=(2026-01-31) already exists`, true},
		{`Duplicate entry 'a' for a@example.com`, `Duplicate entry 'b' for b@example.com`, true},
		{`null value in column "a"`, `null value in column "b"`, false},
		{`host answered 400`, `host answered 422`, false},
	} {
		if a, b := patternOf(c.a), patternOf(c.b); (a == b) != c.same {
			t.Errorf("%s and %s", a, b)
		}
	}
}
