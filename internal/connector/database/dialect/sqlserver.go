package dialect

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	mssql "github.com/microsoft/go-mssqldb"

	"tranche/internal/record"
)

const sqlServerTable = `OBJECT_ID(CONCAT(QUOTENAME(CAST(@p1 AS sysname)) + '.', QUOTENAME(@p2)))`

var sqlServer = Dialect{
	Name:     "SQL Server",
	AnyOrder: " ORDER BY (SELECT NULL)",
	connector: func(u *url.URL, _ bool) (driver.Connector, error) {
		u.Scheme = "sqlserver"
		withDefaults(u, "app name", "tranche")
		connector, err := mssql.NewConnector(u.String())
		if err == nil {
			// A refused row should end only its statement, and be counted. Where it ends more, see ErrUndone.
			connector.SessionInitSQL = "SET XACT_ABORT OFF; SET NOCOUNT OFF; SET ANSI_WARNINGS ON"
		}
		return connector, err
	},
	judge:      sqlServerJudge,
	quotes:     "[]",
	marker:     "@p",
	nthRow:     " OFFSET %d ROWS FETCH NEXT 1 ROWS ONLY",
	savepoint:  [3]string{"SAVE TRANSACTION tranche", "ROLLBACK TRANSACTION tranche"},
	timeLayout: [2]string{"2006-01-02 15:04:05.0000000", "2006-01-02 15:04:05.0000000 -07:00"},
	columnsQuery: `SELECT c.name, COALESCE(TYPE_NAME(c.system_type_id), TYPE_NAME(c.user_type_id)), COLUMNPROPERTY(c.object_id, c.name, 'charmaxlen'),
			c.precision, c.scale, 1 - c.is_nullable, IIF(c.default_object_id <> 0, 1, 0),
			IIF(c.is_identity = 1 OR c.is_computed = 1 OR c.system_type_id = 189, 1, 0),
			CONCAT(CAST(COLLATIONPROPERTY(c.collation_name, 'CodePage') AS int), ' ', c.collation_name), NULL, NULL
		FROM sys.columns c WHERE c.object_id = ` + sqlServerTable + ` ORDER BY c.column_id`,
	keysQuery: `SELECT i.index_id, CAST(i.is_primary_key AS int), IIF(i.has_filter = 0, COL_NAME(k.object_id, k.column_id), NULL)
		FROM sys.indexes i JOIN sys.index_columns k ON k.object_id = i.object_id AND k.index_id = i.index_id
		WHERE i.object_id = ` + sqlServerTable + ` AND i.is_unique = 1 AND k.key_ordinal > 0 ORDER BY 2 DESC, 1, k.key_ordinal`,
	classify: sqlServerClassify,
	types: map[record.Kind]string{
		record.Text: "nvarchar(max)", record.Int: "bigint", record.Decimal: "decimal(38,10)", record.Float: "float", record.Bool: "bit",
		record.Date: "date", record.Timestamp: "datetimeoffset", record.Bytes: "varbinary(max)", record.Object: "nvarchar(max)",
	},
	keyTypes: map[record.Kind]string{record.Text: "nvarchar(128) COLLATE Latin1_General_BIN2", record.Bytes: "varbinary(255)"},
	show: func(column string, c *Column) string {
		switch {
		case c.Kind == record.Date || c.Kind == record.Timestamp || c.Type == "time":
			return "CONVERT(varchar(40), " + column + ", 121)"
		case strings.HasSuffix(c.Type, "money"):
			return "CONVERT(varchar(40), " + column + ", 2)"
		case c.Kind == record.Decimal || c.Kind == record.Text && !strings.HasSuffix(c.Type, "char"):
			return "CAST(" + column + " AS nvarchar(max))"
		}
		return column
	},
	cast: sqlServerCast,
	statement: func(d *Dialect, w *Write, rows int) string {
		return sqlServerStatement(d, w, "VALUES "+d.tuples(w, rows))
	},
	rowsPerStatement: func(w *Write) int { return max(1, min(1000, 2098/len(w.Columns))) },
	apply:            sqlServerApply,
}

func sqlServerJudge(err error) (Verdict, string) {
	e, ok := errors.AsType[mssql.Error](err)
	if _, lost := errors.AsType[mssql.StreamError](err); lost {
		return Again, err.Error()
	} else if !ok {
		return Unknown, ""
	}
	if len(e.All) > 0 { // The last is often only "The statement has been terminated".
		e = e.All[0]
	}
	switch e.Number {
	case 2601, 2627:
		return Duplicate, e.Message
	case 220, 232, 241, 242, 244, 245, 248, 515, 547, 550, 2628, 8114, 8115, 8152, 8169, 8672:
		return Refused, e.Message
	case 1205, 1222, 3960, 40197, 40501, 40613:
		return Again, e.Message
	}
	if e.Number >= 50000 { // a trigger's objection
		return Refused, e.Message
	}
	return Fatal, e.Message
}

func sqlServerClassify(c *Column) {
	switch c.Type {
	case "tinyint", "smallint", "int", "bigint":
		c.Kind = record.Int
	case "decimal", "numeric", "money", "smallmoney":
		c.Kind = record.Decimal
	case "real":
		c.Kind, c.bits = record.Float, 32
	case "float":
		c.Kind = record.Float
	case "bit":
		c.Kind = record.Bool
	case "date":
		c.Kind = record.Date
	case "datetime2", "datetimeoffset":
		c.Kind, c.Zoned = record.Timestamp, c.Type == "datetimeoffset"
	case "smalldatetime":
		c.Kind, c.tick = record.Timestamp, time.Minute
	case "datetime":
		c.Kind, c.tick, c.limit = record.Timestamp, time.Millisecond, func(v record.Value) error {
			if digit := v.Time().Nanosecond() / 1e6 % 10; digit != 0 && digit != 3 && digit != 7 { // It counts 300ths of a second.
				return errRounded
			}
			return nil
		}
	case "time":
		c.limit = timeOfDay(c.scale)
	case "binary", "varbinary", "image", "timestamp":
		c.Kind = record.Bytes
	case "char", "varchar", "text":
		if page, _, _ := strings.Cut(c.detail, " "); page != "65001" && page != "" {
			names := map[string]string{"932": "shift_jis", "936": "gbk", "949": "euc-kr", "950": "big5"}
			if c.limit = withinCharset("windows-" + page); names[page] != "" {
				c.limit = withinCharset(names[page])
			}
		}
	}
	c.Caseless = strings.Contains(c.detail, "_CI") || c.Type == "uniqueidentifier"
}

// sqlServerCast gives each column one type, as VALUES would else find one that suits all rows.
// It never names a length that could cut a value.
func sqlServerCast(placeholder string, c *Column) string {
	typ := "nvarchar(max)"
	switch {
	case c.Kind == record.Int:
		typ = "bigint"
	case c.Kind == record.Decimal:
		typ = fmt.Sprintf("decimal(38, %d)", max(c.scale, 0))
	case c.Type == "datetime" || c.Type == "smalldatetime":
		return "CAST(CAST(" + placeholder + " AS datetime2) AS " + c.Type + ")"
	case c.Kind == record.Bytes:
		typ = "varbinary(max)"
	case c.Kind != record.Text || c.Type == "time" || c.Type == "uniqueidentifier":
		typ = c.Type
	case strings.HasSuffix(c.Type, "char") && c.length > 0 && c.length <= 2000: // An index is of little use against max.
		typ = "nvarchar(4000)"
	}
	return "CAST(" + placeholder + " AS " + typ + ")"
}

// sqlServerStatement spells a write of the rows that a VALUES or a SELECT gives.
func sqlServerStatement(d *Dialect, w *Write, rows string) string {
	table, source := d.QuoteTable(w.Table.Name), "("+rows+") AS s ("+d.Names("", w.Columns)+")"
	switch w.Mode {
	case Insert:
		return d.insertInto(w) + rows
	case Upsert:
		return "MERGE INTO " + table + " WITH (HOLDLOCK) AS t USING " + source + d.merge(w) + ";"
	case Update:
		// The driver's count includes the rows that triggers touch, so the rows that match nothing are looked for.
		return "UPDATE t SET " + d.assignments(w, "t.", d.from("s.")) + " FROM " + table + " AS t JOIN " + source + " ON " + d.sameKey(w) +
			"; IF @@ROWCOUNT < (SELECT COUNT(*) FROM " + source + ") RAISERROR('" + ErrNoRow.Error() + "', 16, 1)"
	}
	return "DELETE t FROM " + table + " AS t JOIN " + source + " ON " + d.sameKey(w)
}

// sqlServerBulk spells the statements round a bulk copy. The rows go to a temporary table as text, for the
// server to convert, since the driver's own conversions can change a value without a word.
func sqlServerBulk(d *Dialect, w *Write) (create, write, drop string) {
	create = "CREATE TABLE #tranche (" + List(w.Columns, ", ", func(i int, c *Column) string {
		if c.Kind == record.Bytes {
			return fmt.Sprintf("c%d varbinary(max) NULL", i)
		}
		return fmt.Sprintf("c%d nvarchar(max) COLLATE DATABASE_DEFAULT NULL", i)
	}) + ")"
	casts := List(w.Columns, ", ", func(i int, c *Column) string {
		if _, collation, _ := strings.Cut(c.detail, " "); collation != "" {
			return sqlServerCast(fmt.Sprint("c", i), c) + " COLLATE " + collation
		}
		return sqlServerCast(fmt.Sprint("c", i), c)
	})
	return create, sqlServerStatement(d, w, "SELECT "+casts+" FROM #tranche"), "DROP TABLE #tranche"
}

func sqlServerApply(ctx context.Context, s *Session, w *Write, rows [][]byte) (int64, error) {
	if len(rows) < 1000 {
		return execute(ctx, s, w, rows)
	}
	create, write, drop := sqlServerBulk(s.Dialect, w)
	if _, err := s.tx.ExecContext(ctx, create); err != nil { // After an error, going back to the savepoint drops it.
		return 0, err
	}
	names, args := make([]string, len(w.Columns)), make([]any, len(w.Columns))
	for i := range names {
		names[i] = fmt.Sprint("c", i)
	}
	bulk, err := s.tx.PrepareContext(ctx, mssql.CopyIn("#tranche", mssql.BulkOptions{KeepNulls: true}, names...))
	if err != nil {
		return 0, err
	}
	defer bulk.Close()
	s.eachLiteral(w, rows, func(i int, literal record.Value) {
		if literal.Kind() == record.Int || literal.Kind() == record.Float {
			literal = record.TextValue(literal.String())
		}
		if args[i] = s.bound(literal); i == len(args)-1 && err == nil {
			_, err = bulk.ExecContext(ctx, args...)
		}
	})
	if err == nil {
		_, err = bulk.ExecContext(ctx)
	}
	if err != nil {
		return 0, err
	}
	affected, err := rowsAffected(s.tx.ExecContext(ctx, write))
	if err == nil {
		_, err = s.tx.ExecContext(ctx, drop)
	}
	return affected, err
}
