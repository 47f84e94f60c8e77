package database_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"tranche/internal/connector/database/dialect"
	"tranche/internal/run"
)

// tripwire stands between a job and its server. It cuts one connection, when some text is sent for the nth time.
type tripwire struct {
	text    string
	nth     int64
	after   bool   // the server gets the text, and its answer is lost
	tripped func() // called before the cut
	seen    atomic.Int64
}

// through returns a URL of the fixture's database that leads through the tripwire.
func (f *fixture) through(w *tripwire) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { listener.Close() })
	u, _ := url.Parse(f.url)
	go func(server string) {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go w.relay(client, server)
		}
	}(u.Host)
	u.Host = listener.Addr().String()
	return u.String()
}

func (w *tripwire) relay(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	var muted atomic.Bool
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		for buffer := make([]byte, 1<<16); ; {
			n, err := server.Read(buffer)
			if muted.Load() {
				return
			}
			if _, failed := client.Write(buffer[:n]); err != nil || failed != nil {
				client.Close()
				return
			}
		}
	}()
	for buffer := make([]byte, 1<<16); ; {
		n, err := client.Read(buffer)
		trips := bytes.Contains(bytes.ToLower(buffer[:n]), []byte(w.text)) && w.seen.Add(1) == w.nth
		if muted.Store(trips); !trips || w.after {
			_, _ = io.Copy(server, bytes.NewReader(buffer[:n]))
		}
		if trips && w.after {
			<-answered
		}
		if trips && w.tripped != nil {
			w.tripped()
		}
		if trips || err != nil {
			return
		}
	}
}

// keyless prepares a load of 40 rows and one reject into a table where nothing would stop a duplicate.
func (f *fixture) keyless(url string) {
	f.create("id int CHECK (id <> 15), v {text}")
	own := f.url
	f.url = url
	f.loadJob(numbered("id,v", 41, "%d,\"b\nb\""), "", allRejects, "chunking: {size: 10}")
	f.url = own
}

func (f *fixture) holdsEachRowOnce() {
	f.Helper()
	f.holds("count(*), count(DISTINCT id)", "40,40")
	f.rejected("15 constraint")
}

// aroundCommits runs a test with a tripwire just before and just after the commit that has the reject.
func aroundCommits(t *testing.T, test func(f *fixture, w *tripwire)) {
	t.Parallel()
	for _, when := range []string{"before", "after"} {
		t.Run(when, func(t *testing.T) {
			bothWays(t, []engine{postgres, mariaDB}, func(f *fixture) {
				w := &tripwire{text: "commit", nth: 1, after: when == "after"}
				if f.chunks {
					w.nth = 2
				}
				f.keyless(f.through(w))
				test(f, w)
				if w.seen.Load() < w.nth {
					f.Error("the wire was never tripped")
				}
				f.holdsEachRowOnce()
			})
		})
	}
}

func TestAConnectionCutAtACommitLeavesEachRowOnce(t *testing.T) {
	aroundCommits(t, func(f *fixture, _ *tripwire) { f.loads(40, 1) })
}

func TestAKillAtACommitAndAResumeLeaveEachRowOnce(t *testing.T) {
	aroundCommits(t, func(f *fixture, w *tripwire) {
		cmd, started := f.command("run"), make(chan *os.Process, 1)
		w.tripped = func() { _ = (<-started).Kill() }
		if err := cmd.Start(); err != nil {
			f.Fatal(err)
		}
		started <- cmd.Process
		if cmd.Wait() == nil {
			f.Fatal("the run was not killed")
		}
		committed := map[[2]bool]string{{false, false}: "0", {false, true}: "40", {true, false}: "10", {true, true}: "19"}
		f.holds("count(*)", committed[[2]bool{f.chunks, w.after}])
		f.loads(40, 1, "resume")
	})
}

// SQLite has no wire. A trigger stalls its first transaction for the kill, and putting
// the state of that moment back later is the same as a kill just after every commit.
func TestAKillAtACommitOfSQLiteLeavesEachRowOnce(t *testing.T) {
	bothWays(t, []engine{sqlite}, func(f *fixture) {
		f.keyless(f.url)
		ledger, _ := f.command("ledger").Output()
		f.sql(string(ledger), `CREATE TRIGGER stall AFTER INSERT ON {t} WHEN NEW.id = 10 BEGIN
			SELECT count(*) FROM (WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i FROM n); END`)
		state, saved := filepath.Join(f.dir, ".tranche"), filepath.Join(f.dir, "saved")
		cmd := f.command("run")
		if err := cmd.Start(); err != nil {
			f.Fatal(err)
		}
		defer cmd.Process.Kill() //nolint:errcheck // By then it has usually been killed.
		f.await("a transaction", func() bool {
			_, err := os.Stat(strings.TrimPrefix(f.url, "sqlite:") + "-journal")
			return err == nil
		})
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		f.sql("DROP TRIGGER stall")
		f.holds("count(*)", "0")
		if err := os.CopyFS(saved, os.DirFS(state)); err != nil {
			f.Fatal(err)
		}
		f.loads(40, 1, "resume")
		if os.RemoveAll(state) != nil || os.Rename(saved, state) != nil {
			f.Fatal("the state was not put back")
		}
		f.loads(40, 1, "resume")
		f.holdsEachRowOnce()
	})
}

func (f *fixture) await(what string, done func() bool) {
	f.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("%s never came", what)
		}
	}
}

// session returns a way to run statements on a connection of the test's own.
func (f *fixture) session() func(string) {
	address, _ := dialect.ParseAddress(f.url, "")
	s, err := dialect.Open(address).Connect(context.Background(), time.Minute)
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(s.Close)
	return func(statement string) {
		f.Helper()
		if _, err := s.Exec(context.Background(), dialect.Statement{SQL: f.expand(statement)}); err != nil {
			f.Fatal(err)
		}
	}
}

func TestAConnectionCutWithinAPageLosesAndRepeatsNoRow(t *testing.T) {
	on(t, []engine{postgres, mariaDB}, func(f *fixture) {
		f.create("id int PRIMARY KEY", "1", "2", "3", "4", "5")
		w := &tripwire{text: " <= ", nth: 2, after: true}
		f.url = f.through(w)
		f.readJob("table: {t}, page_size: 2")
		f.succeeds()
		f.equal(f.output(), "1 2 3 4 5")
		f.equal(fmt.Sprint(w.seen.Load()), "3")
	})
}

func TestADeadlockIsRetriedAndIsNoReject(t *testing.T) {
	bothWays(t, []engine{postgres, mariaDB}, func(f *fixture) {
		f.create("id int PRIMARY KEY, v {text}", "1, ''", "2, ''")
		f.loadJob("id,v\n1,b\n2,b\n", "mode: upsert")
		exec := f.session()
		exec("BEGIN")
		waiting := "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query LIKE '%{t}%'"
		if f.is(mariaDB) { // It ends the transaction that has written least.
			exec("INSERT INTO {t} SELECT seq, '' FROM seq_10_to_99")
			waiting = "SELECT count(*) FROM information_schema.processlist WHERE info LIKE 'INSERT%{t}%' AND time_ms > 200"
		} else { // It ends the one that looks first, which must be the job's, after this one has begun to wait.
			exec("SET LOCAL deadlock_timeout = '1h'")
			f.url += "?deadlock_timeout=3s"
			f.loadJob("id,v\n1,b\n2,b\n", "mode: upsert")
		}
		exec("UPDATE {t} SET v = 'a' WHERE id = 2")
		done := make(chan outcome)
		go func() { done <- f.execute(f, "run") }()
		f.await("the job's wait", func() bool { return f.sql(waiting) == "1" })
		exec("UPDATE {t} SET v = 'a' WHERE id = 1")
		exec("COMMIT")
		if o := <-done; o.State != run.Succeeded || o.Targets["db"].Written != 2 {
			f.Error(o.printed)
		}
		f.equal(f.sql("SELECT v FROM {t} WHERE id < 3"), "b b")
	})
}

func TestALockThatIsNeverReleasedEndsTheRun(t *testing.T) {
	bothWays(t, []engine{postgres, mariaDB}, func(f *fixture) {
		f.create("id int PRIMARY KEY", "1")
		f.loadJob("id\n1\n", "mode: delete, timeout: 2s")
		exec := f.session()
		exec("BEGIN")
		exec("DELETE FROM {t}")
		f.fails(1, "within 2s", "raise timeout")
		exec("ROLLBACK")
	})
}

func TestTwoRunsOfAJobGoOneAtATime(t *testing.T) {
	on(t, ours, func(f *fixture) {
		f.chunks = true
		f.create("id int PRIMARY KEY, v {text}")
		f.loadJob(numbered("id", 200, "%d"), "mode: upsert, fields: {id: id, v: run.id}", "chunking: {size: 2, threads: 2}")
		done := make(chan outcome)
		go func() { done <- f.execute(f, "run") }()
		outcomes := []outcome{f.execute(f, "run"), <-done}
		if outcomes[0].Ended.After(outcomes[1].Ended) {
			outcomes[0], outcomes[1] = outcomes[1], outcomes[0]
		}
		f.equal(string(outcomes[0].State+outcomes[1].State), "succeededsucceeded")
		f.equal(f.sql("SELECT v, count(*) FROM {t} GROUP BY v"), string(outcomes[1].Run)+",200")
	})
}
