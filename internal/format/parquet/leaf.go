package parquet

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"math/big"
	"math/bits"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	meta "github.com/parquet-go/parquet-go/format"

	"tranche/internal/record"
)

const (
	pageBytes   = 56 << 10 // Snappy is faster below 64 KiB
	pageEntries = 1 << 15
	wideBytes   = 16
)

// leafWriter makes one column chunk: a dictionary while that pays, then plain values, all in Snappy pages.
type leafWriter struct {
	shape Shape
	levels
	path  []string
	width int // of a number

	defs, reps []uint8
	plain      []byte
	indexes    []int32
	dictionary dictionary
	indexing   bool

	pages           []byte
	unpackedSize    int64
	entries, nulls  int64
	least, greatest int64
	body, scratch   []byte
}

func newLeafWriter(shape Shape, at levels, path []string) *leafWriter {
	w := &leafWriter{shape: shape, levels: at, path: path}
	if !shape.isWide() {
		w.width = widths[shape.physical()]
	}
	w.reset()
	return w
}

func (w *leafWriter) reset() {
	w.pages, w.unpackedSize, w.entries, w.nulls, w.least, w.greatest = w.pages[:0], 0, 0, 0, math.MaxInt64, math.MinInt64
	w.dictionary.reset()
	w.indexing = w.shape.Kind != record.Bool && !w.shape.isWide()
}

func (w *leafWriter) addLevels(at levels) {
	if w.defs = append(w.defs, at.def); w.rep > 0 {
		w.reps = append(w.reps, at.rep)
	}
}

func (w *leafWriter) add(v record.Value, rep uint8) {
	w.addLevels(levels{w.def, rep})
	var n int64
	switch w.shape.Kind {
	case record.Text, record.Bytes:
		if w.indexing {
			w.indexes = append(w.indexes, w.dictionary.ofText(v.Text()))
		} else {
			w.plain = appendText(w.plain, v.Text())
		}
		return
	case record.Bool:
		w.plain = append(w.plain, byte(v.Int()))
		return
	case record.Decimal:
		if w.shape.isWide() {
			w.plain = appendWide(w.plain, v, w.shape.Scale)
			return
		}
		coefficient, scale, _ := v.Scaled()
		n = coefficient * record.Tens[w.shape.Scale-scale]
	case record.Int:
		n = v.Int()
	case record.Date:
		n = v.Days()
	case record.Float:
		n = int64(math.Float64bits(v.Float()))
	case record.Timestamp:
		seconds, nanos, _ := v.Instant()
		if n = seconds*1e6 + int64(nanos)/1000; w.shape.Fine {
			n = seconds*1e9 + int64(nanos)
		}
	}
	w.least, w.greatest = min(w.least, n), max(w.greatest, n)
	if w.indexing {
		w.indexes = append(w.indexes, w.dictionary.ofNumber(uint64(n), w.width))
	} else {
		w.plain = appendNumber(w.plain, uint64(n), w.width)
	}
}

func appendText(dst []byte, text string) []byte {
	return append(little.AppendUint32(dst, uint32(len(text))), text...)
}

func appendNumber(dst []byte, n uint64, width int) []byte {
	return little.AppendUint64(dst, n)[:len(dst)+width]
}

// appendWide appends a decimal at a scale, in big-endian two's complement.
func appendWide(dst []byte, v record.Value, scale int32) []byte {
	if n, own, small := v.Scaled(); small && scale-own <= narrowDigits {
		power := uint64(record.Tens[scale-own])
		high, low := bits.Mul64(uint64(n), power)
		if n < 0 {
			high -= power
		}
		return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, high), low)
	}
	d := v.Big()
	n := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale+d.Exponent)), nil)
	if n.Mul(n, d.Coeff.MathBigInt()); d.Negative && n.Sign() != 0 {
		n.Sub(new(big.Int).Lsh(big.NewInt(1), 8*wideBytes), n)
	}
	return append(dst, n.FillBytes(make([]byte, wideBytes))...)
}

func (w *leafWriter) pageIsFull() bool {
	return len(w.plain) >= pageBytes || len(w.defs) >= pageEntries || w.indexing && w.dictionary.isFull()
}

func (w *leafWriter) size() int {
	return len(w.pages) + len(w.plain) + len(w.dictionary.plain) + len(w.defs) + 4*len(w.indexes)
}

func (w *leafWriter) endPage() {
	if len(w.defs) == 0 {
		return
	}
	w.body = w.body[:0]
	if w.rep > 0 {
		w.appendLevels(w.reps, w.rep)
	}
	w.appendLevels(w.defs, w.def)
	page := meta.DataPageHeader{NumValues: int32(len(w.defs)), DefinitionLevelEncoding: meta.RLE, RepetitionLevelEncoding: meta.RLE}
	switch {
	case len(w.indexes) > 0:
		page.Encoding = meta.RLEDictionary
		w.scratch, _ = new(rle.DictionaryEncoding).EncodeInt32(w.scratch, w.indexes) // Any index fits.
		w.body = append(w.body, w.scratch...)
	case w.shape.Kind == record.Bool:
		for i, bit := range w.plain {
			if i%8 == 0 {
				w.body = append(w.body, 0)
			}
			w.body[len(w.body)-1] |= bit << (i % 8)
		}
	default:
		w.body = append(w.body, w.plain...)
	}
	w.pages = w.appendPage(w.pages, meta.PageHeader{Type: meta.DataPage, DataPageHeader: thrift.New(page)}, w.body)
	w.entries += int64(len(w.defs))
	w.indexing = w.indexing && !w.dictionary.isFull()
	w.defs, w.reps, w.plain, w.indexes = w.defs[:0], w.reps[:0], w.plain[:0], w.indexes[:0]
}

func (w *leafWriter) appendLevels(levels []uint8, highest uint8) {
	w.scratch, _ = (&rle.Encoding{BitWidth: bits.Len8(highest)}).EncodeLevels(w.scratch, levels) // Any level fits.
	w.body = append(little.AppendUint32(w.body, uint32(len(w.scratch))), w.scratch...)
}

func (w *leafWriter) appendPage(dst []byte, header meta.PageHeader, body []byte) []byte {
	w.scratch = s2.EncodeSnappy(resize(w.scratch[:0], s2.MaxEncodedLen(len(body))), body)
	header.UncompressedPageSize, header.CompressedPageSize = int32(len(body)), int32(len(w.scratch))
	header.CRC = int32(crc32.ChecksumIEEE(w.scratch))
	encoded, _ := thrift.Marshal(compact, &header) // Its fields are plain numbers.
	w.unpackedSize += int64(len(encoded) + len(body))
	return append(append(dst, encoded...), w.scratch...)
}

// end returns the chunk that starts at an offset: its metadata, and its bytes in two pieces.
// They are valid until the next value is added.
func (w *leafWriter) end(offset int64) (chunk meta.ColumnMetaData, dictionary, pages []byte) {
	w.endPage()
	chunk = meta.ColumnMetaData{Type: w.shape.physical(), Encoding: []meta.Encoding{meta.Plain, meta.RLE}, PathInSchema: w.path, Codec: meta.Snappy, NumValues: w.entries}
	if entries := w.dictionary.count; entries > 0 {
		header := meta.PageHeader{Type: meta.DictionaryPage, DictionaryPageHeader: thrift.New(meta.DictionaryPageHeader{NumValues: entries})}
		dictionary = w.appendPage(nil, header, w.dictionary.plain)
		chunk.Encoding, chunk.DictionaryPageOffset = append(chunk.Encoding, meta.RLEDictionary), offset
	}
	chunk.DataPageOffset = offset + int64(len(dictionary))
	chunk.TotalCompressedSize, chunk.TotalUncompressedSize = int64(len(dictionary)+len(w.pages)), w.unpackedSize
	if chunk.Statistics.NullCount = w.nulls; w.least <= w.greatest && w.shape.Kind != record.Float {
		chunk.Statistics.MinValue = appendNumber(nil, uint64(w.least), w.width)
		chunk.Statistics.MaxValue = appendNumber(nil, uint64(w.greatest), w.width)
	}
	pages = w.pages
	w.reset()
	return chunk, dictionary, pages
}
