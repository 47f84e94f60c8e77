package database_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func sorted(rows string) string { return strings.Join(slices.Sorted(strings.FieldsSeq(rows)), " ") }

func TestAKeyThatRepeatsOrIsNullLosesNoRow(t *testing.T) {
	on(t, all, func(f *fixture) {
		f.create("id int PRIMARY KEY, k int, s {text}", "1, 20, 'a'", "2, NULL, 'A'", "3, 20, 'A'", "4, NULL, NULL", "5, 10, 'b'", "6, 20, NULL", "7, NULL, 'a'", "8, 30, 'B'")
		sizes := []int{2, 1, 0}
		if f.aws != nil { // Each job there needs a deployment and three cold starts.
			sizes = sizes[:1]
		}
		for _, from := range []string{"table: {t}", "query: 'SELECT * FROM {t}'"} {
			for _, key := range []string{"k", "s", "s, k"} {
				for _, size := range sizes {
					f.readJob(fmt.Sprintf("%s, key: [%s], page_size: %d", from, key, size), "transform: {fields: {id: id}}", "chunking: {size: 3}")
					f.succeeds()
					f.equal(sorted(f.output()), "1 2 3 4 5 6 7 8")
				}
			}
		}
		f.readJob("table: {t}, key: [k], page_size: 2", "transform: {fields: {id: id}}")
		f.succeeds()
		f.equal(f.output(), "5 1 3 6 8 2 4 7")
	})
}

func TestKeysOfEveryTypeArePagedExactly(t *testing.T) {
	on(t, ours, func(f *fixture) {
		keys := map[string][]string{
			"decimal(15,2)": {"1234567890123.01", "1234567890123.02", "1234567890123.03"},
			"{timestamp}":   {"'2026-10-25 02:10:00.001'", "'2026-10-25 02:10:00.002'", "'2026-10-25 03:05:00'"}, // That hour comes twice.
			"date":          {"'1969-12-31'", "'2026-03-08'", "'9999-12-31'"},
			"{text}":        {"'it''s'", "'x\"'", "'配達'"},
			"real":          {"0.1", "0.2", "0.30000001"},
		}
		switch {
		case f.is(postgres):
			keys["uuid"] = []string{"gen_random_uuid()", "gen_random_uuid()", "gen_random_uuid()"}
			keys["bytea"] = []string{`'\x00'`, `'\x80'`, `'\xff'`}
		case f.is(mariaDB):
			keys["enum('z', 'a', 'm')"] = []string{"'z'", "'a'", "'m'"}
			keys["bigint unsigned"] = []string{"18446744073709551613", "18446744073709551614", "18446744073709551615"}
			keys["varbinary(4)"] = []string{"X'00'", "X'80'", "X'FF'"}
		default:
			keys[""] = []string{"1.5", "'text'", "X'FF'"}
		}
		for typ, values := range keys {
			f.create("k "+typ+" NOT NULL PRIMARY KEY, n int", values[0]+", 1", values[1]+", 2", values[2]+", 3")
			f.readJob("table: {t}, page_size: 1", "transform: {fields: {n: n}}", "timezone: Europe/Berlin")
			f.succeeds()
			f.equal(typ+sorted(f.output()), typ+"1 2 3")
			f.sql("DROP TABLE {t}")
		}
	})
}

func TestAQueryBindsVariablesAsValues(t *testing.T) {
	on(t, all, func(f *fixture) {
		f.create("id int, region {text}, p decimal(5,2)", "1, 'eu', 1.5", "2, 'o''brien', 2.5", "3, 'o''brien', 0.5", "4, ':region', 1")
		f.job("variables: {region: eu, least: 1.25}", "targets: {out: {file: out.csv}}", "source:", "  database: {url}", "  key: [id]", "  page_size: 1", "  query: |",
			"    SELECT id FROM {t} /* :no */ WHERE region = :region AND p * 1 > :least OR region = ':region'; -- it's :none")
		f.succeeds("run", "--set", "region=o'brien")
		f.equal(f.output(), "2 4")
		f.succeeds("run", "--set", "region=' OR ''='")
		f.equal(f.output(), "4")
	})
}

func TestMistakesInASourceNameTheirRemedy(t *testing.T) {
	on(t, all, func(f *fixture) {
		f.create("id int", "1", "2", "3")
		for settings, remedy := range map[string]string{
			"table: {u}":            "no table",
			"table: {t}, key: [di]": `no column "di"`,
			"key: [id]":             "either table or query",
			"query: 'SELECT * FROM {t} WHERE id = :regoin'": `did you mean "region"`,
			"query: 'SELECT * FROM {t}; DROP TABLE {t}'":    "one SELECT",
			"query: 'SELECT * FROM {t}', page_size: 2":      "add key:",
		} {
			f.readJob(settings, "variables: {region: 1}")
			f.fails(2, remedy)
		}
		f.readJob("query: 'SELECT * FROM {t}', page_size: 3")
		f.succeeds()
		f.equal(sorted(f.output()), "1 2 3")
	})
}

func TestTypesArriveExactly(t *testing.T) {
	on(t, ours, func(f *fixture) {
		columns := [][3]string{
			{"bigint", "9007199254740993", "9007199254740993"}, {"decimal(10,2)", "1.10", "1.10"}, {"{text}", "'00420'", `"00420"`}, {"{text}", "''", `""`},
			{"{text}", "NULL", "null"}, {"date", "'2026-03-08'", `"2026-03-08"`}, {"{timestamp}", "'2026-03-08 23:30:00.5'", `"2026-03-08T23:30:00.5+09:00"`},
			{"double precision", "0.30000000000000004", "0.30000000000000004"},
		}
		columns = append(columns, map[string][][3]string{
			"SQLite": {{"blob", "X'00FF'", `"AP8="`}, {"boolean", "1", "true"}, {"", "7", "7"}, {"datetime", "'2026-03-08T14:30:00Z'", `"2026-03-08T23:30:00+09:00"`}},
			"PostgreSQL": {
				{"numeric", "12345678901234567890123.4500", "12345678901234567890123.4500"}, {"bytea", `'\x00ff'`, `"AP8="`}, {"real", "0.1", "0.1"}, {"bool", "true", "true"},
				{"timestamptz", "'1969-12-31 23:59:59.25+00'", `"1970-01-01T08:59:59.25+09:00"`}, {"int2", "-2", "-2"}, {"money", "1234.5", "1234.50"}, {"jsonb", `'{"n": 1.10}'`, `"{\"n\": 1.10}"`},
			},
			"MariaDB": {
				{"decimal(30,4)", "12345678901234567890123.45", "12345678901234567890123.4500"}, {"blob", "X'00FF'", `"AP8="`}, {"float", "0.1", "0.1"}, {"float", "1234567", "1234567"}, {"bit(9)", "257", "257"},
				{"bigint unsigned", "18446744073709551615", "18446744073709551615"}, {"timestamp NULL", "'2026-03-08 14:30:00'", `"2026-03-08T23:30:00+09:00"`}, {"time", "'838:00:01'", `"838:00:01"`},
			},
		}[f.name]...)
		var declared, values, wanted []string
		for i, c := range columns {
			declared, values, wanted = append(declared, fmt.Sprintf("c%d %s", i, c[0])), append(values, c[1]), append(wanted, fmt.Sprintf(`"c%d":%s`, i, c[2]))
		}
		f.create(strings.Join(declared, ", "), strings.Join(values, ", "))
		f.sql("CREATE TABLE {u} (" + strings.Join(declared, ", ") + ")")
		for _, from := range []string{"table: {t}", "query: 'SELECT * FROM {t}'", "table: {u}"} {
			f.job("source: {database: {url}, "+from+"}", "timezone: Asia/Tokyo", "targets:", "  out: {file: out.csv, format: jsonl}", "  db: {database: {url}, table: {u}, mode: replace}")
			f.loads(1, 0)
			f.equal(f.file("out.csv"), "{"+strings.Join(wanted, ",")+"}\n")
		}
	})
}

func TestAValueThatHasNoExactFormIsRejected(t *testing.T) {
	on(t, ours, func(f *fixture) {
		odd := map[string]string{"SQLite": "soon", "PostgreSQL": "infinity", "MariaDB": "0000-00-00"}[f.name]
		f.create("id int PRIMARY KEY, d date", "1, '2026-03-08'", "2, '"+odd+"'")
		f.readJob("table: {t}", allRejects)
		f.succeeds()
		f.equal(f.output(), "1,2026-03-08")
		f.rejected("2 " + odd)
		f.equal(f.rejects()[0].Raw, `{"id":2,"d":"`+odd+`"}`)
	})
}

func TestTheMarkMovesOnlyWhenARunSucceeds(t *testing.T) {
	on(t, all, func(f *fixture) {
		f.create("id int PRIMARY KEY, n int", "1, 5", "2, 10", "3, 20", "4, NULL")
		const source = "table: {t}, page_size: 1, incremental: {column: n, start: 10}"
		reads := func(want string) {
			f.Helper()
			f.readJob(source)
			f.succeeds()
			f.equal(f.output(), want)
		}
		reads("2,10 3,20")
		reads("")
		f.insert("5, 30")
		f.readJob(source, "expect: [read > 5]")
		f.fails(1, "read > 5")
		f.insert("0, 40")
		reads("0,40 5,30")
		reads("")
	})
}

func TestAnOverlapFindsRowsThatWereCommittedLate(t *testing.T) {
	on(t, ours, func(f *fixture) {
		f.create("id int PRIMARY KEY, at {timestamp}", "1, '2026-03-08T10:00:00'", "2, '2026-03-08T12:00:00'", "3, NULL", "4, '2999-01-01T00:00:00'")
		f.readJob("table: {t}, incremental: {column: at, overlap: 15}")
		f.fails(2, "overlap must be a time")
		f.readJob("table: {t}, incremental: {column: at, overlap: 15m}", "transform: {fields: {id: id}}", "timezone: Asia/Tokyo")
		f.succeeds()
		f.equal(f.output(), "1 2 3")
		f.insert("5, '2026-03-08T11:45:00'", "6, '2026-03-08T11:44:59'", "7, '2026-03-09T00:00:00'")
		f.succeeds()
		f.equal(f.output(), "2 5 7")
	})
}

func TestRowsOfTheMarksOwnSecondAreNotLost(t *testing.T) {
	on(t, ours, func(f *fixture) {
		f.create("id int PRIMARY KEY, at timestamp(0)")
		f.readJob("table: {t}, incremental: {column: at}", "transform: {fields: {id: id}}")
		var written, read []string
		done := f.start()
		for ; len(done) == 0; time.Sleep(50 * time.Millisecond) {
			written = append(written, fmt.Sprint(len(written)))
			f.insert(written[len(written)-1] + ", CURRENT_TIMESTAMP")
		}
		read = strings.Fields(f.output())
		f.succeeds()
		f.equal(fmt.Sprint(append(read, strings.Fields(f.output())...)), fmt.Sprint(written))
	})
}

func TestADayIsReadOnceItIsComplete(t *testing.T) {
	on(t, ours, func(f *fixture) {
		const zone = "Etc/GMT%+d" // The one in which it is now about noon.
		now := time.Now().UTC()
		f.create("id int, d date", "1, '2026-03-08'", "2, '"+now.Format(time.DateOnly)+"'")
		f.readJob("table: {t}, incremental: {column: d}", "timezone: "+fmt.Sprintf(zone, now.Hour()-12))
		f.succeeds()
		f.equal(f.output(), "1,2026-03-08")
	})
}

func TestEachSetOfVariablesHasItsOwnMark(t *testing.T) {
	on(t, all, func(f *fixture) {
		f.create("id int, region {text}", "1, 'us'", "2, 'eu'")
		f.readJob("query: 'SELECT id FROM {t} WHERE region = :region', incremental: {column: id}", "variables: {region: eu}")
		for _, step := range [][2]string{{"eu", "2"}, {"us", "1"}, {"eu", ""}} {
			f.succeeds("run", "--set", "region="+step[0])
			f.equal(f.output(), step[1])
		}
	})
}
