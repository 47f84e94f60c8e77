package view

import (
	"fmt"
	"maps"
	"slices"

	"tranche/internal/run"
)

// listed is how many files, sources or failed chunks a summary names.
const listed = 5

// Step is something to do after a run.
type Step struct{ Advice, Command string }

// Summary shows a run: each target as a sum that adds up, and for a run that needs attention, its
// cause and what to type next.
func (s Screen) Summary(r run.Report, steps []Step) {
	s.Printf("Run %s %s", r.Run, s.state(r.State))
	if !r.Ended.IsZero() {
		s.Printf(" after %s", Duration(r.Ended.Sub(r.Started)))
	}
	soFar := ""
	if !r.ReadAll {
		soFar = " so far"
	}
	s.Printf(": %s read%s, in %s.\n", Plural(r.Read, "record"), soFar, Plural(r.Chunks, "chunk"))

	var rows [][]string
	row := func(name, text string) { rows = append(rows, []string{oneLine(name), oneLine(text)}) }
	if r.RetryOf != "" {
		row("retry of", string(r.RetryOf))
	}
	for _, name := range r.TargetOrder {
		target := r.Targets[name]
		row(name, sum(r, target))
		for _, line := range Notes(target) {
			row("", line)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Totals)) {
		row(name, r.Totals[name])
	}
	if r.Variables != nil {
		row("variables", Variables(r)+" (of the first chunk)")
	}
	for _, line := range unusual(r.Sources) {
		row("read as", line)
	}
	for _, line := range first(failures(r), "failed chunk") {
		row("failed", line)
	}
	if r.Cost != nil {
		row("cost", fmt.Sprintf("about $%.4f on AWS (an estimate)", r.Cost.Dollars))
	}
	s.table("  ", rows)
	if r.Error != "" {
		s.Printf("%s %s\n", s.paint(red, "Cause:"), Plain(r.Error))
	}
	for _, step := range steps {
		s.Printf("%s: %s\n", step.Advice, Plain(step.Command))
	}
}

// Variables returns the first chunk's variables, without the escapes that storing them adds.
func Variables(r run.Report) string {
	text := slices.Clone(r.Variables)
	_ = text.Format()
	return string(text)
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

// Notes returns what else there is to say about a target.
func Notes(t run.TargetReport) []string {
	lines := slices.Concat(first(t.Files, "file"), t.Notes)
	if t.RepeatedKeys > 0 {
		lines = append(lines, "a key repeated "+Plural(t.RepeatedKeys, "time")+", and its last value stands")
	}
	if t.Skipped > 0 {
		lines = append(lines, Plural(t.Skipped, "record")+" in doubt, skipped as asked")
	}
	return lines
}

// unusual describes the sources that were not read in the plainest way.
func unusual(sources []run.SourceReport) []string {
	return Sources(slices.DeleteFunc(slices.Clone(sources), func(source run.SourceReport) bool {
		return len(source.Settled) == 0 || len(source.Settled) == 1 && source.Settled["delimiter"] == ","
	}))
}

func failures(r run.Report) (lines []string) {
	if len(r.FailedChunks) == 1 {
		return nil // It is the run's cause.
	}
	for _, f := range r.FailedChunks {
		lines = append(lines, fmt.Sprintf("chunk %d at %s: %s", f.Chunk, f.Target, f.Error))
	}
	return lines
}

func first(lines []string, thing string) []string {
	if len(lines) <= listed {
		return lines
	}
	return append(lines[:listed-1:listed-1], "and "+Plural(int64(len(lines)-listed+1), "more "+thing))
}
