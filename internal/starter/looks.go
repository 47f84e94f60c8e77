package starter

import (
	"strings"

	"tranche/internal/record"
)

// looksLike returns the kind that a value could take without losing anything: Decimal for any number,
// Timestamp for any date, Bool, Null if it is blank, or else Text. Fine says that it has more than
// an int or a date can hold. It is stricter than the conversions, which read 007 as 7.
func looksLike(v record.Value) (kind record.Kind, fine bool) {
	if v.IsNull() {
		return record.Null, false
	}
	if v.Kind() != record.Text {
		return record.Text, false
	}
	switch text := strings.TrimSpace(v.Text()); {
	case text == "":
		return record.Null, false
	case looksLikeNumber(text):
		return record.Decimal, strings.ContainsAny(text, ".,")
	case strings.EqualFold(text, "true") || strings.EqualFold(text, "false"):
		return record.Bool, false
	case looksLikeDate(text):
		return record.Timestamp, strings.Contains(text, ":")
	}
	return record.Text, false
}

// looksLikeNumber leaves out codes: 007, +4930123, 12E3, 1.2.3, and more digits than an int holds.
func looksLikeNumber(text string) bool {
	text = strings.TrimPrefix(text, "-")
	var digits, points, commas int
	for _, c := range []byte(text) {
		switch {
		case isDigit(c):
			digits++
		case c == '.':
			points++
		case c == ',':
			commas++
		default:
			return false
		}
	}
	leadingZero := len(text) > 1 && text[0] == '0' && isDigit(text[1])
	return digits > 0 && !leadingZero && (points < 2 || commas == 1) && (digits <= 18 || points+commas > 0)
}

// looksLikeDate asks for a year and a day, with something between them. The conversion decides the rest.
func looksLikeDate(text string) bool {
	var digits, numbers int
	for i, c := range []byte(text) {
		if isDigit(c) {
			if digits++; i == 0 || !isDigit(text[i-1]) {
				numbers++
			}
		}
	}
	// 20260131T0930 would need the test for a time of day that this leaves to the colon.
	compact := numbers == 2 && digits > 8
	return len(text) <= 40 && numbers >= 2 && digits >= 4 && !compact
}

func isDigit(c byte) bool { return c-'0' <= 9 }
