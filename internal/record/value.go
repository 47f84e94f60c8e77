// Package record defines the typed values and batches that flow from a source to its targets.
package record

import (
	"math"
	"time"
	"unsafe"
)

// Kind is the type of a value or a column.
type Kind uint8

// The kinds. Any describes only columns: their values may be of any other kind.
const (
	Null Kind = iota
	Text
	Int
	Decimal
	Float
	Bool
	Date
	Timestamp
	Bytes
	Object
	List
	Any
)

var kindNames = [...]string{"null", "text", "int", "decimal", "float", "bool", "date", "timestamp", "bytes", "object", "list", "any"}

func (k Kind) String() string { return kindNames[k] }

// Value is one cell. The zero Value is null.
//
// It is three words, so that Go passes it in registers. Text, bytes, objects and lists
// borrow their memory, usually from a read buffer: see Batch for how long they last.
type Value struct {
	ptr unsafe.Pointer // text, bytes, fields, items, a large decimal or a zone
	num int64          // a length, number, coefficient, days or seconds
	tag tag
}

// tag is a Kind and, in its upper half, a scale, nanoseconds or a flag. As one word it is stored at once.
type tag int64

func tagOf(kind Kind, extra int32) tag { return tag(kind) | tag(extra)<<32 }

func (t tag) extra() int32 { return int32(t >> 32) }

// Field is one member of an object.
type Field struct {
	Name  string
	Value Value
}

// OwnText names the field that holds an XML element's text beside its "@name" attributes.
const OwnText = "#text"

// Absent is the null of a field that a record does not have. JSON leaves it out, where it
// writes an ordinary null, and a service keeps what it holds.
func Absent() Value { return Value{tag: tagOf(Null, 1)} }

// TextValue borrows s.
func TextValue(s string) Value {
	return Value{ptr: unsafe.Pointer(unsafe.StringData(s)), num: int64(len(s)), tag: tag(Text)}
}

// TextBytes borrows b, which must be UTF-8, as text.
func TextBytes(b []byte) Value {
	return Value{ptr: unsafe.Pointer(unsafe.SliceData(b)), num: int64(len(b)), tag: tag(Text)}
}

// TextBetween borrows text[start:end] as text. It checks no bounds, as a reader calls it for every field.
func TextBetween(text []byte, start, end int) Value {
	return Value{ptr: unsafe.Add(unsafe.Pointer(unsafe.SliceData(text)), start), num: int64(end - start), tag: tag(Text)}
}

// Cell is TextBetween, but gives null for empty text, without a branch. The text has capacity beyond its length.
func Cell(text []byte, start, end int) Value {
	v := TextBetween(text, start, end)
	v.tag *= tag(uint64(start-end) >> 63)
	return v
}

// BytesValue borrows b as binary data.
func BytesValue(b []byte) Value {
	return Value{ptr: unsafe.Pointer(unsafe.SliceData(b)), num: int64(len(b)), tag: tag(Bytes)}
}

// IntValue returns n as a value.
func IntValue(n int64) Value { return Value{num: n, tag: tag(Int)} }

// FloatValue returns f as a value.
func FloatValue(f float64) Value { return Value{num: int64(math.Float64bits(f)), tag: tag(Float)} }

// BoolValue returns b as a value.
func BoolValue(b bool) Value {
	if b {
		return Value{num: 1, tag: tag(Bool)}
	}
	return Value{tag: tag(Bool)}
}

// DateValue returns the date that lies so many days after 1970-01-01.
func DateValue(days int64) Value { return Value{num: days, tag: tag(Date)} }

// InstantValue returns a timestamp that is shown in zone. A nil zone is UTC.
func InstantValue(unixSeconds int64, nanos int32, zone *time.Location) Value {
	if zone == time.UTC {
		zone = nil
	}
	return Value{ptr: unsafe.Pointer(zone), num: unixSeconds, tag: tagOf(Timestamp, nanos)}
}

// TimeValue returns t as a timestamp that is shown in t's zone.
func TimeValue(t time.Time) Value {
	return InstantValue(t.Unix(), int32(t.Nanosecond()), t.Location())
}

// ObjectValue borrows fields.
func ObjectValue(fields []Field) Value {
	return Value{ptr: unsafe.Pointer(unsafe.SliceData(fields)), num: int64(len(fields)), tag: tag(Object)}
}

// ListValue borrows items.
func ListValue(items []Value) Value {
	return Value{ptr: unsafe.Pointer(unsafe.SliceData(items)), num: int64(len(items)), tag: tag(List)}
}

// Kind says which of the accessors below may be called.
func (v Value) Kind() Kind { return Kind(v.tag) }

// IsNull reports whether v is null or absent.
func (v Value) IsNull() bool { return v.Kind() == Null }

// IsAbsent reports whether v came from Absent.
func (v Value) IsAbsent() bool { return v.tag == tagOf(Null, 1) }

// Text returns the content of a Text or Bytes value, and "" for null.
func (v Value) Text() string { return unsafe.String((*byte)(v.ptr), v.num) }

// Bytes is Text as a slice, which must not be changed.
func (v Value) Bytes() []byte { return unsafe.Slice((*byte)(v.ptr), v.num) }

// Int returns an Int's number.
func (v Value) Int() int64 { return v.num }

// Float returns a Float's number.
func (v Value) Float() float64 { return math.Float64frombits(uint64(v.num)) }

// Bool returns a Bool's truth, and false for null.
func (v Value) Bool() bool { return v.num != 0 }

// Days returns a Date's distance from 1970-01-01.
func (v Value) Days() int64 { return v.num }

// Instant returns the parts of a Timestamp. A nil zone is UTC.
func (v Value) Instant() (unixSeconds int64, nanos int32, zone *time.Location) {
	return v.num, v.tag.extra(), (*time.Location)(v.ptr)
}

// Time returns a Timestamp in its zone, or a Date's midnight in UTC.
func (v Value) Time() time.Time {
	if v.Kind() == Date {
		return time.Unix(v.num*SecondsPerDay, 0).UTC()
	}
	t := time.Unix(v.num, int64(v.tag.extra()))
	if v.ptr == nil {
		return t.UTC()
	}
	return t.In((*time.Location)(v.ptr))
}

// Fields returns an Object's members in order.
func (v Value) Fields() []Field { return unsafe.Slice((*Field)(v.ptr), v.num) }

// Items returns a List's members.
func (v Value) Items() []Value { return unsafe.Slice((*Value)(v.ptr), v.num) }

// Field returns the member called name, or Absent if v is no object or has none.
func (v Value) Field(name string) Value {
	if v.Kind() == Object {
		fields := v.Fields()
		for i := range fields {
			if fields[i].Name == name {
				return fields[i].Value
			}
		}
	}
	return Absent()
}

// Scalar returns the own text of an XML element that has attributes and no children, and any
// other value as it is. The text is absent if the element is empty.
func (v Value) Scalar() Value {
	if v.Kind() != Object {
		return v
	}
	own := v
	for _, f := range v.Fields() {
		if f.Name == OwnText {
			own = f.Value
		} else if f.Name == "" || f.Name[0] != '@' {
			return v
		}
	}
	return own
}
