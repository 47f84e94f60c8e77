package app

import (
	"context"
	"path/filepath"

	"tranche/internal/cloud"
	"tranche/internal/connector"
	"tranche/internal/connector/database"
	"tranche/internal/connector/file"
	"tranche/internal/connector/rejects"
	"tranche/internal/job"
	"tranche/internal/run"
	"tranche/internal/store/disk"
	"tranche/internal/store/s3"
)

func newSource(env connector.Env, j *job.Job, r run.Record) (run.Source, error) {
	switch s := j.Source; {
	case r.RetryOf != "":
		return rejects.NewSource(env, r), nil
	case s.File != nil:
		settings := *s.File
		if r.Source != "" {
			settings.Path, settings.Literal = r.Source, r.Triggered
			env.Locate = locateAsOf(r)
		}
		return file.NewSource(env, settings)
	case s.Database != nil:
		return database.NewSource(env, *s.Database, j.Line("source"))
	default:
		return newServiceSource(env, s)
	}
}

func newTarget(ctx context.Context, env connector.Env, feed connector.Feed, j *job.Job, t job.Target, databases *database.Targets) (run.Target, error) {
	switch {
	case t.File != nil:
		return newFileTarget(env, feed, j, *t.File)
	case t.Database != nil:
		return databases.New(ctx, env, feed, *t.Database)
	default:
		return newServiceTarget(env, feed, t)
	}
}

// newFileTarget refuses a name that would show a variable's first value, whatever the records set it to.
func newFileTarget(env connector.Env, feed connector.Feed, j *job.Job, settings job.FileTarget) (run.Target, error) {
	for _, name := range settings.NameVariables() {
		if j.Variables.Index(name) >= 0 && j.Transform.Set.Index(name) >= 0 {
			return nil, job.Errorf(feed.Line, "target %s: %s changes with the records, so to name files it must be under chunk_variables", feed.Name, name)
		}
	}
	return file.NewTarget(env, feed, settings)
}

func isIncremental(s job.Source) bool { return s.Database != nil && s.Database.Incremental != nil }

// isLive reports whether a target is written while chunks run.
func isLive(t job.Target) bool {
	if t.Database != nil {
		return t.Database.CommitChunks
	}
	return t.File == nil
}

var everyFile = disk.New("")

func locate(ctx context.Context, address string) (run.Store, string, error) {
	bucket, key, ok := s3.Split(address)
	if !ok {
		return everyFile, filepath.ToSlash(address), nil
	}
	client, err := cloud.S3For(ctx, bucket)
	return s3.New(client, bucket, ""), key, err
}
