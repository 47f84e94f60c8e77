package json

import (
	"strings"

	"tranche/internal/format"
	"tranche/internal/format/tree"
	"tranche/internal/job"
	"tranche/internal/record"
)

// NewEncoder writes rows as the objects of one array, inside the objects that f.Node names.
func NewEncoder(f job.FileFormat, schema record.Schema) (format.Encoder, error) {
	node := tree.ParsePath(f.Node)
	levels, err := tree.HeadFields(f.Head, node)
	if err != nil {
		return nil, err
	}
	e := newEncoder(schema, ",\n", "")
	for i, name := range node {
		wrapper := record.ObjectValue(append(levels[i], record.Field{Name: name})).AppendJSON(nil)
		e.head = append(e.head, wrapper[:len(wrapper)-len("null}")]...)
	}
	e.head = append(e.head, '[')
	e.tail = []byte("\n]" + strings.Repeat("}", len(node)) + "\n")
	return e, nil
}

// NewLinesEncoder writes each row as an object on a line of its own.
func NewLinesEncoder(f job.FileFormat, schema record.Schema) (format.Encoder, error) {
	if len(tree.ParsePath(f.Node)) > 0 {
		return nil, job.Errorf(0, "JSON Lines has no wrapper: remove node, or use `format: json`")
	}
	return newEncoder(schema, "", "\n"), nil
}

type encoder struct {
	keys          []key // by column
	nester        *tree.Nester
	before, after string // each row's object
	head, tail    []byte
}

func newEncoder(schema record.Schema, before, after string) *encoder {
	e := &encoder{nester: tree.NewNester(schema), before: before, after: after}
	for _, c := range schema.Columns {
		e.keys = append(e.keys, newKey(c.Name))
	}
	return e
}

// key is ,"name": with a copy of a fixed size, which is moved without a call.
type key struct {
	text  []byte
	short [32]byte
}

func newKey(name string) key {
	k := key{text: append(record.AppendJSONString([]byte{','}, name), ':')}
	copy(k.short[:], k.text)
	return k
}

func (e *encoder) Head() []byte   { return e.head }
func (e *encoder) Tail() []byte   { return e.tail }
func (e *encoder) Separator() int { return strings.Count(e.before, ",") }

func (e *encoder) Append(dst []byte, row []record.Value) ([]byte, error) {
	dst = append(dst, e.before...)
	if !e.nester.Plain(row) {
		return append(record.ObjectValue(e.nester.Fields(row)).AppendJSON(dst), e.after...), nil
	}
	start := len(dst)
	for i, v := range row[:len(e.keys)] {
		if v.IsAbsent() {
			continue
		}
		if k, room := &e.keys[i], dst[len(dst):cap(dst)]; len(k.text) <= len(k.short) && len(room) >= len(k.short) {
			short := k.short
			*(*[len(short)]byte)(room), dst = short, dst[:len(dst)+len(k.text)]
		} else {
			dst = append(dst, k.text...)
		}
		if v.Kind() == record.Text {
			dst = record.AppendJSONString(dst, v.Text())
		} else {
			dst = v.AppendJSON(dst)
		}
	}
	if len(dst) == start {
		dst = append(dst, ',')
	}
	dst[start] = '{' // in place of the first comma
	return append(append(dst, '}'), e.after...), nil
}
