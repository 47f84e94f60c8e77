package parquet

import (
	"fmt"
	"io"
	"math"
	"slices"
	"sync"

	"tranche/internal/mapping"
	"tranche/internal/record"
)

const (
	// batchBytes bounds a batch's nested values.
	batchBytes = 1 << 20
	// valueBytes is what a nested value counts for, beside its text.
	valueBytes = 8
)

// Reader reads a file's rows in order. It is a record.Reader.
type Reader struct {
	file     *File
	chunks   []chunkReader
	group    int   // the next row group
	left     int64 // rows in the current one
	row      int64 // the next row of the file, from 0
	whole    []byte
	reusable bool  // it is open, and no read has failed
	held     int64 // the bytes of all current pages

	clock *mapping.Converter
	batch record.Batch
	arena record.Arena
	items []record.Value // of the lists being read
	size  int            // of the nested values of the row being read
}

// idleReaders have been closed. Pages are often larger than a worker's share of the rows,
// and a reader that stopped in one can go on without unpacking it again.
type idleReaders struct {
	sync.Mutex
	readers []*Reader
}

// take returns the reader that is closest before a row, or nil.
func (idle *idleReaders) take(row int64) (closest *Reader) {
	idle.Lock()
	defer idle.Unlock()
	for _, r := range idle.readers {
		if r.row > row {
			r.group, r.left, r.row = 0, 0, 0
		}
		if closest == nil || r.row > closest.row {
			closest = r
		}
	}
	idle.readers = slices.DeleteFunc(idle.readers, func(r *Reader) bool { return r == closest })
	return closest
}

// Reader starts at a row, from 0.
func (f *File) Reader(row int64) (*Reader, error) {
	r := f.idle.take(row)
	if r == nil {
		r = &Reader{chunks: make([]chunkReader, len(f.leaves)), clock: mapping.NewConverter(f.options.Zone), batch: record.Batch{Width: len(f.fields)}}
		for i, leaf := range f.leaves {
			r.chunks[i] = chunkReader{node: leaf, reader: r}
		}
	}
	r.file = f
	err := r.skip(row - r.row)
	r.reusable = err == nil
	return r, err
}

// Close hands the reader back to its file.
func (r *Reader) Close() error {
	if idle := r.file.idle; r.reusable {
		idle.Lock()
		defer idle.Unlock()
		r.reusable, idle.readers = false, append(idle.readers, r)
	}
	return nil
}

// skip passes over n rows. It fetches no row group and unpacks no flat page that it passes whole.
func (r *Reader) skip(n int64) (err error) {
	defer survive(&err)
	if r.row += n; n >= r.left {
		for n, r.left = n-r.left, 0; r.group < len(r.file.groups) && n >= r.file.groups[r.group].NumRows; r.group++ {
			n -= r.file.groups[r.group].NumRows
		}
		if n == 0 {
			return nil
		}
		if err := r.nextGroup(); err != nil {
			return err
		}
	}
	r.left -= n
	for _, field := range r.file.fields {
		if field.isFlat() {
			err = r.chunks[field.first].skip(n)
		}
		for i := int64(0); !field.isFlat() && i < n && err == nil; i++ {
			r.arena.Reset()
			r.size = 0
			_, err = r.value(field)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) nextGroup() (err error) {
	if r.group == len(r.file.groups) {
		return io.EOF
	}
	group := &r.file.groups[r.group]
	r.group, r.left = r.group+1, group.NumRows
	first, last := int64(math.MaxInt64), int64(0)
	for i := range r.chunks {
		c, chunk := &r.chunks[i], &group.Columns[i]
		if chunk.FilePath != "" {
			return fmt.Errorf("its rows are in another file, %s: read the data files themselves", chunk.FilePath)
		}
		c.next, c.end = extent(&chunk.MetaData)
		c.codec, c.unread = chunk.MetaData.Codec, chunk.MetaData.NumValues
		c.fetched, c.entry, c.entries, c.values.dictionary = nil, 0, 0, c.values.dictionary[:0]
		first, last = min(first, c.next), max(last, c.end)
	}
	if r.left == 0 || last < first || last-first > fetchSize {
		return nil
	}
	if r.whole, err = r.file.fetch(r.whole[:0], first, last-first); err != nil {
		return err
	}
	for i := range r.chunks {
		c := &r.chunks[i]
		c.fetched, c.next = r.whole[c.next-first:c.end-first], c.end
	}
	return nil
}

// Read ends a batch with any flat column's page, whose text the batch borrows.
func (r *Reader) Read(limit int) (batch *record.Batch, err error) {
	defer survive(&err)
	r.reusable = false
	for r.left == 0 {
		if err := r.nextGroup(); err != nil {
			return nil, err
		}
	}
	n, nested := int(min(int64(limit), r.left, int64(record.BatchRows(r.batch.Width)))), false
	for _, field := range r.file.fields {
		if c := &r.chunks[field.first]; field.isFlat() {
			if c.entry == c.entries {
				if _, err := c.nextPage(0); err != nil {
					return nil, err
				}
			}
			n = min(n, c.entries-c.entry)
		} else {
			nested = true
		}
	}
	r.batch.Reset()
	r.arena.Reset()
	for total := 0; r.batch.Len() < n && total < batchBytes; total += r.size {
		if row := r.batch.AddRow(); nested {
			if err := r.readNested(row); err != nil {
				return nil, fmt.Errorf("row %d: %w", r.row+int64(r.batch.Len()), err)
			}
		}
	}
	n = r.batch.Len()
	for i, field := range r.file.fields {
		if field.isFlat() && !r.chunks[field.first].fill(r.batch.Values[i:], r.batch.Width, n) {
			return nil, fmt.Errorf("rows %d to %d: %w", r.row+1, r.row+int64(n), notUTF8(field))
		}
	}
	if err := r.checkSizes(); err != nil {
		return nil, err
	}
	r.placeTimes()
	r.left, r.row, r.reusable = r.left-int64(n), r.row+int64(n), true
	return &r.batch, nil
}

// checkSizes looks for a row whose flat text passes the limit, if the pages are large enough to hold one.
func (r *Reader) checkSizes() error {
	limit := r.file.options.Limits.RecordBytes
	for i := 0; i < r.batch.Len() && r.held > int64(limit); i++ {
		size := 0
		for _, v := range r.batch.Row(i) {
			if v.Kind() == record.Text || v.Kind() == record.Bytes {
				size += len(v.Text())
			}
		}
		if size > limit {
			return fmt.Errorf("row %d: %w", r.row+int64(i+1), tooLarge(limit))
		}
	}
	return nil
}

func tooLarge(limit int) error {
	return fmt.Errorf("it is larger than %d bytes: raise limits.record_bytes", limit)
}

// placeTimes moves the batch's timestamps that have no zone into the job's. One that the clocks skip is a fault.
func (r *Reader) placeTimes() {
	for i := 0; i < r.batch.Len() && r.file.wallClocks; i++ {
		row := r.batch.Row(i)
		for column, field := range r.file.fields {
			if err := r.place(field, &row[column]); err != nil {
				raw := record.ObjectValue(r.file.Schema().AppendFields(nil, row)).AppendJSON(nil)
				r.batch.Faults = append(r.batch.Faults, record.Fault{Row: i, Reason: field.name + ": " + err.Error(), Raw: raw})
				clear(row)
				break
			}
		}
	}
}

func (r *Reader) place(n *node, v *record.Value) (err error) {
	switch {
	case v.IsNull():
	case n.wallClock:
		var placed record.Value
		if placed, err = r.clock.Place(*v); err == nil {
			*v = placed
		}
	case v.Kind() == record.List:
		for i := 0; i < len(v.Items()) && err == nil; i++ {
			err = r.place(n.item, &v.Items()[i])
		}
	case v.Kind() == record.Object:
		for i := 0; i < len(v.Fields()) && err == nil; i++ {
			if n.item != nil { // a map
				err = r.place(n.item.fields[1], &v.Fields()[i].Value)
			} else {
				err = r.place(n.fields[i], &v.Fields()[i].Value)
			}
		}
	}
	return err
}

func notUTF8(leaf *node) error {
	return fmt.Errorf("column %s holds text that is not UTF-8: export it as UTF-8, or as binary", leaf.name)
}

func (r *Reader) readNested(row []record.Value) (err error) {
	r.size = 0
	for i, field := range r.file.fields {
		if !field.isFlat() {
			if row[i], err = r.value(field); err != nil {
				return err
			}
		}
	}
	return nil
}

// value puts a nested value together. Its first leaf's levels tell whether it is there, and how often.
func (r *Reader) value(n *node) (v record.Value, err error) {
	if r.size += valueBytes; r.size > r.file.options.Limits.RecordBytes {
		return v, tooLarge(r.file.options.Limits.RecordBytes)
	}
	c := &r.chunks[n.first]
	at, err := c.peek()
	switch {
	case err != nil:
		return v, err
	case at.def < n.def:
		return v, r.passOver(n)
	case n.item != nil:
		return r.repeated(n, at)
	case n.fields != nil:
		fields := r.arena.Fields(len(n.fields))
		for i, field := range n.fields {
			fields[i].Name = field.name
			if fields[i].Value, err = r.value(field); err != nil {
				return v, err
			}
		}
		return record.ObjectValue(fields), nil
	}
	c.entry++
	if v = c.values.take(); v.IsNull() {
		return v, notUTF8(n)
	}
	if v.Kind() == record.Text || v.Kind() == record.Bytes {
		r.size += len(v.Text())
	}
	return r.arena.Clone(v), nil // The row may go on in the next page.
}

// passOver takes the one entry that a null or an empty list has in each of its leaves.
func (r *Reader) passOver(n *node) error {
	for i := n.first; i < n.last; i++ {
		c := &r.chunks[i]
		if _, err := c.peek(); err != nil {
			return err
		}
		if c.entry++; c.entry > c.entries {
			return damaged("column %s has too few values", c.name)
		}
	}
	return nil
}

func (r *Reader) repeated(n *node, at levels) (v record.Value, err error) {
	start := len(r.items)
	defer func() { r.items = r.items[:start] }()
	if at.def == n.def {
		err = r.passOver(n)
	}
	for more := at.def > n.def; more && err == nil; more = at.rep > n.rep {
		if v, err = r.value(n.item); err == nil {
			r.items = append(r.items, v)
			at, err = r.chunks[n.first].peek()
		}
	}
	items := r.items[start:]
	if err != nil || n.kind == record.List {
		return record.ListValue(append(r.arena.Values(len(items))[:0], items...)), err
	}
	fields := r.arena.Fields(len(items))
	for i, pair := range items {
		key := pair.Fields()[0].Value
		if key.Kind() != record.Text {
			key = record.TextValue(key.String())
		}
		fields[i] = record.Field{Name: key.Text(), Value: pair.Fields()[1].Value}
	}
	return record.ObjectValue(fields), nil
}
