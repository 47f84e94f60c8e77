package dialect

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"tranche/internal/record"
)

// Statement is SQL and the literals bound to it.
type Statement struct {
	SQL  string
	Args []record.Value
}

// Builder puts a statement together from left to right.
type Builder struct {
	Statement
	d *Dialect
}

// Build starts a statement.
func (d *Dialect) Build(sql ...string) *Builder { return (&Builder{d: d}).Add(sql...) }

// Add appends SQL.
func (b *Builder) Add(sql ...string) *Builder {
	b.SQL += strings.Join(sql, "")
	return b
}

// Bind appends a placeholder for a literal, of a column's type unless c is nil.
func (b *Builder) Bind(literal record.Value, c *Column) *Builder {
	b.Args = append(b.Args, literal)
	return b.Add(b.d.placeholder(len(b.Args), c))
}

// IsNull appends the condition that a column of the table called t is null.
func (b *Builder) IsNull(c *Column) *Builder { return b.Add("t.", b.d.Quote(c.Name), " IS NULL") }

// Compare appends the condition that some columns of the table called t, taken in order,
// are > or <= some literals. With one column, any operator will do.
func (b *Builder) Compare(columns []*Column, operator string, literals []record.Value) *Builder {
	first := b.d.Names("t.", columns[:1])
	switch {
	case len(columns) == 1:
		return b.Add(first, " ", operator, " ").Bind(literals[0], columns[0])
	case b.d.rowValues:
		b.Add("(", b.d.Names("t.", columns), ") ", operator, " (").Bind(literals[0], columns[0])
		for i := 1; i < len(columns); i++ {
			b.Add(", ").Bind(literals[i], columns[i])
		}
		return b.Add(")")
	}
	b.Add(first, " ", operator[:1], "= ").Bind(literals[0], columns[0])
	b.Add(" AND (", first, " ", operator[:1], " ").Bind(literals[0], columns[0])
	return b.Add(" OR ").Compare(columns[1:], operator, literals[1:]).Add(")")
}

// AddQuery appends a user's query in brackets, with each :name bound to that variable.
func (b *Builder) AddQuery(query string, zone *time.Location, variable func(name string) (record.Value, error)) error {
	b.Add("(")
	for ended := false; query != ""; {
		n := b.d.token(query)
		token := query[:n]
		switch query = query[n:]; {
		case strings.HasPrefix(token, "--") || strings.HasPrefix(token, "#") && b.d.backslash:
			b.Add("\n")
		case token == ";":
			ended = true
		case ended && strings.TrimSpace(token) != "" && !strings.HasPrefix(token, "/*"):
			return fmt.Errorf("the query goes on after a semicolon: give one SELECT")
		case len(token) > 1 && token[0] == ':' && token != "::":
			v, err := variable(token[1:])
			if err != nil {
				return err
			}
			b.Bind(b.d.Comparable(v, &Column{Zoned: b.d == &postgres}, zone), nil)
		default:
			b.Add(token)
		}
	}
	b.Add(")")
	return nil
}

// Comparable returns the literal with which to compare a column, for a value that need not fit it.
func (d *Dialect) Comparable(v record.Value, c *Column, zone *time.Location) record.Value {
	switch {
	case v.Kind() == record.Timestamp:
		v = c.onItsClock(v, zone)
	case v.Kind() == record.Decimal && d.Loose: // Text would be greater than any number.
		if n, scale, small := v.Scaled(); small && scale == 0 {
			return record.IntValue(n)
		}
		v, _ = asFloat(v, 64)
	}
	return d.Literal(v, c)
}

// token returns the length of the string, quoted name, comment, :name or other character that starts sql.
func (d *Dialect) token(sql string) int {
	through := func(from int, end string) int {
		if at := strings.Index(sql[from:], end); at >= 0 {
			return from + at + len(end)
		}
		return len(sql)
	}
	switch c := sql[0]; {
	case c == '\'' || c == '"':
		return stringLength(sql, d.backslash)
	case d == &postgres && (strings.HasPrefix(sql, "E'") || strings.HasPrefix(sql, "e'")):
		return 1 + stringLength(sql[1:], true)
	case c == '`':
		return through(1, "`")
	case c == '[' && d != &postgres:
		return through(1, "]")
	case strings.HasPrefix(sql, "--") || c == '#' && d.backslash:
		return through(1, "\n")
	case strings.HasPrefix(sql, "/*"):
		return through(2, "*/")
	case strings.HasPrefix(sql, "::"):
		return 2
	case c == ':':
		return 1 + wordLength(sql[1:])
	case c == '$' && d == &postgres:
		if n := 1 + wordLength(sql[1:]); strings.HasPrefix(sql[n:], "$") {
			return through(n+1, sql[:n+1])
		}
	}
	return max(1, wordLength(sql))
}

func stringLength(sql string, backslash bool) int {
	for i := 1; i < len(sql); i++ {
		if sql[i] == sql[0] {
			return i + 1
		} else if sql[i] == '\\' && backslash {
			i++
		}
	}
	return len(sql)
}

func wordLength(sql string) int {
	for i, r := range sql {
		if r != '_' && !unicode.IsLetter(r) && (i == 0 || !unicode.IsDigit(r)) {
			return i
		}
	}
	return len(sql)
}
