package record

// Arena hands out memory for the values of one batch, and reuses it after Reset.
type Arena struct {
	bytes  slab[byte]
	values slab[Value]
	fields slab[Field]
}

// Bytes returns n stale bytes.
func (a *Arena) Bytes(n int) []byte { return a.bytes.take(n) }

// Values returns n stale values.
func (a *Arena) Values(n int) []Value { return a.values.take(n) }

// Fields returns n stale fields.
func (a *Arena) Fields(n int) []Field { return a.fields.take(n) }

// Reset ends the life of everything handed out.
func (a *Arena) Reset() { a.bytes.used, a.values.used, a.fields.used = 0, 0, 0 }

// Clone copies all that v borrows into the arena.
func (a *Arena) Clone(v Value) Value {
	switch v.Kind() {
	case Text, Bytes:
		clone := BytesValue(append(a.Bytes(int(v.num))[:0], v.Text()...))
		clone.tag = v.tag
		return clone
	case List:
		items := a.Values(int(v.num))
		for i, item := range v.Items() {
			items[i] = a.Clone(item)
		}
		return ListValue(items)
	case Object:
		fields := a.Fields(int(v.num))
		for i, f := range v.Fields() {
			fields[i] = Field{a.Clone(TextValue(f.Name)).Text(), a.Clone(f.Value)}
		}
		return ObjectValue(fields)
	default:
		return v
	}
}

type slab[T any] struct {
	block []T
	used  int
}

// take starts a larger block when one is full. Values in the old block keep it alive.
func (s *slab[T]) take(n int) []T {
	if len(s.block)-s.used < n {
		s.block, s.used = make([]T, 2*len(s.block)+n), 0
	}
	s.used += n
	return s.block[s.used-n : s.used : s.used]
}
