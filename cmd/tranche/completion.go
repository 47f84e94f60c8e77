package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"tranche/internal/run"
)

// Each script hands the words so far to `tranche complete`, and offers files if it names nothing.
var completionScripts = map[string]string{
	"bash": `_tranche() {
  local IFS=$'\n'
  COMPREPLY=($("$1" complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _tranche tranche
`,
	"zsh": `#compdef tranche
_tranche() {
  local -a found
  found=(${(f)"$("${words[1]}" complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
compdef _tranche tranche
`,
	"fish": `function __tranche_complete
  set -l words (commandline -opc)
  set -l last (commandline -ct)
  set -l found (tranche complete $words[2..] "$last" 2>/dev/null)
  if set -q found[1]; printf '%s\n' $found; else; __fish_complete_path "$last"; end
end
complete -c tranche -f -a '(__tranche_complete)'
`,
}

type completionCmd struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (cmd *completionCmd) Run(c *console) error {
	_, err := fmt.Fprint(c.out, completionScripts[cmd.Shell])
	return err
}

// completeCmd prints what the last of some words may become.
type completeCmd struct {
	Words []string `arg:"" optional:""`
}

func (cmd *completeCmd) Run(c *console, parsed *kong.Context) error {
	if len(cmd.Words) == 0 {
		return nil
	}
	before, last := cmd.Words[:len(cmd.Words)-1], cmd.Words[len(cmd.Words)-1]
	for _, choice := range choicesAfter(c, parsed.Model.Node, before, strings.HasPrefix(last, "-")) {
		if strings.HasPrefix(choice, last) {
			fmt.Fprintln(c.out, choice)
		}
	}
	return nil
}

func choicesAfter(c *console, node *kong.Node, words []string, wantsFlag bool) (choices []string) {
	var arguments []string
	var open *kong.Flag // one that waits for its value
	for _, word := range words {
		command := slices.IndexFunc(node.Children, func(n *kong.Node) bool { return n.Name == word })
		flag := slices.IndexFunc(node.Flags, func(f *kong.Flag) bool { return word == "--"+f.Name || word == "-"+string(f.Short) })
		switch {
		case word == "=": // bash splits --name=value here
		case open != nil:
			open = nil
		case command >= 0:
			node = node.Children[command]
		case flag >= 0 && !node.Flags[flag].IsBool():
			open = node.Flags[flag]
		case !strings.HasPrefix(word, "-"):
			arguments = append(arguments, word)
		}
	}
	switch {
	case open != nil:
		return enumOf(open.Value)
	case wantsFlag:
		for _, flag := range slices.Concat(node.AllFlags(true)...) {
			choices = append(choices, "--"+flag.Name)
		}
	case len(arguments) >= len(node.Positional):
		for _, command := range node.Leaves(true) {
			choices = append(choices, command.Name)
		}
	case node.Positional[len(arguments)].Name == "run":
		_ = jobArgs{Job: arguments[0]}.with(c, func(s *session) error {
			ids, err := run.IDs(s.ctx, s.app.Store)
			for _, id := range ids {
				choices = append(choices, string(id))
			}
			return err
		})
	default:
		return enumOf(node.Positional[len(arguments)])
	}
	return choices
}

func enumOf(value *kong.Value) []string {
	return strings.FieldsFunc(value.Enum, func(r rune) bool { return r == ',' })
}
