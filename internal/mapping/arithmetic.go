package mapping

import (
	"cmp"
	"math"
	"math/bits"

	"tranche/internal/record"
)

// arithmetic is one operator for each kind of number. Without ints, two ints give a decimal.
type arithmetic struct {
	ints, decimals op
	floats         func(a, b float64) float64
}

func arithmeticOf(operator string) arithmetic {
	switch operator {
	case "+":
		return arithmetic{addInts, addDecimals, func(a, b float64) float64 { return a + b }}
	case "-":
		return arithmetic{subtractInts, subtractDecimals, func(a, b float64) float64 { return a - b }}
	case "*":
		return arithmetic{multiplyInts, multiplyDecimals, func(a, b float64) float64 { return a * b }}
	case "/":
		return arithmetic{nil, divideDecimals, func(a, b float64) float64 { return a / b }}
	case "%":
		return arithmetic{remainderInts, remainderDecimals, math.Mod}
	}
	return arithmetic{nil, power, math.Pow}
}

func floatOp(operator string, calculate func(a, b float64) float64) op {
	return func(f *frame, a, b value) value {
		if result := calculate(a.Float(), b.Float()); finite(result) {
			return record.FloatValue(result)
		}
		return f.fail("%s %s %s has no finite result", show(a), operator, show(b))
	}
}

func finite(x float64) bool { return x-x == 0 }

func add64(a, b int64) (sum int64, ok bool) {
	sum = a + b
	return sum, (a^sum)&(b^sum) >= 0
}

func subtract64(a, b int64) (difference int64, ok bool) {
	difference = a - b
	return difference, (a^b)&(a^difference) >= 0
}

func multiply64(a, b int64) (product int64, ok bool) {
	high, low := bits.Mul64(uint64(a), uint64(b))
	return int64(low), int64(high)-(a>>63&b)-(b>>63&a) == int64(low)>>63
}

func (f *frame) overflow(a value, operator string, b value) value {
	return f.fail("%s %s %s is too large for an int: use decimal", show(a), operator, show(b))
}

func (f *frame) byZero(a value, operator string) value {
	return f.fail("%s %s 0 is a division by zero", show(a), operator)
}

func addInts(f *frame, a, b value) value {
	if n, ok := add64(a.Int(), b.Int()); ok {
		return record.IntValue(n)
	}
	return f.overflow(a, "+", b)
}

func subtractInts(f *frame, a, b value) value {
	if n, ok := subtract64(a.Int(), b.Int()); ok {
		return record.IntValue(n)
	}
	return f.overflow(a, "-", b)
}

func multiplyInts(f *frame, a, b value) value {
	if n, ok := multiply64(a.Int(), b.Int()); ok {
		return record.IntValue(n)
	}
	return f.overflow(a, "*", b)
}

func remainderInts(f *frame, a, b value) value {
	if b.Int() == 0 {
		return f.byZero(a, "%")
	}
	return record.IntValue(a.Int() % b.Int())
}

func compareNumbers(a, b value) int {
	if a.Kind() == record.Float || b.Kind() == record.Float {
		return cmp.Compare(floatOf(a), floatOf(b))
	}
	if x, y, _, ok := align(a, b); ok {
		return cmp.Compare(x, y)
	}
	return a.Big().Cmp(b.Big())
}

// floatOf returns the float that is nearest to a number.
func floatOf(v value) float64 {
	if v.Kind() == record.Float {
		return v.Float()
	}
	if n, scale, fits := v.Scaled(); fits && int(scale) < len(record.Tens) && magnitude(n) < 1<<53 {
		return float64(n) / float64(record.Tens[scale]) // Both are exact, so this rounds once.
	}
	x, _ := v.Big().Float64() // It is infinite if out of range.
	return x
}

func magnitude(n int64) uint64 {
	if n < 0 {
		return -uint64(n)
	}
	return uint64(n)
}

func sign(v value) int { return compareNumbers(v, record.IntValue(0)) }

func absolute(f *frame, v, _ value) value {
	switch {
	case v.Kind() == record.Float:
		return record.FloatValue(math.Abs(v.Float()))
	case sign(v) >= 0:
		return v
	case v.Kind() == record.Int:
		return subtractInts(f, record.IntValue(0), v)
	}
	return subtractDecimals(f, record.IntValue(0), v)
}
