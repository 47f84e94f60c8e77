package view

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"tranche/internal/app"
	"tranche/internal/record"
)

// widestValue is where a preview cuts a value short.
const widestValue = 40

// Preview shows records before and after mapping, and what each target would get.
func (s Screen) Preview(p *app.Preview) {
	s.Printf("%s %s\n", s.paint(bold, "Source"), strings.Join(Sources(p.Sources), "\n       "))
	if len(p.Rows) == 0 {
		s.Printf("  It has no records.\n")
	}
	s.records(gridOf(p.Table))
	var before [][]string
	for i, t := range p.Targets {
		s.Printf("\n%s (%s)\n", s.paint(bold, "Target "+t.Name), t.Kind)
		if grid := gridOf(t.Table); grid != nil && reflect.DeepEqual(grid, before) {
			s.Printf("  It gets the same rows as %s.\n", p.Targets[i-1].Name)
		} else {
			s.records(grid)
			before = grid
		}
		if len(t.Filtered) > 0 {
			s.Printf("  Filtered out: record %s\n", strings.ReplaceAll(strings.Trim(fmt.Sprint(t.Filtered), "[]"), " ", ", "))
		}
		for _, reject := range t.Rejected {
			s.Printf("  %s record %d, %s\n", s.paint(red, "Rejected:"), reject.Record, oneLine(reject.Reason))
		}
		if t.Error != "" {
			s.Printf("  %s %s\n", s.paint(red, "FAILED"), oneLine(t.Error))
		} else if sent := strings.TrimRight(strings.ReplaceAll(t.Sent, "\r\n", "\n"), "\n"); sent != "" {
			s.Printf("\n  It would get:\n    %s\n", strings.ReplaceAll(Plain(sent), "\n", "\n    "))
		}
	}
}

// gridOf gives a table a line for each column, which starts with its name and type, as tables are often wide.
func gridOf(t app.Table) [][]string {
	if len(t.Rows) == 0 {
		return nil
	}
	columns, grid := slices.Clone(t.Columns), [][]string{{"record", ""}}
	for _, row := range t.Rows {
		grid[0] = append(grid[0], strconv.FormatInt(row.Record, 10))
		for _, field := range row.Fields {
			if !slices.ContainsFunc(columns, func(c record.Column) bool { return c.Name == field.Name }) {
				columns = append(columns, record.Column{Name: field.Name, Kind: record.Any})
			}
		}
	}
	for _, column := range columns {
		line := []string{cut(oneLine(column.Name), widestValue), column.Kind.String()}
		for _, row := range t.Rows {
			line = append(line, cut(showValue(record.ObjectValue(row.Fields).Field(column.Name)), widestValue))
		}
		grid = append(grid, line)
	}
	return grid
}

// showValue quotes the text that could be mistaken for something else.
func showValue(v record.Value) string {
	switch text := v.String(); {
	case v.IsAbsent():
		return ""
	case v.IsNull():
		return "null"
	case v.Kind() == record.Text && (text == "" || text == "null" || text != strings.TrimSpace(text) || text != oneLine(text)):
		return strconv.Quote(text)
	default:
		return oneLine(text)
	}
}

// records prints as many of a grid's records side by side as fit, and then the next.
func (s Screen) records(grid [][]string) {
	widthOf := func(column int) (n int) {
		for _, line := range grid {
			n = max(n, cells(line[column])+2)
		}
		return n
	}
	for from, to := 2, 2; len(grid) > 0 && from < len(grid[0]); from = to {
		room := min(s.Width(), 160) - widthOf(0) - widthOf(1) - widthOf(from)
		for to++; to < len(grid[0]) && widthOf(to) <= room; to++ {
			room -= widthOf(to)
		}
		var block [][]string
		for _, line := range grid {
			block = append(block, slices.Concat(line[:2], line[from:to]))
		}
		if from > 2 {
			s.Printf("\n")
		}
		s.table("  ", block)
	}
}
