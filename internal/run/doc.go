// Package run defines what the three steps share: the interfaces to stores, queues, sources and
// targets, and the state that a run keeps in its store.
package run
