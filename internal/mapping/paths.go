package mapping

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"tranche/internal/job"
	"tranche/internal/record"
)

// items returns a value as a list. A child that occurs once is a list of one, and null is empty.
func (f *frame) items(v value) []value {
	switch v.Kind() {
	case record.List:
		return v.Items()
	case record.Null:
		return nil
	}
	one := f.arena.Values(1)
	one[0] = v
	return one
}

// itemKind returns the kind of what items returns.
func itemKind(o operand) record.Kind {
	if o.kind == record.List || o.kind == record.Null {
		return cmp.Or(o.item, record.Any)
	}
	return o.kind
}

func listOf(item record.Kind, list operand) operand {
	list.item = item
	return list
}

func (c *compiler) member(n *ast.MemberNode) operand {
	key := c.node(n.Property)
	path := pathOf(n.Node)
	_, isLocal := c.locals[path]
	switch i := c.scope.schema.Find(strings.TrimPrefix(path, "record.")); {
	case c.isGroup(path) && path == "record":
		return c.recordMember(key)
	case c.isGroup(path):
		return c.groupMember(path, key)
	case i >= 0 && path != "" && !isLocal && key.constant && isMarkup(c.valueOf(key).String()):
		return c.index(c.unconverted(i), key)
	}
	of := c.node(n.Node)
	if name, written := n.Property.(*ast.StringNode); written && of.constant && of.kind == record.Object && c.valueOf(of).Field(name.Value).IsAbsent() {
		var names []string
		for _, f := range c.valueOf(of).Fields() {
			names = append(names, f.Name)
		}
		return c.failf("%s has no %q: %s", n.Node, name.Value, job.Suggest(name.Value, names))
	}
	return c.index(of, key)
}

// pathOf returns the names of a.b["c"] joined by dots, or "" for any other expression.
func pathOf(n ast.Node) string {
	switch n := n.(type) {
	case *ast.IdentifierNode:
		return n.Value
	case *ast.MemberNode:
		if name, ok := n.Property.(*ast.StringNode); ok && pathOf(n.Node) != "" {
			return pathOf(n.Node) + "." + name.Value
		}
	}
	return ""
}

// index compiles of[key] and of.key.
func (c *compiler) index(of, key operand) operand {
	switch {
	case of.constant && of.kind == record.Object:
		return c.lookUp(c.valueOf(of).Fields(), c.need("a table", record.Text, key))
	case isNumber(key.kind) && of.kind != record.Object:
		if of.kind == record.Text {
			return c.failf("text has no items: use substring(text, start, length) or split(text, separator)")
		}
		return c.strict("item", itemKind(of), itemAt, of, c.need("an index", record.Int, key))
	case key.kind == record.Any && of.kind != record.Object:
		return c.strict("index", record.Any, func(f *frame, of, key value) value {
			if isNumber(key.Kind()) && of.Kind() == record.List {
				return itemAt(f, of, toInt(f, key, null))
			}
			return memberOf(f, of, toText(f, key, null))
		}, of, key)
	case of.kind > record.Null && of.kind < record.Object && (!key.constant || !isMarkup(c.valueOf(key).String())):
		return c.failf("%s has no members: a column whose name holds a dot is record[\"its.name\"]", of.kind)
	}
	return c.lenient("member", record.Any, memberOf, of, c.need("a key", record.Text, key))
}

// lookUp reads a table of constants. A key that it lacks gives null.
func (c *compiler) lookUp(table []record.Field, key operand) operand {
	byName, kind := map[string]value{}, record.Null
	for _, f := range table {
		kind = commonKind(kind, f.Value.Kind())
	}
	for _, f := range table {
		if byName[f.Name] = f.Value; isNumber(kind) || isMoment(kind) {
			byName[f.Name] = conversionTo(kind)(&c.frame, f.Value, null)
		}
	}
	if key.constant {
		return c.literal(byName[c.valueOf(key).Text()])
	}
	return c.emit(kind, step{strict: true, op: func(_ *frame, key, _ value) value { return byName[key.Text()] }}, key)
}

func isMarkup(name string) bool { return strings.HasPrefix(name, "@") || name == record.OwnText }

func fieldOf(_ *frame, object, name value) value { return object.Field(name.Text()) }

// memberOf reads a member. That of a list is the members of all its items.
func memberOf(f *frame, of, key value) value {
	name := key.Text()
	switch {
	case of.Kind() == record.Object:
		return of.Field(name)
	case of.Kind() == record.List:
		members := f.arena.Values(len(of.Items()))
		for i, item := range of.Items() {
			members[i] = memberOf(f, item, key)
		}
		return flatten(f, record.ListValue(members), null)
	case of.IsNull() || name == record.OwnText:
		return of
	case isMarkup(name) || trimmed(of).IsNull():
		return record.Absent() // An XML element without attributes or children is plain text.
	}
	return f.fail("%s is %s, which has no member %q", show(of), of.Kind(), name)
}

// itemAt counts from 0, or if negative from the end. There is null beyond both ends.
func itemAt(f *frame, list, index value) value {
	items, i := f.items(list), index.Int()
	if i < 0 {
		i += int64(len(items))
	}
	if i < 0 || i >= int64(len(items)) {
		return null
	}
	return items[i]
}

func (c *compiler) slice(n *ast.SliceNode) operand {
	bound := func(n ast.Node, open int64) operand {
		if n == nil {
			return c.literal(record.IntValue(open))
		}
		return c.need("a slice", record.Int, c.node(n))
	}
	of := c.node(n.Node)
	kind := of.kind
	if kind != record.Text && kind != record.List && kind != record.Any && kind != record.Null {
		return c.failf("only text and lists have slices, not %s", kind)
	}
	return listOf(of.item, c.wide("slice", kind, slice, []operand{of, bound(n.From, 0), bound(n.To, math.MaxInt64)}))
}

func slice(f *frame, args []value) value {
	if v := args[0].Scalar(); v.Kind() == record.Text {
		s := v.Text()
		from := skip(s, args[1].Int())
		return record.TextValue(s[from:max(from, skip(s, args[2].Int()))])
	}
	items := f.items(args[0])
	within := func(i int64) int64 {
		if i < 0 {
			return max(i+int64(len(items)), 0)
		}
		return min(i, int64(len(items)))
	}
	from := within(args[1].Int())
	return record.ListValue(items[from:max(from, within(args[2].Int()))])
}

func (c *compiler) list(items []operand) operand {
	slots, kind := slotsOf(items), record.Null
	for _, item := range items {
		if kind != record.Null && item.kind != record.Null && item.kind != kind {
			kind = record.Any
		}
		kind = max(kind, item.kind)
	}
	return listOf(kind, c.lenient("list", record.List, func(f *frame, _, _ value) value {
		values := f.arena.Values(len(slots))
		for i, from := range slots {
			values[i] = *f.at(from)
		}
		return record.ListValue(values)
	}, items...))
}

func (c *compiler) object(n *ast.MapNode) operand {
	var names []string
	var values []operand
	for _, node := range n.Pairs {
		pair := node.(*ast.PairNode)
		name := c.fixedText("a key", c.node(pair.Key))
		if slices.Contains(names, name) {
			return c.failf("the object has the key %q twice", name)
		}
		names, values = append(names, name), append(values, c.node(pair.Value))
	}
	return c.objectOf(names, values)
}

func (c *compiler) objectOf(names []string, values []operand) operand {
	slots := slotsOf(values)
	return c.lenient("object "+strings.Join(names, "\x00"), record.Object, func(f *frame, _, _ value) value {
		fields := f.arena.Fields(len(slots))
		for i, from := range slots {
			fields[i] = record.Field{Name: names[i], Value: *f.at(from)}
		}
		return record.ObjectValue(fields)
	}, values...)
}

func (f *frame) fields(v value) []record.Field {
	if v.Kind() == record.Object {
		return v.Fields()
	}
	if !v.IsNull() {
		f.fail("%s is not an object", show(v))
	}
	return nil
}

// merge returns the members of both objects. Those of the second win.
func merge(f *frame, a, b value) value {
	first, second := f.fields(a), f.fields(b)
	merged := append(f.arena.Fields(len(first) + len(second))[:0], first...)
	for _, field := range second {
		if i := slices.IndexFunc(first, func(other record.Field) bool { return other.Name == field.Name }); i < 0 {
			merged = append(merged, field)
		} else if !field.Value.IsAbsent() {
			merged[i] = field
		}
	}
	return record.ObjectValue(merged)
}

// omit returns an object without the members of some names.
func omit(f *frame, object, names value) value {
	fields, unwanted := f.fields(object), f.items(names)
	kept := f.arena.Fields(len(fields))[:0]
	for _, field := range fields {
		if !slices.ContainsFunc(unwanted, func(name value) bool { return name.Kind() == record.Text && name.Text() == field.Name }) {
			kept = append(kept, field)
		}
	}
	return record.ObjectValue(kept)
}

func eachField(pick func(record.Field) value) op {
	return func(f *frame, object, _ value) value {
		fields := f.fields(object)
		items := f.arena.Values(len(fields))[:0]
		for _, field := range fields {
			if !field.Value.IsAbsent() {
				items = append(items, pick(field))
			}
		}
		return record.ListValue(items)
	}
}

func nameOf(f record.Field) value { return record.TextValue(f.Name) }
