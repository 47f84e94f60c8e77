package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"tranche/internal/app"
	"tranche/internal/job"
	"tranche/internal/run"
	"tranche/internal/view"
)

// jobArgs are what every command about a job takes.
type jobArgs struct {
	Job  string `arg:"" help:"The job file."`
	JSON bool   `help:"Print the result as JSON on standard output."`
}

// runArgs are what every command about a run takes.
type runArgs struct {
	jobArgs `embed:""`
	ID      string `arg:"" optional:"" name:"run" help:"The run's id, or its start. Default: the latest run."`
}

// runner takes runs to their end. When interrupt is done, it stops in good order.
type runner interface {
	Run(ctx, interrupt context.Context, r run.Record) error
	Continue(ctx, interrupt context.Context, r run.Record) error
}

// session is one command's view of a job.
type session struct {
	*console
	args   jobArgs
	job    *job.Job
	app    *app.App
	runner runner
}

// with opens a job for do, and makes any error fit to show: placed in the job file, and without secrets.
func (args jobArgs) with(c *console, do func(*session) error) (err error) {
	s := &session{console: c, args: args}
	if s.job, err = job.Load(args.Job); err == nil {
		local := app.NewLocal(s.job)
		s.app, s.runner = local.App, local
		defer s.app.Close()
		err = do(s)
	}
	if err == nil || errors.Is(err, errReported) {
		return err
	}
	return s.explain(err)
}

func (s *session) explain(err error) error {
	text := strings.ReplaceAll(err.Error(), "tranche resume JOB", "tranche resume "+shellWord(s.args.Job))
	mistake, isMistake := errors.AsType[*job.Error](err)
	if isMistake && mistake.Line > 0 {
		text = s.args.Job + ", " + mistake.Error()
	}
	if s.app != nil {
		text = s.app.Redact(text)
	}
	if s.args.JSON {
		_ = s.printJSON(map[string]string{"state": string(run.Failed), "error": text})
	}
	if isMistake {
		return &job.Error{Message: text}
	}
	return errors.New(text)
}

// withRun opens a job and finds the run that the arguments name.
func (args runArgs) withRun(c *console, do func(*session, run.Record) error) error {
	return args.with(c, func(s *session) error {
		r, err := s.app.Find(s.ctx, args.ID, nil)
		if err != nil {
			return err
		}
		return do(s, r)
	})
}

func (s *session) printJSON(value any) error {
	encoder := json.NewEncoder(s.out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// summarize shows a report on a screen, with commands that can be pasted.
func (s *session) summarize(on view.Screen, report run.Report) {
	on.Summary(report, func(verb string) string {
		if verb == "run" {
			return "tranche run " + shellWord(s.args.Job)
		}
		return fmt.Sprintf("tranche %s %s %s", verb, shellWord(s.args.Job), report.Run)
	})
}

func shellWord(word string) string {
	if regexp.MustCompile(`^[\w./:\\-]+$`).MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
