package split

import (
	"cmp"
	"slices"

	"tranche/internal/run"
)

const (
	// usualRecordBytes stands in for a source that cannot tell its size.
	usualRecordBytes = 100
	largestManifest  = 64 << 20
	// mostManifests keeps a file's parts within the 10,000 that S3 can join.
	mostManifests = 4000
)

// manifestSize returns the number of records for the next manifest, in whole chunks, after so many.
// Manifests shrink towards the source's end, so that threads finish close together.
func manifestSize(env *run.Env, r run.Record, plan *run.Plan, done int64) int64 {
	pin, threads := plan.Pin, int64(r.Threads)
	recordBytes := int64(usualRecordBytes)
	if pin.Records > 0 && pin.Bytes > 0 {
		recordBytes = max(1, pin.Bytes/pin.Records)
	}
	// Without an estimate, or past it, the best guess at what is left is what has been.
	size := (done - pin.Records) / (8 * threads)
	if done < pin.Records {
		size = (pin.Records - done) / (3 * threads)
	}
	if slices.ContainsFunc(plan.Targets, func(t run.Target) bool { _, live := t.(run.Sink); return live }) {
		// Calls are slow, so one manifest too large for an estimate that is wrong would idle the rest.
		size = min(size, done/(8*threads))
	} else {
		size = max(size, env.ManifestBytes/recordBytes, pin.Records/(2*mostManifests))
	}
	size = min(size, max(cmp.Or(env.LargestManifest, largestManifest)/recordBytes, max(pin.Records, done)/mostManifests))
	if env.PlacedBytes > 0 && slices.ContainsFunc(plan.Targets, func(t run.Target) bool { return t.Traits().Placed }) {
		size = min(size, max(env.PlacedBytes/recordBytes, max(pin.Records, done)/mostManifests))
	}
	return max(1, size/r.ChunkSize) * r.ChunkSize
}
