package dialect

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"

	"tranche/internal/record"
)

var mySQL = Dialect{
	Name:      "MySQL",
	connector: mySQLConnector,
	port:      "3306",
	onConnect: []string{`SET time_zone = '+00:00', sql_mode = CONCAT_WS(',', NULLIF(@@sql_mode, ''), 'STRICT_ALL_TABLES', 'NO_AUTO_VALUE_ON_ZERO')`},
	judge:     mySQLJudge,
	quotes:    "``",
	backslash: true,
	nthRow:    " LIMIT 1 OFFSET %d",
	// A savepoint takes the place of an older one with its name, so none is released.
	savepoint:  [3]string{"SAVEPOINT tranche", "ROLLBACK TO SAVEPOINT tranche"},
	timeLayout: [2]string{"2006-01-02 15:04:05.999999"},
	// The table is named twice, as the server looks only at one table's files when it is given constants.
	columnsQuery: `SELECT c.column_name, c.data_type, c.character_maximum_length, c.numeric_precision, COALESCE(c.numeric_scale, c.datetime_precision),
			c.is_nullable = 'NO', COALESCE(c.column_default, 'NULL') <> 'NULL' OR c.extra LIKE '%auto_increment%',
			c.extra LIKE '%VIRTUAL%' OR c.extra LIKE '%STORED%', CONCAT_WS(' ', c.column_type, c.collation_name),
			t.table_rows, IF(e.transactions = 'NO', 'no-transactions', '')
		FROM information_schema.columns c, information_schema.tables t LEFT JOIN information_schema.engines e ON e.engine = t.engine
		WHERE c.table_schema = COALESCE(?, DATABASE()) AND c.table_name = ? AND t.table_schema = COALESCE(?, DATABASE()) AND t.table_name = ?
		ORDER BY c.ordinal_position`,
	keysQuery: `SELECT index_name, index_name = 'PRIMARY', IF(sub_part IS NULL, column_name, NULL) FROM information_schema.statistics
		WHERE table_schema = COALESCE(?, DATABASE()) AND table_name = ? AND non_unique = 0 ORDER BY 2 DESC, 1, seq_in_index`,
	classify: mySQLClassify,
	types: map[record.Kind]string{
		record.Text: "LONGTEXT", record.Int: "BIGINT", record.Decimal: "DECIMAL(38,10)", record.Float: "DOUBLE", record.Bool: "BOOLEAN",
		record.Date: "DATE", record.Timestamp: "DATETIME(6)", record.Bytes: "LONGBLOB", record.Object: "JSON",
	},
	keyTypes:     map[record.Kind]string{record.Text: "VARCHAR(255) COLLATE utf8mb4_bin", record.Bytes: "VARBINARY(255)"},
	tableOptions: " ENGINE=InnoDB DEFAULT CHARSET=utf8mb4",
	show: func(column string, c *Column) string {
		if c.Type == "bit" || c.Type == "float" { // A float itself is shown with only six digits.
			return column + " + 0"
		}
		return column
	},
	cast: func(placeholder string, c *Column) string {
		if c.Kind == record.Decimal { // Text would be compared with it as a float.
			return fmt.Sprintf("CAST(%s AS DECIMAL(65, %d))", placeholder, max(c.scale, 0))
		}
		return placeholder
	},
	statement: mySQLStatement,
	rowsPerStatement: func(w *Write) int {
		if w.Mode == Update {
			return 1
		}
		return min(500, 65535/len(w.Columns))
	},
	apply: mySQLApply,
}

func mySQLConnector(u *url.URL, token bool) (driver.Connector, error) {
	query := u.Query()
	socket, authority := query.Get("socket"), query.Get("sslrootcert")
	query.Del("socket")
	query.Del("sslrootcert")
	if u.RawQuery = query.Encode(); token {
		withDefaults(u, "tls", "skip-verify", "allowCleartextPasswords", "true")
	}
	withDefaults(u, "tls", "preferred", "maxAllowedPacket", "0")
	config, err := mysql.ParseDSN("tcp(" + net.JoinHostPort(cmp.Or(u.Hostname(), "localhost"), cmp.Or(u.Port(), "3306")) + ")/?" + u.RawQuery)
	if err != nil {
		return nil, err
	}
	if socket != "" {
		config.Net, config.Addr = "unix", socket
	}
	if authority != "" {
		pem, err := os.ReadFile(authority)
		if err != nil {
			return nil, err
		}
		config.TLS, config.AllowFallbackToPlaintext = &tls.Config{RootCAs: x509.NewCertPool(), ServerName: u.Hostname()}, false
		config.TLS.RootCAs.AppendCertsFromPEM(pem)
	}
	config.User, config.DBName = u.User.Username(), strings.TrimPrefix(u.Path, "/")
	config.Passwd, _ = u.User.Password()
	config.ClientFoundRows, config.ParseTime, config.AllowAllFiles, config.Logger = true, false, false, &mysql.NopLogger{}
	if err := config.Apply(mysql.Charset("utf8mb4", "")); err != nil {
		return nil, err
	}
	return mysql.NewConnector(config)
}

func mySQLJudge(err error) (Verdict, string) {
	e, ok := errors.AsType[*mysql.MySQLError](err)
	switch {
	case errors.Is(err, mysql.ErrInvalidConn):
		return Again, err.Error()
	case !ok:
		return Unknown, ""
	}
	switch e.Number {
	case 1062, 1586:
		return Duplicate, e.Message
	case 1242: // See mySQLStatement.
		return Refused, "a row with another key has the same value in a unique index"
	case 1048, 1264, 1265, 1292, 1364, 1366, 1369, 1406, 1451, 1452, 1526, 1644, 3140, 3819, 4025:
		return Refused, e.Message
	case 1040, 1053, 1205, 1213, 1927, 4031:
		return Again, e.Message
	}
	if class := string(e.SQLState[:2]); class == "22" || class == "23" {
		return Refused, e.Message
	}
	return Fatal, e.Message
}

func mySQLClassify(c *Column) {
	unsigned := strings.Contains(c.Type+c.detail, "unsigned")
	switch strings.TrimPrefix(c.Type, "unsigned ") {
	case "tinyint", "smallint", "mediumint", "int", "bigint", "bit", "boolean":
		c.Kind, c.truth = record.Int, c.Type == "boolean" || strings.HasPrefix(c.detail, "tinyint(1)") || c.detail == "bit(1)"
		if unsigned && strings.HasSuffix(c.Type, "bigint") {
			c.Kind, c.scale = record.Decimal, 0
		}
	case "year":
		c.Kind, c.limit = record.Int, func(v record.Value) error {
			if v.Int() > 0 && v.Int() < 100 { // It would get a century.
				return errRange
			}
			return nil
		}
	case "decimal":
		c.Kind = record.Decimal
	case "float", "double":
		if c.Kind = record.Float; c.Type == "float" {
			c.bits = 32
		}
		if c.scale >= 0 {
			c.limit = func(v record.Value) error {
				if c.bits == 32 {
					v = shortFloat(float32(v.Float()))
				}
				if d, ok := record.ParseDecimal(v.String()); !ok || fractionDigits(d) > c.scale {
					return errRounded
				}
				return nil
			}
		}
	case "date":
		c.Kind = record.Date
	case "datetime", "timestamp":
		c.Kind, c.inUTC = record.Timestamp, c.Type == "timestamp"
	case "time":
		c.limit = timeOfDay(c.scale)
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob", "geometry", "point", "linestring", "polygon":
		c.Kind = record.Bytes
	case "enum", "set":
		c.length, c.limit = 0, func(v record.Value) error {
			if _, err := strconv.Atoi(strings.TrimSpace(v.Text())); err == nil && !strings.Contains(c.detail, "'"+v.Text()+"'") {
				return errors.New("is not one of its values") // It would pick one by its place in the list.
			}
			return nil
		}
	}
	c.Caseless = strings.HasSuffix(c.detail, "_ci")
}

func mySQLStatement(d *Dialect, w *Write, rows int) string {
	if w.Mode == Update || w.Mode == Delete {
		return d.byKey(w, rows)
	}
	tuple := "(" + strings.Repeat(", ?", len(w.Columns))[2:] + ")"
	statement := d.insertInto(w) + "VALUES " + strings.Repeat(", "+tuple, rows)[2:]
	if w.Mode == Insert {
		return statement
	}
	fresh := func(_ int, c *Column) string { return "VALUES(" + d.Quote(c.Name) + ")" }
	statement += " ON DUPLICATE KEY UPDATE "
	if w.Table.Indexes > 1 {
		// A clash in any unique index would update that row. If it has another key, the subquery fails.
		first := d.Names("", w.Key[:1])
		same := List(w.Key, " AND ", func(i int, c *Column) string { return d.Quote(c.Name) + " = " + fresh(i, c) })
		statement += first + " = IF(" + same + ", " + first + ", (SELECT NULL UNION ALL SELECT NULL)), "
	}
	return statement + d.assignments(w, "", fresh)
}

// mySQLApply tries LOAD DATA on a long insert. That turns errors into warnings,
// so after any warning it is undone, and INSERT gives the real outcome.
func mySQLApply(ctx context.Context, s *Session, w *Write, rows [][]byte) (int64, error) {
	binary := slices.ContainsFunc(w.Columns, func(c *Column) bool { return c.Kind == record.Bytes || c.Type == "bit" })
	if w.Mode != Insert || len(rows) < 500 || binary || s.noBulk {
		return execute(ctx, s, w, rows)
	}
	var data []byte
	eachValue(w, rows, func(i int, v record.Value) {
		if data = append(appendEscaped(data, s.Dialect, v), '\t'); i == len(w.Columns)-1 {
			data[len(data)-1] = '\n'
		}
	})
	name := rand.Text()
	mysql.RegisterReaderHandler(name, func() io.Reader { return bytes.NewReader(data) })
	defer mysql.DeregisterReaderHandler(name)
	if _, err := s.tx.ExecContext(ctx, "SAVEPOINT tranche_load"); err != nil {
		return 0, err
	}
	loaded, err := rowsAffected(s.tx.ExecContext(ctx, "LOAD DATA LOCAL INFILE 'Reader::"+name+"' INTO TABLE "+s.QuoteTable(w.Table.Name)+
		" CHARACTER SET utf8mb4 FIELDS TERMINATED BY X'09' ESCAPED BY X'5C' LINES TERMINATED BY X'0A' ("+s.Names("", w.Columns)+")"))
	var warnings int
	if err == nil {
		err = s.tx.QueryRowContext(ctx, "SELECT @@warning_count").Scan(&warnings)
	}
	if err == nil && warnings == 0 && loaded == int64(len(rows)) {
		return loaded, nil
	}
	if err != nil {
		if verdict, _ := s.Judge(err); verdict != Fatal {
			return 0, err
		}
	}
	s.noBulk = true
	if _, err := s.tx.ExecContext(ctx, "ROLLBACK TO SAVEPOINT tranche_load"); err != nil {
		return 0, err
	}
	return execute(ctx, s, w, rows)
}

func appendEscaped(dst []byte, d *Dialect, v record.Value) []byte {
	switch v.Kind() {
	case record.Null:
		return append(dst, `\N`...)
	case record.Timestamp:
		return v.Time().AppendFormat(dst, d.timeLayout[0])
	case record.Text:
		text, start := v.Text(), 0
		for i := range len(text) {
			if b := text[i]; b == '\\' || b == '\t' || b == '\n' {
				dst, start = append(append(dst, text[start:i]...), '\\'), i
			}
		}
		return append(dst, text[start:]...)
	}
	return v.AppendText(dst)
}
