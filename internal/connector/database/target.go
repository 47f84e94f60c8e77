package database

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"tranche/internal/connector"
	"tranche/internal/connector/database/dialect"
	"tranche/internal/connector/retry"
	"tranche/internal/job"
	"tranche/internal/record"
	"tranche/internal/run"
)

// Targets makes the database targets of one run. Those in one database work together: staged ones share
// a transaction, and the others commit each chunk in the order in which they were made.
type Targets struct {
	all []*target

	staging sync.Mutex
	open    map[*dialect.DB]*transaction

	chunking sync.Mutex
	chunks   map[run.Chunk][]*delivery
}

type target struct {
	endpoint
	group    *Targets
	feed     connector.Feed
	settings job.DatabaseTarget
	mode     dialect.Mode
	clears   bool  // the table is emptied first
	key      []int // in the feed; empty where it is left to the table
	planned  lazy[*plan]
}

// New returns the next target of the job.
func (g *Targets) New(ctx context.Context, env connector.Env, feed connector.Feed, settings job.DatabaseTarget) (run.Target, error) {
	t := &target{
		env: env, login: settings.Database, line: feed.Line,
		group: g, feed: feed, settings: settings, mode: dialect.Mode(cmp.Or(settings.Mode, "insert")),
	}
	if settings.Mode == "replace" {
		t.mode, t.clears = dialect.Insert, !env.Retry
		if settings.CommitChunks {
			return nil, job.Errorf(t.line, "mode: replace needs the whole load in one transaction: remove commit_chunks")
		}
	}
	var err error
	if len(feed.Schema.Columns) > 0 {
		if t.key, err = t.find(feed.Schema, "the record for "+feed.Name, settings.Key...); err != nil {
			return nil, err
		}
	}
	g.all = append(g.all, t)
	if !settings.CommitChunks {
		return stage{t}, nil
	}
	if len(t.key) == 0 && t.replacesByKey() { // Traits must name the key, and only the table knows it.
		p, _, err := t.survey(ctx, firstContact)
		if err != nil {
			return nil, err
		}
		t.key = p.key
	}
	return sink{t}, nil
}

func (t *target) replacesByKey() bool { return t.mode == dialect.Upsert || t.mode == dialect.Update }

func (t *target) Traits() run.Traits {
	traits := run.Traits{Shared: true, Repeatable: t.mode != dialect.Insert || t.clears}
	if t.replacesByKey() {
		traits.Key = t.key
	}
	return traits
}

// plan matches the feed to the table, which must exist.
func (t *target) plan(ctx context.Context) (*plan, error) {
	return t.planned.get(func() (*plan, error) {
		p, create, err := t.survey(ctx, retry.Default)
		if create != "" {
			return nil, fmt.Errorf("table %s has been dropped during the run", p.table.Name)
		}
		return p, err
	})
}

// survey matches the feed to the table as it is or, if the job may create it, as the statement that it returns would make it.
func (t *target) survey(ctx context.Context, policy retry.Policy) (p *plan, create string, err error) {
	db, err := t.db(ctx)
	if err != nil {
		return nil, "", err
	}
	name, err := t.tableName(ctx, t.settings.Table)
	if err != nil {
		return nil, "", err
	}
	var table *dialect.Table
	if db.Exists() {
		err := t.use(ctx, policy, func(s *dialect.Session) (err error) {
			table, err = s.Describe(ctx, name)
			return err
		})
		if err != nil {
			return nil, "", err
		}
	}
	switch {
	case table != nil:
	case !t.settings.Create && !db.Exists():
		return nil, "", job.Errorf(t.line, "there is no SQLite file %s: check its path, or add create: true", db)
	case !t.settings.Create:
		return nil, "", job.Errorf(t.line, "%s has no table %s that this user can see: check its name, or add create: true", db, name)
	case len(t.feed.Schema.Columns) == 0:
		table = &dialect.Table{Name: name} // The source is empty, and names no columns to create.
	default:
		table, create = db.Plan(name, t.feed.Schema, t.key)
	}
	if p, err = t.match(ctx, db, table); err != nil {
		return nil, "", err
	}
	return p, create, nil
}

func (t *target) Check(ctx context.Context) error {
	_, _, err := t.survey(ctx, firstContact)
	return err
}

func (t *target) SetUp(ctx context.Context) error {
	p, create, err := t.survey(ctx, retry.Default)
	if err != nil {
		return err
	}
	if err := p.db.Create(); err != nil {
		return err
	}
	return t.use(ctx, retry.Default, func(s *dialect.Session) error {
		if err := p.ledger.setUp(ctx, s); err != nil {
			return err
		}
		if create == "" {
			return nil
		}
		return explain(createIfMissing(ctx, s, p.table.Name, create), "create table %s", p.table.Name)
	})
}

func createIfMissing(ctx context.Context, s *dialect.Session, name dialect.Name, create string) error {
	if table, err := s.Describe(ctx, name); table != nil || err != nil {
		return err
	}
	_, err := s.Exec(ctx, dialect.Statement{SQL: create})
	if err != nil {
		if table, _ := s.Describe(ctx, name); table != nil { // Another job was quicker.
			return nil
		}
	}
	return err
}

func (t *target) Preview(ctx context.Context, rows *record.Batch) (string, error) {
	p, create, err := t.survey(ctx, firstContact)
	if err != nil || len(p.columns) == 0 {
		return "", err
	}
	var text strings.Builder
	if create != "" {
		text.WriteString(create + ";\n")
	}
	if t.clears {
		text.WriteString(p.clearing().SQL + ";\n")
	}
	var last *shape
	var room scratch
	for i := range rows.Len() {
		shape, err := p.fit(rows.Row(i), &room)
		if err != nil {
			fmt.Fprintf(&text, "-- refused: %v\n", err)
			continue
		}
		if shape != last {
			text.WriteString(strings.TrimSuffix(p.db.Statement(&shape.Write), ";") + ";\n")
		}
		fmt.Fprintf(&text, "-- %s\n", record.ListValue(room.of(shape)))
		last = shape
	}
	return text.String(), nil
}

// neighbours lists the targets of the group that are in a database and of the same sort as t, and t itself.
func (t *target) neighbours(ctx context.Context, db *dialect.DB) (found []*target, err error) {
	for _, other := range t.group.all {
		theirs, err := other.db(ctx)
		if err != nil {
			return nil, err
		}
		if theirs == db && other.settings.CommitChunks == t.settings.CommitChunks {
			found = append(found, other)
		}
	}
	return found, nil
}
