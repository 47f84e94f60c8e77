package app

import (
	"tranche/internal/connector"
	"tranche/internal/connector/file"
	"tranche/internal/job"
	"tranche/internal/run"
)

// newFileTarget refuses a name that would show a variable's first value, whatever the records set it to.
func newFileTarget(env connector.Env, feed connector.Feed, j *job.Job, settings job.FileTarget) (run.Target, error) {
	for _, name := range settings.NameVariables() {
		if j.Variables.Index(name) >= 0 && j.Transform.Set.Index(name) >= 0 {
			return nil, job.Errorf(feed.Line, "target %s: %s changes with the records, so to name files it must be under chunk_variables", feed.Name, name)
		}
	}
	return file.NewTarget(env, feed, settings)
}
