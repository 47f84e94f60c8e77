package file

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"tranche/internal/connector"
	"tranche/internal/job"
	"tranche/internal/run"
)

func isS3(address string) bool { return strings.HasPrefix(address, "s3://") }

// resolve makes a path start at the job's folder.
func resolve(env connector.Env, address string) string {
	switch {
	case isS3(address):
		return address
	case filepath.IsAbs(address):
		return filepath.Clean(address)
	}
	return filepath.Join(env.Dir, address)
}

func locate(ctx context.Context, env connector.Env, address string) (run.Store, string, error) {
	return env.Locate(ctx, resolve(env, address))
}

// expand fills in the ${NAME}s of a path.
func expand(ctx context.Context, env connector.Env, address string) (string, error) {
	if strings.Contains(address, "${secret:") {
		return "", job.Errorf(0, "the file name %s would show a secret in reports: use ${NAME} or a variable", address)
	}
	return env.Vault.Expand(ctx, address)
}

// find returns the names of the source's files, in order.
func (s *source) find(ctx context.Context) ([]string, error) {
	address := s.settings.Path
	if s.settings.Literal {
		return []string{address}, nil
	}
	address, err := expand(ctx, s.env, address)
	if err != nil || !strings.ContainsAny(address, "*?[{") {
		return []string{address}, err
	}
	store, key, err := locate(ctx, s.env, address)
	if err != nil {
		return nil, err
	}
	if _, err := store.Stat(ctx, key); err == nil {
		return []string{address}, nil
	}
	return s.glob(ctx, filepath.ToSlash(address))
}

func (s *source) glob(ctx context.Context, address string) ([]string, error) {
	start := strings.LastIndex(address[:strings.IndexAny(address, "*?[{")], "/") + 1
	folder, pattern := address[:start], address[start:]
	if !doublestar.ValidatePattern(pattern) {
		return nil, job.Errorf(0, "%s is neither a file nor a valid pattern: look for an unclosed [ or {", address)
	}
	store, key, err := locate(ctx, s.env, folder+"_")
	if err != nil {
		return nil, err
	}
	prefix := strings.TrimSuffix(key, "_")
	objects, err := store.List(ctx, prefix, strings.Contains(pattern, "/") || pattern == "**")
	if err != nil && !errors.Is(err, run.ErrNotFound) {
		return nil, fmt.Errorf("%s: %w", address, err)
	}
	var names []string
	for _, object := range objects {
		name := strings.TrimPrefix(object.Key, prefix)
		if Matches(pattern, name) {
			names = append(names, folder+name)
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("no file matches %s", resolve(s.env, address))
	}
	slices.Sort(names)
	return names, nil
}

// Matches reports whether a valid pattern takes in a name, which must be a file's.
func Matches(pattern, name string) bool {
	return name != "" && !strings.HasSuffix(name, "/") && doublestar.MatchUnvalidated(pattern, name) && (!isHidden(name) || isHidden(pattern))
}

// isHidden reports whether wildcards pass over a name: that of a dot file, of anything in a dot
// folder, or of the lock file beside an open workbook.
func isHidden(name string) bool {
	return strings.Contains("/"+name, "/.") || strings.HasPrefix(path.Base(name), "~$")
}
