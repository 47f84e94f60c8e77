package web

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tranche/internal/connector"
	"tranche/internal/connector/paged"
	"tranche/internal/connector/send"
	"tranche/internal/format/tree"
	"tranche/internal/record"
	"tranche/internal/run"
)

// Source is a service whose pages are lists of objects. Its columns are those of the first page.
// A cursor of type C is stored as JSON, so it holds no secret.
type Source[C any] struct {
	Env  connector.Env
	Pace *send.Pace
	// Name is shown to users, and Query tells this source from others of that name.
	Name, Query string
	// Selected are the columns of a query. They are matched in any letter case, and are null where a record lacks them.
	Selected []string
	// Complete: Selected are all the columns, so no page is needed to learn them.
	Complete bool
	// IsXML, which may be nil, says whether the pages fetched so far were XML.
	IsXML func() bool
	// Fetch reads the page at a cursor, or the first at the zero one. Next is nil after the last.
	// The records may borrow from the arena, which saves garbage.
	Fetch func(ctx context.Context, at C, arena *record.Arena) (records []record.Value, next *C, err error)
}

// Run returns s as a run.Source.
func (s *Source[C]) Run() run.Source { return paged.New(s) }

func (s *Source[C]) fetch(ctx context.Context, at C, arena *record.Arena) (records []record.Value, next *C, err error) {
	err = s.Pace.Read(ctx, func() error {
		arena.Reset()
		records, next, err = s.Fetch(ctx, at, arena)
		return err
	})
	for i, r := range records {
		if r.Kind() != record.Object {
			records[i] = record.ObjectValue([]record.Field{{Name: tree.Bare, Value: r}})
		}
	}
	return records, next, err
}

// Pin settles the columns.
func (s *Source[C]) Pin(ctx context.Context, _ json.RawMessage) (*run.Pin, error) {
	var records []record.Value
	for at := new(C); !s.Complete && at != nil && len(records) == 0; {
		var err error
		if records, at, err = s.fetch(ctx, *at, new(record.Arena)); err != nil {
			return nil, err
		}
	}
	names, detail := tree.SampleParsed(records, s.IsXML != nil && s.IsXML())
	schema := record.Schema{Open: true}
	for _, name := range inOrderOf(s.Selected, names) {
		schema.Columns = append(schema.Columns, record.Column{Name: name, Kind: record.Any})
	}
	for _, declared := range s.Env.Types {
		if !s.Complete && len(schema.Columns) > 0 && schema.Find(declared.Name) < 0 {
			schema.Columns = append(schema.Columns, record.Column{Name: declared.Name, Kind: record.Any})
		}
	}
	name, _, _ := strings.Cut(s.Name, "?")
	address, err := s.Env.Vault.ExpandURL(ctx, s.Name)
	if err != nil {
		return nil, err
	}
	return &run.Pin{
		Schema:   schema,
		Inputs:   []run.Input{{Name: s.Env.Vault.Redact(name), Detail: detail}},
		Identity: fmt.Sprintf("%x", sha256.Sum256([]byte(s.Env.Vault.Redact(address)+"\n"+s.Query))),
	}, nil
}

// inOrderOf lists the selected names, as found spells them, and then the others that were found.
func inOrderOf(selected, found []string) (names []string) {
	for _, name := range selected {
		if i := indexFold(found, name); i >= 0 {
			name = found[i]
			found = slices.Delete(found, i, i+1)
		}
		names = append(names, name)
	}
	return append(names, found...)
}

// Open starts at a stored cursor.
func (s *Source[C]) Open(_ context.Context, pin *run.Pin, cursor json.RawMessage) (paged.Pager, error) {
	p := &pager[C]{Source: s, batch: record.Batch{Width: len(pin.Schema.Columns) + 1}, spellings: map[string]string{}}
	var err error
	if p.columns, err = tree.ParsedColumns(pin.Schema.Names(), pin.Inputs[0].Detail, &p.arena); err != nil || len(cursor) == 0 {
		return p, err
	}
	return p, json.Unmarshal(cursor, &p.at)
}

type pager[C any] struct {
	*Source[C]
	columns   *tree.Columns
	parsed    record.Arena // of a page
	batch     record.Batch
	arena     record.Arena      // of the batch
	spellings map[string]string // of the columns, by the names that the service uses
	at        C
}

func (p *pager[C]) Close() error { return nil }

func (p *pager[C]) Next(ctx context.Context, page paged.Page) (json.RawMessage, error) {
	records, next, err := p.fetch(ctx, p.at, &p.parsed)
	if err != nil {
		return nil, err
	}
	batch := &p.batch
	for group := range slices.Chunk(records, 256) {
		batch.Reset()
		p.arena.Reset()
		for _, r := range group {
			p.fill(batch.AddRow(), r.Fields())
		}
		if err := page.Add(0, batch); err != nil {
			return nil, err
		}
	}
	if next == nil {
		return nil, nil
	}
	p.at = *next
	cursor, err := json.Marshal(next)
	if p.Env.Vault.Holds(string(cursor)) {
		return nil, errors.New("the link or cursor of the next page holds a credential, which a run does not store: page by offset or page")
	}
	return cursor, err
}

func (p *pager[C]) fill(row []record.Value, fields []record.Field) {
	if p.Selected == nil {
		p.columns.Fill(row, fields)
		p.columns.Finish(row)
		return
	}
	for i := range fields {
		fields[i].Name = p.spell(fields[i].Name)
	}
	p.columns.Fill(row, fields)
	for i := range row {
		if row[i].IsAbsent() {
			row[i] = record.Value{}
		}
	}
}

func (p *pager[C]) spell(name string) string {
	spelling, known := p.spellings[name]
	if !known {
		name = strings.Clone(name)
		spelling = name
		if i := indexFold(p.columns.Names, name); i >= 0 {
			spelling = p.columns.Names[i]
		}
		p.spellings[name] = spelling
	}
	return spelling
}

func indexFold(names []string, name string) int {
	return slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}
