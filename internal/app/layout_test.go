package app_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// layers is the table in docs/architecture.md.
var layers = [][]string{
	{"internal/record"},
	{"internal/job", "internal/secret"},
	{"internal/mapping"},
	{"internal/run"},
	{"internal/split", "internal/work", "internal/combine"},
	{"internal/cloud", "internal/format", "internal/store", "internal/queue"},
	{"internal/connector"},
}

const (
	stepLayer    = 4
	adapterLayer = 6
)

func layerOf(path string) int {
	within := func(folder string) bool { return strings.HasPrefix(path+"/", "tranche/"+folder+"/") }
	if i := slices.IndexFunc(layers, func(folders []string) bool { return slices.ContainsFunc(folders, within) }); i >= 0 {
		return i
	}
	return len(layers)
}

func TestImportsRunOneWay(t *testing.T) {
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "tranche/internal/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		from := layerOf(paths[0])
		for _, path := range paths[1:] {
			to, ours := layerOf(path), strings.HasPrefix(path, "tranche/")
			upwards := ours && to > from && path != "tranche/internal/testkit"
			if upwards || ours && to == stepLayer && from <= adapterLayer || from <= stepLayer && strings.Contains(path, "/aws/") {
				t.Errorf("%s imports %s", paths[0], path)
			}
		}
	}
}
