// Package csv reads and writes delimited text.
//
// A quote opens a quoted field only at the field's start. A row of nothing but delimiters and
// spaces is no record.
package csv

import (
	"bytes"
	"errors"
	"fmt"
	"math/bits"
	"strings"

	"tranche/internal/job"
	"tranche/internal/record"
)

// dialect is how one file is written.
type dialect struct {
	Delimiter byte `json:"delimiter"`
	Newline   byte `json:"newline"` // \n, which may follow \r; or \r alone
	// Fields is the number of fields in a row. Any beyond the schema's columns are empty.
	Fields int `json:"fields"`
	// Spaced says that a space after a delimiter belongs to the delimiter.
	Spaced bool `json:"spaced,omitempty"`
}

// errPartial says that a record goes on past the text at hand.
var errPartial = errors.New("partial record")

func parseDelimiter(setting string, fallback rune) (byte, error) {
	switch strings.ToLower(setting) {
	case "":
		return byte(fallback), nil
	case "tab", `\t`:
		return '\t', nil
	}
	if len(setting) > 1 || strings.ContainsAny(setting, "\"\r\n\x00") {
		return 0, job.Errorf(0, `delimiter %q cannot separate fields: give one ASCII character, such as ";" or "|", or tab`, setting)
	}
	return setting[0], nil
}

func (d dialect) isFiller(c byte) bool { return c == d.Delimiter || c == ' ' || c == '\t' || c == '\r' }

// isBlank reports whether a row, without its newline, is no record.
func (d dialect) isBlank(row []byte) bool {
	for _, c := range row {
		if !d.isFiller(c) {
			return false
		}
	}
	return true
}

// startsField reports whether text[at], which is not the first byte of its row, starts a field.
func (d dialect) startsField(text []byte, at int) bool {
	return text[at-1] == d.Delimiter || d.Spaced && at > 1 && text[at-1] == ' ' && text[at-2] == d.Delimiter
}

// quotedField is the extent of a field that starts with a quote.
type quotedField struct {
	closing int   // the index of its closing quote
	lines   int64 // the newlines in it
	escaped bool  // it holds doubled quotes
	stray   bool  // text follows the closing quote
}

// quoted finds the end of the field whose quote is text[open], on the given line.
// The scanner and the reader both use it, so they cannot disagree on where a record ends.
func (d dialect) quoted(text []byte, open int, last bool, line int64) (field quotedField, err error) {
	for at := open + 1; ; at += 2 {
		at = d.nextQuote(text, at, &field.lines)
		if at+2 >= len(text) && !last {
			return field, errPartial
		}
		if at == len(text) {
			return field, fmt.Errorf(`line %d: a quote opens here and never closes: close it, or write a quote inside a value as ""`, line)
		}
		rest := text[at+1:]
		if len(rest) > 0 && rest[0] == '"' {
			field.escaped = true
			continue
		}
		field.closing = at
		field.stray = len(rest) > 0 && rest[0] != d.Delimiter && rest[0] != d.Newline && (rest[0] != '\r' || len(rest) > 1 && rest[1] != '\n')
		if field.stray {
			return d.beforeText(field, rest, last, line)
		}
		return field, nil
	}
}

// beforeText judges a field whose closing quote is followed by rest, which starts with no delimiter or usual line end.
func (d dialect) beforeText(f quotedField, rest []byte, last bool, line int64) (quotedField, error) {
	switch rest = bytes.TrimLeft(rest, "\r"); {
	case len(rest) == 0 && !last:
		return f, errPartial
	case len(rest) == 0 || rest[0] == d.Newline:
		f.stray = false
	case f.lines > 0:
		return f, fmt.Errorf(`line %d: a quote opens here and swallows the records up to line %d: close it, or write a quote inside a value as ""`, line, line+f.lines)
	}
	return f, nil
}

// quotedRun is a short cut through files that quote everything. From the quote at line[open], it passes
// over fields that hold no quote and are followed by another quoted field, and stores them from row[n] on.
// It returns the opening quote of the field after them, and the new number of fields.
func (d dialect) quotedRun(line []byte, open int, row []record.Value, n int) (next, fields int) {
	for base := open + 1; base < len(line) && base+64 <= cap(line); base = max(base+64, open+1) {
		for quotes := marks((*[64]byte)(line[base:base+64]), '"'); quotes != 0; quotes &= quotes - 1 {
			closing := base + bits.TrailingZeros64(quotes)
			if closing+2 >= len(line) || line[closing+1] != d.Delimiter || line[closing+2] != '"' {
				return open, n
			}
			if uint(n) < uint(len(row)) {
				row[n] = record.Cell(line, open+1, closing)
			}
			open, n, quotes = closing+2, n+1, quotes&(quotes-1)
		}
	}
	return open, n
}

// nextQuote returns the index of the first quote from at, or len(text), and counts the newlines before it.
func (d dialect) nextQuote(text []byte, at int, lines *int64) int {
	// Most fields end within a few words, where the library's calls cost more than they save.
	for stop := min(at+32, len(text)-7); at < stop; at += 8 {
		word := record.WordAt(text, at)
		if found := word.Equal('"') | word.Equal(d.Newline); found != 0 {
			if at += found.First(); text[at] == '"' {
				return at
			}
			break
		}
	}
	end := indexFrom(text, at, '"')
	*lines += int64(bytes.Count(text[at:end], []byte{d.Newline}))
	return end
}

// indexFrom returns the index of the first c from at, or len(text).
func indexFrom(text []byte, at int, c byte) int {
	if i := bytes.IndexByte(text[at:], c); i >= 0 {
		return at + i
	}
	return len(text)
}
