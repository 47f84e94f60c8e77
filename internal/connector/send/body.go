package send

import (
	"bytes"

	"tranche/internal/format"
	"tranche/internal/format/json"
	"tranche/internal/job"
	"tranche/internal/record"
)

// Body makes request bodies of a file format: a head, rows and a tail.
type Body struct {
	Head, Tail []byte
	separator  int
	newEncoder func() (format.Encoder, error)
}

// NewBody returns the Body of a format.
func NewBody(newEncoder func(job.FileFormat, record.Schema) (format.Encoder, error), settings job.FileFormat, schema record.Schema) (*Body, error) {
	b := &Body{newEncoder: func() (format.Encoder, error) { return newEncoder(settings, schema) }}
	encoder, err := b.newEncoder()
	if err != nil {
		return nil, err
	}
	b.Head, b.Tail, b.separator = encoder.Head(), encoder.Tail(), encoder.Separator()
	return b, nil
}

// Encoder is a Service's Encoder.
func (b *Body) Encoder() Encode {
	encoder, _ := b.newEncoder() // NewBody has seen that this works.
	return encoder.Append
}

// Join returns the body of some rows.
func (b *Body) Join(rows []*Row) []byte {
	size := len(b.Head) + len(b.Tail)
	for _, row := range rows {
		size += len(row.Body)
	}
	body := append(append(make([]byte, 0, size), b.Head...), rows[0].Body[b.separator:]...)
	for _, row := range rows[1:] {
		body = append(body, row.Body...)
	}
	return append(body, b.Tail...)
}

// JSONObjects returns an Encode that makes each row a bare JSON object.
func JSONObjects(schema record.Schema) Encode {
	encoder, _ := json.NewLinesEncoder(job.FileFormat{}, schema) // Only settings can be wrong.
	return func(dst []byte, row []record.Value) ([]byte, error) {
		dst, err := encoder.Append(dst, row)
		return bytes.TrimSuffix(dst, []byte("\n")), err
	}
}

// Lines shows messages, each after a line end.
func Lines(rows []*Row) (text string) {
	for _, row := range rows {
		text += "\n" + string(row.Body)
	}
	return text
}
