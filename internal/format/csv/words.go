package csv

import (
	"encoding/binary"
	"unsafe"

	"tranche/internal/record"
)

// marks returns one bit for each byte of block, set where it is the ASCII byte c.
func marks(block *[64]byte, c byte) uint64 {
	return gather(record.WordAt(block[:], 0).Each(c)) | gather(record.WordAt(block[:], 8).Each(c))<<8 |
		gather(record.WordAt(block[:], 16).Each(c))<<16 | gather(record.WordAt(block[:], 24).Each(c))<<24 |
		gather(record.WordAt(block[:], 32).Each(c))<<32 | gather(record.WordAt(block[:], 40).Each(c))<<40 |
		gather(record.WordAt(block[:], 48).Each(c))<<48 | gather(record.WordAt(block[:], 56).Each(c))<<56
}

// gather moves the top bits of a word's bytes next to each other.
func gather(found record.Word) uint64 { return uint64(found) * 0x0002040810204081 >> 56 }

// move8, move4 and move1 copy so many bytes at an offset, and return them. The caller checks the bounds.

func move8(to, from unsafe.Pointer, at int) record.Word {
	word := binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(from, at))[:])
	binary.LittleEndian.PutUint64((*[8]byte)(unsafe.Add(to, at))[:], word)
	return record.Word(word)
}

func move4(to, from unsafe.Pointer, at int) record.Word {
	half := binary.LittleEndian.Uint32((*[4]byte)(unsafe.Add(from, at))[:])
	binary.LittleEndian.PutUint32((*[4]byte)(unsafe.Add(to, at))[:], half)
	return record.Word(half)
}

func move1(to, from unsafe.Pointer, at int) record.Word {
	c := *(*byte)(unsafe.Add(from, at))
	*(*byte)(unsafe.Add(to, at)) = c
	return record.Word(c)
}
