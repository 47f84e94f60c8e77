package dialect

import (
	"database/sql/driver"
	"encoding/hex"
	"errors"
	"net/url"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"tranche/internal/record"
)

const postgresTable = `pg_catalog.to_regclass(concat(quote_ident($1::text) || '.', quote_ident($2::text)))`

var postgres = Dialect{
	Name:          "PostgreSQL",
	CheckDeferred: "SET CONSTRAINTS ALL IMMEDIATE",
	connector:     postgresConnector,
	port:          "5432",
	judge:         postgresJudge,
	quotes:        `""`,
	fold:          strings.ToLower,
	marker:        "$",
	nthRow:        " LIMIT 1 OFFSET %d",
	rowValues:     true,
	savepoint:     [3]string{"SAVEPOINT tranche", "ROLLBACK TO SAVEPOINT tranche", "RELEASE SAVEPOINT tranche"},
	timeLayout:    [2]string{"2006-01-02 15:04:05.999999", "2006-01-02 15:04:05.999999-07:00"},
	// A domain is followed down to its base type, whose name without a length is the column's detail.
	columnsQuery: `WITH RECURSIVE c AS (
			SELECT a.attnum, a.attname, a.atttypid AS type, a.atttypmod AS mod, a.attnotnull AS required,
				a.atthasdef OR a.attidentity <> '' AS filled, a.attgenerated <> '' OR a.attidentity = 'a' AS made
			FROM pg_attribute a WHERE a.attrelid = ` + postgresTable + ` AND a.attnum > 0 AND NOT a.attisdropped
			UNION ALL
			SELECT attnum, attname, d.typbasetype, d.typtypmod, required OR d.typnotnull, filled OR d.typdefault IS NOT NULL, made
			FROM c JOIN pg_type d ON d.oid = c.type AND d.typtype = 'd')
		SELECT attname, y.typname, NULL, mod, NULL, required::int, filled::int, made::int, format_type(y.oid, -1), r.reltuples::int8,
			concat(CASE WHEN r.relkind NOT IN ('r', 'p') OR r.relrowsecurity OR r.relhasrules THEN 'indirect' END,
				(SELECT min('deferred'::text) FROM pg_trigger WHERE tgrelid = r.oid AND tginitdeferred))
		FROM c JOIN pg_type y ON y.oid = c.type AND y.typtype <> 'd' JOIN pg_class r ON r.oid = ` + postgresTable + ` ORDER BY attnum`,
	keysQuery: `SELECT i.indexrelid, i.indisprimary::int, CASE WHEN i.indpred IS NULL AND i.indisvalid THEN a.attname END
		FROM pg_index i CROSS JOIN generate_series(0, i.indnkeyatts - 1) AS k
		LEFT JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[k]
		WHERE i.indrelid = ` + postgresTable + ` AND i.indisunique ORDER BY 2 DESC, 1, k`,
	classify: postgresClassify,
	types: map[record.Kind]string{
		record.Text: "text", record.Int: "int8", record.Decimal: "numeric", record.Float: "float8", record.Bool: "bool",
		record.Date: "date", record.Timestamp: "timestamptz", record.Bytes: "bytea", record.Object: "jsonb",
	},
	show: func(column string, c *Column) string {
		if c.Type == "money" { // Its own text follows the server's locale.
			return column + "::numeric"
		}
		return column
	},
	statement: postgresStatement,
	argument:  func(literal record.Value) any { return postgresText(literal) },
	encode:    postgresEncode,
	apply:     postgresApply,
	query:     postgresQuery,
}

func postgresConnector(u *url.URL, token bool) (driver.Connector, error) {
	u.Scheme = "postgres"
	withDefaults(u, "application_name", "tranche")
	if token {
		withDefaults(u, "sslmode", "require")
	}
	config, err := pgx.ParseConfig(u.String())
	if err != nil {
		return nil, err
	}
	config.RuntimeParams["client_encoding"], config.RuntimeParams["DateStyle"] = "UTF8", "ISO"
	// No statement is named, so a pooler such as PgBouncer may hand each transaction to any server.
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	return stdlib.GetConnector(*config), nil
}

func postgresJudge(err error) (Verdict, string) {
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		if errors.Is(err, pgconn.ErrConnClosed) {
			return Again, err.Error()
		}
		return Unknown, ""
	}
	reason := e.Message
	if e.Detail != "" {
		reason += ": " + e.Detail
	}
	switch e.Code {
	case "23505":
		return Duplicate, reason
	case "21000", "44000", "54000", "P0001": // a key twice, a view's check, too large for an index, a trigger's objection
		return Refused, reason
	case "40001", "40P01", "55P03", "53300", "57P01", "57P02", "57P03", "57P05", "25P03", "08000", "08003", "08006":
		return Again, reason
	}
	if (strings.HasPrefix(e.Code, "22") || strings.HasPrefix(e.Code, "23")) && e.Code != "22P03" && e.Code != "22P04" {
		return Refused, reason // Those two mean that the table is no longer as it was described.
	}
	return Fatal, reason
}

// postgresBinary gives the kind and the OID of a type that is sent in binary. Any other is sent as text.
func postgresBinary(c *Column) (kind record.Kind, oid uint32, bits int) {
	switch c.Type {
	case "int2":
		return record.Int, 21, 16
	case "int4":
		return record.Int, 23, 32
	case "int8":
		return record.Int, 20, 64
	case "numeric", "money":
		return record.Decimal, 1700, 0
	case "float4":
		return record.Float, 700, 32
	case "float8":
		return record.Float, 701, 64
	case "bool":
		return record.Bool, 16, 0
	case "date":
		return record.Date, 1082, 0
	case "timestamp":
		return record.Timestamp, 1114, 0
	case "timestamptz":
		return record.Timestamp, 1184, 0
	case "bytea":
		return record.Bytes, 17, 0
	}
	return record.Text, 25, 0
}

func postgresClassify(c *Column) {
	if c.Type == "790" { // In a query's result, the driver knows it only by its OID.
		c.Type = "money"
	}
	c.Kind, _, c.bits = postgresBinary(c)
	modifier := -1
	if c.detail != "" {
		modifier = c.precision
	} else {
		c.detail = c.Type
	}
	c.Zoned, c.array = c.Type == "timestamptz", strings.HasPrefix(c.Type, "_")
	c.Caseless = c.Kind == record.Text && !postgresCopies(c)
	switch strings.TrimPrefix(c.Type, "_") {
	case "varchar", "bpchar":
		if !c.array {
			c.length = max(modifier-4, 0)
		}
	case "money":
		c.scale = 2
	case "numeric":
		if modifier >= 4 {
			c.scale = ((modifier-4)&0x7ff ^ 1024) - 1024
			if c.scale < 0 {
				c.scale, c.limit = 0, multipleOfTen(-c.scale)
			}
		}
	case "time", "timetz", "timestamp", "timestamptz":
		if c.scale = 6; modifier >= 0 {
			c.scale = modifier
		}
	}
	switch {
	case c.Type == "time":
		c.limit = timeOfDay(c.scale)
	case c.Kind == record.Text && c.scale >= 0:
		c.limit = fractionsWithin(c.scale)
	case c.Kind == record.Date || c.Kind == record.Timestamp:
		c.limit = withinPostgresYears
	}
}

// postgresCopies reports whether COPY takes the column's values as postgresEncode gives them.
func postgresCopies(c *Column) bool {
	return c.Kind != record.Text && c.Type != "money" || c.Type == "text" || c.Type == "varchar" || c.Type == "bpchar" || c.Type == "json"
}

// postgresStatement spells a write of any number of rows: a COPY, or a statement that takes an array for each column.
func postgresStatement(d *Dialect, w *Write, _ int) string {
	table, copies := d.QuoteTable(w.Table.Name), w.Mode == Insert && !w.Table.indirect
	rows := "SELECT " + List(w.Columns, ", ", func(i int, c *Column) string {
		copies = copies && postgresCopies(c)
		sent := c.Type
		if c.Kind == record.Text || c.Kind == record.Decimal {
			sent = d.types[c.Kind]
		}
		// The second cast has no length, or it would cut without a word.
		return "unnest(" + d.placeholder(i+1, nil) + "::" + sent + "[])::" + c.detail + " AS " + d.Quote(c.Name)
	})
	switch {
	case copies:
		return "COPY " + table + " (" + d.Names("", w.Columns) + ") FROM STDIN (FORMAT binary)"
	case w.Mode == Insert:
		return d.insertInto(w) + rows
	case w.Mode == Upsert:
		return "INSERT INTO " + table + " AS t (" + d.Names("", w.Columns) + ") " + rows + d.onConflict(w)
	case w.Mode == Update:
		return "UPDATE " + table + " AS t SET " + d.assignments(w, "t.", d.from("s.")) + " FROM (" + rows + ") AS s WHERE " + d.sameKey(w)
	}
	return "DELETE FROM " + table + " AS t USING (" + rows + ") AS s WHERE " + d.sameKey(w)
}

// postgresText spells a literal for a parameter whose type the server infers.
func postgresText(literal record.Value) string {
	if literal.Kind() == record.Bytes {
		return `\x` + hex.EncodeToString(literal.Bytes())
	}
	return literal.String()
}

// appendArray spells a list as PostgreSQL spells an array.
func appendArray(dst []byte, list record.Value) []byte {
	dst = append(dst, '{')
	for i, item := range list.Items() {
		if i > 0 {
			dst = append(dst, ',')
		}
		switch item.Kind() {
		case record.Null:
			dst = append(dst, "NULL"...)
		case record.List:
			dst = appendArray(dst, item)
		default:
			escaped := strings.ReplaceAll(strings.ReplaceAll(postgresText(item), `\`, `\\`), `"`, `\"`)
			dst = append(append(append(dst, '"'), escaped...), '"')
		}
	}
	return append(dst, '}')
}
