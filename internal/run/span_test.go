package run

import (
	"testing"

	"pgregory.net/rapid"
)

func TestSpansAreASet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var set Spans
		model := map[int64]bool{}
		for range 20 {
			first := rapid.Int64Range(1, 30).Draw(t, "first")
			s, add := Span{first, first + rapid.Int64Range(0, 8).Draw(t, "more")}, rapid.Bool().Draw(t, "add")
			held := int64(0)
			for n := s.First; n <= s.Last; n++ {
				if model[n] {
					held++
				}
				if delete(model, n); add {
					model[n] = true
				}
			}
			if set.Overlaps(s) != (held > 0) || set.Covers(s) != (held == s.Len()) {
				t.Fatalf("%v holds %d of %v", set, held, s)
			}
			if add {
				set = set.With(s)
			} else {
				set = set.Without(s)
			}
			if set.Len() != int64(len(model)) {
				t.Fatalf("%v, want %v", set, model)
			}
		}
	})
}
