package starter

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"tranche/internal/record"
)

// SchemaFile is where the editor line expects the output of `tranche schema`.
const SchemaFile = "tranche.schema.json"

// fieldsShown is how many columns the example of a mapping lists.
const fieldsShown = 12

// text writes the job file.
func (d *draft) text() string {
	var b strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }
	endpoint := func(indent string, e endpoint) {
		if e.variable != "" {
			e.address = "${" + e.variable + "}"
		}
		line("%s%s: %s", indent, e.kind, scalar(e.address))
		for _, setting := range e.settings {
			line("%s%s: %s", indent, setting.Name, setting.Value)
		}
		for _, hint := range e.hints {
			line("%s# %s", indent, hint)
		}
	}
	line("# yaml-language-server: $schema=%s", SchemaFile)
	line("# Editors complete and check this file after: tranche schema > %s", SchemaFile)
	line("# A relative path starts at this file's folder.")
	line("name: %s\n\nsource:", scalar(d.name))
	endpoint("  ", d.source)
	if len(d.guesses) > 0 {
		line("  types:  # a value that does not fit its type rejects its record")
	}
	for _, g := range d.guesses {
		setting := scalar(g.column) + ": " + scalar(strings.TrimSpace(g.Kind.String()+" "+g.Layout))
		if g.doubt != "" {
			setting = "# " + setting + "  # " + comment(g.doubt)
		}
		line("    %s", setting)
	}
	if slices.ContainsFunc(undoubted(d.guesses), func(g *guess) bool { return g.Kind == record.Timestamp }) {
		line("\ntimezone: UTC  # of timestamps that name none, and of all that are written")
	}
	if columns := d.schema.Columns; len(columns) > 0 {
		line("\n# Without a transform, records pass through as they are.\n# transform:")
		line("#   filter: %s\n#   fields:", scalar(reference(columns[0].Name)+" != nil"))
		for _, column := range columns[:min(len(columns), fieldsShown)] {
			line("#     %s: %s", scalar(column.Name), scalar(reference(column.Name)))
		}
		if more := len(columns) - fieldsShown; more > 0 {
			line("#     # and %d more, which `tranche check` lists", more)
		}
	}
	line("\n# errors: {max_rejects: 1%%}  # by default, one bad record fails the run")
	line("\ntargets:\n  out:")
	endpoint("    ", d.target)
	return b.String()
}

// scalar writes text so that YAML reads it back, with no more quotes than it needs.
func scalar(text string) string {
	plain := regexp.MustCompile(`^[\pL\pN_/]([\pL\pN_/.%+=!"\[\]* -]*[\pL\pN_/"\]*])?$`)
	switch quoted := strconv.Quote(text); {
	case plain.MatchString(text) && !strings.EqualFold(text, "null"):
		return text
	case strings.ContainsAny(text, `"\`) && strings.IndexFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) < 0:
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	default:
		return quoted
	}
}

// comment keeps text on its line.
func comment(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }), " ")
}

// reference is the expression that reads a column.
func reference(column string) string {
	const reserved = `^(in|not|and|or|let|if|else|nil|null|true|false|matches|contains|startsWith|endsWith|record|item|vars|constants|chunk|source|run)$`
	if regexp.MustCompile(`^[\pL_][\pL0-9_]*$`).MatchString(column) && !regexp.MustCompile(`(?i)`+reserved).MatchString(column) {
		return column
	}
	return "record[" + strconv.Quote(column) + "]"
}
