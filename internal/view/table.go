package view

import (
	"math"
	"strings"
	"unicode"

	"golang.org/x/term"
	"golang.org/x/text/width"
)

// Width is the number of cells in a line, which is without limit unless the screen is a terminal.
func (s Screen) Width() int {
	if s.terminal == nil {
		return math.MaxInt32
	}
	if cells, _, err := term.GetSize(int(s.terminal.Fd())); err == nil && cells >= 10 {
		return cells
	}
	return 80
}

func cellsOf(r rune) int {
	switch kind := width.LookupRune(r).Kind(); {
	case unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf):
		return 0
	case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
		return 2
	}
	return 1
}

func cells(text string) (n int) {
	for _, r := range text {
		n += cellsOf(r)
	}
	return n
}

// cut shortens text to so many cells.
func cut(text string, most int) string {
	if cells(text) <= most {
		return text
	}
	for at, r := range text {
		if most -= cellsOf(r); most < 1 {
			return text[:at] + "…"
		}
	}
	return text
}

// oneLine is Plain for text that must not break its line.
func oneLine(text string) string {
	return Plain(strings.NewReplacer("\r\n", " ", "\n", " ", "\t", " ").Replace(text))
}

// table prints rows in columns, after an indent. A row's last cell sets no width, so it may be long.
func (s Screen) table(indent string, rows [][]string) {
	var widths []int
	for _, row := range rows {
		for i, cell := range row[:len(row)-1] {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], cells(cell))
		}
	}
	for _, row := range rows {
		line := indent
		for i, cell := range row[:len(row)-1] {
			line += cell + strings.Repeat(" ", widths[i]-cells(cell)+2)
		}
		s.Printf("%s\n", strings.TrimRight(line+row[len(row)-1], " "))
	}
}

// wrap joins items with commas, on lines of so many cells.
func wrap(items []string, most int) (lines []string) {
	for i, item := range items {
		if i < len(items)-1 {
			item += ","
		}
		if last := len(lines) - 1; last >= 0 && cells(lines[last])+1+cells(item) <= most {
			lines[last] += " " + item
		} else {
			lines = append(lines, item)
		}
	}
	return lines
}
