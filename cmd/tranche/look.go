package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"os"

	"tranche/internal/app"
	"tranche/internal/job"
	"tranche/internal/run"
	"tranche/internal/view"
	"tranche/internal/view/page"
)

type statusCmd struct {
	runArgs `embed:""`
}

func (cmd *statusCmd) Run(c *console) error { return cmd.withRun(c, (*session).show) }

// show prints a run as it now stands.
func (s *session) show(r run.Record) error {
	r, report, err := s.report(r.ID)
	if err != nil {
		return err
	}
	if s.args.JSON {
		return s.printJSON(report)
	}
	view.NewScreen(s.out).Summary(report, s.nextSteps(r, report))
	return nil
}

type logsCmd struct {
	runArgs `embed:""`
}

func (cmd *logsCmd) Run(c *console) error {
	return cmd.withRun(c, func(s *session, r run.Record) error {
		out := bufio.NewWriter(s.out)
		screen, encoder := view.NewScreen(s.out), json.NewEncoder(out)
		screen.Writer = out
		err := run.ReadLog(s.ctx, s.app.Store, r, func(entry run.LogEntry) error {
			if cmd.JSON {
				return encoder.Encode(entry)
			}
			screen.LogEntry(entry)
			return s.interrupt.Err()
		})
		return cmp.Or(err, out.Flush())
	})
}

type rejectsCmd struct {
	runArgs `embed:""`
}

func (cmd *rejectsCmd) Run(c *console) error {
	return cmd.withRun(c, func(s *session, r run.Record) error { return s.app.WriteRejects(s.interrupt, r, s.out) })
}

type reportCmd struct {
	runArgs `embed:""`
	Out     string `short:"o" placeholder:"FILE" help:"Where to write the page. Default: standard output or, on a terminal, NAME-RUN.html."`
}

func (cmd *reportCmd) Run(c *console) error {
	return cmd.withRun(c, func(s *session, r run.Record) error {
		report, err := s.app.Report(s.ctx, r)
		if err != nil {
			return err
		}
		var html bytes.Buffer
		if err := page.Write(s.interrupt, &html, s.app.Env, r, report, s.nextSteps(r, report)); err != nil {
			return err
		}
		if cmd.Out == "-" || cmd.Out == "" && !cmd.JSON && !view.NewScreen(s.out).IsTerminal() {
			_, err := html.WriteTo(s.out)
			return err
		}
		path := cmp.Or(cmd.Out, r.Name+"-"+string(r.ID)+".html")
		if err := os.WriteFile(path, html.Bytes(), 0o666); err != nil {
			return err
		}
		s.err.Printf("Wrote %s\n", path)
		if cmd.JSON {
			return s.printJSON(report)
		}
		return nil
	})
}

type runsCmd struct {
	jobArgs `embed:""`
	Last    int `default:"20" placeholder:"N" help:"How many to list. Default: 20."`
}

func (cmd *runsCmd) Run(c *console) error {
	return cmd.with(c, func(s *session) error {
		ids, err := run.IDs(s.ctx, s.app.Store)
		if err != nil {
			return err
		}
		reports := []run.Report{}
		for _, id := range ids[:min(len(ids), max(cmd.Last, 0))] {
			_, report, err := s.report(id)
			if err == nil {
				reports = append(reports, report)
			} else if !errors.Is(err, run.ErrNotFound) {
				return err
			}
		}
		if cmd.JSON {
			return s.printJSON(reports)
		}
		view.NewScreen(s.out).Runs(reports)
		return nil
	})
}

type pruneCmd struct {
	jobArgs    `embed:""`
	Keep       int  `default:"10" placeholder:"N" help:"How many of the newest runs to keep. Default: 10."`
	Unfinished bool `help:"Also remove old runs that could be resumed."`
}

func (cmd *pruneCmd) Run(c *console) error {
	return cmd.with(c, func(s *session) error {
		if cmd.AWS {
			return job.Errorf(0, "runs on AWS are removed after aws.history_days")
		}
		removed, resumable, err := app.NewLocal(s.job).Prune(s.ctx, cmd.Keep, cmd.Unfinished)
		if err != nil {
			return err
		}
		s.err.Printf("Removed %s, with their logs and rejects.\n", view.Plural(int64(len(removed)), "run"))
		if resumable > 0 {
			s.err.Printf("Kept %s that can be resumed: --unfinished removes those too.\n", view.Plural(int64(resumable), "older run"))
		}
		if cmd.JSON {
			return s.printJSON(map[string]any{"removed": append([]run.ID{}, removed...), "resumable": resumable})
		}
		return nil
	})
}
