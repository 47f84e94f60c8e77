package record

import (
	"encoding/binary"
	"math"
	"slices"
)

// AppendJSON appends v as JSON. What JSON has no type for becomes a string.
func (v Value) AppendJSON(dst []byte) []byte {
	switch v.Kind() {
	case Null:
		return append(dst, "null"...)
	case Text:
		return AppendJSONString(dst, v.Text())
	case Int, Decimal, Bool:
		return v.AppendText(dst)
	case Object:
		return appendJSONObject(dst, v.Fields())
	case List:
		dst = append(dst, '[')
		for i, item := range v.Items() {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = item.AppendJSON(dst)
		}
		return append(dst, ']')
	}
	if v.Kind() == Float && !math.IsNaN(v.Float()) && !math.IsInf(v.Float(), 0) {
		return v.AppendText(dst)
	}
	return append(v.AppendText(append(dst, '"')), '"')
}

func appendJSONObject(dst []byte, fields []Field) []byte {
	dst = append(dst, '{')
	start := len(dst)
	for _, f := range fields {
		if f.Value.IsAbsent() {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = f.Value.AppendJSON(append(AppendJSONString(dst, f.Name), ':'))
	}
	return append(dst, '}')
}

// AppendJSONString appends s in quotes, escaping only what JSON requires.
func AppendJSONString(dst []byte, text string) []byte {
	s := TextValue(text).Bytes()
	// Most text needs no escape, so it is copied and checked in whole words, which may overlap.
	start, n := len(dst), len(s)
	if cap(dst)-start < n+2 {
		dst = slices.Grow(dst, n+2)
	}
	dst = dst[:start+n+2]
	dst[start], dst[start+n+1] = '"', '"'
	to := dst[start+1:]
	var found Word
	switch {
	case n >= 8:
		for i := 0; i < n-8; i += 8 {
			w := WordAt(s, i)
			if w.Escapes() != 0 {
				return appendEscaped(dst[:start+1+i], s[i:])
			}
			binary.LittleEndian.PutUint64(to[i:], uint64(w))
		}
		w := WordAt(s, n-8)
		binary.LittleEndian.PutUint64(to[n-8:], uint64(w))
		found = w.Escapes()
	case n >= 4:
		first, last := binary.LittleEndian.Uint32(s), binary.LittleEndian.Uint32(s[n-4:])
		binary.LittleEndian.PutUint32(to, first)
		binary.LittleEndian.PutUint32(to[n-4:], last)
		found = (Word(first) | Word(last)<<32).Escapes()
	case n > 0:
		to[0], to[n/2], to[n-1] = s[0], s[n/2], s[n-1]
		found = Word(jsonEscapes[s[0]] | jsonEscapes[s[n/2]] | jsonEscapes[s[n-1]])
	}
	if found != 0 {
		plain := max(0, n-8)
		return appendEscaped(dst[:start+1+plain], s[plain:])
	}
	return dst
}

// jsonEscapes holds the letter after the backslash, for the bytes that need one.
var jsonEscapes = func() (letters [256]byte) {
	for c := range ' ' {
		letters[c] = 'u'
	}
	letters['"'], letters['\\'], letters['\n'], letters['\r'], letters['\t'] = '"', '\\', 'n', 'r', 't'
	return letters
}()

// appendEscaped appends the rest of a string, and its closing quote.
func appendEscaped(dst, s []byte) []byte {
	const hex = "0123456789abcdef"
	for {
		plain := SkipUnescaped(s, 0)
		if dst = append(dst, s[:plain]...); plain == len(s) {
			return append(dst, '"')
		}
		c := s[plain]
		if dst, s = append(dst, '\\', jsonEscapes[c]), s[plain+1:]; jsonEscapes[c] == 'u' {
			dst = append(dst, '0', '0', hex[c>>4], hex[c&15])
		}
	}
}

// SkipUnescaped returns the offset of the first byte from i on that JSON must escape, or the length of s.
func SkipUnescaped(s []byte, i int) int {
	for ; i+8 <= len(s); i += 8 {
		if stop := WordAt(s, i).Escapes(); stop != 0 {
			return i + stop.First()
		}
	}
	for i < len(s) && jsonEscapes[s[i]] == 0 {
		i++
	}
	return i
}
