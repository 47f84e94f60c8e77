package database

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"tranche/internal/connector"
	"tranche/internal/connector/database/dialect"
	"tranche/internal/connector/paged"
	"tranche/internal/job"
	"tranche/internal/record"
	"tranche/internal/run"
)

const defaultPageSize = 10_000

type source struct {
	endpoint
	settings job.DatabaseSource
	pageSize int64 // 0 for one page of any size
}

// NewSource returns the source that a job defines at a line. It does not connect.
func NewSource(env connector.Env, settings job.DatabaseSource, line int) (run.Source, error) {
	if (settings.Table == "") == (settings.Query == "") {
		return nil, job.Errorf(line, "a database source needs either table or query")
	}
	s := &source{env: env, login: settings.Database, line: line, settings: settings, pageSize: defaultPageSize}
	if settings.PageSize != nil {
		s.pageSize = *settings.PageSize
	}
	return paged.New(s), nil
}

// reading is what a pin fixes. Columns are given by their names.
type reading struct {
	Version int `json:"version"`
	// Key orders the pages. Unless Tie is empty, it ends with Tie, which alone orders the rows that have a null in Key.
	Key []string `json:"key,omitempty"`
	Tie []string `json:"tie,omitempty"`
	// Window is set for an incremental source.
	Window *window `json:"window,omitempty"`
}

const readingVersion = 1

// relation is the table or query that is read. In statements it is called t.
type relation struct {
	*dialect.Table
	name   string // for messages
	from   dialect.Builder
	rowID  *dialect.Column
	window *window
}

func (s *source) describe(ctx context.Context, session *dialect.Session) (*relation, error) {
	if s.settings.Table != "" {
		name, err := s.tableName(ctx, s.settings.Table)
		if err != nil {
			return nil, err
		}
		table, err := session.Describe(ctx, name)
		if err != nil {
			return nil, err
		}
		if table == nil {
			return nil, job.Errorf(s.line, "%s has no table %s that this user can see", session.DB, name)
		}
		r := &relation{Table: table, name: table.Name.String(), from: *session.Build(" FROM ", session.QuoteTable(table.Name), " t")}
		if session.RowID != "" && !table.NoRowID {
			r.rowID = &dialect.Column{Name: session.RowID, Kind: record.Int, NotNull: true}
		}
		return r, nil
	}
	query, err := s.env.Vault.Expand(ctx, s.settings.Query)
	if err != nil {
		return nil, err
	}
	r := &relation{name: "the query", from: *session.Build(" FROM ")}
	if err := r.from.AddQuery(query, s.env.Zone, s.variable); err != nil {
		return nil, job.Errorf(s.line, "%v", err)
	}
	r.from.Add(" t")
	if r.Table, err = session.DescribeResult(ctx, r.selecting("*").Add(" AND 1 = 0").Statement); err != nil {
		return nil, explain(err, "the query")
	}
	for i, c := range r.Columns {
		if r.Schema().Find(c.Name) != i || session.Loose && isRenamed(c.Name, r.Schema()) {
			return nil, job.Errorf(s.line, "the query gives two columns called %q: rename one with AS", c.Name)
		}
	}
	return r, nil
}

// isRenamed reports whether SQLite has made a name such as id:1 for a second column called id.
func isRenamed(name string, schema record.Schema) bool {
	return len(name) > 2 && name[len(name)-2:] == ":1" && schema.Find(name[:len(name)-2]) >= 0
}

func (s *source) variable(name string) (record.Value, error) {
	var known []string
	for _, v := range s.env.Variables {
		if v.Name != name {
			known = append(known, v.Name)
		} else if kind := v.Value.Kind(); kind == record.List || kind == record.Object {
			return v.Value, fmt.Errorf("the query binds :%s, which must be a single value", name)
		} else {
			return v.Value, nil
		}
	}
	return record.Value{}, fmt.Errorf("the query binds :%s, which is not among the job's variables: %s", name, job.Suggest(name, known))
}

// selecting starts a statement about the rows within the window. Conditions can follow, each after AND.
func (r *relation) selecting(list string) *dialect.Builder {
	b := r.from
	b.SQL, b.Args = "SELECT "+list+b.SQL+" WHERE 1 = 1", slices.Clone(b.Args)
	if r.window != nil {
		r.window.restrict(&b, r.column(r.window.Column))
	}
	return &b
}

func (r *relation) column(name string) *dialect.Column {
	if at := slices.IndexFunc(r.Columns, func(c *dialect.Column) bool { return c.Name == name }); at >= 0 {
		return r.Columns[at]
	}
	return r.rowID
}

func (r *relation) columns(names []string) (columns []*dialect.Column) {
	for _, name := range names {
		columns = append(columns, r.column(name))
	}
	return columns
}

// identity is a key that no two rows share and that is never null, or nil.
func (r *relation) identity() []*dialect.Column {
	for i, key := range r.Unique {
		if !mayBeNull(key) && (i == 0 && r.HasPrimary || r.rowID == nil) {
			return key
		}
	}
	if r.rowID != nil {
		return []*dialect.Column{r.rowID}
	}
	return nil
}

func mayBeNull(key []*dialect.Column) bool {
	return slices.ContainsFunc(key, func(c *dialect.Column) bool { return !c.NotNull })
}

func (s *source) Pin(ctx context.Context, mark json.RawMessage) (pin *run.Pin, err error) {
	err = s.use(ctx, firstContact, func(session *dialect.Session) error {
		pin, err = s.pin(ctx, session, mark)
		return err
	})
	return pin, err
}

func (s *source) pin(ctx context.Context, session *dialect.Session, mark json.RawMessage) (*run.Pin, error) {
	r, err := s.describe(ctx, session)
	if err != nil {
		return nil, err
	}
	input := run.Input{Name: cmp.Or(r.Name.String(), "query"), Settled: map[string]string{}}
	pin := &run.Pin{Schema: r.Schema(), Records: r.Rows}
	if s.settings.Incremental != nil {
		if r.window, pin.Mark, err = s.fixWindow(ctx, session, r, mark); err != nil {
			return nil, err
		}
		input.Settled["incremental"], pin.Records = r.window.String(), 0
	}
	key, tie, err := s.chooseKey(ctx, session, r)
	if err != nil {
		return nil, err
	}
	fixed := reading{Version: readingVersion, Window: r.window}
	for _, c := range key {
		fixed.Key = append(fixed.Key, c.Name)
	}
	for _, c := range tie {
		fixed.Tie = append(fixed.Tie, c.Name)
	}
	if len(key) > 0 {
		input.Settled["key"], input.Settled["page_size"] = names(key), strconv.FormatInt(s.pageSize, 10)
	}
	if input.Detail, err = json.Marshal(fixed); err != nil {
		return nil, err
	}
	pin.Inputs = []run.Input{input}
	// New rows move a window's end, but a run with the same start would still read the same rows again.
	pin.Identity = digest(session.String(), r.from.SQL, fmt.Sprint(r.from.Args), r.window.start())
	return pin, nil
}

// chooseKey settles how rows are ordered. Pages need no unique key, but with one they are all of one size.
func (s *source) chooseKey(ctx context.Context, session *dialect.Session, r *relation) (key, tie []*dialect.Column, err error) {
	given, err := s.find(r.Schema(), r.name, s.settings.Key...)
	if err != nil {
		return nil, nil, err
	}
	if key = pick(r.Columns, given); len(key) == 0 && r.HasPrimary {
		key = r.Unique[0]
	}
	if mayBeNull(key) || !slices.ContainsFunc(r.Unique, func(unique []*dialect.Column) bool { return dialect.Includes(key, unique) }) {
		tie = r.identity()
		for _, c := range tie {
			if !slices.Contains(key, c) {
				key = append(slices.Clone(key), c)
			}
		}
	}
	if len(key) > 0 || s.pageSize == 0 {
		return key, tie, nil
	}
	beyond, err := firstRow(ctx, session, r.selecting("1").Add(session.AnyOrder, session.NthRow(s.pageSize+1)).Statement, nil)
	if beyond != nil {
		err = job.Errorf(s.line, "%s has more than %d rows and no primary key to page by: add key: [COLUMN], which should have an index "+
			"and need not be unique, or page_size: 0 to read it in one long statement", r.name, s.pageSize)
	}
	return nil, nil, err
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:16])
}
