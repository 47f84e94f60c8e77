package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"tranche/bench/workload"
	"tranche/internal/connector/database/dbtest"
)

const (
	ordersColumns = "id bigint, customer varchar(100), email varchar(100), country varchar(2), zip varchar(5), sku varchar(10), " +
		"total decimal(12,2), size varchar(5), day date, note text"
	ordersDigest = "SELECT count(*), sum(id), round(sum(total)), sum(length(customer) + length(email)), min(day), count(note) FROM orders"
	copyIn       = `\copy orders FROM 'mapped.csv' CSV HEADER`
	loadData     = `LOAD DATA LOCAL INFILE 'mapped.csv' INTO TABLE orders CHARACTER SET utf8mb4 FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '"' IGNORE 1 LINES`
	importCSV    = ".import --csv --skip 1 mapped.csv orders"
)

func databaseCases() []Case {
	const chunks, keyed = "commit_chunks: true", ", PRIMARY KEY (id)"
	return []Case{
		{Name: "postgres insert, commit_chunks", SetUp: load(postgres, "", chunks, psql(`psql \copy`, copyIn))},
		{Name: "postgres insert, staged", SetUp: load(postgres, "", "mode: insert", psql(`psql \copy`, copyIn))},
		{Name: "postgres insert, beside pgloader", UsualOnly: true, SetUp: load(postgres, "", chunks, pgloader)},
		{Name: "postgres upsert, commit_chunks", SetUp: load(postgres, keyed, chunks+", mode: upsert, key: [id]", psql("psql, copy then merge",
			"CREATE TEMP TABLE fresh (LIKE orders)", strings.Replace(copyIn, "orders", "fresh", 1),
			"INSERT INTO orders SELECT * FROM fresh ON CONFLICT (id) DO UPDATE SET customer = excluded.customer, email = excluded.email, "+
				"country = excluded.country, zip = excluded.zip, sku = excluded.sku, total = excluded.total, size = excluded.size, "+
				"day = excluded.day, note = excluded.note"))},
		{Name: "postgres to csv", SetUp: export(postgres, psql("", copyIn, "VACUUM ANALYZE orders", "CHECKPOINT"),
			// Else the scan of a large table may start in its middle.
			psql(`psql \copy to`, "SET synchronize_seqscans = off", `\copy orders TO 'peer.csv' CSV HEADER`))},
		{Name: "mariadb insert, commit_chunks", SetUp: load(mariaDB, keyed, chunks, mariaDBClient("LOAD DATA", loadData))},
		{Name: "mariadb to csv", SetUp: export(mariaDB, mariaDBClient("", loadData), mariaDBClient("mariadb --batch", "SELECT * FROM orders"))},
		{Name: "sqlite insert, staged", SetUp: load(sqLite, "", "mode: insert", sqLiteShell("sqlite3 .import", importCSV))},
		{Name: "sqlite to csv", SetUp: export(sqLite, sqLiteShell("", importCSV), sqLiteShell("sqlite3 -csv", ".once peer.csv", "SELECT * FROM orders"))},
	}
}

// A database starts one, and returns its URL. A client makes a command for it the trial's peer.
type (
	database func(*Trial) (url string, err error)
	client   func(t *Trial, url string) error
)

func sqLite(t *Trial) (string, error) { return "sqlite:" + t.Path("orders.db"), nil }

// The servers have their default settings. Their files are beside the trials' folders, which only their owner may enter.
func postgres(t *Trial) (string, error) { return serve(t, dbtest.StartPostgres) }
func mariaDB(t *Trial) (string, error)  { return serve(t, dbtest.StartMariaDB) }

func serve(t *Trial, start func(string, ...string) (*dbtest.Server, error)) (string, error) {
	server, err := start(t.Path("../.."))
	if err != nil {
		return "", err
	}
	t.Defer(server.Stop)
	return server.URL, nil
}

// mapOrders writes orders.csv, and what the reference job makes of it to mapped.csv.
func mapOrders(t *Trial) error {
	job := strings.Replace(workload.OrdersJob, "out.csv", "mapped.csv", 1)
	return errors.Join(t.Orders(), os.WriteFile(t.Path("map.yaml"), []byte(job), 0o644), t.Exec(t.tranche, "run", "map.yaml"))
}

// load has Tranche map and load the orders on two threads, while the peer loads rows that are already mapped.
// Before an upsert, the table holds every other order.
func load(start database, key, settings string, peer client) func(*Trial) error {
	return func(t *Trial) error {
		url, err := start(t)
		if err != nil {
			return err
		}
		t.Job = strings.Replace(workload.OrdersJob, "file: out.csv", fmt.Sprintf("database: %q, table: orders, %s", url, settings), 1)
		t.Args = []string{"--threads", "2"}
		reset := []string{"DROP TABLE IF EXISTS orders", "CREATE TABLE orders (" + ordersColumns + key + ")"}
		if strings.Contains(settings, "upsert") {
			reset = append(reset, fmt.Sprintf("INSERT INTO orders (id) SELECT generate_series(2, %d, 2)", t.Rows), "VACUUM ANALYZE orders")
		}
		if strings.HasPrefix(url, "postgres") {
			reset = append(reset, "CHECKPOINT")
		}
		var before [][]string // what the last command left
		t.Reset = func() error {
			before, _ = dbtest.Query(url, strings.Replace(ordersDigest, "count(note)", "count(nullif(note, ''))", 1)) // At first there is no table.
			_, err := dbtest.Query(url, reset...)
			return err
		}
		t.Check = func() error {
			after, err := dbtest.Query(url, ordersDigest)
			if err == nil && fmt.Sprint(after) != fmt.Sprint(before) {
				err = fmt.Errorf("Tranche loaded %v, and the peer %v", after, before)
			}
			return err
		}
		return errors.Join(mapOrders(t), peer(t, url))
	}
}

func psql(name string, commands ...string) client {
	return func(t *Trial, url string) error {
		program, err := dbtest.Find("psql")
		t.Peer, t.PeerName = []string{program, "-X", "-q", "-v", "ON_ERROR_STOP=1", url}, name
		for _, command := range commands {
			t.Peer = append(t.Peer, "-c", command)
		}
		return err
	}
}

func pgloader(t *Trial, url string) error {
	t.Peer, t.PeerName = []string{"pgloader", "--root-dir", t.Path("pgloader"), "orders.load"}, "pgloader"
	return os.WriteFile(t.Path("orders.load"), []byte("LOAD CSV FROM 'mapped.csv' WITH ENCODING utf8 INTO "+url+
		" TARGET TABLE orders WITH skip header = 1, fields optionally enclosed by '\"', fields escaped by double-quote, fields terminated by ',';"), 0o644)
}

func mariaDBClient(name, statement string) client {
	return func(t *Trial, url string) error {
		password, address, _ := strings.Cut(strings.TrimPrefix(url, "mysql://tranche:"), "@127.0.0.1:")
		t.Env, t.PeerName = []string{"MYSQL_PWD=" + password}, name
		t.Peer = []string{"sh", "-c", `exec "$@" >peer.tsv`, "sh", "mariadb", "--no-defaults", "--local-infile", "--batch", "--quick",
			"-h", "127.0.0.1", "-P", strings.TrimSuffix(address, "/tranche"), "-u", "tranche", "tranche", "-e", statement}
		return nil
	}
}

func sqLiteShell(name string, commands ...string) client {
	return func(t *Trial, _ string) error {
		t.Peer, t.PeerName = append([]string{"sqlite3", "-csv", "-header", "orders.db"}, commands...), name
		return nil
	}
}

// export copies a table, which fill loads with the mapped orders, to a file that must equal theirs.
func export(start database, fill, peer client) func(*Trial) error {
	return func(t *Trial) error {
		url, err := start(t)
		if err != nil {
			return err
		}
		t.Job, t.Args = fmt.Sprintf("source: {database: %q, table: orders}\ntargets: {out: {file: out.csv}}\n", url), []string{"--threads", "2"}
		t.Check = t.SameBytes("out.csv", "mapped.csv")
		_, err = dbtest.Query(url, "CREATE TABLE orders ("+strings.Replace(ordersColumns, "bigint", "integer PRIMARY KEY", 1)+")")
		if err := errors.Join(err, mapOrders(t), fill(t, url)); err != nil {
			return err
		}
		if err := t.Exec(t.Peer...); err != nil {
			return err
		}
		_, err = dbtest.Query(url, "UPDATE orders SET note = NULL WHERE note = ''") // Only psql reads an empty field as null.
		return errors.Join(err, peer(t, url))
	}
}
