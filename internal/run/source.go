package run

import (
	"context"
	"encoding/json"

	"tranche/internal/record"
)

// Source is where a run's records come from. It is safe for concurrent use.
type Source interface {
	// Pin looks at the source and settles all that must stay fixed for a run. It writes nothing.
	// The mark is the Pin.Mark of the last run that succeeded, or nil.
	Pin(ctx context.Context, mark json.RawMessage) (*Pin, error)
	// Cutter walks the source from a cursor that Cut returned, or from the start if it is nil.
	// What cannot be read twice goes to scratch.
	Cutter(ctx context.Context, pin *Pin, cursor json.RawMessage, scratch Scratch) (Cutter, error)
	// Read returns the records of a piece: all that its range holds but Skip and Spare if it has an end,
	// so that the reader's count is its own.
	Read(ctx context.Context, pin *Pin, piece Piece, state Store) (record.Reader, error)
	// Verify returns an error that is ErrChanged if the source no longer matches its pin.
	Verify(ctx context.Context, pin *Pin) error
}

// Pin is a source as one run sees it.
type Pin struct {
	Schema record.Schema `json:"schema"`
	Inputs []Input       `json:"inputs"`
	// Records and Bytes estimate the source's size, to size manifests and show progress; 0 if unknown.
	Records int64 `json:"records,omitempty"`
	Bytes   int64 `json:"bytes,omitempty"`
	// RangeBytes is the size of the survey's ranges, or 0 if the splitter reads the source itself.
	RangeBytes int64 `json:"range_bytes,omitempty"`
	// Identity is equal for two runs that would read the same records, as far as can be told.
	Identity string `json:"identity"`
	// Mark is kept for the next run if this one succeeds.
	Mark json.RawMessage `json:"mark,omitempty"`
}

// Input is one file, table or endpoint of a source.
type Input struct {
	record.Origin
	// Settled says how the input is read, such as "delimiter": ";", for the report.
	Settled map[string]string `json:"settled,omitempty"`
	// Extent is the input's size if a Surveyor can count its records from any offset, or else 0.
	Extent int64 `json:"extent,omitempty"`
	// Detail is the source's own. It holds no secret.
	Detail json.RawMessage `json:"detail,omitempty"`
}

// Cutter finds where records lie, for one attempt of the splitter.
type Cutter interface {
	// Cut passes over the next n records, or fewer only where the source ends. It commits all
	// that it spooled for them before it returns.
	Cut(ctx context.Context, n int64) (Cut, error)
	Close() error
}

// Cut is the place of some consecutive records.
type Cut struct {
	Pieces []Piece         `json:"pieces"`
	Next   json.RawMessage `json:"next,omitempty"` // the cursor after them
}

// Piece is a run of records within one input.
type Piece struct {
	Input   int    `json:"input,omitempty"`
	Spool   string `json:"spool,omitempty"` // the state object that holds them, if the input itself does not
	Offset  int64  `json:"offset"`
	Length  int64  `json:"length"`         // negative if unknown: Read then stops after Records
	Skip    int64  `json:"skip,omitempty"` // records at Offset that belong to an earlier piece
	Records int64  `json:"records"`
	Spare   int64  `json:"spare,omitempty"` // records at the range's end that belong to a later piece
	Line    int64  `json:"line,omitempty"`  // the line at Offset
	// Detail is the source's own, such as the context values in force here.
	Detail json.RawMessage `json:"detail,omitempty"`
}
