package dialect

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cockroachdb/apd/v3"
	"golang.org/x/text/encoding/htmlindex"

	"tranche/internal/record"
)

var (
	errRounded = errors.New("would be rounded: round it in the mapping, or widen the column")
	errRange   = errors.New("is out of range")
	errKind    = errors.New("does not fit the type")
)

// Fit returns v, which is not null, as a value of the column's kind that the database will store as it is.
// Zone is that of timestamps that name none.
func (c *Column) Fit(v record.Value, zone *time.Location) (record.Value, error) {
	fitted, err := v, error(nil)
	if v.Kind() != c.Kind {
		fitted, err = c.convert(v, zone)
	}
	if err == nil {
		switch c.Kind {
		case record.Text, record.Bytes:
			if c.length > 0 && len(fitted.Text()) > c.length {
				err = c.checkLength(fitted)
			}
		case record.Int:
			if shift := (64 - c.bits) & 63; fitted.Int()<<shift>>shift != fitted.Int() {
				err = errRange
			}
		case record.Decimal:
			if _, scale, small := fitted.Scaled(); c.scale >= 0 && (int(scale) > c.scale || !small) && !c.anyScale && fractionDigits(fitted) > c.scale {
				err = errRounded
			}
		case record.Float:
			if c.bits == 32 && v.Kind() == record.Float {
				fitted, err = toFloat(v, 32)
			}
		case record.Timestamp:
			if seconds, nanos, _ := fitted.Instant(); (seconds%60*1e9+int64(nanos))%int64(c.tick) != 0 {
				err = errRounded
			}
			fitted = c.onItsClock(fitted, zone)
		}
	}
	if err == nil && c.limit != nil {
		err = c.limit(fitted)
	}
	if err != nil {
		return v, c.refusal(v, err)
	}
	return fitted, nil
}

// Read returns what the driver gave as a value of the column's kind.
func (c *Column) Read(raw record.Value, zone *time.Location) (record.Value, error) {
	v, err := raw, error(nil)
	switch {
	case raw.Kind() == c.Kind && c.Kind != record.Timestamp || raw.IsNull():
	case c.inUTC:
		v, err = c.convert(raw, time.UTC)
	case raw.Kind() == record.Timestamp && !c.Zoned && zone != time.UTC:
		t := raw.Time()
		v = record.TimeValue(time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), zone))
	case c.Kind == record.Float && raw.Kind() == record.Text: // The digits that a database prints need no check.
		var f float64
		if f, err = strconv.ParseFloat(raw.Text(), 64); err != nil {
			err = errKind
		}
		v = record.FloatValue(f)
	case raw.Kind() != c.Kind:
		v, err = c.convert(raw, zone)
	}
	switch {
	case err != nil:
		return raw, c.refusal(raw, fmt.Errorf("cannot be read as %s: correct it, or convert the column in a query", c.Kind))
	case v.Kind() == record.Text && !utf8.ValidString(v.Text()):
		return raw, fmt.Errorf("column %s holds text that is not UTF-8", c.Name)
	case v.Kind() == record.Timestamp:
		seconds, nanos, _ := v.Instant()
		return record.InstantValue(seconds, nanos, zone), nil
	case v.Kind() == record.Decimal: // SQLite and Oracle drop the zeros at the end.
		n, scale, small := v.Scaled()
		for ; small && int(scale) < c.scale && max(n, -n) < math.MaxInt64/10; scale++ {
			n *= 10
			v = record.DecimalValue(n, scale+1)
		}
	}
	return v, nil
}

func (c *Column) refusal(v record.Value, why error) error {
	const shown = 60
	text := v.String()
	if utf8.RuneCountInString(text) > shown {
		text = string([]rune(text)[:shown]) + "…"
	}
	return fmt.Errorf("column %s (%s): %q %w", c.Name, c.Type, text, why)
}

// Takes reports whether any value of a kind could fit.
func (c *Column) Takes(kind record.Kind) bool {
	number := func(k record.Kind) bool { return k >= record.Int && k <= record.Bool }
	moment := func(k record.Kind) bool { return k == record.Date || k == record.Timestamp }
	return kind == c.Kind || kind == record.Text || kind == record.Any || kind == record.Null || c.Kind == record.Any ||
		c.Kind == record.Text && kind != record.Bytes || number(kind) && number(c.Kind) || moment(kind) && moment(c.Kind)
}

// convert changes a value's kind, where that loses nothing.
func (c *Column) convert(v record.Value, zone *time.Location) (record.Value, error) {
	switch c.Kind {
	case record.Any:
		if v.Kind() == record.Object || v.Kind() == record.List {
			return record.TextValue(v.String()), nil
		}
		return v, nil
	case record.Text:
		if v.Kind() == record.List && c.array {
			return record.TextBytes(appendArray(nil, v)), nil
		} else if v.Kind() != record.Bytes {
			return record.TextValue(v.String()), nil
		}
	case record.Bytes:
		if v.Kind() == record.Text {
			return record.BytesValue(v.Bytes()), nil
		}
	case record.Int:
		n, err := toInt(v)
		if errors.Is(err, errKind) && c.truth {
			n, err = toBool(v)
			n = record.IntValue(n.Int())
		}
		return n, err
	case record.Decimal:
		return toDecimal(v)
	case record.Float:
		return toFloat(v, c.bits)
	case record.Bool:
		return toBool(v)
	case record.Date, record.Timestamp:
		return toTime(v, c.Kind, zone)
	}
	return v, errKind
}

func (c *Column) checkLength(v record.Value) error {
	n, unit := len(v.Text()), "bytes"
	if c.Kind == record.Text {
		n, unit = utf8.RuneCountInString(v.Text()), "characters"
	}
	if n > c.length {
		return fmt.Errorf("is too long: it has %d %s, and the column takes %d", n, unit, c.length)
	}
	return nil
}

// onItsClock gives an instant in the job's zone or, for a column without zones, a wall clock labelled UTC.
func (c *Column) onItsClock(v record.Value, zone *time.Location) record.Value {
	seconds, nanos, _ := v.Instant()
	if c.inUTC {
		zone = nil
	}
	v = record.InstantValue(seconds, nanos, zone)
	if c.Zoned {
		return v
	}
	days, second := v.WallClock()
	return record.InstantValue(days*record.SecondsPerDay+int64(second), nanos, nil)
}

// Literal turns a value that fits a column into text, a number or bytes.
func (d *Dialect) Literal(v record.Value, c *Column) record.Value {
	switch v.Kind() {
	case record.Null, record.Text, record.Int, record.Float, record.Bytes:
		return v
	case record.Bool:
		return record.IntValue(v.Int())
	case record.Timestamp:
		t, layout := v.Time(), d.timeLayout[0]
		if c.Zoned && (!d.Loose || t.Location() != time.UTC) {
			layout = d.timeLayout[1]
		}
		if _, offset := t.Zone(); offset%60 != 0 && c.Zoned {
			t = t.UTC() // No layout has the odd seconds of a local mean time.
		}
		return record.TextValue(t.Format(layout))
	}
	return record.TextValue(v.String())
}

func fractionDigits(v record.Value) int {
	var reduced apd.Decimal
	reduced.Reduce(v.Big())
	return max(int(-reduced.Exponent), 0)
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

// secondsWithin refuses a time of day, given as text, with more digits of a second than a column keeps.
func secondsWithin(digits int) func(record.Value) error {
	return func(v record.Value) error {
		_, fraction, _ := strings.Cut(v.Text(), ".")
		fraction = fraction[:len(fraction)-len(strings.TrimLeft(fraction, "0123456789"))]
		if digits >= 0 && len(strings.TrimRight(fraction, "0")) > digits {
			return errRounded
		}
		return nil
	}
}
