package mapping

import (
	"math"
	"math/big"
	"math/bits"

	"github.com/cockroachdb/apd/v3"

	"tranche/internal/record"
)

// The ops here take ints and decimals. They work in 64 bits, and with big numbers where that overflows.

const (
	// quotientPlaces is the fewest decimal places that a division is carried to.
	quotientPlaces = 12
	// maxDigits stops a value that grows with each record, such as a variable that is multiplied again and again.
	maxDigits = 1000
)

// shift returns n * 10^places.
func shift(n int64, places int32) (int64, bool) {
	if uint(places) >= uint(len(record.Tens)) {
		return 0, false
	}
	return multiply64(n, record.Tens[places])
}

// align returns the coefficients of a and b at the larger of their scales.
func align(a, b value) (x, y int64, scale int32, ok bool) {
	x, aScale, aFits := a.Scaled()
	y, bScale, bFits := b.Scaled()
	ok = true
	if aScale < bScale {
		x, ok = shift(x, bScale-aScale)
	} else if aScale > bScale {
		y, ok = shift(y, aScale-bScale)
	}
	return x, y, max(aScale, bScale), ok && aFits && bFits
}

func scaleOf(v value) int32 {
	if _, scale, fits := v.Scaled(); fits {
		return scale
	}
	return -v.Big().Exponent
}

// calculate runs one of apd's exact operations.
func (f *frame) calculate(operation func(result, a, b *apd.Decimal) (apd.Condition, error), a, b value) value {
	result := new(apd.Decimal)
	if _, err := operation(result, a.Big(), b.Big()); err != nil {
		return f.tooLong()
	}
	return f.bigDecimal(result)
}

func (f *frame) bigDecimal(d *apd.Decimal) value {
	if d.NumDigits() > maxDigits || -d.Exponent > maxDigits {
		return f.tooLong()
	}
	return record.BigDecimalValue(d)
}

func (f *frame) tooLong() value {
	return f.fail("the result has more than %d digits: round it", maxDigits)
}

func addDecimals(f *frame, a, b value) value {
	x, y, scale, aligned := align(a, b)
	if sum, ok := add64(x, y); aligned && ok {
		return record.DecimalValue(sum, scale)
	}
	return f.calculate(apd.BaseContext.Add, a, b)
}

func subtractDecimals(f *frame, a, b value) value {
	x, y, scale, aligned := align(a, b)
	if difference, ok := subtract64(x, y); aligned && ok {
		return record.DecimalValue(difference, scale)
	}
	return f.calculate(apd.BaseContext.Sub, a, b)
}

func multiplyDecimals(f *frame, a, b value) value {
	x, aScale, aFits := a.Scaled()
	y, bScale, bFits := b.Scaled()
	if product, ok := multiply64(x, y); ok && aFits && bFits && aScale+bScale <= maxDigits {
		return record.DecimalValue(product, aScale+bScale)
	}
	return f.calculate(apd.BaseContext.Mul, a, b)
}

// divideDecimals rounds to quotientPlaces, and drops the trailing zeros that the dividend does not have.
func divideDecimals(f *frame, a, b value) value {
	if sign(b) == 0 {
		return f.byZero(a, "/")
	}
	least := scaleOf(a)
	q := f.quotient(a, b, max(quotientPlaces, least), halfUp)
	n, scale, fits := q.Scaled()
	if !fits {
		reduced, _ := new(apd.Decimal).Reduce(q.Big())
		return f.round(q, max(least, -reduced.Exponent), halfUp)
	}
	for scale > least && n%10 == 0 {
		n, scale = n/10, scale-1
	}
	return record.DecimalValue(n, scale)
}

func remainderDecimals(f *frame, a, b value) value {
	if sign(b) == 0 {
		return f.byZero(a, "%")
	}
	return subtractDecimals(f, a, multiplyDecimals(f, f.quotient(a, b, 0, towardZero), b))
}

// power raises a to a whole exponent.
func power(f *frame, a, exponent value) value {
	result := record.DecimalValue(1, 0)
	for n := magnitude(exponent.Int()); n > 0 && f.problem == ""; n >>= 1 {
		if n&1 == 1 {
			result = multiplyDecimals(f, result, a)
		}
		if n > 1 {
			a = multiplyDecimals(f, a, a)
		}
	}
	if exponent.Int() < 0 {
		return divideDecimals(f, record.IntValue(1), result)
	}
	return result
}

type rounding uint8

const (
	halfUp rounding = iota // halves go away from zero
	halfEven
	towardZero
	downward
	upward
)

// away reports whether an inexact result moves away from zero. Half compares what is cut off with a half.
func (r rounding) away(negative, odd bool, half int) bool {
	switch r {
	case halfUp:
		return half >= 0
	case halfEven:
		return half > 0 || half == 0 && odd
	}
	return r == downward && negative || r == upward && !negative
}

// round returns v with exactly so many decimal places. Fewer than none round to tens, hundreds and so on.
func (f *frame) round(v value, places int32, mode rounding) value {
	if places >= 0 {
		return f.quotient(v, record.IntValue(1), places, mode)
	}
	unit := power(f, record.IntValue(10), record.IntValue(int64(-places)))
	return multiplyDecimals(f, f.quotient(v, unit, 0, mode), unit)
}

// quotient returns a / b with exactly so many decimal places.
func (f *frame) quotient(a, b value, places int32, mode rounding) value {
	x, aScale, aFits := a.Scaled()
	y, bScale, bFits := b.Scaled()
	up := places + bScale - aScale
	y, yFits := shift(y, max(-up, 0))
	if !aFits || !bFits || !yFits || int(up) >= len(record.Tens) {
		return f.bigQuotient(a.Big(), b.Big(), places, mode)
	}
	high, low := bits.Mul64(magnitude(x), uint64(record.Tens[max(up, 0)]))
	divisor, negative := magnitude(y), x^y < 0
	if high >= divisor {
		return f.bigQuotient(a.Big(), b.Big(), places, mode)
	}
	q, rest := bits.Div64(high, low, divisor)
	if q >= math.MaxInt64 {
		return f.bigQuotient(a.Big(), b.Big(), places, mode)
	}
	if rest != 0 && mode.away(negative, q&1 == 1, int(int64(2*rest-divisor))) {
		q++
	}
	if negative {
		q = -q
	}
	return record.DecimalValue(int64(q), places)
}

func (f *frame) bigQuotient(a, b *apd.Decimal, places int32, mode rounding) value {
	x, y := a.Coeff.MathBigInt(), b.Coeff.MathBigInt()
	up, scaled := int64(places+a.Exponent-b.Exponent), x
	if up < 0 {
		up, scaled = -up, y
	}
	scaled.Mul(scaled, new(big.Int).Exp(big.NewInt(10), big.NewInt(up), nil))
	q, rest := x.QuoRem(x, y, new(big.Int))
	result := &apd.Decimal{Negative: a.Negative != b.Negative, Exponent: -places}
	if rest.Sign() != 0 && mode.away(result.Negative, q.Bit(0) == 1, rest.Lsh(rest, 1).Cmp(y)) {
		q.Add(q, big.NewInt(1))
	}
	result.Coeff.SetMathBigInt(q)
	return f.bigDecimal(result)
}
