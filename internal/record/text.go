package record

import (
	"encoding/base64"
	"math"
	"strconv"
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

func appendFloat(dst []byte, f float64) []byte {
	if size := math.Abs(f); size != 0 && (size < 1e-6 || size >= 1e21) {
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, 64)
}
