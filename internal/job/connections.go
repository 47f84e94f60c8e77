package job

import (
	"reflect"
	"slices"
)

// Setting is one plain value of a source or target.
type Setting struct {
	Keys   []string // as Line takes them
	Value  any
	Secret bool // a credential
}

// Connections lists the settings of the source and the targets that are set, for checks that hold for every kind.
func (j *Job) Connections() []Setting {
	settings := walk([]string{"source"}, reflect.ValueOf(j.Source), j.Source.Kind(), false)
	for _, t := range j.Targets {
		settings = append(settings, walk([]string{"targets", t.Name}, reflect.ValueOf(t.Value), t.Value.Kind(), false)...)
	}
	return settings
}

func walk(keys []string, v reflect.Value, kind string, secret bool) (settings []Setting) {
	if v.IsZero() {
		return nil
	}
	v = reflect.Indirect(v)
	if named, ok := v.Interface().(Named[string]); ok {
		for _, e := range named {
			settings = append(settings, Setting{slices.Concat(keys, []string{e.Name}), e.Value, secret})
		}
		return settings
	}
	if v.Kind() != reflect.Struct {
		return []Setting{{keys, v.Interface(), secret}}
	}
	for _, s := range settingsOf(v.Type(), kind) {
		settings = append(settings, walk(slices.Concat(keys, []string{s.Name}), v.FieldByIndex(s.Value.Index), "", s.Value.Tag.Get("secret") == "true")...)
	}
	return settings
}
