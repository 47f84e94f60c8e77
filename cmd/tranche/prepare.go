package main

import (
	"cmp"
	"fmt"
	"strings"

	"tranche/internal/app"
	"tranche/internal/job"
	"tranche/internal/starter"
	"tranche/internal/view"
)

type initCmd struct {
	Source string            `arg:"" help:"A file, a glob in quotes, an s3:// URL, a database's URL or a REST URL."`
	Target string            `placeholder:"ADDRESS" help:"A file, an s3:// URL, a database's URL or a REST URL. Default: out/NAME.jsonl."`
	Table  string            `placeholder:"NAME" help:"The table to read or, if the source is a file, to load."`
	With   map[string]string `placeholder:"SETTING=VALUE" mapsep:"none" help:"Give the source a setting, such as encoding=windows-1252 or node=/data/orders."`
	Scan   int64             `default:"5000000" placeholder:"N" help:"Read at most so many records. In a longer source, types are only suggested. Default: 5000000."`
}

func (cmd *initCmd) Run(c *console) error {
	made, err := starter.Write(c.interrupt, starter.Request{Source: cmd.Source, Target: cmd.Target, Table: cmd.Table, With: cmd.With, Scan: max(cmd.Scan, 0)})
	if err != nil {
		return withFlagHint(err)
	}
	if _, err := fmt.Fprint(c.out, made.Text); err != nil {
		return err
	}
	for _, warning := range made.Warnings {
		c.err.Printf("%s\n", view.Plain(warning))
	}
	if view.NewScreen(c.out).IsTerminal() {
		c.err.Printf("\nTo save it, add: > job.yaml\nThen: tranche preview job.yaml\n")
	}
	return nil
}

// withFlagHint adds to an error that asks for a setting how to give one while there is no job file.
func withFlagHint(err error) error {
	for _, setting := range []string{"header_line", "merge_columns", "max_expansion", "page_size", "encoding", "format", "sheet", "node"} {
		if strings.Contains(err.Error(), setting) {
			return fmt.Errorf("%w\nTo give init a setting, add: --with %s=VALUE", err, setting)
		}
	}
	return err
}

type previewCmd struct {
	requestArgs `embed:""`
	Records     int64 `short:"n" default:"3" placeholder:"N" help:"How many source records to show. Default: 3."`
}

func (cmd *previewCmd) Run(c *console) error {
	return cmd.with(c, func(s *session) error {
		if cmd.Records < 1 || cmd.Records > 10_000 {
			return job.Errorf(0, "--records takes a number from 1 to 10000")
		}
		r, err := cmd.newRun(s, true)
		if err != nil {
			return err
		}
		preview, err := s.app.Preview(s.interrupt, s.job, r, cmd.Records)
		if preview == nil {
			return err
		}
		if cmd.JSON {
			return cmp.Or(s.printJSON(struct {
				verdict
				*app.Preview
			}{s.verdictOn(err), preview}), err)
		}
		view.NewScreen(s.out).Preview(preview)
		return err
	})
}

type checkCmd struct {
	requestArgs `embed:""`
}

func (cmd *checkCmd) Run(c *console) error {
	return cmd.with(c, func(s *session) error {
		r, err := cmd.newRun(s, true)
		if err != nil {
			return err
		}
		checkup, err := s.app.Check(s.interrupt, s.job, r)
		if checkup == nil {
			return err
		}
		if cmd.JSON {
			return cmp.Or(s.printJSON(struct {
				verdict
				*app.Checkup
			}{s.verdictOn(err), checkup}), err)
		}
		screen := view.NewScreen(s.out)
		if screen.Checkup(checkup); err == nil {
			screen.Printf("\nThe job is ready to run.\n")
		}
		return err
	})
}

type schemaCmd struct{}

func (schemaCmd) Run(c *console) error { return c.printJSON(job.JSONSchema()) }
