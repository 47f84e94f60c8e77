package split

import (
	"context"
	"errors"

	"tranche/internal/run"
)

const (
	// fewestSurveyors is the least number of threads that outrun one splitter, given that they read everything twice.
	fewestSurveyors = 4
	// rangesAhead is how many ranges are queued for each thread beyond those that are chained. It keeps
	// the lanes busy, and yet lets the work start, and a bad job fail, long before the survey ends.
	rangesAhead = 3
	// rangesAtOnce is how many ranges are read side by side.
	rangesAtOnce = 32
)

// rangeBytes returns the size of the survey's ranges, or 0 if the splitter had better read the source itself.
func rangeBytes(env *run.Env, r run.Record, pin *run.Pin) int64 {
	var extent int64
	for _, input := range pin.Inputs {
		extent += input.Extent
	}
	least := max(env.ManifestBytes, 1)
	if env.Resident || r.Threads < fewestSurveyors || r.ChunkSize == run.WholeSource || extent < 4*least {
		return 0
	}
	return min(max(extent/int64(2*r.Threads), least), 16*least)
}

// errUnsurveyed stops a cut that needs a range which no worker has finished.
var errUnsurveyed = errors.New("a range has not been surveyed yet")

// atlas queues the survey's ranges, and reads their hops as the cutter comes to them.
type atlas struct {
	env    *run.Env
	run    run.Record
	state  *run.Splitting
	ranges run.Ranges

	first  int // the number of loaded[0]
	loaded []run.Surveyed
	hops   map[place]run.Hop // of loaded[0]
}

type place struct {
	input  int
	offset int64
}

func (a *atlas) hop(ctx context.Context, input int, from int64) (run.Hop, bool, error) {
	if number := a.ranges.Of(input, from); number != a.first || a.hops == nil {
		if err := a.turnTo(ctx, number); err != nil {
			return run.Hop{}, false, err
		}
	}
	hop, found := a.hops[place{input, from}]
	return hop, found, nil
}

func (a *atlas) turnTo(ctx context.Context, number int) error {
	for number >= a.first+len(a.loaded) {
		if err := a.load(ctx, min(number, a.state.Chained+1)); err != nil {
			return err
		}
	}
	a.first, a.loaded, a.hops = number, a.loaded[number-a.first:], map[place]run.Hop{}
	for _, hop := range a.loaded[0].Hops {
		a.hops[place{hop.Input, hop.From}] = hop
	}
	return nil
}

// load reads the finished ranges from first on, which is at most the next to be chained.
func (a *atlas) load(ctx context.Context, first int) error {
	count := min(max(4*len(a.loaded), 8), rangesAtOnce, a.ranges.Count()-first+1)
	loaded, err := run.LoadAll[run.Surveyed](ctx, a.env.Store, count, func(i int) string { return a.run.ID.RangeKey(first + i) })
	if err != nil {
		return err
	}
	finished := 0
	for ; finished < count && (first+finished <= a.state.Chained || loaded[finished].Done); finished++ {
		if first+finished > a.state.Chained {
			a.state.Chained++
			a.state.Surveyed += loaded[finished].Lease.Busy
		}
	}
	if a.first, a.loaded, a.hops = first, loaded[:finished], nil; finished == 0 {
		return errUnsurveyed
	}
	return nil
}

// queue sends the ranges that are due.
func (a *atlas) queue(ctx context.Context) error {
	last := min(a.state.Chained+rangesAhead*a.run.Threads, a.ranges.Count())
	var messages []run.Message
	for number := max(a.state.Ranges, a.state.Chained) + 1; number <= last; number++ {
		message := a.run.WorkMessage(number)
		message.Survey = true
		messages = append(messages, message)
	}
	if len(messages) > 0 {
		if err := a.env.Queue.Send(ctx, messages...); err != nil {
			return err
		}
	}
	a.state.Ranges = max(a.state.Ranges, last)
	return nil
}
