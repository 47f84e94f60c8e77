package dialect

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"tranche/internal/record"
)

// Verdict says what an error means for the work.
type Verdict int

// The verdicts.
const (
	Unknown   Verdict = iota // not the database's error
	Fatal                    // the job, the login or the schema is wrong
	Again                    // another transaction may succeed
	Refused                  // a row is at fault
	Duplicate                // a row is at fault, because its key is taken
)

// Judge says what an error means, and gives the database's reason.
func (d *Dialect) Judge(err error) (Verdict, string) {
	if verdict, reason := d.judge(err); verdict != Unknown {
		return verdict, reason
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound {
		return Fatal, err.Error()
	}
	_, lost := errors.AsType[*net.OpError](err)
	for _, sign := range []error{driver.ErrBadConn, sql.ErrConnDone, io.EOF, io.ErrUnexpectedEOF, errNoAnswer} {
		lost = lost || errors.Is(err, sign)
	}
	if lost {
		return Again, err.Error()
	}
	return Unknown, err.Error()
}

var errNoAnswer = fmt.Errorf("no answer within %s", connectTimeout)

// Session is one connection, for one goroutine at a time.
type Session struct {
	*DB
	timeout  time.Duration
	conn     *sql.Conn
	tx       *sql.Tx
	cutOff   context.CancelFunc // ends tx
	prepared map[string]*sql.Stmt
	broken   bool
	noBulk   bool // the server has turned the fast path down
}

// Connect takes a connection from the pool. No statement on it may take longer than timeout.
func (db *DB) Connect(ctx context.Context, timeout time.Duration) (*Session, error) {
	if !db.Exists() {
		return nil, fmt.Errorf("there is no SQLite file %s", db.File())
	}
	limited, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := db.pool.Conn(limited)
	if err != nil && limited.Err() != nil {
		err = cmp.Or(ctx.Err(), errNoAnswer)
	}
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", db, err)
	}
	return &Session{DB: db, timeout: timeout, conn: conn}, nil
}

// Close rolls back any transaction, and gives the connection back unless it has failed.
func (s *Session) Close() {
	if s.tx != nil {
		_ = s.end(context.Background(), s.tx.Rollback) // If that fails, so that the connection is closed, the server rolls back.
	}
	if s.broken {
		_ = s.conn.Raw(func(any) error { return driver.ErrBadConn })
	}
	s.conn.Close()
}

// timed runs one statement.
func (s *Session) timed(ctx context.Context, statement func(ctx context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	err := statement(limited)
	if err == nil {
		return nil
	}
	if verdict, _ := s.Judge(err); verdict != Refused && verdict != Duplicate {
		s.broken = true
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case limited.Err() != nil:
		return fmt.Errorf("%s did not finish a statement within %s: look for a lock or a missing index there, or raise timeout", s.DB, s.timeout)
	}
	return err
}

// Begin starts a transaction, which outlives ctx.
func (s *Session) Begin(ctx context.Context) error {
	if s.writer != nil {
		select {
		case s.writer <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	lasting, cutOff := context.WithCancel(context.Background())
	s.cutOff, s.prepared = cutOff, map[string]*sql.Stmt{}
	err := s.timed(ctx, func(ctx context.Context) (err error) {
		defer context.AfterFunc(ctx, cutOff)()
		s.tx, err = s.conn.BeginTx(lasting, nil)
		return err
	})
	if err != nil {
		s.release()
	}
	return err
}

// Commit ends the transaction. After a lost connection it may have committed or not.
func (s *Session) Commit(ctx context.Context) error { return s.end(ctx, s.tx.Commit) }

func (s *Session) end(ctx context.Context, end func() error) error {
	defer s.release()
	err := s.timed(ctx, func(ctx context.Context) error {
		defer context.AfterFunc(ctx, s.cutOff)()
		return end()
	})
	s.broken = s.broken || err != nil
	return err
}

func (s *Session) release() {
	s.cutOff()
	s.tx = nil
	if s.writer != nil {
		<-s.writer
	}
}

// ErrUndone says that an error has ended the whole transaction, and not just its own statement.
var ErrUndone = errors.New("the database rolled the transaction back")

// Try does some writes that stand or fall together. If a row is at fault, it undoes them and gives the reason,
// with ErrUndone if the transaction could not be saved.
func (s *Session) Try(ctx context.Context, writes func() error) (reason string, err error) {
	if _, err := s.Exec(ctx, Statement{SQL: s.savepoint[0]}); err != nil {
		return "", err
	}
	if err := writes(); err != nil {
		var verdict Verdict
		if verdict, reason = s.Judge(err); verdict != Refused && verdict != Duplicate && !errors.Is(err, ErrNoRow) {
			return "", err
		}
		if _, err := s.Exec(ctx, Statement{SQL: s.savepoint[1]}); err != nil {
			if verdict, _ := s.Judge(err); verdict == Fatal {
				return reason, ErrUndone
			}
			return "", err
		}
	}
	if s.savepoint[2] != "" {
		_, err = s.Exec(ctx, Statement{SQL: s.savepoint[2]})
	}
	return reason, err
}

type runner interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

func (s *Session) on() runner {
	if s.tx != nil {
		return s.tx
	}
	return s.conn
}

// Exec runs a statement, and returns the number of rows that it matched.
func (s *Session) Exec(ctx context.Context, q Statement) (affected int64, err error) {
	err = s.timed(ctx, func(ctx context.Context) (err error) {
		if s.query != nil {
			affected, err = s.query(ctx, s, q, nil, nil)
		} else {
			affected, err = rowsAffected(s.on().ExecContext(ctx, q.SQL, s.arguments(q.Args)...))
		}
		return err
	})
	return affected, err
}

func rowsAffected(result sql.Result, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// Query calls each for every row, whose values last only during the call. Without columns they are literals,
// which can be bound again. With the columns that the query shows, they are for Column.Read.
func (s *Session) Query(ctx context.Context, q Statement, columns []*Column, each func(row []record.Value) error) error {
	return s.timed(ctx, func(ctx context.Context) error {
		if s.query != nil {
			_, err := s.query(ctx, s, q, columns, each)
			return err
		}
		rows, err := s.on().QueryContext(ctx, q.SQL, s.arguments(q.Args)...)
		if err != nil {
			return err
		}
		defer rows.Close()
		names, err := rows.Columns()
		if err != nil {
			return err
		}
		row, cells := make([]record.Value, len(names)), make([]any, len(names))
		for i := range cells {
			// The MySQL driver gives text as bytes.
			cells[i] = &cell{value: &row[i], text: s.Dialect == &mySQL && (columns == nil || columns[i].Kind != record.Bytes)}
		}
		for rows.Next() {
			if err := rows.Scan(cells...); err != nil {
				return err
			}
			if err := each(row); err != nil {
				return err
			}
		}
		return rows.Err()
	})
}

// cell receives one column from database/sql.
type cell struct {
	value  *record.Value
	text   bool
	buffer []byte
}

func (c *cell) Scan(from any) error {
	switch from := from.(type) {
	case nil:
		*c.value = record.Value{}
	case int64:
		*c.value = record.IntValue(from)
	case string:
		*c.value = record.TextValue(from)
	case []byte:
		c.buffer = append(c.buffer[:0], from...)
		if *c.value = record.BytesValue(c.buffer); c.text {
			*c.value = record.TextBytes(c.buffer)
		}
	case float64:
		*c.value = record.FloatValue(from)
	case float32:
		*c.value = record.FloatValue(float64(from))
	case bool:
		*c.value = record.IntValue(record.BoolValue(from).Int())
	case time.Time:
		*c.value = record.TextValue(from.Format(time.RFC3339Nano))
	default:
		*c.value = record.TextValue(fmt.Sprint(from))
	}
	return nil
}

func (d *Dialect) arguments(literals []record.Value) []any {
	args := make([]any, len(literals))
	for i, literal := range literals {
		args[i] = d.bound(literal)
	}
	return args
}

func (d *Dialect) bound(literal record.Value) any {
	switch {
	case literal.IsNull():
		return nil
	case d.argument != nil:
		return d.argument(literal)
	}
	return nearest(literal)
}

func nearest(literal record.Value) any {
	switch literal.Kind() {
	case record.Int:
		return literal.Int()
	case record.Float:
		return literal.Float()
	case record.Bytes:
		return append([]byte{}, literal.Bytes()...) // Nil would be null.
	}
	return literal.Text()
}
