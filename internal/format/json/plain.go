package json

import (
	"unsafe"

	"tranche/internal/record"
)

// reach is the most that plainFields loads from the start of a field, apart from a string's text.
const reach = 56

// plainFields reads the fields from a column on while they are the common sort: in the columns'
// order, after their short leads, and text without escapes, null or a short number. It makes no calls and
// checks bounds once for each field, so that all it needs stays in registers. It does not check for UTF-8.
// It returns the offset and the column of the first field that it left.
func plainFields(text []byte, i, column int, leads []lead, row []record.Value) (int, int) {
	base, safe := unsafe.Pointer(unsafe.SliceData(text)), len(text)-reach
	at := func(i int) record.Word { return record.WordAt((*[8]byte)(unsafe.Add(base, i))[:], 0) }
	for leads = leads[:len(row)]; uint(column) < uint(len(row)) && i < safe; column++ {
		l := &leads[column]
		if !l.plain || !l.Opens(at(i), at(i+8)) || l.Len() > 16 && !l.Continues(at(i+16), at(i+24)) {
			break
		}
		start := i + l.Len()
		switch w := at(start); {
		case byte(w) == '"':
			end := start + 1
			stop := at(end).Escapes()
			for ; stop == 0; stop = at(end).Escapes() {
				if end += 8; end > safe+reach-8 {
					return i, column
				}
			}
			if end += stop.First(); *(*byte)(unsafe.Add(base, end)) != '"' {
				return i, column
			}
			row[column], i = record.TextBetween(text, start+1, end), end+1
		case uint32(w) == 'n'|'u'<<8|'l'<<16|'l'<<24:
			row[column], i = record.Value{}, start+4
		default:
			whole := leadingDigits(w)
			if whole == 0 || whole == 8 || byte(w) == '0' && whole > 1 {
				return i, column
			}
			value, end := record.IntValue(valueOf(w, whole)), start+whole
			if w = at(end); byte(w) == '.' {
				scale := leadingDigits(w >> 8)
				if scale == 0 || scale == 7 {
					return i, column
				}
				value, end = record.DecimalValue(value.Int()*record.Tens[scale&7]+valueOf(w>>8, scale), int32(scale)), end+1+scale
				w >>= 8 * (1 + scale) & 63
			}
			if byte(w)|0x20 == 'e' {
				return i, column
			}
			row[column], i = value, end
		}
	}
	return i, column
}

const zeros = 0x3030303030303030

// leadingDigits counts the digits that a word starts with.
func leadingDigits(w record.Word) int { return ((w ^ zeros + 0x7676767676767676) | w).High().First() }

// valueOf is the number that a word's first one to eight digits spell.
func valueOf(w record.Word, digits int) int64 {
	w = (w ^ zeros) << ((64 - 8*digits) & 63)
	w = w * (10<<8 + 1) >> 8 & 0x00FF00FF00FF00FF
	w = w * (100<<16 + 1) >> 16 & 0x0000FFFF0000FFFF
	return int64(w * (10000<<32 + 1) >> 32)
}
