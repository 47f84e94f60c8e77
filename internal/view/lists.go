package view

import (
	"fmt"
	"strings"
	"text/tabwriter"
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
	table := tabwriter.NewWriter(s, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "RUN\tSTARTED (UTC)\tSTATE\tTOOK\tREAD\tREJECTS\tNOTE")
	for _, r := range reports {
		took, note := "", []rune(strings.ReplaceAll(Plain(r.Error), "\n", " "))
		if !r.Ended.IsZero() {
			took = Duration(r.Ended.Sub(r.Started))
		}
		if len(note) > 60 {
			note = append(note[:59], '…')
		} else if len(note) == 0 && r.RetryOf != "" {
			note = []rune("retry of " + r.RetryOf)
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", r.Run, r.Started.Format(time.DateTime), r.State, took, Count(r.Read), Count(r.Rejects), string(note))
	}
	_ = table.Flush()
}
