package record

import (
	"encoding/binary"
	"math/bits"
)

// Word is eight bytes of text, the first in its lowest bits, to be searched at once.
// A search sets the top bit of the first byte that matches, and maybe of later ones that do not.
type Word uint64

const (
	lowBits  Word = 0x0101010101010101
	highBits Word = 0x8080808080808080
)

// WordAt loads the eight bytes at offset i.
func WordAt[T string | []byte](text T, i int) Word {
	return Word(binary.LittleEndian.Uint64([]byte(text[i : i+8])))
}

// Equal searches for c.
func (w Word) Equal(c byte) Word { return (w ^ lowBits*Word(c)).Below(1) }

// Each searches for the ASCII byte c, and sets the top bit of exactly those that match.
func (w Word) Each(c byte) Word { return ^((w&^highBits ^ lowBits*Word(c)) + ^highBits | w) & highBits }

// Below searches for a byte less than c, which is at most 128.
func (w Word) Below(c byte) Word { return (w - lowBits*Word(c)) &^ w & highBits }

// Escapes searches for what a JSON string must escape: a quote, a backslash or a control character.
// Flipping one bit makes the quote the byte just above the control characters.
func (w Word) Escapes() Word {
	return (((w ^ lowBits*2) - lowBits*'!') | ((w ^ lowBits*'\\') - lowBits)) &^ w & highBits
}

// High searches for a byte that is not ASCII.
func (w Word) High() Word { return w & highBits }

// First is the index of the first byte that a search found.
func (w Word) First() int { return bits.TrailingZeros64(uint64(w)) >> 3 }
