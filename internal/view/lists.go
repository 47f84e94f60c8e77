package view

import (
	"fmt"
	"strings"
	"time"

	"tranche/internal/run"
)

// LogEntry shows one chunk on one line.
func (s Screen) LogEntry(e run.LogEntry) {
	parts := []string{fmt.Sprintf("%s  chunk %d  records %d-%d  thread %d  %s",
		e.Started.Format("2006-01-02T15:04:05.000Z"), e.Chunk, e.Span.First, e.Span.Last, e.Thread, Duration(e.Took))}
	for _, t := range e.Targets {
		part := fmt.Sprintf("%s: %d written", t.Target, t.Written)
		for i, n := range []int64{t.Filtered, t.Rejected, t.InDoubt} {
			if n > 0 {
				part += fmt.Sprintf(", %d %s", n, []string{"filtered", "rejected", "in doubt"}[i])
			}
		}
		parts = append(parts, part)
	}
	if e.Attempt > 1 {
		parts = append(parts, fmt.Sprintf("attempt %d", e.Attempt))
	}
	if e.Retries > 0 {
		parts = append(parts, fmt.Sprintf("retried %s (%s)", Plural(int64(e.Retries), "time"), Plain(e.Retried)))
	}
	if e.Error != "" {
		parts = append(parts, s.paint(red, "FAILED ")+Plain(e.Error))
	}
	s.Printf("%s\n", strings.ReplaceAll(strings.Join(parts, "  "), "\n", " "))
}

// Runs shows runs as a table.
func (s Screen) Runs(reports []run.Report) {
	if len(reports) == 0 {
		s.Printf("This job has not been run yet.\n")
		return
	}
	rows := [][]string{{"RUN", "STARTED (UTC)", "STATE", "TOOK", "READ", "REJECTS", "NOTE"}}
	for _, r := range reports {
		took, note := "", cut(oneLine(r.Error), 60)
		if !r.Ended.IsZero() {
			took = Duration(r.Ended.Sub(r.Started))
		}
		if note == "" && r.RetryOf != "" {
			note = "retry of " + string(r.RetryOf)
		}
		rows = append(rows, []string{string(r.Run), r.Started.Format(time.DateTime), string(r.State), took, Count(r.Read), Count(r.Rejects), note})
	}
	s.table("", rows)
}
