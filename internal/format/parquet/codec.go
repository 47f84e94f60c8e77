package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	meta "github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

var errSize = errors.New("a page is not of its stated size")

var zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true))
	return decoder
})

// unpack fills dst, and never makes more than fits in it.
func unpack(codec meta.CompressionCodec, dst, src []byte) (err error) {
	n := 0
	switch codec {
	case meta.Snappy:
		if n, err = s2.DecodedLen(src); err == nil && n == len(dst) {
			_, err = s2.Decode(dst, src)
		}
	case meta.Zstd:
		var made []byte
		made, err = zstdDecoder().DecodeAll(src, dst[:0])
		n = copy(dst, made)
	case meta.Gzip:
		var text io.Reader
		if text, err = gzip.NewReader(bytes.NewReader(src)); err == nil {
			n, err = readAll(text, dst)
		}
	case meta.Brotli:
		n, err = readAll(brotli.NewReader(bytes.NewReader(src)), dst)
	case meta.Lz4, meta.Lz4Raw:
		if codec == meta.Lz4 && unpackHadoop(dst, src) {
			return nil
		}
		n, err = lz4.UncompressBlock(src, dst)
	default:
		return fmt.Errorf("its pages are compressed with %v, which is not supported: export it with snappy, zstd or gzip", codec)
	}
	if err == nil && n != len(dst) {
		err = errSize
	}
	if err != nil {
		return damaged("%v", err)
	}
	return nil
}

// readAll fills dst and reads on to the end, where a checksum may be.
func readAll(from io.Reader, dst []byte) (int, error) {
	n, err := io.ReadFull(from, dst)
	if err != nil {
		return n, err
	}
	more, err := io.Copy(io.Discard, io.LimitReader(from, 1))
	return n + int(more), err
}

// unpackHadoop reads LZ4 blocks that each follow their two sizes. Other writers gave the same codec bare blocks.
func unpackHadoop(dst, src []byte) bool {
	for len(src) >= 8 {
		size, packed := int(binary.BigEndian.Uint32(src)), int(binary.BigEndian.Uint32(src[4:]))
		if size > len(dst) || packed > len(src)-8 {
			return false
		}
		if n, err := lz4.UncompressBlock(src[8:8+packed], dst[:size]); err != nil || n != size {
			return false
		}
		dst, src = dst[size:], src[8+packed:]
	}
	return len(dst) == 0 && len(src) == 0
}

// decodeRuns fills dst from Parquet's mix of repeated and bit-packed runs.
// The library's decoder would make as many values as the runs claim, which may be billions.
func decodeRuns[T uint8 | uint32](dst []T, src []byte, width uint) error {
	for len(dst) > 0 {
		header, size := binary.Uvarint(src)
		if size <= 0 || width > 32 {
			return damaged("a page has too few values")
		}
		src = src[size:]
		count := min(header>>1, uint64(len(dst)))
		if header&1 == 0 {
			var value [4]byte
			src = src[copy(value[:], src[:(width+7)/8:len(src)]):]
			run, repeated := dst[:count], T(little.Uint32(value[:]))
			for done := copy(run, []T{repeated}); done < len(run); done *= 2 {
				copy(run[done:], run[:done])
			}
			dst = dst[count:]
			continue
		}
		run := dst[:min(8*count, uint64(len(dst)))]
		size = (len(run)*int(width) + 7) / 8
		if size > len(src) {
			return damaged("a page has too few values")
		}
		unpackBits(run, src, width)
		dst, src = dst[len(run):], src[size:]
	}
	return nil
}

func unpackBits[T uint8 | uint32](dst []T, src []byte, width uint) {
	mask, bit := uint64(1)<<width-1, uint(0)
	for ; width <= 8 && len(dst) >= 8 && len(src) >= 8; dst, src = dst[8:], src[width:] {
		word := little.Uint64(src) // It holds eight values.
		for i := range 8 {
			dst[i], word = T(word&mask), word>>(width&63)
		}
	}
	for i := range dst {
		var word uint64
		if at := bit / 8; at+8 <= uint(len(src)) {
			word = little.Uint64(src[at:])
		} else {
			var end [8]byte
			copy(end[:], src[at:])
			word = little.Uint64(end[:])
		}
		dst[i] = T(word >> (bit % 8) & mask)
		bit += width
	}
}
