package record

import "time"

// SecondsPerDay converts between a Date and a Timestamp in UTC.
const SecondsPerDay = 86400

// The arithmetic below counts years from March, so that a leap day ends its year, and shifts
// them by whole 400-year cycles, so that nothing is negative.
const (
	daysPerCycle = 146097
	shiftCycles  = 1 << 20
	epochDay     = 719468 + shiftCycles*daysPerCycle
)

// DaysOf returns the distance from 1970-01-01 of a valid calendar date.
func DaysOf(year, month, day int) int64 {
	y, m := uint64(year+shiftCycles*400), uint64(month)
	if m < 3 {
		y, m = y-1, m+12
	}
	return int64(y*365+y/4-y/100+y/400+(153*(m-3)+2)/5) + int64(day) - 1 - epochDay
}

// DateOf is the inverse of DaysOf.
func DateOf(days int64) (year, month, day int) {
	quarters := 4*uint64(days+epochDay) + 3
	century, rest := quarters/daysPerCycle, uint32(quarters%daysPerCycle|3)
	d := &daysOfYear[rest%1461/4]
	return int(century*100) + int(rest/1461) + int(d.nextYear) - shiftCycles*400, int(d.month), int(d.day)
}

// daysOfYear starts on the first of March.
var daysOfYear = func() (days [366]struct{ nextYear, month, day, _ uint8 }) {
	for i := range days {
		year, month, day := time.Date(3, time.March, 1+i, 0, 0, 0, 0, time.UTC).Date()
		days[i].nextYear, days[i].month, days[i].day = uint8(year-3), uint8(month), uint8(day)
	}
	return days
}()

// WallClock returns a Timestamp's date, and its second of that day, as seen in its zone.
func (v Value) WallClock() (days int64, second int) {
	local := v.num
	if v.ptr != nil {
		_, offset := v.Time().Zone()
		local += int64(offset)
	}
	days, rest := local/SecondsPerDay, local%SecondsPerDay
	if rest < 0 {
		days, rest = days-1, rest+SecondsPerDay
	}
	return days, int(rest)
}

func (v Value) appendDate(dst []byte) []byte {
	year, month, day := DateOf(v.num)
	if year < 0 || year > 9999 {
		return v.Time().AppendFormat(dst, time.DateOnly)
	}
	y, m, d := fourDigits[year], fourDigits[month], fourDigits[day]
	return append(dst, byte(y), byte(y>>8), byte(y>>16), byte(y>>24), '-', byte(m>>16), byte(m>>24), '-', byte(d>>16), byte(d>>24))
}

func (v Value) appendTimestamp(dst []byte) []byte {
	t := v.Time()
	if _, offset := t.Zone(); offset%60 != 0 {
		t = t.UTC() // RFC 3339 cannot spell the odd seconds of a local mean time.
	}
	return t.AppendFormat(dst, time.RFC3339Nano)
}
