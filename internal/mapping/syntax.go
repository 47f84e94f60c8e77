package mapping

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/parser/lexer"

	"tranche/internal/job"
	"tranche/internal/record"
)

// expression compiles one expression of the job.
func (c *compiler) expression(about string, e job.Expr) operand {
	c.about, c.expr = about, e
	// A header such as "Betrag (EUR)" or "order-id" is no expression, but alone it can mean only the column.
	if i := slices.Index(c.scope.schema.Names(), e.Text); i >= 0 && strings.ContainsAny(e.Text, " -.(/@#:%") {
		return c.column(i)
	}
	return c.node(c.parse(about, e))
}

func (c *compiler) parse(about string, e job.Expr) ast.Node {
	c.about, c.expr, c.runes = about, e, []rune(e.Text)
	tree, err := parser.Parse(e.Text)
	if err == nil {
		return tree.Node
	}
	if c.runes = bracketObjects(e.Text); len(c.runes) > utf8.RuneCountInString(e.Text) {
		if tree, err = parser.Parse(string(c.runes)); err == nil {
			return tree.Node
		}
	}
	if syntax, ok := errors.AsType[*file.Error](err); ok {
		c.failf("cannot read `%s` at character %d: %s%s", string(c.runes), syntax.From+1, syntax.Message, c.syntaxHint(syntax.Message))
	}
	c.failf("cannot read `%s`: %v", e.Text, err)
	return &ast.NilNode{}
}

// bracketObjects puts the objects among arguments in parentheses, as in map(lines, {sku: .sku})
// Expr takes the braces for those of a block.
func bracketObjects(text string) []rune {
	runes := []rune(text)
	tokens, _ := lexer.Lex(file.NewSource(text))
	var closings []int
	for i, t := range slices.Backward(tokens) {
		if t.Is(lexer.Bracket, "}") {
			closings = append(closings, len(runes)-t.To) // From the end, which insertions to its left leave as it is.
		} else if last := len(closings) - 1; t.Is(lexer.Bracket, "{") && last >= 0 {
			if i > 0 && i+2 < len(tokens) && tokens[i+2].Is(lexer.Operator, ":") && (tokens[i-1].Is(lexer.Operator, ",") || tokens[i-1].Is(lexer.Bracket, "(")) {
				runes = slices.Insert(slices.Insert(runes, len(runes)-closings[last], ')'), t.From, '(')
			}
			closings = closings[:last]
		}
	}
	return runes
}

func (c *compiler) syntaxHint(message string) string {
	for _, known := range []struct{ pattern, hint string }{
		{`Operator\("="\)`, "compare with =="},
		{`Operator\(">"\)`, "write != for not equal"},
		{`(?i)Identifier\("(and|or|not|in)"\)`, "and, or, not and in are written in lower case"},
		{`(?i)Identifier\("is"\)`, "test for null with == nil or != nil"},
		{`integer literal`, `write a larger number as decimal("...")`},
		{`char escape`, "write a pattern in backticks, where a backslash is itself"},
		{`U\+201[89CDE]`, "use straight quotes"},
		{`EOF|not terminated|unexpected end`, `YAML cuts an unquoted value at " #", and at a comma inside { } or [ ]: if so, put the whole value in single quotes`},
	} {
		if regexp.MustCompile(known.pattern).MatchString(message) {
			return "; " + known.hint
		}
	}
	if c.expr.Quoted && !strings.ContainsAny(c.expr.Text, `"'`) {
		return c.literalHint()
	}
	return `; a column whose name is not one word is record["its name"]`
}

func (c *compiler) literalHint() string {
	return `; YAML removes the outer quotes, so write text as '"` + c.expr.Text + `"'`
}

func (c *compiler) node(n ast.Node) operand {
	switch n := n.(type) {
	case *ast.NilNode:
		return c.literal(null)
	case *ast.BoolNode:
		return c.literal(record.BoolValue(n.Value))
	case *ast.StringNode:
		return c.text(n.Value)
	case *ast.IntegerNode:
		if digits := c.source(n); len(digits) > 1 && digits[0] == '0' && digits[1] <= '9' {
			return c.failf(`the number %s would lose its leading zero: for text write '"%[1]s"'`, digits)
		}
		return c.literal(record.IntValue(int64(n.Value)))
	case *ast.FloatNode:
		return c.convert(c.text(strings.ReplaceAll(c.source(n), "_", "")), record.Decimal)
	case *ast.IdentifierNode:
		return c.identifier(n.Value)
	case *ast.PointerNode:
		return c.identifier("#" + n.Name)
	case *ast.UnaryNode:
		return c.unary(n.Operator, c.node(n.Node))
	case *ast.BinaryNode:
		return c.binary(n)
	case *ast.ConditionalNode:
		return c.choose(c.condition("a condition", c.node(n.Cond)), c.later(n.Exp1), c.later(n.Exp2))
	case *ast.ChainNode:
		return c.node(n.Node)
	case *ast.PredicateNode:
		return c.node(n.Node)
	case *ast.MemberNode:
		return c.member(n)
	case *ast.SliceNode:
		return c.slice(n)
	case *ast.ArrayNode:
		return c.list(c.nodes(n.Nodes))
	case *ast.MapNode:
		return c.object(n)
	case *ast.VariableDeclaratorNode:
		defer c.bind(n.Name, c.node(n.Value))()
		return c.node(n.Expr)
	}
	if name, args, ok := callOf(n); ok {
		return c.call(name, args)
	}
	return c.failf("`%s` is not supported; functions are written name(value, ...)", n)
}

func (c *compiler) nodes(nodes []ast.Node) []operand {
	operands := make([]operand, len(nodes))
	for i, n := range nodes {
		operands[i] = c.node(n)
	}
	return operands
}

func (c *compiler) later(n ast.Node) func() operand {
	return func() operand { return c.node(n) }
}

// source returns a token as it was written.
func (c *compiler) source(n ast.Node) string {
	return string(c.runes[n.Location().From:n.Location().To])
}

func callOf(n ast.Node) (name string, args []ast.Node, ok bool) {
	switch n := n.(type) {
	case *ast.BuiltinNode:
		return n.Name, n.Arguments, true
	case *ast.CallNode:
		if callee, ok := n.Callee.(*ast.IdentifierNode); ok {
			return callee.Value, n.Arguments, true
		}
	}
	return "", nil, false
}

type mention struct {
	name  string
	found bool
}

func (m *mention) Visit(n *ast.Node) {
	if id, ok := (*n).(*ast.IdentifierNode); ok && id.Value == m.name {
		m.found = true
	}
}

func mentions(n ast.Node, name string) bool {
	m := mention{name: name}
	ast.Walk(&n, &m)
	return m.found
}
