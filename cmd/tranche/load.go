package main

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"tranche/internal/app"
	"tranche/internal/job"
	"tranche/internal/run"
	"tranche/internal/view"
)

// requestArgs change a job for one run.
type requestArgs struct {
	jobArgs   `embed:""`
	Source    string            `placeholder:"PATH" help:"Read this file in place of the job's."`
	Set       map[string]string `placeholder:"NAME=VALUE" mapsep:"none" help:"Give a variable another value."`
	ChunkSize int64             `placeholder:"N" help:"Source records in a chunk."`
	Threads   int               `placeholder:"N" help:"Chunks to work on at once."`
}

func (args requestArgs) newRun(s *session, fresh bool) (r run.Record, err error) {
	request := app.Request{Source: args.Source, Set: args.Set, ChunkSize: args.ChunkSize, Threads: args.Threads, Fresh: fresh}
	// A path that is typed starts where the user is, and not at the job file.
	if path := request.Source; path != "" && path != "-" && !strings.Contains(path, "://") {
		if request.Source, err = filepath.Abs(path); err != nil {
			return r, err
		}
	}
	return s.app.NewRun(s.job, request)
}

type runCmd struct {
	requestArgs `embed:""`
	Fresh       bool `help:"Start again even though an unfinished run has delivered part of this source."`
}

func (cmd *runCmd) Run(c *console) error {
	return cmd.with(c, func(s *session) error {
		r, err := cmd.newRun(s, cmd.Fresh)
		if err != nil {
			return err
		}
		return s.follow(r, s.runner.Run)
	})
}

type resumeCmd struct {
	runArgs `embed:""`
	InDoubt *string `enum:"resend,skip" placeholder:"resend|skip" help:"Settle the records in doubt: send them again, or leave them out."`
	Force   bool    `help:"Resume even though a newer run has succeeded."`
	Threads int     `placeholder:"N" help:"Chunks to work on at once."`
}

func (cmd *resumeCmd) Run(c *console) error {
	return cmd.with(c, func(s *session) error {
		r, err := s.app.Find(s.ctx, cmd.ID, func(r run.Record) bool { return r.RetryOf != "" && r.State == run.Succeeded })
		if err != nil {
			return err
		}
		how := app.Resumption{Force: cmd.Force, Threads: max(0, cmd.Threads)}
		if cmd.InDoubt != nil {
			how.InDoubt = *cmd.InDoubt
		}
		if r.State == run.Succeeded {
			s.err.Printf("There is nothing to resume.\n")
			return s.conclude(r.ID)
		}
		if r, err = s.app.Resumed(s.ctx, s.job, r, how); err != nil {
			return err
		}
		return s.follow(r, s.runner.Continue)
	})
}

type retryCmd struct {
	jobArgs `embed:""`
	From    string `required:"" placeholder:"FILE" help:"The output of tranche rejects, corrected; or - for standard input."`
	Fresh   bool   `help:"Send them even though an unfinished retry has delivered some."`
}

func (cmd *retryCmd) Run(c *console) error {
	return cmd.with(c, func(s *session) error {
		var corrected io.Reader = os.Stdin
		if cmd.From != "-" {
			file, err := os.Open(cmd.From)
			if err != nil {
				return job.Errorf(0, "cannot read the rejects: %v", err)
			}
			defer file.Close()
			corrected = file
		}
		r, intake, err := s.app.NewRetry(s.ctx, s.job, corrected, cmd.Fresh)
		if err != nil {
			return err
		}
		if intake.Sent > 0 {
			s.err.Printf("Left out %s that the targets already have.\n", view.Plural(int64(intake.Sent), "record"))
		}
		if intake.InDoubt > 0 {
			s.err.Printf("Left out %s in doubt, which resume --in-doubt settles.\n", view.Plural(int64(intake.InDoubt), "record"))
		}
		if intake.ToSend > 0 {
			return s.follow(r, s.runner.Run)
		}
		s.err.Printf("There is nothing to send.\n")
		if cmd.JSON {
			return s.printJSON(map[string]any{"state": run.Succeeded, "read": 0})
		}
		return nil
	})
}

type cancelCmd struct {
	runArgs `embed:""`
}

func (cmd *cancelCmd) Run(c *console) error {
	return cmd.withRun(c, func(s *session, r run.Record) error {
		if err := s.app.Cancel(s.ctx, r, "cancelled on request"); err != nil {
			return err
		}
		return s.show(r)
	})
}

// follow shows progress while take brings a run to its end, and then the result.
func (s *session) follow(r run.Record, take func(ctx, interrupt context.Context, r run.Record) error) error {
	for _, t := range s.job.Targets {
		if s.args.JSON && t.Value.File != nil && t.Value.File.Path == "-" {
			return job.Errorf(t.Line, "target %s and --json would share standard output: leave --json out, and get the report from `tranche status --json`", t.Name)
		}
	}
	doneBefore := int64(0)
	if r.Epoch > 0 {
		if report, err := s.app.Report(s.ctx, r); err == nil {
			doneBefore = report.Read - report.Pending()
		}
	}
	progress := s.err.NewProgress(doneBefore)
	ended := make(chan error, 1)
	go func() { ended <- take(s.ctx, s.interrupt, r) }()
	tick, interrupted := time.NewTicker(250*time.Millisecond), s.interrupt.Done()
	defer tick.Stop()
	for {
		select {
		case err := <-ended:
			progress.Clear()
			if err != nil {
				return err
			}
			return s.conclude(r.ID)
		case <-interrupted:
			interrupted = nil
			progress.Clear()
			s.err.Printf("Stopping once the calls in flight have ended. Ctrl-C again stops at once.\n")
		case <-tick.C:
			if !progress.Due() {
				continue
			}
			if now, report, err := s.report(r.ID); err == nil {
				progress.Show(report, s.app.Ahead(s.ctx, now))
			}
		}
	}
}

func (s *session) report(id run.ID) (run.Record, run.Report, error) {
	r, err := run.LoadRecord(s.ctx, s.app.Store, id)
	if err != nil {
		return r, run.Report{}, err
	}
	report, err := s.app.Report(s.ctx, r)
	return r, report, err
}

// conclude shows how a run has ended, and fails unless it has succeeded.
func (s *session) conclude(id run.ID) error {
	r, report, err := s.report(id)
	if err != nil {
		return err
	}
	s.err.Summary(report, s.nextSteps(r, report))
	if s.args.JSON {
		if err := s.printJSON(report); err != nil {
			return err
		}
	}
	if report.State != run.Succeeded {
		return errReported
	}
	return nil
}
