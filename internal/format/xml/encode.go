package xml

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tranche/internal/format"
	"tranche/internal/format/tree"
	"tranche/internal/job"
	"tranche/internal/record"
)

// NewEncoder writes a document. Each row is the last element of f.Node, inside the others, and
// /rows/row by default. If the node has one name, a row is the root, so a document holds only one.
func NewEncoder(f job.FileFormat, schema record.Schema) (format.Encoder, error) {
	return newEncoder(f, schema, `<?xml version="1.0" encoding="`+escapeName(cmp.Or(f.Encoding, "UTF-8"))+`"?>`+"\n")
}

// NewFragmentEncoder is NewEncoder without the XML declaration, for use inside another document.
func NewFragmentEncoder(f job.FileFormat, schema record.Schema) (format.Encoder, error) {
	return newEncoder(f, schema, "")
}

// defaultPrefix stands for no prefix in a job's namespaces.
const defaultPrefix = "default"

type encoder struct {
	nester     *tree.Nester
	prefixes   []string
	names      map[string]*name // by field name
	row        name
	head, tail []byte

	scratch []byte
}

// name is a field's name as XML spells it.
type name struct {
	field      string
	start, end string  // <name and </name>, or for an attribute ` name="`
	children   []*name // as they last were, which is how they will most often be
}

func (n *name) isElement() bool { return n.end != "" }

func newEncoder(f job.FileFormat, schema record.Schema, declaration string) (format.Encoder, error) {
	e := &encoder{nester: tree.NewNester(schema), prefixes: []string{"xml"}, names: map[string]*name{}, head: []byte(declaration)}
	node := tree.ParsePath(f.Node)
	if len(node) == 0 {
		node = tree.Path{"rows", "row"}
	}
	declared, err := e.declare(f.Namespaces)
	if err != nil {
		return nil, err
	}
	for _, field := range slices.Concat(node, schema.Names()) {
		if err := e.checkPrefix(field); err != nil {
			return nil, err
		}
	}
	levels, err := tree.HeadFields(f.Head, node[1:])
	if err != nil {
		return nil, err
	}
	for i, field := range node {
		element := *e.name(field)
		if !element.isElement() {
			return nil, job.Errorf(0, "node %s must name elements, and %s is none", f.Node, field)
		}
		if i == 0 {
			element.start += declared
		}
		if e.row = element; i == len(levels) {
			break
		}
		if e.head, err = e.appendOpen(e.head, &element, levels[i]); err != nil {
			return nil, job.Errorf(f.Head[0].Line, "head: %v", err)
		}
		e.head, e.tail = append(e.head, '\n'), append([]byte(element.end+"\n"), e.tail...)
	}
	return e, nil
}

// declare learns the prefixes of namespaces, and returns the attributes that declare them.
func (e *encoder) declare(namespaces job.Named[string]) (string, error) {
	var attributes []byte
	for _, ns := range namespaces {
		attributes = append(attributes, " xmlns"...)
		if ns.Name != defaultPrefix && ns.Name != "" {
			if escapeName(ns.Name) != ns.Name || ns.Value == "" {
				return "", job.Errorf(ns.Line, "namespaces: %q needs to be a prefix, or %s, with a URI", ns.Name, defaultPrefix)
			}
			attributes, e.prefixes = append(attributes, ":"+ns.Name...), append(e.prefixes, ns.Name)
		}
		var err error
		if attributes, err = appendEscaped(append(attributes, `="`...), ns.Value, true); err != nil {
			return "", job.Errorf(ns.Line, "namespaces: %s %v", ns.Name, err)
		}
		attributes = append(attributes, '"')
	}
	return string(attributes), nil
}

// checkPrefix refuses a name that has a prefix which is not declared.
func (e *encoder) checkPrefix(field string) error {
	prefix, local, _ := strings.Cut(strings.TrimPrefix(field, "@"), ":")
	if escapeName(prefix) == prefix && escapeName(local) == local && !slices.Contains(e.prefixes, prefix) {
		return job.Errorf(0, "the XML name %s has the prefix %s: add it to namespaces, or rename the field", field, prefix)
	}
	return nil
}

func (e *encoder) name(field string) *name {
	if n := e.names[field]; n != nil {
		return n
	}
	if len(e.names) > 10_000 { // names that are data, such as ids, must not fill the memory
		for _, old := range e.names {
			clear(old.children)
		}
		clear(e.names)
	}
	n := &name{field: strings.Clone(field)}
	e.names[n.field] = n
	bare, isAttribute := strings.CutPrefix(field, "@")
	spelled := escapeName(bare)
	if prefix, local, ok := strings.Cut(bare, ":"); ok && slices.Contains(e.prefixes, prefix) {
		spelled = prefix + ":" + escapeName(local)
	}
	if isAttribute {
		n.start = " " + spelled + `="`
	} else if field != record.OwnText {
		n.start, n.end = "<"+spelled, "</"+spelled+">"
	}
	return n
}

// child is name, for field i of an element.
func (e *encoder) child(element *name, i int, field string) *name {
	for len(element.children) <= i {
		element.children = append(element.children, nil)
	}
	if n := element.children[i]; n == nil || n.field != field {
		element.children[i] = e.name(field)
	}
	return element.children[i]
}

func (e *encoder) Head() []byte   { return e.head }
func (e *encoder) Tail() []byte   { return e.tail }
func (e *encoder) Separator() int { return 0 }

func (e *encoder) Append(dst []byte, row []record.Value) ([]byte, error) {
	out, err := e.appendOpen(dst, &e.row, e.nester.Fields(row))
	if err != nil {
		return dst, err
	}
	return append(append(out, e.row.end...), '\n'), nil
}

// appendOpen appends all of an element but its end tag.
func (e *encoder) appendOpen(dst []byte, element *name, fields []record.Field) (_ []byte, err error) {
	dst = append(dst, element.start...)
	for i := range fields {
		if f := &fields[i]; strings.HasPrefix(f.Name, "@") && !f.Value.IsNull() {
			if dst, err = e.appendText(append(dst, e.child(element, i, f.Name).start...), f.Name, f.Value.Scalar(), true); err != nil {
				return nil, err
			}
			dst = append(dst, '"')
		}
	}
	dst = append(dst, '>')
	for i := range fields {
		f := &fields[i]
		switch n := e.child(element, i, f.Name); {
		case f.Value.IsNull():
		case n.isElement():
			dst, err = e.appendElement(dst, n, f.Value)
		case n.start == "":
			dst, err = e.appendText(dst, element.field, f.Value, false)
		}
		if err != nil {
			return nil, err
		}
	}
	return dst, nil
}

// appendElement appends one element, or one for each item of a list.
func (e *encoder) appendElement(dst []byte, n *name, v record.Value) (_ []byte, err error) {
	switch v.Kind() {
	case record.Null: // only in a list, where it keeps its place
		return append(append(dst, n.start...), ` xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:nil="true"/>`...), nil
	case record.Object:
		dst, err = e.appendOpen(dst, n, v.Fields())
	case record.List:
		for _, item := range v.Items() {
			if item.Kind() == record.List {
				item = record.ObjectValue([]record.Field{{Name: "item", Value: item}})
			}
			if dst, err = e.appendElement(dst, n, item); err != nil {
				return nil, err
			}
		}
		return dst, nil
	default:
		dst, err = e.appendText(append(append(dst, n.start...), '>'), n.field, v, false)
	}
	return append(dst, n.end...), err
}

func (e *encoder) appendText(dst []byte, field string, v record.Value, inAttribute bool) (_ []byte, err error) {
	switch v.Kind() {
	case record.Text:
		dst, err = appendEscaped(dst, v.Text(), inAttribute)
	case record.Object, record.List:
		e.scratch = v.AppendText(e.scratch[:0])
		dst, err = appendEscaped(dst, tree.View(e.scratch), inAttribute)
	default:
		return v.AppendText(dst), nil
	}
	if err != nil {
		return nil, fmt.Errorf("%s %w", field, err)
	}
	return dst, nil
}

var escapes = [...]string{'&': "&amp;", '<': "&lt;", '>': "&gt;", '"': "&quot;", '\r': "&#13;", '\n': "&#10;", '\t': "&#9;"}

// appendEscaped appends s so that any parser gives it back unchanged.
func appendEscaped(dst []byte, s string, inAttribute bool) ([]byte, error) {
	text := record.TextValue(s).Bytes()
	for {
		plain := skipPlain(text, 0, '>')
		if inAttribute {
			plain = skipPlain(text[:plain], 0, '"')
		}
		if dst = append(dst, text[:plain]...); plain == len(text) {
			return dst, nil
		}
		switch c := text[plain]; {
		case int(c) >= len(escapes) || escapes[c] == "":
			return nil, fmt.Errorf("holds the character %+.1q, which XML forbids: remove it in the mapping", text[plain:])
		case !inAttribute && (c == '\n' || c == '\t'):
			dst = append(dst, c)
		default:
			dst = append(dst, escapes[c]...)
		}
		text = text[plain+1:]
	}
}
