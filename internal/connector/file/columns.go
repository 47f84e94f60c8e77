package file

import (
	"fmt"
	"slices"

	"tranche/internal/record"
)

// commonSchema returns the columns of all files, in the order in which they first appear.
func commonSchema(inputs []*input, merge bool) (record.Schema, error) {
	var common record.Schema
	var first *input
	for _, in := range inputs {
		schema := in.Layout.Schema
		common.Open = common.Open || schema.Open
		if len(schema.Columns) == 0 {
			continue
		}
		if first == nil {
			first, common.Columns = in, slices.Clone(schema.Columns)
			continue
		}
		strict := !merge && !schema.Open && !first.Layout.Schema.Open
		matches := match(schema, common)
		for i, own := range matches {
			if own < 0 && strict {
				return common, differ(first, in, common.Columns[i].Name)
			}
			if own >= 0 && schema.Columns[own].Kind != common.Columns[i].Kind {
				common.Columns[i].Kind = record.Any
			}
		}
		for own, column := range schema.Columns {
			if slices.Contains(matches, own) {
				continue
			}
			if strict {
				return common, differ(in, first, column.Name)
			}
			common.Columns = append(common.Columns, column)
		}
	}
	return common, nil
}

func differ(has, lacks *input, column string) error {
	return fmt.Errorf("%s has a column %q that %s lacks: give the files the same columns, or add `merge_columns: true` to read a missing column as null", has.name, column, lacks.name)
}

// match returns, for each common column, the file's own column of that name, or -1.
// Headers may differ in letter case and spacing; the names in JSON and XML are exact.
func match(own, common record.Schema) []int {
	matches, names := make([]int, len(common.Columns)), own.Names()
	for i, column := range common.Columns {
		matches[i] = slices.Index(names, column.Name)
	}
	for i, column := range common.Columns {
		if matches[i] < 0 && !own.Open {
			if found := own.Find(column.Name); !slices.Contains(matches, found) {
				matches[i] = found
			}
		}
	}
	return matches
}

// conformer puts one file's columns in the order of the source's.
type conformer struct {
	record.Reader
	own, common record.Schema
	matches     []int
	names       map[string]int // the common columns
	batch       record.Batch
	arena       record.Arena
}

func conform(reader record.Reader, own, common record.Schema) record.Reader {
	if own.Open == common.Open && slices.Equal(own.Names(), common.Names()) {
		return reader
	}
	c := &conformer{Reader: reader, own: own, common: common, matches: match(own, common), names: map[string]int{}}
	for i, column := range common.Columns {
		c.names[column.Name] = i
	}
	return c
}

func (c *conformer) Read(limit int) (*record.Batch, error) {
	from, err := c.Reader.Read(limit)
	if err != nil {
		return nil, err
	}
	c.arena.Reset()
	c.batch = record.Batch{Width: c.common.Width(), Values: c.batch.Values[:0], Records: c.batch.Records[:0], Lines: from.Lines, Faults: from.Faults}
	for i := range from.Len() {
		own, row := from.Row(i), c.batch.AddRow()
		for column, at := range c.matches {
			if row[column] = record.Absent(); at >= 0 {
				row[column] = own[at]
			}
		}
		if c.common.Open {
			row[len(c.matches)] = c.others(own, row)
		}
	}
	return &c.batch, nil
}

// others moves the fields that only another file's start showed into their columns, and returns the rest.
func (c *conformer) others(own, row []record.Value) record.Value {
	if !c.own.Open || own[len(own)-1].Kind() != record.Object {
		return record.Value{}
	}
	fields := own[len(own)-1].Fields()
	rest := c.arena.Fields(len(fields))[:0]
	for _, field := range fields {
		if column, ok := c.names[field.Name]; ok {
			row[column] = field.Value
		} else {
			rest = append(rest, field)
		}
	}
	if len(rest) == 0 {
		return record.Value{}
	}
	return record.ObjectValue(rest)
}
