package secret

import (
	"context"
	"net/url"
	"regexp"
	"strings"
)

// credentialName matches the names of headers and query parameters that hold credentials.
var credentialName = regexp.MustCompile(`(?i)auth($|[-_]|oriz|entic)|cookie|key$|token|secret|passw|pwd|credential|session|^sig$|signature|^code$`)

// tokenLength is the length from which a value out of the environment is taken for a credential,
// whatever its name. Hiding shorter ones, such as a region, would garble messages.
const tokenLength = 12

// ExpandURL expands an address, and hides each part that may be a credential. Its errors never quote it.
func (v *Vault) ExpandURL(ctx context.Context, text string) (string, error) {
	expanded, err := v.Expand(ctx, text)
	expanded = strings.TrimSpace(expanded)
	address, unreadable := url.Parse(expanded)
	if err != nil || unreadable != nil {
		return expanded, err
	}
	if password, ok := address.User.Password(); ok && password != "" {
		v.Hide(password)
	} else {
		v.Hide(address.User.Username()) // A user name on its own is a token.
	}
	for raw := range strings.SplitSeq(address.EscapedPath(), "/") {
		if segment, _ := url.PathUnescape(raw); !strings.Contains(text, raw) && v.hideIfSecret("", segment, text) {
			v.Hide(raw)
		}
	}
	for pair := range strings.SplitSeq(address.RawQuery, "&") {
		name, raw, _ := strings.Cut(pair, "=")
		value, _ := url.QueryUnescape(raw)
		v.hideIfSecret(name, raw, text)
		v.hideIfSecret(name, value, text)
	}
	return expanded, nil
}

// ExpandHeader expands the value of a header, and hides it if it may be a credential.
func (v *Vault) ExpandHeader(ctx context.Context, name, text string) (string, error) {
	value, err := v.Expand(ctx, text)
	value = strings.TrimSpace(value)
	if v.hideIfSecret(name, value, text) {
		for _, part := range strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(` =;,"`, r) }) {
			if len(part) >= tokenLength || strings.HasSuffix(value, part) && len(part) >= 4 {
				v.Hide(part) // as after "Bearer "
			}
		}
	}
	return value, err
}

// ExpandText expands a request's text, such as a SOAP header, and hides every long value from the environment.
func (v *Vault) ExpandText(ctx context.Context, text string, escape func(string) string) (string, error) {
	return v.expand(ctx, text, func(name, value string) string {
		v.hideIfSecret(name, value, "")
		return escape(value)
	})
}

func (v *Vault) hideIfSecret(name, value, written string) bool {
	secret := credentialName.MatchString(name) && len(value) >= 4 || len(value) >= tokenLength && !strings.Contains(written, value)
	if secret {
		v.Hide(value)
	}
	return secret
}
