package view

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"tranche/internal/run"
)

// listed is how many files, sources or failed chunks a summary names.
const listed = 5

// Summary shows a run: each target as a sum that adds up, and for a run that needs attention, its
// cause and what to type next. Command returns the command line of a verb for this job.
func (s Screen) Summary(r run.Report, command func(verb string) string) {
	s.Printf("Run %s %s", r.Run, s.state(r.State))
	if !r.Ended.IsZero() {
		s.Printf(" after %s", Duration(r.Ended.Sub(r.Started)))
	}
	soFar := ""
	if !r.ReadAll {
		soFar = " so far"
	}
	s.Printf(": %s read%s, in %s.\n", Plural(r.Read, "record"), soFar, Plural(r.Chunks, "chunk"))

	table := tabwriter.NewWriter(s, 0, 0, 2, ' ', 0)
	row := func(name, text string) { _, _ = fmt.Fprintf(table, "  %s\t%s\n", name, Plain(text)) }
	for _, name := range r.TargetOrder {
		target := r.Targets[name]
		row(name, sum(r, target))
		for _, line := range slices.Concat(first(target.Files, "file"), notes(target)) {
			row("", line)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Totals)) {
		row(name, r.Totals[name])
	}
	if r.Variables != nil {
		row("variables", string(r.Variables)+" (of the first chunk)")
	}
	for _, line := range first(unusual(r.Sources), "source") {
		row("read as", line)
	}
	for _, line := range first(failures(r), "failed chunk") {
		row("failed", line)
	}
	_ = table.Flush()
	s.nextSteps(r, command)
}

func (s Screen) state(state run.State) string {
	switch state {
	case run.Succeeded:
		return s.paint(green, "succeeded")
	case run.Failed:
		return s.paint(red, "failed")
	case run.Cancelled:
		return s.paint(yellow, "was cancelled")
	default:
		return "is " + string(state)
	}
}

func sum(r run.Report, t run.TargetReport) string {
	text := fmt.Sprintf("%s read = %s written + %s filtered + %s rejected", Count(r.Read), Count(t.Written), Count(t.Filtered), Count(t.Rejected))
	if t.InDoubt != 0 {
		text += " + " + Count(t.InDoubt) + " in doubt"
	}
	if t.Pending != 0 {
		text += " + " + Count(t.Pending) + " pending"
	}
	if t.Rows != 0 {
		text += " (" + Plural(t.Rows, "row") + ")"
	}
	if t.Staged && t.Written > 0 {
		text += "; nothing published"
	}
	return text
}

func notes(t run.TargetReport) []string {
	lines := slices.Clone(t.Notes)
	if t.RepeatedKeys > 0 {
		lines = append(lines, "a key repeated "+Plural(t.RepeatedKeys, "time")+", and its last value stands")
	}
	if t.Skipped > 0 {
		lines = append(lines, Plural(t.Skipped, "record")+" in doubt, skipped as asked")
	}
	return lines
}

// unusual describes the sources that were not read in the plainest way.
func unusual(sources []run.SourceReport) (lines []string) {
	for _, source := range sources {
		var settings []string
		for _, name := range slices.Sorted(maps.Keys(source.Settled)) {
			if value := source.Settled[name]; name != "delimiter" || value != "," {
				settings = append(settings, fmt.Sprintf("%s %q", name, value))
			}
		}
		if settings != nil {
			lines = append(lines, source.Name+": "+strings.Join(settings, ", "))
		}
	}
	return lines
}

func failures(r run.Report) (lines []string) {
	for _, f := range r.FailedChunks {
		if len(r.FailedChunks) > 1 {
			lines = append(lines, fmt.Sprintf("chunk %d at %s: %s", f.Chunk, f.Target, f.Error))
		}
	}
	return lines
}

func first(lines []string, thing string) []string {
	if len(lines) <= listed {
		return lines
	}
	return append(lines[:listed-1:listed-1], "and "+Plural(int64(len(lines)-listed+1), "more "+thing))
}

func (s Screen) nextSteps(r run.Report, command func(string) string) {
	inDoubt := false
	for _, t := range r.Targets {
		inDoubt = inDoubt || t.InDoubt > t.Skipped
	}
	stopped := r.State == run.Failed || r.State == run.Cancelled
	if stopped {
		s.Printf("%s %s\n", s.paint(red, "Cause:"), Plain(r.Error))
	}
	if r.Rejects > 0 {
		s.Printf("See the %s: %s\n", Plural(r.Rejects, "reject"), command("rejects"))
	}
	switch {
	case !stopped:
	case inDoubt:
		s.Printf("See the records in doubt: %s\nCheck whether the target has them, then: %s --in-doubt resend (or skip)\n", command("rejects"), command("resume"))
	case r.Cause == run.SourceAtFault:
		s.Printf("Correct the source or the job, then: %s\n", command("run"))
	case r.Cause == run.TooManyRejects:
		s.Printf("Correct the source, then: %s\nOr raise errors.max_rejects, then: %s\n", command("run"), command("resume"))
	case r.State == run.Cancelled:
		s.Printf("To go on: %s\n", command("resume"))
	default:
		s.Printf("Fix the cause, then: %s\n", command("resume"))
	}
}
