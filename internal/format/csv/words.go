package csv

import (
	"encoding/binary"
	"math/bits"
)

// These functions look at eight bytes at once, in plain integers, so they work on every processor.

const (
	lowBits  = 0x7f7f7f7f7f7f7f7f
	highBits = 0x8080808080808080
)

// spread repeats a byte across a word.
func spread(c byte) uint64 { return uint64(c) * 0x0101010101010101 }

// matches sets the high bit of each byte of word that equals the spread ASCII byte.
func matches(word, spread uint64) uint64 {
	return ^((word&lowBits ^ spread) + lowBits | word) & highBits
}

// firstMatch is the index of the first byte that matches set.
func firstMatch(found uint64) int { return bits.TrailingZeros64(found) / 8 }

// marks returns one bit for each byte of block, set where it equals either spread ASCII byte.
func marks(block *[64]byte, a, b uint64) uint64 {
	load := binary.LittleEndian.Uint64
	return wordMarks(load(block[0:]), a, b) | wordMarks(load(block[8:]), a, b)<<8 |
		wordMarks(load(block[16:]), a, b)<<16 | wordMarks(load(block[24:]), a, b)<<24 |
		wordMarks(load(block[32:]), a, b)<<32 | wordMarks(load(block[40:]), a, b)<<40 |
		wordMarks(load(block[48:]), a, b)<<48 | wordMarks(load(block[56:]), a, b)<<56
}

func wordMarks(word, a, b uint64) uint64 {
	low := word & lowBits
	found := ^(((low^a)+lowBits)&((low^b)+lowBits) | word) & highBits
	return found * 0x0002040810204081 >> 56 // gathers the eight high bits
}
