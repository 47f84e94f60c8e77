// Package database reads tables and queries page by page, and loads tables exactly once.
package database

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/feature/rds/auth"

	"tranche/internal/cloud"
	"tranche/internal/connector"
	"tranche/internal/connector/database/dialect"
	"tranche/internal/connector/retry"
	"tranche/internal/job"
	"tranche/internal/record"
)

const defaultTimeout = 10 * time.Minute

// firstContact is for the calls that tell a user whether the address is right at all.
var firstContact = retry.Policy{Retries: 3, First: 250 * time.Millisecond, Longest: time.Second}

// endpoint is the database of a source or a target. Its URL is expanded when it is first needed.
type endpoint struct {
	env   connector.Env
	login job.Database
	line  int
	pool  lazy[*dialect.DB]
}

func (e *endpoint) db(ctx context.Context) (*dialect.DB, error) {
	return e.pool.get(func() (*dialect.DB, error) {
		text, err := e.env.Vault.Expand(ctx, e.login.URL)
		if err != nil {
			return nil, err
		}
		address, err := dialect.ParseAddress(text, e.env.Dir)
		if err != nil {
			return nil, job.Errorf(e.line, "%v", err)
		}
		for _, password := range address.Passwords() {
			e.env.Vault.Hide(password)
		}
		if e.login.Password != "" {
			password, err := e.env.Vault.Reveal(ctx, e.login.Password)
			if err != nil {
				return nil, err
			}
			address.URL.User = url.UserPassword(address.URL.User.Username(), password)
		}
		if e.login.IAM {
			if !address.TakesTokens() || address.URL.User.Username() == "" {
				return nil, job.Errorf(e.line, "iam needs a PostgreSQL or MySQL URL with a user, as in postgres://loader@host/name")
			}
			address.Token = rdsToken
		}
		return dialect.Open(address), nil
	})
}

// rdsToken signs a password for one connection, in the region that the host's name gives.
func rdsToken(ctx context.Context, endpoint, user string) (string, error) {
	config, err := cloud.Config(ctx)
	if err != nil {
		return "", err
	}
	if before, _, ok := strings.Cut(endpoint, ".rds.amazonaws.com"); ok {
		config.Region = before[strings.LastIndex(before, ".")+1:]
	}
	return auth.BuildAuthToken(ctx, endpoint, config.Region, user, config.Credentials)
}

func (e *endpoint) connect(ctx context.Context, db *dialect.DB) (*dialect.Session, error) {
	return db.Connect(ctx, cmp.Or(e.login.Timeout, defaultTimeout))
}

// use does some work on a connection, and again on another after a deadlock or a lost connection.
func (e *endpoint) use(ctx context.Context, policy retry.Policy, work func(s *dialect.Session) error) error {
	db, err := e.db(ctx)
	if err != nil {
		return err
	}
	return policy.Do(ctx, nil, func() error {
		s, err := e.connect(ctx, db)
		if err == nil {
			defer s.Close()
			err = work(s)
		}
		return worthAnotherTry(db, err)
	})
}

func worthAnotherTry(db *dialect.DB, err error) error {
	if err != nil {
		if verdict, _ := db.Judge(err); verdict == dialect.Again {
			return retry.Again(err)
		}
	}
	return err
}

// tableName expands and reads the name of a table.
func (e *endpoint) tableName(ctx context.Context, setting string) (dialect.Name, error) {
	text, err := e.env.Vault.Expand(ctx, setting)
	return dialect.ParseName(strings.TrimSpace(text)), err
}

// find returns the index of each name in a schema. What says, for a message, whose columns those are.
func (e *endpoint) find(schema record.Schema, what string, names ...string) ([]int, error) {
	found := make([]int, len(names))
	for i, name := range names {
		if found[i] = schema.Find(name); found[i] < 0 {
			return nil, job.Errorf(e.line, "%s has no column %q: %s", what, name, job.Suggest(name, schema.Names()))
		}
		if earlier := slices.Index(found, found[i]); earlier < i {
			return nil, job.Errorf(e.line, "%q and %q both name the column %s of %s: keep one", names[earlier], name, schema.Columns[found[i]].Name, what)
		}
	}
	return found, nil
}

func pick[T any](all []T, indexes []int) []T {
	picked := make([]T, len(indexes))
	for i, at := range indexes {
		picked[i] = all[at]
	}
	return picked
}

func names(columns []*dialect.Column) string {
	return dialect.List(columns, ", ", func(_ int, c *dialect.Column) string { return c.Name })
}

// firstRow returns a copy of the literals in a query's first row, or nil if it has none.
func firstRow(ctx context.Context, s *dialect.Session, q dialect.Statement, columns []*dialect.Column) (first []record.Value, err error) {
	err = s.Query(ctx, q, columns, func(row []record.Value) error {
		if first == nil {
			first = new(record.Arena).Clone(record.ListValue(row)).Items()
		}
		return nil
	})
	return first, err
}

// explain says what failed, unless the error is a mistake in the job, which says so itself.
func explain(err error, format string, args ...any) error {
	if _, mistake := errors.AsType[*job.Error](err); err == nil || mistake {
		return err
	}
	return fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), err)
}

// lazy is a value that is made when it is first needed, and again if that failed.
type lazy[T comparable] struct {
	mu    sync.Mutex
	value T
}

func (l *lazy[T]) get(create func() (T, error)) (T, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var none T
	if l.value != none {
		return l.value, nil
	}
	value, err := create()
	if err == nil {
		l.value = value
	}
	return value, err
}
