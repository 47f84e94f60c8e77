package tree

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"slices"
	"unsafe"

	"tranche/internal/record"
)

// BOM is UTF-8's byte order mark.
const BOM = "\uFEFF"

// View returns b as a string without a copy. It lasts as long as b stays as it is.
func View(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Peek returns the byte at i, or 0 past the end.
func Peek(text []byte, i int) byte {
	if uint(i) < uint(len(text)) {
		return text[i]
	}
	return 0
}

// SkipSpace returns the offset of the first byte from i on that is not white space in JSON and XML.
func SkipSpace(text []byte, i int) int {
	for uint(i) < uint(len(text)) && text[i] <= ' ' && 1<<text[i]&uint64(1<<' '|1<<'\n'|1<<'\r'|1<<'\t') != 0 {
		i++
	}
	return i
}

// Extend adds a stale element to a stack. It doubles a full one: the small steps that append takes
// with a long slice would leave four times its size as garbage.
func Extend[T any](stack []T) []T {
	if len(stack) == cap(stack) {
		stack = append(make([]T, 0, max(2*len(stack), 16)), stack...)
	}
	return stack[:len(stack)+1]
}

// Literal is text that is expected, in a form that is quick to compare. The zero Literal stands nowhere.
type Literal struct {
	words, mask [4]record.Word // of the first 32 bytes
	text        []byte
}

// Set copies text into the literal.
func (l *Literal) Set(text []byte) {
	l.text = append(slices.Grow(l.text[:0], 32), text...)
	for i := range l.words {
		l.mask[i] = 1<<max(0, 8*(len(text)-8*i)) - 1
		l.words[i] = record.WordAt(l.text[:32], 8*i) & l.mask[i]
	}
}

// Len is the length of the text.
func (l *Literal) Len() int { return len(l.text) }

// Opens reports whether two words agree with the literal's first 16 bytes. It is small enough to be inlined.
func (l *Literal) Opens(first, second record.Word) bool {
	return (first^l.words[0])&l.mask[0]|(second^l.words[1])&l.mask[1] == 0
}

// Continues is Opens for the next 16 bytes.
func (l *Literal) Continues(third, fourth record.Word) bool {
	return (third^l.words[2])&l.mask[2]|(fourth^l.words[3])&l.mask[3] == 0
}

// At reports whether the literal stands at offset i. Near the end of text, it may miss one that does.
func (l *Literal) At(text []byte, i int) bool {
	return len(l.text) > 0 && i+16 <= len(text) && l.Opens(record.WordAt(text, i), record.WordAt(text, i+8)) &&
		(len(l.text) <= 16 || bytes.HasPrefix(text[i:], l.text))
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

// Possible reports false if it is plain that no two fields share a name. It looks only at each name's length and ends.
func (t *Twins) Possible(fields []record.Field) bool {
	var seen [16]uint64
	for i := range fields {
		name, mark := fields[i].Name, uint32(0)
		if name != "" {
			mark = (uint32(len(name))<<16 | uint32(name[0])<<8 | uint32(name[len(name)-1])) * 0x9e3779b1 >> 22
		}
		if seen[mark/64]&(1<<(mark%64)) != 0 {
			return true
		}
		seen[mark/64] |= 1 << (mark % 64)
	}
	return false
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
