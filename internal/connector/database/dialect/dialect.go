// Package dialect holds all that differs between databases: how to connect, what the columns are,
// how statements are spelt, what errors mean, and the fastest way in and out.
package dialect

import (
	"context"
	"database/sql/driver"
	"fmt"
	"net/url"
	"strings"

	"tranche/internal/record"
)

// Dialect describes one kind of database. A function that is nil has the default that its comment gives.
type Dialect struct {
	Name string
	// RowID names a key that every ordinary table has, if there is one.
	RowID string
	// Loose says that a column may hold values of any type, whatever it is declared as.
	Loose bool
	// AnyOrder comes before NthRow in a query that has no order.
	AnyOrder string
	// CheckDeferred makes a transaction check its deferred constraints, now and from now on.
	CheckDeferred string

	// connector takes a URL that holds the password. With token, that is an RDS IAM token.
	connector func(u *url.URL, token bool) (driver.Connector, error)
	port      string   // the default, where IAM tokens work
	onConnect []string // run on each new connection
	// judge reads one of the driver's own errors, and returns Unknown for any other.
	judge func(err error) (verdict Verdict, reason string)

	quotes     string              // the opening and the closing one
	fold       func(string) string // the spelling that an unquoted name gets; by default its own
	backslash  bool                // escapes a quote within a string
	marker     string              // starts a numbered placeholder; by default they are question marks
	nthRow     string              // ends a query with the row after %d others
	rowValues  bool                // (a, b) > (x, y) can use an index
	savepoint  [3]string           // set, go back to, release
	timeLayout [2]string           // without and with an offset

	// columnsQuery and keysQuery take a schema, which may be null, and a table: see Describe.
	columnsQuery, keysQuery string
	// classify completes a column from its type.
	classify func(c *Column)
	// types are the column types of created tables, and keyTypes those that differ in a key.
	types, keyTypes map[record.Kind]string
	tableOptions    string

	// show wraps a column so that its value arrives exactly; by default in nothing.
	show func(column string, c *Column) string
	// cast wraps a placeholder so that it has the column's type; by default in nothing.
	cast func(placeholder string, c *Column) string
	// statement spells a write of some rows.
	statement func(d *Dialect, w *Write, rows int) string
	// rowsPerStatement bounds those rows, where apply is nil or calls execute.
	rowsPerStatement func(w *Write) int
	// argument turns a literal into what the driver binds; by default the nearest Go type.
	argument func(literal record.Value) any

	// The fast paths. By default rows are packed, and go in and out through database/sql.
	encode func(dst []byte, columns []*Column, row []record.Value) []byte
	apply  func(ctx context.Context, s *Session, w *Write, rows [][]byte) (affected int64, err error)
	query  func(ctx context.Context, s *Session, q Statement, columns []*Column, each func([]record.Value) error) (affected int64, err error)
}

// ForScheme returns the dialect of a URL's scheme, or nil.
func ForScheme(scheme string) *Dialect {
	switch strings.ToLower(scheme) {
	case "postgres", "postgresql":
		return &postgres
	case "mysql", "mariadb":
		return &mySQL
	case "sqlite", "sqlite3":
		return &sqLite
	case "sqlserver", "mssql":
		return &sqlServer
	case "oracle":
		return &oracle
	}
	return nil
}

// Name is a table's name. An empty schema is the connection's own.
type Name struct{ Schema, Table string }

// ParseName reads table or schema.table. A part in quotes, backticks or brackets may hold dots.
func ParseName(text string) Name {
	var name Name
	for {
		part, rest, more := strings.Cut(text, ".")
		if at := strings.IndexAny(text, "\"`["); at == 0 {
			closing := strings.Replace(text[:1], "[", "]", 1)
			if quoted, after, closed := strings.Cut(text[1:], closing); closed && (after == "" || after[0] == '.') {
				part = quoted
				rest, more = strings.CutPrefix(after, ".")
			}
		}
		if !more {
			name.Table = part
			return name
		}
		if name.Schema != "" {
			return Name{name.Schema, text}
		}
		name.Schema, text = part, rest
	}
}

func (n Name) String() string { return strings.TrimPrefix(n.Schema+"."+n.Table, ".") }

// Quote makes any text a name in a statement.
func (d *Dialect) Quote(name string) string {
	closing := d.quotes[1:]
	return d.quotes[:1] + strings.ReplaceAll(name, closing, closing+closing) + closing
}

// QuoteTable is Quote for a table.
func (d *Dialect) QuoteTable(n Name) string {
	if n.Schema == "" {
		return d.Quote(n.Table)
	}
	return d.Quote(n.Schema) + "." + d.Quote(n.Table)
}

// Fold spells a name as the database would if it stood in a statement without quotes.
func (d *Dialect) Fold(name string) string {
	if d.fold == nil {
		return name
	}
	return d.fold(name)
}

// FoldTable is Fold for a table.
func (d *Dialect) FoldTable(n Name) Name { return Name{d.Fold(n.Schema), d.Fold(n.Table)} }

// placeholder is the nth of a statement, from 1, for a column if c is not nil.
func (d *Dialect) placeholder(n int, c *Column) string {
	mark := "?"
	if d.marker != "" {
		mark = fmt.Sprint(d.marker, n)
	}
	if c == nil || d.cast == nil {
		return mark
	}
	return d.cast(mark, c)
}

// Show spells a column of the table called t for a select list.
func (d *Dialect) Show(c *Column) string { return d.shown("t."+d.Quote(c.Name), c) }

// ShowMax is Show for the column's greatest value.
func (d *Dialect) ShowMax(c *Column) string { return d.shown("MAX(t."+d.Quote(c.Name)+")", c) }

func (d *Dialect) shown(expression string, c *Column) string {
	if d.show == nil {
		return expression
	}
	return d.show(expression, c)
}

// NthRow ends an ordered query so that it gives only its nth row, from 1.
func (d *Dialect) NthRow(n int64) string { return fmt.Sprintf(d.nthRow, n-1) }

// List joins what spell makes of each column.
func List(columns []*Column, separator string, spell func(i int, c *Column) string) string {
	parts := make([]string, len(columns))
	for i, c := range columns {
		parts[i] = spell(i, c)
	}
	return strings.Join(parts, separator)
}

// Names lists columns, each after a prefix such as "t.".
func (d *Dialect) Names(prefix string, columns []*Column) string {
	return List(columns, ", ", func(_ int, c *Column) string { return prefix + d.Quote(c.Name) })
}
