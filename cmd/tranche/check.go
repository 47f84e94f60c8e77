package main

import "tranche/internal/view"

type checkCmd struct {
	requestArgs `embed:""`
}

func (cmd *checkCmd) Run(c *console) error {
	return cmd.with(c, func(s *session) error {
		r, err := cmd.newRun(s, true)
		if err != nil {
			return err
		}
		plan, err := s.app.Inspect(s.interrupt, r)
		if err != nil {
			return err
		}
		if err := s.app.CheckBeforeWriting(s.interrupt, r, plan); err != nil {
			return err
		}
		if cmd.JSON {
			return s.printJSON(map[string]any{"state": "ready", "chunk_size": r.ChunkSize, "threads": r.Threads})
		}
		view.NewScreen(s.out).Printf("%s is ready to run, with chunks of %s on %s.\n", cmd.Job, view.Plural(r.ChunkSize, "record"), view.Plural(int64(r.Threads), "thread"))
		return nil
	})
}
