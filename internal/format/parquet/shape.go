package parquet

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"tranche/internal/record"
)

const (
	narrowDigits = 18 // fit a 64-bit decimal
	wideDigits   = 38 // the most that readers take
	// maxFields tells an object whose keys are data from one whose keys are a schema.
	maxFields = 1000
	// nanoSeconds and microSeconds are how far from 1970 a timestamp of that unit reaches.
	nanoSeconds  = math.MaxInt64/1_000_000_000 - 1
	microSeconds = math.MaxInt64/1_000_000 - 1
)

// Shape is the narrowest type that holds some values exactly. A column has one type in a file, but
// its decimals' scale and its objects' fields show only in the data, so shapes grow as rows arrive.
type Shape struct {
	Name   string      `json:"name,omitempty"`
	Kind   record.Kind `json:"kind"`
	Digits int32       `json:"digits,omitempty"` // before the point
	Scale  int32       `json:"scale,omitempty"`
	Fine   bool        `json:"fine,omitempty"` // some timestamp needs nanoseconds
	Far    bool        `json:"far,omitempty"`  // some timestamp is beyond their reach
	// Inner holds an object's fields, or the one shape of a list's items.
	Inner []Shape `json:"inner,omitempty"`
}

// ShapeOf returns what a schema tells of its rows.
func ShapeOf(schema record.Schema) Shape {
	row := Shape{Kind: record.Object}
	for _, column := range schema.Columns {
		shape := Shape{Name: column.Name}
		if column.Kind < record.Object {
			shape.Kind = column.Kind
		}
		row.Inner = append(row.Inner, shape)
	}
	return row
}

// holds reports whether v needs no wider shape. It may say no where it is not sure.
func (s *Shape) holds(v record.Value) bool {
	switch kind := v.Kind(); {
	case kind == record.Null:
		return true
	case s.Kind == record.List && kind != record.List:
		return s.Inner[0].holds(v)
	case s.Kind == record.Object && kind < record.Object:
		own := s.field(record.OwnText, 0)
		return own != nil && own.holds(v)
	case kind != s.Kind && (kind != record.Int || s.Kind != record.Decimal):
		return false
	}
	switch s.Kind {
	case record.Int, record.Decimal:
		if n, scale, small := v.Scaled(); small && s.Digits+scale <= narrowDigits {
			limit := record.Tens[s.Digits+scale]
			return scale <= s.Scale && -limit < n && n < limit
		}
		own := shapeOfNumber(v)
		return own.Digits <= s.Digits && own.Scale <= s.Scale
	case record.Date:
		return v.Days() == int64(int32(v.Days()))
	case record.Timestamp:
		seconds, nanos, _ := v.Instant()
		seconds = max(seconds, -seconds)
		return (s.Fine || nanos%1000 == 0) && (seconds < nanoSeconds || s.Far && seconds < microSeconds)
	case record.List:
		for _, item := range v.Items() {
			if !s.Inner[0].holds(item) {
				return false
			}
		}
	case record.Object:
		fields := v.Fields()
		for i, f := range fields {
			field := s.field(f.Name, i)
			inPlace := i < len(s.Inner) && field == &s.Inner[i]
			if !f.Value.IsAbsent() && (field == nil || !field.holds(f.Value) || !inPlace && repeats(fields, i)) {
				return false
			}
		}
	}
	return true
}

// repeats reports whether another field has the name of field i.
func repeats(fields []record.Field, i int) bool {
	for other, f := range fields {
		if other != i && f.Name == fields[i].Name {
			return true
		}
	}
	return false
}

// field finds an object's field, which is likely to be at an index.
func (s *Shape) field(name string, likely int) *Shape {
	if likely < len(s.Inner) && s.Inner[likely].Name == name {
		return &s.Inner[likely]
	}
	for i := range s.Inner {
		if s.Inner[i].Name == name {
			return &s.Inner[i]
		}
	}
	return nil
}

func shapeOfNumber(v record.Value) Shape {
	n, scale, small := v.Scaled()
	digits := int32(0)
	for ; small && n != 0; n /= 10 {
		digits++
	}
	if !small {
		digits, scale = int32(v.Big().NumDigits()), -v.Big().Exponent
	}
	return Shape{Kind: v.Kind(), Digits: max(0, digits-scale), Scale: scale}
}

// with returns the shape that also holds v.
func (s Shape) with(v record.Value) (_ Shape, err error) {
	own := Shape{Kind: v.Kind()}
	switch own.Kind {
	case record.Int, record.Decimal:
		own = shapeOfNumber(v)
	case record.Date, record.Timestamp:
		seconds, nanos, _ := v.Instant()
		if own.Kind == record.Date && !own.holds(v) || max(seconds, -seconds) >= microSeconds {
			return s, fmt.Errorf("%s: %s is too far off for Parquet", s.Name, v)
		}
		if own.Kind == record.Timestamp {
			own.Fine, own.Far = nanos%1000 != 0, max(seconds, -seconds) >= nanoSeconds
		}
	case record.List:
		item := Shape{Name: s.Name}
		for _, v := range v.Items() {
			if !item.holds(v) {
				if item, err = item.with(v); err != nil {
					return s, err
				}
			}
		}
		own.Inner = []Shape{item}
	case record.Object:
		for i, f := range v.Fields() {
			if f.Value.IsAbsent() {
				continue
			}
			if i > maxFields {
				return s, tooManyFields(s.Name)
			}
			if repeats(v.Fields(), i) {
				return s, fmt.Errorf("%s has the field %q twice: write it as text(%[1]s)", s.Name, f.Name)
			}
			field, err := Shape{Name: strings.Clone(f.Name)}.with(f.Value)
			if err != nil {
				return s, fmt.Errorf("%s.%w", s.Name, err)
			}
			own.Inner = append(own.Inner, field)
		}
	}
	return s.merge(own)
}

func tooManyFields(name string) error {
	return fmt.Errorf("%s has more than %d different fields: write it as text(%[1]s)", name, maxFields)
}

// Merge returns the shape of rows that holds the rows of both.
func (s Shape) Merge(other Shape) (_ Shape, err error) {
	s.Inner = slices.Clone(s.Inner)
	for i := 0; i < len(s.Inner) && err == nil; i++ {
		s.Inner[i], err = s.Inner[i].merge(other.Inner[i])
	}
	return s, err
}

// merge loses nothing of either shape, so the result does not depend on which rows met first.
// As in XML, a single value fits a list, and a plain one fits an object as its own text.
func (s Shape) merge(o Shape) (_ Shape, err error) {
	o.Name = s.Name
	switch {
	case o.Kind == record.Null:
		return s, nil
	case s.Kind == record.Null:
		s = Shape{Name: s.Name, Kind: o.Kind, Inner: o.Inner}
	case s.Kind == record.List || o.Kind == record.List:
		item, err := s.item().merge(o.item())
		return Shape{Name: s.Name, Kind: record.List, Inner: []Shape{item}}, err
	case s.Kind == record.Object || o.Kind == record.Object:
		return s.mergeFields(o)
	case s.Kind != o.Kind && (min(s.Kind, o.Kind) != record.Int || max(s.Kind, o.Kind) != record.Decimal):
		return s, fmt.Errorf("%s holds both %v and %v values, and a Parquet column has one type: declare it in source.types, or convert it with text()", s.Name, s.Kind, o.Kind)
	}
	s.Kind, s.Digits, s.Scale = max(s.Kind, o.Kind), max(s.Digits, o.Digits), max(s.Scale, o.Scale)
	s.Fine, s.Far = s.Fine || o.Fine, s.Far || o.Far
	if s.Digits+s.Scale > wideDigits {
		return s, fmt.Errorf("%s needs %d digits before the point and %d after it, and a Parquet decimal has %d in all: use round(), float() or text()", s.Name, s.Digits, s.Scale, wideDigits)
	}
	if s.Fine && s.Far {
		return s, fmt.Errorf("%s has nanoseconds, with which Parquet reaches only from 1678 to 2262: convert it with text()", s.Name)
	}
	return s, nil
}

func (s Shape) item() Shape {
	if s.Kind != record.List {
		return s
	}
	item := s.Inner[0]
	item.Name = s.Name
	return item
}

func (s Shape) fields() []Shape {
	if s.Kind == record.Object {
		return slices.Clone(s.Inner)
	}
	s.Name = record.OwnText
	return []Shape{s}
}

func (s Shape) mergeFields(o Shape) (_ Shape, err error) {
	s = Shape{Name: s.Name, Kind: record.Object, Inner: s.fields()}
	for i, other := range o.fields() {
		if field := s.field(other.Name, i); field == nil {
			s.Inner = append(s.Inner, other)
		} else if *field, err = field.merge(other); err != nil {
			return s, fmt.Errorf("%s.%w", s.Name, err)
		}
	}
	if len(s.Inner) > maxFields {
		return s, tooManyFields(s.Name)
	}
	return s, nil
}

func (s *Shape) isWide() bool { return s.Kind == record.Decimal && s.Digits+s.Scale > narrowDigits }

// storedAs reports whether two shapes give the same bytes for the values that both hold.
func (s Shape) storedAs(o Shape) bool {
	if s.Kind == record.List && o.Kind == record.List {
		return s.item().storedAs(o.item())
	}
	return s.Name == o.Name && s.Kind == o.Kind && s.Scale == o.Scale && s.Fine == o.Fine && s.isWide() == o.isWide() &&
		slices.EqualFunc(s.Inner, o.Inner, Shape.storedAs)
}
