package tree

import (
	"hash/maphash"
	"math/bits"
	"slices"
	"strings"
	"unsafe"

	"tranche/internal/record"
)

// BOM is UTF-8's byte order mark.
const BOM = "\uFEFF"

// View returns b as a string without a copy. It lasts as long as b stays as it is.
func View(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// SkipSpace returns the offset of the first byte from i on that is not white space in JSON and XML.
func SkipSpace(text []byte, i int) int {
	for uint(i) < uint(len(text)) && text[i] <= ' ' && 1<<text[i]&uint64(1<<' '|1<<'\n'|1<<'\r'|1<<'\t') != 0 {
		i++
	}
	return i
}

// Literal is text that is expected, in a form that is quick to compare.
type Literal struct {
	Text        string
	words, mask [2]record.Word // of the first 16 bytes
}

// NewLiteral prepares text.
func NewLiteral(text string) Literal {
	l := Literal{Text: text}
	for i := range min(len(text), 16) {
		l.words[i/8] |= record.Word(text[i]) << (i % 8 * 8)
		l.mask[i/8] |= 0xFF << (i % 8 * 8)
	}
	return l
}

// At reports whether the literal stands at offset i. Near the end of text, it may miss one that does.
func (l *Literal) At(text []byte, i int) bool {
	return i+16 <= len(text) &&
		(record.WordAt(text, i)^l.words[0])&l.mask[0]|(record.WordAt(text, i+8)^l.words[1])&l.mask[1] == 0 &&
		(len(l.Text) <= 16 || strings.HasPrefix(View(text[i:]), l.Text))
}

// Twins finds the fields of an object that share a name, in linear time and without allocating.
type Twins struct {
	slots []int32 // a hash table of indexes plus one; empty for an object small enough to search
}

var twinSeed = maphash.MakeSeed()

// Reset starts on an object of n fields.
func (t *Twins) Reset(n int) {
	t.slots = t.slots[:0]
	if n > 16 {
		size := 2 << bits.Len(uint(n))
		t.slots = slices.Grow(t.slots, size)[:size]
		clear(t.slots)
	}
}

// Find returns the index of name in kept, or len(kept), where the caller must then add it.
func (t *Twins) Find(kept []record.Field, name string) int {
	if len(t.slots) == 0 {
		for i := range kept {
			if other := kept[i].Name; len(other) == len(name) && (name == "" || other[0] == name[0] && other == name) {
				return i
			}
		}
		return len(kept)
	}
	for at := maphash.String(twinSeed, name); ; at++ {
		slot := &t.slots[at&uint64(len(t.slots)-1)]
		if *slot == 0 {
			*slot = int32(len(kept) + 1)
			return len(kept)
		}
		if kept[*slot-1].Name == name {
			return int(*slot - 1)
		}
	}
}
