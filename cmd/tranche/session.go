package main

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"tranche/internal/app"
	"tranche/internal/job"
	"tranche/internal/run"
)

// jobArgs are what every command about a job takes.
type jobArgs struct {
	Job  string `arg:"" help:"The job file."`
	JSON bool   `help:"Print the result as JSON on standard output."`
	AWS  bool   `name:"aws" help:"Use the job's stack on AWS, and not this machine."`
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
		if args.AWS {
			err = s.connect()
		}
		if err == nil {
			defer s.app.Close()
			err = do(s)
		}
	}
	if err == nil || errors.Is(err, errReported) {
		return err
	}
	return s.explain(err)
}

func (s *session) explain(err error) error {
	v := s.verdictOn(err)
	if _, isMistake := errors.AsType[*job.Error](err); isMistake {
		return &job.Error{Message: v.Error}
	}
	return errors.New(v.Error)
}

// verdict is how JSON tells the result of a command that has no run to report.
type verdict struct {
	State string `json:"state"`
	Error string `json:"error,omitempty"`
}

func (s *session) verdictOn(err error) verdict {
	if err == nil {
		return verdict{State: "ready"}
	}
	text := strings.ReplaceAll(err.Error(), "tranche resume JOB", "tranche resume "+s.args.words())
	if mistake, ok := errors.AsType[*job.Error](err); ok && mistake.Line > 0 {
		text = s.args.Job + ", " + mistake.Error()
	}
	if s.app != nil {
		text = s.app.Redact(text)
	}
	return verdict{string(run.Failed), text}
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

func (c *console) printJSON(value any) error {
	c.owesJSON = false
	encoder := json.NewEncoder(c.out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
