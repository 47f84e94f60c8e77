package record

import (
	"encoding/base64"
	"math"
	"strconv"
	"time"
)

// AppendText appends v as a text file holds it: null as nothing, numbers in plain digits, dates
// and timestamps as in RFC 3339, bytes in base64, and objects and lists as JSON.
func (v Value) AppendText(dst []byte) []byte {
	switch v.Kind() {
	case Text:
		return append(dst, v.Text()...)
	case Int, Decimal:
		return v.appendDecimal(dst)
	case Float:
		return appendFloat(dst, v.Float())
	case Bool:
		return strconv.AppendBool(dst, v.Bool())
	case Date:
		return v.appendDate(dst)
	case Timestamp:
		return v.appendTimestamp(dst)
	case Bytes:
		return base64.StdEncoding.AppendEncode(dst, v.Bytes())
	case Object, List:
		return v.AppendJSON(dst)
	default:
		return dst
	}
}

// String returns a copy of what AppendText appends.
func (v Value) String() string { return string(v.AppendText(nil)) }

// Parse reads what AppendText wrote for a value of a kind, but no object or list.
func Parse(kind Kind, text string) (v Value, ok bool) {
	switch kind {
	case Text:
		return TextValue(text), true
	case Int:
		n, err := strconv.ParseInt(text, 10, 64)
		return IntValue(n), err == nil
	case Decimal:
		return ParseDecimal(text)
	case Float:
		f, err := strconv.ParseFloat(text, 64)
		return FloatValue(f), err == nil
	case Bool:
		truth, err := strconv.ParseBool(text)
		return BoolValue(truth), err == nil
	case Date:
		t, err := time.Parse(time.DateOnly, text)
		return DateValue(t.Unix() / SecondsPerDay), err == nil
	case Timestamp:
		t, err := time.Parse(time.RFC3339Nano, text)
		return TimeValue(t), err == nil
	case Bytes:
		data, err := base64.StdEncoding.DecodeString(text)
		return BytesValue(data), err == nil
	}
	return v, false
}

func appendFloat(dst []byte, f float64) []byte {
	if size := math.Abs(f); size != 0 && (size < 1e-6 || size >= 1e21) {
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, 64)
}
