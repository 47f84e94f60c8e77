package job

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// selfDecoder is a type with a syntax of its own. The name is its key, for messages.
type selfDecoder interface {
	decode(n *node, name string) error
}

// decode stores n in to, as the type of to directs.
func decode(n *node, to reflect.Value, name string) error {
	if custom, ok := to.Addr().Interface().(selfDecoder); ok {
		return custom.decode(n, name)
	}
	switch to.Kind() {
	case reflect.Pointer:
		to.Set(reflect.New(to.Type().Elem()))
		return decode(n, to.Elem(), name)
	case reflect.Struct:
		return decodeStruct(n, to, name)
	case reflect.Slice:
		if n.null() {
			return nil
		}
		items := n.asList()
		to.Set(reflect.MakeSlice(to.Type(), len(items), len(items)))
		for i, item := range items {
			if err := decode(item, to.Index(i), name); err != nil {
				return err
			}
		}
		return nil
	}
	return decodeScalar(n, to, name)
}

func (n *node) needScalar(name string) error {
	switch {
	case n.form != scalarForm:
		return Errorf(n.line, "%s takes one value, not a list or mapping: if it starts with { or [, %s", name, quoteIt)
	case n.blank():
		return Errorf(n.line, "%s has no value: give it one or remove it (a value that starts with # needs quotes)", name)
	}
	return nil
}

func (n *node) needMapping(name string) error {
	if n.form == mappingForm || n.null() {
		return nil
	}
	return Errorf(n.line, "%s takes `key: value` pairs, with a space after each colon and no dash before the key", name)
}

func decodeScalar(n *node, to reflect.Value, name string) error {
	if err := n.needScalar(name); err != nil {
		return err
	}
	wrong := func(wanted string) error { return Errorf(n.line, "%s must be %s, not %q", name, wanted, n.text) }
	switch {
	case to.Type() == reflect.TypeFor[time.Duration]():
		d, err := time.ParseDuration(strings.ReplaceAll(n.text, " ", ""))
		if err != nil || d < 0 {
			return wrong("a time with its unit, such as 30s, 5m or 2h")
		}
		to.SetInt(int64(d))
	case to.CanInt():
		i, ok := parseCount(n.text)
		if !ok || to.OverflowInt(i) {
			return wrong("a whole number such as 5000")
		}
		to.SetInt(i)
	case to.CanFloat():
		f, err := strconv.ParseFloat(n.text, 64)
		if err != nil || !(f >= 0) || math.IsInf(f, 0) {
			return wrong("a number such as 2.5")
		}
		to.SetFloat(f)
	case to.Kind() == reflect.Bool:
		b, ok := parseBool(n.text)
		if !ok {
			return wrong("true or false")
		}
		to.SetBool(b)
	default:
		to.SetString(n.text)
	}
	return nil
}

func parseCount(text string) (int64, bool) {
	n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
	return n, err == nil && n >= 0
}

func parseBool(text string) (value, ok bool) {
	i := slices.Index([]string{"false", "true", "no", "yes", "off", "on"}, strings.ToLower(text))
	return i%2 == 1, i >= 0
}

func decodeStruct(n *node, to reflect.Value, name string) error {
	if kindsOf(to.Type()) != nil && n.form == scalarForm && !n.null() {
		return Errorf(n.line, "%s takes a kind and an address, as in `source: {file: in.csv}` or `targets: {NAME: {file: out.csv}}`", name)
	}
	if err := n.needMapping(name); err != nil {
		return err
	}
	kind, err := chooseKind(n, to.Type(), name)
	if err != nil {
		return err
	}
	known := settingsOf(to.Type(), kind)
	for _, e := range n.entries {
		i := known.Index(e.Name)
		if i < 0 {
			return unknownKey(e, to.Type(), kind, name)
		}
		if err := decodeSetting(e, known[i].Value, to); err != nil {
			return err
		}
	}
	for _, s := range known {
		if s.Value.Tag.Get("required") == "true" && n.find(s.Name) == nil {
			return Errorf(n.line, "%s needs the key %q", name, s.Name)
		}
	}
	return nil
}

func decodeSetting(e Entry[*node], field reflect.StructField, to reflect.Value) error {
	for _, i := range field.Index {
		if to.Kind() == reflect.Pointer {
			if to.IsNil() {
				to.Set(reflect.New(to.Type().Elem()))
			}
			to = to.Elem()
		}
		to = to.Field(i)
	}
	value := valueOf(e)
	if choices := choicesOf(field); len(choices) > 0 && value.form == scalarForm && !value.blank() {
		i := slices.IndexFunc(choices, func(c string) bool { return strings.EqualFold(c, value.text) })
		if i < 0 {
			return Errorf(e.Line, "%s cannot be %q: %s", e.Name, value.text, Suggest(value.text, choices))
		}
		value.text = choices[i]
	}
	if err := decode(value, to, e.Name); err != nil {
		return err
	}
	if field.Tag.Get("positive") == "true" && to.IsZero() {
		return Errorf(e.Line, "%s must be at least 1: remove it for the default", e.Name)
	}
	return nil
}

// valueOf returns a copy of an entry's value. One that does not start beside its key gets the key's line.
func valueOf(e Entry[*node]) *node {
	value := *e.Value
	if value.form == mappingForm || value.blank() {
		value.line = e.Line
	}
	return &value
}

// chooseKind returns the one kind of t that n names, or "" if t has no kinds.
func chooseKind(n *node, t reflect.Type, name string) (string, error) {
	kinds := kindsOf(t)
	named := slices.DeleteFunc(slices.Clone(kinds), func(kind string) bool { return n.find(kind) == nil })
	for _, kind := range named {
		// One kind's name may be a setting of another.
		known := settingsOf(t, kind)
		if !slices.ContainsFunc(named, func(other string) bool { return known.Index(other) < 0 }) {
			return kind, nil
		}
	}
	switch {
	case len(kinds) == 0:
		return "", nil
	case len(named) > 0:
		return "", Errorf(n.find(named[1]).Line, "%s has both %s and %s: keep one", name, named[0], named[1])
	}
	for _, e := range n.entries {
		if kind := Nearest(e.Name, kinds); kind != "" {
			return "", Errorf(e.Line, "unknown key %q in %s: did you mean %q?", e.Name, name, kind)
		}
	}
	return "", Errorf(n.line, "%s needs a key that names its kind and holds its address: one of %s", name, strings.Join(kinds, ", "))
}

func unknownKey(e Entry[*node], t reflect.Type, kind, name string) error {
	known := settingsOf(t, kind).Names()
	problem := fmt.Sprintf("unknown key %q in %s", e.Name, name)
	owners := slices.DeleteFunc(kindsOf(t), func(other string) bool { return settingsOf(t, other).Index(e.Name) < 0 })
	if len(owners) > 0 {
		return Errorf(e.Line, "%s: it is a setting of %s, not of %s", problem, strings.Join(owners, ", "), kind)
	}
	if key, _, found := strings.Cut(e.Name, ":"); found {
		return Errorf(e.Line, "unknown key %q in %s: put a space after its colon", key+":...", name)
	}
	if place := placeOf(e.Name); place != "" && Nearest(e.Name, known) == "" {
		return Errorf(e.Line, "%s: it belongs %s", problem, place)
	}
	if e.Value.blank() && Nearest(e.Name, known) == "" {
		return Errorf(e.Line, "%s: inside { }, a value with a comma needs quotes", problem)
	}
	return Errorf(e.Line, "%s: %s", problem, Suggest(e.Name, known))
}

// placeOf says where a key that is wrongly indented belongs.
func placeOf(key string) string {
	top := settingsOf(reflect.TypeFor[Job](), "")
	if top.Index(key) >= 0 {
		return "at the top level, without indentation"
	}
	var places []string
	for _, section := range top {
		t, place := section.Value.Type, "under "+section.Name
		if section.Name == "targets" {
			t, place = reflect.TypeFor[Target](), "under a target's name"
		}
		has := func(kind string) bool { return settingsOf(t, kind).Index(key) >= 0 }
		if t.Kind() == reflect.Struct && slices.ContainsFunc(append(kindsOf(t), ""), has) {
			places = append(places, place)
		}
	}
	return strings.Join(places, " or ")
}
