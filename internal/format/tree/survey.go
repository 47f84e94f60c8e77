package tree

import (
	"fmt"
	"slices"
	"strings"

	"tranche/internal/record"
)

// maxOutline bounds the paths that a survey remembers without a reason, as keys may be data.
const maxOutline = 10_000

// survey outlines a document, to find the node of its records.
type survey struct {
	root      outline
	size      int
	repeating []Path // the highest of them
	emptyList Path   // the highest list, of use if nothing repeats
}

// outline is all the nodes that have one path.
type outline struct {
	children               map[string]*outline
	repeats, list          bool
	hasAttributes, hasText bool
}

func (s *survey) find(path Path) *outline {
	o := &s.root
	for i := 0; i < len(path) && o != nil; i++ {
		o = o.children[path[i]]
	}
	return o
}

func (s *survey) repeats(path Path) bool {
	o := s.find(path)
	return o != nil && o.repeats
}

func (s *survey) add(path Path, t Token, hasAttributes bool) {
	if t.Kind == StartList && (s.emptyList == nil || len(path) < len(s.emptyList)) {
		s.emptyList = path.clone()
	}
	highest := t.Repeats && (len(s.repeating) == 0 || len(path) <= len(s.repeating[0]))
	if s.size > maxOutline && (!highest || len(s.repeating) > 10 && len(path) == len(s.repeating[0])) {
		return
	}
	o := &s.root
	for _, name := range path {
		if o.children[name] == nil {
			if s.size++; o.children == nil {
				o.children = map[string]*outline{}
			}
			o.children[strings.Clone(name)] = &outline{}
		}
		o = o.children[name]
	}
	o.hasAttributes, o.list = o.hasAttributes || hasAttributes, o.list || t.Kind == StartList
	if highest && !o.repeats {
		o.repeats = true
		s.repeating = append(slices.DeleteFunc(s.repeating, func(p Path) bool { return len(p) > len(path) }), path.clone())
	}
}

func (s *survey) addText(path Path) {
	if o := s.find(path); o != nil {
		o.hasText = true
	}
}

func (p Path) clone() Path {
	names := make(Path, len(p))
	for i, name := range p {
		names[i] = strings.Clone(name)
	}
	return names
}

// choose returns the highest repeating node. If nothing repeats, the document holds one record or none.
func (d *decoder) choose(s *survey) (Path, error) {
	// Go down through wrappers, which hold one child and nothing else.
	var path Path
	o := &s.root
	for len(o.children) == 1 && !o.repeats {
		var name string
		for name = range o.children {
		}
		child := o.children[name]
		if d.Elements && len(path) > 0 && isPlural(path[len(path)-1], name) {
			return append(path, name), nil // <orders> with one <order>, whatever repeats in that
		}
		if len(path) > 0 && len(child.children) == 0 && !child.hasAttributes && (child.hasText || !d.Elements) {
			break // a field
		}
		path, o = append(path, name), child
	}
	switch {
	case len(s.repeating) > 1:
		return nil, d.ambiguous(s.repeating)
	case len(s.repeating) == 1:
		return s.repeating[0], nil
	case s.emptyList != nil:
		return s.emptyList, nil
	case len(path) == 0, d.Elements && len(o.children) == 0 && !o.hasText && (len(path) == 1 || !o.hasAttributes):
		return nil, nil // nothing but wrappers
	}
	return path, nil
}

func isPlural(many, one string) bool {
	many, one = record.FoldName(many), record.FoldName(one)
	return slices.Contains([]string{one + "s", one + "es", strings.TrimSuffix(one, "y") + "ies", one + "list", "listof" + one, "arrayof" + one}, many)
}

func (d *decoder) ambiguous(candidates []Path) error {
	return fmt.Errorf("the records may be at %s: set node to one of them", d.showAll(candidates))
}

func (d *decoder) showAll(paths []Path) string {
	var shown []string
	for _, path := range paths[:min(len(paths), 10)] {
		shown = append(shown, d.show(path))
	}
	return strings.Join(shown, " or ")
}

// missing returns an error for a node that a document lacks, unless it plainly has no records.
func (d *decoder) missing(s *survey, node Path) error {
	depth := len(node) - 1
	for depth > 0 && s.find(node[:depth]) == nil {
		depth--
	}
	parent := s.find(node[:depth])
	// XML has no empty list: a day without records leaves only a wrapper, and maybe a header.
	quiet := d.Elements && depth > 0 && depth == len(node)-1 && len(s.repeating) == 0 && !parent.holds(record.FoldName(node[depth]))
	if quiet || len(parent.children) == 0 && (d.Elements || depth == 0 || parent.list) {
		return nil
	}
	candidates := s.repeating
	if chosen, _ := d.choose(s); len(candidates) == 0 && chosen != nil {
		candidates = []Path{chosen}
	}
	if len(candidates) == 0 {
		return fmt.Errorf("the document has no node %s", d.show(node))
	}
	return fmt.Errorf("the document has no node %s: its records may be at %s", d.show(node), d.showAll(candidates))
}

// holds reports whether some node within has a folded name.
func (o *outline) holds(folded string) bool {
	for name, child := range o.children {
		if record.FoldName(name) == folded || child.holds(folded) {
			return true
		}
	}
	return false
}
