package database

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"tranche/internal/connector/database/dialect"
	"tranche/internal/connector/paged"
	"tranche/internal/connector/retry"
	"tranche/internal/mapping"
	"tranche/internal/record"
	"tranche/internal/run"
)

// A page is found in two short statements: one asks for the key that lies a page beyond the last, and one reads all
// rows up to that key. So the database makes every comparison, and rows whose keys it holds equal are never parted.
// Rows with a null in the key come last.

// place is the cursor between two pages.
type place struct {
	Nulls bool      `json:"nulls,omitempty"` // the rows with whole keys have been read
	After []literal `json:"after,omitempty"`
}

type pager struct {
	*source
	reading
	pin       *run.Pin
	at        place
	relation  *relation // nil until the first page
	converter *mapping.Converter
	batch     record.Batch
}

func (s *source) Open(_ context.Context, pin *run.Pin, cursor json.RawMessage) (paged.Pager, error) {
	p := &pager{source: s, pin: pin, converter: mapping.NewConverter(s.env.Zone), batch: record.Batch{Width: pin.Schema.Width()}}
	if err := json.Unmarshal(pin.Inputs[0].Detail, &p.reading); err != nil || p.Version != readingVersion {
		return nil, errors.New("another version of Tranche began to read this source: start a new run")
	}
	if len(cursor) == 0 {
		return p, nil
	}
	return p, json.Unmarshal(cursor, &p.at)
}

func (p *pager) Close() error { return nil }

func (p *pager) Next(ctx context.Context, page paged.Page) (json.RawMessage, error) {
	var end []literal
	err := p.use(ctx, retry.Default, func(session *dialect.Session) (err error) {
		page.Restart()
		if p.relation == nil {
			if p.relation, err = p.describeAsPinned(ctx, session); err != nil {
				return err
			}
		}
		if end, err = p.findEnd(ctx, session); err != nil {
			return err
		}
		return p.read(ctx, session, end, page)
	})
	switch {
	case err != nil:
		return nil, explain(err, "read %s", p.pin.Inputs[0].Name)
	case end != nil:
		p.at.After = end
	case !p.at.Nulls && mayBeNull(p.order()):
		p.at = place{Nulls: true}
	default:
		return nil, nil
	}
	return json.Marshal(p.at)
}

// describeAsPinned leaves out any column that has been added since the run began.
func (p *pager) describeAsPinned(ctx context.Context, session *dialect.Session) (*relation, error) {
	r, err := p.describe(ctx, session)
	if err != nil {
		return nil, err
	}
	pinned := r.columns(p.pin.Schema.Names())
	for i, c := range pinned {
		if was := p.pin.Schema.Columns[i]; c == nil || c.Name != was.Name || c.Kind != was.Kind {
			return nil, fmt.Errorf("column %s: %w: start a new run", was.Name, run.ErrChanged)
		}
	}
	r.Columns, r.window = pinned, p.Window
	return r, nil
}

func (p *pager) order() []*dialect.Column {
	if p.at.Nulls {
		return p.relation.columns(p.Tie)
	}
	return p.relation.columns(p.Key)
}

// rest selects columns from the rows after the cursor, in order, and up to an end if there is one.
func (p *pager) rest(d *dialect.Dialect, columns []*dialect.Column, end []literal) *dialect.Builder {
	b := p.relation.selecting(dialect.List(columns, ", ", func(_ int, c *dialect.Column) string { return d.Show(c) }))
	if key := p.relation.columns(p.Key); mayBeNull(key) {
		test, join := " IS NOT NULL", " AND "
		if p.at.Nulls {
			test, join = " IS NULL", " OR "
		}
		b.Add(" AND (", dialect.List(key, join, func(_ int, c *dialect.Column) string { return "t." + d.Quote(c.Name) + test }), ")")
	}
	if p.at.After != nil {
		b.Add(" AND ").Compare(p.order(), ">", values(p.at.After))
	}
	if end != nil {
		b.Add(" AND ").Compare(p.order(), "<=", values(end))
	}
	if len(p.order()) > 0 {
		b.Add(" ORDER BY ", d.Names("t.", p.order()))
	}
	return b
}

// findEnd returns the last key of the next page, or nil if that page takes all the rest.
func (p *pager) findEnd(ctx context.Context, session *dialect.Session) (end []literal, err error) {
	if p.pageSize == 0 || len(p.order()) == 0 {
		return nil, nil
	}
	row, err := firstRow(ctx, session, p.rest(session.Dialect, p.order(), nil).Add(session.NthRow(p.pageSize)).Statement, nil)
	for _, v := range row {
		end = append(end, literalOf(v))
	}
	if end != nil && slices.Equal(end, p.at.After) {
		return nil, fmt.Errorf("the key (%s) does not get past %v, as the database does not compare it as it shows it: choose another key", names(p.order()), row)
	}
	return end, err
}

func (p *pager) read(ctx context.Context, session *dialect.Session, end []literal, page paged.Page) error {
	columns, b := p.relation.Columns, &p.batch
	return session.Query(ctx, p.rest(session.Dialect, columns, end).Statement, columns, func(raw []record.Value) error {
		b.Reset()
		row := b.AddRow()
		for i, c := range columns {
			var err error
			if row[i], err = c.Read(raw[i], p.converter); err != nil {
				clear(row)
				shown := record.ObjectValue(p.pin.Schema.AppendFields(nil, raw)).AppendJSON(nil)
				b.Faults = append(b.Faults, record.Fault{Reason: err.Error(), Raw: shown})
				break
			}
		}
		return page.Add(0, b)
	})
}

// literal is a value as the database gave it, in a form that JSON keeps exactly.
type literal struct {
	Kind record.Kind `json:"kind"`
	Text string      `json:"text"` // as Go quotes it, since it may not be UTF-8
}

func literalOf(v record.Value) literal {
	text := v.String()
	if v.Kind() == record.Bytes {
		text = v.Text()
	}
	quoted := strconv.Quote(text)
	return literal{v.Kind(), quoted[1 : len(quoted)-1]}
}

func (l literal) value() record.Value {
	text, _ := strconv.Unquote(`"` + l.Text + `"`)
	switch l.Kind {
	case record.Int:
		n, _ := strconv.ParseInt(text, 10, 64)
		return record.IntValue(n)
	case record.Float:
		f, _ := strconv.ParseFloat(text, 64)
		return record.FloatValue(f)
	case record.Bytes:
		return record.BytesValue([]byte(text))
	}
	return record.TextValue(text)
}

func values(literals []literal) []record.Value {
	all := make([]record.Value, len(literals))
	for i, l := range literals {
		all[i] = l.value()
	}
	return all
}
