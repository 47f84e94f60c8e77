package mapping

import (
	"regexp"

	"tranche/internal/record"
)

func (c *compiler) pattern(o operand) *regexp.Regexp {
	p, err := regexp.Compile(c.fixedText("the pattern", o))
	if err != nil {
		c.failf("%v", err)
		return regexp.MustCompile("")
	}
	return p
}

// regexFind gives the first group of the first match, or the whole match if there is no group.
func (c *compiler) regexFind(args []operand) operand {
	p := c.pattern(args[1])
	group := min(p.NumSubexp(), 1)
	return c.strict("regexFind", record.Text, func(_ *frame, v, _ value) value {
		at := p.FindStringSubmatchIndex(v.Text())
		if at == nil || at[2*group] < 0 {
			return null
		}
		return record.TextValue(v.Text()[at[2*group]:at[2*group+1]])
	}, args...)
}

func (c *compiler) regexReplace(args []operand) operand {
	p, replacement := c.pattern(args[1]), c.fixedText("the replacement", args[2])
	return c.strict("regexReplace", record.Text, func(_ *frame, v, _ value) value {
		return record.TextValue(p.ReplaceAllString(v.Text(), replacement))
	}, args...)
}
