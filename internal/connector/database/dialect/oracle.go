package dialect

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"net/url"
	"strings"
	"time"

	ora "github.com/sijms/go-ora/v2"
	"github.com/sijms/go-ora/v2/network"

	"tranche/internal/record"
)

const (
	oracleOwner = `COALESCE(:p1, SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA'))`
	oracleTime  = `'YYYY-MM-DD HH24:MI:SS.FF9'`
	oracleZoned = `'YYYY-MM-DD HH24:MI:SS.FF9 TZH:TZM'`
	// oracleInline is the most bytes that can be bound other than as a LOB.
	oracleInline = 2000
)

var oracle = Dialect{
	Name:          "Oracle",
	CheckDeferred: "SET CONSTRAINTS ALL IMMEDIATE",
	connector: func(u *url.URL, _ bool) (driver.Connector, error) {
		withDefaults(u, "PREFETCH_ROWS", "1000", "PROGRAM", "tranche")
		return ora.NewConnector(u.String()), nil
	},
	onConnect:  []string{`ALTER SESSION SET NLS_NUMERIC_CHARACTERS = '.,'`},
	judge:      oracleJudge,
	quotes:     `""`,
	fold:       strings.ToUpper,
	marker:     ":p",
	nthRow:     " OFFSET %d ROWS FETCH NEXT 1 ROWS ONLY",
	savepoint:  [3]string{"SAVEPOINT tranche", "ROLLBACK TO SAVEPOINT tranche"},
	timeLayout: [2]string{"2006-01-02 15:04:05.000000000", "2006-01-02 15:04:05.000000000 -07:00"},
	columnsQuery: `SELECT c.column_name, c.data_type, c.char_length, c.data_precision, c.data_scale, DECODE(c.nullable, 'N', 1, 0),
			CASE WHEN c.default_length > 0 OR c.identity_column = 'YES' THEN 1 ELSE 0 END, DECODE(c.virtual_column, 'YES', 1, 0),
			(SELECT p.value FROM nls_database_parameters p WHERE p.parameter = 'NLS_CHARACTERSET'),
			(SELECT t.num_rows FROM all_tables t WHERE t.owner = c.owner AND t.table_name = c.table_name),
			(SELECT MIN('deferred') FROM all_constraints k WHERE k.owner = c.owner AND k.table_name = c.table_name AND k.deferred = 'DEFERRED')
		FROM all_tab_cols c WHERE c.owner = ` + oracleOwner + ` AND c.table_name = :p2 AND c.hidden_column = 'NO' ORDER BY c.column_id`,
	keysQuery: `SELECT i.index_name, NVL2(k.constraint_name, 1, 0), c.column_name
		FROM all_indexes i JOIN all_ind_columns c ON c.index_owner = i.owner AND c.index_name = i.index_name
		LEFT JOIN all_constraints k ON k.owner = i.table_owner AND k.index_name = i.index_name AND k.constraint_type = 'P'
		WHERE i.table_owner = ` + oracleOwner + ` AND i.table_name = :p2 AND i.uniqueness = 'UNIQUE' AND i.index_type <> 'LOB'
		ORDER BY 2 DESC, 1, c.column_position`,
	classify: oracleClassify,
	types: map[record.Kind]string{
		record.Text: "VARCHAR2(4000 CHAR)", record.Int: "NUMBER(19)", record.Decimal: "NUMBER", record.Float: "BINARY_DOUBLE", record.Bool: "NUMBER(1)",
		record.Date: "DATE", record.Timestamp: "TIMESTAMP(9) WITH TIME ZONE", record.Bytes: "BLOB", record.Object: "CLOB",
	},
	keyTypes: map[record.Kind]string{record.Text: "VARCHAR2(255 CHAR)", record.Bytes: "RAW(255)", record.Timestamp: "TIMESTAMP(9) WITH LOCAL TIME ZONE"},
	show: func(column string, c *Column) string {
		switch {
		case c.Zoned:
			return "TO_CHAR(CAST(" + column + " AS TIMESTAMP(9) WITH TIME ZONE), " + oracleZoned + ")"
		case c.Kind == record.Timestamp:
			return "TO_CHAR(CAST(" + column + " AS TIMESTAMP(9)), " + oracleTime + ")"
		case c.Kind == record.Int || c.Kind == record.Decimal || strings.HasPrefix(c.Type, "interval"):
			return "TO_CHAR(" + column + ")"
		}
		return column
	},
	cast: func(placeholder string, c *Column) string {
		switch {
		case c.Zoned:
			return "TO_TIMESTAMP_TZ(" + placeholder + ", " + oracleZoned + ")"
		case c.Type == "date":
			return "CAST(TO_TIMESTAMP(" + placeholder + ", " + oracleTime + ") AS DATE)"
		case c.Kind == record.Timestamp:
			return "TO_TIMESTAMP(" + placeholder + ", " + oracleTime + ")"
		case c.Kind == record.Float:
			return "TO_BINARY_DOUBLE(" + placeholder + ")"
		case c.Kind == record.Int || c.Kind == record.Decimal:
			return "TO_NUMBER(" + placeholder + ")"
		case c.Type == "char" && c.length > 0: // Else it would not equal the padded value.
			return "RPAD(" + placeholder + ", " + record.IntValue(int64(c.length)).String() + ")"
		}
		return placeholder
	},
	statement: func(d *Dialect, w *Write, _ int) string {
		switch w.Mode {
		case Insert:
			return d.insertInto(w) + "VALUES " + d.tuples(w, 1)
		case Upsert:
			row := List(w.Columns, ", ", func(i int, c *Column) string { return d.placeholder(i+1, c) + " " + d.Quote(c.Name) })
			return "MERGE INTO " + d.QuoteTable(w.Table.Name) + " t USING (SELECT " + row + " FROM dual) s" + d.merge(w)
		}
		return d.byKey(w, 1)
	},
	argument: func(literal record.Value) any {
		switch {
		case literal.Kind() == record.Bytes && len(literal.Bytes()) > oracleInline:
			return ora.Blob{Data: literal.Bytes(), Valid: true}
		case literal.Kind() == record.Float:
			return literal.String()
		}
		return nearest(literal)
	},
	apply: oracleApply,
}

func oracleJudge(err error) (Verdict, string) {
	e, ok := errors.AsType[*network.OracleError](err)
	if !ok {
		return Unknown, ""
	}
	reason := strings.TrimSpace(e.Error())
	switch e.ErrCode {
	case 1:
		return Duplicate, reason
	case 1400, 1402, 1407, 1426, 1438, 1461, 1722, 2290, 2291, 2292, 12899, 14400, 24381, 30926:
		return Refused, reason
	case 54, 60, 8177, 12170, 12514, 12516, 12519, 12541, 30006:
		return Again, reason
	}
	switch {
	case e.ErrCode >= 1830 && e.ErrCode <= 1878, e.ErrCode >= 20000 && e.ErrCode <= 20999: // a bad date, or a trigger's objection
		return Refused, reason
	case e.Bad():
		return Again, reason
	}
	return Fatal, reason
}

// oracleClassify knows the catalogue's names of types, and the driver's.
func oracleClassify(c *Column) {
	switch {
	case c.Type == "number" || c.Type == "float":
		if c.Kind = record.Decimal; c.scale == 0 && c.precision > 0 && c.precision <= 18 {
			c.Kind, c.truth = record.Int, c.precision == 1
		} else if c.scale < -1 {
			c.scale, c.limit = 0, multipleOfTen(-c.scale)
		} else if c.scale < 0 {
			c.limit = func(v record.Value) error {
				if len(strings.Trim(v.Big().Coeff.String(), "0")) > 38 {
					return errRounded
				}
				return nil
			}
		}
	case c.Type == "binary_double" || c.Type == "ibdouble":
		c.Kind = record.Float
	case c.Type == "binary_float" || c.Type == "ibfloat":
		c.Kind, c.bits = record.Float, 32
	case c.Type == "date":
		c.Kind, c.tick = record.Timestamp, time.Second
	case strings.HasPrefix(c.Type, "timestamp"):
		c.Kind, c.Zoned = record.Timestamp, strings.Contains(c.Type, "zone") || strings.Contains(c.Type, "tz")
	case strings.HasSuffix(c.Type, "raw") || strings.Contains(c.Type, "blob"):
		c.Kind = record.Bytes
	case c.detail != "" && !strings.Contains(c.detail, "UTF") && !strings.HasPrefix(c.Type, "n"):
		c.limit = withinCharset(c.detail)
		if _, page, ok := strings.Cut(c.detail, "MSWIN"); ok {
			c.limit = withinCharset("windows-" + page)
		} else if _, part, ok := strings.Cut(c.detail, "ISO8859P"); ok {
			c.limit = withinCharset("iso-8859-" + part)
		}
	}
}

// oracleApply binds an array to each placeholder of a statement for one row.
// An array cannot hold a LOB, so rows that may need one go alone.
func oracleApply(ctx context.Context, s *Session, w *Write, rows [][]byte) (affected int64, err error) {
	for statement := s.Statement(w); len(rows) > 0; {
		n := 1
		for n < min(len(rows), 5000) && len(rows[0]) <= oracleInline && len(rows[n]) <= oracleInline {
			n++
		}
		matched, err := rowsAffected(s.tx.ExecContext(ctx, statement, oracleArguments(s.Dialect, w, rows[:n])...))
		if err != nil {
			return 0, err
		}
		affected, rows = affected+matched, rows[n:]
	}
	return affected, nil
}

func oracleArguments(d *Dialect, w *Write, rows [][]byte) []any {
	args := make([]any, len(w.Columns))
	texts, bytes := make([][]sql.NullString, len(args)), make([][][]byte, len(args))
	d.eachLiteral(w, rows, func(i int, literal record.Value) {
		switch c := w.Columns[i]; {
		case len(rows) == 1 && strings.HasSuffix(c.Type, "clob") && len(literal.Text()) > oracleInline:
			args[i] = ora.Clob{String: literal.Text(), Valid: true}
		case len(rows) == 1:
			args[i] = d.bound(literal)
		case c.Kind == record.Bytes:
			bytes[i] = append(bytes[i], literal.Bytes())
			args[i] = bytes[i]
		default:
			texts[i] = append(texts[i], sql.NullString{String: literal.String(), Valid: !literal.IsNull()})
			args[i] = texts[i]
		}
	})
	return args
}
