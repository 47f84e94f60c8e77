package app_test

import (
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"tranche/internal/connector/database/dbtest"
	"tranche/internal/run"
	"tranche/internal/testkit"
)

// unpack makes the folder of a stored job. In its archive, binary files are in hex and the database is a dump.
// The run is dated yesterday, since the ledger lets none be resumed that is over 30 days old.
func unpack(t *testing.T, format int, source string) string {
	archive, err := txtar.ParseFile(fmt.Sprintf("testdata/format%d-%s.txtar", format, source))
	if err != nil {
		t.Fatalf("each state format needs its stored runs: %v", err)
	}
	dir, yesterday := t.TempDir(), time.Now().UTC().AddDate(0, 0, -1).Truncate(24*time.Hour)
	fill := strings.NewReplacer("{dir}", filepath.ToSlash(dir), "{day}", yesterday.Format(time.DateOnly), "{unix}", fmt.Sprint(yesterday.Unix()))
	files := map[string]string{}
	for _, file := range archive.Files {
		name, binary := strings.CutSuffix(file.Name, ".hex")
		if files[name] = fill.Replace(string(file.Data)); binary {
			data, err := hex.DecodeString(strings.TrimSpace(files[name]))
			if files[name] = string(data); err != nil {
				t.Fatal(err)
			}
		}
	}
	if err := os.CopyFS(dir, os.DirFS(testkit.WriteFiles(t, files))); err != nil {
		t.Fatal(err)
	}
	if _, ok := files["in.csv"]; ok {
		pinned := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
		if err := os.Chtimes(filepath.Join(dir, "in.csv"), pinned, pinned); err != nil {
			t.Fatal(err)
		}
	}
	inShop(t, dir, strings.Split(strings.TrimSuffix(files["shop.sql"], ";\n"), ";\n")...)
	return dir
}

// inShop runs statements in a stored job's database, and returns the rows of the last.
func inShop(t *testing.T, dir string, statements ...string) string {
	t.Helper()
	rows, err := dbtest.Query("sqlite:"+filepath.Join(dir, "shop.db"), statements...)
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprint(rows)
}

// The stored runs load the ids 1 to 12. The mapping rejects 4, and the table live refuses 8.
func TestAStoredRunOfEachFormatIsOpenedAndResumed(t *testing.T) {
	t.Parallel()
	const last = "3,3.50\n5,5.50\n6,6.50\n7,7.50\n8,8.50\n9,9.50\n10,10.50\n11,11.50\n12,12.50\n"
	for format := 1; format <= run.Format; format++ {
		for source, want := range map[string]struct {
			read            int64
			revenue, output string
		}{
			"file":  {12, "79.50", "id,price\n1,1.50\n2,2.50\n" + last},
			"table": {10, "75.50", "id,price\n" + last},
		} {
			t.Run(fmt.Sprint(format, "/", source), func(t *testing.T) {
				dir := unpack(t, format, source)
				equal := func(what string, got, want any) {
					t.Helper()
					if fmt.Sprint(got) != fmt.Sprint(want) {
						t.Errorf("%s: got %v, want %v", what, got, want)
					}
				}
				stored := reportOf(t, tranche(t, dir, "status", "job.yaml"))
				equal("the stored run's rejects", stored.Rejects, 1)
				equal("its pending records", stored.Targets["live"].Pending, 6)

				got := reportOf(t, tranche(t, dir, "resume", "job.yaml"))
				equal("the resumed run", []any{got.Run, got.State, got.Error, got.Read, got.Totals["revenue"]}, []any{stored.Run, run.Succeeded, "", want.read, want.revenue})
				equal("the records that live took", got.Targets["live"].Written, want.read-2)
				equal("out.csv", testkit.ReadFile(t, dir, "out.csv"), want.output)
				const ids = "[[1] [2] [3] [5] [6] [7] [8] [9] [10] [11] [12]]"
				for table, want := range map[string]string{"staged": ids, "audit": ids, "live": strings.Replace(ids, "[8] ", "", 1)} {
					equal(table, inShop(t, dir, "SELECT id FROM "+table+" ORDER BY id"), want)
				}
				rejects := tranche(t, dir, "rejects", "job.yaml")
				if err := rejects.Run(); err != nil {
					t.Fatal(err)
				}
				lines := strings.Split(strings.TrimSpace(fmt.Sprint(rejects.Stdout)), "\n")
				if len(lines) != 2 || !strings.Contains(lines[0], `"price":"free"`) || !strings.Contains(lines[1], "CHECK constraint failed") {
					t.Errorf("the rejects are %q", lines)
				}
				if source == "table" {
					inShop(t, dir, "INSERT INTO orders VALUES (13, '1')")
					equal("the records after the resumed run's mark", reportOf(t, tranche(t, dir, "run", "job.yaml")).Read, 1)
				}
			})
		}
	}
}

func TestAStoredMarkOfEachFormatStartsTheNextRun(t *testing.T) {
	t.Parallel()
	for format := 1; format <= run.Format; format++ {
		got := reportOf(t, tranche(t, unpack(t, format, "table"), "run", "job.yaml", "--fresh"))
		if got.State != run.Succeeded || got.Read != 10 {
			t.Errorf("format %d: the ten rows after the mark should be read: %+v", format, got)
		}
	}
}

func TestStateOfANewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	dir := unpack(t, run.Format, "file")
	records, _ := filepath.Glob(filepath.Join(dir, ".tranche/job/runs/*", run.RecordName))
	newer := fmt.Sprintf(`{"format":%d,"value":{"id":["of another shape"]}}`, run.Format+1)
	if err := os.WriteFile(records[0], []byte(newer), 0o644); err != nil {
		t.Fatal(err)
	}
	want := fmt.Sprintf("has state format %d, and this Tranche reads up to %d: upgrade Tranche", run.Format+1, run.Format)
	for _, command := range []string{"status", "resume", "run"} {
		if got := reportOf(t, tranche(t, dir, command, "job.yaml")); got.State != run.Failed || !strings.Contains(got.Error, want) {
			t.Errorf("%s: %+v", command, got)
		}
	}
	if testkit.ReadFile(t, records[0]) != newer || inShop(t, dir, "SELECT count(*) FROM live") != "[[6]]" {
		t.Error("the state or the table has changed")
	}
}
