package dialect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"tranche/internal/record"
)

// Table describes a table, a view, or the result of a query.
type Table struct {
	Name    Name
	Columns []*Column
	// Unique lists the unique keys that hold for every row, the primary key first.
	Unique     [][]*Column
	HasPrimary bool
	Indexes    int   // unique ones, of any kind
	Rows       int64 // an estimate; 0 if unknown

	Deferred       bool // some constraint is checked only at commit
	NoTransactions bool // a rollback would not undo a write
	NoRowID        bool
	indirect       bool // a bulk load would fail or bypass its rules
}

// Column describes what a column holds.
type Column struct {
	Name string
	Type string // as the database names it, in lower case
	Kind record.Kind

	NotNull   bool
	Default   bool // a row that leaves it out gets a value
	Generated bool // it cannot be written
	Caseless  bool // values that differ in letter case may be equal
	Zoned     bool // it holds instants, and not what a wall clock shows

	length    int           // the most characters or bytes, or 0
	precision int           // a decimal's digits, or 0
	scale     int           // the digits after a number's or a second's point, or -1 for any
	detail    string        // the dialect's own
	bits      int           // of an Int or a Float, or 0 for 64
	tick      time.Duration // a timestamp's resolution
	inUTC     bool          // its wall clock is in UTC
	truth     bool          // an Int that stands in for a Bool
	anyScale  bool          // scale says only how values are shown
	array     bool
	// limit refuses a value that the database would change without a word.
	limit func(v record.Value) error
}

// Schema gives the names and kinds of the columns.
func (t *Table) Schema() record.Schema {
	var schema record.Schema
	for _, c := range t.Columns {
		schema.Columns = append(schema.Columns, record.Column{Name: c.Name, Kind: c.Kind})
	}
	return schema
}

// IsUnique reports whether some columns, in any order, are exactly a unique key.
func (t *Table) IsUnique(key []*Column) bool {
	return slices.ContainsFunc(t.Unique, func(unique []*Column) bool { return len(unique) == len(key) && Includes(key, unique) })
}

// Includes reports whether all of some are among columns.
func Includes(columns, some []*Column) bool {
	return !slices.ContainsFunc(some, func(c *Column) bool { return !slices.Contains(columns, c) })
}

// Describe looks a table up by its name as it is, or else as Fold spells it. It returns nil if there is none.
//
// A dialect's columnsQuery gives, for each column: name, type, length, precision, scale, not null, default,
// generated and detail, then the table's rows and traits. Its keysQuery gives, for each column of each
// unique index, the primary key first: index, is primary, and the column, or null if the index is no plain key.
func (s *Session) Describe(ctx context.Context, name Name) (*Table, error) {
	t := &Table{Name: name}
	args := []record.Value{{}, record.TextValue(name.Table)}
	if name.Schema != "" {
		args[0] = record.TextValue(name.Schema)
	}
	err := s.Query(ctx, Statement{s.columnsQuery, slices.Repeat(args, max(strings.Count(s.columnsQuery, "?")/2, 1))}, nil, func(row []record.Value) error {
		c := &Column{
			Name: row[0].String(), Type: strings.ToLower(row[1].String()), length: max(number(row[2], 0), 0),
			precision: number(row[3], 0), scale: number(row[4], -1), NotNull: number(row[5], 0) != 0,
			Default: number(row[6], 0) != 0, Generated: number(row[7], 0) != 0, detail: row[8].String(),
		}
		s.complete(c)
		traits := row[10].String()
		t.Columns, t.Rows = append(t.Columns, c), int64(max(number(row[9], 0), 0))
		t.Deferred, t.NoTransactions = strings.Contains(traits, "deferred"), strings.Contains(traits, "no-transactions")
		t.NoRowID, t.indirect = strings.Contains(traits, "no-rowid"), strings.Contains(traits, "indirect")
		return nil
	})
	switch folded := s.FoldTable(name); {
	case err != nil:
		return nil, err
	case len(t.Columns) == 0 && folded != name:
		return s.Describe(ctx, folded)
	case len(t.Columns) == 0:
		return nil, nil
	}
	index := ""
	err = s.Query(ctx, Statement{s.keysQuery, args}, nil, func(row []record.Value) error {
		if t.Indexes == 0 || row[0].String() != index {
			index, t.Unique, t.HasPrimary = row[0].String(), append(t.Unique, nil), t.HasPrimary || number(row[1], 0) != 0
			t.Indexes++
		}
		var column *Column
		if at := slices.IndexFunc(t.Columns, func(c *Column) bool { return c.Name == row[2].String() }); at >= 0 {
			column = t.Columns[at]
		}
		t.Unique[t.Indexes-1] = append(t.Unique[t.Indexes-1], column)
		return nil
	})
	t.HasPrimary = t.HasPrimary && !slices.Contains(t.Unique[0], nil)
	t.Unique = slices.DeleteFunc(t.Unique, func(key []*Column) bool { return slices.Contains(key, nil) })
	return t, err
}

func number(v record.Value, otherwise int) int {
	if n, err := strconv.Atoi(v.String()); err == nil {
		return n
	}
	return otherwise
}

// DescribeResult describes the columns of a query that gives no rows.
func (s *Session) DescribeResult(ctx context.Context, q Statement) (*Table, error) {
	t := &Table{NoRowID: true}
	return t, s.timed(ctx, func(ctx context.Context) error {
		rows, err := s.on().QueryContext(ctx, q.SQL, s.arguments(q.Args)...)
		if err != nil {
			return err
		}
		defer rows.Close()
		types, err := rows.ColumnTypes()
		for _, described := range types {
			c := &Column{Name: described.Name(), Type: strings.ToLower(described.DatabaseTypeName()), scale: -1, anyScale: true}
			if precision, scale, ok := described.DecimalSize(); ok && precision > 0 && precision <= 65 && scale >= 0 && scale <= precision {
				c.precision, c.scale = int(precision), int(scale)
			}
			s.complete(c)
			t.Columns = append(t.Columns, c)
		}
		for rows.Next() { // Some errors come only with the first row.
		}
		return cmp.Or(err, rows.Err())
	})
}

func (d *Dialect) complete(c *Column) {
	c.Kind = record.Text
	d.classify(c)
	if c.Kind == record.Timestamp && c.tick == 0 {
		c.tick = time.Second
		for digit := 0; c.tick > 1 && digit != c.scale; digit++ {
			c.tick /= 10
		}
	}
}

// Plan describes the table that Create would make for a schema and a key, and returns that statement.
func (d *Dialect) Plan(name Name, schema record.Schema, key []int) (*Table, string) {
	t := &Table{Name: d.FoldTable(name), HasPrimary: len(key) > 0}
	var lines []string
	for i, from := range schema.Columns {
		c := &Column{Name: from.Name, NotNull: slices.Contains(key, i), scale: -1}
		if d == &oracle { // There, only names in upper case can be used without quotes.
			c.Name = d.Fold(c.Name)
		}
		typ := cmp.Or(d.types[from.Kind], d.types[record.Text])
		if from.Kind == record.List {
			typ = d.types[record.Object]
		}
		line := typ
		if c.NotNull {
			if typ == d.types[record.Text] {
				from.Kind = record.Text
			}
			typ = cmp.Or(d.keyTypes[from.Kind], typ)
			line = typ + " NOT NULL"
		}
		c.Type, _, _ = strings.Cut(strings.ToLower(strings.Fields(typ)[0]), "(")
		d.complete(c)
		t.Columns, lines = append(t.Columns, c), append(lines, d.Quote(c.Name)+" "+line)
	}
	if t.HasPrimary {
		t.Unique, t.Indexes = [][]*Column{nil}, 1
		for _, i := range key {
			t.Unique[0] = append(t.Unique[0], t.Columns[i])
		}
		lines = append(lines, "PRIMARY KEY ("+d.Names("", t.Unique[0])+")")
	}
	return t, fmt.Sprintf("CREATE TABLE %s (\n  %s\n)%s", d.QuoteTable(t.Name), strings.Join(lines, ",\n  "), d.tableOptions)
}
