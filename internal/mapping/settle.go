package mapping

import (
	"fmt"
	"maps"
	"slices"

	"tranche/internal/job"
	"tranche/internal/record"
)

// Settle decides, from a sample of a file's text, how the file spells its typed columns.
// What given sets stands. Where two readings fit, the error names the setting to add.
// The delimiter is 0 unless the file is CSV.
func Settle(types job.Named[job.Type], schema record.Schema, sample *record.Batch, given record.Spelling, delimiter rune) (record.Spelling, error) {
	if problem := checkMarks(given); problem != "" {
		return given, job.Errorf(0, "%s", problem)
	}
	settled := given
	settled.Layouts = maps.Clone(given.Layouts)
	var numbers []sampled
	for _, t := range types {
		i := schema.Find(t.Name)
		if i < 0 {
			continue
		}
		column := sampleOf(sample, i)
		column.name, column.declared = schema.Columns[i].Name, t
		if isNumber(t.Value.Kind) {
			numbers = append(numbers, column)
		}
		if !isMoment(t.Value.Kind) || t.Value.Layout != "" || given.Layouts[column.name] != "" {
			continue
		}
		layout, err := column.settleLayout()
		if err != nil {
			return given, err
		}
		if layout != "" {
			if settled.Layouts == nil {
				settled.Layouts = map[string]string{}
			}
			settled.Layouts[column.name] = layout
		}
	}
	return settled, settleMarks(&settled, numbers, delimiter)
}

// sampled is the text of one typed column, without blanks.
type sampled struct {
	name     string
	declared job.Entry[job.Type]
	texts    []string
	lines    []int64
}

func sampleOf(sample *record.Batch, column int) (s sampled) {
	if sample == nil {
		return s
	}
	s.texts, s.lines = make([]string, 0, sample.Len()), make([]int64, 0, len(sample.Lines))
	for row := range sample.Len() {
		if v := trimmed(sample.Row(row)[column]); v.Kind() == record.Text {
			s.texts = append(s.texts, v.Text())
			if row < len(sample.Lines) {
				s.lines = append(s.lines, sample.Lines[row])
			}
		}
	}
	return s
}

func (s sampled) errorAt(i int, format string, args ...any) error {
	where := ""
	if i < len(s.lines) {
		where = fmt.Sprintf(" on line %d of the source", s.lines[i])
	}
	return job.Errorf(s.declared.Line, "column %s: %q%s %s", s.name, s.texts[i], where, fmt.Sprintf(format, args...))
}

// outweighs reports whether evidence is so much stronger that the rest is a few bad values.
func outweighs(evidence, against int) bool { return evidence > 0 && evidence >= 4*against }

// rivalLayouts come in pairs that one value may fit both of. The first of each has the day first.
var rivalLayouts = [...][2]string{{"%d/%m/%Y", "%m/%d/%Y"}, {"%d-%m-%Y", "%m-%d-%Y"}, {"%d.%m.%Y", "%m.%d.%Y"}, {"%d %m %Y", "%m %d %Y"}}

// shortYearLayouts leave the century open, so the job must name them.
var shortYearLayouts = [...]string{"%d.%m.%y", "%d/%m/%y", "%m/%d/%y", "%d-%b-%y", "%d %b %y", "%d-%m-%y", "%m-%d-%y", "%y-%m-%d"}

func (s sampled) fitting(layout string) (count, first int) {
	for i, text := range slices.Backward(s.texts) {
		if _, ok := readLayout(text, layout); ok {
			count, first = count+1, i
		}
	}
	return count, first
}

// settleLayout returns the layout of most of the column's values: "" for ISO 8601, which is always read.
func (s sampled) settleLayout() (string, error) {
	others := slices.DeleteFunc(slices.Clone(s.texts), func(text string) bool { _, ok := isoDate(text); return ok })
	if len(others) == 0 {
		return "", nil
	}
	best, most, first := "", 0, 0
	candidates := slices.Clone(evidentLayouts[1:])
	for _, pair := range rivalLayouts {
		candidates = append(candidates, pair[:]...)
	}
	for _, layout := range append(candidates, shortYearLayouts[:]...) {
		if count, at := s.fitting(layout); count > most {
			best, most, first = layout, count, at
		}
	}
	if outweighs(len(s.texts)-len(others), most) {
		return "", nil
	}
	if slices.Contains(shortYearLayouts[:], best) {
		return "", s.errorAt(first, "does not name its century: give its layout, such as `%s`, which reads 69 to 99 as 19xx", s.setting(best))
	}
	for _, pair := range rivalLayouts {
		if slices.Contains(pair[:], best) {
			return s.settleOrder(pair)
		}
	}
	return best, nil
}

func (s sampled) setting(layout string) string {
	return fmt.Sprintf("%s: %q", s.declared.Name, s.declared.Value.Kind.String()+" "+layout)
}

// settleOrder chooses between day first and month first by the values that fit only one.
func (s sampled) settleOrder(pair [2]string) (string, error) {
	dayFirst, monthFirst, doubtful := 0, 0, -1
	for i, text := range slices.Backward(s.texts) {
		a, aFits := readLayout(text, pair[0])
		b, bFits := readLayout(text, pair[1])
		switch {
		case aFits && !bFits:
			dayFirst++
		case bFits && !aFits:
			monthFirst++
		case aFits && a != b:
			doubtful = i
		}
	}
	switch {
	case outweighs(monthFirst, dayFirst):
		return pair[1], nil
	case outweighs(dayFirst, monthFirst), monthFirst == 0 && slices.Contains(evidentLayouts[:], pair[0]):
		return pair[0], nil
	}
	problem := "may have the day or the month first"
	if doubtful < 0 {
		// Nothing is in doubt yet, but the next value may be.
		if _, doubtful = s.fitting(pair[0]); dayFirst > 0 {
			problem = "has the day first, and others have the month first"
		}
	}
	return "", s.errorAt(doubtful, "%s: in the source's types, write `%s` or `%s`", problem, s.setting(pair[0]), s.setting(pair[1]))
}
