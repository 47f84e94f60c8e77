package job

import (
	"fmt"
	"strings"

	"tranche/internal/record"
)

// Suggest ends a message about an unknown name: with `did you mean "x"?`, or else with the choices.
func Suggest(name string, choices []string) string {
	const shown = 30
	switch nearest := Nearest(name, choices); {
	case nearest != "":
		return fmt.Sprintf("did you mean %q?", nearest)
	case len(choices) == 0:
		return "there are none"
	case len(choices) > shown:
		return fmt.Sprintf("choose from %s and %d more", strings.Join(choices[:shown], ", "), len(choices)-shown)
	}
	return "choose from " + strings.Join(choices, ", ")
}

// Nearest returns the choice that name is most likely a slip for, or "" if none is near.
func Nearest(name string, choices []string) string {
	folded := []rune(record.FoldName(name))
	nearest, least := "", min(len(folded)/3, 3)+1
	for _, choice := range choices {
		if d := distance(folded, []rune(record.FoldName(choice))); d < least {
			nearest, least = choice, d
		}
	}
	return nearest
}

// distance counts the insertions, deletions, changes and swaps of neighbours that turn a into b.
func distance(a, b []rune) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			default:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-1][j-1])
				if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
					d[i][j] = min(d[i][j], 1+d[i-2][j-2])
				}
			}
		}
	}
	return d[len(a)][len(b)]
}
