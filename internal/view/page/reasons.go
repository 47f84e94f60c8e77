package page

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"

	"tranche/internal/run"
)

const (
	// mostReasons bounds the groups that are counted, and reasonsListed those that are shown.
	mostReasons   = 2000
	reasonsListed = 25
	examplesKept  = 3
)

// reasons groups the rejects that are written to it as JSON Lines.
type reasons struct {
	Total  int64
	groups map[reasonKey]*reason
	line   []byte
}

type reasonKey struct {
	Target  string
	InDoubt bool
	pattern string
}

// reason is the rejects of one target whose reasons differ only in their values.
type reason struct {
	reasonKey
	Count    int64
	Text     string
	Examples []run.Reject
}

func (r *reasons) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		if r.line = append(r.line, part...); part[len(part)-1] != '\n' {
			break
		}
		var reject run.Reject
		if err := json.Unmarshal(r.line, &reject); err != nil {
			return 0, err
		}
		r.add(reject)
		r.line = r.line[:0]
	}
	return len(p), nil
}

func (r *reasons) add(reject run.Reject) {
	if r.Total++; r.groups == nil {
		r.groups = map[reasonKey]*reason{}
	}
	key := reasonKey{reject.Target, reject.InDoubt, patternOf(reject.Reason)}
	group := r.groups[key]
	if group == nil {
		if len(r.groups) == mostReasons {
			return
		}
		group = &reason{reasonKey: key, Text: reject.Reason}
		r.groups[key] = group
	}
	if group.Count++; group.Text != reject.Reason {
		group.Text = key.pattern
	}
	if len(group.Examples) < examplesKept {
		group.Examples = append(group.Examples, reject)
	}
}

// Listed returns the largest groups.
func (r *reasons) Listed() (groups []*reason) {
	for _, group := range r.groups {
		groups = append(groups, group)
	}
	slices.SortFunc(groups, func(a, b *reason) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Examples[0].Position.Record, b.Examples[0].Position.Record), cmp.Compare(a.Target, b.Target))
	})
	return groups[:min(len(groups), reasonsListed)]
}

// Others counts the rejects that are in no listed group.
func (r *reasons) Others() int64 {
	others := r.Total
	for _, group := range r.Listed() {
		others -= group.Count
	}
	return others
}

// varying matches what is quoted, numbers and addresses. Its group is what shows a match to be no value.
var varying = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(\b(?:column|constraint|field|relation|table|answered|SQLSTATE) )?("(?:[^"\\]|\\.)*"|\B'[^']*'|[\w.+-]+@[\w.-]+|-?\b\d+(?:[-.,:/]?\w+)*)`)
})

// patternOf leaves out the parts of a reason that vary with the record.
func patternOf(reason string) string {
	var pattern strings.Builder
	done := 0
	for _, match := range varying().FindAllStringSubmatchIndex(reason, -1) {
		if isName := match[2] >= 0; !isName {
			pattern.WriteString(reason[done:match[0]] + "…")
			done = match[1]
		}
	}
	return pattern.String() + reason[done:]
}
