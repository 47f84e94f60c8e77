package mapping

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"tranche/internal/record"
)

// DecimalMark checks a target's marks, and returns the decimal mark that they name or imply.
func DecimalMark(s record.Spelling) (string, error) {
	if problem := checkMarks(s); problem != "" {
		return "", errors.New(problem)
	}
	return marksOf(s)[:1], nil
}

func checkMarks(s record.Spelling) (problem string) {
	switch {
	case s.Decimal != "" && s.Decimal != "." && s.Decimal != ",":
		return fmt.Sprintf(`the decimal mark is "." or ",", not %q`, s.Decimal)
	case utf8.RuneCountInString(s.Thousands) > 1 || strings.ContainsAny(s.Thousands, "0123456789+-eE"):
		return fmt.Sprintf("the thousands mark is one character, such as a point, a comma or a space, not %q", s.Thousands)
	case s.Decimal != "" && s.Decimal == s.Thousands:
		return fmt.Sprintf("%q cannot be both the decimal and the thousands mark", s.Decimal)
	}
	return ""
}

// The two ways to write numbers, by their decimal mark.
const (
	point = iota
	comma
)

var decimalMarks = [2]string{point: ".", comma: ","}

// votes is what one column says of the decimal mark.
type votes struct {
	only    [2]int  // the numbers that can be read in just one way
	both    [2]int  // and those that each way reads differently, by the mark that they hold
	grouped [2]bool // whether a way reads a number that holds the other mark
	example int     // the first of both
}

func (s sampled) vote(thousands string, delimiter rune) (v votes) {
	var f frame
	for i, text := range slices.Backward(s.texts) {
		if _, plain := digitsOf(text); plain {
			continue
		}
		text = strings.ReplaceAll(text, thousands, "")
		held := bit(strings.Contains(text, ","))
		// In a column of ints 1,234 can only be grouped. Where points are the custom, 1.234 is rather a bad value.
		kind := s.declared.Value.Kind
		if held == point && delimiter != ';' {
			kind = record.Decimal
		}
		var read [2]value
		read[point], read[comma] = f.readings(kind, text)
		for way, n := range read {
			v.grouped[way] = v.grouped[way] || !n.IsNull() && strings.Contains(text, decimalMarks[1-way])
			v.only[way] += bit(!n.IsNull() && read[1-way].IsNull())
		}
		if !read[point].IsNull() && !read[comma].IsNull() && compare(read[point], read[comma]) != 0 {
			v.both[held], v.example = v.both[held]+1, i
		}
	}
	return v
}

// inDoubt reports whether the column holds numbers that the evidence of the whole file is too weak to read in a way.
func (v votes) inDoubt(way int, evidence int, delimiter rune) bool {
	switch {
	case v.both[point]+v.both[comma] == 0:
		return false
	case evidence == 0:
		return delimiter == ';' || v.both[comma] > 0
	}
	// One stray 1,5 must not make thousands of a column of 1.234.
	return v.both[1-way] > evidence || !v.agrees(way)
}

func (v votes) agrees(way int) bool {
	return v.only[1-way] == 0 || outweighs(v.only[way], v.only[1-way])
}

// settleMarks finds the decimal mark, and the thousands mark if the sample uses one.
func settleMarks(s *record.Spelling, columns []sampled, delimiter rune) error {
	if given := slices.Index(decimalMarks[:], s.Decimal); given >= 0 {
		s.Thousands = cmp.Or(s.Thousands, decimalMarks[1-given])
		return nil
	}
	if len(columns) == 0 || slices.Contains(decimalMarks[:], s.Thousands) {
		return nil
	}
	var evidence [2]int
	each := make([]votes, len(columns))
	for i, column := range columns {
		each[i] = column.vote(s.Thousands, delimiter)
		evidence[point], evidence[comma] = evidence[point]+each[i].only[point], evidence[comma]+each[i].only[comma]
	}
	way := bit(evidence[comma] > evidence[point])
	for i, v := range each {
		if v.inDoubt(way, evidence[way], delimiter) {
			return columns[i].errorAt(v.example, "may have a decimal point or a decimal comma: add `decimal: \".\"` or `decimal: \",\"` to the source")
		}
		if v.grouped[way] && v.agrees(way) {
			s.Thousands = cmp.Or(s.Thousands, decimalMarks[1-way])
		}
	}
	if evidence[way] > 0 && (way == comma || s.Thousands != "") {
		s.Decimal = decimalMarks[way]
	}
	s.Unsettled = evidence[way] == 0 && delimiter == ';'
	return nil
}
