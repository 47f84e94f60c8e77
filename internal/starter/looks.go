package starter

import (
	"strings"

	"tranche/internal/record"
)

// looksLike returns the kind that a value could take without losing anything: Decimal for any number,
// Date for any date or time, Bool, Null if it is blank, or else Text. It is stricter than the
// conversions, which read 007 as 7.
func looksLike(v record.Value) record.Kind {
	if v.Kind() != record.Text && !v.IsNull() {
		return record.Text
	}
	switch text := strings.TrimSpace(v.Text()); {
	case text == "":
		return record.Null
	case looksLikeNumber(text):
		return record.Decimal
	case strings.EqualFold(text, "true") || strings.EqualFold(text, "false"):
		return record.Bool
	case looksLikeDate(text):
		return record.Date
	}
	return record.Text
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
	return digits > 0 && !hasLeadingZero(text) && (points < 2 || commas == 1) && (digits <= 18 || points+commas > 0)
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
	return len(text) <= 40 && numbers >= 2 && digits >= 4
}

func hasLeadingZero(text string) bool { return len(text) > 1 && text[0] == '0' && isDigit(text[1]) }

func isDigit(c byte) bool { return c-'0' <= 9 }
