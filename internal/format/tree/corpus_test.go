package tree_test

import (
	stdcsv "encoding/csv"
	stdjson "encoding/json"
	stdxml "encoding/xml"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"tranche/internal/job"
	"tranche/internal/testkit"
)

func TestCurrencyCodesLoadWholeIntoAFlatFile(t *testing.T) {
	for file, want := range map[string]struct {
		records int
		header  string
	}{
		"table_a1.xml": {280, "[CtryNm CcyNm CcyNm/@IsFund Ccy CcyNbr CcyMnrUnts]"},
		"table_a2.xml": {165, "[CtryNm CcyNm CcyNm/@IsFund Ccy CcyNbr WthdrwlDt]"},
	} {
		text := testkit.ReadFile(t, testkit.Corpus(t, "currency-codes"), file)
		var document struct {
			Table struct {
				Entries []struct {
					CtryNm, Ccy, CcyNbr, CcyMnrUnts, WthdrwlDt string
					CcyNm                                      struct {
						Text   string `xml:",chardata"`
						IsFund string `xml:",attr"`
					}
				} `xml:",any"`
			} `xml:",any"`
		}
		if err := stdxml.Unmarshal([]byte(text), &document); err != nil {
			t.Fatal(err)
		}
		flat, err := source{as: asXML, text: text}.encode(newCSVEncoder, job.FileFormat{})
		rows, _ := stdcsv.NewReader(strings.NewReader(flat)).ReadAll()
		if err != nil || len(rows) != want.records+1 || fmt.Sprint(rows[0]) != want.header {
			t.Fatalf("%s: %v, %d rows: %.100s", file, err, len(rows), flat)
		}
		for i, e := range document.Table.Entries {
			if want := []string{e.CtryNm, e.CcyNm.Text, e.CcyNm.IsFund, e.Ccy, e.CcyNbr, e.CcyMnrUnts + e.WthdrwlDt}; fmt.Sprintf("%q", rows[i+1]) != fmt.Sprintf("%q", want) {
				t.Errorf("%s: got %q, want %q", file, rows[i+1], want)
			}
		}
	}
}

func TestEveryValidJSONDocumentLoads(t *testing.T) {
	files, _ := filepath.Glob(filepath.Join(testkit.Corpus(t, "json-test-suite"), "y_*.json"))
	if len(files) != 95 {
		t.Fatalf("found %d files", len(files))
	}
	for _, file := range files {
		text := testkit.ReadFile(t, file)
		var value any
		if err := stdjson.Unmarshal([]byte(text), &value); err != nil {
			t.Fatal(err)
		}
		want := 1
		if items, isArray := value.([]any); isArray || value == nil {
			want = len(items)
		}
		if got, err := (source{as: asJSON, text: text, node: "/"}).whole(); err != nil || len(got) != want {
			t.Errorf("%s: got %v, %v; want %d records", filepath.Base(file), got, err, want)
		}
		if _, err := (source{as: asJSON, text: text}).whole(); err != nil {
			t.Errorf("%s, without a node: %v", filepath.Base(file), err)
		}
	}
}
