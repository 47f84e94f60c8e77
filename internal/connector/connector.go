// Package connector holds what every source and target is told about its run.
package connector

import (
	"sync"
	"time"

	"tranche/internal/job"
	"tranche/internal/record"
	"tranche/internal/run"
	"tranche/internal/secret"
)

// Env is the run that a source or target is made for.
type Env struct {
	Job        string
	Run        string
	Time       time.Time // the run's fixed clock, in Zone
	Zone       *time.Location
	Dir        string         // where relative paths start
	Variables  []record.Field // as each chunk starts with them
	Types      job.Named[job.Type]
	Limits     job.Limits // with defaults filled in
	ChunkSize  int64
	Threads    int
	MaxRejects job.RejectLimit
	// Spread says that each thread is a process of its own, as on Lambda.
	Spread bool
	// Retry says that the run sends corrected rejects, which add to what an earlier run wrote.
	Retry bool

	Vault  *secret.Vault
	Locate run.Locate
	State  run.Store // the job's state
	// Outputs holds the name of the target that writes each file, so that no two write the same. It may be nil.
	Outputs *sync.Map
}

// Feed is what one target is given.
type Feed struct {
	Name     string
	Line     int // where the job file defines the target
	Schema   record.Schema
	Explodes bool // a record may become several rows
	// Inputs are the names of the source's files, for {file} and so that none is overwritten.
	Inputs []string
}
