package parquet

import (
	"bytes"
	"cmp"
	"fmt"
	"hash/crc32"
	"math/bits"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	meta "github.com/parquet-go/parquet-go/format"

	"tranche/internal/record"
)

// chunkReader reads one leaf of a row group, a page at a time.
type chunkReader struct {
	*node
	reader    *Reader
	codec     meta.CompressionCodec
	fetched   []byte // and not yet used
	buffer    []byte // behind fetched, unless the row group was fetched whole
	next, end int64  // what is not yet fetched
	unread    int64  // entries in the pages to come

	// The current page has one entry for each value or null.
	entry, entries int
	defs, reps     []uint8 // empty where all are the highest or 0
	unpacked       []byte
	values         values
	held           int64 // the bytes that it takes
	dictionaryText []byte
	dictionaryHeld int64
}

// fetchSize is the most that a row group's columns fetch ahead, all together.
const fetchSize = 16 << 20

// need makes n bytes available, or all that is left.
func (c *chunkReader) need(n int) (err error) {
	if len(c.fetched) >= n || c.next == c.end {
		return nil
	}
	length := min(c.end-c.next, int64(max(n-len(c.fetched), min(1<<20, fetchSize/len(c.reader.chunks)))))
	c.buffer, err = c.reader.file.fetch(append(c.buffer[:0], c.fetched...), c.next, length)
	c.fetched, c.next = c.buffer, c.next+length
	return err
}

func (c *chunkReader) header() (header meta.PageHeader, err error) {
	for size := 256; ; size *= 16 { // Statistics may make a header long.
		if err := c.need(size); err != nil {
			return header, err
		}
		from := compact.NewReaderFromBytes(c.fetched)
		if err = thrift.NewDecoder(from).Decode(&header); err == nil && header.CompressedPageSize >= 0 {
			c.fetched = c.fetched[from.BytesRead():]
			return header, nil
		}
		if c.next == c.end || size > fetchSize {
			return header, damaged("column %s has a page without a valid header", c.name)
		}
	}
}

// nextPage moves to the page that holds the entry so many ahead, and returns its index there.
func (c *chunkReader) nextPage(ahead int64) (int64, error) {
	for {
		header, err := c.header()
		if err != nil {
			return 0, err
		}
		entries := int64(max(header.DataPageHeader.V.NumValues, header.DataPageHeaderV2.V.NumValues))
		size := int(header.CompressedPageSize)
		if header.Type != meta.DictionaryPage && entries <= ahead {
			used := min(size, len(c.fetched))
			c.fetched, c.next = c.fetched[used:], min(c.end, c.next+int64(size-used))
			c.unread, ahead = c.unread-entries, ahead-entries
			continue
		}
		if err := c.need(size); err != nil {
			return 0, err
		}
		body := c.fetched[:size:len(c.fetched)]
		c.fetched = c.fetched[size:]
		if header.CRC != 0 && uint32(header.CRC) != crc32.ChecksumIEEE(body) {
			return 0, damaged("a page of column %s fails its checksum", c.name)
		}
		if header.Type != meta.DictionaryPage {
			return ahead, c.readData(&header, body, int(entries))
		}
		if err := c.readDictionary(&header, body); err != nil {
			return 0, err
		}
	}
}

// hold asks whether the reader may hold a page of so many bytes in place of another.
func (c *chunkReader) hold(held *int64, size int64) error {
	c.reader.held, *held = c.reader.held-*held+size, size
	if guard := c.reader.file.options.Guard; guard != nil {
		return guard(c.reader.held)
	}
	return nil
}

func (c *chunkReader) readDictionary(header *meta.PageHeader, body []byte) (err error) {
	count := int(header.DictionaryPageHeader.V.NumValues)
	if err := c.hold(&c.dictionaryHeld, int64(header.UncompressedPageSize)+24*int64(count)); err != nil {
		return err
	}
	if c.codec == meta.Uncompressed {
		c.dictionaryText = append(c.dictionaryText[:0], body...)
	} else {
		c.dictionaryText = resize(c.dictionaryText[:0], int(header.UncompressedPageSize))
		if err := unpack(c.codec, c.dictionaryText, body); err != nil {
			return err
		}
	}
	var plain values
	if err := plain.decode(c.node, meta.Plain, c.dictionaryText, count); err != nil {
		return err
	}
	c.values.dictionary = resize(c.values.dictionary[:0], count)
	for i := range count {
		c.values.dictionary[i] = plain.take()
	}
	return nil
}

func (c *chunkReader) readData(header *meta.PageHeader, body []byte, entries int) (err error) {
	if err := c.hold(&c.held, int64(header.UncompressedPageSize)+int64(min(c.def, 1)+min(c.rep, 1))*int64(entries)); err != nil {
		return err
	}
	c.entry, c.entries, c.unread = 0, entries, c.unread-int64(entries)
	size, encoding := int(header.UncompressedPageSize), header.DataPageHeader.V.Encoding
	var reps, defs []byte
	if v2, ok := header.DataPageHeaderV2.Get(); ok { // The levels come first, and are not compressed.
		reps, body = cut(body, int(v2.RepetitionLevelsByteLength))
		defs, body = cut(body, int(v2.DefinitionLevelsByteLength))
		if encoding = v2.Encoding; v2.IsCompressed.V || !v2.IsCompressed.Valid {
			body, err = c.unpack(body, size-len(reps)-len(defs))
		}
	} else if body, err = c.unpack(body, size); err == nil {
		v1 := header.DataPageHeader.V
		if c.rep > 0 && v1.RepetitionLevelEncoding != meta.RLE || c.def > 0 && v1.DefinitionLevelEncoding != meta.RLE {
			return fmt.Errorf("column %s uses the retired BIT_PACKED levels: export the file again with a newer tool", c.name)
		}
		if c.rep > 0 {
			reps, body = cut(body[4:], int(little.Uint32(body)))
		}
		if c.def > 0 {
			defs, body = cut(body[4:], int(little.Uint32(body)))
		}
	}
	if err != nil {
		return err
	}
	if c.reps, err = decodeLevels(c.reps, reps, c.rep, entries); err != nil {
		return err
	}
	if c.defs, err = decodeLevels(c.defs, defs, c.def, entries); err != nil {
		return err
	}
	present := c.present(0, entries)
	if present == entries {
		c.defs = c.defs[:0]
	}
	more, err := decodedSize(c.node, encoding, body, present)
	if err := cmp.Or(err, c.hold(&c.held, c.held+more)); err != nil {
		return err
	}
	return c.values.decode(c.node, encoding, body, present)
}

func cut(b []byte, n int) (head, rest []byte) { return b[:n:len(b)], b[n:] }

func (c *chunkReader) unpack(body []byte, size int) ([]byte, error) {
	if c.codec == meta.Uncompressed || len(body) == 0 {
		return body, nil
	}
	c.unpacked = resize(c.unpacked[:0], size)
	return c.unpacked, unpack(c.codec, c.unpacked, body)
}

func decodeLevels(dst, src []byte, highest uint8, entries int) ([]byte, error) {
	if highest == 0 {
		return dst[:0], nil
	}
	dst = resize(dst[:0], entries)
	return dst, decodeRuns(dst, src, uint(bits.Len8(highest)))
}

// present counts the values among some entries.
func (c *chunkReader) present(from, to int) int {
	if len(c.defs) == 0 {
		return to - from
	}
	return bytes.Count(c.defs[from:to], []byte{c.def})
}

// skip passes over rows of a flat column, where each is one entry.
func (c *chunkReader) skip(rows int64) (err error) {
	if left := int64(c.entries - c.entry); rows >= left {
		if rows, err = c.nextPage(rows - left); err != nil {
			return err
		}
	}
	c.values.skip(c.present(c.entry, c.entry+int(rows)))
	c.entry += int(rows)
	return nil
}

// fill puts the next n entries of a flat column, all in the current page, into every stride-th value of dst.
func (c *chunkReader) fill(dst []record.Value, stride, n int) (valid bool) {
	present := c.present(c.entry, c.entry+n)
	valid = c.values.fill(dst, stride, present)
	for i := n - 1; i >= present; i-- { // Spread them out among the nulls, from the end.
		if c.defs[c.entry+i] < c.def {
			dst[i*stride] = record.Value{}
		} else {
			present--
			dst[i*stride] = dst[present*stride]
		}
	}
	c.entry += n
	return valid
}

// peek returns the levels of the next entry, which are zero at the end.
func (c *chunkReader) peek() (at levels, err error) {
	if c.entry == c.entries {
		if c.unread <= 0 {
			return at, nil
		}
		if _, err := c.nextPage(0); err != nil {
			return at, err
		}
	}
	if at.def = c.def; len(c.defs) > 0 {
		at.def = c.defs[c.entry]
	}
	if len(c.reps) > 0 {
		at.rep = c.reps[c.entry]
	}
	return at, nil
}
