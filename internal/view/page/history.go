package page

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"tranche/internal/run"
	"tranche/internal/view"
)

const (
	// longPause is a time without any chunk that the charts leave out, as between a failure and its resume.
	longPause = 10 * time.Second
	// mostBars bounds the timeline: where chunks are too narrow to tell apart, neighbours share a bar.
	mostBars = 6000
	// slicesOfTime is the number of columns in the chart of throughput.
	slicesOfTime = 100
	// troublesListed is how many failed chunks are listed, and as many retried ones.
	troublesListed = 25
)

// history is a run's log, as charts. Positions are in percent of a chart's width.
type history struct {
	Lanes []lane
	// Pauses are where time is left out, and Idle is all of that time.
	Pauses []float64
	Idle   time.Duration
	Ticks  []string // evenly spaced
	// Rates holds the records a second in each slice of time, and Peak the most.
	Rates []int64
	Peak  int64

	Failed, Retried       []run.LogEntry
	Failures, WithRetries int64

	busy   run.Spans // in microseconds
	before []int64   // the busy time before each span, and at the end all of it
}

// bar is one chunk, or several in a row on one thread.
type bar struct {
	From, To    float64
	First, Last int64
	Chunks      int64
	Took        time.Duration
	outcome     outcome
}

type lane struct {
	Thread int
	Bars   []bar
}

// outcome ranks what became of a chunk. A bar shows the worst of its chunks.
type outcome int

const (
	clean outcome = iota
	rejects
	retried
	failed
)

func outcomeOf(e run.LogEntry) outcome {
	switch {
	case e.Error != "" || slices.ContainsFunc(e.Targets, func(t run.LogCounts) bool { return t.InDoubt > 0 }):
		return failed
	case e.Retries > 0:
		return retried
	case slices.ContainsFunc(e.Targets, func(t run.LogCounts) bool { return t.Rejected > 0 }):
		return rejects
	}
	return clean
}

// Class names the bar's outcome in the style sheet.
func (b bar) Class() string { return [...]string{"clean", "rejects", "retried", "failed"}[b.outcome] }

// Left and Width place the bar.
func (b bar) Left() float64  { return round(b.From) }
func (b bar) Width() float64 { return round(b.To - b.From) }

// Title describes the bar.
func (b bar) Title() string {
	note := [...]string{"", ", with rejects", ", retried", ", failed"}[b.outcome]
	if b.Chunks == 1 {
		return fmt.Sprintf("chunk %d: %s%s", b.First, view.Duration(b.Took), note)
	}
	return fmt.Sprintf("%s from %d to %d: %s%s", view.Plural(b.Chunks, "chunk"), b.First, b.Last, view.Duration(b.Took), strings.Replace(note, ",", ", some", 1))
}

// newHistory reads a log twice, for its extent and for its bars, so as not to hold it.
func newHistory(log func(visit func(run.LogEntry)) error) (*history, error) {
	h, threads := &history{}, 0
	err := log(func(e run.LogEntry) {
		h.busy = h.busy.With(run.Span{First: e.Started.UnixMicro(), Last: e.Started.Add(e.Took + longPause).UnixMicro()})
		threads = max(threads, e.Thread)
	})
	if err != nil || threads == 0 {
		return h, err
	}
	h.layOutTime()
	for i := range threads {
		h.Lanes = append(h.Lanes, lane{Thread: i + 1})
	}
	narrowest := max(0.3, 100*float64(threads)/mostBars)
	records := make([]float64, slicesOfTime)
	err = log(func(e run.LogEntry) {
		if e.Thread > threads { // The run is still going.
			return
		}
		b := bar{h.at(e.Started), h.at(e.Started.Add(e.Took)), e.Chunk, e.Chunk, 1, e.Took, outcomeOf(e)}
		h.Lanes[e.Thread-1].add(b, narrowest)
		if h.noteTrouble(e); e.Error == "" {
			spread(records, b, float64(e.Span.Len()))
		}
	})
	for _, n := range records {
		h.Rates = append(h.Rates, int64(n*slicesOfTime/(float64(h.length())/1e6)))
	}
	h.Peak = slices.Max(h.Rates)
	return h, err
}

// layOutTime puts the busy spans side by side, and labels them with the time since the first began.
func (h *history) layOutTime() {
	h.before = []int64{0}
	for i := range h.busy {
		h.busy[i].Last -= longPause.Microseconds()
		h.before = append(h.before, h.before[i]+h.busy[i].Len())
	}
	start := h.busy[0].First
	h.Idle = time.Duration(h.busy[len(h.busy)-1].Last+1-start-h.length()) * time.Microsecond
	for _, span := range h.busy[1:] {
		h.Pauses = append(h.Pauses, round(h.at(time.UnixMicro(span.First))))
	}
	for at := int64(0); at <= 100; at += 25 {
		elapsed := (h.length() - 1) * at / 100
		after, _ := slices.BinarySearch(h.before, elapsed+1)
		since := h.busy[after-1].First + elapsed - h.before[after-1] - start
		h.Ticks = append(h.Ticks, view.Duration(time.Duration(since)*time.Microsecond))
	}
}

func (h *history) length() int64 { return h.before[len(h.busy)] }

func (h *history) at(t time.Time) float64 {
	i, _ := slices.BinarySearchFunc(h.busy, t.UnixMicro(), func(s run.Span, t int64) int { return int(s.Last - t) })
	if i == len(h.busy) {
		return 100
	}
	return 100 * float64(h.before[i]+max(0, t.UnixMicro()-h.busy[i].First)) / float64(h.length())
}

func (l *lane) add(b bar, narrowest float64) {
	if len(l.Bars) > 0 {
		last := &l.Bars[len(l.Bars)-1]
		if from, to := min(last.From, b.From), max(last.To, b.To); to-from <= narrowest {
			*last = bar{from, to, last.First, b.Last, last.Chunks + 1, last.Took + b.Took, max(last.outcome, b.outcome)}
			return
		}
	}
	l.Bars = append(l.Bars, b)
}

// spread shares a bar's records among the slices of time that it covers.
func spread(records []float64, b bar, n float64) {
	const width = 100.0 / slicesOfTime
	first, last := min(int(b.From/width), slicesOfTime-1), min(int(b.To/width), slicesOfTime-1)
	if first == last {
		records[first] += n
		return
	}
	for i := first; i <= last; i++ {
		records[i] += n * (min(b.To, float64(i+1)*width) - max(b.From, float64(i)*width)) / (b.To - b.From)
	}
}

func (h *history) noteTrouble(e run.LogEntry) {
	list, count := &h.Retried, &h.WithRetries
	if e.Error != "" {
		list, count = &h.Failed, &h.Failures
	} else if e.Retries == 0 {
		return
	}
	if *count++; len(*list) < troublesListed {
		*list = append(*list, e)
	}
}

func round(x float64) float64 { return math.Round(100*x) / 100 }
