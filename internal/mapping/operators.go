package mapping

import (
	"fmt"
	"slices"

	"github.com/expr-lang/expr/ast"

	"tranche/internal/record"
)

func (c *compiler) unary(operator string, o operand) operand {
	switch operator {
	case "-":
		return c.arithmetic("-", c.literal(record.IntValue(0)), o)
	case "+":
		return c.need("+", record.Decimal, o)
	}
	return c.lenient("not", record.Bool, func(_ *frame, a, _ value) value { return record.BoolValue(!a.Bool()) }, c.condition("not", o))
}

func (c *compiler) condition(user string, o operand) operand { return c.need(user, record.Bool, o) }

func (c *compiler) binary(n *ast.BinaryNode) operand {
	switch n.Operator {
	case "+":
		return c.plusChain(n)
	case "and", "&&", "or", "||":
		return c.logic(n)
	case "??":
		return c.fallback(c.later(n.Left), c.later(n.Right))
	case "in":
		if span, ok := n.Right.(*ast.BinaryNode); ok && span.Operator == ".." {
			return c.logic(&ast.BinaryNode{Operator: "and",
				Left:  &ast.BinaryNode{Operator: ">=", Left: n.Left, Right: span.Left},
				Right: &ast.BinaryNode{Operator: "<=", Left: n.Left, Right: span.Right}})
		}
		return c.in(c.node(n.Left), c.node(n.Right))
	case "..":
		return c.call("range", []ast.Node{n.Left, n.Right})
	case "matches", "contains", "startsWith", "endsWith":
		return c.textTest(n.Operator, c.node(n.Left), c.node(n.Right))
	case "==", "!=":
		return c.equality(n.Operator, c.node(n.Left), c.node(n.Right))
	case "<", "<=", ">", ">=":
		return c.ordering(n.Operator, c.node(n.Left), c.node(n.Right))
	}
	return c.arithmetic(n.Operator, c.node(n.Left), c.node(n.Right))
}

// logic compiles and and or, which skip their right side if the left decides. Null counts as false.
func (c *compiler) logic(n *ast.BinaryNode) operand {
	decisive := n.Operator == "or" || n.Operator == "||"
	left := c.condition(n.Operator, c.node(n.Left))
	right := c.guarded(left.constant && c.valueOf(left).Bool() == decisive,
		func() operand { return c.condition(n.Operator, c.node(n.Right)) })
	return c.emit(record.Bool, step{op: func(f *frame, a, _ value) value {
		if a.Bool() != decisive {
			a = f.evaluate(right)
		}
		return record.BoolValue(a.Bool())
	}}, left)
}

// guarded compiles a branch. If it is dead or within try, constants in it may fail, as in `n == 0 ? 0 : 1 / n`.
func (c *compiler) guarded(mayFail bool, compile func() operand) *block {
	defer func(outer bool) { c.mayFail = outer }(c.mayFail)
	c.mayFail = c.mayFail || mayFail
	return c.branch(compile)
}

func (c *compiler) choose(condition operand, then, otherwise func() operand) operand {
	holds := c.valueOf(condition).Bool()
	yes, no := c.guarded(condition.constant && !holds, then), c.guarded(condition.constant && holds, otherwise)
	// An index, unlike a jump, costs nothing when the processor cannot foresee the condition.
	branches := [2]*block{no, yes}
	return c.either(yes, no, func(f *frame, a, _ value) value { return f.evaluate(branches[a.Int()&1]) }, condition)
}

// either adds a step whose op returns the result of one of two branches.
func (c *compiler) either(a, b *block, op op, args ...operand) operand {
	o := c.emit(c.widen(a, b), step{op: op}, args...)
	if a.result.item == b.result.item {
		o.item = a.result.item
	}
	o.worded = a.result.worded && b.result.worded
	return o
}

// fallback compiles first ?? second.
func (c *compiler) fallback(first, second func() operand) operand {
	left := &block{result: first()}
	right := c.branch(second)
	return c.either(left, right, func(f *frame, a, _ value) value {
		if a.Scalar().IsNull() {
			return f.evaluate(right)
		}
		return f.evaluate(left)
	}, left.result)
}

// try compiles try(risky, instead).
func (c *compiler) try(risky, instead func() operand) operand {
	first, second := c.guarded(true, risky), c.branch(instead)
	return c.either(first, second, func(f *frame, _, _ value) value {
		if v := f.evaluate(first); !f.recovered() {
			return v
		}
		return f.evaluate(second)
	})
}

// plusChain compiles a + b + c, in which all the text is joined in one step.
func (c *compiler) plusChain(n *ast.BinaryNode) operand {
	terms := []ast.Node{n.Left, n.Right}
	for {
		left, ok := terms[0].(*ast.BinaryNode)
		if !ok || left.Operator != "+" {
			break
		}
		terms = slices.Replace(terms, 0, 1, left.Left, left.Right)
	}
	parts := c.nodes(terms)
	sum := parts[0]
	for i, part := range parts[1:] {
		if sum.kind == record.Text || part.kind == record.Text {
			return c.join(append([]operand{sum}, parts[i+1:]...))
		}
		sum = c.arithmetic("+", sum, part)
	}
	return sum
}

// join joins text. It refuses `price + 1` on an undeclared column, which would give "2.501".
func (c *compiler) join(parts []operand) operand {
	worded := slices.ContainsFunc(parts, func(o operand) bool { return o.worded })
	text := parts[slices.IndexFunc(parts, func(o operand) bool { return o.kind == record.Text })]
	for i, part := range parts {
		if !worded && isNumber(part.kind) {
			return c.mismatch("+ with a number", part.kind, text)
		}
		parts[i] = c.need("+ with text", record.Text, part)
	}
	slots := slotsOf(parts)
	o := c.lenient("join", record.Text, func(f *frame, _, _ value) value { return f.join(slots) }, parts...)
	o.worded = worded
	return o
}

func (c *compiler) arithmetic(operator string, a, b operand) operand {
	switch {
	case isMoment(a.kind) || isMoment(b.kind):
		return c.momentArithmetic(operator, a, b)
	case operator == "+" && a.kind == record.Any && b.kind == record.Any:
		return c.lenient("+any", record.Any, addOrJoin, a, b)
	case a.kind == record.Null && isNumber(b.kind):
		a.kind = b.kind
	case b.kind == record.Null && isNumber(a.kind):
		b.kind = a.kind
	}
	a, b = c.need(operator, record.Decimal, a), c.need(operator, record.Decimal, b)
	ops, kind := arithmeticOf(operator), max(a.kind, b.kind)
	if (operator == "**" || operator == "^") && b.kind != record.Int {
		kind = record.Float
	}
	name := fmt.Sprint(operator, kind)
	switch {
	case kind == record.Float:
		return c.strict(name, kind, floatOp(operator, ops.floats), c.convert(a, kind), c.convert(b, kind))
	case kind == record.Int && ops.ints != nil:
		return c.strict(name, kind, ops.ints, a, b)
	}
	return c.strict(name, record.Decimal, ops.decimals, a, b)
}

// addOrJoin is + where only the record tells the kinds.
func addOrJoin(f *frame, a, b value) value {
	a, b = a.Scalar(), b.Scalar()
	switch {
	case a.Kind() == record.Text && b.Kind() == record.Text && numeric(a).Kind() != record.Text && numeric(b).Kind() != record.Text:
		return f.fail("%s + %s could add or join: write decimal(a) + decimal(b), or text(a) + text(b)", show(a), show(b))
	case a.Kind() <= record.Text && b.Kind() <= record.Text && max(a.Kind(), b.Kind()) == record.Text:
		return f.keep(append(append(f.scratch[:0], a.Text()...), b.Text()...))
	}
	if a, b = toDecimal(f, a, null), toDecimal(f, b, null); a.IsNull() || b.IsNull() {
		return null
	}
	return addDecimals(f, a, b)
}
