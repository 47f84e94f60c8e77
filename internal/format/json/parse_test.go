package json_test

import (
	"bytes"
	stdjson "encoding/json"
	"math/big"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"tranche/internal/format/json"
	"tranche/internal/job"
	"tranche/internal/record"
	"tranche/internal/testkit"
)

// agree parses text, and compares what it writes of that with the standard library's reading.
func agree(t *testing.T, text []byte) error {
	t.Helper()
	value, err := json.Parse(text[:len(text):len(text)], new(record.Arena), job.Limits{})
	if err != nil {
		return err
	}
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	written := value.AppendJSON(nil)
	if !stdjson.Valid(text) || !utf8.Valid(text) || !stdjson.Valid(written) {
		t.Fatalf("%q passed, as %q", text, written)
	}
	sameNumber := cmp.Comparer(func(a, b stdjson.Number) bool {
		x, _ := new(big.Rat).SetString(string(a))
		y, _ := new(big.Rat).SetString(string(b))
		return x.Cmp(y) == 0
	})
	if diff := cmp.Diff(standard(t, text), standard(t, written), sameNumber); diff != "" {
		t.Fatalf("%q: %s", text, diff)
	}
	return nil
}

func standard(t *testing.T, text []byte) (value any) {
	decoder := stdjson.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestParseReadsTheJSONTestSuiteAsTheStandardLibraryDoes(t *testing.T) {
	files, _ := filepath.Glob(filepath.Join(testkit.Corpus(t, "json-test-suite"), "y_*.json"))
	if len(files) != 95 {
		t.Fatalf("found %d files", len(files))
	}
	for _, file := range files {
		if err := agree(t, []byte(testkit.ReadFile(t, file))); err != nil {
			t.Errorf("%s: %v", filepath.Base(file), err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"a":[1,-0.50,1e3,123456789012345678901,true,false,null],"b":{"c":"x\n\u00e9\ud83d\ude00 é and more"},"a":{}}`))
	f.Add([]byte(`{"a":1,"b":2,"c":3,"d":4,"e":5,"f":6,"g":7,"h":8,"i":9,"j":0,"k":1,"l":2,"m":3,"n":4,"o":5,"p":6,"q":7,"a":8}`))
	f.Add([]byte(` [ -9223372036854775808 , 9223372036854775808, 999999999999999999.9 ] `))
	f.Add([]byte(`"\ud800"`))
	f.Fuzz(func(t *testing.T, text []byte) {
		err := agree(t, text)
		if err == nil || !stdjson.Valid(text) || !utf8.Valid(text) {
			return
		}
		for _, onPurpose := range []string{"half of a character", "out of range", "limits.nesting"} {
			if strings.Contains(err.Error(), onPurpose) {
				return
			}
		}
		t.Fatalf("%q: %v", text, err)
	})
}
