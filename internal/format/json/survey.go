package json

import "tranche/internal/format"

// Lines implements format.Lined. No record spans lines.
func (d linesDecoder) Lines(layout format.Layout) (newline byte, opening []byte, err error) {
	l, err := d.lines(layout, layout.Start)
	return l.Newline, nil, err
}
