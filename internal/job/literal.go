package job

import (
	"maps"
	"slices"
	"strings"

	"tranche/internal/record"
)

// Literal is a YAML value: a scalar, list or mapping.
type Literal struct{ record.Value }

func (l *Literal) decode(n *node, _ string) error {
	l.Value = n.value()
	return nil
}

// MarshalJSON gives the literal as text, in which false and 0 stay apart from a setting that is not given.
func (l Literal) MarshalJSON() ([]byte, error) {
	return record.AppendJSONString(nil, string(l.AppendJSON(nil))), nil
}

func (n *node) value() record.Value {
	switch {
	case n.form == listForm:
		items := make([]record.Value, len(n.items))
		for i, item := range n.items {
			items[i] = item.value()
		}
		return record.ListValue(items)
	case n.form == mappingForm:
		fields := make([]record.Field, len(n.entries))
		for i, e := range n.entries {
			fields[i] = record.Field{Name: e.Name, Value: e.Value.value()}
		}
		return record.ObjectValue(fields)
	case n.null():
		return record.Value{}
	case n.quoted:
		return record.TextValue(n.text)
	}
	return plainValue(n.text)
}

// plainValue types an unquoted scalar only where that loses nothing: 010, +49, 1e3 and no stay text.
func plainValue(text string) record.Value {
	if strings.EqualFold(text, "true") || strings.EqualFold(text, "false") {
		return record.BoolValue(strings.EqualFold(text, "true"))
	}
	for _, kind := range []record.Kind{record.Int, record.Decimal, record.Date} {
		if v, ok := parseAs(kind, text); ok && v.String() == text {
			return v
		}
	}
	return record.TextValue(text)
}

// parseAs reads text as a value of the kind that a variable has.
func parseAs(kind record.Kind, text string) (record.Value, bool) {
	switch kind {
	case record.Null:
		return plainValue(text), true
	case record.Bool:
		b, ok := parseBool(text)
		return record.BoolValue(b), ok
	case record.List, record.Object:
		n, err := parseYAML([]byte(text))
		if err != nil {
			return record.Value{}, false
		}
		v := n.value()
		return v, v.Kind() == kind
	}
	return record.Parse(kind, text)
}

// StartingVariables returns `variables` with the values of --set, each of the type that the job file gives it.
func (j *Job) StartingVariables(set map[string]string) ([]record.Field, error) {
	fields := make([]record.Field, len(j.Variables))
	for i, v := range j.Variables {
		fields[i] = record.Field{Name: v.Name, Value: v.Value.Value}
	}
	for _, name := range slices.Sorted(maps.Keys(set)) {
		i := j.Variables.Index(name)
		if i < 0 {
			return nil, Errorf(0, "--set %s: the job has no such name under variables: %s", name, Suggest(name, j.Variables.Names()))
		}
		kind := fields[i].Value.Kind()
		value, ok := parseAs(kind, set[name])
		if !ok {
			return nil, Errorf(j.Variables[i].Line, "--set %s: %q is not of type %s, as the variable's value here is", name, set[name], kind)
		}
		fields[i].Value = value
	}
	return fields, nil
}
