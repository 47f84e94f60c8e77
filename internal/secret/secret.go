// Package secret expands ${NAME} and ${secret:ID} at the moment of use, and keeps what it found out of messages.
package secret

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"tranche/internal/job"
	"tranche/internal/record"
)

// Reference matches ${NAME} and ${secret:ID}. Its groups are "secret:" or nothing, and the name.
var Reference = regexp.MustCompile(`\$\{(secret:)?([^{}]+)\}`)

// Vault expands references and remembers the secrets it has seen. It is safe for concurrent use.
type Vault struct {
	// Fetch reads ${secret:ID}.
	Fetch func(ctx context.Context, id string) (string, error)

	mu     sync.Mutex
	hidden []string // longest first, so that none is left half shown
}

// Expand expands a setting that may be shown, such as a path. Only its ${secret:...} parts are hidden.
func (v *Vault) Expand(ctx context.Context, text string) (string, error) {
	return v.expand(ctx, text, func(_, value string) string { return value })
}

func (v *Vault) expand(ctx context.Context, text string, insert func(name, value string) string) (string, error) {
	var failed error
	expanded := Reference.ReplaceAllStringFunc(text, func(reference string) string {
		match := Reference.FindStringSubmatch(reference)
		value, err := v.lookUp(ctx, match)
		failed = cmp.Or(failed, err)
		return insert(match[2], value)
	})
	return expanded, failed
}

func (v *Vault) lookUp(ctx context.Context, match []string) (string, error) {
	name := match[2]
	if match[1] == "" {
		value, ok := os.LookupEnv(name)
		if !ok {
			return "", job.Errorf(0, "the job uses ${%s}, which is not set: export %s first", name, name)
		}
		return value, nil
	}
	value, err := v.Fetch(ctx, name)
	if err != nil {
		return "", fmt.Errorf("read secret %s: %w", name, err)
	}
	v.Hide(value)
	return value, nil
}

// Reveal expands a credential, and hides all of it.
func (v *Vault) Reveal(ctx context.Context, text string) (string, error) {
	value, err := v.Expand(ctx, text)
	v.Hide(value)
	return value, err
}

// Hide adds a secret, such as a token or the password in a URL, to those that Redact removes.
// It is also hidden as a service would echo it in a URL, in JSON or in XML.
func (v *Vault) Hide(secret string) {
	if secret = strings.TrimSpace(secret); len(secret) < 2 { // such as the X that goes with an API key as a user name
		return
	}
	plain := string(record.AppendJSONString(nil, secret))
	safe, _ := json.Marshal(secret)
	forms := []string{secret, url.QueryEscape(secret), strings.ReplaceAll(url.QueryEscape(secret), "+", "%20"), url.PathEscape(secret), html.EscapeString(secret), xmlEscaper.Replace(secret)}
	for _, quoted := range []string{plain, strings.ReplaceAll(plain, "/", `\/`), string(safe)} {
		forms = append(forms, quoted[1:len(quoted)-1])
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, form := range forms {
		if form != "" && !slices.Contains(v.hidden, form) {
			v.hidden = append(v.hidden, form)
		}
	}
	slices.SortFunc(v.hidden, func(a, b string) int { return len(b) - len(a) })
}

var xmlEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;", "'", "&apos;")

// Holds reports whether text has a secret in it that is too long to be there by chance.
func (v *Vault) Holds(text string) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.ContainsFunc(v.hidden, func(secret string) bool { return len(secret) >= 8 && strings.Contains(text, secret) })
}

// Redact replaces every hidden secret in text.
func (v *Vault) Redact(text string) string {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, secret := range v.hidden {
		text = strings.ReplaceAll(text, secret, "[secret]")
	}
	return text
}
