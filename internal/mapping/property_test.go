package mapping

import (
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"tranche/internal/record"
)

// firstRow maps one record, and returns nil if it is rejected.
func firstRow(m *Mapper, header string, cells ...string) []value {
	if rows := m.Map(table(header, strings.Join(cells, "|")).batch).Targets[0].Rows; rows.Len() > 0 {
		return rows.Row(0)
	}
	return nil
}

func mapperOf(t *testing.T, settings, header string, expressions ...string) *Mapper {
	text := settings + "\ntransform:\n  fields:"
	for i, e := range expressions {
		text += fmt.Sprintf("\n    f%d: '%s'", i, e)
	}
	return compile(t, text, table(header)).NewMapper()
}

// often runs a property more often than rapid's hundred times, as the edges of 64 bits are narrow.
func often(t *testing.T, property func(*rapid.T)) {
	for range 20 {
		rapid.Check(t, property)
	}
}

func TestDecimalsAgreeWithBigRationals(t *testing.T) {
	m := mapperOf(t, "types: {a: decimal, b: decimal, p: int}", "a|b|p",
		"a + b", "a - b", "a * b", "b == 0 ? 0 : a / b", "b == 0 ? 0 : a % b", "round(a, p)", "floor(a, p)", "ceil(a, p)", "a < b ? -1 : a == b ? 0 : 1", "abs(a)", "float(a)")
	number := rapid.Custom(func(r *rapid.T) string {
		digits := rapid.OneOf(rapid.StringMatching(`-?\d{1,25}`), rapid.StringMatching(`-?922337203685477580\d`), rapid.Map(rapid.Int64(), func(n int64) string { return fmt.Sprint(n) }))
		return fmt.Sprintf("%se-%d", digits.Draw(r, "digits"), rapid.IntRange(0, 22).Draw(r, "scale"))
	})
	rat := func(s string) *big.Rat { x, _ := new(big.Rat).SetString(s); return x }
	often(t, func(r *rapid.T) {
		aText, bText, places := number.Draw(r, "a"), number.Draw(r, "b"), rapid.IntRange(0, 20).Draw(r, "places")
		a, b, row := rat(aText), rat(bText), firstRow(m, "a|b|p", aText, bText, fmt.Sprint(places))
		floor := func(x *big.Rat) *big.Rat {
			unit := rat(fmt.Sprint("1e", places))
			x = new(big.Rat).Mul(x, unit)
			return x.Quo(new(big.Rat).SetInt(new(big.Int).Div(x.Num(), x.Denom())), unit)
		}
		quotient, remainder := new(big.Rat), new(big.Rat)
		if b.Sign() != 0 {
			exact := new(big.Rat).Quo(a, b)
			quotient = rat(exact.FloatString(max(quotientPlaces, int(scaleOf(row[9])))))
			remainder.Sub(a, remainder.Mul(b, new(big.Rat).SetInt(new(big.Int).Quo(exact.Num(), exact.Denom()))))
		}
		for i, want := range []*big.Rat{new(big.Rat).Add(a, b), new(big.Rat).Sub(a, b), new(big.Rat).Mul(a, b), quotient, remainder, rat(a.FloatString(places)),
			floor(a), new(big.Rat).Neg(floor(new(big.Rat).Neg(a))), big.NewRat(int64(a.Cmp(b)), 1), new(big.Rat).Abs(a)} {
			if rat(row[i].String()).Cmp(want) != 0 {
				r.Fatalf("field %d is %s, not %s", i, row[i], want.FloatString(50))
			}
		}
		if nearest, _ := a.Float64(); row[10].Float() != nearest || int(scaleOf(row[5])) != places {
			r.Fatalf("the float is %s and the rounded value %s", row[10], row[5])
		}
	})
}

func TestIntsAreRightOrRejected(t *testing.T) {
	for operator, exact := range map[string]func(z, x, y *big.Int) *big.Int{"+": (*big.Int).Add, "-": (*big.Int).Sub, "*": (*big.Int).Mul} {
		m := mapperOf(t, "types: {a: int, b: int}", "a|b", "a "+operator+" b")
		often(t, func(r *rapid.T) {
			a, b := big.NewInt(rapid.Int64().Draw(r, "a")), big.NewInt(rapid.Int64().Draw(r, "b"))
			row, want := firstRow(m, "a|b", a.String(), b.String()), exact(new(big.Int), a, b)
			if want.IsInt64() != (row != nil) || row != nil && row[0].Int() != want.Int64() {
				r.Fatalf("got %v, want %s", row, want)
			}
		})
	}
}

func TestTimesAgreeWithPackageTime(t *testing.T) {
	for _, name := range []string{"UTC", "Europe/Berlin", "America/Sao_Paulo", "Australia/Lord_Howe", "Pacific/Apia"} {
		zone, _ := time.LoadLocation(name)
		m := mapperOf(t, "types: {zoned: timestamp, local: timestamp}\ntimezone: "+name, "zoned|local",
			"local", "zoned", `format(zoned, "%F %T %z")`, "[year(zoned), month(zoned), day(zoned), hour(zoned), minute(zoned), weekday(zoned) % 7]", "date(zoned)")
		often(t, func(r *rapid.T) {
			at := time.Unix(rapid.Int64Range(0, 5e9).Draw(r, "seconds"), 0).In(zone)
			if _, change := at.ZoneBounds(); !change.IsZero() && rapid.Bool().Draw(r, "near a change") {
				at = change.Add(time.Duration(rapid.IntRange(-7200, 7200).Draw(r, "from it")) * time.Second)
			}
			row := firstRow(m, "zoned|local", at.In(time.FixedZone("", -12600)).Format(time.RFC3339), at.Format(time.DateTime))
			if local := row[0].Time(); local.After(at) || local.Format(time.DateTime) != at.Format(time.DateTime) {
				r.Fatalf("%s was read as %s", at, local)
			}
			got := fmt.Sprint(row[1].Time().Unix(), row[2:])
			want := fmt.Sprintf("%d [%s [%d,%d,%d,%d,%d,%d] %s]", at.Unix(), at.Format(time.DateTime+" -0700"), at.Year(), at.Month(), at.Day(), at.Hour(), at.Minute(), at.Weekday(), at.Format(time.DateOnly))
			if got != want {
				r.Fatalf("got %s, want %s", got, want)
			}
		})
	}
}

func TestOnlyValidISOTimesAreRead(t *testing.T) {
	often(t, func(r *rapid.T) {
		text := []byte(rapid.StringMatching(`(19|20|21)0[04]-[01][0-3]-[0-3][0189] [0-2][034]:[056]0:[056]0`).Draw(r, "text"))
		if rapid.Bool().Draw(r, "damaged") {
			text[rapid.IntRange(0, 18).Draw(r, "at")] = rapid.Byte().Filter(func(b byte) bool { return b != 'T' && b != ' ' }).Draw(r, "byte")
		}
		want, err := time.Parse(time.DateTime, string(text))
		if got, ok := isoTimestamp(string(text)); ok != (err == nil) || ok && got != want.Unix() {
			r.Fatalf("got %d, %v; want %s, %v", got, ok, want, err)
		}
	})
}

func TestBetweenUndoesAdd(t *testing.T) {
	for _, u := range units {
		m := mapperOf(t, "types: {t: timestamp, n: int}", "t|n", fmt.Sprintf(`add(t, n, %q)`, u.name), fmt.Sprintf(`between(t, f0, %q)`, u.name),
			fmt.Sprintf(`between(t, add(f0, n > 0 ? -1 : 1, "second"), %q)`, u.name))
		rapid.Check(t, func(r *rapid.T) {
			at, n := time.Unix(rapid.Int64Range(-4e9, 4e9).Draw(r, "seconds"), 0).UTC(), rapid.Int64Range(-500, 500).Filter(func(n int64) bool { return n != 0 }).Draw(r, "n")
			want := at.AddDate(0, int(n*u.months), int(n*u.days)).Add(time.Duration(n*u.seconds) * time.Second)
			if u.months > 0 && want.Day() != at.Day() {
				want = want.AddDate(0, 0, -want.Day())
			}
			row := firstRow(m, "t|n", at.Format(time.DateTime), fmt.Sprint(n))
			if !row[0].Time().Equal(want) || row[1].Int() != n || magnitude(row[2].Int()) != magnitude(n)-1 {
				r.Fatalf("%s: got %v, want %s", u.name, row, want)
			}
		})
	}
}

func TestTextAgreesWithPackageStrings(t *testing.T) {
	m := mapperOf(t, "", "a|b", "lower(a)", "upper(a)", "a + b + a", `replace(a, "a", b)`)
	text := rapid.OneOf(rapid.StringMatching("[@-\\[`-{]{1,30}"), rapid.StringMatching(`[^|]{1,20}`), rapid.StringMatching(`[a-zA-ZÀ-ӿẞⱥ配は]{1,20}`))
	often(t, func(r *rapid.T) {
		a, b := text.Draw(r, "a"), text.Draw(r, "b")
		got, want := record.ListValue(firstRow(m, "a|b", a, b)), record.ListValue(texts(strings.ToLower(a), strings.ToUpper(a), a+b+a, strings.ReplaceAll(a, "a", b)))
		if got.String() != want.String() {
			r.Fatalf("got %s, want %s", got, want)
		}
	})
}

func TestQuickPatternsAgreeWithPackageRegexp(t *testing.T) {
	const atom = `(([abkB1é.]|\[ab\]|\[\^a\]|\\d|\\w|\\s)([*+?]|\{2\}|\{0,2\}|\{1,\}|\*\?)?|\^|\$)`
	quick := 0
	often(t, func(r *rapid.T) {
		p := newPattern(regexp.MustCompile(rapid.StringMatching(`(\(\?[is]\))?(`+atom+`|\(`+atom+`{0,2}\)\??){0,5}`).Draw(r, "pattern")))
		quick += bit(p.atoms != nil)
		var s search
		for _, text := range rapid.SliceOfN(rapid.StringMatching(`[abB1K \n]{0,12}|a{60}b?|aéb`), 10, 10).Draw(r, "texts") {
			got, want := p.find(&s, text), p.FindStringSubmatchIndex(text)
			if (got == nil) != (want == nil) || !slices.Equal(got[:len(want)], want) || p.occursIn(&s, text) != (want != nil) {
				r.Fatalf("in %q: got %v, want %v", text, got, want)
			}
			if got, want := string(p.appendReplaced(nil, &s, text, "<$0${1}>")), p.ReplaceAllString(text, "<$0${1}>"); got != want {
				r.Fatalf("in %q: got %q, want %q", text, got, want)
			}
		}
	})
	if quick < 200 {
		t.Errorf("only %d patterns were plain", quick)
	}
}

// A mapper that has only ever seen single records runs their steps one by one, and sweeps none.
func TestABatchMapsAsItsRecordsDoOneByOne(t *testing.T) {
	numbers := rapid.SampledFrom([]string{"a", "int(b)", "12 / a", "a * decimal(b)", "try(6 / a, 0)", "a > 1 ? int(b) : a", "sum(l, 6 / #)", "len(text(b))", "source.record", "int(b) ?? a"})
	cells := rapid.SampledFrom([]string{"0", "1", "2", "3", "4", "2.5", `"2"`, `"x"`, "null"})
	often(t, func(r *rapid.T) {
		shape := func(name string) string {
			text := fmt.Sprintf(`fields: {a: '%s', b: '%s', l: l}`, numbers.Draw(r, name), numbers.Draw(r, name))
			if rapid.Bool().Draw(r, "explodes") {
				text = "each: l, " + strings.Replace(text, "l: l", "l: l, i: 6 / item", 1)
			}
			if rapid.Bool().Draw(r, "filters") {
				text += fmt.Sprintf(`, filter: '(%s) > 1'`, numbers.Draw(r, name))
			}
			return text
		}
		text := fmt.Sprintf("types: {a: int}\ntransform: {%s}\ntotals: {n: count(), s: 'sum(%s)'}\ntargets: {x: {file: x.csv}, y: {file: y.csv, %s}}",
			shape("transform"), numbers.Draw(r, "total"), shape("target"))
		objects := rapid.SliceOfN(rapid.Custom(func(r *rapid.T) string {
			return fmt.Sprintf(`{"a":%s,"b":%s,"l":[%s]}`, cells.Draw(r, "a"), cells.Draw(r, "b"), strings.Join(rapid.SliceOfN(cells, 0, 3).Draw(r, "l"), ","))
		}), 1, 12).Draw(r, "records")
		all := documents(objects...)
		p := compile(t, text, all)
		together, apart := p.NewMapper(), p.NewMapper()
		for target := range 2 {
			var want []string
			for i, object := range objects {
				one := documents(object).batch
				one.Records[0] = int64(i + 1)
				want = append(want, outcome(t, apart, one, target)...)
			}
			if got := outcome(t, together, all.batch, target); !slices.Equal(got, want) {
				r.Fatalf("%s\ngot %q\nwant %q", text, got, want)
			}
		}
		if got, want := finalTotals(together), finalTotals(apart); got != want {
			r.Fatalf("%s\ngot %s\nwant %s", text, got, want)
		}
	})
}
