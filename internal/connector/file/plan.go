package file

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"tranche/internal/run"
)

// series is the files whose names differ only in their numbers and variables.
// A target has one, or one for each input if its name has {file}.
type series struct {
	input string
	name  template
	files []*output
}

// output is one file to write.
type output struct {
	name   string
	chunk  int64
	rows   int64
	slices []slice
	draft  run.Draft
}

// slice is consecutive rows of a part.
type slice struct {
	part       run.Part
	label      label
	skip, rows int64
}

func (t *target) series() ([]*series, error) {
	if !t.perInput() {
		return []*series{{name: t.name.forInput(cmp.Or(t.feed.Inputs...))}}, nil
	}
	var all []*series
	inputs := map[string]string{}
	for _, input := range t.feed.Inputs {
		name := t.name.forInput(input)
		if other, clash := inputs[name.String()]; clash {
			return nil, fmt.Errorf("%s and %s would both be written to %s: rename one, or load them in separate runs", other, input, name)
		}
		inputs[name.String()] = input
		all = append(all, &series{input: input, name: name})
	}
	return all, nil
}

// whole returns all of a part's rows.
func (t *target) whole(part run.Part) (slice, error) {
	rows := slice{part: part, rows: part.Rows}
	if err := json.Unmarshal(part.Detail, &rows.label); err != nil || rows.label.Style != t.style {
		return rows, errors.New("its format or naming has changed since the run wrote some of its rows: change it back, or start a new run")
	}
	return rows, nil
}

// plan deals the parts' rows out to files.
func (t *target) plan(parts []run.Part) ([]*series, error) {
	all, err := t.series()
	if err != nil {
		return nil, err
	}
	byInput := map[string]*series{}
	for _, s := range all {
		byInput[s.input] = s
	}
	for _, part := range parts {
		rows, err := t.whole(part)
		if err != nil {
			return nil, err
		}
		s := byInput[rows.label.Input]
		if !s.deal(rows, cmp.Or(t.settings.RecordsPerFile, math.MaxInt64), t.env.Limits.Files) {
			return nil, t.tooManyFiles()
		}
	}
	var names []string
	for _, s := range all {
		if len(s.files) == 0 && !t.perChunk() && !t.env.Retry {
			s.files = []*output{{name: s.name.fill(0, 1, nil)}}
		}
		for _, file := range s.files {
			names = append(names, file.name)
		}
	}
	return all, t.checkNames(names)
}

// deal adds rows to the last file and to new ones, and reports whether they fit in maxFiles.
func (s *series) deal(rows slice, perFile int64, maxFiles int) bool {
	for rows.rows > 0 {
		last := len(s.files) - 1
		if last < 0 || s.files[last].rows == perFile || s.files[last].chunk != rows.label.Chunk {
			if last++; last == maxFiles {
				return false
			}
			s.files = append(s.files, &output{name: s.name.fill(rows.label.Chunk, int64(last+1), rows.label.Variables), chunk: rows.label.Chunk})
		}
		file, taken := s.files[last], rows
		taken.rows = min(rows.rows, perFile-file.rows)
		file.slices, file.rows = append(file.slices, taken), file.rows+taken.rows
		rows.skip, rows.rows = rows.skip+taken.rows, rows.rows-taken.rows
	}
	return true
}
