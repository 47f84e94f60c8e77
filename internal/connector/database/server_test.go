package database_test

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"tranche/internal/cloud/cloudtest"
)

func TestNULIsRejectedUnlessTheMappingRemovesIt(t *testing.T) {
	bothWays(t, []engine{postgres}, func(f *fixture) {
		f.create("id int, v text, j jsonb")
		const input = "id,v,j\n1,a,\n2,b\x00c,\n3,d,\"\"\"\\u0000\"\"\"\n4,e,[1]\n"
		f.loadJob(input, "", allRejects)
		f.loads(2, 2)
		f.rejected("2 0x00", `3 \u0000`)
		f.loadJob(input, `fields: {id: id, v: 'replace(v, "\x00", "")'}`)
		f.loads(4, 0)
		f.equal(f.sql("SELECT v FROM {t} WHERE id = 2"), "bc")
	})
}

func TestPostgresTakesItsOwnTypes(t *testing.T) {
	on(t, []engine{postgres}, func(f *fixture) {
		f.sql("CREATE SCHEMA {u}", "CREATE TYPE {u}.mood AS ENUM ('ok')", "CREATE DOMAIN {u}.code AS varchar(2) CHECK (VALUE <> 'no')", "CREATE DOMAIN {u}.deep AS {u}.code",
			`CREATE TABLE {u}."Mixed" (id uuid PRIMARY KEY, m {u}.mood, c {u}.deep, tags varchar(3)[], j jsonb, b bit(2), ch char(3), made int GENERATED ALWAYS AS (1) STORED)`)
		const id = `{"id":"00000000-0000-0000-0000-00000000000`
		f.write("in.jsonl", strings.Join([]string{
			id + `1","m":"ok","c":"ab","tags":["a,\"",null],"j":{"n":18446744073709551617},"b":"10","ch":"abc"}`,
			id + `2","m":"sad"}`, id + `3","c":"abc"}`, id + `4","c":"no"}`, id + `5","tags":["long"]}`, id + `6","b":"101"}`, id + `x"}`,
		}, "\n"))
		for _, mode := range []string{"insert", "upsert"} {
			f.job("source: {file: in.jsonl}", allRejects, "targets: {db: {database: {url}, table: {u}.Mixed, mode: "+mode+"}}")
			f.loads(1, 6)
			f.equal(f.sql(`SELECT m, c, tags, j, b, ch FROM {u}."Mixed"`), `ok,ab,{"a,\"",NULL},{"n": 18446744073709551617},10,abc`)
		}
		f.equal(f.sql("SELECT count(*) FROM {u}.tranche_ledger"), "2")
	})
}

func TestWhatAServerWouldTakeForAnotherValueIsRejected(t *testing.T) {
	on(t, []engine{postgres, mariaDB}, func(f *fixture) {
		columns, good, bad := "a money, b numeric(4,2)[]", `1.50,"{1.25,2}"`, []string{"1.005,,", `,"{1,1.005}",`}
		if f.is(mariaDB) {
			columns, good, bad = "a enum('x','7'), b set('p','q')", `7,"p,q"`, []string{"1,,", ",2,"}
		}
		bad = append(bad, ",,1230", ",,2026-03-08 12:30:00", ",,12:30:00+09:00")
		f.create(columns + ", c time")
		f.loadJob("a,b,c\n"+good+",12:30\n"+strings.Join(bad, "\n"), "", allRejects)
		f.loads(1, int64(len(bad)))
		f.holds("c", "12:30:00")
	})
}

func TestAnyDecimalReachesPostgresDigitForDigit(t *testing.T) {
	on(t, []engine{postgres}, func(f *fixture) {
		r := rand.New(rand.NewPCG(1, 2))
		digits := func(n int) (text string) {
			for range n {
				text += string("0001234569"[r.IntN(10)])
			}
			return text
		}
		input := "spelt,n\n"
		for range 3000 {
			n := strings.TrimSuffix([]string{"", "-"}[r.IntN(2)]+digits(1+r.IntN(1+r.IntN(30)))+"."+digits(r.IntN(1+r.IntN(30))), ".")
			input += n + "," + n + "\n"
		}
		f.create("spelt text, n numeric")
		f.loadJob(input, "")
		f.loads(3000, 0)
		f.equal(f.sql("SELECT spelt, n FROM {t} WHERE spelt::numeric::text <> n::text"), "")
	})
}

func TestADeferredConstraintStaysDeferredUntilItIsBroken(t *testing.T) {
	bothWays(t, []engine{postgres}, func(f *fixture) {
		f.create("id int PRIMARY KEY, parent int REFERENCES {t} DEFERRABLE INITIALLY DEFERRED")
		f.loadJob(numbered("id,parent", 30_000, "%d,30000"), "", "chunking: off")
		f.loads(30_000, 0)
		f.loadJob("id,parent\n-1,1\n-2,-9\n-3,1\n", "", allRejects)
		f.loads(2, 1)
		f.rejected("2 foreign key")
	})
}

func TestARowThatEndsTheWholeTransactionIsStillRejectedAlone(t *testing.T) {
	on(t, []engine{sqlite}, func(f *fixture) {
		f.create("id int")
		f.sql("CREATE TABLE {u} (id int)", "CREATE TRIGGER picky BEFORE INSERT ON {t} WHEN NEW.id % 4 = 0 BEGIN SELECT RAISE(ROLLBACK, 'no fours'); END")
		f.write("in.csv", numbered("id", 9, "%d"))
		f.job("source: {file: in.csv}", allRejects, "targets: {first: {database: {url}, table: {u}}, db: {database: {url}, table: {t}}}")
		f.loads(7, 2)
		f.rejected("4 no fours", "8 no fours")
		f.equal(f.sql("SELECT count(*), (SELECT count(*) FROM {u}) FROM {t}"), "7,9")
	})
}

func TestLoadDataNeverHidesARefusal(t *testing.T) {
	on(t, []engine{mariaDB}, func(f *fixture) {
		f.create("id int PRIMARY KEY, n tinyint NOT NULL, s varchar(9) CHARACTER SET latin1")
		for i, bad := range []string{"1,1,", "0,300,", "0,,", "0,1,配"} {
			f.loadJob(numbered("id,n,s", 600, "%d,1,é")+bad+"\n", "mode: replace", allRejects)
			f.loads(600, 1)
			f.rejected("601 " + []string{"duplicate", "out of range", "null", "incorrect string"}[i])
		}
		f.sql("ALTER TABLE {t} ENGINE=MyISAM")
		f.fails(2, "cannot roll back")
	})
}

func TestAUserWhoMayNotCreateTablesIsGivenTheLedgersDDL(t *testing.T) {
	on(t, []engine{postgres, mariaDB}, func(f *fixture) {
		f.create("id int")
		admin, _ := url.Parse(f.url)
		user, limited := "{t}", *admin
		if limited.User = url.User(f.table); f.is(postgres) {
			f.sql("CREATE USER {t} PASSWORD 'p#ss/w%rd'")
		} else {
			user += "@'127.0.0.1'"
			f.sql("CREATE USER " + user + " IDENTIFIED BY 'p#ss/w%rd'")
		}
		f.sql("GRANT INSERT ON {t} TO " + user)
		f.url = limited.String()
		f.loadJob("id\n1\n", "ledger: {u}, password: 'p#ss/w%rd'")
		f.url = admin.String()
		f.fails(1, "tranche ledger")
		f.sql(f.ledgerDDL(), "GRANT SELECT, INSERT, UPDATE, DELETE ON {u} TO "+user)
		f.loads(1, 0)
	})
}

func TestTheLedgerIsPruned(t *testing.T) {
	on(t, all, func(f *fixture) {
		f.create("id int")
		f.loadJob("id\n1\n", "ledger: {u}")
		for _, days := range []int{2, 29, 0} {
			f.loads(1, 0)
			f.sql(fmt.Sprint("UPDATE {u} SET started = started - ", days*86400))
		}
		f.equal(f.sql("SELECT count(*) FROM {u}"), "2")
	})
}

func TestARefusedLoginFailsTheRunAndShowsNoPassword(t *testing.T) {
	on(t, []engine{postgres, mariaDB}, func(f *fixture) {
		u, _ := url.Parse(f.url)
		right, _ := u.User.Password()
		f.write("in.csv", "id\n1\n")
		f.job("source: {file: in.csv}", `targets: {db: {database: "${DB}", table: {t}, create: true}}`)
		u.User = url.UserPassword("tranche", "wrong-password")
		f.env = append(f.env, "DB="+u.String())
		printed := f.fails(1, "connect to 127.0.0.1", "tranche").printed
		f.env = append(f.env, "DB="+f.url)
		printed += f.loads(1, 0).printed
		_ = fs.WalkDir(os.DirFS(f.dir), ".", func(path string, entry fs.DirEntry, _ error) error {
			if !entry.IsDir() {
				printed += f.file(path)
			}
			return nil
		})
		if f.aws != nil {
			printed += f.aws.logAndState()
		}
		f.mentions(printed, `"fingerprint"`) // So the state is among it.
		if strings.Contains(printed, right) || strings.Contains(printed, "wrong-password") {
			f.Errorf("a password is in %s", printed)
		}
	})
}

// The server here only asks for a password, as RDS does of a user with IAM, and then says what it was.
func TestAnIAMTokenIsThePassword(t *testing.T) {
	on(t, []engine{sqlite}, func(f *fixture) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			f.Fatal(err)
		}
		defer listener.Close()
		passwords := make(chan string, 10)
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				backend := pgproto3.NewBackend(conn, conn)
				if hello, _ := backend.ReceiveStartupMessage(); fmt.Sprintf("%T", hello) == "*pgproto3.SSLRequest" {
					_, _ = conn.Write([]byte("N"))
				} else {
					backend.Send(&pgproto3.AuthenticationCleartextPassword{})
					_ = backend.Flush()
					if reply, err := backend.Receive(); err == nil {
						passwords <- reply.(*pgproto3.PasswordMessage).Password
					}
					backend.Send(&pgproto3.ErrorResponse{Severity: "FATAL", Code: "28000", Message: "seen"})
					_ = backend.Flush()
				}
				conn.Close()
			}
		}()
		f.url = "postgres://loader@" + listener.Addr().String() + "/sales"
		f.readJob("table: orders, iam: true")
		f.fails(1, "TLS")
		f.equal(fmt.Sprint(len(passwords)), "0")
		f.url += "?sslmode=disable"
		f.readJob("table: orders, iam: true")
		f.fails(1, "seen")
		f.mentions(<-passwords, listener.Addr().String(), "Action=connect", "DBUser=loader", cloudtest.Region+"%2Frds-db%2Faws4_request", "X-Amz-Signature=")
	})
}

// It does not run beside the other tests, since a server that gets no processor keeps any transaction open.
func TestNoTransactionGrowsOldWhileALargeTableIsRead(t *testing.T) {
	const rows = 1_200_000
	for _, c := range []struct {
		engine
		fill, oldest string
	}{
		{postgres, "generate_series(1, %d) seq", "SELECT extract(epoch FROM clock_timestamp() - xact_start) FROM pg_stat_activity WHERE application_name = 'tranche' AND query LIKE '%{t}\" t%' AND pid <> pg_backend_pid() AND xact_start IS NOT NULL"},
		// With autocommit, a transaction is as old as its statement.
		{mariaDB, "seq_1_to_%d", "SELECT time_ms / 1000 FROM information_schema.processlist WHERE info LIKE '%{t}` t%' AND id <> connection_id()"},
	} {
		filled := newFixture(t, c.engine, local)
		filled.create("id int PRIMARY KEY, v text")
		filled.sql("INSERT INTO {t} SELECT seq, 'some text' FROM " + fmt.Sprintf(c.fill, rows))
		for _, place := range everywhere {
			t.Run(c.name+"/"+place, func(t *testing.T) {
				f := newFixture(t, c.engine, place)
				f.table = filled.table
				f.readJob("table: {t}")
				done := f.start()
				seen, oldest := 0, 0.0
				for ; len(done) == 0; time.Sleep(10 * time.Millisecond) {
					for age := range strings.FieldsSeq(f.sql(c.oldest)) {
						seconds, err := strconv.ParseFloat(age, 64)
						f.must(err)
						seen, oldest = seen+1, max(oldest, seconds)
					}
				}
				t.Logf("the oldest of %d that were seen was %.3f s old", seen, oldest)
				if o := f.succeeded(<-done); o.Read != rows || seen == 0 || oldest >= 1 {
					t.Error(o.printed)
				}
			})
		}
	}
}
