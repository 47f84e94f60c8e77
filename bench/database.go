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
		{Name: "postgres to csv", SetUp: export},
		{Name: "mariadb insert, commit_chunks", SetUp: load(mariaDB, keyed, chunks, loadData)},
		{Name: "sqlite insert, staged", SetUp: load(func(t *Trial) (string, error) { return "sqlite:" + t.Path("orders.db"), nil }, "", "mode: insert",
			func(t *Trial, _ string) error {
				t.Peer, t.PeerName = []string{"sqlite3", "orders.db", ".import --csv --skip 1 mapped.csv orders"}, "sqlite3 .import"
				return nil
			})},
	}
}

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
func load(start func(*Trial) (string, error), key, settings string, peer func(t *Trial, url string) error) func(*Trial) error {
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

func psql(name string, commands ...string) func(*Trial, string) error {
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

func loadData(t *Trial, url string) error {
	password, address, _ := strings.Cut(strings.TrimPrefix(url, "mysql://tranche:"), "@127.0.0.1:")
	t.Env, t.PeerName = []string{"MYSQL_PWD=" + password}, "LOAD DATA"
	t.Peer = []string{"mariadb", "--no-defaults", "--local-infile", "-h", "127.0.0.1", "-P", strings.TrimSuffix(address, "/tranche"), "-u", "tranche", "tranche", "-e",
		`LOAD DATA LOCAL INFILE 'mapped.csv' INTO TABLE orders CHARACTER SET utf8mb4 FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '"' IGNORE 1 LINES`}
	return nil
}

// export copies a table of the mapped orders to a file.
func export(t *Trial) error {
	url, err := postgres(t)
	if err != nil {
		return err
	}
	t.Job, t.Args = fmt.Sprintf("source: {database: %q, table: orders}\ntargets: {out: {file: out.csv}}\n", url), []string{"--threads", "2"}
	t.Check = t.SameBytes("out.csv", "psql.csv")
	if err := errors.Join(mapOrders(t), psql("", "CREATE TABLE orders ("+ordersColumns+", PRIMARY KEY (id))", copyIn, "VACUUM ANALYZE orders", "CHECKPOINT")(t, url)); err != nil {
		return err
	}
	// Else the scan of a large table may start in its middle.
	return errors.Join(t.Exec(t.Peer...), psql(`psql \copy to`, "SET synchronize_seqscans = off", `\copy orders TO 'psql.csv' CSV HEADER`)(t, url))
}
