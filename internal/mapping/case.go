package mapping

import (
	"encoding/binary"
	"sync"
	"unicode"
	"unicode/utf8"

	"tranche/internal/record"
)

// letterCase changes text to one case.
type letterCase struct {
	first  byte // of the 26 ASCII letters that change
	change func(rune) rune
	// table has the changes of the European alphabets, as package unicode searches for each letter.
	table func() *[0x600]uint16
}

var lower, upper = newCase('A', unicode.ToLower), newCase('a', unicode.ToUpper)

func newCase(first byte, change func(rune) rune) *letterCase {
	return &letterCase{first, change, sync.OnceValue(func() *[0x600]uint16 {
		var table [0x600]uint16
		for r := range table {
			table[r] = uint16(change(rune(r)))
		}
		return &table
	})}
}

// apply changes ASCII eight bytes at a time.
func (c *letterCase) apply(f *frame, v, _ value) value {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	text, first := v.Text(), c.first
	changed := f.arena.Bytes(len(text))
	var seen record.Word
	if len(text) < 8 {
		for i := range changed {
			seen |= record.Word(text[i])
			changed[i] = text[i] ^ byte(bit(text[i]-first < 26))<<5
		}
	} else {
		atLeastFirst, pastLast := ones*record.Word(0x80-first), ones*record.Word(0x80-26-first)
		for i := 0; i < len(text); i += 8 {
			at := min(i, len(text)-8)
			word := record.WordAt(text, at)
			seen |= word
			binary.LittleEndian.PutUint64(changed[at:], uint64(word^((word+atLeastFirst)&^(word+pastLast)&highs)>>2))
		}
	}
	if seen.High() == 0 {
		return record.TextBytes(changed)
	}
	return f.keep(c.appendChanged(f.scratch[:0], text))
}

func (c *letterCase) appendChanged(dst []byte, text string) []byte {
	table := c.table()
	for _, r := range text {
		if int(r) < len(table) {
			r = rune(table[r])
		} else if r < 0x2E00 || r >= 0xA640 { // Chinese and Japanese lie between, and have no case.
			r = c.change(r)
		}
		dst = utf8.AppendRune(dst, r)
	}
	return dst
}

func title(f *frame, v, _ value) value {
	text, inWord := f.scratch[:0], false
	for _, r := range v.Text() {
		if inWord {
			text = utf8.AppendRune(text, unicode.ToLower(r))
		} else {
			text = utf8.AppendRune(text, unicode.ToTitle(r))
		}
		inWord = unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark)
	}
	return f.keep(text)
}
