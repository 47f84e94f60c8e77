// Package dbtest starts throw-away PostgreSQL and MariaDB servers on loopback, for tests, benchmarks and examples.
package dbtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"tranche/internal/connector/database/dialect"
	"tranche/internal/record"
)

// Server is a running database server with one empty database, called tranche like its owner.
type Server struct {
	URL      string
	Port     string
	Password string

	dir     string
	process *os.Process
	stop    os.Signal
	exited  chan struct{}
}

// StartPostgres starts a server with its files in a new folder under parent, or under the temporary folder
// if that is "". Settings are more of its arguments. The error is exec.ErrNotFound if it is not installed.
func StartPostgres(parent string, settings ...string) (*Server, error) {
	return start(parent, "postgres", syscall.SIGQUIT, func(s *Server) ([]string, []string, error) {
		data, password := filepath.Join(s.dir, "data"), filepath.Join(s.dir, "password")
		return []string{"initdb", "-D", data, "-U", "tranche", "--pwfile", password, "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync"},
			append([]string{"postgres", "-D", data, "-h", "127.0.0.1", "-p", s.Port, "-k", ""}, settings...),
			os.WriteFile(password, []byte(s.Password), 0o644)
	})
}

// StartMariaDB is StartPostgres for MariaDB.
func StartMariaDB(parent string, settings ...string) (*Server, error) {
	return start(parent, "mysql", os.Kill, func(s *Server) ([]string, []string, error) {
		data, script := "--datadir="+filepath.Join(s.dir, "data"), filepath.Join(s.dir, "start.sql")
		user := "CREATE USER tranche@'127.0.0.1' IDENTIFIED BY '" + s.Password + "';\nGRANT ALL ON *.* TO tranche@'127.0.0.1' WITH GRANT OPTION;\n"
		return []string{"mariadb-install-db", "--no-defaults", data, "--skip-test-db", "--skip-name-resolve", "--innodb-log-file-size=4M"},
			append([]string{"mariadbd", "--no-defaults", data, "--bind-address=127.0.0.1", "--port=" + s.Port, "--socket=" + filepath.Join(s.dir, "s"),
				"--tmpdir=" + s.dir, "--skip-name-resolve", "--character-set-server=utf8mb4", "--init-file=" + script}, settings...),
			os.WriteFile(script, []byte(user), 0o644)
	})
}

func start(parent, scheme string, stop os.Signal, commands func(*Server) (install, serve []string, err error)) (_ *Server, err error) {
	s := &Server{Password: rand.Text(), stop: stop}
	if s.dir, err = os.MkdirTemp(parent, "tranche-"+scheme+"-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
			err = fmt.Errorf("start %s: %w\n%s", scheme, err, log)
			s.Stop()
		}
	}()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	defer listener.Close() // It holds the port until the server needs it.
	s.Port = strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	install, serve, err := commands(s)
	if err != nil {
		return nil, err
	}
	if err := s.launch(install, (*exec.Cmd).Run); err != nil {
		return nil, err
	}
	listener.Close()
	if err := s.launch(serve, s.keepRunning); err != nil {
		return nil, err
	}
	root := scheme + "://tranche:" + s.Password + "@127.0.0.1:" + s.Port + "/"
	s.URL = root + "tranche"
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(50 * time.Millisecond) {
		_, err := Query(root+scheme, "CREATE DATABASE tranche") // Each kind has a database of its own name.
		select {
		case <-s.exited:
			return nil, errors.New("it has exited")
		default:
		}
		if err == nil || time.Now().After(deadline) {
			return s, err
		}
	}
}

func (s *Server) launch(command []string, run func(*exec.Cmd) error) error {
	program, err := Find(command[0])
	if err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(program, command[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.Env = s.dir, log, log, append(os.Environ(), "TMPDIR="+s.dir)
	if err := confine(cmd, s.dir); err != nil {
		return err
	}
	return run(cmd)
}

func (s *Server) keepRunning(cmd *exec.Cmd) error {
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // The server is told when the thread that started it ends.
		err := cmd.Start()
		if err == nil {
			s.process, s.exited = cmd.Process, make(chan struct{})
		}
		if started <- err; err == nil {
			_ = cmd.Wait()
			close(s.exited)
		}
	}()
	return <-started
}

// Stop ends the server and deletes its files.
func (s *Server) Stop() {
	if s.process != nil {
		if s.process.Signal(s.stop) != nil {
			_ = s.process.Kill()
		}
		<-s.exited
	}
	os.RemoveAll(s.dir)
}

// Find returns the path of a database's program, which Debian keeps off the PATH.
func Find(program string) (string, error) {
	path, err := exec.LookPath(program)
	for _, folder := range []string{"/usr/lib/postgresql/*/bin", "/usr/sbin"} {
		if found, _ := filepath.Glob(filepath.Join(folder, program)); err != nil && found != nil {
			return found[len(found)-1], nil
		}
	}
	return path, err
}

// Query runs statements on one connection to any database that Tranche knows.
// It returns the rows of the last as text, with NULL for null.
func Query(url string, statements ...string) (rows [][]string, err error) {
	address, err := dialect.ParseAddress(url, "")
	if err != nil {
		return nil, err
	}
	db := dialect.Open(address)
	if err := db.Create(); err != nil {
		return nil, err
	}
	ctx := context.Background()
	s, err := db.Connect(ctx, time.Hour)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	for _, statement := range statements {
		rows = nil
		err := s.Query(ctx, dialect.Statement{SQL: statement}, nil, func(values []record.Value) error {
			row := make([]string, len(values))
			for i, v := range values {
				if row[i] = v.String(); v.IsNull() {
					row[i] = "NULL"
				}
			}
			rows = append(rows, row)
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("%.200s: %w", statement, err)
		}
	}
	return rows, nil
}
