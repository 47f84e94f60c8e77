package run

import (
	"slices"
	"sort"
)

// Span is the source records from First to Last, both included. They count from 1.
type Span struct {
	First int64 `json:"first"`
	Last  int64 `json:"last"`
}

// Len is the number of records.
func (s Span) Len() int64 { return s.Last - s.First + 1 }

// Spans is a set of records: spans in order that do not touch.
type Spans []Span

// SpansOf returns the set of some records, which may repeat.
func SpansOf(records []int64) Spans {
	var set Spans
	for _, n := range records {
		set = set.With(Span{n, n})
	}
	return set
}

// Len is the number of records.
func (set Spans) Len() (n int64) {
	for _, s := range set {
		n += s.Len()
	}
	return n
}

// reach returns the indexes [from, to) of the spans that overlap s.
func (set Spans) reach(s Span) (from, to int) {
	from = sort.Search(len(set), func(i int) bool { return set[i].Last >= s.First })
	to = sort.Search(len(set), func(i int) bool { return set[i].First > s.Last })
	return from, to
}

// Overlaps reports whether any record of s is in the set.
func (set Spans) Overlaps(s Span) bool {
	from, to := set.reach(s)
	return from < to
}

// Covers reports whether every record of s is in the set.
func (set Spans) Covers(s Span) bool {
	from, to := set.reach(s)
	return to == from+1 && set[from].First <= s.First && s.Last <= set[from].Last
}

// With adds s. Like append, it may change the set it is given.
func (set Spans) With(s Span) Spans {
	from, to := set.reach(Span{s.First - 1, s.Last + 1})
	if from < to {
		s = Span{min(s.First, set[from].First), max(s.Last, set[to-1].Last)}
	}
	return slices.Replace(set, from, to, s)
}

// Without removes s. Like append, it may change the set it is given.
func (set Spans) Without(s Span) Spans {
	from, to := set.reach(s)
	if from >= to {
		return set
	}
	var rest []Span
	if set[from].First < s.First {
		rest = append(rest, Span{set[from].First, s.First - 1})
	}
	if set[to-1].Last > s.Last {
		rest = append(rest, Span{s.Last + 1, set[to-1].Last})
	}
	return slices.Replace(set, from, to, rest...)
}
