package mapping

import (
	"slices"
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"

	"tranche/internal/job"
	"tranche/internal/record"
)

// momentConversion compiles date(...) and timestamp(...): a value, and optionally its layout and its zone.
func (c *compiler) momentConversion(kind record.Kind, args []operand) operand {
	v := args[0]
	if v.kind > record.Decimal && !isMoment(v.kind) && v.kind != record.Any {
		return c.mismatch(kind.String(), record.Text, v)
	}
	switch {
	case len(args) > 1:
		if layout := c.fixedText("the layout", args[1]); layout != "" {
			c.checkLayout(layout)
		}
		return c.parseMoment(kind, v, args[1:]...)
	case kind == record.Date && v.kind == record.Timestamp:
		return c.strict("day of", kind, dayOf, v)
	case kind == record.Date && v.kind != record.Date:
		return c.parseMoment(kind, v, c.text(""))
	}
	return c.convert(v, kind)
}

// parseMoment reads v in a layout and optionally a zone. A date drops the time of day.
func (c *compiler) parseMoment(kind record.Kind, v operand, layoutAndZone ...operand) operand {
	zone, read := c.frame.clock.zone, readLayout
	if len(layoutAndZone) > 1 {
		zone = c.zone(layoutAndZone[1])
	}
	if c.valueOf(layoutAndZone[0]).Text() == "" {
		read = readMoment
	}
	return c.strict("parse "+kind.String(), kind, func(f *frame, v, layout value) value {
		m, ok := f.momentOf(kind, v, layout.Text(), read)
		switch {
		case !ok:
			return null
		case kind == record.Timestamp:
			return f.timestampOf(m, v, f.clockOf(zone))
		case m.timed && (m.zoned || zone != f.clock.zone):
			return dayOf(f, f.timestampOf(m, v, f.clockOf(zone)), null)
		}
		return record.DateValue(m.days)
	}, append([]operand{v}, layoutAndZone...)...)
}

func dayOf(f *frame, v, _ value) value {
	if seconds, _, zone := v.Instant(); zone == nil {
		return record.DateValue(floorDivide(seconds, record.SecondsPerDay))
	}
	return record.DateValue(f.wallClock(v).days)
}

func (c *compiler) zone(o operand) *time.Location {
	name := c.fixedText("the zone", o)
	zone, ok := job.FindZone(name)
	if !ok {
		c.failf("unknown zone %q: use a name such as UTC or Europe/Berlin", name)
		return time.UTC
	}
	return zone
}

func (c *compiler) inZone(args []operand) operand {
	zone := c.zone(args[1])
	return c.strict("inZone", record.Timestamp, func(_ *frame, v, _ value) value {
		seconds, nanos, _ := v.Instant()
		return record.InstantValue(seconds, nanos, zone)
	}, c.convert(args[0], record.Timestamp), args[1])
}

func (c *compiler) formatMoment(args []operand) operand {
	letters := directivesOf(c.fixedText("the layout", args[1]))
	if letters == "" || strings.Trim(letters, layoutDirectives+"CGgVUWuwcxXrvnt_^0") != "" {
		return c.failf("cannot write the layout %s: 31.12.2026 23:59 is %%d.%%m.%%Y %%H:%%M", show(c.valueOf(args[1])))
	}
	return c.strict("format", record.Text, func(f *frame, v, layout value) value {
		t := v.Time()
		if seconds, _, zone := v.Instant(); zone != nil {
			t = t.In(f.clockOf(zone).periodAt(seconds).fixed)
		}
		return f.keep(timefmt.AppendFormat(f.scratch[:0], t, layout.Text()))
	}, args...)
}

// datePart makes a function of a date's year, month and day.
func datePart(pick func(year, month, day int) int) op {
	return func(f *frame, v, _ value) value {
		return record.IntValue(int64(pick(record.DateOf(f.wallClock(v).days))))
	}
}

func timePart(seconds, per int32) op {
	return func(f *frame, v, _ value) value { return record.IntValue(int64(f.wallClock(v).second / seconds % per)) }
}

// sinceMonday counts from 0. 1970-01-01 was a Thursday.
func sinceMonday(days int64) int64 { return days + 3 - 7*floorDivide(days+3, 7) }

func weekday(f *frame, v, _ value) value {
	return record.IntValue(sinceMonday(f.wallClock(v).days) + 1)
}

func isoWeek(f *frame, v, _ value) value {
	_, week := record.DateValue(f.wallClock(v).days).Time().ISOWeek()
	return record.IntValue(int64(week))
}

func unix(f *frame, v, _ value) value {
	seconds, _, _ := toTimestamp(f, v, null).Instant()
	return record.IntValue(seconds)
}

func fromUnix(f *frame, v, _ value) value {
	v = toDecimal(f, v, null)
	seconds := f.round(v, 0, downward)
	nanos, _, _ := f.round(subtractDecimals(f, v, seconds), 9, downward).Scaled()
	n, _, fits := seconds.Scaled()
	if !fits || !inCalendar(n/record.SecondsPerDay) {
		return f.fail("%s seconds lie outside the years 1 to 9999: divide milliseconds by 1000", show(v))
	}
	return record.InstantValue(n, int32(nanos), f.clock.zone)
}

func inCalendar(days int64) bool { return days >= -719162 && days <= 2932896 }

// unit is a length of time: months and days follow the wall clock, and seconds do not.
type unit struct {
	name                  string
	months, days, seconds int64
}

var units = []unit{{"year", 12, 0, 0}, {"quarter", 3, 0, 0}, {"month", 1, 0, 0}, {"week", 0, 7, 0}, {"day", 0, 1, 0},
	{"hour", 0, 0, 3600}, {"minute", 0, 0, 60}, {"second", 0, 0, 1}}

func (c *compiler) unit(o operand) unit {
	name := c.fixedText("the unit", o)
	i := slices.IndexFunc(units, func(u unit) bool { return u.name == strings.TrimSuffix(strings.ToLower(name), "s") })
	if i < 0 {
		c.failf("unknown unit %q: use years, quarters, months, weeks, days, hours, minutes or seconds", name)
	}
	return units[max(i, 0)]
}

// inUnit makes a date a timestamp if the unit is less than a day.
func (c *compiler) inUnit(o operand, u unit) operand {
	if u.seconds > 0 {
		return c.convert(o, record.Timestamp)
	}
	return o
}

func (c *compiler) addUnits(args []operand) operand {
	u := c.unit(args[2])
	v := c.inUnit(args[0], u)
	return c.strict("add "+u.name, v.kind, u.add, v, args[1])
}

// add keeps the day of the month, or takes the month's last.
func (u unit) add(f *frame, v, count value) value {
	m, n := f.wallClock(v), count.Int()
	switch {
	case magnitude(n) > 1e12 || u.months > 0 && magnitude(n) > 1e6:
	case u.seconds > 0:
		if seconds, nanos, zone := v.Instant(); inCalendar(floorDivide(m.local()+n*u.seconds, record.SecondsPerDay)) {
			return record.InstantValue(seconds+n*u.seconds, nanos, zone)
		}
	case n == 0:
		return v
	default:
		if m.days = addMonths(m.days, n*u.months) + n*u.days; inCalendar(m.days) {
			return f.like(v, m)
		}
	}
	return f.fail("%s plus %d %ss lies outside the years 1 to 9999", show(v), n, u.name)
}

func addMonths(days, months int64) int64 {
	if months == 0 {
		return days
	}
	year, month, day := record.DateOf(days)
	months += int64(year*12 + month - 1)
	year = int(floorDivide(months, 12))
	month = int(months) - year*12 + 1
	return record.DaysOf(year, month, min(day, daysIn(year, month)))
}

// like returns a wall clock time as a value of the kind and zone of v.
func (f *frame) like(v value, m moment) value {
	if v.Kind() == record.Date {
		return record.DateValue(m.days)
	}
	_, _, zone := v.Instant()
	seconds, _ := f.clockOf(zone).instant(m.local())
	return record.InstantValue(seconds, m.nanos, zone)
}

func (c *compiler) startOf(args []operand) operand {
	u := c.unit(args[1])
	v := c.inUnit(args[0], u)
	return c.strict("startOf "+u.name, v.kind, func(f *frame, v, _ value) value {
		m := f.wallClock(v)
		switch {
		case u.seconds > 0:
			seconds, _, zone := v.Instant()
			return record.InstantValue(seconds-int64(m.second)%u.seconds, 0, zone)
		case u.months > 0:
			year, month, _ := record.DateOf(m.days)
			m.days = record.DaysOf(year, month-(month-1)%int(u.months), 1)
		case u.days > 1:
			m.days -= sinceMonday(m.days)
		}
		return f.like(v, moment{days: m.days})
	}, v)
}

func (c *compiler) between(args []operand) operand {
	u, kind := c.unit(args[2]), max(args[0].kind, args[1].kind)
	return c.strict("between "+u.name, record.Int, u.between, c.inUnit(c.convert(args[0], kind), u), c.inUnit(c.convert(args[1], kind), u))
}

// between counts the whole units that can be added to from without passing to.
func (u unit) between(f *frame, from, to value) value {
	a, b := f.wallClock(from), f.wallClock(to)
	var n int64
	switch {
	case u.seconds > 0:
		n = (b.local() - int64(b.offset) - a.local() + int64(a.offset)) / u.seconds
	case u.days > 0:
		n = (b.days - a.days) / u.days
	default:
		aYear, aMonth, _ := record.DateOf(a.days)
		bYear, bMonth, _ := record.DateOf(b.days)
		n = int64((bYear-aYear)*12+bMonth-aMonth) / u.months
	}
	if direction := compare(to, from); n != 0 && compare(u.add(f, from, record.IntValue(n)), to) == direction {
		n -= int64(direction)
	}
	return record.IntValue(n)
}

// momentArithmetic compiles a date plus or minus days, and the days between two dates.
func (c *compiler) momentArithmetic(operator string, a, b operand) operand {
	days := c.text("days")
	switch {
	case a.kind == record.Timestamp || b.kind == record.Timestamp || operator != "+" && operator != "-":
	case operator == "+" && b.kind == record.Date:
		a, b = b, a
		fallthrough
	case operator == "+":
		return c.addUnits([]operand{a, c.need("+ with a date", record.Int, b), days})
	case isNumber(b.kind):
		return c.addUnits([]operand{a, c.unary("-", c.need("-", record.Int, b)), days})
	default:
		return c.between([]operand{c.need("- with a date", record.Date, b), c.need("- with a date", record.Date, a), days})
	}
	return c.failf(`cannot compute %s %s %s: use add(time, 2, "hours") or between(from, to, "hours")`, a.kind, operator, b.kind)
}
