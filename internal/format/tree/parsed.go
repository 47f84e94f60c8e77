package tree

import (
	"encoding/json"

	"tranche/internal/record"
)

// SampleParsed finds the columns of objects that are already parsed, as a service's page is.
// Elements says that they come from XML. The detail is for ParsedColumns.
func SampleParsed(objects []record.Value, elements bool) (names []string, detail json.RawMessage) {
	sample, found := NewSample(nil, new(record.Arena)), new(lists)
	for _, object := range objects {
		if sample.Full() {
			break
		}
		row := sample.Row()
		if sample.Fill(row, object.Fields()); elements {
			sample.learnLists(found, row)
		}
		sample.Learn(row)
	}
	sample.lists = found
	detail, _ = json.Marshal(found)
	return sample.Schema(nil).Names(), detail
}

// ParsedColumns returns columns that give objects the shape that SampleParsed found.
func ParsedColumns(names []string, detail json.RawMessage, arena *record.Arena) (*Columns, error) {
	columns := NewColumns(names, arena)
	return columns, json.Unmarshal(detail, &columns.lists)
}
