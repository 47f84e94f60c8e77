package mapping

import (
	"slices"
	"strings"
	"testing"

	"tranche/internal/record"
)

// settled reads a column's sample and the values beyond it, which follow "...". A reject shows as !.
func settled(t *testing.T, kind string, delimiter rune, given record.Spelling, values string) string {
	t.Helper()
	cells := strings.Split(values, "|")
	sample := cells
	if i := slices.Index(cells, "..."); i >= 0 {
		sample, cells = cells[:i], slices.Concat(cells[:i], cells[i+1:])
	}
	settings, all := "types: {v: '"+kind+"'}", table("V", cells...)
	spelling, err := Settle(parseJob(t, settings).Source.Types, all.schema, table("V", sample...).batch, given, delimiter)
	if err != nil {
		return err.Error()
	}
	all.batch.Origin.Spelling = spelling
	lines := outcome(t, compile(t, settings, all).NewMapper(), all.batch, 0)
	for i, line := range lines {
		if lines[i] = strings.Trim(strings.TrimPrefix(line, `{"V":`), `"}`); strings.HasPrefix(line, "rejected") {
			lines[i] = "!"
		}
	}
	return strings.Join(lines, " ")
}

func TestNumbersAreReadInTheirFilesSpelling(t *testing.T) {
	const ambiguous = "may have a decimal point or a decimal comma: add `decimal: \".\"` or `decimal: \",\"` to the source"
	for _, c := range []struct {
		kind         string
		delimiter    rune
		given        record.Spelling
		values, want string
	}{
		{kind: "decimal", delimiter: ',', values: "1.234| 2.50 |+3|1e3|.5|...|1,234|1,5|1,234.50", want: "1.234 2.50 3 1000 0.5 ! ! 1234.50"},
		{kind: "decimal", delimiter: ',', values: "1,234.50|1,234|12,34,567.8|(5.00)|5.00-|−2|...|1,23|12,345|--1|-", want: "1234.50 1234 1234567.8 -5.00 -5.00 -2 ! 12345 ! !"},
		{kind: "decimal", delimiter: ';', values: "1,5|1.234,50|1.234|1,5E+03|n/a|...|2.5|1.234.567|0.123", want: "1.5 1234.50 1234 1500 ! ! 1234567 !"},
		{kind: "decimal", delimiter: ';', values: "1,5|1 234,5|1\u202F234|...|1.234|1,234", want: "1.5 1234.5 1234 ! 1.234"},
		{kind: "decimal", delimiter: ';', values: "1'234.50|1.234", want: "1234.50 1.234"},
		{kind: "decimal", delimiter: ';', values: "1|2|...|1.234|1,234|1,5|2.5", want: "1 2 ! ! 1.5 2.5"},
		{kind: "decimal", delimiter: ';', values: "0,125|1,234", want: "0.125 1.234"},
		{kind: "decimal", delimiter: ';', values: "1,5|2,5|3,5|4,5|5.5|1,234", want: "1.5 2.5 3.5 4.5 ! 1.234"},
		{kind: "float", delimiter: '\t', values: "1,5|2", want: "1.5 2"},
		{kind: "int", delimiter: ';', values: "1.234|1.000|5", want: "1234 1000 5"},
		{kind: "int", delimiter: ',', values: "1,234|1,000|5.0", want: "1234 1000 5"},
		{kind: "int", delimiter: ',', values: "1|1.234", want: "1 !"},
		{kind: "int", delimiter: ',', values: "1|2,5|3.000", want: "1 ! 3"},
		{kind: "decimal", delimiter: ',', values: "1.234|2.345|1,5", want: `line 1: column V: "1.234" ` + ambiguous},
		{kind: "decimal", delimiter: ';', values: "7|1.234", want: `line 1: column V: "1.234" ` + ambiguous},
		{kind: "decimal", delimiter: ',', values: "1,234", want: `line 1: column V: "1,234" ` + ambiguous},
		{kind: "decimal", delimiter: ',', values: "1,5|2.5|1.234", want: `line 1: column V: "1.234" ` + ambiguous},
		{kind: "decimal", delimiter: ';', given: record.Spelling{Decimal: ","}, values: "1.234|1,234|...|5.678", want: "1234 1.234 5678"},
		{kind: "decimal", delimiter: ';', given: record.Spelling{Decimal: ","}, values: "1|...|5.678", want: "1 5678"},
		{kind: "decimal", delimiter: ';', given: record.Spelling{Decimal: "."}, values: "1.234|1,5", want: "1.234 !"},
		{kind: "decimal", given: record.Spelling{Thousands: "."}, values: "1.234|1,5", want: "1234 1.5"},
		{kind: "decimal", given: record.Spelling{Thousands: "_"}, values: "1_234,5", want: "1234.5"},
		{kind: "decimal", given: record.Spelling{Decimal: ",", Thousands: ","}, values: "1", want: `"," cannot be both the decimal and the thousands mark`},
		{kind: "bool", values: "TRUE|no| Y |0|WAHR|2", want: "true false true false true !"},
	} {
		if got := settled(t, c.kind, c.delimiter, c.given, c.values); got != c.want {
			t.Errorf("%s in %q\n got %s\nwant %s", c.values, c.delimiter, got, c.want)
		}
	}
}

func TestDatesAreReadInTheirFilesSpelling(t *testing.T) {
	const choose = ": in the source's types, write `v: \"date %d/%m/%Y\"` or `v: \"date %m/%d/%Y\"`"
	for _, c := range [][3]string{
		{"date", "2026-12-31|2026-1-2| 2026/12/31 |20261231|2026-12-31 00:00:00|2026-12-31+01:00|...|03/04/2026|2026-02-30|2026-12-31 10:00", "2026-12-31 2026-01-02 2026-12-31 2026-12-31 2026-12-31 2026-12-31 ! ! !"},
		{"date", "03.04.2026|3.4.2026|...|31.12.2026|12.31.2026|3.4.26", "2026-04-03 2026-04-03 2026-12-31 ! !"},
		{"date", "3/4/2026|12/31/2026|never|...|31/12/2026|2026-01-02", "2026-03-04 2026-12-31 ! ! 2026-01-02"},
		{"date", "03/04/2026|31/12/2026", "2026-04-03 2026-12-31"},
		{"date", "12.31.2026|03.04.2026", "2026-12-31 2026-03-04"},
		{"date", "31-Dec-2026|1-JAN-2027|December 31, 2026|31 Sept 2026|5 Sept. 2026|Thu, 31 Dec 2026", "2026-12-31 2027-01-01 2026-12-31 ! 2026-09-05 2026-12-31"},
		{"date", "2026-01-01|2026-01-02|2026-01-03|2026-01-04|03/04/2026", "2026-01-01 2026-01-02 2026-01-03 2026-01-04 !"},
		{"date", "01/01/2026|03/04/2026", `line 1: column V: "03/04/2026" may have the day or the month first` + choose},
		{"date", "31/12/2026|12/31/2026", `line 1: column V: "31/12/2026" has the day first, and others have the month first` + choose},
		{"date", "12/31/26", "line 1: column V: \"12/31/26\" does not name its century: give its layout, such as `v: \"date %m/%d/%y\"`, which reads 69 to 99 as 19xx"},
		{"date %m/%d/%y", "03/04/26|12/31/69|2026-01-01|03/04/2026", "2026-03-04 1969-12-31 ! !"},
		{"date %Y%j", "2024366|2026366|2026000", "2024-12-31 ! !"},
		{"date %d%m%Y", "01022026|1022026", "2026-02-01 !"},
		{"timestamp", "12/31/2026 12:05 AM|1/2/2026 3:04:05\u202Fpm|1/2/2026|1/2/2026 13:00 PM", "2026-12-31T00:05:00Z 2026-01-02T15:04:05Z 2026-01-02T00:00:00Z !"},
		{"timestamp", "2026-01-02T03:04:05.120+0100|2026-01-02 03:04:05 UTC|2026-01-02 03:04-05|2026-01-02 03:04 CST|2026-01-02 24:00:00", "2026-01-02T02:04:05.12Z 2026-01-02T03:04:05Z 2026-01-02T08:04:00Z ! !"},
		{"timestamp", "Thu, 31 Dec 2026 23:59:59 GMT|31.12.2026, 23:59|20261231T235959Z", "2026-12-31T23:59:59Z 2026-12-31T23:59:00Z 2026-12-31T23:59:59Z"},
		{"timestamp %d-%b-%y %I.%M.%S.%f %p", "31-DEC-26 11.59.59.250000 PM", "2026-12-31T23:59:59.25Z"},
	} {
		if got := settled(t, c[0], ',', record.Spelling{}, c[1]); got != c[2] {
			t.Errorf("%s\n got %s\nwant %s", c[1], got, c[2])
		}
	}
}

func TestColumnsSettleEachOthersMarksUnlessTheyDisagree(t *testing.T) {
	types := parseJob(t, "types: {a: decimal, b: decimal}").Source.Types
	agreeing := table("a|b", "1,5|1.234")
	spelling, err := Settle(types, agreeing.schema, agreeing.batch, record.Spelling{}, ';')
	if err != nil || spelling.Decimal+spelling.Thousands != ",." {
		t.Errorf("got %+v, %v", spelling, err)
	}
	differing := table("a|b", "1,5|1.234", "2,5|2.5", "3,5|", "4,5|", "5,5|")
	differing.batch.Lines = []int64{2, 3, 4, 5, 6}
	if _, err = Settle(types, differing.schema, differing.batch, record.Spelling{}, ';'); err == nil || !strings.Contains(err.Error(), `column b: "1.234" on line 2 of the source`) {
		t.Errorf("got %v", err)
	}
}
