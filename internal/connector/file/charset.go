package file

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const byteOrderMark = "\ufeff"

// charset is an `encoding` setting.
type charset struct {
	name     string
	encoding encoding.Encoding // nil for UTF-8
	marked   bool              // output starts with a byte order mark
}

func charsetOf(name string) (charset, error) {
	switch strings.ToLower(strings.NewReplacer("-", "", "_", "", " ", "").Replace(name)) {
	case "", "utf8":
		return charset{name: "UTF-8"}, nil
	case "utf8bom", "utf8sig":
		return charset{name: "UTF-8", marked: true}, nil
	case "utf16", "utf16le":
		return charset{name, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), true}, nil
	case "utf16be":
		return charset{name, unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), true}, nil
	}
	// IANA's names come first, as the web's would take latin1 and ascii for windows-1252.
	found, _ := ianaindex.IANA.Encoding(name)
	if found == nil {
		found, _ = htmlindex.Get(name)
	}
	if found == nil {
		return charset{}, fmt.Errorf("encoding %q is unknown: use a name such as utf-8, utf-16, windows-1252, iso-8859-15 or shift_jis", name)
	}
	return charset{name: name, encoding: found}, nil
}

// startsUTF16 reports whether a file starts with a byte order mark of UTF-16.
func startsUTF16(start []byte) bool {
	return bytes.HasPrefix(start, []byte("\xff\xfe")) || bytes.HasPrefix(start, []byte("\xfe\xff"))
}

// decode turns text into UTF-8. A byte order mark overrides the setting.
func (c charset) decode(from io.Reader) io.Reader {
	fallback := transform.Transformer(transform.Nop)
	if c.encoding != nil {
		fallback = c.encoding.NewDecoder()
	}
	return transform.NewReader(from, &strictDecoder{Transformer: unicode.BOMOverride(fallback)})
}

// strictDecoder fails where a decoder puts the replacement character for bytes that it cannot read.
type strictDecoder struct {
	transform.Transformer
	lines int
}

var replacement = []byte(string(utf8.RuneError))

// replacementsIn counts the replacement characters that a file holds itself, in UTF-8 or UTF-16.
func replacementsIn(stored []byte) int {
	return bytes.Count(stored, replacement) + max(bytes.Count(stored, []byte("\xfd\xff")), bytes.Count(stored, []byte("\xff\xfd")))
}

func (s *strictDecoder) Transform(dst, src []byte, atEOF bool) (int, int, error) {
	made, used, err := s.Transformer.Transform(dst, src, atEOF)
	good, _, bad := bytes.Cut(dst[:made], replacement)
	if bad && bytes.Count(dst[:made], replacement) <= replacementsIn(src[:used]) {
		good, bad = dst[:made], false
	}
	s.lines += bytes.Count(good, []byte("\n"))
	if bad {
		err = fmt.Errorf("line %d: the text is cut short or not valid in its encoding: set `encoding` to the one that the file was saved in", s.lines+1)
	}
	return len(good), used, err
}

// recoder turns UTF-8 into a charset, for one goroutine.
type recoder struct {
	charset
	encoder *encoding.Encoder
}

func (c charset) recoder() recoder {
	if c.encoding == nil {
		return recoder{charset: c}
	}
	return recoder{c, c.encoding.NewEncoder()}
}

func (r recoder) append(dst, text []byte) ([]byte, error) {
	if r.encoder == nil {
		return append(dst, text...), nil
	}
	out, used, err := transform.Append(r.encoder, dst, text)
	if err != nil {
		char, _ := utf8.DecodeRune(text[used:])
		return dst, fmt.Errorf("%s has no character %q: replace it, or set `encoding: utf-8`", r.name, char)
	}
	return out, nil
}
