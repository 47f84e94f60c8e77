package format

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"tranche/internal/record"
)

// SampleRows is how many rows of a table settle its layout.
const SampleRows = 100

// maxTitleRows bounds the search for a header.
const maxTitleRows = 30

// MaxColumns is the width of a sheet, and of the widest CSV file.
const MaxColumns = 1 << 14

var errTitleOrHeader = errors.New("the first line may be a title or the header: set header_line to the line that names the columns")

var errRecordOrHeader = errors.New("the first line holds a number or a date, as a record does: set `header: false`, or `header_line` if it does name the columns")

// FindHeader returns the index of the header among the first rows of a table, or -1 if all are
// blank. Expected are names that the header is known to hold.
//
// A row is passed over as a title only on evidence, since a wrong guess would lose a record.
func FindHeader(rows [][]string, expected []string) (int, error) {
	header, err := findHeader(rows, expected)
	if header >= 0 && err == nil && isRecord(rows[header], rows[header+1:]) && !HoldsAll(rows[header], expected) {
		err = errRecordOrHeader
	}
	return header, err
}

// isRecord reports whether the row that would be the header is rather like the records below it.
func isRecord(header []string, rows [][]string) bool {
	if _, err := strconv.ParseUint(strings.TrimSpace(header[0]), 10, 64); err == nil && !isYear(header[0]) {
		return true
	}
	for i, cell := range header {
		alike := func(row []string) bool { return i < len(row) && pattern(row[i]) == pattern(cell) }
		if isNumber(cell) && !isYear(cell) && slices.ContainsFunc(rows, alike) {
			return !contrasts(header, rows)
		}
	}
	return false
}

// isYear tells the numbers that may well name a column.
func isYear(cell string) bool {
	n, _ := strconv.Atoi(strings.TrimSpace(cell))
	return n >= 1900 && n <= 2100
}

// pattern gives 0-0-0 for 2026-03-08, and 0.0 for 12.50.
func pattern(cell string) string {
	zeros := strings.Map(func(r rune) rune {
		if unicode.IsDigit(r) {
			return '0'
		}
		return r
	}, strings.TrimSpace(cell))
	return string(slices.Compact([]byte(zeros)))
}

func findHeader(rows [][]string, expected []string) (int, error) {
	first := slices.IndexFunc(rows, func(row []string) bool { return filled(row) > 0 })
	if first < 0 {
		return -1, nil
	}
	top := rows[:min(len(rows), first+maxTitleRows)]
	if i := slices.IndexFunc(top, func(row []string) bool { return HoldsAll(row, expected) }); i >= 0 {
		return i, nil
	}
	width, fullest := usualWidth(rows), 0
	for _, row := range rows {
		fullest = max(fullest, min(width, filled(row)))
	}
	header := slices.IndexFunc(top, func(row []string) bool {
		return len(row) >= width && (filled(row) > max(1, fullest/2) || filled(row) > 0 && row[0] == "")
	})
	if header <= first || slices.ContainsFunc(rows[header], isNumber) && filled(rows[header-1]) > 0 {
		return first, nil
	}
	titles := rows[first:header]
	setApart := slices.ContainsFunc(titles, func(row []string) bool { return filled(row) == 0 })
	padded := len(rows[first]) >= fullest && filled(rows[first]) == 1
	switch {
	case setApart && filled(rows[first]) == 1 || padded:
		return header, nil
	case slices.ContainsFunc(rows[header], isNumber):
		return first, nil
	case contrasts(rows[header], rows[header+1:]):
		return header, nil
	case filled(rows[first]) > 1 && !setApart:
		return first, nil
	default:
		return first, errTitleOrHeader
	}
}

func filled(row []string) (n int) {
	for _, cell := range row {
		if strings.TrimSpace(cell) != "" {
			n++
		}
	}
	return n
}

// HoldsAll reports whether there are names, and a row holds each of them.
func HoldsAll(row, names []string) bool {
	for _, name := range names {
		folded := record.FoldName(name)
		if !slices.ContainsFunc(row, func(cell string) bool { return record.FoldName(cell) == folded }) {
			return false
		}
	}
	return len(names) > 0
}

// usualWidth is the most common number of cells; of two as common, the greater.
func usualWidth(rows [][]string) (width int) {
	count := map[int]int{}
	for _, row := range rows {
		if n := len(row); filled(row) > 0 {
			count[n]++
			if count[n] > count[width] || count[n] == count[width] && n > width {
				width = n
			}
		}
	}
	return width
}

func hasDigit(cell string) bool { return strings.ContainsFunc(cell, unicode.IsDigit) }

func isNumber(cell string) bool {
	return hasDigit(cell) && !strings.ContainsFunc(cell, unicode.IsLetter)
}

// contrasts reports whether some column has digits in each of its values and none in its name.
func contrasts(header []string, rows [][]string) bool {
	for i, name := range header {
		with, without := 0, 0
		for _, row := range rows {
			if i < len(row) && hasDigit(row[i]) {
				with++
			} else if i < len(row) && strings.TrimSpace(row[i]) != "" {
				without++
			}
		}
		if with > 0 && without == 0 && name != "" && !hasDigit(name) {
			return true
		}
	}
	return false
}

// TextColumns names a table's columns from its header. A column without a name is called by its
// place, as column3, and a repeated name gets a number, as name_2. Columns at the right that have
// neither a name nor a value in rows are left out.
func TextColumns(header []string, rows [][]string) []record.Column {
	width := len(header)
	for width > 0 && strings.TrimSpace(header[width-1]) == "" &&
		!slices.ContainsFunc(rows, func(row []string) bool { return len(row) >= width && row[width-1] != "" }) {
		width--
	}
	columns := make([]record.Column, width)
	taken := make(map[string]int, width) // the last number that each name has had
	for i := range columns {
		base := strings.TrimSpace(header[i])
		if base == "" {
			base = "column" + strconv.Itoa(i+1)
		}
		name := base
		for taken[name] > 0 {
			taken[base]++
			name = fmt.Sprintf("%s_%d", base, taken[base])
		}
		columns[i], taken[name] = record.Column{Name: strings.Clone(name), Kind: record.Text}, 1
	}
	return columns
}

// Unlisted returns the error that refuses a row for a flat target, if it has fields beyond its columns.
func Unlisted(schema record.Schema, row []record.Value) error {
	if !schema.Open || row[len(schema.Columns)].Kind() != record.Object {
		return nil
	}
	for _, field := range row[len(schema.Columns)].Fields() {
		if !field.Value.IsNull() {
			return fmt.Errorf("the field %q has no column, as the first records do not have it: add it to source.types, or list the fields to write", field.Name)
		}
	}
	return nil
}
