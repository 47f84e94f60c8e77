package job

import (
	"reflect"
	"slices"
)

// Named is a YAML mapping that keeps its order.
type Named[T any] []Entry[T]

// Entry is one key of a mapping, with its value.
type Entry[T any] struct {
	Name  string
	Value T
	Line  int `json:"-"`
}

// Index returns the position of a key, or -1.
func (m Named[T]) Index(name string) int {
	return slices.IndexFunc(m, func(e Entry[T]) bool { return e.Name == name })
}

// Names lists the keys.
func (m Named[T]) Names() []string {
	names := make([]string, len(m))
	for i, e := range m {
		names[i] = e.Name
	}
	return names
}

func (m *Named[T]) decode(n *node, name string) error {
	if err := n.needMapping(name); err != nil {
		return err
	}
	for _, e := range n.entries {
		entry := Entry[T]{Name: e.Name, Line: e.Line}
		if err := decode(valueOf(e), reflect.ValueOf(&entry.Value).Elem(), name+"."+e.Name); err != nil {
			return err
		}
		*m = append(*m, entry)
	}
	return nil
}
