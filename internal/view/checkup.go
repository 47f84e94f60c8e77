package view

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"tranche/internal/app"
	"tranche/internal/record"
	"tranche/internal/run"
)

// Checkup shows what a run would read and do.
func (s Screen) Checkup(c *app.Checkup) {
	var rows [][]string
	add := func(label string, lines ...string) {
		for _, line := range lines {
			rows, label = append(rows, []string{label, line}), ""
		}
	}
	add("source", Sources(c.Sources)...)
	add("columns", s.listColumns(c.Columns)...)
	chunks := Plural(c.ChunkSize, "record") + " each"
	if c.ChunkSize == 0 {
		chunks = "off: the whole source is one chunk"
	} else if c.Chunks > 0 {
		chunks = fmt.Sprintf("%s, about %s in all", chunks, Count(c.Chunks))
	}
	if c.Records > 0 {
		add("records", "about "+Count(c.Records))
	}
	add("chunks", chunks)
	add("threads", Count(int64(c.Threads)))
	for _, t := range c.Targets {
		result := s.paint(green, "ready") + ", " + describeWrites(t)
		if t.Error != "" {
			result = s.paint(red, "FAILED ") + oneLine(t.Error)
		}
		add("target", fmt.Sprintf("%s (%s, %s): %s", t.Name, t.Kind, Plural(int64(len(t.Columns)), "column"), result))
	}
	s.table("", rows)
}

func (s Screen) listColumns(columns []record.Column) []string {
	if len(columns) == 0 {
		return []string{"none: the source is empty"}
	}
	var items []string
	for _, column := range columns {
		items = append(items, fmt.Sprintf("%s (%s)", oneLine(column.Name), column.Kind))
	}
	return wrap(items, min(s.Width(), 100)-len("columns  "))
}

func describeWrites(t app.TargetCheckup) string {
	if !t.Live {
		return "written whole once the totals are checked"
	}
	call, size := "call", "one chunk"
	if t.Kind == "database" {
		call = "transaction"
	}
	if t.Batch > 0 {
		size = "up to " + Plural(t.Batch, "row")
	}
	if t.Calls == 0 {
		return fmt.Sprintf("written as chunks run, in %ss of %s", call, size)
	}
	return fmt.Sprintf("written as chunks run, in about %s of %s", Plural(t.Calls, call), size)
}

// Sources says how the first few inputs are read.
func Sources(sources []run.SourceReport) (lines []string) {
	for _, source := range sources {
		var settings []string
		for _, name := range slices.Sorted(maps.Keys(source.Settled)) {
			settings = append(settings, fmt.Sprintf("%s %q", name, source.Settled[name]))
		}
		lines = append(lines, oneLine(strings.TrimSuffix(source.Name+": "+strings.Join(settings, ", "), ": ")))
	}
	return first(lines, "source")
}
