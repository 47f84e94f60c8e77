package mapping

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"tranche/internal/record"
)

// Marks spell a number. They are one string, so that a slot can hold them: the decimal mark,
// and then the mark between groups of digits if that is known. No marks mean 1234.5.
const unsettled = "?" // the decimal mark is not known

func marksOf(s record.Spelling) string {
	switch {
	case s.Unsettled:
		return unsettled + s.Thousands
	case s.Decimal != "":
		return s.Decimal + s.Thousands
	case s.Thousands == ".":
		return ",."
	}
	return "." + s.Thousands
}

func pointIsDecimal(marks string) bool { return marks == "" || marks[0] == '.' }

// digitsOf reads up to 18 digits and nothing else.
func digitsOf(s string) (n int64, ok bool) {
	for i := range len(s) {
		digit := s[i] - '0'
		if digit > 9 {
			return 0, false
		}
		n = n*10 + int64(digit)
	}
	return n, uint(len(s)-1) < 18
}

// plainNumber reads a number such as -1234.5 or 1e3.
func plainNumber(kind record.Kind, s string) (value, bool) {
	for i := range len(s) {
		if c := s[i]; c-'0' > 9 && c != '.' && c != '-' && c != '+' && (c|0x20 != 'e' || i == 0) {
			return null, false
		}
	}
	if kind == record.Float {
		x, err := strconv.ParseFloat(s, 64)
		return record.FloatValue(x), err == nil
	}
	n, ok := record.ParseDecimal(s)
	if !ok {
		return null, false
	}
	return exactly(kind, n)
}

// readNumber reads text that has no spaces around it.
func (f *frame) readNumber(kind record.Kind, s, marks string) (value, bool) {
	if thousands, ok := strings.CutPrefix(marks, unsettled); ok {
		point, comma := f.readings(kind, strings.ReplaceAll(s, thousands, ""))
		if point.IsNull() {
			return comma, !comma.IsNull()
		}
		return point, comma.IsNull() || compare(point, comma) == 0
	}
	if pointIsDecimal(marks) {
		if n, ok := plainNumber(kind, s); ok {
			return n, true
		}
	}
	if marks == "" {
		marks = "."
	}
	plain, ok := appendPlain(f.scratch[:0], s, marks[0], marks[1:])
	if f.scratch = plain; !ok {
		return null, false
	}
	return plainNumber(kind, record.TextBytes(plain).Text())
}

// readings reads text with a decimal point and with a decimal comma. A reading that does not fit is null.
func (f *frame) readings(kind record.Kind, s string) (point, comma value) {
	if n, ok := f.readNumber(kind, s, ".,"); ok {
		point = n
	}
	if n, ok := f.readNumber(kind, s, ",."); ok {
		comma = n
	}
	return point, comma
}

// groupMarks are never decimal marks, so they need no setting.
var groupMarks = []rune{' ', '\u00A0', '\u202F', '\u2009', '\'', '’'}

// appendPlain rewrites a number such as (1.234,50) as -1234.50. Digits must be grouped in threes,
// or in the Indian way. A single point or comma parts groups only if it is the thousands mark.
func appendPlain(dst []byte, s string, decimal byte, thousands string) ([]byte, bool) {
	s, negative := cutSign(s)
	if negative {
		dst = append(dst, '-')
	}
	var mark rune
	groups, digits, i := 0, 0, 0
	for i < len(s) && s[i] != decimal && s[i]|0x20 != 'e' {
		if s[i]-'0' <= 9 {
			dst, digits, i = append(dst, s[i]), digits+1, i+1
			continue
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		if groups == 0 && (digits < 1 || digits > 3 || s[0] == '0') || groups > 0 && (r != mark || digits != 3 && (digits != 2 || r != ',')) {
			return dst, false
		}
		mark, groups, digits, i = r, groups+1, 0, i+size
	}
	if groups > 0 {
		evident := slices.Contains(groupMarks, mark) || (mark == '.' || mark == ',') && (groups > 1 || i < len(s))
		if digits != 3 || !evident && !strings.ContainsRune(thousands, mark) {
			return dst, false
		}
	}
	if i < len(s) && s[i] == decimal {
		dst, i = append(dst, '.'), i+1
	}
	return append(dst, s[i:]...), !strings.Contains(s[i:], ".")
}

// cutSign also knows the trailing minus and the parentheses of accounting.
func cutSign(s string) (unsigned string, negative bool) {
	for _, around := range [...][2]string{{"-", ""}, {"−", ""}, {"", "-"}, {"(", ")"}} {
		if inner, ok := strings.CutPrefix(s, around[0]); ok && strings.HasSuffix(inner, around[1]) {
			return inner[:len(inner)-len(around[1])], true
		}
	}
	return strings.TrimPrefix(s, "+"), false
}

// numberHint says why a value that looks like a number did not convert.
func (f *frame) numberHint(kind record.Kind, v value) string {
	if v.Kind() == record.Text {
		if point, comma := f.readings(kind, v.Text()); !point.IsNull() || !comma.IsNull() {
			return " in this source's spelling: give its decimal and thousands marks"
		}
	}
	if n := numeric(v); kind == record.Int && isNumber(n.Kind()) {
		return ", which is whole and has at most 19 digits: use decimal, or round it"
	}
	return ""
}

// formatNumber takes a number, its places, and optionally its decimal and thousands marks.
func formatNumber(f *frame, args []value) value {
	rounded := roundOp(halfUp)(f, args[0], args[1])
	plain := toText(f, rounded, null).Text()
	return f.keep(AppendNumber(f.scratch[:0], plain, args[2].Text(), args[3].Text()))
}

// AppendNumber appends a number such as -1234.5 with other marks.
func AppendNumber(dst []byte, plain, decimal, thousands string) []byte {
	digits, negative := strings.CutPrefix(plain, "-")
	if negative {
		dst = append(dst, '-')
	}
	rest := strings.TrimLeft(digits, "0123456789")
	whole := digits[:len(digits)-len(rest)]
	for i := range len(whole) {
		if i > 0 && (len(whole)-i)%3 == 0 {
			dst = append(dst, thousands...)
		}
		dst = append(dst, whole[i])
	}
	if fraction, ok := strings.CutPrefix(rest, "."); ok {
		dst, rest = append(dst, decimal...), fraction
	}
	return append(dst, rest...)
}

func roundOp(mode rounding) op {
	return func(f *frame, v, places value) value {
		if magnitude(places.Int()) > 100 {
			return f.fail("cannot round to %d places", places.Int())
		}
		return f.round(toDecimal(f, v, null), int32(places.Int()), mode)
	}
}
