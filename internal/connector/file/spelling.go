package file

import (
	"errors"
	"io"
	"maps"
	"slices"

	"tranche/internal/job"
	"tranche/internal/mapping"
	"tranche/internal/record"
)

// A small sample usually settles how numbers and dates are spelt. Dates in order may need
// a large one to reach a day after the twelfth.
const (
	smallSample  = 1000
	largeSample  = 100_000
	sampleValues = 1 << 20
	sampleBytes  = 16 << 20
)

// settle decides from a file's first records how it spells its typed columns, and notes that for the report.
func (in *input) settle(reader record.Reader, delimiter rune) (spelling record.Spelling, err error) {
	given := record.Spelling{Decimal: in.source.settings.Decimal, Thousands: in.source.settings.Thousands}
	if len(in.source.env.Types) == 0 {
		return given, nil
	}
	s := newSample(in.Layout.Schema, in.source.env.Types)
	defer record.Release(&s.Batch)
	for _, size := range []int{smallSample, largeSample} {
		if err := s.grow(reader, size); err != nil {
			return given, err
		}
		if spelling, err = mapping.Settle(in.source.env.Types, s.schema, s.Batch, given, delimiter); err == nil {
			break
		}
	}
	settled := map[string]string{"decimal": spelling.Decimal, "thousands": spelling.Thousands}
	for column, layout := range spelling.Layouts {
		settled["types."+column] = layout
	}
	maps.DeleteFunc(settled, func(_, value string) bool { return value == "" })
	maps.Copy(settled, in.Layout.Settled)
	in.Layout.Settled = settled
	return spelling, err
}

// sample holds those values of the typed columns that may have a spelling: short text, and what has its type already.
type sample struct {
	*record.Batch
	schema record.Schema
	from   []int // each column's place in the file
	bytes  int
}

func newSample(file record.Schema, types job.Named[job.Type]) *sample {
	s := new(sample)
	for _, t := range types {
		if i := file.Find(t.Name); i >= 0 && !slices.Contains(s.from, i) {
			s.from, s.schema.Columns = append(s.from, i), append(s.schema.Columns, file.Columns[i])
		}
	}
	s.Batch = record.NewBatch(len(s.from))
	return s
}

func (s *sample) grow(reader record.Reader, size int) error {
	const longestSpelling = 100
	for s.Len() < size && len(s.Values) < sampleValues && s.bytes < sampleBytes {
		batch, err := reader.Read(min(256, size-s.Len()))
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		for i := range batch.Len() {
			row, whole := s.AddRow(), batch.Row(i)
			for column, from := range s.from {
				v := whole[from].Scalar()
				switch {
				case v.Kind() >= record.Bytes || v.Kind() == record.Text && len(v.Text()) > longestSpelling:
					v = record.Value{}
				case v.Kind() == record.Text:
					v, s.bytes = s.Arena.Clone(v), s.bytes+len(v.Text())
				}
				row[column] = v
			}
		}
		s.Lines = append(s.Lines, batch.Lines...)
	}
	return nil
}
