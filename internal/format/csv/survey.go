package csv

import (
	"encoding/json"

	"tranche/internal/format"
)

// Lines implements format.Lined. A line starts either between rows or inside quotes.
func (d *decoder) Lines(layout format.Layout) (newline byte, opening []byte, err error) {
	var found dialect
	err = json.Unmarshal(layout.Detail, &found)
	return found.Newline, []byte{'"', found.Newline}, err
}
