package database

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/apd/v3"

	"tranche/internal/connector/database/dialect"
	"tranche/internal/job"
	"tranche/internal/mapping"
	"tranche/internal/record"
	"tranche/internal/run"
)

// window is the range of the incremental column that one run reads.
type window struct {
	Column string   `json:"column"`
	From   *literal `json:"from,omitempty"`  // nil for no bound, and rows where the column is null
	After  bool     `json:"after,omitempty"` // From itself has been read
	To     *literal `json:"to,omitempty"`    // nil if the column has no value to read
}

func (w *window) restrict(b *dialect.Builder, c *dialect.Column) {
	b.Add(" AND (")
	if w.To == nil {
		b.Add("1 = 0")
	} else {
		b.Compare([]*dialect.Column{c}, "<=", values([]literal{*w.To}))
	}
	if w.From == nil {
		b.Add(" OR ").IsNull(c)
	}
	w.restrictStart(b.Add(")"), c)
}

func (w *window) restrictStart(b *dialect.Builder, c *dialect.Column) {
	if w.From != nil {
		b.Add(" AND ").Compare([]*dialect.Column{c}, w.operator(), values([]literal{*w.From}))
	}
}

func (w *window) operator() string {
	if w.After {
		return ">"
	}
	return ">="
}

func (w *window) start() string {
	if w == nil || w.From == nil {
		return ""
	}
	return fmt.Sprintf("%s %s %s, ", w.Column, w.operator(), w.From.Text)
}

func (w *window) String() string {
	if w.To == nil {
		return w.start() + "nothing new"
	}
	return w.start() + w.Column + " <= " + w.To.Text
}

// marks holds the greatest value read so far. There is one for each column and set of bound variables,
// so that a run with --set region=us does not move the mark of region=eu.
type marks struct {
	Version int                `json:"version"`
	Reached map[string]literal `json:"reached"`
}

const marksVersion = 1

// settling passes between fixing a window and reading it. On a busy table, rows still come that fall within
// the window: those of the same second, and those whose transactions were open.
const settling = 1500 * time.Millisecond

// fixWindow returns the window of a new run, and the marks to keep if it succeeds.
func (s *source) fixWindow(ctx context.Context, session *dialect.Session, r *relation, stored json.RawMessage) (*window, json.RawMessage, error) {
	settings := s.settings.Incremental
	found, err := s.find(r.Schema(), r.name, settings.Column)
	if err != nil {
		return nil, nil, err
	}
	kept := marks{Version: marksVersion, Reached: map[string]literal{}}
	if len(stored) > 0 {
		if err := json.Unmarshal(stored, &kept); err != nil || kept.Version != marksVersion {
			return nil, nil, fmt.Errorf("this Tranche cannot read the mark of the last run: %s", stored)
		}
	}
	g := gauge{Column: r.Columns[found[0]], dialect: session.Dialect, converter: mapping.NewConverter(s.env.Zone)}
	highest := func(restrict func(b *dialect.Builder)) (record.Value, error) {
		b := r.selecting(session.ShowMax(g.Column))
		restrict(b)
		row, err := firstRow(ctx, session, b.Statement, nil)
		if err != nil {
			return record.Value{}, err
		}
		return row[0], nil
	}
	if session.Loose {
		if g.sample, err = highest(func(*dialect.Builder) {}); err != nil {
			return nil, nil, err
		}
	}
	w, name := &window{Column: g.Name}, g.Name
	if len(r.from.Args) > 0 {
		name += " " + record.ListValue(r.from.Args).String()
	}
	mark, marked := kept.Reached[name]
	switch {
	case marked && settings.Overlap == "":
		w.From, w.After = &mark, true
	case marked:
		w.From, err = g.before(mark.value(), settings.Overlap)
	case settings.Start != "":
		w.From, err = g.parse(record.TextValue(settings.Start))
	}
	if err != nil {
		return nil, nil, job.Errorf(s.line, "incremental: %v", err)
	}
	top, err := highest(func(b *dialect.Builder) {
		w.restrictStart(b, g.Column)
		if horizon := g.horizon(s.env.Time, settings.Overlap != ""); !horizon.IsNull() {
			b.Add(" AND ").Compare([]*dialect.Column{g.Column}, "<", []record.Value{horizon})
		}
	})
	if err != nil {
		return nil, nil, err
	}
	if !top.IsNull() {
		kept.Reached[name] = literalOf(top)
		w.To = new(kept.Reached[name])
		if settings.Overlap == "" {
			if err := run.Sleep(ctx, settling); err != nil {
				return nil, nil, err
			}
		} else if _, err := g.before(top, settings.Overlap); err != nil { // A mistake in it must show now, and not in tomorrow's run.
			return nil, nil, job.Errorf(s.line, "incremental: %v", err)
		}
	}
	next, err := json.Marshal(kept)
	return w, next, err
}

// gauge reckons with the values of an incremental column.
type gauge struct {
	*dialect.Column
	dialect   *dialect.Dialect
	converter *mapping.Converter
	// sample is one of its values, where only that tells their type and how they are spelt.
	sample record.Value
}

// spell returns a value as the literal that the column's own are compared with.
func (g gauge) spell(v record.Value) record.Value {
	const day = len(time.DateOnly)
	if v.Kind() != record.Timestamp || g.sample.Kind() != record.Text || len(g.sample.Text()) <= day {
		return g.dialect.Comparable(v, g.Column, g.converter.Zone())
	}
	// They are compared as text, so the literal takes the sample's separator and offset.
	sample, t := g.sample.Text(), v.Time().In(g.converter.Zone())
	if at := strings.IndexAny(sample[day:], "Z+-"); at >= 0 {
		if offset, err := time.Parse("Z07:00", sample[day+at:]); err == nil {
			_, seconds := offset.Zone()
			t = t.In(time.FixedZone("", seconds))
		}
	}
	return record.TextValue(t.Format(time.DateOnly) + sample[day:day+1] + t.Format("15:04:05.999999999"))
}

// read gives a literal or a setting as a number, a date or a timestamp, or else as it is.
func (g gauge) read(v record.Value) (record.Value, error) {
	c := *g.Column
	if c.Kind == record.Text || c.Kind == record.Any {
		switch sample := g.sample.String(); {
		case g.sample.Kind() == record.Int || g.sample.Kind() == record.Float:
			c.Kind = record.Decimal
		case !startsWithDate(sample):
		case len(sample) == len(time.DateOnly):
			c.Kind = record.Date
		default:
			c.Kind = record.Timestamp
		}
	}
	return c.Read(v, g.converter)
}

func startsWithDate(text string) bool {
	_, err := time.Parse(time.DateOnly, text[:min(len(text), len(time.DateOnly))])
	return err == nil
}

func (g gauge) parse(setting record.Value) (*literal, error) {
	v, err := g.read(setting)
	if g.Kind == record.Timestamp { // Unlike the column's own values, it is in the job's zone.
		v, err = g.converter.Convert(setting, g.Kind)
	}
	if err != nil {
		return nil, fmt.Errorf("start must be a value of %s (%s), such as 1000, 2026-01-31 or 2026-01-31 04:00:00", g.Name, g.Type)
	}
	return new(literalOf(g.spell(v))), nil
}

// before returns the value that lies an overlap before a mark.
func (g gauge) before(mark record.Value, overlap string) (*literal, error) {
	v, err := g.read(mark)
	if err != nil {
		return nil, err
	}
	switch v.Kind() {
	case record.Date, record.Timestamp:
		span, err := time.ParseDuration(overlap)
		if days, ok := strings.CutSuffix(overlap, "d"); ok {
			var n int
			n, err = strconv.Atoi(days)
			span = time.Duration(n) * 24 * time.Hour
		}
		if err != nil || span < 0 {
			return nil, fmt.Errorf("overlap must be a time such as 15m, 6h or 2d, since %s holds %ss", g.Name, v.Kind())
		}
		if v.Kind() == record.Date {
			v = record.DateValue(v.Days() - int64((span+24*time.Hour-1)/(24*time.Hour)))
		} else {
			v = record.TimeValue(v.Time().Add(-span))
		}
	case record.Int, record.Decimal, record.Float:
		n, _ := record.ParseDecimal(v.String())
		span, ok := record.ParseDecimal(overlap)
		if !ok || span.Big().Negative {
			return nil, fmt.Errorf("overlap must be a number such as 1000, since %s holds numbers", g.Name)
		}
		var less apd.Decimal
		if _, err := apd.BaseContext.Sub(&less, n.Big(), span.Big()); err != nil {
			return nil, err
		}
		v = record.BigDecimalValue(&less)
	default:
		return nil, fmt.Errorf("overlap needs a column of numbers, dates or timestamps, and %s is of type %s", g.Name, g.Type)
	}
	return new(literalOf(g.spell(v))), nil
}

// horizon returns the literal from which rows are left for a later run, or null. One wild date must not move
// the mark past all the rows to come, and without an overlap a day is read only once it is complete.
func (g gauge) horizon(now time.Time, overlaps bool) record.Value {
	kind := g.Kind
	if !g.sample.IsNull() {
		v, _ := g.read(g.sample)
		kind = v.Kind()
	}
	today, _ := record.TimeValue(now).WallClock()
	switch {
	case kind == record.Date && overlaps:
		return g.spell(record.DateValue(today + 2))
	case kind == record.Date:
		return g.spell(record.DateValue(today))
	case kind == record.Timestamp: // A day covers any difference between clocks and zones.
		return g.spell(record.TimeValue(now.Add(24 * time.Hour).Truncate(time.Second)))
	}
	return record.Value{}
}
