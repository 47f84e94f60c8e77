package dialect

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"tranche/internal/record"
)

// PostgreSQL counts from 2000-01-01.
const (
	epochDays    = 10957
	epochSeconds = epochDays * record.SecondsPerDay
)

const (
	copyHead = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	copyTail = "\xff\xff"
	nullSize = math.MaxUint32
)

var wire = binary.BigEndian

// withinPostgresYears keeps the binary form of a date or a timestamp from wrapping round.
func withinPostgresYears(v record.Value) error {
	const reach = 200_000 * 365
	days := v.Days()
	if v.Kind() == record.Timestamp {
		days /= record.SecondsPerDay
	}
	if days < -reach || days > reach {
		return errRange
	}
	return nil
}

// postgresEncode appends a row of a binary COPY: the number of fields, and each one's size and bytes.
func postgresEncode(dst []byte, columns []*Column, row []record.Value) []byte {
	dst = wire.AppendUint16(dst, uint16(len(row)))
	for i, v := range row {
		switch v.Kind() {
		case record.Null:
			dst = wire.AppendUint32(dst, nullSize)
		case record.Int:
			switch columns[i].bits {
			case 16:
				dst = wire.AppendUint16(wire.AppendUint32(dst, 2), uint16(v.Int()))
			case 32:
				dst = wire.AppendUint64(dst, 4<<32|uint64(uint32(v.Int())))
			default:
				dst = wire.AppendUint64(wire.AppendUint32(dst, 8), uint64(v.Int()))
			}
		case record.Decimal:
			dst = appendNumeric(dst, v)
		case record.Float:
			if columns[i].bits == 32 {
				dst = wire.AppendUint64(dst, 4<<32|uint64(math.Float32bits(float32(v.Float()))))
			} else {
				dst = wire.AppendUint64(wire.AppendUint32(dst, 8), math.Float64bits(v.Float()))
			}
		case record.Bool:
			dst = append(wire.AppendUint32(dst, 1), byte(v.Int()))
		case record.Date:
			dst = wire.AppendUint64(dst, 4<<32|uint64(uint32(v.Days()-epochDays)))
		case record.Timestamp:
			seconds, nanos, _ := v.Instant()
			dst = wire.AppendUint64(wire.AppendUint32(dst, 8), uint64((seconds-epochSeconds)*1e6+int64(nanos)/1e3))
		default:
			dst = append(wire.AppendUint32(dst, uint32(len(v.Text()))), v.Text()...)
		}
	}
	return dst
}

// appendNumeric appends a number in base 10,000, with its point between two of those digits.
func appendNumeric(dst []byte, v record.Value) []byte {
	var space [8]uint16
	groups, sign := space[:0], uint64(0) // the least first
	n, scale, small := v.Scaled()
	if small && -1e15 < n && n < 1e15 {
		if n < 0 {
			n, sign = -n, 0x4000
		}
		for rest := uint64(n) * [4]uint64{1, 1000, 100, 10}[scale&3]; rest > 0; rest /= 1e4 {
			groups = append(groups, uint16(rest%1e4))
		}
	} else {
		big := v.Big()
		if scale = -big.Exponent; big.Negative {
			sign = 0x4000
		}
		for digits := big.Coeff.String() + "000"[:-scale&3]; digits != ""; digits = digits[:max(len(digits)-4, 0)] {
			group, _ := strconv.Atoi(digits[max(len(digits)-4, 0):])
			groups = append(groups, uint16(group))
		}
	}
	weight := uint16(len(groups) - 1 - int(scale+3)/4)
	dst = wire.AppendUint32(dst, uint32(8+2*len(groups)))
	dst = wire.AppendUint64(dst, uint64(len(groups))<<48|uint64(weight)<<32|sign<<16|uint64(uint16(scale)))
	for i := len(groups) - 1; i >= 0; i-- {
		dst = wire.AppendUint16(dst, groups[i])
	}
	return dst
}

func onWire(s *Session, use func(conn *pgconn.PgConn) (pgconn.CommandTag, error)) (affected int64, err error) {
	err = s.conn.Raw(func(conn any) error {
		tag, err := use(conn.(*stdlib.Conn).Conn().PgConn())
		affected = tag.RowsAffected()
		return err
	})
	return affected, err
}

func postgresApply(ctx context.Context, s *Session, w *Write, rows [][]byte) (int64, error) {
	statement := s.Statement(w)
	return onWire(s, func(conn *pgconn.PgConn) (pgconn.CommandTag, error) {
		if strings.HasPrefix(statement, "COPY") {
			return conn.CopyFrom(ctx, &copyStream{next: []byte(copyHead), rows: rows}, statement)
		}
		return conn.ExecParams(ctx, statement, columnArrays(w.Columns, rows), nil, []int16{1}, nil).Close()
	})
}

// copyStream is the data of a COPY.
type copyStream struct {
	next  []byte
	rows  [][]byte
	ended bool
}

func (c *copyStream) Read(p []byte) (n int, err error) {
	for n < len(p) {
		copied := copy(p[n:], c.next)
		switch n += copied; {
		case copied < len(c.next):
			c.next = c.next[copied:]
		case len(c.rows) > 0:
			c.next, c.rows = c.rows[0], c.rows[1:]
		case !c.ended:
			c.next, c.ended = []byte(copyTail), true
		default:
			c.next = nil
			return n, io.EOF
		}
	}
	return n, nil
}

// columnArrays deals the fields of rows out to one binary array for each column.
func columnArrays(columns []*Column, rows [][]byte) [][]byte {
	const headSize = 20
	eachField := func(use func(column int, field []byte)) {
		for _, row := range rows {
			row = row[2:]
			for i := range columns {
				size := 4 + max(int32(wire.Uint32(row)), 0)
				use(i, row[:size])
				row = row[size:]
			}
		}
	}
	arrays, sizes := make([][]byte, len(columns)), make([]int, len(columns))
	eachField(func(i int, field []byte) { sizes[i] += len(field) })
	for i, c := range columns {
		_, oid, _ := postgresBinary(c)
		arrays[i] = make([]byte, 0, headSize+sizes[i])
		for _, word := range []uint32{1, 1, oid, uint32(len(rows)), 1} { // one dimension, maybe nulls, the type, the length, the first index
			arrays[i] = wire.AppendUint32(arrays[i], word)
		}
	}
	eachField(func(i int, field []byte) { arrays[i] = append(arrays[i], field...) })
	return arrays
}

var errRetyped = errors.New("a column's type changed during the run")

// postgresQuery reads rows straight from the connection's buffer.
func postgresQuery(ctx context.Context, s *Session, q Statement, columns []*Column, each func([]record.Value) error) (int64, error) {
	args, formats := make([][]byte, len(q.Args)), make([]int16, len(columns))
	for i, literal := range q.Args {
		if !literal.IsNull() {
			args[i] = []byte(postgresText(literal))
		}
	}
	for i, c := range columns {
		if c.Kind != record.Text && c.Kind != record.Decimal {
			formats[i] = 1
		}
	}
	return onWire(s, func(conn *pgconn.PgConn) (pgconn.CommandTag, error) {
		result := conn.ExecParams(ctx, q.SQL, args, nil, nil, formats)
		var failed error
		for i, field := range result.FieldDescriptions() {
			if field.Format == 1 {
				if _, oid, _ := postgresBinary(columns[i]); oid != field.DataTypeOID {
					failed = errRetyped
				}
			}
		}
		row := make([]record.Value, len(result.FieldDescriptions()))
		for failed == nil && result.NextRow() {
			for i, field := range result.Values() {
				switch {
				case field == nil:
					row[i] = record.Value{}
				case columns == nil || formats[i] == 0:
					row[i] = record.TextBytes(field)
				default:
					row[i] = postgresDecode(field, columns[i].Kind)
				}
			}
			failed = each(row)
		}
		if failed != nil {
			conn.Conn().Close() // Else the rest of the result would be read first.
			_, _ = result.Close()
			return pgconn.CommandTag{}, failed
		}
		return result.Close()
	})
}

func postgresDecode(field []byte, kind record.Kind) record.Value {
	if kind == record.Bytes {
		return record.BytesValue(field)
	}
	var n int64
	switch len(field) {
	case 8:
		n = int64(wire.Uint64(field))
	case 4:
		n = int64(int32(wire.Uint32(field)))
	case 2:
		n = int64(int16(wire.Uint16(field)))
	default:
		return record.BoolValue(field[0] != 0)
	}
	switch greatest := int64(1)<<(8*len(field)-1) - 1; {
	case kind == record.Int:
		return record.IntValue(n)
	case kind == record.Float && len(field) == 4:
		return record.FloatValue(float64(math.Float32frombits(uint32(n))))
	case kind == record.Float:
		return record.FloatValue(math.Float64frombits(uint64(n)))
	case n == greatest:
		return record.TextValue("infinity")
	case n == -greatest-1:
		return record.TextValue("-infinity")
	case kind == record.Date:
		return record.DateValue(n + epochDays)
	}
	seconds, micros := n/1e6, n%1e6
	if micros < 0 {
		seconds, micros = seconds-1, micros+1e6
	}
	return record.InstantValue(seconds+epochSeconds, int32(micros*1e3), nil)
}
