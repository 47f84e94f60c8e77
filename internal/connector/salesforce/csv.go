package salesforce

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"tranche/internal/format"
	"tranche/internal/format/csv"
	"tranche/internal/job"
	"tranche/internal/record"
)

// parseCSV returns the rows of a bulk job's result as objects. An empty cell is null.
func parseCSV(text []byte, limits job.Limits, arena *record.Arena) (rows []record.Value, err error) {
	settings := job.FileSource{Delimiter: ",", HeaderLine: 1}
	decoder, err := csv.NewDecoder(format.Options{FileSource: settings, Limits: limits}, ',')
	if err != nil || len(bytes.TrimSpace(text)) == 0 {
		return nil, err
	}
	layout, err := decoder.Probe(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(text)), nil })
	if err != nil {
		return nil, err
	}
	reader, err := decoder.Reader(layout, layout.Start, bytes.NewReader(text[layout.Start.Offset:]))
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	for {
		batch, err := reader.Read(256)
		if errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return nil, err
		} else if len(batch.Faults) > 0 {
			return nil, fmt.Errorf("Salesforce sent a row that cannot be read: %s", batch.Faults[0].Reason)
		}
		for i := range batch.Len() {
			fields := arena.Fields(batch.Width)
			for j, value := range batch.Row(i) {
				fields[j] = record.Field{Name: layout.Schema.Columns[j].Name, Value: arena.Clone(value)}
			}
			rows = append(rows, record.ObjectValue(fields))
		}
	}
}
