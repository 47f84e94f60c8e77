package dialect

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"net/url"
	"path/filepath"
	"strings"

	"modernc.org/sqlite"

	"tranche/internal/record"
)

var sqLite = Dialect{
	Name:       "SQLite",
	RowID:      "_rowid_",
	Loose:      true,
	connector:  sqLiteConnector,
	judge:      sqLiteJudge,
	quotes:     `""`,
	nthRow:     " LIMIT 1 OFFSET %d",
	rowValues:  true,
	savepoint:  [3]string{"SAVEPOINT tranche", "ROLLBACK TO SAVEPOINT tranche", "RELEASE SAVEPOINT tranche"},
	timeLayout: [2]string{"2006-01-02 15:04:05.999999999", "2006-01-02 15:04:05.999999999-07:00"},
	// An INTEGER PRIMARY KEY is the row's id: it has no index, is never null, and numbers itself.
	columnsQuery: `WITH l AS (SELECT * FROM pragma_table_list(?2) WHERE schema = COALESCE(?1, 'main')),
			c AS (SELECT c.*, c.pk AND NOT EXISTS (SELECT 1 FROM pragma_index_list(?2) WHERE origin = 'pk') AS id FROM pragma_table_xinfo(?2) c)
		SELECT c.name, c.type, NULL, NULL, NULL, c."notnull" OR c.id, c.dflt_value IS NOT NULL OR c.id, c.hidden, NULL, NULL,
			IIF(l.wr OR l.type = 'view', 'no-rowid', '')
		FROM c, l WHERE c.hidden <> 1 ORDER BY c.cid`,
	keysQuery: `SELECT '', 1, name, pk FROM pragma_table_info(?2, COALESCE(?1, 'main')) WHERE pk
		UNION ALL
		SELECT l.name, 0, IIF(l.partial, NULL, i.name), i.seqno FROM pragma_index_list(?2) l, pragma_index_info(l.name) i
		WHERE l."unique" AND l.origin <> 'pk' ORDER BY 2 DESC, 1, 4`,
	classify: sqLiteClassify,
	types: map[record.Kind]string{
		record.Text: "TEXT", record.Int: "INTEGER", record.Decimal: "NUMERIC", record.Float: "REAL", record.Bool: "BOOLEAN",
		record.Date: "DATE", record.Timestamp: "TIMESTAMP", record.Bytes: "BLOB", record.Object: "TEXT",
	},
	// The plus hides the declared type from the driver, which would parse dates in its own way.
	show: func(column string, _ *Column) string { return "+" + column },
	statement: func(d *Dialect, w *Write, rows int) string {
		if w.Mode == Update || w.Mode == Delete {
			return d.byKey(w, rows)
		}
		statement := "INSERT INTO " + d.QuoteTable(w.Table.Name) + " AS t (" + d.Names("", w.Columns) + ") VALUES " + d.tuples(w, rows)
		if w.Mode == Upsert {
			statement += d.onConflict(w)
		}
		return statement
	},
	rowsPerStatement: func(w *Write) int {
		if w.Mode == Update || w.Mode == Delete {
			return 1
		}
		return max(1, 500/len(w.Columns))
	},
}

func sqLiteConnector(u *url.URL, _ bool) (driver.Connector, error) {
	u.Path = "/" + strings.TrimPrefix(filepath.ToSlash(u.Path), "/")
	withDefaults(u, "mode", "rw", "_txlock", "immediate", "_busy_timeout", "10000", "_foreign_keys", "1", "_pragma", "cache_size(-16000)")
	return sqlite.NewConnector(u.String())
}

func sqLiteJudge(err error) (Verdict, string) {
	e, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return Unknown, ""
	}
	const busy, locked, tooBig, constraint, mismatch = 5, 6, 18, 19, 20
	reason := strings.TrimPrefix(strings.TrimSuffix(e.Error(), fmt.Sprintf(" (%d)", e.Code())), "constraint failed: ")
	switch e.Code() & 0xff {
	case busy, locked:
		return Again, reason
	case tooBig, constraint, mismatch:
		return Refused, reason
	}
	return Fatal, reason
}

// sqLiteClassify follows SQLite's rules for a column's affinity, and then the names that people give to what it lacks.
func sqLiteClassify(c *Column) {
	has := func(parts ...string) bool {
		for _, part := range parts {
			if strings.Contains(c.Type, part) {
				return true
			}
		}
		return false
	}
	c.anyScale = true
	switch {
	case has("int"):
		c.Kind, c.truth = record.Int, true
	case has("char", "clob", "text"):
	case has("blob"):
		c.Kind = record.Bytes
	case has("real", "floa", "doub"): //nolint:misspell // SQLite looks for these four letters.
		c.Kind, c.limit = record.Float, func(v record.Value) error {
			if math.IsNaN(v.Float()) { // It would become null.
				return errKind
			}
			return nil
		}
	case has("bool"):
		c.Kind = record.Bool
	case has("datetime", "timestamp"):
		c.Kind, c.Zoned = record.Timestamp, true
	case has("date"):
		c.Kind = record.Date
	case has("dec", "num", "money"):
		c.Kind, c.limit = record.Decimal, withinSQLiteNumber
		if _, scale, given := strings.Cut(c.Type, ","); given {
			c.scale = number(record.TextValue(strings.Trim(scale, " )")), -1)
		}
	case c.Type == "" || c.Type == "any":
		c.Kind = record.Any
	default:
		c.Kind, c.limit = record.Any, func(v record.Value) error {
			if v.Kind() == record.Decimal {
				return withinSQLiteNumber(v)
			}
			if n, ok := record.ParseDecimal(strings.TrimSpace(v.String())); v.Kind() == record.Text && ok && (n.String() != v.Text() || withinSQLiteNumber(n) != nil) {
				return errors.New("would be stored as a number: declare the column as TEXT")
			}
			return nil
		}
	}
}

// withinSQLiteNumber refuses a decimal that neither an integer nor a float holds.
func withinSQLiteNumber(v record.Value) error {
	if n, scale, small := v.Scaled(); small && (scale == 0 || -1e15 < n && n < 1e15 && scale < 300) {
		return nil
	}
	if f, exact := asFloat(v, 64); exact {
		if back, _ := record.ParseDecimal(f.String()); back.Big().Cmp(v.Big()) == 0 {
			return nil
		}
	}
	return errors.New("has more digits than SQLite keeps of a number: use a TEXT column")
}
