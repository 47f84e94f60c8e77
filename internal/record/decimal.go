package record

import (
	"encoding/binary"
	"math/bits"
	"strconv"
	"unsafe"

	"github.com/cockroachdb/apd/v3"
)

// maxExponent keeps "1e999999999" from becoming a gigabyte of zeros. Every float64 fits.
const maxExponent = 400

// Tens holds the powers of ten that fit an int64.
var Tens = [...]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

// DecimalValue returns coefficient / 10^scale. The scale is not negative.
func DecimalValue(coefficient int64, scale int32) Value {
	return Value{num: coefficient, tag: tagOf(Decimal, scale)}
}

// BigDecimalValue takes over d, which must be finite.
func BigDecimalValue(d *apd.Decimal) Value {
	if d.Exponent > 0 {
		var power apd.BigInt
		power.Exp(apd.NewBigInt(10), apd.NewBigInt(int64(d.Exponent)), nil)
		d.Coeff.Mul(&d.Coeff, &power)
		d.Exponent = 0
	}
	if !d.Coeff.IsInt64() {
		return Value{ptr: unsafe.Pointer(d), tag: tag(Decimal)}
	}
	if d.Negative {
		return DecimalValue(-d.Coeff.Int64(), -d.Exponent)
	}
	return DecimalValue(d.Coeff.Int64(), -d.Exponent)
}

// Scaled returns a Decimal or an Int as coefficient / 10^scale. If it is too large, use Big.
func (v Value) Scaled() (coefficient int64, scale int32, fits bool) {
	return v.num, v.tag.extra(), v.ptr == nil
}

// Big returns a Decimal or an Int of any size. The result must not be changed.
func (v Value) Big() *apd.Decimal {
	if v.ptr != nil {
		return (*apd.Decimal)(v.ptr)
	}
	return apd.New(v.num, -v.tag.extra())
}

// ParseDecimal reads a number such as -12.50 or 1e3 and keeps every digit.
func ParseDecimal(s string) (Value, bool) {
	digits := s
	if len(s) > 0 && (s[0] == '-' || s[0] == '+') {
		digits = s[1:]
	}
	if len(digits) > 18 {
		return parseBigDecimal(s)
	}
	n, point := int64(0), -1
	for i := range len(digits) {
		switch c := digits[i]; {
		case c-'0' <= 9:
			n = n*10 + int64(c-'0')
		case c == '.' && point < 0:
			point = i
		default:
			return parseBigDecimal(s)
		}
	}
	if digits == "" || digits == "." {
		return Value{}, false
	}
	if s[0] == '-' {
		n = -n
	}
	if point < 0 {
		return DecimalValue(n, 0), true
	}
	return DecimalValue(n, int32(len(digits)-1-point)), true
}

func parseBigDecimal(s string) (Value, bool) {
	d, _, err := apd.NewFromString(s)
	if err != nil || d.Form != apd.Finite || d.Exponent > maxExponent || int(-d.Exponent) > maxExponent+len(s) {
		return Value{}, false
	}
	return BigDecimalValue(d), true
}

func (v Value) appendDecimal(dst []byte) []byte {
	if v.ptr != nil {
		return v.Big().Append(dst, 'f')
	}
	magnitude, scale := uint64(v.num), int(v.tag.extra())
	if v.num < 0 {
		dst, magnitude = append(dst, '-'), -magnitude
	}
	if magnitude < 1e8 && scale < 8 {
		return appendShort(dst, uint32(magnitude), scale)
	}
	start := len(dst)
	dst = strconv.AppendUint(dst, magnitude, 10)
	if scale == 0 {
		return dst
	}
	for len(dst)-start <= scale {
		dst = insertByte(dst, start, '0')
	}
	return insertByte(dst, len(dst)-scale, '.')
}

// appendShort appends a number of up to eight digits, which it holds in one word.
func appendShort(dst []byte, magnitude uint32, scale int) []byte {
	digits := uint64(fourDigits[magnitude/10000]) | uint64(fourDigits[magnitude%10000])<<32
	// The length does not wait for the digits, as all that is written next waits for it.
	most := bits.Len32(magnitude) * 1233 >> 12
	zeros := 7 - max(most-int((magnitude-uint32(Tens[most&15]))>>31), scale)
	dst = binary.LittleEndian.AppendUint64(dst, digits>>(8*zeros&63))
	dst = dst[:len(dst)-zeros-scale]
	if scale == 0 {
		return dst
	}
	dst = binary.LittleEndian.AppendUint64(append(dst, '.'), digits>>(8*(8-scale)&63))
	return dst[:len(dst)-8+scale]
}

// fourDigits spells 0000 to 9999, the first digit in the lowest byte.
var fourDigits = func() (spelled [10000]uint32) {
	for i := range uint32(len(spelled)) {
		spelled[i] = i/1000 | i/100%10<<8 | i/10%10<<16 | i%10<<24 | 0x30303030
	}
	return spelled
}()

func insertByte(b []byte, at int, c byte) []byte {
	b = append(b, c)
	for i := len(b) - 1; i > at; i-- {
		b[i] = b[i-1]
	}
	b[at] = c
	return b
}
