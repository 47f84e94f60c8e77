package tree

import (
	"slices"

	"tranche/internal/job"
	"tranche/internal/record"
	"tranche/internal/record/packed"
)

// maxLateBytes bounds the context values that follow their records, as the plan carries them all.
const maxLateBytes = 1 << 20

// useEach is the remedy for all that context cannot do.
const useEach = "set node to the parent, and make rows of its children with `each`"

// contextValue is a value from outside the records. It holds within its scope: the innermost
// node that is around both it and the records.
type contextValue struct {
	Name  string `json:"name"`
	Path  Path   `json:"path"`
	Scope int    `json:"scope"` // the length of the scope's path
	// Late holds, by the offset of their scope, the packed values that follow a record they belong to.
	Late map[int64][]byte `json:"late,omitempty"`

	line      int // in the job file
	found     bool
	lateBytes int
}

// held is what is known of a context value in the current scope.
type held struct {
	Scope  int64  `json:"scope"` // its offset
	Packed []byte `json:"value,omitempty"`
	Passed bool   `json:"passed,omitempty"` // the value itself has been read
	Used   bool   `json:"used,omitempty"`   // a record has been read

	value   record.Value
	cached  bool
	decoder packed.Decoder
}

// get returns the value, in memory that lasts as long as the arena's.
func (h *held) get(arena *record.Arena) record.Value {
	if len(h.Packed) == 0 {
		return record.Absent()
	}
	if !h.cached {
		var value [1]record.Value
		h.decoder.Decode(value[:], h.Packed)
		h.value, h.cached = arena.Clone(value[0]), true
	}
	return h.value
}

func (d *decoder) contextValues(node Path) ([]contextValue, error) {
	var values []contextValue
	for _, entry := range d.options.Context {
		c := contextValue{Name: entry.Name, Path: d.parsePath(entry.Value), line: entry.Line, Late: map[int64][]byte{}}
		for c.Scope < min(len(node), len(c.Path)) && node[c.Scope] == c.Path[c.Scope] {
			c.Scope++
		}
		if c.Scope == len(node) || c.Scope == len(c.Path) {
			return nil, job.Errorf(entry.Line, "context %s: %s is not outside the records, which are at %s: set node, or read it as a field",
				entry.Name, entry.Value, d.show(node))
		}
		values = append(values, c)
	}
	return values, nil
}

// wants reports whether a node is a context value.
func (p *plan) wants(path Path) bool {
	for i := range p.Context {
		if slices.Equal(p.Context[i].Path, path) {
			return true
		}
	}
	return false
}

// startScope forgets the values whose scope starts anew at a node.
func (w *walker) startScope(path Path, offset int64) {
	for i := range w.plan.Context {
		if c, h := &w.plan.Context[i], &w.Context[i]; slices.Equal(c.Path[:c.Scope], path) {
			h.Scope, h.Packed = offset, append(h.Packed[:0], c.Late[offset]...)
			h.Passed, h.Used, h.cached = false, false, false
		}
	}
}

// capture takes the context values that are v or lie within it.
func (w *walker) capture(path Path, v record.Value, at int) error {
	for i := range w.plan.Context {
		c, h := &w.plan.Context[i], &w.Context[i]
		if len(c.Path) < len(path) || !slices.Equal(c.Path[:len(path)], path) {
			continue
		}
		value, single := w.dig(v, c.Path[len(path):])
		switch {
		case !single || h.Passed:
			return Errorf(at, "context %s: %s occurs more than once for the same records: %s", c.Name, w.show(c.Path), useEach)
		case value.IsAbsent():
			continue
		case h.Used && len(h.Packed) == 0:
			late := packed.AppendValues(nil, []record.Value{value})
			if c.lateBytes += len(late) + 16; !w.gathering || c.lateBytes > maxLateBytes {
				return Errorf(at, "context %s: %s follows its records, too often or too far into the file to look ahead: %s", c.Name, w.show(c.Path), useEach)
			}
			c.Late[h.Scope] = late
		default:
			h.Packed, h.cached = packed.AppendValues(h.Packed[:0], []record.Value{value}), false
		}
		h.Passed, c.found = true, true
	}
	return nil
}

// dig follows a path within a value. It is not single if a list is on the way.
func (w *walker) dig(v record.Value, path Path) (_ record.Value, single bool) {
	for _, name := range path {
		if v.Kind() != record.Object {
			return record.Absent(), v.Kind() != record.List
		}
		i := slices.IndexFunc(v.Fields(), func(f record.Field) bool { return w.Local(f.Name) == name })
		if i < 0 {
			return record.Absent(), true
		}
		v = v.Fields()[i].Value
	}
	return v, true
}
