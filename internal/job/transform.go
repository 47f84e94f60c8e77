package job

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"tranche/internal/record"
)

// Transform maps each source record.
type Transform struct {
	Shape `yaml:",inline"`
	// Set changes variables for each record that passes the filter, before its fields.
	Set Named[Expr] `yaml:"set"`
}

// Shape chooses records and builds rows from them.
type Shape struct {
	// Filter keeps the records for which it is true.
	Filter Expr `yaml:"filter"`
	// Each is a list: a record becomes one row for each item.
	Each Expr `yaml:"each"`
	// Fields are the columns of the result. Default: every column as it is.
	Fields Named[Expr] `yaml:"fields"`
}

// Expr is an expression and its place in the job file.
type Expr struct {
	Text string
	Line int `json:"-"`
	// Quoted says that YAML took quotes off the text, which its writer may have meant to keep.
	Quoted bool
}

func (e *Expr) decode(n *node, name string) (err error) {
	e.Line, e.Quoted = n.line, n.quoted
	e.Text, err = n.expression(name)
	return err
}

// expression returns the expression that n spells. A YAML mapping builds an object, and a YAML list a list.
func (n *node) expression(name string) (string, error) {
	switch {
	case n.form != scalarForm:
		return n.collection(name)
	case n.blank():
		return "", Errorf(n.line, "%s has no expression: give it one, or nil for null (inside { }, an expression with a comma needs quotes)", name)
	case n.null():
		return "nil", nil
	case n.text == "":
		return `""`, nil
	case n.quoted && strings.Trim(n.text, "0123456789.-+/ ") == "" || looksLikeDate(n.text):
		return "", Errorf(n.line, `%s would be calculated as a number: for text write '"%s"', and for a number leave out the quotes`, name, n.text)
	}
	return strings.TrimSpace(n.text), nil
}

func looksLikeDate(text string) bool {
	return text[0]-'0' <= 9 && regexp.MustCompile(`^\d+(-\d+-|/\d+/)\d+$`).MatchString(text)
}

func (n *node) collection(name string) (string, error) {
	var parts []string
	for _, item := range n.items {
		part, err := item.expression(name)
		if err != nil {
			return "", err
		}
		parts = append(parts, part)
	}
	for _, e := range n.entries {
		part, err := e.Value.expression(name + "." + e.Name)
		if err != nil {
			return "", err
		}
		parts = append(parts, strconv.Quote(e.Name)+": "+part)
	}
	if n.form == listForm {
		return "[" + strings.Join(parts, ", ") + "]", nil
	}
	return "{" + strings.Join(parts, ", ") + "}", nil
}

// Type is a column's declared type, such as `date %d.%m.%Y`.
type Type struct {
	Kind   record.Kind
	Layout string
}

var typeNames = []string{"text", "int", "decimal", "float", "bool", "date", "timestamp"}

func (t *Type) decode(n *node, name string) error {
	if err := n.needScalar(name); err != nil {
		return err
	}
	word, layout, _ := strings.Cut(strings.TrimSpace(n.text), " ")
	if !slices.Contains(typeNames, strings.ToLower(word)) {
		return Errorf(n.line, "%s: unknown type %q: %s", name, word, Suggest(word, typeNames))
	}
	t.Layout = strings.TrimSpace(layout)
	err := t.Kind.UnmarshalText([]byte(strings.ToLower(word)))
	if t.Layout != "" && t.Kind != record.Date && t.Kind != record.Timestamp {
		return Errorf(n.line, "%s: only date and timestamp take a layout; a file's decimal and thousands settings say how it spells numbers", name)
	}
	return err
}
