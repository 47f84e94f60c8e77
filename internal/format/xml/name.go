package xml

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// The roles that a character can have in a name, in XML 1.0. A colon has none: it parts two names.
const (
	notInName = iota
	continuesName
	startsName
)

var asciiNames = func() (roles [256]uint8) {
	for c := 'a'; c <= 'z'; c++ {
		roles[c], roles[c-'a'+'A'] = startsName, startsName
	}
	roles['_'] = startsName
	for _, c := range "0123456789-." {
		roles[c] = continuesName
	}
	return roles
}()

var nameStarts = [][2]rune{{0xC0, 0xD6}, {0xD8, 0xF6}, {0xF8, 0x2FF}, {0x370, 0x37D}, {0x37F, 0x1FFF}, {0x200C, 0x200D},
	{0x2070, 0x218F}, {0x2C00, 0x2FEF}, {0x3001, 0xD7FF}, {0xF900, 0xFDCF}, {0xFDF0, 0xFFFC}, {0x10000, 0xEFFFF}}

func roleInName(r rune) uint8 {
	if r < utf8.RuneSelf {
		return asciiNames[r]
	}
	if r == 0xB7 || 0x300 <= r && r <= 0x36F || r == 0x203F || r == 0x2040 {
		return continuesName
	}
	for _, span := range nameStarts {
		if span[0] <= r && r <= span[1] {
			return startsName
		}
	}
	return notInName
}

// localName drops a name's prefix.
func localName(qualified string) string {
	if _, local, _ := strings.Cut(qualified, ":"); local != "" {
		return local
	}
	return qualified
}

// escapeName makes any text a name without a prefix. As in SQL/XML, a character that cannot
// stand in its place becomes its code: "unit price" is unit_x0020_price.
func escapeName(name string) string {
	if name == "" {
		return "_"
	}
	var escaped []byte
	for i, r := range name {
		if role := roleInName(r); role == notInName || i == 0 && (role != startsName || name == "xmlns") {
			escaped = fmt.Appendf(escaped, "_x%04X_", r)
		} else {
			escaped = utf8.AppendRune(escaped, r)
		}
	}
	return string(escaped)
}
