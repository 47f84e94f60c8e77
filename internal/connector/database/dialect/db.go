package dialect

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

const connectTimeout = 15 * time.Second

// Address is where a database is, and how to log in.
type Address struct {
	*Dialect
	URL url.URL
	// Token, if set, gives the password of each new connection.
	Token func(ctx context.Context, endpoint, user string) (string, error)
}

// ParseAddress reads a database's URL. The path of a SQLite file starts at dir. No error shows the text.
func ParseAddress(text, dir string) (Address, error) {
	text = strings.TrimSpace(text)
	scheme, rest, _ := strings.Cut(text, ":")
	d := ForScheme(scheme)
	if d == nil && !strings.Contains(text, "://") && slices.Contains([]string{".db", ".sqlite", ".sqlite3"}, strings.ToLower(filepath.Ext(text))) {
		d, rest = &sqLite, text
	}
	switch d {
	case nil:
		return Address{}, errors.New("the database's URL must start with postgres://, mysql://, mariadb://, sqlserver://, oracle:// or sqlite:")
	case &sqLite:
		path, query, _ := strings.Cut(strings.TrimPrefix(rest, "//"), "?")
		if path == "" || path == ":memory:" {
			return Address{}, errors.New("a SQLite database must be a file, as in sqlite:orders.db")
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		path, err := filepath.Abs(path)
		return Address{Dialect: d, URL: url.URL{Scheme: "file", Path: path, RawQuery: query}}, err
	}
	u, err := url.Parse(text)
	if err != nil || u.Opaque != "" || u.Fragment != "" || endsInPassword(u) {
		return Address{}, errors.New("the database's URL is not of the form kind://user:password@host:port/name: if the password has signs such as # / ? or %, give it in the password setting")
	}
	return Address{Dialect: d, URL: *u}, nil
}

// endsInPassword reports whether a / or ? in the password has ended the host, so that messages would show the password.
func endsInPassword(u *url.URL) bool {
	firstParameter, _, _ := strings.Cut(u.RawQuery, "=")
	return strings.Contains(u.Path+firstParameter, "@")
}

// Passwords lists the secrets in the URL.
func (a Address) Passwords() []string {
	password, _ := a.URL.User.Password()
	passwords := []string{password}
	for name, values := range a.URL.Query() {
		if name = strings.ToLower(name); strings.Contains(name, "pass") || name == "pwd" {
			passwords = append(passwords, values...)
		}
	}
	return passwords
}

// TakesTokens reports whether Token can be used.
func (a Address) TakesTokens() bool { return a.port != "" }

// File is the path of a database that is a file, or else "".
func (a Address) File() string {
	if a.Dialect != &sqLite {
		return ""
	}
	return a.URL.Path
}

// String names the database in messages, without any secret.
func (a Address) String() string { return cmp.Or(a.File(), a.URL.Host+a.URL.Path, a.Name) }

// DB is a pool of connections.
type DB struct {
	Address
	pool   *sql.DB
	writer chan struct{} // held during a transaction, where only one can write
}

// pools lasts as long as the process, so that a Lambda function reuses its connections.
var pools struct {
	sync.Mutex
	open map[string]*DB
}

// Open returns the one pool of an address. It does not connect.
func Open(a Address) *DB {
	pools.Lock()
	defer pools.Unlock()
	key := a.URL.String()
	if a.Token != nil {
		key += " with tokens"
	}
	if db := pools.open[key]; db != nil {
		return db
	}
	db := &DB{Address: a, pool: sql.OpenDB(login{a})}
	db.pool.SetMaxIdleConns(256)
	db.pool.SetConnMaxIdleTime(10 * time.Minute)
	if a.File() != "" {
		db.pool.SetMaxIdleConns(0) // A file that is closed is whole, and can be moved.
		db.writer = make(chan struct{}, 1)
	}
	if pools.open == nil {
		pools.open = map[string]*DB{}
	}
	pools.open[key] = db
	return db
}

// CloseAll ends the process's connections in good order, so that no server logs them as aborted.
func CloseAll() {
	pools.Lock()
	defer pools.Unlock()
	for _, db := range pools.open {
		db.pool.Close()
	}
	clear(pools.open)
}

// Exists reports false for a database that is a missing file.
func (db *DB) Exists() bool {
	_, err := os.Stat(db.File())
	return db.File() == "" || !errors.Is(err, os.ErrNotExist)
}

// Create makes a database that is a missing file.
func (db *DB) Create() error {
	if db.Exists() {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(db.File()), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(db.File(), os.O_CREATE|os.O_WRONLY, 0o666)
	if err != nil {
		return err
	}
	return file.Close()
}

// login is the driver.Connector of an address.
type login struct{ Address }

func (login) Driver() driver.Driver { return nil }

func (l login) Connect(ctx context.Context) (driver.Conn, error) {
	u := l.URL
	if l.Token != nil {
		token, err := l.Token(ctx, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), l.port)), u.User.Username())
		if err != nil {
			return nil, err
		}
		u.User = url.UserPassword(u.User.Username(), token)
	}
	connector, err := l.connector(&u, l.Token != nil)
	if err != nil {
		return nil, err
	}
	conn, err := connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	for _, statement := range l.onConnect {
		if _, err := conn.(driver.ExecerContext).ExecContext(ctx, statement, nil); err != nil {
			conn.Close()
			return nil, err
		}
	}
	return conn, nil
}

// withDefaults adds pairs of parameters and values to a URL, unless it has them in any letter case.
func withDefaults(u *url.URL, pairs ...string) {
	query := u.Query()
	for ; len(pairs) > 0; pairs = pairs[2:] {
		given := false
		for name := range query {
			given = given || strings.EqualFold(name, pairs[0])
		}
		if !given {
			query.Set(pairs[0], pairs[1])
		}
	}
	u.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")
}
