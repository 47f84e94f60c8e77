// Package secret expands ${NAME} and ${secret:ID} at the moment of use, and keeps what it found out of messages.
package secret

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"tranche/internal/job"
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
	var failed error
	expanded := Reference.ReplaceAllStringFunc(text, func(reference string) string {
		value, err := v.lookUp(ctx, Reference.FindStringSubmatch(reference))
		failed = cmp.Or(failed, err)
		return value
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
func (v *Vault) Hide(secret string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, form := range []string{secret, url.QueryEscape(secret), url.PathEscape(secret)} {
		if form != "" && !slices.Contains(v.hidden, form) {
			v.hidden = append(v.hidden, form)
		}
	}
	slices.SortFunc(v.hidden, func(a, b string) int { return len(b) - len(a) })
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
