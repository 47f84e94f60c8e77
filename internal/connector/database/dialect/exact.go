package dialect

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/cockroachdb/apd/v3"
	"golang.org/x/text/encoding/htmlindex"

	"tranche/internal/record"
)

// asFloat returns the float of 32 or 64 bits for a decimal, and reports whether it gives all the digits back.
func asFloat(d record.Value, bits int) (record.Value, bool) {
	safe := int64(1e15)
	if bits == 32 {
		safe = 1e6
	}
	if n, scale, small := d.Scaled(); small && -safe < n && n < safe && scale <= 22 {
		return record.FloatValue(float64(n) / math.Pow10(int(scale))), true
	}
	f, err := strconv.ParseFloat(d.String(), bits)
	if err != nil {
		return record.FloatValue(f), false
	}
	var given apd.Decimal
	given.Reduce(d.Big())
	for _, precision := range []int{-1, int(given.NumDigits()) - 1} {
		if back, _, _ := apd.NewFromString(strconv.FormatFloat(f, 'e', precision, bits)); back.Cmp(&given) == 0 {
			return record.FloatValue(f), true
		}
	}
	return record.FloatValue(f), false
}

// shortFloat gives a float of 32 bits with the digits that it is shown with: 0.1, not 0.10000000149.
func shortFloat(f float32) record.Value {
	short, _ := strconv.ParseFloat(strconv.FormatFloat(float64(f), 'e', -1, 32), 64)
	return record.FloatValue(short)
}

func fractionDigits(d record.Value) int {
	var reduced apd.Decimal
	reduced.Reduce(d.Big())
	return max(int(-reduced.Exponent), 0)
}

// multipleOfTen refuses a number that a column with a negative scale would round.
func multipleOfTen(zeros int) func(record.Value) error {
	return func(v record.Value) error {
		whole, _, _ := strings.Cut(v.String(), ".")
		if digits := strings.TrimRight(whole, "0"); digits != "" && len(whole)-len(digits) < zeros {
			return errRounded
		}
		return nil
	}
}

// withinCharset refuses text that a column in a narrow character set would store as question marks.
func withinCharset(name string) func(record.Value) error {
	charset, err := htmlindex.Get(name)
	return func(v record.Value) error {
		if !strings.ContainsFunc(v.Text(), func(r rune) bool { return r >= utf8.RuneSelf }) {
			return nil
		}
		if err == nil {
			if _, err := charset.NewEncoder().String(v.Text()); err == nil {
				return nil
			}
		}
		return fmt.Errorf("has a character that %s may lack: use a Unicode column", name)
	}
}

var (
	fraction = regexp.MustCompile(`\.(\d*[1-9])`)
	clock    = regexp.MustCompile(`(?i)^ *-?\d+:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)? *$`)
)

// fractionsWithin refuses text in which a number has more digits after its point than a column keeps.
func fractionsWithin(digits int) func(record.Value) error {
	return func(v record.Value) error {
		for _, match := range fraction.FindAllStringSubmatch(v.Text(), -1) {
			if digits >= 0 && len(match[1]) > digits {
				return errRounded
			}
		}
		return nil
	}
}

// timeOfDay refuses all but a bare time. Servers would drop a date or a zone, and take 1230 for 00:12:30.
func timeOfDay(digits int) func(record.Value) error {
	exact := fractionsWithin(digits)
	return func(v record.Value) error {
		if !clock.MatchString(v.Text()) {
			return errors.New("is not a time of day such as 14:30:00")
		}
		return exact(v)
	}
}
