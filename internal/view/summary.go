package view

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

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

	var rows [][]string
	row := func(name, text string) { rows = append(rows, []string{oneLine(name), oneLine(text)}) }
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
	for _, step := range NextSteps(r, command) {
		s.Printf("%s: %s\n", step.Advice, step.Command)
	}
}

// Variables returns the first chunk's variables, without the escapes that storing them adds.
func Variables(r run.Report) string {
	text := jsontext.Value(slices.Clone(r.Variables))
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

// Step is something to do after a run.
type Step struct{ Advice, Command string }

// NextSteps says what to do about a run that has rejects or has stopped.
func NextSteps(r run.Report, command func(verb string) string) (steps []Step) {
	add := func(advice, line string) { steps = append(steps, Step{advice, line}) }
	inDoubt := false
	for _, t := range r.Targets {
		inDoubt = inDoubt || t.InDoubt > t.Skipped
	}
	if r.Rejects > 0 {
		add("See the "+Plural(r.Rejects, "reject"), command("rejects"))
	}
	switch {
	case r.State == run.Succeeded && r.Rejects > 0:
		add("Save and correct that output, then", command("retry")+" --from FILE")
	case r.State != run.Failed && r.State != run.Cancelled:
	case inDoubt:
		add("See the records in doubt", command("rejects"))
		add("If the target lacks them", command("resume")+" --in-doubt resend")
		add("If it has them", command("resume")+" --in-doubt skip")
	case r.Cause == run.SourceAtFault:
		add("Correct the source or the job, then"+again(r), command("run"))
	case r.Cause == run.TooManyRejects:
		add("Correct the source, then"+again(r), command("run"))
		add("Or raise errors.max_rejects, then", command("resume"))
	case r.State == run.Cancelled:
		add("To go on", command("resume"))
	default:
		add("Fix the cause, then", command("resume"))
	}
	return steps
}

// again warns that a new run knows nothing of what this one has delivered.
func again(r run.Report) string {
	var have []string
	for _, name := range r.TargetOrder {
		if t := r.Targets[name]; !t.Staged && t.Written > 0 {
			have = append(have, name+" the "+Plural(t.Written, "record"))
		}
	}
	if have == nil {
		return ""
	}
	return " start anew, which sends " + strings.Join(have, " and ") + " again"
}
