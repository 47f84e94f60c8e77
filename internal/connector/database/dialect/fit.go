package dialect

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	"tranche/internal/mapping"
	"tranche/internal/record"
)

var (
	errRounded = errors.New("would be rounded: round it in the mapping, or widen the column")
	errRange   = errors.New("is out of range")
	errKind    = errors.New("does not fit the type")
)

// Holds reports whether v plainly needs no Fit. It is small enough to be inlined.
func (c *Column) Holds(v record.Value) bool {
	return v.Kind() == record.Text && c.Kind == record.Text && c.limit == nil && (len(v.Text()) <= c.length || c.length == 0)
}

// Fit returns v as null, or as a value of the column's kind that the database will store as it is.
func (c *Column) Fit(v record.Value, converter *mapping.Converter) (record.Value, error) {
	fitted, err := v, error(nil)
	if v.Kind() != c.Kind || c.Kind == record.Float {
		if v.IsNull() {
			return v, nil
		}
		if fitted, err = c.convert(v, converter); err != nil || fitted.IsNull() {
			return fitted, err
		}
	}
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
	case record.Timestamp:
		if seconds, nanos, _ := fitted.Instant(); (seconds%60*1e9+int64(nanos))%int64(c.tick) != 0 {
			err = errRounded
		}
		fitted = c.onItsClock(fitted, converter.Zone())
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
func (c *Column) Read(raw record.Value, converter *mapping.Converter) (v record.Value, err error) {
	switch v = raw; {
	case raw.Kind() == record.Timestamp && !c.Zoned:
		v, err = converter.Place(raw)
	case raw.Kind() == record.Float && c.bits == 32:
		v = shortFloat(float32(raw.Float()))
	case raw.IsNull() || c.Kind == record.Any || raw.Kind() == c.Kind && c.Kind != record.Timestamp:
	case c.inUTC:
		v, err = converter.Convert(record.TextValue(raw.Text()+"Z"), c.Kind)
	case c.Kind == record.Bytes:
		v = record.BytesValue([]byte(raw.String()))
	case c.Kind == record.Text && raw.Kind() == record.Bytes:
		v = record.TextBytes(raw.Bytes())
	case c.Kind == record.Text:
		v = record.TextValue(raw.String())
	default:
		v, err = converter.Convert(raw, c.Kind)
	}
	switch {
	case err != nil:
		return raw, fmt.Errorf("column %s (%s): %w", c.Name, c.Type, err)
	case v.Kind() == record.Text && !utf8.ValidString(v.Text()):
		return raw, fmt.Errorf("column %s holds text that is not UTF-8", c.Name)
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
func (c *Column) convert(v record.Value, converter *mapping.Converter) (record.Value, error) {
	nested := v.Kind() == record.Object || v.Kind() == record.List
	switch {
	case c.array && v.Kind() == record.List:
		return record.TextBytes(appendArray(nil, v)), nil
	case c.Kind == record.Text && v.Kind() != record.Bytes, c.Kind == record.Any && nested:
		return record.TextValue(v.String()), nil
	case c.Kind == record.Bytes && v.Kind() == record.Text:
		return record.BytesValue(v.Bytes()), nil
	case c.Kind == record.Text || c.Kind == record.Bytes:
		return v, c.refusal(v, errKind)
	case c.Kind == record.Any, v.Kind() == record.Float && c.Kind == record.Float && (c.bits != 32 || math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0)):
		return v, nil
	}
	kind := c.Kind
	if kind == record.Float {
		kind = record.Decimal // Only its digits tell whether a float can hold it.
	}
	converted, err := converter.Convert(v, kind)
	if err != nil && c.truth {
		if truth, err := converter.Convert(v, record.Bool); err == nil {
			return record.IntValue(truth.Int()), nil
		}
	}
	switch {
	case err != nil && v.Kind() == record.Text:
		return v, fmt.Errorf("column %s (%s): %w. Another spelling needs an entry under source.types", c.Name, c.Type, err)
	case err != nil:
		return v, fmt.Errorf("column %s (%s): %w", c.Name, c.Type, err)
	case c.Kind != record.Float || converted.IsNull():
		return converted, nil
	}
	if f, exact := asFloat(converted, cmp.Or(c.bits, 64)); exact {
		return f, nil
	}
	return v, c.refusal(v, errRounded)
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
		// SQLite sorts timestamps as text, and no layout has the odd seconds of a local mean time.
		if _, offset := t.Zone(); d.Loose || offset%60 != 0 {
			t = t.UTC()
		}
		return record.TextValue(t.Format(layout))
	}
	return record.TextValue(v.String())
}
