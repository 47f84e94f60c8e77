// Package view shows runs to people.
package view

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"

	"golang.org/x/term"
)

// Screen is where text for people goes.
type Screen struct {
	io.Writer
	terminal *os.File // nil unless lines can be redrawn
	color    bool
}

// NewScreen looks at what to is. Colour needs a terminal, and NO_COLOR unset.
func NewScreen(to io.Writer) Screen {
	s := Screen{Writer: to}
	if file, ok := to.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" && takesEscapes(file) {
		s.terminal, s.color = file, os.Getenv("NO_COLOR") == ""
	}
	return s
}

// IsTerminal reports whether a person is watching.
func (s Screen) IsTerminal() bool { return s.terminal != nil }

// Printf prints to the screen. Nothing can be done about a screen that fails.
func (s Screen) Printf(format string, args ...any) { _, _ = fmt.Fprintf(s, format, args...) }

// The styles, as terminals number them.
const (
	bold   = 1
	red    = 31
	green  = 32
	yellow = 33
)

func (s Screen) paint(color int, text string) string {
	if !s.color {
		return text
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[0m", color, text)
}

// Plain keeps text from a source or a service from steering the terminal.
func Plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// Count writes a number with its digits in groups.
func Count(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for at := len(digits) - 3; at > 0 && digits[at-1] != '-'; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

// Plural writes a count of things, such as "1 chunk" or "1,200 chunks".
func Plural(n int64, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return Count(n) + " " + thing
}

// Duration writes a time no more finely than people care about.
func Duration(d time.Duration) string {
	switch {
	case d < time.Millisecond:
		return d.Round(time.Microsecond).String()
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	default:
		return d.Round(time.Second).String()
	}
}
