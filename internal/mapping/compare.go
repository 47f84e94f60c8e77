package mapping

import (
	"cmp"
	"slices"
	"strings"

	"tranche/internal/record"
)

// alike checks that two operands can be compared, and converts them so that compare can.
func (c *compiler) alike(operator string, a, b operand) (operand, operand) {
	user := operator + " with " + a.kind.String()
	switch {
	case a.kind == record.Null || b.kind == record.Null || a.kind == b.kind || isNumber(a.kind) && isNumber(b.kind):
		return a, b
	case isMoment(a.kind) && isMoment(b.kind):
		return c.convert(a, record.Timestamp), c.convert(b, record.Timestamp)
	case a.kind == record.Any || a.kind == record.Text && b.kind != record.Any:
		b, a = c.alike(operator, b, a)
		return a, b
	case a.kind == record.Int && b.kind == record.Any:
		return a, c.need(user, record.Decimal, b)
	case isNumber(a.kind) && b.kind == record.Text && b.column != "" && a.constant:
		return a, c.failf(`column %s is text: add `+"`%[1]s: %s`"+` to the source's types, or compare it with "%s" in quotes`, b.column, a.kind, c.valueOf(a))
	case a.kind == record.Date && b.kind == record.Any:
		return c.convert(a, record.Timestamp), c.convert(b, record.Timestamp)
	}
	return a, c.need(user, a.kind, b)
}

func (c *compiler) equality(operator string, a, b operand) operand {
	wanted := operator == "=="
	if a.kind != record.Any && b.kind != record.Any {
		a, b = c.alike(operator, a, b)
	}
	if a.kind == record.Text && b.kind == record.Text {
		return c.lenient(operator+"text", record.Bool, func(_ *frame, a, b value) value {
			return record.BoolValue((a.Text() == b.Text() && a.Kind() == b.Kind()) == wanted)
		}, a, b)
	}
	return c.lenient(operator, record.Bool, func(f *frame, a, b value) value {
		return record.BoolValue(f.equal(a, b) == wanted)
	}, a, b)
}

func (c *compiler) ordering(operator string, a, b operand) operand {
	a, b = c.alike(operator, a, b)
	if a.kind == record.List || a.kind == record.Object {
		return c.failf("%s cannot order a %s", operator, a.kind)
	}
	holds := [3]bool{operator[0] == '<', len(operator) == 2, operator[0] == '>'}
	if a.kind == record.Any {
		return c.lenient(operator+"any", record.Bool, func(f *frame, a, b value) value {
			a, b = a.Scalar(), b.Scalar()
			return record.BoolValue(!a.IsNull() && !b.IsNull() && holds[f.compareUnknown(a, b)+1])
		}, a, b)
	}
	results := [3]value{record.BoolValue(holds[0]), record.BoolValue(holds[1]), record.BoolValue(holds[2])}
	exact := isNumber(a.kind) && max(a.kind, b.kind) < record.Float
	return c.lenient(operator, record.Bool, func(_ *frame, a, b value) value {
		if a.IsNull() || b.IsNull() {
			return record.BoolValue(false)
		}
		if exact {
			if x, y, _, ok := align(a, b); ok {
				return results[bit(x >= y)+bit(x > y)]
			}
		}
		return results[compare(a, b)+1]
	}, a, b)
}

// bit compiles to no jump.
func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

// family groups the kinds that compare with each other.
func family(v value) record.Kind {
	if isNumber(v.Kind()) {
		return record.Decimal
	}
	return v.Kind()
}

// compare orders all values: first by family, then by value.
func compare(a, b value) int {
	switch kind := family(a); {
	case kind != family(b):
		return cmp.Compare(kind, family(b))
	case kind == record.Decimal:
		return compareNumbers(a, b)
	case kind == record.Text || kind == record.Bytes:
		return strings.Compare(a.Text(), b.Text())
	case kind == record.Timestamp:
		aSeconds, aNanos, _ := a.Instant()
		bSeconds, bNanos, _ := b.Instant()
		return cmp.Or(cmp.Compare(aSeconds, bSeconds), cmp.Compare(aNanos, bNanos))
	case kind == record.List || kind == record.Object:
		return strings.Compare(a.String(), b.String())
	}
	return cmp.Compare(a.Int(), b.Int())
}

// numeric returns the number that text spells, and any other value as it is.
func numeric(v value) value {
	if v.Kind() == record.Text {
		if n, ok := plainNumber(record.Decimal, v.Text()); ok {
			return n
		}
	}
	return v
}

// orderOf returns the order for values of a kind. Where the kind is not known, as in XML, "9" is less than "10".
func orderOf(kind record.Kind) func(a, b value) int {
	if kind == record.Any {
		return func(a, b value) int { return compare(numeric(a.Scalar()), numeric(b.Scalar())) }
	}
	return compare
}

func (f *frame) compareUnknown(a, b value) int {
	if x, y := numeric(a), numeric(b); family(x) == record.Decimal && family(y) == record.Decimal {
		return compare(x, y)
	}
	x, y := f.match(a, b)
	if family(x) != family(y) || x.Kind() >= record.Object {
		f.fail("cannot order %s and %s", show(a), show(b))
	}
	return compare(x, y)
}

// match reads text as the kind of the other value, and a date as a timestamp beside one.
func (f *frame) match(a, b value) (value, value) {
	switch {
	case isMoment(a.Kind()) || isMoment(b.Kind()):
		return toTimestamp(f, a, null), toTimestamp(f, b, null)
	case a.Kind() == record.Text && b.Kind() > record.Text && b.Kind() <= record.Bool:
		return conversionTo(family(b))(f, a, null), b
	case b.Kind() == record.Text && a.Kind() > record.Text && a.Kind() <= record.Bool:
		return a, conversionTo(family(a))(f, b, null)
	}
	return a, b
}

// equal treats null as a value, and what cannot be compared as different.
func (f *frame) equal(a, b value) bool {
	if a.Kind() == record.Text && b.Kind() == record.Text {
		return a.Text() == b.Text()
	}
	if family(a) != family(b) || a.Kind() == record.Object {
		a, b = a.Scalar(), b.Scalar()
		if family(a) != family(b) && !a.IsNull() && !b.IsNull() {
			if a, b = f.match(a, b); f.recovered() {
				return false
			}
		}
	}
	return compare(a, b) == 0
}

// in compiles `needle in haystack`: an item of a list, or a key of an object.
func (c *compiler) in(needle, haystack operand) operand {
	switch {
	case haystack.kind == record.Object:
		return c.in(c.need("in", record.Text, needle), c.strict("keys", record.List, eachField(nameOf), haystack))
	case haystack.kind != record.List && haystack.kind != record.Any && haystack.kind != record.Null:
		return c.failf("in needs a list, not %s: to look within text, use contains", haystack.kind)
	case haystack.constant && haystack.kind == record.List && needle.kind == record.Text:
		return c.inTexts(needle, c.valueOf(haystack).Items())
	case haystack.constant && haystack.kind == record.List && needle.kind != record.Any:
		items := slices.Clone(c.valueOf(haystack).Items())
		for i, item := range items {
			_, alike := c.alike("in", needle, c.literal(item))
			items[i] = c.valueOf(alike)
		}
		haystack = c.literal(record.ListValue(items))
	}
	return c.lenient("in", record.Bool, func(f *frame, a, b value) value {
		return record.BoolValue(slices.ContainsFunc(f.items(b), func(item value) bool { return f.equal(a, item) }))
	}, needle, haystack)
}

// inTexts looks text up among constants as they are spelled, as YAML makes numbers of some codes in a list.
func (c *compiler) inTexts(needle operand, items []value) operand {
	set, hasNull := map[string]bool{}, slices.ContainsFunc(items, value.IsNull)
	for _, item := range items {
		if !item.IsNull() {
			set[item.String()] = true
		}
	}
	return c.emit(record.Bool, step{op: func(_ *frame, a, _ value) value {
		if a.IsNull() {
			return record.BoolValue(hasNull)
		}
		return record.BoolValue(set[a.Text()])
	}}, needle)
}
