package database_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"tranche/internal/connector/database/dialect"
	"tranche/internal/run"
)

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

// killable starts a run. Kill ends its process, or its functions, as kill -9 does. Finish takes the run to its end:
// locally with resume, and on Lambda by waiting until the lost message comes again.
func (f *fixture) killable() (kill func(), finish func()) {
	if f.aws != nil {
		f.aws.options.Timeout = 5 * time.Second
		stack, done := f.aws.deploy().Stack("job"), f.start()
		kill = func() {
			if stack.Kill("chunkworker")+stack.Kill("combiner") == 0 {
				f.Error("no function was at work")
			}
		}
		return kill, func() { f.counts(f.succeeded(<-done), 40, 1) }
	}
	cmd := f.command("run")
	f.must(cmd.Start())
	kill = func() {
		if _ = cmd.Process.Kill(); cmd.Wait() == nil {
			f.Error("the run was not killed")
		}
	}
	return kill, func() { f.loads(40, 1, "resume") }
}

func TestAKillAtACommitAndAResumeLeaveEachRowOnce(t *testing.T) {
	aroundCommits(t, func(f *fixture, w *tripwire) {
		var tripped, killed atomic.Bool
		w.tripped = func() {
			for tripped.Store(true); !killed.Load() && f.Context().Err() == nil; {
				time.Sleep(time.Millisecond)
			}
		}
		kill, finish := f.killable()
		f.await("the commit", tripped.Load)
		committed := map[[2]bool]string{{false, false}: "0", {false, true}: "40", {true, false}: "10", {true, true}: "19"}
		f.holds("count(*)", committed[[2]bool{f.chunks, w.after}])
		kill()
		killed.Store(true)
		finish()
	})
}

// SQLite has no wire, so a trigger stalls its first transaction for a kill before the commit. Locally, putting the state of
// that moment back later is the same as a kill just after every commit. A function is killed when it tries to record one.
func TestAKillAtACommitOfSQLiteLeavesEachRowOnce(t *testing.T) {
	bothWays(t, []engine{sqlite}, func(f *fixture) {
		f.keyless(f.url)
		f.sql(f.ledgerDDL(), `CREATE TRIGGER stall AFTER INSERT ON {t} WHEN NEW.id = 10 BEGIN
			SELECT count(*) FROM (WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1e8) SELECT i FROM n); END`)
		var armed, killedAfter atomic.Bool
		if f.aws != nil {
			writer := map[bool]string{false: "combiner", true: "chunkworker"}[f.chunks]
			f.aws.options.OnCall = func(function string, w http.ResponseWriter, r *http.Request, next http.Handler) {
				if function == writer && armed.Load() && f.sql("SELECT count(*) FROM {t}") != "0" && killedAfter.CompareAndSwap(false, true) {
					f.aws.account.Stack("job").Kill(function)
				} else {
					next.ServeHTTP(w, r)
				}
			}
		}
		kill, finish := f.killable()
		f.await("a transaction", func() bool {
			_, err := os.Stat(strings.TrimPrefix(f.url, "sqlite:") + "-journal")
			return err == nil
		})
		kill()
		f.equal(f.sql("DROP TRIGGER stall", "SELECT count(*) FROM {t}"), "0")
		if f.aws != nil {
			armed.Store(true)
			if finish(); !killedAfter.Load() {
				f.Error("no function was killed after its commit")
			}
		} else {
			state, saved := filepath.Join(f.dir, ".tranche"), filepath.Join(f.dir, "saved")
			f.must(os.CopyFS(saved, os.DirFS(state)))
			finish()
			f.must(os.RemoveAll(state))
			f.must(os.Rename(saved, state))
			finish()
		}
		f.holdsEachRowOnce()
	})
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
		done := f.start()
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
		chunking := "chunking: {size: 2, threads: 2}"
		if f.aws != nil { // Each chunk takes longer there, so fewer make the runs meet.
			chunking = "chunking: {size: 25, threads: 2}"
		}
		f.loadJob(numbered("id", 200, "%d"), "mode: upsert, fields: {id: id, v: run.id}", chunking)
		done := f.start()
		outcomes := []outcome{f.execute(f, "run"), <-done}
		if outcomes[0].Ended.After(outcomes[1].Ended) {
			outcomes[0], outcomes[1] = outcomes[1], outcomes[0]
		}
		f.equal(string(outcomes[0].State+outcomes[1].State), "succeededsucceeded")
		f.equal(f.sql("SELECT v, count(*) FROM {t} GROUP BY v"), string(outcomes[1].Run)+",200")
	})
}
