package record

import "math"

// AppendJSON appends v as JSON. What JSON has no type for becomes a string.
func (v Value) AppendJSON(dst []byte) []byte {
	switch v.kind {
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
	if v.kind == Float && !math.IsNaN(v.Float()) && !math.IsInf(v.Float(), 0) {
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
func AppendJSONString(dst []byte, s string) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	start := 0
	for i := range len(s) {
		c := s[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst, start = append(dst, s[start:i]...), i+1
		switch c {
		case '"', '\\':
			dst = append(dst, '\\', c)
		case '\n':
			dst = append(dst, '\\', 'n')
		case '\r':
			dst = append(dst, '\\', 'r')
		case '\t':
			dst = append(dst, '\\', 't')
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(append(dst, s[start:]...), '"')
}
