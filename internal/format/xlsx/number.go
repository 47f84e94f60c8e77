package xlsx

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"tranche/internal/record"
)

// sheetDigits is how many digits of a number a spreadsheet keeps. It stores noise after them.
const sheetDigits = 15

// The serial numbers of 1970-01-01, 1900-03-01 and 10000-01-01. Before the second,
// spreadsheets disagree by a day, as Excel counts a 29 February 1900.
const (
	unixSerial   = 25569
	march1900    = 61
	serialsEnd   = 2958466
	shiftFor1904 = 1462
	millisPerDay = record.SecondsPerDay * 1000
)

// style is what a cell's format says about the meaning of its number.
type style struct {
	date, time, elapsed bool
	scale               int32 // the decimals that are always shown
	width               int   // of a code such as 00420
}

var builtInFormats = map[int]string{
	2: "0.00", 4: "0.00", 7: "0.00", 8: "0.00", 39: "0.00", 40: "0.00", 43: "0.00", 44: "0.00",
	14: "d", 15: "d", 16: "d", 17: "d", 18: "h", 19: "h", 20: "h", 21: "h", 22: "d h", 45: "s", 46: "[h]", 47: "s",
	// East Asian and Thai
	27: "d", 28: "d", 29: "d", 30: "d", 31: "d", 32: "h", 33: "h", 34: "h", 35: "h", 36: "d",
	50: "d", 51: "d", 52: "d", 53: "d", 54: "d", 55: "d", 56: "d", 57: "d", 58: "d",
	71: "d", 72: "d", 73: "d", 74: "d", 75: "h", 76: "h", 77: "d h", 78: "s", 79: "[h]", 80: "s", 81: "d",
}

var (
	literals    = regexp.MustCompile(`"[^"]*"|[\\_*].|general`)
	elapsedTime = regexp.MustCompile(`\[(h+|m+|s+)\]`)
	brackets    = regexp.MustCompile(`\[[^\]]*\]`)
)

func parseStyle(code string) (s style) {
	padded := len(code) > 1 && strings.Trim(code, "0") == ""
	code = literals.ReplaceAllString(strings.ToLower(code), "")
	s.elapsed = elapsedTime.MatchString(code)
	code, _, _ = strings.Cut(brackets.ReplaceAllString(code, ""), ";")
	s.time = s.elapsed || strings.ContainsAny(code, "hs")
	s.date = strings.ContainsAny(code, "dy") || strings.Contains(code, "m") && !s.time
	if _, decimals, _ := strings.Cut(code, "."); !strings.ContainsAny(code, "%e") {
		s.scale = int32(len(decimals) - len(strings.TrimLeft(decimals, "0")))
	}
	if padded {
		s.width = len(code)
	}
	return s
}

func (b *Book) readStyles(part string) error {
	type numberFormat struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	}
	var styles struct {
		Formats []numberFormat `xml:"numFmts>numFmt"`
		Cells   []numberFormat `xml:"cellXfs>xf"`
	}
	if err := b.decode(part, &styles); err != nil {
		return err
	}
	byID := map[int]style{}
	for _, f := range styles.Formats {
		byID[f.ID] = parseStyle(f.Code)
	}
	for _, cell := range styles.Cells {
		if _, known := byID[cell.ID]; !known {
			byID[cell.ID] = parseStyle(builtInFormats[cell.ID])
		}
		b.styles = append(b.styles, byID[cell.ID])
	}
	return nil
}

// number returns what a cell's stored number means in its style. What is no number stays text.
func (b *Book) number(text, styleIndex string) record.Value {
	var s style
	if styleIndex == "" {
		styleIndex = "0"
	}
	if i, err := strconv.Atoi(styleIndex); err == nil && i >= 0 && i < len(b.styles) {
		s = b.styles[i]
	}
	if s.date || s.time {
		if serial, err := strconv.ParseFloat(text, 64); err == nil && serial >= 0 && serial < serialsEnd {
			return b.moment(serial, s)
		}
	}
	v, ok := record.ParseDecimal(text)
	if ok && len(text) > sheetDigits && strings.ContainsAny(text, ".eE") {
		f, _ := strconv.ParseFloat(text, 64)
		v, ok = record.ParseDecimal(strconv.FormatFloat(f, 'g', sheetDigits, 64))
	}
	if !ok {
		return record.TextValue(text)
	}
	n, scale, small := v.Scaled()
	for ; small && scale > s.scale && n%10 == 0; scale-- {
		n /= 10
	}
	for ; small && scale < s.scale && max(n, -n) < math.MaxInt64/10; scale++ {
		n *= 10
	}
	switch {
	case !small:
		return v
	case scale > 0:
		return record.DecimalValue(n, scale)
	case s.width > 0 && n >= 0:
		return record.TextValue(fmt.Sprintf("%0*d", s.width, n))
	}
	return record.IntValue(n)
}

// moment reads a number of days. A time without a date, or a length of time, becomes text.
func (b *Book) moment(serial float64, s style) record.Value {
	millis := int64(math.Round(serial * millisPerDay))
	days, ofDay := millis/millisPerDay, time.Duration(millis%millisPerDay)*time.Millisecond
	if s.elapsed || !s.date && days == 0 {
		return record.TextValue(fmt.Sprintf("%02d", millis/3_600_000) + time.Time{}.Add(ofDay).Format(":04:05.999"))
	}
	if b.from1904 {
		days += shiftFor1904
	} else if days < march1900-1 {
		days++
	}
	if !s.time && ofDay == 0 {
		return record.DateValue(days - unixSerial)
	}
	return record.TimeValue(time.Unix((days-unixSerial)*record.SecondsPerDay, 0).UTC().Add(ofDay))
}

// isoDate reads a date as strict workbooks store it.
func isoDate(text string) record.Value {
	if date, ok := record.Parse(record.Date, text); ok {
		return date
	}
	if t, err := time.Parse("2006-01-02T15:04:05", strings.TrimSuffix(text, "Z")); err == nil {
		return record.TimeValue(t)
	}
	return record.TextValue(text)
}
