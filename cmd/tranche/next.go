package main

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"tranche/internal/run"
	"tranche/internal/view"
)

// nextSteps says what to do about a run that has rejects or has stopped, in commands that can be pasted.
func (s *session) nextSteps(r run.Record, report run.Report) (steps []view.Step) {
	add := func(advice, verb string, more ...string) {
		steps = append(steps, view.Step{Advice: advice, Command: strings.Join(append([]string{"tranche", verb, s.args.words()}, more...), " ")})
	}
	id, inDoubt := string(r.ID), false
	for _, t := range report.Targets {
		inDoubt = inDoubt || t.InDoubt > t.Skipped
	}
	if report.Rejects > 0 {
		add("See the "+view.Plural(report.Rejects, "reject"), "rejects", id)
	}
	switch {
	case report.State == run.Succeeded && report.Rejects > 0:
		add("Save and correct that output, then", "retry", "--from FILE")
	case report.State != run.Failed && report.State != run.Cancelled:
	case inDoubt:
		add("See the records in doubt", "rejects", id)
		add("If the target lacks them", "resume", id, "--in-doubt resend")
		add("If it has them", "resume", id, "--in-doubt skip")
	case report.Cause == run.SourceAtFault:
		add("Correct the source or the job, then"+sendsAgain(report), "run", flagsOf(r)...)
	case report.Cause == run.TooManyRejects:
		add("Correct the source, then"+sendsAgain(report), "run", flagsOf(r)...)
		add("Or raise errors.max_rejects, then", "resume", id)
	case report.State == run.Cancelled:
		add("To go on", "resume", id)
	default:
		add("Fix the cause, then", "resume", id)
	}
	// A retry is now the latest run, and its success must not hide the failure before it.
	if r.RetryOf != "" {
		if _, first, err := s.report(r.RetryOf); err == nil && first.State != run.Succeeded {
			add("The run that rejected them has not succeeded", "status", string(r.RetryOf))
		}
	}
	return steps
}

// flagsOf returns the flags that give a new run the source and the variables of r.
func flagsOf(r run.Record) (flags []string) {
	if r.Source != "" {
		flags = append(flags, "--source", shellWord(r.Source))
	}
	for _, name := range slices.Sorted(maps.Keys(r.Set)) {
		flags = append(flags, "--set", shellWord(name+"="+r.Set[name]))
	}
	return flags
}

// sendsAgain warns that a new run knows nothing of what this one has delivered.
func sendsAgain(r run.Report) string {
	var have []string
	for _, name := range r.TargetOrder {
		if t := r.Targets[name]; !t.Staged && t.Written > 0 {
			have = append(have, name+" the "+view.Plural(t.Written, "record"))
		}
	}
	if have == nil {
		return ""
	}
	return " start anew, which sends " + strings.Join(have, " and ") + " again"
}

func shellWord(word string) string {
	if regexp.MustCompile(`^[\w./:=\\-]+$`).MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
