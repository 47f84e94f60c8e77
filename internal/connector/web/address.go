package web

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"tranche/internal/job"
)

func parseAddress(text string) (*url.URL, error) {
	address, err := url.Parse(strings.TrimSpace(text))
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, job.Errorf(0, "the address must be a URL that starts with https:// or http://, with no {column} in its host and special characters percent-encoded")
	}
	address.RawQuery = strings.ReplaceAll(address.RawQuery, " ", "%20")
	return address, nil
}

// SameOrigin reports whether credentials for one address may go to the other.
func SameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(hostPort(a), hostPort(b))
}

func hostPort(u *url.URL) string {
	port := "443"
	if u.Scheme == "http" {
		port = "80"
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
}

// OtherHost is the error for a link that credentials must not follow.
func OtherHost(from, to *url.URL) error {
	return fmt.Errorf("%s://%s links to %s://%s, and credentials go to no other host: use that address in the job, if you trust it", from.Scheme, from.Host, to.Scheme, to.Host)
}

// WithoutParam removes a parameter from a query, and leaves the others as they are spelled.
func WithoutParam(query, name string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool {
		key, _, _ := strings.Cut(pair, "=")
		key, _ = url.QueryUnescape(key)
		return pair == "" || key == name
	}), "&")
}

// WithParam sets a parameter in a query, and leaves the others as they are spelled.
func WithParam(query, name, value string) string {
	return strings.TrimPrefix(WithoutParam(query, name)+"&"+Escape(name)+"="+Escape(value), "&")
}

// Escape makes text safe in any part of a URL.
func Escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
