package mapping

import (
	"encoding/base64"
	"encoding/hex"
	"strings"
	"unicode"
	"unicode/utf8"

	"tranche/internal/record"
)

// longestText bounds what pad, repeat and replace make of a number or text in the data.
const longestText = 64 << 20

func (f *frame) join(slots []slot) value {
	size := 0
	for _, from := range slots {
		size += len(f.at(from).Text())
	}
	joined, at := f.arena.Bytes(size), 0
	for _, from := range slots {
		// Most parts are short, and these few moves cost less than choosing among the many ways to copy.
		part, to := f.at(from).Bytes(), joined[at:]
		switch n := len(part); {
		case n > 16:
			copy(to, part)
		case n >= 4:
			inner := n >> 3 << 2
			*(*[4]byte)(to), *(*[4]byte)(to[n-4:]) = [4]byte(part), [4]byte(part[n-4:])
			*(*[4]byte)(to[inner:]), *(*[4]byte)(to[n-4-inner:]) = [4]byte(part[inner:]), [4]byte(part[n-4-inner:])
		case n > 0:
			to[0], to[n/2], to[n-1] = part[0], part[n/2], part[n-1]
		}
		at += len(part)
	}
	return record.TextBytes(joined)
}

// trimWith removes the characters of the second argument, or else white space.
func trimWith(spaces func(string, func(rune) bool) string, set func(s, cutset string) string) op {
	return func(_ *frame, v, cutset value) value {
		if cutset.Text() == "" {
			return record.TextValue(spaces(v.Text(), unicode.IsSpace))
		}
		return record.TextValue(set(v.Text(), cutset.Text()))
	}
}

func onTexts(change func(a, b string) string) op {
	return func(_ *frame, a, b value) value { return record.TextValue(change(a.Text(), b.Text())) }
}

// skip returns the byte offset of character n. A negative n counts from the end.
func skip(s string, n int64) int {
	at := 0
	if n < 0 {
		for at = len(s); n < 0 && at > 0; n++ {
			_, size := utf8.DecodeLastRuneInString(s[:at])
			at -= size
		}
	}
	for ; n > 0 && at < len(s); n-- {
		_, size := utf8.DecodeRuneInString(s[at:])
		at += size
	}
	return at
}

func substring(_ *frame, args []value) value {
	s := args[0].Text()
	s = s[skip(s, args[1].Int()):]
	return record.TextValue(s[:skip(s, max(args[2].Int(), 0))])
}

func left(_ *frame, v, n value) value {
	return record.TextValue(v.Text()[:skip(v.Text(), max(n.Int(), 0))])
}

func right(_ *frame, v, n value) value {
	if n.Int() <= 0 {
		return record.TextValue("")
	}
	return record.TextValue(v.Text()[skip(v.Text(), -n.Int()):])
}

// position counts characters, where find counts bytes.
func position(find func(s, part string) int) op {
	return func(_ *frame, v, part value) value {
		at := find(v.Text(), part.Text())
		if at > 0 {
			at = utf8.RuneCountInString(v.Text()[:at])
		}
		return record.IntValue(int64(at))
	}
}

func (f *frame) tooMuchText() value {
	return f.fail("the result would be longer than %d MiB", longestText>>20)
}

func replace(f *frame, args []value) value {
	s, old, text := args[0].Text(), args[1].Text(), f.scratch[:0]
	for old != "" && len(text) <= longestText {
		before, after, found := strings.Cut(s, old)
		if !found {
			break
		}
		text, s = append(append(text, before...), args[2].Text()...), after
	}
	switch {
	case len(text) > longestText:
		return f.tooMuchText()
	case len(s) == len(args[0].Text()):
		return args[0]
	}
	return f.keep(append(text, s...))
}

func split(f *frame, v, separator value) value {
	items := f.arena.Values(strings.Count(v.Text(), separator.Text()) + 1)[:0]
	if v.Text() != "" {
		for part := range strings.SplitSeq(v.Text(), separator.Text()) {
			items = append(items, record.TextValue(part))
		}
	}
	return record.ListValue(items)
}

func repeat(f *frame, v, count value) value {
	size := int64(len(v.Text()))
	if size > 0 && count.Int() > longestText/size {
		return f.tooMuchText()
	}
	text := f.arena.Bytes(int(size * max(count.Int(), 0)))
	for at := 0; at < len(text); {
		at += copy(text[at:], v.Text())
	}
	return record.TextBytes(text)
}

// pad never cuts text that is too long.
func pad(onLeft bool) func(*frame, []value) value {
	return func(f *frame, args []value) value {
		s, filler := args[0].Text(), args[2].Text()
		missing := max(args[1].Int(), 0) - int64(utf8.RuneCountInString(s))
		switch {
		case utf8.RuneCountInString(filler) != 1:
			return f.fail("pad with one character, not %s", show(args[2]))
		case missing <= 0:
			return args[0]
		}
		padding := repeat(f, args[2], record.IntValue(missing)).Text()
		if onLeft {
			s, padding = padding, s
		}
		return f.keep(append(append(f.scratch[:0], s...), padding...))
	}
}

// contentOf returns binary data as it is, and any other value as text.
func (f *frame) contentOf(v value) []byte {
	if v = v.Scalar(); v.Kind() == record.Text || v.Kind() == record.Bytes {
		return v.Bytes()
	}
	return f.keep(v.AppendText(f.scratch[:0])).Bytes()
}

func digest(appendSum func(dst, data []byte) []byte) op {
	return func(f *frame, v, _ value) value {
		data := f.contentOf(v)
		f.scratch = appendSum(f.scratch[:0], data)
		text := f.arena.Bytes(2 * len(f.scratch))
		hex.Encode(text, f.scratch)
		return record.TextBytes(text)
	}
}

func toBase64(f *frame, v, _ value) value {
	data := f.contentOf(v)
	return f.keep(base64.StdEncoding.AppendEncode(f.scratch[:0], data))
}

func fromBase64(f *frame, v, _ value) value {
	data, err := base64.StdEncoding.AppendDecode(f.scratch[:0], v.Bytes())
	if err != nil || !utf8.Valid(data) {
		return f.fail("%s is not UTF-8 text in base64", show(v))
	}
	return f.keep(data)
}

func toJSON(f *frame, v, _ value) value { return f.keep(v.AppendJSON(f.scratch[:0])) }

func isBlank(_ *frame, v, _ value) value {
	v = trimmed(v)
	return record.BoolValue(v.IsNull() || v.Kind() == record.List && len(v.Items()) == 0)
}

// textTest compiles the operators that test text. They are false on null.
func (c *compiler) textTest(operator string, a, b operand) operand {
	a, b = c.need(operator, record.Text, a), c.need(operator, record.Text, b)
	if operator == "matches" {
		p := c.pattern(b)
		return c.lenient(operator, record.Bool, func(f *frame, a, _ value) value {
			return record.BoolValue(!a.IsNull() && p.occursIn(&f.search, a.Text()))
		}, a, b)
	}
	test := map[string]func(s, part string) bool{"contains": strings.Contains, "startsWith": strings.HasPrefix, "endsWith": strings.HasSuffix}[operator]
	return c.lenient(operator, record.Bool, func(_ *frame, a, b value) value {
		return record.BoolValue(!a.IsNull() && !b.IsNull() && test(a.Text(), b.Text()))
	}, a, b)
}
