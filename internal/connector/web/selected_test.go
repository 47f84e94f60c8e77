package web

import (
	"fmt"
	"testing"
)

func TestSelectedNamesOnlyWhatIsSurelyAColumn(t *testing.T) {
	for query, want := range map[string]string{
		"SELECT Id,Account.Name\nFROM Contact WHERE Name = 'a, b from c'":    "[Id Account.Name] true",
		`select distinct TO_CHAR(d, 'DD, MM') day, t.x AS "y" from t`:        "[day y] true",
		"SELECT Id, (SELECT Name, Phone FROM Contacts), COUNT(Id) FROM A":    "[Id] false",
		"SELECT t.*, a + b, a || b, CASE WHEN a THEN 1 END, a * b c FROM t ": "[c] false",
		"WITH x AS (SELECT a FROM t) SELECT a FROM x":                        "[] false",
	} {
		if names, all := Selected(query); fmt.Sprint(names, all) != want {
			t.Errorf("%s: got %v %t, want %s", query, names, all, want)
		}
	}
}
