package parquet

import (
	"cmp"
	"fmt"
	"io"
	"math"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	meta "github.com/parquet-go/parquet-go/format"

	"tranche/internal/format"
	"tranche/internal/record"
)

const (
	groupRows  = 1 << 18
	groupBytes = 16 << 20
	// checkRows is how often pages are checked for being full.
	checkRows = 64
)

// Writer makes parts: files of one row group, each in the shape that its own rows need. A Joiner joins them.
type Writer struct {
	schema  record.Schema
	shape   Shape
	columns []*column
	rows    int64
	size    int
}

// NewWriter returns a writer for one goroutine.
func NewWriter(schema record.Schema) *Writer {
	w := &Writer{schema: schema, shape: ShapeOf(schema)}
	for _, shape := range w.shape.Inner {
		w.columns = append(w.columns, newColumn(shape))
	}
	return w
}

// Add adds all of a record's rows or none. A refusal says that Parquet cannot hold the record.
// An error says that it cannot hold it together with the others.
func (w *Writer) Add(rows *record.Batch, from, to int) (refusal, err error) {
	held := true
	for i := from; i < to; i++ {
		row := rows.Row(i)
		if w.schema.Open {
			if refusal := format.Unlisted(w.schema, row); refusal != nil {
				return refusal, nil
			}
		}
		for at := range w.shape.Inner {
			if shape := &w.shape.Inner[at]; row[at].Kind() != record.Text || shape.Kind != record.Text {
				held = held && shape.holds(row[at])
			}
		}
	}
	if !held {
		own, refusal := w.shapeOf(rows, from, to)
		if refusal != nil {
			return refusal, nil
		}
		if err := w.widen(own); err != nil {
			return nil, fmt.Errorf("record %d: %w", rows.Records[from], err)
		}
	}
	for i := from; i < to; i++ {
		row := rows.Row(i)
		for at, c := range w.columns {
			if v := row[at]; c.inner == nil && !v.IsNull() {
				c.leaves[0].add(v, 0) // the usual case, without a call in between
			} else {
				c.add(v, 0)
			}
		}
		if w.rows++; w.rows%checkRows == 0 || w.rows < checkRows {
			w.size = 0
			for _, c := range w.columns {
				w.size += c.endPages()
			}
		}
	}
	return nil, nil
}

func (w *Writer) shapeOf(rows *record.Batch, from, to int) (own Shape, err error) {
	own = ShapeOf(w.schema)
	for at := range own.Inner {
		shape := &own.Inner[at]
		for i := from; i < to && err == nil; i++ {
			*shape, err = shape.with(rows.Row(i)[at])
		}
		if err == nil && shape.depth() > maxDepth {
			err = fmt.Errorf("%s is nested more than %d deep: write it as text(%[1]s)", shape.Name, maxDepth)
		}
	}
	return own, err
}

func (w *Writer) widen(other Shape) (err error) {
	if w.shape, err = w.shape.Merge(other); err != nil {
		return err
	}
	for at, shape := range w.shape.Inner {
		if !shape.storedAs(w.columns[at].shape) {
			if w.columns[at], err = w.columns[at].widen(shape, w.rows); err != nil {
				return err
			}
		}
	}
	return nil
}

// Full reports whether the part should end.
func (w *Writer) Full() bool { return w.rows >= groupRows || w.size >= groupBytes }

// End writes the part, and returns its shape. The writer is then as new, but keeps its buffers.
func (w *Writer) End(out io.Writer) (Shape, error) {
	j, err := NewJoiner(out, w.shape)
	for i := 0; i < len(w.columns) && err == nil; i++ {
		err = j.add(w.columns[i])
	}
	if err != nil {
		return w.shape, err
	}
	j.groups = append(j.groups, j.end(w.rows))
	w.shape, w.rows, w.size = ShapeOf(w.schema), 0, 0
	return j.shape, cmp.Or(w.widen(w.shape), j.Finish())
}

// groupWriter writes the column chunks of one row group after another.
type groupWriter struct {
	out    io.Writer
	offset int64
	group  meta.RowGroup
}

func (g *groupWriter) add(c *column) error {
	for _, leaf := range c.leaves {
		chunk, dictionary, pages := leaf.end(g.offset)
		for _, piece := range [][]byte{dictionary, pages} {
			if _, err := g.out.Write(piece); err != nil {
				return err
			}
		}
		g.note(chunk)
	}
	return nil
}

// note takes in a chunk that has been written, wherever its metadata says that it lay before.
func (g *groupWriter) note(chunk meta.ColumnMetaData) {
	start, _ := extent(&chunk)
	if chunk.DataPageOffset += g.offset - start; chunk.DictionaryPageOffset > 0 {
		chunk.DictionaryPageOffset = g.offset
	}
	g.group.Columns = append(g.group.Columns, meta.ColumnChunk{MetaData: chunk})
	g.group.TotalByteSize += chunk.TotalUncompressedSize
	g.group.TotalCompressedSize += chunk.TotalCompressedSize
	g.offset += chunk.TotalCompressedSize
}

func (g *groupWriter) end(rows int64) meta.RowGroup {
	group := g.group
	group.NumRows, group.FileOffset, g.group = rows, g.offset-group.TotalCompressedSize, meta.RowGroup{}
	return group
}

// Joiner makes a file of parts.
type Joiner struct {
	groupWriter
	shape  Shape
	groups []meta.RowGroup
}

// Part is what Writer.End wrote.
type Part struct {
	io.ReaderAt
	Size  int64
	Shape Shape
	// Copy adds a range of the part to the joiner's output.
	Copy func(offset, length int64) error
}

// NewJoiner starts a file whose shape holds that of every part.
func NewJoiner(out io.Writer, shape Shape) (*Joiner, error) {
	n, err := io.WriteString(out, magic)
	return &Joiner{out: out, offset: int64(n), shape: shape}, err
}

// Add adds rows of a part as a row group. It copies every column that it can take whole and as it is.
func (j *Joiner) Add(part Part, skip, rows int64) error {
	f, err := Open(part, part.Size, ownFiles)
	if err != nil {
		return err
	}
	group := f.groups[0]
	var from, to int64 // noted, and not yet copied
	flush := func() error {
		if from == to {
			return nil
		}
		defer func() { from = to }()
		return part.Copy(from, to-from)
	}
	for at, shape := range j.shape.Inner {
		chunks := group.Columns[f.fields[at].first:f.fields[at].last]
		if rows == group.NumRows && shape.storedAs(part.Shape.Inner[at]) {
			for _, chunk := range chunks {
				start, end := extent(&chunk.MetaData)
				if from == to {
					from = start
				}
				to = end
				j.note(chunk.MetaData)
			}
			continue
		}
		stored, err := columnFile(part, part.Size, part.Shape.Inner[at], meta.RowGroup{Columns: chunks, NumRows: group.NumRows})
		c := newColumn(shape)
		if err := cmp.Or(err, flush()); err != nil {
			return err
		}
		if err := c.addFrom(stored, skip, rows); err != nil {
			return err
		}
		if err := j.add(c); err != nil {
			return err
		}
	}
	j.groups = append(j.groups, j.end(rows))
	return flush()
}

// Finish writes the footer.
func (j *Joiner) Finish() error {
	metadata := meta.FileMetaData{Version: 1, Schema: schemaOf(j.shape.Inner), RowGroups: j.groups, CreatedBy: "tranche version 1 (build 1)"}
	for _, e := range metadata.Schema {
		if e.Type.Valid {
			metadata.ColumnOrders = append(metadata.ColumnOrders, meta.ColumnOrder{Value: &meta.TypeDefinedOrder{}})
		}
	}
	for i := range j.groups {
		metadata.NumRows += j.groups[i].NumRows
		j.groups[i].Ordinal = int16(min(i, math.MaxInt16))
	}
	footer, err := thrift.Marshal(compact, &metadata)
	if err == nil {
		_, err = j.out.Write(append(little.AppendUint32(footer, uint32(len(footer))), magic...))
	}
	return err
}
