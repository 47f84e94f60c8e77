package parquet

import (
	"fmt"
	"strings"

	"github.com/parquet-go/parquet-go/deprecated"
	meta "github.com/parquet-go/parquet-go/format"

	"tranche/internal/record"
)

// levels are the definition and repetition levels at which a node is present.
type levels struct{ def, rep uint8 }

// node is a field of a file's schema, as a record sees it.
type node struct {
	levels
	name        string
	kind        record.Kind
	fields      []*node // a struct's
	item        *node   // a list's or a map's, which repeats at the next levels
	repeated    bool    // a list that is a repeated field, with no group around it
	first, last int     // its leaves are [first, last)

	// A leaf has these.
	physical meta.Type
	width    int // of a value, or 0 if that varies
	convert  converter
	// wallClock says that convert gives a time in UTC which is meant in the job's zone.
	wallClock bool
}

func (n *node) isFlat() bool { return n.convert != nil }

// treeBuilder reads a schema, which lists its elements depth first.
type treeBuilder struct {
	elements []meta.SchemaElement
	leaves   []*node
	options  Options
}

func (b *treeBuilder) children(parent meta.SchemaElement, at levels, depth int) ([]*node, error) {
	if depth > b.options.Limits.Nesting || at.def > 250 {
		return nil, fmt.Errorf("column %s is nested too deeply: flatten it, or raise limits.nesting", parent.Name)
	}
	var fields []*node
	for range parent.NumChildren.V {
		element := b.elements[0]
		b.elements = b.elements[1:]
		field, err := b.field(element, at, depth)
		if err != nil {
			return nil, err
		}
		fields = append(fields, field)
	}
	return fields, nil
}

func (b *treeBuilder) field(e meta.SchemaElement, outer levels, depth int) (n *node, err error) {
	n = &node{levels: outer, name: strings.Clone(e.Name), first: len(b.leaves)}
	if e.RepetitionType.V != meta.Required {
		n.def++
	}
	if e.RepetitionType.V == meta.Repeated {
		n.rep++
	}
	if e.NumChildren.V > 0 {
		if n.fields, err = b.children(e, n.levels, depth+1); err != nil {
			return nil, err
		}
		n.kind = record.Object
		n.unwrap(e)
	} else {
		if err := n.describeLeaf(e, b.options.Zone); err != nil {
			return nil, err
		}
		b.leaves = append(b.leaves, n)
	}
	if n.last = len(b.leaves); e.RepetitionType.V == meta.Repeated {
		return &node{levels: outer, name: n.name, kind: record.List, item: n, repeated: true, first: n.first, last: n.last}, nil
	}
	return n, nil
}

// unwrap makes a list or a map of a group that stands for one, in today's layout or an older one.
func (n *node) unwrap(e meta.SchemaElement) {
	_, isList := e.LogicalType.Value.(*meta.ListType)
	_, isMap := e.LogicalType.Value.(*meta.MapType)
	if old, ok := e.ConvertedType.Get(); ok {
		isList, isMap = isList || old == deprecated.List, isMap || old == deprecated.Map || old == deprecated.MapKeyValue
	}
	if !isList && !isMap || len(n.fields) != 1 || !n.fields[0].repeated {
		return
	}
	item := n.fields[0].item
	n.fields, n.item = nil, item
	if isMap && len(item.fields) == 2 {
		return
	}
	n.kind = record.List
	if len(item.fields) == 1 && item.name != "array" && item.name != n.name+"_tuple" && !item.fields[0].repeated {
		n.item = item.fields[0]
	}
}
