package database

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"tranche/internal/connector/database/dialect"
	"tranche/internal/job"
	"tranche/internal/mapping"
	"tranche/internal/record"
)

// plan says how the rows of a feed go into a table. It is safe for concurrent use.
type plan struct {
	db      *dialect.DB
	table   *dialect.Table
	ledger  ledger
	mode    dialect.Mode
	zone    *time.Location
	open    bool
	columns []planned // one for each column of the feed
	key     []int     // among those; empty for an insert
	whole   *shape    // of a row that leaves no column out
	keeps   bool      // a null leaves its column as it is

	mu     sync.Mutex
	shapes map[string]*shape // by the columns left out
}

type planned struct {
	*dialect.Column // nil if the mode has no use for it
	inKey           bool
	// omitNull and omitAbsent say that such a value needs a statement without the column, as a null would do something else.
	omitNull, omitAbsent bool
}

// shape is the statement for the rows that leave out the same columns.
type shape struct {
	dialect.Write
	number  int
	from    []int  // the feed's column for each of the statement's
	inOrder bool   // those are all of the feed's, in its order
	lacks   string // a column that a new row needs, if for want of it an upsert can only update
}

// match checks the feed's columns against the table's.
func (t *target) match(ctx context.Context, db *dialect.DB, table *dialect.Table) (*plan, error) {
	feed, what := t.feed.Schema, "table "+table.Name.String()
	p := &plan{db: db, table: table, mode: t.mode, zone: t.env.Zone, open: feed.Open, keeps: t.settings.Nulls == "skip", shapes: map[string]*shape{}}
	var err error
	if p.ledger, err = t.ledgerOf(ctx, db, table.Name); err != nil {
		return nil, err
	}
	if table.NoTransactions {
		return nil, job.Errorf(t.line, "%s cannot roll back, so a failed load would leave some of its rows: run ALTER TABLE %s ENGINE=InnoDB", what, db.QuoteTable(table.Name))
	}
	if len(feed.Columns) == 0 {
		return p, nil
	}
	if p.key, err = t.findKey(table); err != nil {
		return nil, err
	}
	used := p.key
	if t.mode != dialect.Delete {
		used = make([]int, len(feed.Columns))
		for i := range used {
			used[i] = i
		}
	}
	found, err := t.find(table.Schema(), what, pick(feed.Names(), used)...)
	if err != nil {
		return nil, err
	}
	p.columns = make([]planned, len(feed.Columns))
	for n, i := range used {
		c, from, inKey := table.Columns[found[n]], feed.Columns[i], slices.Contains(p.key, i)
		if !c.Takes(from.Kind) {
			return nil, job.Errorf(t.line, "%s is %s, which column %s (%s) of %s cannot hold: convert it under fields", from.Name, from.Kind, c.Name, c.Type, what)
		}
		if c.Generated && (!inKey || t.mode == dialect.Upsert) {
			return nil, job.Errorf(t.line, "the database fills in column %s of %s itself: leave %s out of fields", c.Name, what, from.Name)
		}
		// A null does as well as no value if a new row would get null anyway, and an old row can keep what it has.
		nullWillDo := !c.Default && t.mode == dialect.Insert || p.keeps && (t.mode == dialect.Update || !c.Default && !c.NotNull)
		p.columns[i] = planned{Column: c, inKey: inKey, omitNull: p.keeps && !nullWillDo, omitAbsent: !nullWillDo}
	}
	p.whole = p.shapeWithout(make([]byte, len(p.columns)))
	if lacking := p.whole.lacking(); lacking != nil && (t.mode == dialect.Insert || t.mode == dialect.Upsert) {
		return nil, job.Errorf(t.line, "a new row of %s needs a value for %s: add it to fields, or use mode: update", what, lacking.Name)
	}
	if t.replacesByKey() && !table.IsUnique(p.whole.Key) {
		return nil, job.Errorf(t.line, "mode: %s needs a primary key or a unique index on exactly (%s), and %s has none: add one, or change key",
			t.mode, names(p.whole.Key), what)
	}
	return p, nil
}

func (t *target) findKey(table *dialect.Table) ([]int, error) {
	switch {
	case t.mode == dialect.Insert:
		return nil, nil
	case len(t.key) > 0:
		return t.key, nil
	case !table.HasPrimary:
		return nil, job.Errorf(t.line, "mode: %s must know which row is meant, and table %s has no primary key: add key: [COLUMN]", t.mode, table.Name)
	}
	var key []int
	for _, c := range table.Unique[0] {
		if key = append(key, t.feed.Schema.Find(c.Name)); slices.Contains(key, -1) {
			return nil, job.Errorf(t.line, "mode: %s finds rows by the primary key of %s, and the record lacks its column %s: add it to fields, or give another key", t.mode, table.Name, c.Name)
		}
	}
	return key, nil
}

// lacking returns a column that a new row needs and the shape does not have, or nil.
func (s *shape) lacking() *dialect.Column {
	for _, c := range s.Table.Columns {
		if c.NotNull && !c.Default && !c.Generated && !slices.Contains(s.Columns, c) {
			return c
		}
	}
	return nil
}

// shapeWithout returns the shape that leaves out each column whose byte is not 0.
func (p *plan) shapeWithout(omitted []byte) *shape {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.shapes[string(omitted)]; s != nil {
		return s
	}
	s := &shape{Table: p.table, Mode: p.mode, KeepOnNull: p.keeps, number: len(p.shapes)}
	for i, c := range p.columns {
		if c.Column != nil && omitted[i] == 0 {
			s.from, s.Columns = append(s.from, i), append(s.Columns, c.Column)
		}
	}
	if lacking := s.lacking(); lacking != nil && p.mode == dialect.Upsert {
		s.Mode, s.lacks = dialect.Update, lacking.Name
	}
	if s.Mode == dialect.Update || s.Mode == dialect.Delete {
		s.from = append(slices.DeleteFunc(s.from, func(i int) bool { return p.columns[i].inKey }), p.key...)
	}
	for n, i := range s.from {
		s.Columns[n] = p.columns[i].Column
	}
	for _, i := range p.key {
		s.Key = append(s.Key, p.columns[i].Column)
	}
	s.inOrder = len(s.from) == len(p.columns) && slices.IsSorted(s.from)
	p.shapes[string(omitted)] = s
	return s
}

// scratch is the memory that fit reuses.
type scratch struct {
	converter *mapping.Converter
	fitted    []record.Value // by the feed's columns
	values    []record.Value // by the shape's
	omitted   []byte
}

var errNoValues = errors.New("the record has no value for any column")

// fit converts a row for the table, or says why the table cannot hold it as it is.
func (p *plan) fit(row []record.Value, room *scratch) (*shape, error) {
	if p.open && p.mode != dialect.Delete {
		if extra := row[len(p.columns)]; extra.Kind() == record.Object && len(extra.Fields()) > 0 {
			return nil, fmt.Errorf("the record has a field %q that the first records lack: list the columns to load under fields, or declare it under source.types", extra.Fields()[0].Name)
		}
	}
	if len(room.fitted) != len(p.columns) || room.converter == nil || room.converter.Zone() != p.zone {
		room.converter = mapping.NewConverter(p.zone)
		room.fitted, room.omitted = make([]record.Value, len(p.columns)), make([]byte, len(p.columns))
	}
	s := p.whole
	clear(room.omitted)
	for i := range p.columns {
		c := &p.columns[i]
		if c.Column == nil {
			continue
		}
		if c.Holds(row[i]) {
			room.fitted[i] = row[i]
			continue
		}
		v, err := c.Fit(row[i], room.converter)
		switch {
		case err != nil:
			return nil, err
		case !v.IsNull():
		case c.inKey:
			return nil, fmt.Errorf("the key %s is null", c.Name)
		case c.omitNull || c.omitAbsent && v.IsAbsent():
			room.omitted[i], s = 1, nil
		}
		room.fitted[i] = v
	}
	if s == nil {
		if s = p.shapeWithout(room.omitted); len(s.from) == 0 {
			return nil, errNoValues
		}
	}
	return s, nil
}

// of returns the values of the row that was fitted last, by the columns of its shape.
func (room *scratch) of(s *shape) []record.Value {
	if s.inOrder {
		return room.fitted
	}
	room.values = room.values[:0]
	for _, i := range s.from {
		room.values = append(room.values, room.fitted[i])
	}
	return room.values
}

// clearing empties the table within a transaction, so that readers see the old rows until it commits.
func (p *plan) clearing() dialect.Statement {
	return dialect.Statement{SQL: "DELETE FROM " + p.db.QuoteTable(p.table.Name)}
}
