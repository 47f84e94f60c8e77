package job

import "tranche/internal/record"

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
	Line int
}

// Type is a column's declared type, such as `date %d.%m.%Y`.
type Type struct {
	Kind   record.Kind
	Layout string
}

// Literal is a YAML value: a scalar, list or mapping.
type Literal struct{ record.Value }
