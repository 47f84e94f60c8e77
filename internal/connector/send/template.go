package send

import (
	"fmt"
	"strings"

	"tranche/internal/job"
	"tranche/internal/record"
)

// Template is a text with a {column} in places, such as a URL or a routing key.
type Template struct {
	Columns []int
	Marks   []string // each place as it is written
}

// ParseTemplate finds the columns that a setting's text names.
func ParseTemplate(schema record.Schema, setting, text string) (Template, error) {
	var t Template
	for _, part := range job.NamePart.FindAllStringSubmatch(text, -1) {
		if part[1] == "$" {
			continue
		}
		column, err := Column(schema, setting, strings.TrimSpace(part[2]))
		if err != nil {
			return t, err
		}
		t.Columns, t.Marks = append(t.Columns, column), append(t.Marks, part[0])
	}
	return t, nil
}

// Label is a Spec.Label that holds a row's values for Fill.
func (t Template) Label(dst []byte, row []record.Value) ([]byte, error) {
	for i, column := range t.Columns {
		start := len(dst)
		dst = row[column].Scalar().AppendText(dst)
		if value := string(dst[start:]); value == "" || value == "." || value == ".." || strings.Contains(value, "\x00") {
			return nil, fmt.Errorf("%s cannot be %q", t.Marks[i], value)
		}
		dst = append(dst, 0)
	}
	return dst, nil
}

// Fill puts the values of a label in their places in text, which is the template's with its ${...} expanded.
func (t Template) Fill(text string, label []byte, escape func(string) string) string {
	var filled strings.Builder
	values := string(label)
	for _, mark := range t.Marks {
		var before, value string
		before, text, _ = strings.Cut(text, mark)
		value, values, _ = strings.Cut(values, "\x00")
		filled.WriteString(before + escape(value))
	}
	return filled.String() + text
}
