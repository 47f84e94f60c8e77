package app

import (
	"errors"

	"tranche/internal/connector"
	"tranche/internal/job"
	"tranche/internal/run"
)

func newServiceSource(connector.Env, job.Source) (run.Source, error) {
	return nil, errors.ErrUnsupported
}

func newServiceTarget(connector.Env, connector.Feed, job.Target) (run.Target, error) {
	return nil, errors.ErrUnsupported
}

// defaultChunkSize is the chunk size of a job that gives none.
func defaultChunkSize(*job.Job) (int64, error) { return 10_000, nil }
