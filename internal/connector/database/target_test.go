package database_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestRefusedRowsAreRejectedAloneWithTheirSource(t *testing.T) {
	bothWays(t, all, func(f *fixture) {
		f.create("id int PRIMARY KEY, n int NOT NULL CHECK (n >= 0)")
		f.loadJob("id,n\n1,5\n2,x\n3,-1\n4,-2\n5,7\n1,9\n6,\n", "", allRejects)
		f.loads(2, 5)
		f.holds("id, n", "1,5 5,7")
		f.rejected("2 source.types", "3 constraint", "4 constraint", "6 ", "7 null")
		f.equal(string(f.rejects()[0].Record), `{"id":"2","n":"x"}`)
	})
}

func TestCorrectedRejectsAreAddedToAReplacedTable(t *testing.T) {
	on(t, all, func(f *fixture) {
		f.create("id int, n int CHECK (n >= 0)", "9, 9")
		f.loadJob("id,n\n1,5\n2,-1\n", "mode: replace", allRejects)
		f.loads(1, 1)
		rejects, _ := f.command("rejects").Output()
		f.write("fixed.jsonl", strings.Replace(string(rejects), `"n":"-1"`, `"n":"1"`, 1))
		f.loads(1, 0, "retry", "--from", "fixed.jsonl")
		f.holds("id, n", "1,5 2,1")
	})
}

func TestAFailedStagedLoadLeavesTheTableAsItWasAndCanBeResumed(t *testing.T) {
	on(t, all, func(f *fixture) {
		f.create("id int CHECK (id <> 25000)", "0")
		input := numbered("id", 30_000, "%d")
		f.env = append(f.env, "TRANCHE_MANIFEST_BYTES=50000") // Several functions then write the parts.
		f.loadJob(input, "mode: replace", "expect: [read < 5]", allRejects)
		f.fails(1, "read < 5")
		f.holds("id", "0")
		f.loadJob(input, "mode: replace")
		f.fails(1, "reject")
		f.holds("id", "0")
		f.job("source: {file: in.csv}", "targets:", "  db: {database: {url}, table: {t}, mode: replace}", allRejects)
		f.loads(29_999, 1, "resume")
		f.holds("count(*), min(id)", "29999,1")
	})
}

func TestEachModeTouchesOnlyItsRowsAndColumns(t *testing.T) {
	bothWays(t, all, func(f *fixture) {
		f.create("a int, b {text}, v {text}, kept {text} DEFAULT 'new', PRIMARY KEY (a, b)", "1, 'x', 'old', 'k'", "1, 'y', 'old', 'k'")
		f.loadJob("V,A,B\nup,1,x\nin,2,x\nno,,x\n", "mode: upsert", allRejects)
		f.loads(2, 1)
		f.rejected("3 key a is null")
		f.loadJob("a,b,v\n1,y,changed\n3,y,none\n2,x,in\n", "mode: update, key: [b, a]", allRejects)
		f.loads(2, 1)
		f.rejected("2 no row with this key")
		f.equal(f.sql("SELECT * FROM {t} ORDER BY a, b"), "1,x,up,k 1,y,changed,k 2,x,in,new")
		f.loadJob("a,other\n1,z\n7,z\n1,z\n", "mode: delete, key: [a]")
		f.loads(3, 0)
		f.holds("a", "2")
	})
}

func TestARepeatedKeyEndsWithItsLastValue(t *testing.T) {
	bothWays(t, all, func(f *fixture) {
		f.create("id int PRIMARY KEY, v {text} CHECK (v <> 'bad')")
		f.loadJob("id,v\n7,old\n8,x\n07,new\n", "mode: upsert, key: [id]")
		if o := f.loads(3, 0); o.Targets["db"].RepeatedKeys != 1 {
			f.Errorf("the report does not say that one key repeated: %s", o.printed)
		}
		f.holds("id, v", "7,new 8,x")
		f.loadJob("id,v\n7,a\n8,b\n7,c\n8,bad\n", "mode: update", allRejects)
		f.loads(3, 1)
		f.holds("id, v", "7,c 8,b")
	})
}

func TestSourceOrderDecidesAcrossParallelChunks(t *testing.T) {
	on(t, all, func(f *fixture) {
		f.chunks = true
		f.create("id int PRIMARY KEY, v int")
		input := "id,v\n"
		for i := range 600 { // Chunks meet the same keys in opposite orders.
			input += fmt.Sprintf("%d,%d\n", []int{i % 20, 19 - i%20}[i/20%2], i)
		}
		f.loadJob(input, "mode: upsert", "chunking: {size: 20, threads: 4}")
		f.loads(600, 0)
		f.holds("count(*), min(v), max(v + id)", "20,580,599")
	})
}

func TestAChunkThatLandsLateDoesNotWin(t *testing.T) {
	on(t, []engine{postgres}, func(f *fixture) {
		f.chunks = true
		f.create("id int PRIMARY KEY, v text")
		f.sql(`CREATE FUNCTION {t}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN IF NEW.v = 'old' THEN PERFORM pg_sleep(0.5); END IF; RETURN NEW; END $$`,
			"CREATE TRIGGER slow BEFORE INSERT ON {t} FOR EACH ROW EXECUTE FUNCTION {t}()")
		f.loadJob("id,v\n7,old\n8,x\n7,new\n", "mode: upsert", singly)
		f.loads(3, 0)
		f.holds("id, v", "7,new 8,x")
	})
}

func TestKeysThatOnlyTheDatabaseHoldsEqualEndWithTheLastValue(t *testing.T) {
	bothWays(t, ours, func(f *fixture) {
		keys := map[string][3]string{"SQLite": {"text COLLATE NOCASE", "a", "A"}, "PostgreSQL": {"numeric", "1.0", "1.00"}, "MariaDB": {"varchar(9)", "é", "E"}}[f.name]
		f.create("id " + keys[0] + " PRIMARY KEY, v int")
		for i, mode := range []string{"upsert", "update"} {
			f.loadJob(fmt.Sprintf("id,v\n%s,9\n%s,%d\n", keys[1], keys[2], i), "mode: "+mode)
			f.loads(2, 0)
			f.holds("v", fmt.Sprint(i))
		}
	})
}

func TestAnUpsertNeverChangesARowWithAnotherKey(t *testing.T) {
	bothWays(t, all, func(f *fixture) {
		f.create("id int PRIMARY KEY, email {text} UNIQUE, v int", "1, 'a', 0", "2, 'b', 0")
		f.loadJob("id,email,v\n3,a,1\n2,b,2\n4,d,3\n", "mode: upsert", allRejects)
		f.loads(2, 1)
		f.holds("id, email, v", "1,a,0 2,b,2 4,d,3")
	})
}

func TestNullsClearAColumnUnlessSkippedAndAMissingFieldNever(t *testing.T) {
	bothWays(t, all, func(f *fixture) {
		f.create("id int PRIMARY KEY, a {text}, b {text} DEFAULT 'default', c {text} NOT NULL", "1, 'a', 'b', 'c'", "2, 'a', 'b', 'c'")
		f.loadJob("id,a,b,c\n1,A,,\n1,,B,\n3,,,C\n4,,,\n", "mode: upsert, nulls: skip", allRejects)
		f.loads(3, 1)
		f.rejected("4 needs a value for c")
		f.holds("id, a, b, c", "1,A,B,c 2,a,b,c 3,NULL,default,C")
		f.loadJob(`{"id":1,"a":null,"b":null,"c":"c"}`+"\n"+`{"id":2,"c":"C"}`+"\n"+`{"id":5,"c":"C"}`, "mode: upsert")
		f.loads(3, 0)
		f.holds("id, a, b, c", "1,NULL,NULL,c 2,a,b,C 3,NULL,default,C 5,NULL,default,C")
	})
}

func TestNothingIsCutRoundedOrCoerced(t *testing.T) {
	on(t, all, func(f *fixture) {
		f.create("id int, n smallint, p decimal(6,2), s varchar(3), d date, ts {timestamp}")
		bad := []string{"1.5,,,,", "12abc,,,,", ",1e400x,,,", ",,,2026-02-30,", ",,,,08/03/2026", ",12345678901234567890.12,,,"}
		if !f.is(sqlite) { // It keeps these as they are.
			bad = append(bad, ",1.005,,,", ",,abcd,,", ",,abc  ,,", ",,,,2026-03-08 10:00:00.0001")
		}
		if f.name != "Oracle" { // Its date has a time, and its smallint 38 digits.
			bad = append(bad, ",,,2026-03-08 10:00:00,", "99999999999999999999,,,,")
		}
		f.loadJob("id,n,p,s,d,ts\n1,2.0,1.500,abc,2026-03-08T00:00:00,2026-03-08 10:00:00.120\n2,"+strings.Join(bad, "\n2,")+"\n", "", allRejects)
		f.loads(1, int64(len(bad)))
		f.readJob("query: 'SELECT id, n, p, s, ts FROM {t}'")
		f.succeeds()
		f.equal(f.output(), "1,2,1.50,abc,2026-03-08T10:00:00.12Z")
	})
}

func TestEveryKindComesBackFromACreatedTable(t *testing.T) {
	bothWays(t, all, func(f *fixture) {
		const rows = "1,00420,-9223372036854775808,0.1,true,2026-03-08,2026-03-08T23:30:00.000001+09:00\n" +
			"2,\"it's \"\"x\"\"; \\N\t\\ 配達 😀\",9007199254740993,1e-300,false,1583-01-01,1969-12-31T23:59:59.5+09:00\n3,,,,,,\n"
		f.write("in.csv", "id,the `odd] \"name\",n,x,ok,day,at\n"+rows)
		if f.name == "Oracle" { // No name there can hold a quote.
			f.write("in.csv", "id,the odd name,n,x,ok,day,at\n"+rows)
		}
		f.job("source: {file: in.csv, types: {id: int, n: int, x: float, ok: bool, day: date, at: timestamp}}", "timezone: Asia/Tokyo",
			"targets:", "  db: {database: {url}, table: {t}, create: true, key: [id], mode: upsert, commit_chunks: {commit}}")
		f.loads(3, 0)
		f.loads(3, 0)
		f.readJob("table: {t}, types: {ok: bool, day: date}", "timezone: Asia/Tokyo")
		f.succeeds()
		f.equal(f.output(), strings.ReplaceAll(strings.TrimSpace(rows), "\n", " "))
	})
}

func TestLongAndWideLoadsKeepEveryValue(t *testing.T) {
	bothWays(t, all, func(f *fixture) {
		var names, columns []string
		for i := range 69 {
			names, columns = append(names, fmt.Sprint("c", i)), append(columns, fmt.Sprintf("c%d int", i))
		}
		f.create("id int PRIMARY KEY, v {text}, " + strings.Join(columns, ", "))
		input := numbered("id,v,"+strings.Join(names, ","), 1000, "%d,\"\\N\t\\\n'é\""+strings.Repeat(",%[1]d", 69))
		for _, mode := range []string{"insert", "upsert", "update"} {
			f.loadJob(input, "mode: "+mode)
			f.loads(1000, 0)
			f.holds("count(*), sum(c68), min(v), max(v)", "1000,500500,\\N\t\\\n'é,\\N\t\\\n'é")
		}
		f.loadJob(input, "mode: delete")
		f.loads(1000, 0)
		f.holds("count(*)", "0")
	})
}

func TestOneChunkOfAnySizeCommitsWithItsRejects(t *testing.T) {
	bothWays(t, all, func(f *fixture) {
		f.create("id int PRIMARY KEY", "7", "44000")
		f.loadJob(numbered("id", 45_000, "%d"), "", allRejects, "chunking: off")
		f.loads(44_998, 2)
		f.rejected("7 ", "44000 ")
		f.holds("count(*)", "45000")
	})
}

func TestARecordOfSeveralRowsIsRefusedWhole(t *testing.T) {
	bothWays(t, all, func(f *fixture) {
		f.create("id int, n int CHECK (n > 0)")
		f.loadJob(`{"id":1,"ns":[1,2]}`+"\n"+`{"id":2,"ns":[3,-1,4]}`+"\n"+`{"id":3,"ns":[5,1.5]}`+"\n"+`{"id":4,"ns":[6]}`,
			"each: ns, fields: {id: id, n: item}", allRejects)
		f.loads(2, 2)
		f.holds("n, id", "1,1 2,1 6,4")
	})
}

func TestAFieldThatAppearsLateIsNeverDropped(t *testing.T) {
	on(t, []engine{sqlite}, func(f *fixture) {
		f.create("id int, late text")
		f.loadJob(strings.Repeat(`{"id":1}`+strings.Repeat(" ", 1000)+"\n", 34_000)+`{"id":2,"late":"x"}`, "", allRejects)
		f.loads(34_000, 1)
		f.rejected(`34001 field "late"`)
	})
}

func TestParentsAndChildrenLoadInOneJob(t *testing.T) {
	bothWays(t, all, func(f *fixture) {
		f.create("id int PRIMARY KEY CHECK (id <> 150)")
		f.sql("CREATE TABLE {u} (parent int, FOREIGN KEY (parent) REFERENCES {t} (id))")
		f.write("in.csv", numbered("id", 300, "%d"))
		mode, runs := "replace", 2
		if f.chunks {
			mode, runs = "insert", 1
		}
		f.job("source: {file: in.csv}", allRejects, "chunking: {size: 20, threads: 3}", "targets:",
			"  db: {database: {url}, table: {t}, commit_chunks: {commit}, mode: "+mode+"}",
			"  children: {database: {url}, table: {u}, commit_chunks: {commit}, mode: "+mode+", fields: {parent: id}}")
		for range runs {
			f.loads(299, 1)
			f.equal(f.sql("SELECT count(*), (SELECT count(*) FROM {t}) FROM {u}"), "299,299")
		}
	})
}

func TestATableCanBeReadWhileBothSortsOfTargetWriteToItsDatabase(t *testing.T) {
	on(t, all, func(f *fixture) {
		f.create("id int PRIMARY KEY, v int", "1, 1", "2, 2", "3, 3")
		f.job("source: {database: {url}, table: {t}, page_size: 1}", singly, "targets:",
			"  copy: {database: {url}, table: {u}, create: true}",
			"  db: {database: {url}, table: {t}, mode: update, commit_chunks: true, fields: {id: id, v: v * 10}}")
		f.loads(3, 0)
		f.equal(f.sql("SELECT (SELECT sum(v) FROM {t}), sum(v) FROM {u}"), "60,6")
	})
}

func TestALoadThatIsAllRefusedStopsEarly(t *testing.T) {
	bothWays(t, all, func(f *fixture) {
		f.create("id int CHECK (id > 60)")
		input := numbered("id", 70, "%d")
		f.loadJob(input, "give_up_after: 50", allRejects, "chunking: {size: 18}")
		f.fails(1, "refused all of the first 50", "Record 1:", "constraint")
		f.holds("count(*)", "0")
		f.loadJob(input, "give_up_after: 0", allRejects, "chunking: {size: 18}")
		f.loads(10, 60, "resume")
		f.loadJob("id\n99\n"+input[3:], "give_up_after: 50", allRejects, "chunking: {size: 18}")
		f.loads(11, 60)
	})
}

func TestChunksThatAreAllRefusedSideBySideStopTheLoad(t *testing.T) {
	on(t, all, func(f *fixture) {
		f.chunks = true
		f.create("id int CHECK (id < 0)")
		f.loadJob(numbered("id", 60, "%d"), "give_up_after: 60", allRejects, "chunking: {size: 20, threads: 3}")
		f.fails(1, "refused all of the first 60")
	})
}

func TestMistakesAreFoundBeforeAnyWrite(t *testing.T) {
	on(t, all, func(f *fixture) {
		f.create("id int NOT NULL, amount int")
		for _, c := range [][]string{
			{"id,amuont\n1,2\n", "", `did you mean "amount"`},
			{"amount\n1\n", "", "needs a value for id"},
			{"id\n1\n", "mode: upsert", "no primary key"},
			{"id\n1\n", "mode: upsert, key: [id]", "unique index"},
			{"id\n1\n", "mode: delete, key: [di]", `no column "di"`},
			{"id\n1\n", `fields: {id: 'date("2026-01-01")'}`, "cannot hold"},
		} {
			f.loadJob(c[0], c[1])
			f.fails(2, c[2], "line 3")
		}
		f.job("source: {file: in.csv}", "targets: {db: {database: {url}, table: {u}}}")
		f.fails(2, "create: true")
		f.job("source: {file: in.csv}", "targets: {db: {database: {url}, table: {t}, mode: replace, commit_chunks: true}}")
		f.fails(2, "remove commit_chunks")
		f.holds("count(*)", "0")
	})
}

// A path that starts at the job file has no meaning on Lambda.
func TestCheckCreatesNothing(t *testing.T) {
	only(t, []string{local}, []engine{sqlite}, func(f *fixture) {
		f.url = "new/orders.db"
		f.loadJob("id\n1\n", "create: true")
		if printed, err := f.command("check").CombinedOutput(); err != nil {
			f.Fatalf("%v: %s", err, printed)
		}
		f.loadJob("id\n1\n", "")
		f.fails(2, "no SQLite file")
		f.loadJob("id\n1\n", "create: true")
		f.loads(1, 0)
		f.mentions(f.file("new/orders.db")[:15], "SQLite format 3")
	})
}

func TestAnEmptySourceLoadsNothing(t *testing.T) {
	bothWays(t, ours, func(f *fixture) {
		for _, input := range []string{"", "id\n"} {
			f.loadJob(input, "create: true, mode: upsert, key: [id]")
			f.loads(0, 0)
		}
		f.holds("count(*)", "0")
	})
}
