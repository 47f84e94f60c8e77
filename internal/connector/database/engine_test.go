package database_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"

	"tranche/internal/connector/database/dbtest"
	"tranche/internal/testkit"
)

// engine is a database that the suite runs on.
type engine struct {
	name  string
	url   func(t *testing.T) string
	types []string // how it spells {text} and {timestamp}
}

var (
	stops    []func()
	stopsMu  sync.Mutex
	sqlite   = engine{"SQLite", func(t *testing.T) string { return "sqlite:" + filepath.Join(t.TempDir(), "a b#c.db") }, []string{"text", "timestamp"}}
	postgres = engine{"PostgreSQL", server(dbtest.StartPostgres, "-F", "-c", "deadlock_timeout=100ms"), []string{"varchar(100)", "timestamp(3)"}}
	mariaDB  = engine{"MariaDB", server(dbtest.StartMariaDB, "--innodb-flush-log-at-trx-commit=0"), []string{"varchar(100)", "datetime(3)"}}
	ours     = []engine{sqlite, postgres, mariaDB}
	// all has Oracle and SQL Server too, if their variables hold a URL.
	all = slices.Concat(ours,
		given("Oracle", "TRANCHE_TEST_ORACLE", "varchar2(100 char)", "timestamp(3)"),
		given("SQLServer", "TRANCHE_TEST_SQLSERVER", "nvarchar(100)", "datetime2(3)"))
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", fmt.Sprint(2*runtime.GOMAXPROCS(0))) // The tests mostly wait for other processes.
	m.Run()
	for _, stop := range stops {
		stop()
	}
}

func atExit(stop func()) {
	stopsMu.Lock()
	defer stopsMu.Unlock()
	stops = append(stops, stop)
}

func server(start func(string, ...string) (*dbtest.Server, error), settings ...string) func(*testing.T) string {
	once := sync.OnceValues(func() (*dbtest.Server, error) {
		s, err := start("", settings...)
		if err == nil {
			atExit(s.Stop)
		}
		return s, err
	})
	return func(t *testing.T) string {
		s, err := once()
		if errors.Is(err, exec.ErrNotFound) {
			testkit.Missing(t, err.Error())
		} else if err != nil {
			t.Fatal(err)
		}
		return s.URL
	}
}

func given(name, variable string, types ...string) []engine {
	if os.Getenv(variable) == "" {
		return nil
	}
	return []engine{{name, func(*testing.T) string { return os.Getenv(variable) }, types}}
}
