package mapping

import (
	"regexp"
	"strconv"

	"tranche/internal/record"
)

func (c *compiler) pattern(o operand) *pattern {
	full, err := regexp.Compile(c.fixedText("the pattern", o))
	if err != nil {
		c.failf("%v", err)
		full = regexp.MustCompile("")
	}
	return newPattern(full)
}

// regexFind gives the first group of the first match, or the whole match if there is no group.
func (c *compiler) regexFind(args []operand) operand {
	p := c.pattern(args[1])
	group := min(p.NumSubexp(), 1)
	return c.strict("regexFind", record.Text, func(f *frame, v, _ value) value {
		at := p.find(&f.search, v.Text())
		if at == nil || at[2*group] < 0 {
			return null
		}
		return record.TextValue(v.Text()[at[2*group]:at[2*group+1]])
	}, args...)
}

func (c *compiler) regexReplace(args []operand) operand {
	p, replacement := c.pattern(args[1]), c.fixedText("the replacement", args[2])
	for _, use := range regexp.MustCompile(`\$\$|\$\{?(\w+)`).FindAllStringSubmatch(replacement, -1) {
		if n, err := strconv.Atoi(use[1]); use[1] != "" && p.SubexpIndex(use[1]) < 0 && (err != nil || n > p.NumSubexp()) {
			c.failf("the replacement names the group $%s, which the pattern lacks: write ${1} before a letter or digit, and $$ for a dollar sign", use[1])
		}
	}
	return c.strict("regexReplace", record.Text, func(f *frame, v, _ value) value {
		return f.keep(p.appendReplaced(f.scratch[:0], &f.search, v.Text(), replacement))
	}, args...)
}
