// Package tree holds what JSON and XML share: paths, open schemas, and finding records in a
// document of any size. Each format adds its own syntax.
package tree

import (
	"slices"
	"strings"

	"tranche/internal/job"
	"tranche/internal/record"
)

// Path names a node by the names that lead to it.
type Path []string

// ParsePath reads a path such as /Invoice/InvoiceLine. As in a JSON Pointer, ~1 is a slash and ~0 a tilde.
func ParsePath(text string) Path {
	path := Path{}
	for name := range strings.SplitSeq(strings.TrimSpace(text), "/") {
		if name != "" {
			path = append(path, strings.ReplaceAll(strings.ReplaceAll(name, "~1", "/"), "~0", "~"))
		}
	}
	return path
}

func (p Path) String() string {
	names := make([]string, len(p))
	for i, name := range p {
		names[i] = strings.ReplaceAll(strings.ReplaceAll(name, "~", "~0"), "/", "~1")
	}
	return "/" + strings.Join(names, "/")
}

// HeadFields spreads a target's head over its wrapper. Entry 0 holds the fields of the root, and
// entry i those of the node that below[:i] leads to. The last name of below is that of the records.
func HeadFields(head job.Named[job.Literal], below Path) ([][]record.Field, error) {
	if len(head) > 0 && len(below) == 0 {
		return nil, job.Errorf(head[0].Line, "head needs a wrapper to stand in: set node, such as /export/orders")
	}
	var fields []record.Field
	for _, entry := range head {
		fields = append(fields, record.Field{Name: entry.Name, Value: entry.Value.Value})
	}
	levels := make([][]record.Field, len(below))
	for i, name := range below {
		inner := record.ObjectValue(fields).Field(name)
		if !inner.IsAbsent() && (inner.Kind() != record.Object || i == len(below)-1) {
			return nil, job.Errorf(head[0].Line, "head has a value for %s, where node puts the records: rename one of them", name)
		}
		levels[i] = slices.DeleteFunc(slices.Clone(fields), func(f record.Field) bool { return f.Name == name })
		fields = inner.Fields()
	}
	return levels, nil
}
