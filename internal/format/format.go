// Package format says what the file connector needs from a format whose records lie one after
// another in UTF-8 text: CSV, JSON Lines, JSON and XML.
package format

import (
	"encoding/json"
	"io"

	"tranche/internal/job"
	"tranche/internal/record"
)

// Options is what a job says about a source file.
type Options struct {
	job.FileSource
	Limits job.Limits // with defaults filled in
	// Expected are the names of the columns that the job declares a type for. They help to find
	// a header, and an open schema has them even where the start of the file does not.
	Expected []string
	// Size is that of the file as it is stored.
	Size int64
}

// HasHeader reports whether a table's first row names its columns.
func (o Options) HasHeader() bool { return o.Header == nil || *o.Header }

// Decoder reads one format with one job's options. It is safe for concurrent use.
// Offsets are those of the text after any unpacking and change of encoding. A UTF-8 byte order mark
// is part of the text. Errors give the line and a remedy, and the caller adds the file's name.
type Decoder interface {
	// Probe reads the start of a file and settles how it is read. Each call of open starts at byte 0.
	Probe(open func() (io.ReadCloser, error)) (Layout, error)
	// Scanner finds record boundaries from a position on.
	Scanner(layout Layout, at Position) (Scanner, error)
	// Reader reads all the records in text, which a Scanner passed over, starting at a position.
	// Closing the reader does not close text.
	Reader(layout Layout, at Position, text io.Reader) (record.Reader, error)
}

// Layout is what Probe settled.
type Layout struct {
	Schema  record.Schema     `json:"schema"`
	Start   Position          `json:"start"`
	Settled map[string]string `json:"-"` // for the report, by the name of the setting
	Detail  json.RawMessage   `json:"detail,omitempty"`
}

// Position is a place between records.
type Position struct {
	Offset int64 `json:"offset"`
	Line   int64 `json:"line"` // from 1
	// State is what the format must know to go on from here, such as the open XML elements.
	State json.RawMessage `json:"state,omitempty"`
}

// Scanner counts records without building them.
type Scanner interface {
	// Scan passes over at most limit whole records at the start of window, and maybe over text
	// that belongs to no record. The next window starts at the first byte not used, and is longer if
	// none was: the caller refuses one that passes the record size limit. If last, the file ends with
	// window, and Scan either reaches its limit, uses every byte or returns an error.
	Scan(window []byte, last bool, limit int64) (used int, records int64, err error)
	// Position is the place after the bytes used so far.
	Position() Position
}

// Encoder writes rows of one schema, for one goroutine. A file is Head, the rows and Tail.
type Encoder interface {
	Head() []byte
	// Append appends a row, starting with Separator. An error refuses the row's record.
	Append(dst []byte, row []record.Value) ([]byte, error)
	// Separator is the number of bytes to drop from the start of a file's first row, as a JSON array's comma.
	Separator() int
	Tail() []byte
}
