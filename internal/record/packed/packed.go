// Package packed stores batches in a compact binary form, for spools and staged parts.
//
// A stream is a run of blocks, and can be read from the start of any of them. A block is a version
// byte, then its row count, body length and body checksum as little-endian 32-bit numbers, then the
// body. Each row of the body is a byte of flags, what those announce, and one tagged value per column.
package packed

import "hash/crc32"

const (
	version    = 1
	headerSize = 13
	// blockSize is the body length after which a block ends, though never within a record.
	blockSize = 64 << 10
)

// The flags of a row, in the order of what follows them.
const (
	hasRecord = 1 << iota // the distance from the block's previous record number
	hasLine
	hasOnly
	hasFault // a reason and the raw record
)

// The tags of values. A tag from tagShortText on is text of (tag - tagShortText) bytes.
const (
	tagNull = iota
	tagAbsent
	tagFalse
	tagTrue
	tagInt
	tagDecimal
	tagBigDecimal
	tagFloat
	tagDate
	tagInstant
	tagZonedInstant
	tagText
	tagBytes
	tagObject
	tagList
	tagShortText = 32
)

// checksum uses the IEEE polynomial, which needs no table where the processor helps.
func checksum(body []byte) uint32 { return crc32.ChecksumIEEE(body) }
