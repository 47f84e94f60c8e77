package starter_test

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tranche/internal/app"
	"tranche/internal/job"
	"tranche/internal/run"
	"tranche/internal/starter"
	"tranche/internal/testkit"
)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func write(t *testing.T, f failer, request starter.Request) starter.Job {
	f.Helper()
	if request.Scan == 0 {
		request.Scan = 1 << 20
	}
	made, err := starter.Write(t.Context(), request)
	if err != nil {
		f.Fatalf("init: %v", err)
	}
	return made
}

// load runs a job's text in a folder of its own, and returns its output.
func load(t *testing.T, f failer, text string) string {
	f.Helper()
	dir := t.TempDir()
	j, err := job.Parse([]byte(text), filepath.Join(dir, "job.yaml"))
	if err != nil {
		f.Fatalf("%v in\n%s", err, text)
	}
	local := app.NewLocal(j)
	defer local.Close()
	r, err := local.NewRun(j, app.Request{})
	if err == nil {
		err = local.Run(t.Context(), t.Context(), r)
	}
	if err == nil {
		r, err = run.LoadRecord(t.Context(), local.Store, r.ID)
	}
	if err != nil || r.State != run.Succeeded {
		f.Fatalf("%v %s in\n%s", err, r.Error, text)
	}
	return testkit.ReadFile(t, dir, j.Targets[0].Value.File.Path)
}

func sourceOf(t *testing.T, name, content string) string {
	return filepath.Join(testkit.WriteFiles(t, map[string]string{name: content}), name)
}

func TestDeclaresOnlyTypesThatEveryValueFits(t *testing.T) {
	many := strings.Repeat("7\n", 3000)
	for _, c := range []struct{ name, file, content, setting, last string }{
		{"ints", "a.csv", "v\n-1\n\n20\n", "v: int", `20`},
		{"a late fraction", "a.csv", "v\n" + many + "3.50\n", "v: decimal", `3.50`},
		{"a late odd value", "a.csv", "v\n" + many + "4-B\n", `# v: int  # but line 3002 of a.csv has "4-B"`, `"4-B"`},
		{"a late leading zero", "a.csv", "v\n" + many + "0420\n", `# v: text`, `"0420"`},
		{"NA", "a.csv", "v\n1.5\n2\nNA\n", `# v: decimal  # but line 4 of a.csv has "NA"`, `"NA"`},
		{"phone numbers", "a.csv", "v\n+4930123\n", "", `"+4930123"`},
		{"codes like exponents", "a.csv", "v\n12E3\n", "", `"12E3"`},
		{"long ids", "a.csv", "v\n12345678901234567890\n", "", `"12345678901234567890"`},
		{"a code by its name", "a.csv", "Zip Code\n10115\n", "", `"10115"`},
		{"addresses beside prices", "a.csv", "ip,v\n192.168.100.200,1.250\n", "v: decimal", `1.250`},
		{"a space after each comma", "a.csv", "a, v\nx, \"y, z\"\n", `delimiter: ", "`, `"y, z"`},
		{"bools", "a.csv", "v\ntrue\nFALSE\n", "v: bool", `false`},
		{"a decimal comma", "a.csv", "a;v\nx;1,5\ny;1.234\n", `decimal: ","`, `1234`},
		{"an unknown decimal mark", "a.csv", "a;v\nx;1.234\n", "may have a decimal point or a decimal comma", `"1.234"`},
		{"dates", "a.csv", "v\n01/02/2026\n13/02/2026\n", "v: date %d/%m/%Y", `"2026-02-13"`},
		{"day or month first", "a.csv", "v\n01/02/2026\n", "# v: date  # ", `"01/02/2026"`},
		{"a day that does not exist", "a.csv", "v\n2026-02-28\n2026-02-30\n", "# v: date  # ", `"2026-02-30"`},
		{"timestamps", "a.csv", "v\n2026-03-08T23:30:00+09:00\n", "v: timestamp", `"2026-03-08T14:30:00Z"`},
		{"digits that JSON holds as text", "a.jsonl", `{"v":"12"}`, "", `"12"`},
		{"XML", "a.xml", "<a><r><v>1</v></r><r><v>2</v></r></a>", "v: int", `2`},
	} {
		t.Run(c.name, func(t *testing.T) {
			text := write(t, t, starter.Request{Source: sourceOf(t, c.file, c.content)}).Text
			if !strings.Contains(text, " "+c.setting) || c.setting == "" && strings.Contains(text, "types:") {
				t.Errorf("want %q in\n%s", c.setting, text)
			}
			if got := load(t, t, text); !strings.HasSuffix(got, ":"+c.last+"}\n") {
				t.Errorf("the output ends with %s, want %s", got[max(0, len(got)-60):], c.last)
			}
		})
	}
}

func TestFilesOfAGlobKeepTheirOwnSpelling(t *testing.T) {
	dir := testkit.WriteFiles(t, map[string]string{"a.csv": "k;v\na;1,5\n", "b.csv": "k,v\nb,2.5\n"})
	got := load(t, t, write(t, t, starter.Request{Source: filepath.Join(dir, "*.csv")}).Text)
	if want := `{"k":"a","v":1.5}` + "\n" + `{"k":"b","v":2.5}` + "\n"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestOnlySuggestsTypesForASourceThatWasNotReadToItsEnd(t *testing.T) {
	text := write(t, t, starter.Request{Source: sourceOf(t, "a.csv", "v\n1\n2\n3\nx\n"), Scan: 2}).Text
	if !strings.Contains(text, "# v: int  # only the first 2 records were read") {
		t.Error(text)
	}
}

func TestWarnsOfRecordsThatCannotBeRead(t *testing.T) {
	made := write(t, t, starter.Request{Source: sourceOf(t, "a.csv", "a,b\n1,2\n3\n4,5\n")})
	if len(made.Warnings) != 1 || !strings.Contains(made.Warnings[0], "line 3 of a.csv") {
		t.Error(made.Warnings)
	}
}

func TestPrintsNoSecret(t *testing.T) {
	t.Setenv("SHOP_HOST", "db.invalid")
	source := sourceOf(t, "a.csv", "v\n1\n")
	for _, target := range []string{
		"postgres://me:hunter2@db.invalid/shop", "mysql://me:hunter2%21@db.invalid/shop", "sqlserver://db.invalid?user+id=me&password=hunter2",
		"postgres://me:hunter2@${SHOP_HOST}/shop", "sqlserver://${SHOP_HOST}?pwd=hunter2", "https://me:hunter2@api.invalid/a", "https://api.invalid/a?api_key=hunter2",
		"postgres://me:hunter2#@db.invalid/shop", "ftp://me:hunter2@files.invalid/a.csv", "jdbc:sqlserver://db.invalid;password=hunter2",
	} {
		made, err := starter.Write(t.Context(), starter.Request{Source: source, Target: target})
		if said := fmt.Sprint(made, err); strings.Contains(said, "hunter2") || err == nil && !strings.Contains(made.Text, "${TARGET_URL}") {
			t.Errorf("for %s: %s", target, said)
		}
	}
	made, err := starter.Write(t.Context(), starter.Request{Source: "sqlite:a.db", Table: "t", With: map[string]string{"password": "hunter2"}})
	if err == nil || strings.Contains(fmt.Sprint(made, err), "hunter2") {
		t.Error(made, err)
	}
}

func TestKeepsAReferenceToTheEnvironment(t *testing.T) {
	t.Setenv("SHOP_URL", "postgres://me:hunter2@db.invalid/shop")
	made := write(t, t, starter.Request{Source: sourceOf(t, "a.csv", "v\n1\n"), Target: "${SHOP_URL}"})
	if !strings.Contains(made.Text, `database: "${SHOP_URL}"`) || len(made.Warnings) > 0 {
		t.Error(made)
	}
}

// Whatever the columns are called, the job runs, and so does its example of a mapping.
func TestAnyHeaderGivesAJobThatRuns(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", "B", "ü", "日", " ", ":", ": ", "#", " #", "'", `"`, `\`, "-", "?", "*", "&", "!", "%", "@", "`", "{", "}", "[", "]",
		",", "|", ">", "<<", "~", "null", "true", "in", "record", "source", "len", "${X}", "\n", "\t", "\u00a0", "\u2028", "\x7f", "1", "."})
	rapid.Check(t, func(r *rapid.T) {
		header := rapid.SliceOfN(rapid.Custom(func(r *rapid.T) string {
			return strings.Join(rapid.SliceOfN(pieces, 1, 3).Draw(r, "pieces"), "")
		}), 1, 4).Draw(r, "header")
		var content strings.Builder
		_ = csv.NewWriter(&content).WriteAll([][]string{append(header, "last"), slices.Repeat([]string{"7"}, len(header)+1)})
		source := filepath.Join(t.TempDir(), "a.csv")
		if err := os.WriteFile(source, []byte(content.String()), 0o666); err != nil {
			r.Fatal(err)
		}
		text := write(t, r, starter.Request{Source: source, With: map[string]string{"delimiter": ",", "header_line": "1"}}).Text
		plain := load(t, r, text)
		var fields map[string]int
		if err := json.Unmarshal([]byte(plain), &fields); err != nil || len(fields) != len(header)+1 {
			r.Fatalf("%v: %s from\n%s", err, plain, text)
		}
		text = regexp.MustCompile(`(?m)^# (transform:|  )`).ReplaceAllString(text, "$1")
		if mapped := load(t, r, text); mapped != plain {
			r.Fatalf("got %s, want %s from\n%s", mapped, plain, text)
		}
	})
}
