package secret

import (
	"encoding/json"
	"html"
	"net/url"
	"strings"
	"testing"
)

func TestASecretIsHiddenInEverySpelling(t *testing.T) {
	const secret = `head /+&<"'=tail`
	var v Vault
	v.Hide(secret + "\n")
	quoted, _ := json.Marshal(secret)
	for _, echo := range []string{secret, url.QueryEscape(secret), url.PathEscape(secret), html.EscapeString(secret), string(quoted),
		`head \/+&<\"'=tail`, "head /+&amp;&lt;&quot;&apos;=tail", "head%20%2F%2B%26%3C%22%27%3Dtail"} {
		if got := strings.Trim(v.Redact(echo), `"`); got != "[secret]" {
			t.Errorf("%s became %s", echo, got)
		}
	}
}

func TestOnlyThePartsOfAnAddressThatMayBeCredentialsAreHidden(t *testing.T) {
	t.Setenv("REGION", "eu")
	t.Setenv("HOOK", "T0000B0000XXXXXXXX")
	for written, want := range map[string]string{
		"https://ann:pw1@host/${REGION}/customer-orders?author=anne&api_key=abcd": "https://ann:[secret]@host/eu/customer-orders?author=anne&api_key=[secret]",
		"https://tok3n@host/hooks/${HOOK}?x=${HOOK}&limit=1000":                   "https://[secret]@host/hooks/[secret]?x=[secret]&limit=1000",
	} {
		var v Vault
		if address, err := v.ExpandURL(t.Context(), written); err != nil || v.Redact(address) != want {
			t.Errorf("got %s and %v, want %s", v.Redact(address), err, want)
		}
	}
}
