package parquet

import (
	"bytes"
	"io"
	"math"
	"slices"
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	meta "github.com/parquet-go/parquet-go/format"

	"tranche/internal/job"
	"tranche/internal/record"
)

// ownFiles is how this package reads what it wrote.
var ownFiles = Options{Zone: time.UTC, Limits: job.Limits{RecordBytes: math.MaxInt, Nesting: math.MaxInt}}

// maxDepth keeps levels within a byte, and within what readers take.
const maxDepth = 100

// column takes the values of one shape apart into leaves. Every field is optional.
type column struct {
	shape  Shape
	levels           // at which it is present
	inner  []*column // an object's fields, or a list's item
	leaves []*leafWriter
}

func newColumn(shape Shape) *column { return nestColumn(shape, levels{}, nil) }

func nestColumn(shape Shape, outer levels, path []string) *column {
	c := &column{shape: shape, levels: levels{outer.def + 1, outer.rep}}
	path = append(slices.Clip(path), shape.Name)
	switch shape.Kind {
	case record.List:
		c.inner = []*column{nestColumn(shape.element(), levels{c.def + 1, c.rep + 1}, append(path, "list"))}
	case record.Object:
		for _, field := range shape.storedFields() {
			c.inner = append(c.inner, nestColumn(field, c.levels, path))
		}
	default:
		c.leaves = []*leafWriter{newLeafWriter(shape, c.levels, path)}
	}
	for _, inner := range c.inner {
		c.leaves = append(c.leaves, inner.leaves...)
	}
	return c
}

func (s Shape) element() Shape {
	item := s.Inner[0]
	item.Name = "element"
	return item
}

// storedFields gives an empty object a field that is always null, as a group must have one.
func (s Shape) storedFields() []Shape {
	if len(s.Inner) == 0 {
		return []Shape{{Name: record.OwnText}}
	}
	return s.Inner
}

func (s Shape) depth() (depth int) {
	for _, inner := range s.Inner {
		depth = max(depth, inner.depth())
	}
	return depth + 1
}

// add adds a value that the shape holds, which repeats at a level.
func (c *column) add(v record.Value, rep uint8) {
	switch {
	case v.IsNull():
		c.addNothing(levels{c.def - 1, rep})
	case c.inner == nil:
		c.leaves[0].add(v, rep)
	case c.shape.Kind == record.Object:
		for i, field := range c.inner {
			field.add(fieldOf(v, field.shape.Name, i), rep)
		}
	case v.Kind() != record.List:
		c.inner[0].add(v, rep)
	case len(v.Items()) == 0:
		c.addNothing(levels{c.def, rep})
	default:
		for _, item := range v.Items() {
			c.inner[0].add(item, rep)
			rep = c.rep + 1
		}
	}
}

func fieldOf(v record.Value, name string, likely int) record.Value {
	switch {
	case v.Kind() != record.Object && name == record.OwnText:
		return v
	case v.Kind() == record.Object && likely < len(v.Fields()) && v.Fields()[likely].Name == name:
		return v.Fields()[likely].Value
	}
	return v.Field(name)
}

func (c *column) addNothing(at levels) {
	for _, leaf := range c.leaves {
		leaf.addLevels(at)
		leaf.nulls++
	}
}

// endPages is called between rows. It returns the bytes that the column holds.
func (c *column) endPages() (size int) {
	for _, leaf := range c.leaves {
		if leaf.pageIsFull() {
			leaf.endPage()
		}
		size += leaf.size()
	}
	return size
}

// addFrom adds rows of a file that has only this column, in a narrower shape or the same.
func (c *column) addFrom(f *File, skip, rows int64) error {
	reader, err := f.Reader(skip)
	if err != nil {
		return err
	}
	for rows > 0 {
		batch, err := reader.Read(int(min(rows, checkRows)))
		if err != nil {
			return err
		}
		for _, v := range batch.Values {
			c.add(v, 0)
		}
		c.endPages()
		rows -= int64(batch.Len())
	}
	return nil
}

// widen returns a column of a wider shape, with the rows of this one.
func (c *column) widen(shape Shape, rows int64) (*column, error) {
	wider := newColumn(shape)
	if rows == 0 {
		return wider, nil
	}
	stored := bytes.NewBufferString(magic) // No chunk may start at 0.
	group := groupWriter{out: stored, offset: int64(len(magic))}
	if err := group.add(c); err != nil {
		return nil, err
	}
	f, err := columnFile(bytes.NewReader(stored.Bytes()), int64(stored.Len()), c.shape, group.end(rows))
	if err != nil {
		return nil, err
	}
	return wider, wider.addFrom(f, 0, rows)
}

// columnFile returns a view of one column of a row group.
func columnFile(data io.ReaderAt, size int64, shape Shape, group meta.RowGroup) (*File, error) {
	f := &File{options: ownFiles, data: data, size: size}
	return f, f.describe(schemaOf([]Shape{shape}), []meta.RowGroup{group})
}

func schemaOf(columns []Shape) []meta.SchemaElement {
	schema := []meta.SchemaElement{{Name: "schema", NumChildren: thrift.New(int32(len(columns)))}}
	for _, column := range columns {
		schema = column.appendSchema(schema)
	}
	return schema
}

func (s Shape) appendSchema(schema []meta.SchemaElement) []meta.SchemaElement {
	e := meta.SchemaElement{Name: s.Name, RepetitionType: thrift.New(meta.Optional)}
	annotate := func(logical meta.LogicalTypeValue, old deprecated.ConvertedType) {
		e.LogicalType.Value, e.ConvertedType = logical, thrift.New(old)
	}
	switch s.Kind {
	case record.List:
		annotate(&meta.ListType{}, deprecated.List)
		e.NumChildren.Set(1)
		return s.element().appendSchema(append(schema, e, meta.SchemaElement{Name: "list", RepetitionType: thrift.New(meta.Repeated), NumChildren: e.NumChildren}))
	case record.Object:
		e.NumChildren.Set(int32(len(s.storedFields())))
		schema = append(schema, e)
		for _, field := range s.storedFields() {
			schema = field.appendSchema(schema)
		}
		return schema
	case record.Null, record.Text:
		annotate(&meta.StringType{}, deprecated.UTF8)
	case record.Date:
		annotate(&meta.DateType{}, deprecated.Date)
	case record.Timestamp:
		annotate(&meta.TimestampType{IsAdjustedToUTC: true, Unit: meta.TimeUnit{Value: &meta.MicroSeconds{}}}, deprecated.TimestampMicros)
		if s.Fine {
			e.LogicalType.Value = &meta.TimestampType{IsAdjustedToUTC: true, Unit: meta.TimeUnit{Value: &meta.NanoSeconds{}}}
			e.ConvertedType.Reset()
		}
	case record.Decimal:
		e.Scale, e.Precision = thrift.New(s.Scale), thrift.New[int32](narrowDigits)
		if s.isWide() {
			e.Precision, e.TypeLength = thrift.New[int32](wideDigits), thrift.New[int32](wideBytes)
		}
		annotate(&meta.DecimalType{Scale: s.Scale, Precision: e.Precision.V}, deprecated.Decimal)
	}
	e.Type.Set(s.physical())
	return append(schema, e)
}

func (s Shape) physical() meta.Type {
	switch s.Kind {
	case record.Bool:
		return meta.Boolean
	case record.Date:
		return meta.Int32
	case record.Float:
		return meta.Double
	case record.Int, record.Timestamp, record.Decimal:
		if s.isWide() {
			return meta.FixedLenByteArray
		}
		return meta.Int64
	}
	return meta.ByteArray
}
