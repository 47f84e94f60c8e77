package app

import (
	"errors"

	"tranche/internal/connector"
	"tranche/internal/job"
	"tranche/internal/run"
)

func newDatabaseSource(connector.Env, job.DatabaseSource) (run.Source, error) {
	return nil, errors.ErrUnsupported
}

func newDatabaseTarget(connector.Env, connector.Feed, job.DatabaseTarget) (run.Target, error) {
	return nil, errors.ErrUnsupported
}

func commitsChunks(job.DatabaseTarget) bool { return false }

func isIncremental(job.Source) bool { return false }
