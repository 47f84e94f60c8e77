// Package simulation tests the real three steps under faults, in virtual time.
//
// Each seed makes a job, its sources, a runtime and a schedule of faults. An operator then starts,
// cancels and resumes runs until they succeed, and what the targets hold is compared with a model that
// takes one record at a time. The file connector, the spool and the sender of services are the real ones.
// The store, the queue, the services and the database are played by this package.
//
//	go test ./internal/simulation -seeds 10000
//	go test ./internal/simulation -run Faults -seed 1234 -v
package simulation
