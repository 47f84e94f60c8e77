package starter

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"tranche/internal/cloud"
	"tranche/internal/connector/database/dialect"
	"tranche/internal/connector/file"
	"tranche/internal/job"
	"tranche/internal/secret"
)

// endpoint is a source or a target as a job file gives it.
type endpoint struct {
	kind    string
	address string
	// variable, if set, stands in the text for an address that holds a secret.
	variable string
	settings job.Named[string] // as YAML
	hints    []string          // settings for a comment
	warnings []string
}

func (e *endpoint) set(name, yaml string) {
	e.settings = append(e.settings, job.Entry[string]{Name: name, Value: yaml})
}

func (e endpoint) revealed() endpoint {
	e.variable = ""
	return e
}

// endpointAt tells a kind from an address. A path is made absolute, so that the job can be saved anywhere.
func endpointAt(ctx context.Context, address, role string) (e endpoint, err error) {
	e = endpoint{kind: "file", address: address}
	vault := &secret.Vault{Fetch: cloud.Secret}
	expanded, err := vault.ExpandURL(ctx, address)
	if err != nil {
		return e, err
	}
	scheme, _, isURL := strings.Cut(strings.ToLower(expanded), "://")
	database, notDatabase := dialect.ParseAddress(expanded, "")
	// References show nothing, so only what is typed around them can give a secret away.
	typed := secret.Reference.ReplaceAllString(address, "")
	hasSecret := regexp.MustCompile(`(?i)://[^/]*:[^/]+@|(pass\w*|pwd)=[^&;]`).MatchString(typed)
	switch {
	case notDatabase == nil && database.File() != "":
		if e.kind = "database"; expanded == address {
			e.address = strings.TrimSuffix("sqlite:"+database.File()+"?"+database.URL.RawQuery, "?")
		}
	case notDatabase == nil:
		e.kind = "database"
	case isURL && dialect.ForScheme(scheme) != nil:
		return e, job.Errorf(0, "the %s is not of the form kind://user:password@host:port/name: in a password, write # / ? and %% as %%23 %%2F %%3F and %%25", role)
	case isURL && (scheme == "http" || scheme == "https"):
		e.kind, hasSecret = "rest", hasSecret || vault.Redact(typed) != typed
	case isURL && scheme != "s3" || hasSecret:
		return e, job.Errorf(0, "init takes a file, an s3:// URL, a database or an https:// URL as the %s: start with one of those, and change the job by hand", role)
	case !isURL && expanded != "-" && !filepath.IsAbs(expanded):
		e.address, err = filepath.Abs(address)
	}
	if hasSecret {
		e.variable = strings.ToUpper(role) + "_URL"
		e.warnings = append(e.warnings, fmt.Sprintf("The %s's URL holds a secret, so the job reads it from the environment: export %s first.", role, e.variable))
	}
	return e, err
}

// sourceAt also returns a name for the job.
func sourceAt(ctx context.Context, request Request) (e endpoint, name string, err error) {
	if e, err = endpointAt(ctx, request.Source, "source"); err != nil {
		return e, "", err
	}
	switch _, hasQuery := request.With["query"]; {
	case e.kind == "database" && request.Table != "":
		name = request.Table[strings.LastIndex(request.Table, ".")+1:]
		e.set("table", scalar(request.Table))
	case e.kind == "database" && !hasQuery:
		return e, "", job.Errorf(0, "say which table to read, with --table NAME")
	case e.kind == "file":
		name, _, _ = strings.Cut(filepath.Base(request.Source), ".")
	}
	for _, setting := range slices.Sorted(maps.Keys(request.With)) {
		value := request.With[setting]
		if !strings.HasPrefix(value, "[") && !strings.HasPrefix(value, "{") {
			value = scalar(value)
		}
		e.set(scalar(setting), value)
	}
	return e, jobName(name), nil
}

// jobName makes a name that a job may have.
func jobName(from string) string {
	name := []rune(strings.Trim(regexp.MustCompile(`[^\pL\pN_]+`).ReplaceAllString(from, "-"), "-"))
	short := strings.TrimRight(string(name[:min(len(name), 24)]), "-")
	if !job.IsName(short) {
		return "load"
	}
	return short
}

func defaultTarget(name, source string) endpoint {
	folder := "out/"
	if slices.Contains(strings.Split(filepath.ToSlash(source), "/"), "out") {
		folder = "loaded/" // The source may be the output of another such job.
	}
	return endpoint{kind: "file", address: folder + name + ".jsonl"}
}

func targetAt(ctx context.Context, request Request, name string, source endpoint) (endpoint, error) {
	if request.Target == "" {
		return defaultTarget(name, source.address), nil
	}
	e, err := endpointAt(ctx, request.Target, "target")
	switch e.kind {
	case "file":
		if _, unknown := file.FormatOf(e.address, ""); unknown != nil && !secret.Reference.MatchString(e.address) {
			return e, cmp.Or(err, job.Errorf(0, "end the target's name with its format: .csv, .tsv, .jsonl, .json, .xml, .parquet or .xlsx"))
		}
	case "database":
		table := strings.ReplaceAll(strings.ToLower(name), "-", "_")
		if source.kind != "database" {
			table = cmp.Or(request.Table, table)
		} else if source.address == e.address {
			table += "_copy"
		}
		e.set("table", scalar(table))
		e.set("create", "true  # if the table is missing")
		e.hints = []string{"mode: upsert  # the default, insert, adds the rows again with each run", "key: [id]"}
	case "rest":
		e.set("batch", "100  # records in one call, as a JSON array")
		e.hints = []string{`auth: {bearer: "${API_TOKEN}"}`, "idempotent: true  # if the service applies a repeated call once"}
	}
	return e, err
}
