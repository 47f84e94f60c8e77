package json

import (
	"bytes"
	"errors"

	"tranche/internal/format/tree"
)

// unexpected is tree.Unexpected, with the remedy for what people and other languages write and JSON forbids.
// It looks no further ahead than the offset, so the message does not depend on where a window ends.
func unexpected(text []byte, offset int, want string) error {
	err := tree.Unexpected(text, offset, want)
	if errors.Is(err, tree.ErrShort) {
		return err
	}
	remedy := ""
	switch text[offset] {
	case '}', ']':
		if bytes.HasSuffix(bytes.TrimRight(text[:offset], " \t\r\n"), []byte(",")) {
			remedy = "remove the comma before it"
		}
	case '/', '#':
		remedy = "JSON has no comments"
	case '\'':
		remedy = "JSON puts text in double quotes"
	case '`':
		remedy = "remove the ``` lines that were copied with the text"
	case 'N', 'I', 'T', 'F':
		if want == "a value" {
			remedy = "JSON has no NaN, Infinity, None, True or False: write null, true or false, or put text in quotes"
		}
	}
	if remedy == "" {
		return err
	}
	return tree.Errorf(offset, "%v: %s", err, remedy)
}
