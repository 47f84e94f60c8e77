package record

import "math/bits"

// Word is eight bytes of text, the first in its lowest bits, to be searched at once.
// A search sets the top bit of the first byte that matches, and maybe of later ones that do not.
type Word uint64

const (
	lowBits  Word = 0x0101010101010101
	highBits Word = 0x8080808080808080
)

// WordAt loads the eight bytes at offset i.
func WordAt[T string | []byte](text T, i int) Word {
	b := text[i : i+8]
	return Word(b[0]) | Word(b[1])<<8 | Word(b[2])<<16 | Word(b[3])<<24 | Word(b[4])<<32 | Word(b[5])<<40 | Word(b[6])<<48 | Word(b[7])<<56
}

// Equal searches for c.
func (w Word) Equal(c byte) Word { return (w ^ lowBits*Word(c)).Below(1) }

// Each searches for the ASCII byte c, and sets the top bit of exactly those that match.
func (w Word) Each(c byte) Word { return ^((w&^highBits ^ lowBits*Word(c)) + ^highBits | w) & highBits }

// Below searches for a byte less than c, which is at most 128.
func (w Word) Below(c byte) Word { return (w - lowBits*Word(c)) &^ w & highBits }

// High searches for a byte that is not ASCII.
func (w Word) High() Word { return w & highBits }

// First is the index of the first byte that a search found.
func (w Word) First() int { return bits.TrailingZeros64(uint64(w)) >> 3 }
