package job

import (
	"reflect"
	"slices"
	"strings"
)

// settingsOf lists the keys of a struct: its own, those of its inline parts and those of one kind.
// Each field's Index leads from t to it.
func settingsOf(t reflect.Type, kind string) Named[reflect.StructField] {
	var settings Named[reflect.StructField]
	for field := range t.Fields() {
		key, option, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		switch {
		case option == "inline" || kind != "" && field.Tag.Get("kind") == kind:
			for _, s := range settingsOf(elem(field.Type), "") {
				s.Value.Index = slices.Concat(field.Index, s.Value.Index)
				settings = append(settings, s)
			}
		case key != "" && key != "-":
			settings = append(settings, Entry[reflect.StructField]{Name: key, Value: field})
		}
	}
	return settings
}

// elem returns what a pointer points to, and any other type as it is.
func elem(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// choicesOf lists the values of a setting that takes only a few.
func choicesOf(field reflect.StructField) []string {
	return strings.FieldsFunc(field.Tag.Get("enum"), func(r rune) bool { return r == ',' })
}

func kindsOf(t reflect.Type) []string {
	var kinds []string
	for field := range t.Fields() {
		if kind := field.Tag.Get("kind"); kind != "" {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// Kind returns the key that names the source's kind, such as "file".
func (s Source) Kind() string { return kindSetIn(reflect.ValueOf(s)) }

// Kind returns the key that names the target's kind, such as "database".
func (t Target) Kind() string { return kindSetIn(reflect.ValueOf(t)) }

func kindSetIn(v reflect.Value) string {
	for field, value := range v.Fields() {
		if kind := field.Tag.Get("kind"); kind != "" && !value.IsNil() {
			return kind
		}
	}
	return ""
}
