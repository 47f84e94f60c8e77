package record

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Column names and types one position of a row.
type Column struct {
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
}

// Schema describes the rows of a source or a target.
type Schema struct {
	Columns []Column `json:"columns"`
	// Open says that records may have fields beyond Columns, as in JSON and XML. Each row then
	// ends in one more value: an object of those fields, or null.
	Open bool `json:"open,omitempty"`
}

// Width is the number of values in a row.
func (s Schema) Width() int {
	if s.Open {
		return len(s.Columns) + 1
	}
	return len(s.Columns)
}

// Names lists the columns' names.
func (s Schema) Names() []string {
	names := make([]string, len(s.Columns))
	for i, c := range s.Columns {
		names[i] = c.Name
	}
	return names
}

// Find returns the column called name, or else the only one whose FoldName matches, or -1.
func (s Schema) Find(name string) int {
	if i := slices.IndexFunc(s.Columns, func(c Column) bool { return c.Name == name }); i >= 0 {
		return i
	}
	found, folded := -1, FoldName(name)
	for i, c := range s.Columns {
		if FoldName(c.Name) == folded {
			if found >= 0 {
				return -1
			}
			found = i
		}
	}
	return found
}

// AppendFields appends a row's values with their names, those beyond Columns too.
func (s Schema) AppendFields(dst []Field, row []Value) []Field {
	for i, c := range s.Columns {
		dst = append(dst, Field{c.Name, row[i]})
	}
	if s.Open && row[len(s.Columns)].Kind() == Object {
		dst = append(dst, row[len(s.Columns)].Fields()...)
	}
	return dst
}

// FoldName drops the letter case, spaces, hyphens and underscores in which headers vary.
func FoldName(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// MarshalText stores a kind by its name.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reads a kind's name.
func (k *Kind) UnmarshalText(name []byte) error {
	i := slices.Index(kindNames[:], string(name))
	if i < 0 {
		return fmt.Errorf("unknown type %q", name)
	}
	*k = Kind(i)
	return nil
}
