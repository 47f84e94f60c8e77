package mapping

import (
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"tranche/internal/record"
)

// conversionTo returns the op that converts a value exactly, or fails. Blank text becomes null.
// The op's second argument is the spelling: marks for a number, a layout for a date or timestamp.
func conversionTo(kind record.Kind) op {
	switch kind {
	case record.Int:
		return toInt
	case record.Decimal:
		return toDecimal
	case record.Float:
		return toFloat
	case record.Bool:
		return toBool
	case record.Date:
		return toDate
	case record.Timestamp:
		return toTimestamp
	}
	return toText
}

// trimmed returns a scalar without the spaces around it: null if that leaves nothing.
func trimmed(v value) value {
	if v = v.Scalar(); v.Kind() != record.Text {
		return v
	}
	if text := strings.TrimSpace(v.Text()); text != "" {
		return record.TextValue(text)
	}
	return null
}

func toText(f *frame, v, _ value) value {
	switch v = v.Scalar(); v.Kind() {
	case record.Text, record.Null:
		return v
	case record.Bytes:
		if !utf8.Valid(v.Bytes()) {
			return f.fail("the bytes %s are not UTF-8 text", show(v))
		}
		return record.TextBytes(v.Bytes())
	case record.List, record.Object:
		return f.fail("the %s %s is not text: pick a part of it, or use join or toJSON", v.Kind(), show(v))
	case record.Timestamp:
		v = toTimestamp(f, v, null)
	}
	return f.keep(v.AppendText(f.scratch[:0]))
}

func toInt(f *frame, v, marks value) value {
	if v.Kind() == record.Text {
		if n, ok := digitsOf(v.Text()); ok {
			return record.IntValue(n)
		}
	}
	return f.toNumber(record.Int, v, marks.Text())
}

func toDecimal(f *frame, v, marks value) value {
	if v.Kind() == record.Text && pointIsDecimal(marks.Text()) {
		if n, ok := record.ParseDecimal(v.Text()); ok {
			return n
		}
	}
	return f.toNumber(record.Decimal, v, marks.Text())
}

func toFloat(f *frame, v, marks value) value { return f.toNumber(record.Float, v, marks.Text()) }

func (f *frame) toNumber(kind record.Kind, v value, marks string) value {
	if v.Kind() == kind {
		return v
	}
	var n value
	var ok bool
	switch v = trimmed(v); v.Kind() {
	case record.Null:
		return v
	case record.Text:
		n, ok = f.readNumber(kind, v.Text(), marks)
	case record.Bool:
		n, ok = exactly(kind, record.IntValue(v.Int()))
	case record.Int, record.Decimal:
		n, ok = exactly(kind, v)
	case record.Float:
		// The shortest digits that give a float back are the number that was meant, unless it is whole.
		places := -1
		if v.Float() == math.Trunc(v.Float()) && math.Abs(v.Float()) <= 1<<63 {
			places = 0
		}
		f.scratch = strconv.AppendFloat(f.scratch[:0], v.Float(), 'f', places, 64)
		n, ok = plainNumber(kind, record.TextBytes(f.scratch).Text())
	}
	if ok {
		return n
	}
	return f.fail("%s is not %s%s", show(v), withArticle(kind), f.numberHint(kind, v))
}

// exactly converts an int or a decimal. Only a float is allowed to round.
func exactly(kind record.Kind, v value) (value, bool) {
	n, scale, fits := v.Scaled()
	switch {
	case kind == record.Float:
		x := floatOf(v)
		return record.FloatValue(x), finite(x)
	case kind == record.Decimal && fits:
		return record.DecimalValue(n, scale), true
	case kind == record.Decimal:
		return v, true
	case fits && int(scale) < len(record.Tens):
		return record.IntValue(n / record.Tens[scale]), n%record.Tens[scale] == 0
	}
	n, err := v.Big().Int64()
	return record.IntValue(n), err == nil
}

func withArticle(kind record.Kind) string {
	if kind == record.Int || kind == record.Object {
		return "an " + kind.String()
	}
	return "a " + kind.String()
}

// truths holds false and true in turn, also as spreadsheets in other languages write them.
var truths = [...]string{"false", "true", "0", "1", "no", "yes", "n", "y", "f", "t", "off", "on",
	"falsch", "wahr", "nein", "ja", "faux", "vrai", "non", "oui", "falso", "verdadero"}

func toBool(f *frame, v, _ value) value {
	switch v = trimmed(v); {
	case v.IsNull() || v.Kind() == record.Bool:
		return v
	case v.Kind() == record.Text:
		for i, word := range &truths {
			if len(word) == len(v.Text()) && strings.EqualFold(word, v.Text()) {
				return record.BoolValue(i%2 == 1)
			}
		}
	case isNumber(v.Kind()) && (sign(v) == 0 || compareNumbers(v, record.IntValue(1)) == 0):
		return record.BoolValue(sign(v) != 0)
	}
	return f.fail("%s is not a bool: true, false, yes, no, 1 or 0", show(v))
}

// toDate refuses to drop a time of day: the function date does that.
func toDate(f *frame, v, layout value) value {
	if v.Kind() == record.Text && len(v.Text()) == len("2006-01-02") {
		if days, ok := isoDate(v.Text()); ok {
			return record.DateValue(days)
		}
	}
	m, ok := f.momentOf(record.Date, v, layout.Text(), readMoment)
	switch {
	case !ok:
		return null
	case m.second != 0 || m.nanos != 0:
		return f.fail("%s is not a date, as it has a time of day: declare a timestamp, and map it with date(...)", show(v))
	}
	return record.DateValue(m.days)
}

func toTimestamp(f *frame, v, layout value) value {
	switch v.Kind() {
	case record.Text:
		if local, ok := isoTimestamp(v.Text()); ok && f.clock.isUTC {
			return record.InstantValue(local, 0, nil)
		}
	case record.Timestamp:
		seconds, nanos, _ := v.Instant()
		return record.InstantValue(seconds, nanos, f.clock.zone)
	}
	if m, ok := f.momentOf(record.Timestamp, v, layout.Text(), readMoment); ok {
		return f.timestampOf(m, v, f.clock)
	}
	return null
}

// momentOf reads a date or timestamp. It reports false for null, and on failure.
func (f *frame) momentOf(kind record.Kind, v value, layout string, read func(text, layout string) (moment, bool)) (moment, bool) {
	switch v = trimmed(v); v.Kind() {
	case record.Null:
		return moment{}, false
	case record.Date, record.Timestamp:
		return f.wallClock(v), true
	case record.Int, record.Decimal:
		v = toText(f, v, null)
	}
	if v.Kind() == record.Text {
		if m, ok := read(v.Text(), layout); ok {
			return m, true
		}
	}
	if layout != "" {
		f.fail("%s is not a %s in the layout %s", show(v), kind, layout)
	} else {
		f.fail(`%s is not a %s such as 2026-12-31: for another spelling, give its layout, as in "%[2]s %%d/%%m/%%Y"`, show(v), kind)
	}
	return moment{}, false
}

// timestampOf places a moment that was read from v in time. One that names no zone is in that of the clock.
func (f *frame) timestampOf(m moment, v value, in *clock) value {
	seconds := m.local() - int64(m.offset)
	if !m.zoned {
		var exists bool
		if seconds, exists = in.instant(m.local()); !exists && m.timed {
			return f.fail("%s does not exist in %s, where the clocks skip that time: check the job's timezone", show(v), in.zone)
		}
	}
	return record.InstantValue(seconds, m.nanos, f.clock.zone)
}
