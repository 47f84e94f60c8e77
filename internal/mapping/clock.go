package mapping

import (
	"math"
	"time"

	"tranche/internal/record"
)

// clock converts between instants and the wall clock of a zone. It remembers the zone's periods,
// as package time works them out anew from the zone's rules each time. It is for one goroutine.
type clock struct {
	zone    *time.Location
	isUTC   bool
	periods []period // by the 24 days that an instant falls in
}

// period is a time in which a zone keeps its offset.
type period struct {
	start, end, offset int64
	fixed              *time.Location
}

func newClock(zone *time.Location) *clock { return &clock{zone: zone, isUTC: zone == time.UTC} }

func (c *clock) periodAt(instant int64) *period {
	const size = 1024
	if c.periods == nil {
		c.periods = make([]period, 2*size)
	}
	// Two places, for the two sides of a change of the clocks.
	pair := c.periods[2*(instant>>21&(size-1)):][:2]
	for i := range pair {
		if p := &pair[i]; p.start <= instant && instant < p.end {
			return p
		}
	}
	t := time.Unix(instant, 0).In(c.zone)
	name, offset := t.Zone()
	p := period{math.MinInt64, math.MaxInt64, int64(offset), time.FixedZone(name, offset)}
	start, end := t.ZoneBounds()
	if !start.IsZero() {
		p.start = start.Unix()
	}
	if !end.IsZero() {
		p.end = end.Unix()
	}
	pair[0], pair[1] = p, pair[0]
	return &pair[0]
}

// instant returns when the wall clock shows a time: the first time, if the clocks go back over it.
// If they skip it, the result is as much after the change as the time is after the start of the gap.
func (c *clock) instant(local int64) (instant int64, exists bool) {
	if c.isUTC {
		return local, true
	}
	before := *c.periodAt(local - record.SecondsPerDay)
	if instant = local - before.offset; instant < before.end || c.periodAt(instant).offset == before.offset {
		return instant, true
	}
	after := c.periodAt(local + record.SecondsPerDay).offset
	if c.periodAt(local-after).offset == after {
		return local - after, true
	}
	return instant, false
}

// clockOf returns the clock of a zone, in which nil is UTC.
func (f *frame) clockOf(zone *time.Location) *clock {
	if zone == nil {
		zone = time.UTC
	}
	if zone == f.clock.zone {
		return f.clock
	}
	for _, c := range f.otherClocks {
		if c.zone == zone {
			return c
		}
	}
	const most = 8 // A source may give every value a zone of its own.
	f.otherClocks = append(f.otherClocks[max(len(f.otherClocks)-most, 0):], newClock(zone))
	return f.otherClocks[len(f.otherClocks)-1]
}

// wallClock returns a date, or a timestamp as its zone shows it.
func (f *frame) wallClock(v value) moment {
	if v.Kind() == record.Date {
		return moment{days: v.Days()}
	}
	seconds, nanos, zone := v.Instant()
	m := moment{nanos: nanos, timed: true, zoned: true}
	if zone != nil {
		m.offset = int32(f.clockOf(zone).periodAt(seconds).offset)
	}
	local := seconds + int64(m.offset)
	m.days = floorDivide(local, record.SecondsPerDay)
	m.second = int32(local - m.days*record.SecondsPerDay)
	return m
}

func floorDivide(a, b int64) int64 {
	if a < 0 {
		a -= b - 1
	}
	return a / b
}

func validDate(year, month, day int) bool {
	return year >= 1 && uint(month-1) < 12 && day >= 1 && (day <= 28 || day <= daysIn(year, month))
}

func daysIn(year, month int) int {
	switch {
	case month != 2:
		return 30 + (month+month>>3)&1
	case year%4 == 0 && (year%100 != 0 || year%400 == 0):
		return 29
	}
	return 28
}

// digitPairs matches the first eight bytes of s against a pattern of zeros and marks. Byte i of
// the result is the number that the digits at i and i+1 spell.
func digitPairs(s string, pattern, marks uint64) (pairs uint64, ok bool) {
	digits := uint64(record.WordAt(s, 0)) ^ pattern
	return digits*10 + digits>>8, (digits+0x7676767676767676|digits)&0x8080808080808080|digits&marks == 0
}

// isoDate reads the 2006-01-02 that s starts with.
func isoDate(s string) (days int64, ok bool) {
	if len(s) < len("2006-01-02") {
		return 0, false
	}
	pairs, ok := digitPairs(s, 0x2D30302D30303030, 0xFF0000FF00000000) // 0000-00-
	year, month := int(pairs&0xFF)*100+int(pairs>>16&0xFF), int(pairs>>40&0xFF)
	tensOfDay, unitsOfDay := s[8]-'0', s[9]-'0'
	day := int(tensOfDay)*10 + int(unitsOfDay)
	if !ok || unitsOfDay > 9 || !validDate(year, month, day) {
		return 0, false
	}
	return record.DaysOf(year, month, day), true
}

// isoTimestamp reads exactly 2006-01-02 15:04:05, with a space or a T, as seconds on the wall clock.
func isoTimestamp(s string) (local int64, ok bool) {
	if len(s) != len(time.DateTime) || s[10] != ' ' && s[10] != 'T' {
		return 0, false
	}
	days, dated := isoDate(s)
	pairs, timed := digitPairs(s[11:], 0x30303A30303A3030, 0x0000FF0000FF0000) // 00:00:00
	hour, minute, second := int64(pairs&0xFF), int64(pairs>>24&0xFF), int64(pairs>>48&0xFF)
	return days*record.SecondsPerDay + hour*3600 + minute*60 + second, dated && timed && hour < 24 && minute < 60 && second < 60
}
