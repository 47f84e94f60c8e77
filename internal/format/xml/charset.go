package xml

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
)

// DeclaredEncoding returns the encoding that the start of a document declares, or "" for UTF-8.
// A declaration that can be read as ASCII is not in UTF-16, whatever it says.
func DeclaredEncoding(start []byte) string {
	declaration, _, _ := bytes.Cut(start[:min(len(start), 256)], []byte("?>"))
	rest, isDeclaration := strings.CutPrefix(strings.TrimSpace(string(declaration)), "<?xml")
	_, rest, _ = strings.Cut(rest, "encoding")
	words := strings.FieldsFunc(rest, func(r rune) bool { return r <= ' ' || r == '=' || r == '"' || r == '\'' })
	if !isDeclaration || len(words) == 0 || strings.HasPrefix(strings.ToLower(words[0]), "utf") {
		return ""
	}
	return words[0]
}

func toUTF8(text []byte) ([]byte, error) {
	name := DeclaredEncoding(text)
	if name == "" {
		return text, nil
	}
	charset, err := htmlindex.Get(name)
	if err != nil {
		return nil, fmt.Errorf("line 1: the document declares the unknown encoding %q", name)
	}
	text, err = charset.NewDecoder().Bytes(text)
	if err != nil || bytes.ContainsRune(text, utf8.RuneError) {
		return nil, fmt.Errorf("the document is not valid %s, which it declares on line 1", name)
	}
	return text, nil
}
