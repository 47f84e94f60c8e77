package dialect

import (
	"context"
	"errors"
	"slices"
	"strings"

	"tranche/internal/record"
	"tranche/internal/record/packed"
)

// Mode is what a write does with each row.
type Mode string

// The modes.
const (
	Insert Mode = "insert"
	Upsert Mode = "upsert"
	Update Mode = "update"
	Delete Mode = "delete"
)

// statementBytes keeps a statement of many rows well under any server's packet size.
const statementBytes = 1 << 20

// ErrNoRow is the reason for refusing an update that matches nothing.
var ErrNoRow = errors.New("the table has no row with this key")

// Write describes a statement, for any number of rows.
type Write struct {
	Table *Table
	Mode  Mode
	// Columns are those of each row. In an update the key comes last, and a delete has only the key.
	Columns []*Column
	Key     []*Column
	// KeepOnNull leaves a column of an existing row as it is where the new value is null.
	KeepOnNull bool
}

// AppendRow appends a row of values that fit their columns, in the form that Apply takes.
func (d *Dialect) AppendRow(dst []byte, w *Write, row []record.Value) []byte {
	if d.encode != nil {
		return d.encode(dst, w.Columns, row)
	}
	return packed.AppendValues(dst, row)
}

// Statement spells a write of one row.
func (d *Dialect) Statement(w *Write) string { return d.statement(d, w, 1) }

// Apply writes rows whose keys all differ, within a transaction.
func (s *Session) Apply(ctx context.Context, w *Write, rows [][]byte) error {
	apply := execute
	if s.apply != nil {
		apply = s.apply
	}
	return s.timed(ctx, func(ctx context.Context) error {
		affected, err := apply(ctx, s, w, rows)
		if err == nil && w.Mode == Update && affected < int64(len(rows)) {
			return ErrNoRow
		}
		return err
	})
}

// execute binds packed rows to statements of as many rows as the dialect allows.
func execute(ctx context.Context, s *Session, w *Write, rows [][]byte) (affected int64, err error) {
	most, width := s.rowsPerStatement(w), len(w.Columns)
	var args []any
	var whole string
	for len(rows) > 0 {
		n := 1
		for size := len(rows[0]); n < min(most, len(rows)) && size+len(rows[n]) < statementBytes; n++ {
			size += len(rows[n])
		}
		args = slices.Grow(args[:0], n*width)
		s.eachLiteral(w, rows[:n], func(_ int, literal record.Value) { args = append(args, s.bound(literal)) })
		var matched int64
		if n < most {
			matched, err = rowsAffected(s.tx.ExecContext(ctx, s.statement(s.Dialect, w, n), args...))
		} else {
			if whole == "" {
				whole = s.statement(s.Dialect, w, n)
			}
			matched, err = s.executePrepared(ctx, whole, args)
		}
		if err != nil {
			return 0, err
		}
		affected, rows = affected+matched, rows[n:]
	}
	return affected, nil
}

func (s *Session) executePrepared(ctx context.Context, statement string, args []any) (int64, error) {
	const kept = 32 // Servers limit them.
	prepared := s.prepared[statement]
	if prepared == nil {
		var err error
		if prepared, err = s.tx.PrepareContext(ctx, statement); err != nil {
			return 0, err
		}
		if len(s.prepared) < kept {
			s.prepared[statement] = prepared
		} else {
			defer prepared.Close()
		}
	}
	return rowsAffected(prepared.ExecContext(ctx, args...))
}

// eachValue passes on the values of packed rows, which last as long as the rows do.
func eachValue(w *Write, rows [][]byte, each func(column int, v record.Value)) {
	var decoder packed.Decoder
	values := make([]record.Value, len(w.Columns))
	for _, row := range rows {
		decoder.Decode(values, row)
		for i, v := range values {
			each(i, v)
		}
	}
}

func (d *Dialect) eachLiteral(w *Write, rows [][]byte, each func(column int, literal record.Value)) {
	eachValue(w, rows, func(i int, v record.Value) { each(i, d.Literal(v, w.Columns[i])) })
}

// changed lists the columns that an update sets.
func (w *Write) changed() []*Column {
	return slices.DeleteFunc(slices.Clone(w.Columns), func(c *Column) bool { return slices.Contains(w.Key, c) })
}

// tuples spells the placeholders of some rows: (?, ?), (?, ?).
func (d *Dialect) tuples(w *Write, rows int) string {
	tuples := make([]string, rows)
	for r := range tuples {
		tuples[r] = "(" + List(w.Columns, ", ", func(i int, c *Column) string { return d.placeholder(r*len(w.Columns)+i+1, c) }) + ")"
	}
	return strings.Join(tuples, ", ")
}

func (d *Dialect) insertInto(w *Write) string {
	return "INSERT INTO " + d.QuoteTable(w.Table.Name) + " (" + d.Names("", w.Columns) + ") "
}

// assignments spells the SET list of an update. The old value of a column is its name after a prefix.
func (d *Dialect) assignments(w *Write, old string, fresh func(i int, c *Column) string) string {
	if len(w.changed()) == 0 {
		return d.Names("", w.Key[:1]) + " = " + d.Names(old, w.Key[:1])
	}
	return List(w.changed(), ", ", func(i int, c *Column) string {
		if w.KeepOnNull {
			return d.Quote(c.Name) + " = COALESCE(" + fresh(i, c) + ", " + old + d.Quote(c.Name) + ")"
		}
		return d.Quote(c.Name) + " = " + fresh(i, c)
	})
}

// from spells a column of the table with a prefix, for assignments.
func (d *Dialect) from(prefix string) func(int, *Column) string {
	return func(_ int, c *Column) string { return prefix + d.Quote(c.Name) }
}

// sameKey joins the table t to the rows s.
func (d *Dialect) sameKey(w *Write) string {
	return List(w.Key, " AND ", func(_ int, c *Column) string { return "t." + d.Quote(c.Name) + " = s." + d.Quote(c.Name) })
}

// onConflict ends the upsert of a table called t in PostgreSQL and SQLite.
func (d *Dialect) onConflict(w *Write) string {
	clause := " ON CONFLICT (" + d.Names("", w.Key) + ") DO "
	if len(w.changed()) == 0 {
		return clause + "NOTHING"
	}
	return clause + "UPDATE SET " + d.assignments(w, "t.", d.from("excluded."))
}

// merge spells the end of an upsert of the rows s into the table t in SQL Server and Oracle.
func (d *Dialect) merge(w *Write) string {
	clause := " ON (" + d.sameKey(w) + ")"
	if len(w.changed()) > 0 {
		clause += " WHEN MATCHED THEN UPDATE SET " + d.assignments(w, "t.", d.from("s."))
	}
	return clause + " WHEN NOT MATCHED THEN INSERT (" + d.Names("", w.Columns) + ") VALUES (" + d.Names("s.", w.Columns) + ")"
}

// byKey spells the update of one row, or the delete of several.
func (d *Dialect) byKey(w *Write, rows int) string {
	bound := 0
	next := func(_ int, c *Column) string {
		bound++
		return d.placeholder(bound, c)
	}
	statement := "DELETE FROM " + d.QuoteTable(w.Table.Name)
	if w.Mode == Update {
		statement = "UPDATE " + d.QuoteTable(w.Table.Name) + " SET " + d.assignments(w, "", next)
	}
	matches := make([]string, rows)
	for r := range matches {
		matches[r] = List(w.Key, " AND ", func(i int, c *Column) string { return d.Quote(c.Name) + " = " + next(i, c) })
	}
	return statement + " WHERE " + strings.Join(matches, " OR ")
}
