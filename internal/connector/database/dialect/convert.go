package dialect

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/apd/v3"

	"tranche/internal/record"
)

// These conversions are exact, and read only the one spelling that all databases share.
// Any other is a matter for the job's types.

var errSpelling = fmt.Errorf("%w: if it is spelt another way, declare its type under source.types", errKind)

func toDecimal(v record.Value) (record.Value, error) {
	switch v.Kind() {
	case record.Decimal:
		return v, nil
	case record.Int:
		return record.DecimalValue(v.Int(), 0), nil
	case record.Float:
		v = record.TextValue(v.String())
	}
	if v.Kind() != record.Text {
		return v, errKind
	}
	if d, ok := record.ParseDecimal(strings.TrimSpace(v.Text())); ok {
		return d, nil
	}
	return v, errSpelling
}

func toInt(v record.Value) (record.Value, error) {
	d, err := toDecimal(v)
	if err != nil {
		return v, err
	}
	if n, scale, small := d.Scaled(); small && scale == 0 {
		return record.IntValue(n), nil
	}
	if fractionDigits(d) > 0 {
		return v, errRounded
	}
	n, err := d.Big().Int64()
	if err != nil {
		return v, errRange
	}
	return record.IntValue(n), nil
}

// toFloat accepts a number if the float of so many bits gives all its digits back.
func toFloat(v record.Value, bits int) (record.Value, error) {
	if v.Kind() == record.Float && (math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0)) {
		return v, nil
	}
	d, err := toDecimal(v)
	if err != nil {
		return v, err
	}
	safe := int64(1e15)
	if bits == 32 {
		safe = 1e6
	} else {
		bits = 64
	}
	if n, scale, small := d.Scaled(); small && -safe < n && n < safe && scale <= 22 {
		return record.FloatValue(float64(n) / math.Pow10(int(scale))), nil
	}
	f, err := strconv.ParseFloat(d.String(), bits)
	if err != nil {
		return v, errRange
	}
	var given apd.Decimal
	given.Reduce(d.Big())
	for _, precision := range []int{-1, int(given.NumDigits()) - 1} {
		if back, _, _ := apd.NewFromString(strconv.FormatFloat(f, 'e', precision, bits)); back.Cmp(&given) == 0 {
			return record.FloatValue(f), nil
		}
	}
	return record.FloatValue(f), errRounded
}

// shortFloat gives a float of 32 bits with the digits that it is shown with: 0.1, not 0.10000000149.
func shortFloat(f float32) record.Value {
	short, _ := strconv.ParseFloat(strconv.FormatFloat(float64(f), 'e', -1, 32), 64)
	return record.FloatValue(short)
}

func toBool(v record.Value) (record.Value, error) {
	if v.Kind() == record.Bool {
		return v, nil
	}
	text := v.Text
	if v.Kind() != record.Text {
		text = v.String
	}
	switch strings.ToLower(strings.TrimSpace(text())) {
	case "true", "t", "yes", "y", "1":
		return record.BoolValue(true), nil
	case "false", "f", "no", "n", "0":
		return record.BoolValue(false), nil
	}
	return v, errKind
}

var errTimeOfDay = errors.New("has a time of day, which the column would drop: use date() in the mapping")

// toTime gives a Date or a Timestamp.
func toTime(v record.Value, kind record.Kind, zone *time.Location) (record.Value, error) {
	if v.Kind() == record.Text {
		var ok bool
		if v, ok = ParseTime(v.Text(), zone); !ok {
			return v, errSpelling
		}
	}
	switch v.Kind() {
	case kind:
		return v, nil
	case record.Date:
		year, month, day := record.DateOf(v.Days())
		return record.TimeValue(time.Date(year, time.Month(month), day, 0, 0, 0, 0, zone)), nil
	case record.Timestamp:
		if days, second := v.WallClock(); second == 0 && v.Time().Nanosecond() == 0 {
			return record.DateValue(days), nil
		}
		return v, errTimeOfDay
	}
	return v, errKind
}

var timeLayouts = [...]string{"", "Z07:00", "Z07", " Z07:00", "Z0700", "Z07:00:00", " -0700 MST"}

// ParseTime reads a date, or a date and a time with or without an offset, as in ISO 8601.
func ParseTime(text string, zone *time.Location) (record.Value, bool) {
	text = strings.TrimSpace(text)
	if len(text) <= len(time.DateOnly) {
		t, err := time.Parse(time.DateOnly, text)
		return record.DateValue(t.Unix() / record.SecondsPerDay), err == nil
	}
	layout := time.DateTime
	if text[len(time.DateOnly)] == 'T' {
		layout = "2006-01-02T15:04:05"
	}
	if minutes := len("2006-01-02 15:04"); len(text) == minutes || len(text) > minutes && text[minutes] != ':' {
		layout = layout[:minutes]
	}
	for _, offset := range timeLayouts {
		if t, err := time.ParseInLocation(layout+offset, text, zone); err == nil {
			return record.TimeValue(t), secondsWithin(9)(record.TextValue(text)) == nil
		}
	}
	return record.Value{}, false
}
