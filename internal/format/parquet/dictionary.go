package parquet

import (
	"hash/maphash"
	"math/bits"
	"math/rand/v2"

	"tranche/internal/record"
)

// A dictionary pays only for values that repeat. Beyond these sizes, the rest of a chunk is plain.
const (
	dictionaryEntries = 2048
	dictionaryBytes   = 256 << 10
)

// dictionary numbers distinct values. It takes the few that may arrive after it is full, too.
type dictionary struct {
	plain []byte
	count int32
	slots []slot
}

// slot holds a value of up to 16 bytes whole, in two words. Of a longer one it holds a hash.
type slot struct {
	a, b   uint64
	size   uint32
	end    uint32 // of the value in plain; 0 if the slot is free
	number int32
}

var (
	seed = maphash.MakeSeed()
	salt = rand.Uint64()
)

func (d *dictionary) reset() {
	clear(d.slots)
	d.plain, d.count = d.plain[:0], 0
}

func (d *dictionary) isFull() bool {
	return d.count >= dictionaryEntries || len(d.plain) >= dictionaryBytes
}

// find returns the value's slot, or the free one that it would take. Long is the value, if it has more than 16 bytes.
func (d *dictionary) find(a, b uint64, size uint32, long string) *slot {
	if 2*int(d.count) >= len(d.slots) {
		d.grow()
	}
	high, low := bits.Mul64(a^salt, b^0x9e3779b97f4a7c15)
	for at := high ^ low; ; at++ {
		s := &d.slots[at&uint64(len(d.slots)-1)]
		if s.end == 0 || s.a == a && s.b == b && s.size == size && (size <= 16 || string(d.plain[s.end-size:s.end]) == long) {
			return s
		}
	}
}

func (d *dictionary) grow() {
	old := d.slots
	d.slots = make([]slot, max(16, 4*len(old)))
	for _, s := range old {
		if s.end > 0 {
			*d.find(s.a, s.b, s.size, "") = s
		}
	}
}

func (d *dictionary) fill(s *slot, a, b uint64, size uint32) {
	*s = slot{a, b, size, uint32(len(d.plain)), d.count}
	d.count++
}

func (d *dictionary) ofNumber(n uint64, width int) int32 {
	s := d.find(n, 0, 0, "")
	if s.end == 0 {
		d.plain = appendNumber(d.plain, n, width)
		d.fill(s, n, 0, 0)
	}
	return s.number
}

func (d *dictionary) ofText(text string) int32 {
	var a, b uint64
	switch n := len(text); {
	case n > 16:
		a = maphash.String(seed, text)
	case n >= 8:
		a, b = uint64(record.WordAt(text, 0)), uint64(record.WordAt(text, n-8))
	case n >= 4:
		a, b = uint64(little.Uint32([]byte(text[:4]))), uint64(little.Uint32([]byte(text[n-4:])))
	case n > 0:
		a = uint64(text[0]) | uint64(text[n/2])<<8 | uint64(text[n-1])<<16
	}
	s := d.find(a, b, uint32(len(text)), text)
	if s.end == 0 {
		d.plain = appendText(d.plain, text)
		d.fill(s, a, b, uint32(len(text)))
	}
	return s.number
}
