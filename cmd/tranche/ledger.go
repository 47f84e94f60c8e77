package main

import (
	"fmt"
	"path/filepath"
	"slices"

	"tranche/internal/connector"
	"tranche/internal/connector/database"
	"tranche/internal/job"
)

type ledgerCmd struct {
	jobArgs `embed:""`
}

func (cmd *ledgerCmd) Run(c *console) error {
	type ledger struct {
		Database string `json:"database"`
		SQL      string `json:"sql"`
	}
	return cmd.with(c, func(s *session) error {
		var ledgers []ledger
		env := connector.Env{Dir: filepath.Dir(s.job.Path), Vault: s.app.Vault}
		for _, t := range s.job.Targets {
			if t.Value.Database == nil {
				continue
			}
			name, ddl, err := database.LedgerDDL(s.ctx, env, *t.Value.Database, t.Line)
			if err != nil {
				return err
			}
			if !slices.Contains(ledgers, ledger{name, ddl}) {
				ledgers = append(ledgers, ledger{name, ddl})
			}
		}
		if ledgers == nil {
			return job.Errorf(0, "the job has no database target, so it needs no ledger")
		}
		if cmd.JSON {
			return s.printJSON(ledgers)
		}
		for _, l := range ledgers {
			fmt.Fprintf(s.out, "-- In %q. The job's user needs SELECT, INSERT, UPDATE and DELETE on it.\n%s;\n", l.Database, l.SQL)
		}
		return nil
	})
}
