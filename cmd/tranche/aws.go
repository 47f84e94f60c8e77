package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"tranche/infra"
	"tranche/internal/app"
	"tranche/internal/cloud"
	"tranche/internal/job"
	"tranche/internal/run"
	"tranche/internal/store/s3"
	"tranche/internal/view"
)

// words are the arguments that make another command be about the same job in the same place.
func (args jobArgs) words() string {
	if args.AWS {
		return "--aws " + shellWord(args.Job)
	}
	return shellWord(args.Job)
}

// connect moves the session to the job's stack.
func (s *session) connect() error {
	text, err := os.ReadFile(s.args.Job)
	if err != nil {
		return err
	}
	stack, err := infra.Locate(s.interrupt, s.job)
	if err != nil {
		return err
	}
	deployment, err := stack.Deployment(s.interrupt)
	if err != nil {
		return err
	}
	remote := app.NewAWS(deployment)
	remote.Expect = app.JobKey(s.job, text)
	s.app, s.runner = remote.App, remote
	return nil
}

// stackArgs are what the commands about a stack take.
type stackArgs struct {
	Job  string `arg:"" help:"The job file."`
	JSON bool   `help:"Print the result as JSON on standard output."`
}

func (args stackArgs) with(c *console, do func(*session) error) error {
	return jobArgs{Job: args.Job, JSON: args.JSON}.with(c, do)
}

type deployCmd struct {
	stackArgs `embed:""`
	Plan      bool   `help:"Show what would change, and change nothing."`
	Functions string `placeholder:"FOLDER" help:"Take the three functions' zips from this folder."`
	X86       bool   `name:"x86" help:"Deploy for x86_64 and not arm64, as LocalStack needs on such a machine."`
}

func (cmd *deployCmd) Run(c *console) error {
	return cmd.with(c, func(s *session) error {
		text, err := os.ReadFile(cmd.Job)
		if err != nil {
			return err
		}
		plan, err := infra.Prepare(s.interrupt, s.job, text, infra.Options{Functions: cmd.Functions, X86: cmd.X86, Log: s.err})
		if err != nil {
			return err
		}
		if len(plan.Changes) > 0 && !cmd.JSON {
			fmt.Fprintf(s.out, "Changes to %s:\n%s\n", plan.Stack, strings.Join(plan.Changes, "\n"))
		}
		if !cmd.Plan {
			if err := plan.Apply(s.interrupt); err != nil {
				return err
			}
		}
		if !cmd.Plan || len(plan.Changes) == 0 {
			s.err.Printf("%s is up to date. Start a run with: tranche run --aws %s\n", plan.Stack, shellWord(cmd.Job))
		}
		if cmd.JSON {
			return s.printJSON(map[string]any{"stack": plan.Stack.Name, "changes": append([]string{}, plan.Changes...), "applied": !cmd.Plan})
		}
		return nil
	})
}

type destroyCmd struct {
	stackArgs     `embed:""`
	DeleteHistory bool `help:"Also delete the state bucket: all runs, their rejects, and the marks of incremental sources."`
	DeleteOutputs bool `help:"Also delete the files that the runs in the history wrote."`
	Force         bool `help:"Cancel the runs that are still going."`
}

func (cmd *destroyCmd) Run(c *console) error {
	return cmd.with(c, func(s *session) error {
		stack, err := infra.Locate(s.interrupt, s.job)
		if err != nil {
			return err
		}
		records, err := cmd.stopRuns(s, stack)
		if err != nil {
			return err
		}
		existed, err := stack.Destroy(s.interrupt)
		if err != nil {
			return err
		}
		s.err.Printf("%s is gone.\n", stack)
		if cmd.DeleteOutputs {
			if err := s.deleteOutputs(records); err != nil {
				return err
			}
		}
		if cmd.DeleteHistory {
			if err := stack.DeleteHistory(s.interrupt); err != nil {
				return err
			}
		} else if len(records) > 0 {
			s.err.Printf("The history of %s stays in s3://%s.\n", view.Plural(int64(len(records)), "run"), stack.Bucket())
		}
		if cmd.JSON {
			return s.printJSON(map[string]any{"stack": stack.Name, "existed": existed})
		}
		return nil
	})
}

// stopRuns returns the job's runs once none is going: without its queues, a run would never end.
func (cmd *destroyCmd) stopRuns(s *session, stack infra.Stack) ([]run.Record, error) {
	deployment, err := stack.Deployment(s.interrupt)
	if _, absent := errors.AsType[*job.Error](err); absent || err == nil && deployment.Job == "" && !cmd.DeleteOutputs {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	s.app = app.NewAWS(deployment).App
	ids, err := run.IDs(s.interrupt, s.app.Store)
	if err != nil {
		return nil, err
	}
	records, err := run.LoadRecords(s.interrupt, s.app.Store, ids)
	if err != nil {
		return nil, err
	}
	records = slices.DeleteFunc(records, func(r run.Record) bool { return r.ID == "" })
	for _, r := range records {
		if r.State.Ended() {
			continue
		}
		if !cmd.Force {
			return nil, job.Errorf(0, "run %s is still going: wait for it, or add --force to cancel it", r.ID)
		}
		if err := s.app.Cancel(s.ctx, r, "its stack was destroyed"); err != nil {
			return nil, err
		}
	}
	return records, nil
}

func (s *session) deleteOutputs(records []run.Record) error {
	keys := map[string][]string{} // by bucket
	for _, r := range records {
		report, err := s.app.Report(s.interrupt, r)
		if err != nil {
			return err
		}
		for _, target := range report.Targets {
			for _, file := range target.Files {
				if bucket, key, ok := s3.Split(file); ok {
					keys[bucket] = append(keys[bucket], key)
				}
			}
		}
	}
	for bucket, keys := range keys {
		client, err := cloud.S3For(s.interrupt, bucket)
		if err != nil {
			return err
		}
		keys = slices.Compact(slices.Sorted(slices.Values(keys)))
		if err := s3.New(client, bucket, "").Delete(s.interrupt, keys...); err != nil {
			return err
		}
		s.err.Printf("Deleted %s in s3://%s.\n", view.Plural(int64(len(keys)), "file"), bucket)
	}
	return nil
}
