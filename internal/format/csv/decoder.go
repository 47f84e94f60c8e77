package csv

import (
	"encoding/json"
	"io"

	"tranche/internal/format"
	"tranche/internal/record"
)

type decoder struct {
	format.Options
	delimiter byte // the job's, or else the one to prefer
	spaced    bool // the job's is followed by a space, as the report shows one that was found so
}

// NewDecoder returns a decoder that finds each file's delimiter, unless the options give one.
func NewDecoder(options format.Options, defaultDelimiter rune) (format.Decoder, error) {
	setting := options.Delimiter
	spaced := len(setting) == 2 && setting[1] == ' '
	if spaced {
		setting = setting[:1]
	}
	delimiter, err := parseDelimiter(setting, defaultDelimiter)
	return &decoder{options, delimiter, spaced}, err
}

func (d *decoder) Scanner(layout format.Layout, at format.Position) (format.Scanner, error) {
	s := &scanner{at: at, limit: d.Limits.RecordBytes}
	return s, json.Unmarshal(layout.Detail, &s.dialect)
}

func (d *decoder) Reader(layout format.Layout, at format.Position, text io.Reader) (record.Reader, error) {
	r := &reader{window: format.NewWindow(text, d.Limits.RecordBytes), line: at.Line, batch: record.NewBatch(layout.Schema.Width())}
	if r.arena = &r.batch.Arena; d.NullText != nil {
		r.nullText = *d.NullText
	}
	return r, json.Unmarshal(layout.Detail, &r.dialect)
}
