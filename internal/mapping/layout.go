package mapping

import (
	"strings"
	"time"
	"unicode"

	"tranche/internal/record"
)

// moment is a date and a time of day as they are written.
type moment struct {
	days         int64
	second       int32 // of the day
	nanos        int32
	offset       int32 // seconds east of UTC, if zoned
	timed, zoned bool
}

func (m moment) local() int64 { return m.days*record.SecondsPerDay + int64(m.second) }

// evidentLayouts have only one reading, so they need no setting.
var evidentLayouts = [...]string{"%Y-%m-%d", "%d.%m.%Y", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d-%b-%Y", "%d %b %Y", "%b %d, %Y",
	"%b %d %Y", "%d/%b/%Y", "%d. %b %Y", "%d. %m. %Y", "%d%b%Y", "%Y-%b-%d", "%b-%d-%Y", "%a, %d %b %Y", "%a, %b %d, %Y", "%a %d %b %Y", "%Y%m%d%H%M%S", "%Y%m%dT%H%M%S%z", "%Y%m%dT%H%M%S"}

// readMoment reads text in the layout that its file was found to have, if any, or else in an evident one.
func readMoment(text, layout string) (moment, bool) {
	if layout != "" {
		if m, ok := readLayout(text, layout); ok {
			return m, true
		}
	}
	if days, ok := isoDate(text); ok {
		r := reader{rest: text[len("2006-01-02"):], ok: true}
		r.clock()
		return r.finish(days)
	}
	for _, evident := range &evidentLayouts {
		if m, ok := readLayout(text, evident); ok {
			return m, true
		}
	}
	return moment{}, false
}

// reader takes a date apart. It is stricter than the libraries, which read 30 February as 2 March.
type reader struct {
	rest                                   string
	ok                                     bool
	year, month, day, hour, minute, second int
	dayOfYear, meridiem                    int // 0 if not given; 1 is AM and 2 is PM
	moment
}

const layoutDirectives = "YymdejbBhaAHIklMSfpPzZsFTRD%"

// readLayout reads text in a strftime layout. After a layout without a time of day, one may follow.
func readLayout(text, layout string) (moment, bool) {
	r := reader{rest: text, ok: true, day: 1}
	if r.follow(layout); !r.timed {
		r.clock()
	}
	if r.dayOfYear > 0 {
		days := record.DaysOf(r.year, 1, 1) + int64(r.dayOfYear-1)
		r.ok = r.ok && days < record.DaysOf(r.year+1, 1, 1)
		return r.finish(days)
	}
	if !r.ok || !validDate(r.year, r.month, r.day) {
		return moment{}, false
	}
	return r.finish(record.DaysOf(r.year, r.month, r.day))
}

func (r *reader) finish(days int64) (moment, bool) {
	if r.meridiem > 0 {
		r.ok = r.ok && r.hour <= 12
		r.hour = r.hour%12 + 12*(r.meridiem-1)
	}
	r.days, r.moment.second = days, int32(r.hour*3600+r.minute*60+r.second)
	return r.moment, r.ok && r.rest == "" && r.hour < 24 && r.minute < 60 && r.second < 60
}

func (r *reader) follow(layout string) {
	for i := 0; i < len(layout) && r.ok; i++ {
		switch c := layout[i]; c {
		case '%':
			for i++; layout[i] == '-' || layout[i] == ':'; i++ {
			}
			// Between numbers that touch, only their width tells where one ends.
			least := 1
			if touches(layout, i+1) || touches(layout, i-3) {
				least = 2
			}
			r.directive(layout[i], least, layout[i+1:])
		case ' ':
			r.ok = r.spaces()
		default:
			r.ok = r.accept(c)
		}
	}
}

func touches(layout string, at int) bool {
	return at >= 0 && at+1 < len(layout) && layout[at] == '%' && strings.IndexByte("YymdHIMS", layout[at+1]) >= 0
}

func (r *reader) directive(c byte, least int, next string) {
	switch c {
	case 'Y':
		r.year = r.number(4, 4)
	case 'y':
		r.year = 1969 + (r.number(2, 2)+31)%100
	case 'm':
		r.month = r.number(least, 2)
	case 'd', 'e':
		r.day = r.number(least, 2)
	case 'j':
		r.dayOfYear = r.number(1, 3)
	case 'b', 'B', 'h':
		r.month = r.name(12, func(i int) string { return time.Month(i).String() })
	case 'a', 'A':
		r.name(7, func(i int) string { return time.Weekday(i % 7).String() })
	case 'H', 'I', 'k', 'l':
		r.hour, r.timed = r.number(least, 2), true
	case 'M':
		r.minute = r.number(2, 2)
	case 'S':
		if r.second = r.number(2, 2); !strings.Contains(next, "%f") && r.accept('.') {
			r.fraction()
		}
	case 'f':
		r.fraction()
	case 'p', 'P':
		r.ok = r.halfOfDay()
	case 'z', 'Z':
		r.zone()
	case 's':
		r.unix()
	case 'F':
		r.follow("%Y-%m-%d")
	case 'D':
		r.follow("%m/%d/%y")
	case 'T':
		r.follow("%H:%M")
		r.ok = r.ok && r.accept(':')
		r.directive('S', 2, next)
	case 'R':
		r.follow("%H:%M")
	default:
		r.ok = r.accept(c)
	}
}

// clock reads whatever follows a date: a time of day with or without seconds, AM or PM, and a zone.
func (r *reader) clock() {
	if r.rest == "" || !r.ok {
		return
	}
	if comma, spaced := r.accept(','), r.spaces(); comma || spaced || r.word("T") {
		r.hour, r.timed = r.number(1, 2), true
		r.ok = r.ok && r.accept(':')
		if r.minute = r.number(2, 2); r.accept(':') {
			if r.second = r.number(2, 2); r.accept('.') || r.accept(',') {
				r.fraction()
			}
		}
		if r.spaces(); r.rest != "" && r.halfOfDay() {
			r.spaces()
		}
	}
	if r.rest != "" {
		r.zone()
	}
}

func (r *reader) accept(c byte) bool {
	if r.rest == "" || r.rest[0] != c {
		return false
	}
	r.rest = r.rest[1:]
	return true
}

func (r *reader) word(w string) bool {
	if len(r.rest) < len(w) || r.rest[0]|0x20 != w[0]|0x20 || !strings.EqualFold(r.rest[:len(w)], w) {
		return false
	}
	r.rest = r.rest[len(w):]
	return true
}

func (r *reader) spaces() bool {
	if r.rest == "" || r.rest[0] > ' ' && r.rest[0] < 0x80 {
		return false
	}
	before := len(r.rest)
	r.rest = strings.TrimLeftFunc(r.rest, unicode.IsSpace)
	return len(r.rest) < before
}

func (r *reader) number(least, most int) (n int) {
	i := 0
	for ; i < min(most, len(r.rest)) && r.rest[i]-'0' <= 9; i++ {
		n = n*10 + int(r.rest[i]-'0')
	}
	r.rest, r.ok = r.rest[i:], r.ok && i >= least
	return n
}

func (r *reader) fraction() {
	before := len(r.rest)
	n := r.number(1, 9)
	r.nanos = int32(n) * int32(record.Tens[9-(before-len(r.rest))])
}

// name reads an English name, whole or short, and returns its number from 1.
func (r *reader) name(count int, nameOf func(int) string) int {
	for i := 1; i <= count; i++ {
		if name := nameOf(i); r.word(name) {
			return i
		} else if name == "September" && r.word("Sept") || r.word(name[:3]) {
			if strings.HasPrefix(r.rest, ". ") {
				r.accept('.')
			}
			return i
		}
	}
	r.ok = false
	return 0
}

func (r *reader) halfOfDay() bool {
	if r.word("AM") || r.word("A.M.") {
		r.meridiem = 1
	} else if r.word("PM") || r.word("P.M.") {
		r.meridiem = 2
	}
	return r.meridiem > 0
}

// zone reads Z, UTC, GMT or an offset. Abbreviations such as CST name several zones.
func (r *reader) zone() {
	r.zoned = true
	if named := r.word("Z") || r.word("UTC") || r.word("GMT"); named && (r.rest == "" || r.rest[0] != '+' && r.rest[0] != '-') {
		return
	}
	east := r.accept('+')
	r.ok = r.ok && (east || r.accept('-'))
	hours, minutes := r.number(2, 2), 0
	if r.accept(':') || r.rest != "" && r.rest[0]-'0' <= 9 {
		minutes = r.number(2, 2)
	}
	r.offset, r.ok = int32(hours*3600+minutes*60), r.ok && hours <= 18 && minutes < 60
	if !east {
		r.offset = -r.offset
	}
}

func (r *reader) unix() {
	negative := r.accept('-')
	seconds := int64(r.number(1, 11))
	if negative {
		seconds = -seconds
	}
	t := time.Unix(seconds, 0).UTC()
	r.year, r.month, r.day = t.Year(), int(t.Month()), t.Day()
	r.hour, r.minute, r.second = t.Clock()
	r.timed, r.zoned = true, true
}

// directivesOf returns the letters of a layout's directives, with a space for one that is cut short.
func directivesOf(layout string) string {
	var letters []byte
	for {
		_, rest, found := strings.Cut(layout, "%")
		if !found {
			return string(letters)
		}
		rest = strings.TrimLeft(rest, "-:") + " "
		letters, layout = append(letters, rest[0]), rest[1:len(rest)-min(1, len(rest)-1)]
	}
}

// checkLayout refuses a layout that cannot be read, or that would leave a part of the date to chance.
func (c *compiler) checkLayout(layout string) {
	letters := directivesOf(layout)
	has := func(any string) bool { return strings.ContainsAny(letters, any) }
	switch unknown := strings.Trim(letters, layoutDirectives); {
	case unknown != "":
		c.failf("the layout %q holds %%%c, which cannot be read: use %%Y, %%m, %%d, %%H, %%M, %%S, %%f, %%z and the like", layout, unknown[0])
	case !has("sFD") && (!has("Yy") || !has("mbBhj")):
		c.failf("the layout %q needs a year and a month: 31.12.2026 23:59 is %%d.%%m.%%Y %%H:%%M", layout)
	case has("Il") && !has("pP"):
		c.failf("the layout %q has the 12-hour %%I without %%p: the 24-hour clock is %%H", layout)
	}
}
