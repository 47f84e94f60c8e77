package run

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"slices"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"tranche/internal/record"
)

// KeyBuckets is the number of ranges that hashes fall into, so that they can be compared a range at a time.
const KeyBuckets = 16

// KeyFile describes the stored, sorted hashes of the keys of some rows.
type KeyFile struct {
	Key string `json:"key"`
	// Low and High are the least and the greatest folded key, by CompareKeys.
	Low     []byte `json:"low"`
	High    []byte `json:"high"`
	Repeats bool   `json:"repeats,omitempty"` // within the file
	// Ends holds the number of hashes up to the end of each bucket.
	Ends [KeyBuckets]int64 `json:"ends"`
}

// FoldKey appends a row's key without what a database or service may ignore when it compares keys:
// case, accents, and padding with spaces or zeros. Keys that match by mistake only cost time.
func FoldKey(dst []byte, row []record.Value, key []int) []byte {
	for _, column := range key {
		start := len(dst)
		dst = row[column].Scalar().AppendText(dst)
		text := bytes.TrimLeft(bytes.TrimRight(dst[start:], " "), "0 +")
		if bytes.IndexByte(text, '.') >= 0 {
			text = bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
		}
		dst = append(append(dst[:start], foldLetters(text)...), 0)
	}
	return dst
}

func foldLetters(text []byte) []byte {
	for i, c := range text {
		if c >= utf8.RuneSelf {
			return bytes.ReplaceAll(bytes.Map(foldRune, norm.NFKD.Bytes(text)), []byte("ß"), []byte("ss"))
		}
		if 'A' <= c && c <= 'Z' {
			text[i] += 'a' - 'A'
		}
	}
	return text
}

func foldRune(r rune) rune {
	if unicode.Is(unicode.Mn, r) {
		return -1
	}
	return unicode.ToLower(unicode.ToUpper(r))
}

// CompareKeys puts shorter keys first, so that numbers that rise stay in order.
func CompareKeys(a, b []byte) int { return cmp.Or(cmp.Compare(len(a), len(b)), bytes.Compare(a, b)) }

// HashKey is FNV-1a with a final mix. Hashes are stored, so it must not change.
func HashKey(folded []byte) uint64 {
	h := uint64(14695981039346656037)
	for _, c := range folded {
		h = (h ^ uint64(c)) * 1099511628211
	}
	return (h ^ h>>32) * 0x9e3779b97f4a7c15
}

// WriteKeys sorts and stores hashes, whose keys lie from low to high.
func WriteKeys(ctx context.Context, to Scratch, hashes []uint64, low, high []byte) (file KeyFile, err error) {
	slices.Sort(hashes)
	file.Low, file.High = slices.Clone(low), slices.Clone(high)
	data := make([]byte, 0, 8*len(hashes))
	for i, h := range hashes {
		data = binary.LittleEndian.AppendUint64(data, h)
		file.Repeats = file.Repeats || i > 0 && h == hashes[i-1]
		file.Ends[h>>60]++
	}
	for bucket := 1; bucket < KeyBuckets; bucket++ {
		file.Ends[bucket] += file.Ends[bucket-1]
	}
	file.Key, err = to.Write(ctx, data)
	return file, err
}

// AppendHashes appends the file's hashes in the buckets from first up to end.
func (f KeyFile) AppendHashes(ctx context.Context, store Store, dst []uint64, first, end int) ([]uint64, error) {
	from := int64(0)
	if first > 0 {
		from = f.Ends[first-1]
	}
	data := make([]byte, 8*(f.Ends[end-1]-from))
	if len(data) == 0 {
		return dst, nil
	}
	r, err := store.Open(ctx, Object{Key: f.Key}, 8*from, int64(len(data)))
	if err != nil {
		return dst, err
	}
	defer r.Close()
	if _, err := io.ReadFull(r, data); err != nil {
		return dst, err
	}
	for hash := range slices.Chunk(data, 8) {
		dst = append(dst, binary.LittleEndian.Uint64(hash))
	}
	return dst, nil
}
