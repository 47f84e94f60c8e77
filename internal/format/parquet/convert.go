package parquet

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/cockroachdb/apd/v3"
	"github.com/parquet-go/parquet-go/deprecated"
	meta "github.com/parquet-go/parquet-go/format"

	"tranche/internal/record"
)

// converter makes a value of its plain bytes, which it may borrow. It gives null for text that is not UTF-8.
type converter func(plain []byte) record.Value

var little = binary.LittleEndian

// widths are those of the physical types. A boolean is spread to a byte before it is converted.
var widths = [...]int{meta.Boolean: 1, meta.Int32: 4, meta.Int64: 8, meta.Int96: 12, meta.Float: 4, meta.Double: 8, meta.ByteArray: 0}

// maxScale is far beyond any writer's, and keeps a decimal from being printed as megabytes of zeros.
const maxScale = 1000

func (n *node) describeLeaf(e meta.SchemaElement, zone *time.Location) error {
	if n.physical = e.Type.V; n.physical == meta.FixedLenByteArray {
		n.width = int(e.TypeLength.V)
	} else {
		n.width = widths[n.physical]
	}
	if !e.Type.Valid || n.physical == meta.FixedLenByteArray && n.width <= 0 {
		return damaged("column %s has no type", e.Name)
	}
	n.kind, n.convert = physicalConverter(n.physical, zone)
	switch logical := logicalType(e).(type) {
	case *meta.StringType, *meta.EnumType, *meta.JsonType:
		n.kind, n.convert = record.Text, text
	case *meta.UUIDType:
		n.kind, n.convert = record.Text, func(b []byte) record.Value {
			return record.TextValue(fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:]))
		}
	case *meta.Float16Type:
		n.kind, n.convert = record.Float, func(b []byte) record.Value { return shortFloat(float16(little.Uint16(b))) }
	case *meta.DateType:
		n.kind, n.convert = record.Date, func(b []byte) record.Value { return record.DateValue(integer(b)) }
	case *meta.TimestampType:
		if n.wallClock = !logical.IsAdjustedToUTC && zone != time.UTC; n.wallClock {
			zone = time.UTC
		}
		n.kind, n.convert = record.Timestamp, timestamp(logical.Unit.Value.Duration(), zone)
	case *meta.TimeType:
		n.kind, n.convert = record.Text, timeOfDay(logical.Unit.Value.Duration())
	case *meta.DecimalType:
		if logical.Scale < 0 || logical.Scale > maxScale {
			return damaged("column %s has scale %d", e.Name, logical.Scale)
		}
		n.kind, n.convert = record.Decimal, decimal(n.physical, logical.Scale)
	case *meta.IntType:
		if !logical.IsSigned && n.physical == meta.Int32 {
			n.convert = func(b []byte) record.Value { return record.IntValue(int64(little.Uint32(b))) }
		} else if !logical.IsSigned {
			n.kind, n.convert = record.Decimal, unsigned64
		}
	case nil:
		if e.ConvertedType.Valid && e.ConvertedType.V == deprecated.Interval {
			n.kind, n.convert = record.Text, interval
		}
	}
	return nil
}

// logicalType also understands the annotations of older writers.
func logicalType(e meta.SchemaElement) meta.LogicalTypeValue {
	if e.LogicalType.Value != nil || !e.ConvertedType.Valid {
		return e.LogicalType.Value
	}
	millis, micros := meta.TimeUnit{Value: &meta.MilliSeconds{}}, meta.TimeUnit{Value: &meta.MicroSeconds{}}
	switch e.ConvertedType.V {
	case deprecated.UTF8, deprecated.Enum, deprecated.Json:
		return &meta.StringType{}
	case deprecated.Decimal:
		return &meta.DecimalType{Scale: e.Scale.V}
	case deprecated.Date:
		return &meta.DateType{}
	case deprecated.TimeMillis:
		return &meta.TimeType{Unit: millis}
	case deprecated.TimeMicros:
		return &meta.TimeType{Unit: micros}
	case deprecated.TimestampMillis:
		return &meta.TimestampType{IsAdjustedToUTC: true, Unit: millis}
	case deprecated.TimestampMicros:
		return &meta.TimestampType{IsAdjustedToUTC: true, Unit: micros}
	case deprecated.Uint8, deprecated.Uint16, deprecated.Uint32, deprecated.Uint64:
		return &meta.IntType{}
	}
	return nil
}

func physicalConverter(physical meta.Type, zone *time.Location) (record.Kind, converter) {
	switch physical {
	case meta.Boolean:
		return record.Bool, func(b []byte) record.Value { return record.BoolValue(b[0] != 0) }
	case meta.Int32, meta.Int64:
		return record.Int, func(b []byte) record.Value { return record.IntValue(integer(b)) }
	case meta.Int96:
		return record.Timestamp, func(b []byte) record.Value { return int96(b, zone) }
	case meta.Float:
		return record.Float, func(b []byte) record.Value { return shortFloat(math.Float32frombits(little.Uint32(b))) }
	case meta.Double:
		return record.Float, func(b []byte) record.Value { return record.FloatValue(math.Float64frombits(little.Uint64(b))) }
	}
	return record.Bytes, record.BytesValue
}

func integer(b []byte) int64 {
	if len(b) == 4 {
		return int64(int32(little.Uint32(b)))
	}
	return int64(little.Uint64(b))
}

func text(b []byte) record.Value {
	if !utf8.Valid(b) {
		return record.Value{}
	}
	return record.TextBytes(b)
}

func unsigned64(b []byte) record.Value {
	n := little.Uint64(b)
	if n > math.MaxInt64 {
		return record.BigDecimalValue(apd.NewWithBigInt(new(apd.BigInt).SetUint64(n), 0))
	}
	return record.DecimalValue(int64(n), 0)
}

// shortFloat widens f by its shortest digits, so that 1.1 does not become 1.100000023841858.
func shortFloat(f float32) record.Value {
	var digits [24]byte
	wide, _ := strconv.ParseFloat(string(strconv.AppendFloat(digits[:0], float64(f), 'e', -1, 32)), 64)
	return record.FloatValue(wide)
}

func float16(bits uint16) float32 {
	sign, rest := uint32(bits>>15)<<31, uint32(bits&0x7fff)<<13
	if bits&0x7c00 == 0x7c00 {
		return math.Float32frombits(sign | 0xff<<23 | rest)
	}
	return math.Float32frombits(sign|rest) * 0x1p112 // the difference between the exponents' biases
}

func decimal(physical meta.Type, scale int32) converter {
	if physical == meta.Int32 || physical == meta.Int64 {
		return func(b []byte) record.Value { return record.DecimalValue(integer(b), scale) }
	}
	return func(b []byte) record.Value { // big-endian two's complement
		negative := len(b) > 0 && b[0] >= 0x80
		var n int64
		if negative {
			n = -1
		}
		for _, c := range b {
			if n != n<<8>>8 {
				return bigDecimal(b, negative, scale)
			}
			n = n<<8 | int64(c)
		}
		return record.DecimalValue(n, scale)
	}
}

func bigDecimal(b []byte, negative bool, scale int32) record.Value {
	n := new(big.Int).SetBytes(b)
	if negative {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), 8*uint(len(b))))
	}
	return record.BigDecimalValue(apd.NewWithBigInt(new(apd.BigInt).SetMathBigInt(n), -scale))
}

// split returns the seconds and nanoseconds of n units.
func split(n int64, unit time.Duration) (int64, int32) {
	perSecond := int64(time.Second / unit)
	seconds, rest := n/perSecond, n%perSecond
	if rest < 0 {
		seconds, rest = seconds-1, rest+perSecond
	}
	return seconds, int32(rest * int64(unit))
}

func timestamp(unit time.Duration, zone *time.Location) converter {
	return func(b []byte) record.Value {
		seconds, nanos := split(integer(b), unit)
		return record.InstantValue(seconds, nanos, zone)
	}
}

// int96 reads nanoseconds and a Julian day. Spark writes far dates with microseconds
// that have overflowed, and the same overflow here brings them back.
func int96(b []byte, zone *time.Location) record.Value {
	const julianEpoch = 2440588
	ofDay := int64(little.Uint64(b))
	seconds, nanos := split((integer(b[8:])-julianEpoch)*record.SecondsPerDay*1e6+ofDay/1000, time.Microsecond)
	return record.InstantValue(seconds, nanos+int32(max(0, ofDay%1000)), zone)
}

func timeOfDay(unit time.Duration) converter {
	return func(b []byte) record.Value {
		since := time.Duration(integer(b)) * unit
		if since == 24*time.Hour {
			return record.TextValue("24:00:00")
		}
		return record.TextValue(time.Time{}.Add(since).Format("15:04:05.999999999"))
	}
}

// interval gives an ISO 8601 duration.
func interval(b []byte) record.Value {
	seconds := strconv.FormatFloat(float64(little.Uint32(b[8:]))/1000, 'f', -1, 64)
	return record.TextValue(fmt.Sprintf("P%dM%dDT%sS", little.Uint32(b), little.Uint32(b[4:]), seconds))
}
