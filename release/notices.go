package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const noticesIntro = `Tranche and its functions include the software below, unchanged.
"go mod download MODULE@VERSION" fetches the source of each module.
`

var noticeFile = regexp.MustCompile(`(?i)^(.*licen[cs]e|copying|notice|patents)([-_][\w-]+)?(\.md|\.txt)?$`)

// notices returns the licences of Go and of each module that is linked into the command or the functions.
func (r release) notices(ctx context.Context, goos, goarch string) ([]byte, error) {
	const format = "-f={{if .Standard}}Go\t{{.Root}}\t{{.Root}}{{else if not .Module.Main}}{{.Module.Path}}@{{.Module.Version}}\t{{.Module.Dir}}\t{{.Dir}}{{end}}"
	command, err := r.goFor(ctx, goos, goarch, "list", "-deps", format, "./cmd/tranche")
	if err != nil {
		return nil, err
	}
	functions, err := r.goFor(ctx, "linux", r.lambdaArch, "list", "-deps", format, "./functions/...")
	if err != nil {
		return nil, err
	}
	// A package may have a licence of its own, in any folder up to its module's.
	folders := map[string][]string{}
	for line := range strings.Lines(command + functions) {
		fields := strings.Split(strings.TrimSpace(line), "\t")
		module, root := fields[0], fields[1]
		for folder := fields[2]; strings.HasPrefix(folder, root); folder = filepath.Dir(folder) {
			folders[module] = append(folders[module], folder)
		}
	}
	text := []byte(noticesIntro)
	for _, module := range slices.Sorted(maps.Keys(folders)) {
		licences, err := licencesIn(slices.Compact(slices.Sorted(slices.Values(folders[module]))))
		if err != nil {
			return nil, err
		} else if len(licences) == 0 {
			return nil, fmt.Errorf("%s has no licence file", module)
		}
		text = fmt.Appendf(text, "\n======== %s ========\n\n%s", module, strings.Join(licences, "\n--------\n\n"))
	}
	return text, nil
}

// licencesIn returns each different text once.
func licencesIn(folders []string) (texts []string, err error) {
	for _, folder := range folders {
		entries, err := os.ReadDir(folder)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if entry.IsDir() || !noticeFile.MatchString(entry.Name()) {
				continue
			}
			text, err := os.ReadFile(filepath.Join(folder, entry.Name()))
			if err != nil {
				return nil, err
			}
			if !slices.Contains(texts, string(text)) {
				texts = append(texts, string(text))
			}
		}
	}
	return texts, nil
}
