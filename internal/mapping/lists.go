package mapping

import (
	"slices"
	"unicode/utf8"

	"github.com/expr-lang/expr/ast"

	"tranche/internal/record"
)

func listFunctions() map[string]function {
	const list, anything, text = record.List, record.Any, record.Text
	over := func(usage string, optional int) function {
		return function{usage: usage, params: takes(list, anything), optional: optional, syntax: (*compiler).overItems}
	}
	// of describes a function of a list, for which null is empty. Its result is a list of the same items unless given.
	of := func(name string, result record.Kind, op op) function {
		return function{usage: "list", params: takes(list), compile: func(c *compiler, args []operand) operand {
			return listOf(itemKind(args[0]), c.lenient(name, result, op, args...))
		}}
	}
	end := func(index int64) function {
		return function{usage: "list", params: takes(list), compile: func(c *compiler, args []operand) operand {
			return c.strict("item", itemKind(args[0]), itemAt, args[0], c.literal(record.IntValue(index)))
		}}
	}
	extreme := func(name string) function {
		return function{usage: "a, b, ...", params: takes(anything), repeats: true, compile: func(c *compiler, args []operand) operand { return c.extreme(name, args) }}
	}
	return map[string]function{
		"map": over("list, value", 0), "sum": over("list, number", 1), "count": over("list, condition", 1),
		"filter": over("list, condition", 0), "find": over("list, condition", 0),
		"all": over("list, condition", 0), "any": over("list, condition", 0), "none": over("list, condition", 0),
		"sortBy":  {usage: `list, key, "desc"`, params: takes(list, anything, text), optional: 1, syntax: (*compiler).overItems},
		"first":   end(0),
		"last":    end(-1),
		"min":     extreme("min"),
		"max":     extreme("max"),
		"len":     of("len", record.Int, length),
		"uniq":    of("uniq", list, unique),
		"reverse": of("reverse", list, reverse),
		"flatten": {usage: "list", params: takes(list), result: list, op: flatten},
		"concat": {usage: "list, list, ...", params: takes(list), repeats: true, compile: func(c *compiler, args []operand) operand {
			if slices.ContainsFunc(args, func(o operand) bool { return o.kind == text }) {
				return c.failf("concat joins lists: join text with +")
			}
			return c.strict("flatten", list, flatten, c.list(args))
		}},
		"join": {usage: "list, separator", params: takes(list, text), defaults: texts(""), result: text, op: joinItems},
		"range": {usage: "first, last", params: takes(record.Int, record.Int), compile: func(c *compiler, args []operand) operand {
			return listOf(record.Int, c.strict("range", list, span, args...))
		}},
		"keys":   {usage: "object", params: takes(record.Object), result: list, op: eachField(nameOf)},
		"values": {usage: "object", params: takes(record.Object), result: list, op: eachField(func(f record.Field) value { return f.Value })},
		"omit":   {usage: "object, names", params: takes(record.Object, list), result: record.Object, op: omit},
		"merge": {usage: "object, object", params: takes(record.Object, record.Object), compile: func(c *compiler, args []operand) operand {
			return c.lenient("merge", record.Object, merge, args...)
		}},
	}
}

// loop evaluates a body for the items of a list.
type loop struct {
	item, index slot
	body        *block
}

func (l *loop) at(f *frame, i int, item value) value {
	*f.at(l.item), *f.at(l.index) = item, record.IntValue(int64(i))
	return f.evaluate(l.body)
}

// overItems compiles the functions whose second argument is evaluated for each item, which is #.
func (c *compiler) overItems(name string, args []ast.Node) operand {
	list := c.node(args[0])
	item, index := c.newSlot(itemKind(list)), c.newSlot(record.Int)
	item.column = list.column
	l := &loop{item.slot, index.slot, c.branch(func() operand {
		defer c.bind("#", item)()
		defer c.bind("#index", index)()
		body := item
		if len(args) > 1 {
			body = c.node(args[1])
		} else if name == "count" {
			return c.literal(record.BoolValue(true))
		}
		switch name {
		case "map", "sortBy":
			return body
		case "sum":
			return c.need(name, record.Decimal, body)
		}
		return c.condition(name, body)
	})}
	emit := func(kind record.Kind, op op) operand { return c.emit(kind, step{op: op}, list) }
	switch kind := l.body.result.kind; name {
	case "map":
		return listOf(kind, emit(record.List, l.mapItems))
	case "filter":
		return listOf(item.kind, emit(record.List, l.filter))
	case "sortBy":
		return listOf(item.kind, emit(record.List, l.sort(orderOf(kind), len(args) > 2 && c.descending(args[2]))))
	case "sum":
		return emit(kind, l.sum(kind))
	case "count":
		return emit(record.Int, func(f *frame, list, _ value) value { return length(f, l.filter(f, list, null), null) })
	case "find":
		return emit(item.kind, func(f *frame, list, _ value) value { found, _ := l.find(f, list, true); return found })
	}
	return emit(record.Bool, func(f *frame, list, _ value) value {
		_, found := l.find(f, list, name != "all")
		return record.BoolValue(found == (name == "any"))
	})
}

func (c *compiler) descending(n ast.Node) bool {
	order := c.fixedText("the order", c.node(n))
	if order != "asc" && order != "desc" {
		c.failf(`the order is "asc" or "desc", not %q`, order)
	}
	return order == "desc"
}

func (l *loop) mapItems(f *frame, list, _ value) value {
	items := f.items(list)
	results := f.arena.Values(len(items))
	for i, item := range items {
		if results[i] = l.at(f, i, item); f.problem != "" {
			return null
		}
	}
	return record.ListValue(results)
}

func (l *loop) filter(f *frame, list, _ value) value {
	items := f.items(list)
	kept := f.arena.Values(len(items))[:0]
	for i := 0; i < len(items) && f.problem == ""; i++ {
		if l.at(f, i, items[i]).Bool() {
			kept = append(kept, items[i])
		}
	}
	return record.ListValue(kept)
}

func (l *loop) find(f *frame, list value, wanted bool) (item value, found bool) {
	for i, item := range f.items(list) {
		if l.at(f, i, item).Bool() == wanted || f.problem != "" {
			return item, true
		}
	}
	return null, false
}

// sum passes over nulls.
func (l *loop) sum(kind record.Kind) op {
	ops := arithmeticOf("+")
	add, zero := ops.decimals, record.DecimalValue(0, 0)
	switch kind {
	case record.Int:
		add, zero = ops.ints, record.IntValue(0)
	case record.Float:
		add, zero = floatOp("+", ops.floats), record.FloatValue(0)
	}
	return func(f *frame, list, _ value) value {
		sum, items := zero, f.items(list)
		for i := 0; i < len(items) && f.problem == ""; i++ {
			if v := l.at(f, i, items[i]); !v.IsNull() {
				sum = add(f, sum, v)
			}
		}
		return sum
	}
}

// sort keeps the order of items with equal keys.
func (l *loop) sort(order func(a, b value) int, descending bool) op {
	return func(f *frame, list, _ value) value {
		items, keys := f.items(list), l.mapItems(f, list, null).Items()
		sorted := f.arena.Values(len(keys))
		for i := range sorted {
			sorted[i] = record.IntValue(int64(i))
		}
		slices.SortStableFunc(sorted, func(a, b value) int {
			if descending {
				a, b = b, a
			}
			return order(keys[a.Int()], keys[b.Int()])
		})
		for i, place := range sorted {
			sorted[i] = items[place.Int()]
		}
		return record.ListValue(sorted)
	}
}

// extreme compiles min and max, of their arguments or of one list. They pass over nulls.
func (c *compiler) extreme(name string, args []operand) operand {
	list := args[0]
	if len(args) > 1 {
		kind := record.Null
		for i := range args {
			if i > 0 {
				args[i-1], args[i] = c.alike(name, args[i-1], args[i])
			}
			kind = commonKind(kind, args[i].kind)
		}
		for i, arg := range args {
			args[i] = c.convert(arg, kind)
		}
		list = listOf(kind, c.list(args))
	}
	better := betterOf(name, itemKind(list))
	return c.lenient(name, itemKind(list), func(f *frame, list, _ value) value {
		best := null
		for _, item := range f.items(list) {
			if item = item.Scalar(); better(item, best) {
				best = item
			}
		}
		return best
	}, list)
}

// betterOf returns the test of whether a value replaces the min or max so far.
func betterOf(name string, kind record.Kind) func(v, best value) bool {
	order, wanted := orderOf(kind), 1
	if name == "min" {
		wanted = -1
	}
	return func(v, best value) bool { return !v.IsNull() && (best.IsNull() || order(v, best) == wanted) }
}

// length counts the characters of text, and the items of anything else.
func length(f *frame, v, _ value) value {
	if own := v.Scalar(); own.Kind() == record.Text {
		return record.IntValue(int64(utf8.RuneCountInString(own.Text())))
	} else if own.Kind() > record.Text && own.Kind() < record.Object {
		return f.fail("%s has no length: use len(text(...)) for its characters, or count(...) for items", show(v))
	}
	return record.IntValue(int64(len(f.items(v))))
}

func unique(f *frame, list, _ value) value {
	items := f.items(list)
	kept := f.arena.Values(len(items))[:0]
	for _, item := range items {
		if !slices.ContainsFunc(kept, func(other value) bool { return compare(item, other) == 0 }) {
			kept = append(kept, item)
		}
	}
	return record.ListValue(kept)
}

func reverse(f *frame, list, _ value) value {
	items := f.items(list)
	reversed := append(f.arena.Values(len(items))[:0], items...)
	slices.Reverse(reversed)
	return record.ListValue(reversed)
}

// flatten joins the lists in a list, in which null is empty.
func flatten(f *frame, lists, _ value) value {
	outer, size := f.items(lists), 0
	for _, list := range outer {
		if size++; list.Kind() == record.List {
			size += len(list.Items())
		}
	}
	flat := f.arena.Values(size)[:0]
	for _, list := range outer {
		if list.Kind() == record.List {
			flat = append(flat, list.Items()...)
		} else if !list.IsNull() {
			flat = append(flat, list)
		}
	}
	return record.ListValue(flat)
}

// joinItems leaves nulls out.
func joinItems(f *frame, list, separator value) value {
	text, between := f.scratch[:0], ""
	for _, item := range f.items(list) {
		if item = item.Scalar(); !item.IsNull() {
			text, between = item.AppendText(append(text, between...)), separator.Text()
		}
	}
	return f.keep(text)
}

func span(f *frame, first, last value) value {
	const most = 100_000
	size, ok := subtract64(last.Int(), first.Int())
	if !ok || size >= most {
		return f.fail("the range %s..%s has more than %d items", show(first), show(last), most)
	}
	items := f.arena.Values(int(max(size+1, 0)))
	for i := range items {
		items[i] = record.IntValue(first.Int() + int64(i))
	}
	return record.ListValue(items)
}
