package main

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"tranche/internal/testkit"
)

// TestREADME runs the README's commands in order, and compares a block of text with what the command before it printed.
// The tests of the release run its go commands as they stand.
func TestREADME(t *testing.T) {
	t.Parallel()
	var script []string
	for _, block := range regexp.MustCompile("(?s)```(sh|text)\n(.*?)\n```").FindAllStringSubmatch(testkit.ReadFile(t, "../../README.md"), -1) {
		if block[1] == "text" {
			varying := regexp.MustCompile(`\d{8}-\d{6}-\w+|\d+ms`)
			for line := range strings.SplitSeq(block[2], "\n") {
				script = append(script, "stderr '^"+varying.ReplaceAllLiteralString(regexp.QuoteMeta(line), `\S+`)+"$'")
			}
			continue
		}
		for line := range strings.SplitSeq(strings.ReplaceAll(block[2], "go run ./cmd/", ""), "\n") {
			if command, file, redirected := strings.Cut(line, " > "); redirected {
				script = append(script, "exec "+command, "cp stdout "+file)
			} else if !strings.HasPrefix(line, "go ") {
				script = append(script, "exec "+line)
			}
		}
	}
	if !slices.Contains(script, "exec tranche run examples/orders/job.yaml") {
		t.Fatalf("the README does not run the example: %q", script)
	}
	runScripts(t, testkit.WriteFiles(t, map[string]string{"readme.txt": strings.Join(script, "\n")}))
}

func TestEveryCommandAndFlagIsInTheManual(t *testing.T) {
	manual := testkit.ReadFile(t, "../../docs/commands.md")
	for _, command := range kong.Must(&commands{}, kong.Vars{"version": ""}).Model.Leaves(true) {
		words := []string{"`" + command.Name}
		for _, flag := range command.Flags {
			if command.Group.Key != "aws" { // which have a page of their own
				words = append(words, "`--"+flag.Name)
			}
		}
		for _, word := range words {
			if !strings.Contains(strings.ReplaceAll(manual, " --", "`--"), word) {
				t.Errorf("docs/commands.md lacks %s, of %s", word[1:], command.Name)
			}
		}
	}
}
