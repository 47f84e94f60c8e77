package parquet

import (
	"encoding/binary"
	"fmt"

	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/encoding/delta"
	meta "github.com/parquet-go/parquet-go/format"
	"github.com/segmentio/asm/ascii"

	"tranche/internal/record"
)

// values are those of a page that are not yet taken. Every encoding is brought to one of four forms.
type values struct {
	form       form
	plain      []byte
	width      int
	ascii      bool     // plain is text that needs no check
	numbers    []uint32 // indexes into dictionary, or offsets into plain
	dictionary []record.Value
	convert    converter

	plainBuffer  []byte
	numberBuffer []uint32
}

type form uint8

const (
	fixed    form = iota // plain holds values of one width
	prefixed             // each value in plain follows its length
	bounded              // numbers holds each value's start in plain, and the last one's end
	indexed
)

func (v *values) take() record.Value {
	var b []byte
	switch v.form {
	case indexed:
		index := v.numbers[0]
		v.numbers = v.numbers[1:]
		return v.dictionary[index]
	case fixed:
		b, v.plain = cut(v.plain, v.width)
	case prefixed:
		b, v.plain = cut(v.plain[4:], int(little.Uint32(v.plain)))
	case bounded:
		b, v.numbers = v.plain[v.numbers[0]:v.numbers[1]:len(v.plain)], v.numbers[1:]
	}
	return v.convert(b)
}

// fill takes n values into every stride-th of dst, and reports whether all are valid.
func (v *values) fill(dst []record.Value, stride, n int) (valid bool) {
	valid = true
	switch plain := v.plain; {
	case v.form == indexed:
		for i, index := range v.numbers[:n:len(v.numbers)] {
			value := v.dictionary[index]
			dst[i*stride], valid = value, valid && !value.IsNull()
		}
		v.numbers = v.numbers[n:]
	case v.form == prefixed && v.ascii:
		for i := range n {
			var text []byte
			text, plain = cut(plain[4:], int(little.Uint32(plain)))
			dst[i*stride] = record.TextBytes(text)
		}
		v.plain = plain
	default:
		for i := range n {
			value := v.take()
			dst[i*stride], valid = value, valid && !value.IsNull()
		}
	}
	return valid
}

func (v *values) skip(n int) {
	switch v.form {
	case fixed:
		v.plain = v.plain[n*v.width:]
	case prefixed:
		for range n {
			v.plain = v.plain[4+int(little.Uint32(v.plain)):]
		}
	default:
		v.numbers = v.numbers[n:]
	}
}

func (v *values) decode(leaf *node, encoding meta.Encoding, src []byte, count int) (err error) {
	v.form, v.plain, v.width, v.convert = fixed, src, leaf.width, leaf.convert
	switch {
	case count == 0:
		return nil
	case usesDictionary(encoding):
		v.numberBuffer = resize(v.numberBuffer[:0], count)
		v.form, v.numbers = indexed, v.numberBuffer
		return decodeRuns(v.numbers, src[1:], uint(src[0]))
	case leaf.physical == meta.Boolean:
		v.plainBuffer = resize(v.plainBuffer[:0], count)
		if v.plain = v.plainBuffer; encoding == meta.RLE {
			return decodeRuns(v.plain, src[4:], 1)
		}
		unpackBits(v.plain, src[:(count+7)/8:len(src)], 1)
	case encoding == meta.Plain:
		if leaf.width == 0 {
			v.form, v.ascii = prefixed, leaf.kind == record.Text && ascii.Valid(src)
		}
	case encoding == meta.ByteStreamSplit:
		v.plainBuffer = resize(v.plainBuffer[:0], count*v.width)
		v.plain = v.plainBuffer
		for stream := range v.width {
			for i, b := range src[stream*count : (stream+1)*count : len(src)] {
				v.plain[i*v.width+stream] = b
			}
		}
	case encoding == meta.DeltaBinaryPacked || encoding == meta.DeltaLengthByteArray || encoding == meta.DeltaByteArray:
		if err := v.decodeDeltas(encoding, src); err != nil {
			return damaged("column %s: %v", leaf.name, err)
		}
	default:
		return fmt.Errorf("column %s has the encoding %v, which is not supported: export the file with another", leaf.name, encoding)
	}
	return nil
}

// decodedSize returns what a page's values take once decoded, beyond the page itself. It also
// checks the counts of delta-coded values, which the library's decoders would allocate unseen.
func decodedSize(leaf *node, encoding meta.Encoding, src []byte, count int) (int64, error) {
	size := int64(count) * int64(max(leaf.width, 4))
	switch {
	case count == 0 || encoding == meta.Plain && leaf.physical != meta.Boolean:
		return 0, nil
	case usesDictionary(encoding):
		return 4 * int64(count), nil
	case encoding < meta.DeltaBinaryPacked || encoding > meta.DeltaByteArray:
		return size, nil
	}
	rest, ok := skipDeltas(src, count)
	if ok && encoding == meta.DeltaByteArray { // the lengths of shared prefixes, then those of suffixes
		if _, ok = skipDeltas(rest, count); ok {
			return size + int64(new(delta.ByteArrayEncoding).EstimateDecodeByteArraySize(src)), nil
		}
	}
	if !ok {
		return 0, damaged("a page does not hold its %d values", count)
	}
	return size, nil
}

// skipDeltas passes over delta-coded numbers, and reports whether there are count of them.
func skipDeltas(src []byte, count int) (rest []byte, ok bool) {
	number := func() int {
		n, size := binary.Uvarint(src)
		src = src[size:]
		return int(uint32(n))
	}
	blockSize, miniblocks, claimed, _ := number(), number(), number(), number()
	if claimed != count || miniblocks == 0 || blockSize < miniblocks {
		return nil, false
	}
	for left := count - 1; left > 0; {
		var widths []byte
		number() // the block's least delta
		for widths, src = cut(src, miniblocks); left > 0 && len(widths) > 0; widths = widths[1:] {
			src, left = src[min(len(src), blockSize/miniblocks*int(widths[0])/8):], left-blockSize/miniblocks
		}
	}
	return src, true
}

func (v *values) decodeDeltas(encoding meta.Encoding, src []byte) (err error) {
	switch dst := v.plainBuffer[:0]; {
	case encoding == meta.DeltaLengthByteArray:
		v.form = bounded
		v.plainBuffer, v.numberBuffer, err = new(delta.LengthByteArrayEncoding).DecodeByteArray(dst, src, v.numberBuffer[:0])
	case encoding == meta.DeltaByteArray:
		v.form = bounded
		v.plainBuffer, v.numberBuffer, err = new(delta.ByteArrayEncoding).DecodeByteArray(dst, src, v.numberBuffer[:0])
	case v.width == 4:
		var numbers []int32
		numbers, err = new(delta.BinaryPackedEncoding).DecodeInt32(unsafecast.Slice[int32](dst), src)
		v.plainBuffer = unsafecast.Slice[byte](numbers)
	default:
		var numbers []int64
		numbers, err = new(delta.BinaryPackedEncoding).DecodeInt64(unsafecast.Slice[int64](dst), src)
		v.plainBuffer = unsafecast.Slice[byte](numbers)
	}
	v.plain, v.numbers = v.plainBuffer, v.numberBuffer
	return err
}

func usesDictionary(encoding meta.Encoding) bool {
	return encoding == meta.RLEDictionary || encoding == meta.PlainDictionary //nolint:staticcheck // Files of version 1 still use it.
}
