// Package parquet reads and writes Parquet files.
//
// It takes the metadata and the value encodings from parquet-go and walks the pages itself,
// so that text is never copied, every size is checked before it is believed, and row groups
// that were written apart can be joined.
package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"time"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	meta "github.com/parquet-go/parquet-go/format"

	"tranche/internal/job"
	"tranche/internal/record"
)

const (
	magic = "PAR1"
	// tailSize is how much is read in the hope of getting the whole footer at once.
	tailSize = 64 << 10
)

var compact = new(thrift.CompactProtocol)

// Options says how files are read.
type Options struct {
	Limits job.Limits
	// Zone is that of timestamps without one, and the one in which all are shown.
	Zone *time.Location
	// Guard may refuse to hold so many unpacked bytes at once.
	Guard func(unpacked int64) error
}

// File is a Parquet file whose footer has been read. It is safe for concurrent use.
type File struct {
	options Options
	data    io.ReaderAt
	size    int64
	fields  []*node
	leaves  []*node
	groups  []meta.RowGroup
	idle    *idleReaders
	// wallClocks says that some leaf is one.
	wallClocks bool
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("the Parquet data is damaged (%s): fetch or export the file again", fmt.Sprintf(format, args...))
}

// survive turns an index out of range into an error. Lengths and offsets come from the file, and
// both this package and the library's decoders leave some of them to Go's bounds checks.
func survive(err *error) {
	if cause := recover(); cause != nil {
		if _, ok := cause.(runtime.Error); !ok {
			panic(cause)
		}
		*err = damaged("%v", cause)
	}
}

// Open reads a file's footer.
func Open(data io.ReaderAt, size int64, options Options) (f *File, err error) {
	defer survive(&err)
	f = &File{options: options, data: data, size: size}
	tail, err := f.fetch(nil, max(0, size-tailSize), min(size, tailSize))
	if err != nil {
		return nil, err
	}
	end := len(tail) - 8
	switch {
	case end >= 4 && string(tail[end+4:]) == "PARE":
		return nil, errEncrypted
	case end < 4 || string(tail[end+4:]) != magic:
		return nil, errors.New("it has no Parquet footer, so it is cut short or is not Parquet: fetch the whole file again, or set format")
	}
	length := int64(binary.LittleEndian.Uint32(tail[end:]))
	footer := tail[max(0, int64(end)-length):end]
	if length > int64(end) {
		if footer, err = f.fetch(nil, size-8-length, length); err != nil {
			return nil, err
		}
	}
	var metadata meta.FileMetaData
	if err := thrift.NewDecoder(footerReader{compact.NewReaderFromBytes(footer), len(footer)}).Decode(&metadata); err != nil {
		return nil, damaged("in the footer: %v", err)
	}
	if metadata.EncryptionAlgorithm.Value != nil {
		return nil, errEncrypted
	}
	return f, f.describe(metadata.Schema, metadata.RowGroups)
}

// footerReader checks the length of a list, for which the library would allocate unseen.
type footerReader struct {
	thriftReader
	size int
}

type thriftReader = thrift.Reader // It has a method of its own name.

func (r footerReader) ReadList() (thrift.List, error) {
	list, err := r.thriftReader.ReadList()
	if err == nil && int(list.Size) > r.size-r.BytesRead() {
		err = io.ErrUnexpectedEOF
	}
	return list, err
}

var errEncrypted = errors.New("it is encrypted: export it without encryption")

func (f *File) describe(schema []meta.SchemaElement, groups []meta.RowGroup) error {
	b := treeBuilder{elements: schema[1:], options: f.options}
	var err error
	if f.fields, err = b.children(schema[0], levels{}, 0); err != nil {
		return err
	}
	f.leaves, f.groups, f.idle = b.leaves, groups, new(idleReaders)
	f.wallClocks = slices.ContainsFunc(f.leaves, func(leaf *node) bool { return leaf.wallClock })
	for _, group := range groups {
		if len(group.Columns) != len(f.leaves) || group.NumRows < 0 {
			return damaged("a row group does not match the schema")
		}
	}
	return nil
}

// fetch appends a range of the file to dst.
func (f *File) fetch(dst []byte, offset, length int64) ([]byte, error) {
	if offset < 0 || length < 0 || length > f.size-offset {
		return nil, damaged("%d bytes at %d lie outside the file", length, offset)
	}
	start := len(dst)
	dst = resize(dst, start+int(length))
	if n, err := f.data.ReadAt(dst[start:], offset); n < int(length) {
		return nil, err
	}
	return dst, nil
}

// Through returns the same file, to be read through data.
func (f File) Through(data io.ReaderAt) *File {
	f.data = data
	return &f
}

// Schema describes the rows.
func (f *File) Schema() record.Schema {
	var schema record.Schema
	for _, field := range f.fields {
		schema.Columns = append(schema.Columns, record.Column{Name: field.name, Kind: field.kind})
	}
	return schema
}

// Size returns the number of rows, and their bytes before compression.
func (f *File) Size() (rows, bytes int64) {
	for _, group := range f.groups {
		rows, bytes = rows+group.NumRows, bytes+max(0, group.TotalByteSize)
	}
	return rows, bytes
}

// extent returns where a column chunk starts and ends.
func extent(chunk *meta.ColumnMetaData) (start, end int64) {
	start = chunk.DataPageOffset
	if at := chunk.DictionaryPageOffset; at > 0 && (at < start || start == 0) {
		start = at
	}
	return start, start + chunk.TotalCompressedSize
}

// resize returns s with n elements, of which the new ones are stale.
func resize[T any](s []T, n int) []T {
	if n > cap(s) {
		return append(make([]T, 0, n+n/8), s...)[:n]
	}
	return s[:n]
}
