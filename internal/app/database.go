package app

import "tranche/internal/job"

func isIncremental(s job.Source) bool { return s.Database != nil && s.Database.Incremental != nil }
