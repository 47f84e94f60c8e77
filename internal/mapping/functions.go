package mapping

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/expr-lang/expr/ast"

	"tranche/internal/job"
	"tranche/internal/record"
)

// function describes one function. It has one of op, wide, compile and syntax.
type function struct {
	usage    string // its parameters, for messages
	params   []record.Kind
	defaults []value // for the last parameters
	result   record.Kind

	op      op                                          // is not called on null
	wide    func(f *frame, args []value) value          // the same, for more than two arguments
	compile func(*compiler, []operand) operand          // for one whose kind or op depends on its arguments
	syntax  func(*compiler, string, []ast.Node) operand // for one that decides when its arguments are evaluated
	// A function with compile or syntax may leave out so many parameters, or with repeats add any number.
	optional int
	repeats  bool
}

// functions is a variable so that its entries can lead back to it.
var functions func() map[string]function

func init() {
	functions = sync.OnceValue(func() map[string]function {
		all := textFunctions()
		for _, more := range []map[string]function{numberFunctions(), dateFunctions(), listFunctions(), generalFunctions()} {
			maps.Copy(all, more)
		}
		return all
	})
}

func takes(kinds ...record.Kind) []record.Kind { return kinds }

func texts(defaults ...string) []value {
	values := make([]value, len(defaults))
	for i, s := range defaults {
		values[i] = record.TextValue(s)
	}
	return values
}

func textFunctions() map[string]function {
	const text, whole = record.Text, record.Int
	of := func(op op) function { return function{usage: "text", params: takes(text), result: text, op: op} }
	two := func(usage string, second, result record.Kind, op op) function {
		return function{usage: usage, params: takes(text, second), result: result, op: op}
	}
	trim := func(op op) function {
		return function{usage: "text, characters", params: takes(text, text), defaults: texts(""), result: text, op: op}
	}
	padding := func(onLeft bool) function {
		return function{usage: "text, length, character", params: takes(text, whole, text), defaults: texts(" "), result: text, wide: pad(onLeft)}
	}
	encode := func(op op) function { return function{usage: "value", params: takes(record.Any), result: text, op: op} }
	sha2 := encode(digest(func(dst, data []byte) []byte { sum := sha256.Sum256(data); return append(dst, sum[:]...) }))
	return map[string]function{
		"lower":       of(lower.apply),
		"upper":       of(upper.apply),
		"title":       of(title),
		"trim":        trim(trimWith(func(s string, _ func(rune) bool) string { return strings.TrimSpace(s) }, strings.Trim)),
		"trimLeft":    trim(trimWith(strings.TrimLeftFunc, strings.TrimLeft)),
		"trimRight":   trim(trimWith(strings.TrimRightFunc, strings.TrimRight)),
		"trimPrefix":  two("text, prefix", text, text, onTexts(strings.TrimPrefix)),
		"trimSuffix":  two("text, suffix", text, text, onTexts(strings.TrimSuffix)),
		"left":        two("text, length", whole, text, left),
		"right":       two("text, length", whole, text, right),
		"repeat":      two("text, times", whole, text, repeat),
		"indexOf":     two("text, part", text, whole, position(strings.Index)),
		"lastIndexOf": two("text, part", text, whole, position(strings.LastIndex)),
		"padLeft":     padding(true),
		"padRight":    padding(false),
		"substring":   {usage: "text, start, length", params: takes(text, whole, whole), defaults: []value{record.IntValue(math.MaxInt64)}, result: text, wide: substring},
		"replace":     {usage: "text, old, new", params: takes(text, text, text), compile: (*compiler).replace},
		"split": {usage: "text, separator", params: takes(text, text), compile: func(c *compiler, args []operand) operand {
			return listOf(text, c.strict("split", record.List, split, args...))
		}},
		"regexFind":    {usage: "text, pattern", params: takes(text, text), compile: (*compiler).regexFind},
		"regexReplace": {usage: "text, pattern, new", params: takes(text, text, text), compile: (*compiler).regexReplace},
		"hash":         sha2,
		"sha256":       sha2,
		"sha1":         encode(digest(func(dst, data []byte) []byte { sum := sha1.Sum(data); return append(dst, sum[:]...) })),
		"md5":          encode(digest(func(dst, data []byte) []byte { sum := md5.Sum(data); return append(dst, sum[:]...) })),
		"toBase64":     encode(toBase64),
		"fromBase64":   of(fromBase64),
		"toJSON":       encode(toJSON),
	}
}

// replace takes null for the new text as empty, as + does.
func (c *compiler) replace(args []operand) operand {
	for i := 1; i < len(args); i++ {
		if !args[i].constant || c.valueOf(args[i]).IsNull() {
			args[i] = c.join(args[i : i+1])
		}
	}
	return c.wide("replace", record.Text, replace, args)
}

func numberFunctions() map[string]function {
	const number, whole, text = record.Decimal, record.Int, record.Text
	rounds := func(mode rounding) function {
		return function{usage: "number, places", params: takes(number, whole), defaults: []value{record.IntValue(0)}, result: number, op: roundOp(mode)}
	}
	return map[string]function{
		"round":     rounds(halfUp),
		"roundEven": rounds(halfEven),
		"trunc":     rounds(towardZero),
		"floor":     rounds(downward),
		"ceil":      rounds(upward),
		"abs": {usage: "number", params: takes(number), compile: func(c *compiler, args []operand) operand {
			return c.strict("abs", args[0].kind, absolute, args...)
		}},
		"formatNumber": {usage: "number, places, decimal mark, thousands mark", params: takes(number, whole, text, text), defaults: texts(".", ""), result: text, wide: formatNumber},
	}
}

func dateFunctions() map[string]function {
	const when, whole, text = record.Timestamp, record.Int, record.Text
	part := func(op op) function { return function{usage: "time", params: takes(when), result: whole, op: op} }
	return map[string]function{
		"year":     part(datePart(func(year, _, _ int) int { return year })),
		"quarter":  part(datePart(func(_, month, _ int) int { return (month + 2) / 3 })),
		"month":    part(datePart(func(_, month, _ int) int { return month })),
		"day":      part(datePart(func(_, _, day int) int { return day })),
		"hour":     part(timePart(3600, 24)),
		"minute":   part(timePart(60, 60)),
		"second":   part(timePart(1, 60)),
		"week":     part(isoWeek),
		"weekday":  part(weekday),
		"unix":     part(unix),
		"fromUnix": {usage: "seconds", params: takes(record.Decimal), result: when, op: fromUnix},
		"add":      {usage: "time, count, unit", params: takes(when, whole, text), compile: (*compiler).addUnits},
		"between":  {usage: "from, to, unit", params: takes(when, when, text), compile: (*compiler).between},
		"startOf":  {usage: "time, unit", params: takes(when, text), compile: (*compiler).startOf},
		"format":   {usage: "time, layout", params: takes(when, text), compile: (*compiler).formatMoment},
		"inZone":   {usage: "time, zone", params: takes(when, text), compile: (*compiler).inZone},
		"now":      {compile: func(c *compiler, _ []operand) operand { return c.now() }},
		"today":    {compile: func(c *compiler, _ []operand) operand { return c.strict("day of", record.Date, dayOf, c.now()) }},
	}
}

func generalFunctions() map[string]function {
	const anything, text = record.Any, record.Text
	to := func(kind record.Kind) function {
		f := function{usage: "value", params: takes(anything), compile: func(c *compiler, args []operand) operand { return c.conversion(kind, args) }}
		if isNumber(kind) {
			f.usage, f.params, f.optional = "value, decimal mark, thousands mark", takes(anything, text, text), 2
		} else if isMoment(kind) {
			f.usage, f.params, f.optional = "value, layout, zone", takes(anything, text, text), 2
		}
		return f
	}
	return map[string]function{
		"text": to(text), "string": to(text), "int": to(record.Int), "decimal": to(record.Decimal), "float": to(record.Float),
		"bool": to(record.Bool), "date": to(record.Date), "timestamp": to(record.Timestamp),
		"isBlank": {usage: "value", params: takes(anything), compile: func(c *compiler, args []operand) operand {
			return c.lenient("isBlank", record.Bool, isBlank, args...)
		}},
		"absent": {compile: func(c *compiler, _ []operand) operand { return c.literal(record.Absent()) }},
		"reject": {usage: "reason", params: takes(text), compile: func(c *compiler, args []operand) operand {
			return c.emit(record.Null, step{op: reject}, args...)
		}},
		"try": {usage: "value, instead", params: takes(anything, anything), syntax: func(c *compiler, _ string, args []ast.Node) operand {
			return c.try(c.later(args[0]), c.later(args[1]))
		}},
	}
}

func reject(f *frame, reason, _ value) value {
	if reason.Text() == "" {
		return f.fail("rejected")
	}
	return f.fail("%s", reason.Text())
}

// conversion compiles the function that is named after a kind.
func (c *compiler) conversion(kind record.Kind, args []operand) operand {
	switch v := args[0]; {
	case isMoment(kind):
		return c.momentConversion(kind, args)
	case v.kind == record.List || v.kind == record.Object || isMoment(v.kind) && kind != record.Text:
		return c.failf("%s cannot be converted to %s", withArticle(v.kind), kind)
	case len(args) == 1:
		converted := c.convert(v, kind)
		converted.worded = kind == record.Text
		return converted
	}
	spelling := record.Spelling{Decimal: c.fixedText("the decimal mark", args[1])}
	if len(args) > 2 {
		spelling.Thousands = c.fixedText("the thousands mark", args[2])
	}
	if problem := checkMarks(spelling); problem != "" {
		return c.failf("%s", problem)
	}
	return c.strict("to "+kind.String(), kind, conversionTo(kind), args[0], c.text(marksOf(spelling)))
}

func (c *compiler) call(name string, nodes []ast.Node) operand {
	f, ok := functions()[name]
	if !ok {
		return c.unknownFunction(name)
	}
	if len(nodes) < len(f.params)-len(f.defaults)-f.optional || len(nodes) > len(f.params) && !f.repeats {
		return c.failf("wrong number of arguments: write %s(%s)", name, f.usage)
	}
	if f.syntax != nil {
		return f.syntax(c, name, nodes)
	}
	args := c.nodes(nodes)
	for i, arg := range args {
		args[i] = c.need(name, f.params[min(i, len(f.params)-1)], arg)
	}
	for len(f.defaults) > 0 && len(args) < len(f.params) {
		args = append(args, c.literal(f.defaults[len(args)-len(f.params)+len(f.defaults)]))
	}
	switch {
	case c.err != nil:
		return c.literal(null)
	case f.compile != nil:
		return f.compile(c, args)
	case f.wide != nil:
		return c.wide(name, f.result, f.wide, args)
	}
	return c.strict(name, f.result, f.op, args...)
}

func (c *compiler) unknownFunction(name string) operand {
	names := slices.Sorted(maps.Keys(functions()))
	elsewhere := map[string]string{
		"coalesce": "a ?? b", "ifnull": "a ?? b", "nvl": "a ?? b", "isnull": "a == nil", "iif": "test ? a : b",
		"contains": "a contains b", "hasprefix": "a startsWith b", "hassuffix": "a endsWith b", "substr": "substring", "length": "len",
		"tolower": "lower", "toupper": "upper", "tostring": "text", "lpad": "padLeft", "rpad": "padRight", "dateadd": "add", "datediff": "between",
		"duration": "add", "parsedate": "date(text, layout)", "formatdate": "format", "avg": "sum and count", "mean": "sum and count",
	}
	if instead, ok := elsewhere[record.FoldName(name)]; ok {
		return c.failf("unknown function %s: use %s", name, instead)
	}
	if nearest := job.Nearest(name, names); nearest != "" {
		return c.failf("unknown function %s: did you mean %s?", name, nearest)
	}
	return c.failf("unknown function %s: choose from %s", name, strings.Join(names, ", "))
}

// wide adds a step of many arguments, whose result is null if one of them is.
func (c *compiler) wide(name string, kind record.Kind, apply func(*frame, []value) value, args []operand) operand {
	slots := slotsOf(args)
	return c.lenient(name, kind, func(f *frame, _, _ value) value {
		f.args = f.args[:0]
		for _, from := range slots {
			if f.at(from).IsNull() {
				return *f.at(from)
			}
			f.args = append(f.args, *f.at(from))
		}
		return apply(f, f.args)
	}, args...)
}

// fixedText returns an argument that is checked once, before any record.
func (c *compiler) fixedText(what string, o operand) string {
	if !o.constant || o.kind != record.Text {
		c.failf("%s must be fixed text, in quotes or from a variable that is never set", what)
		return ""
	}
	return c.valueOf(o).Text()
}
