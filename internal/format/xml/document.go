package xml

import (
	"bytes"
	"encoding/json"
	"strings"
	"unique"

	"tranche/internal/format"
	"tranche/internal/format/tree"
	"tranche/internal/record"
)

// NewDecoder reads the records of an XML document.
func NewDecoder(options format.Options) (format.Decoder, error) {
	var prefixes map[string]string
	for _, ns := range options.Namespaces {
		if prefixes == nil {
			prefixes = map[string]string{}
		}
		if ns.Name != defaultPrefix && ns.Name != "" {
			prefixes[ns.Value] = ns.Name + ":"
		}
	}
	return tree.NewDecoder(tree.Format{
		Elements: true,
		Local:    localField,
		NewSyntax: func(state json.RawMessage, arena *record.Arena) (tree.Syntax, error) {
			s := &syntax{parser: newParser(arena, options.Limits)}
			if s.prefixes = prefixes; len(state) == 0 {
				return s, nil
			}
			err := json.Unmarshal(state, &s.place)
			s.bindings = s.place.Bindings
			return s, err
		},
	}, options), nil
}

// localField drops the prefix from the name of an element or an "@attribute".
func localField(name string) string {
	local := localName(name)
	if local != name && name[0] == '@' {
		return "@" + local
	}
	return local
}

type syntax struct {
	parser
	place place
	tags  []tags // by column

	text      []byte
	at        int    // of the current start tag
	qualified string // its name
}

// place is what must be known to go on from a position.
type place struct {
	Open     []openElement `json:"open,omitempty"`
	Bindings []binding     `json:"bindings,omitempty"`
	Rooted   bool          `json:"rooted,omitempty"` // the root has started
}

type openElement struct {
	Name  string `json:"name"`
	Bound int    `json:"bound,omitempty"` // the number of bindings in force within it
}

func (s *syntax) State() json.RawMessage {
	s.place.Bindings = s.bindings[:s.bound()]
	state, _ := json.Marshal(s.place) // plain data cannot fail
	return state
}

func (s *syntax) bound() int {
	if len(s.place.Open) == 0 {
		return 0
	}
	return s.place.Open[len(s.place.Open)-1].Bound
}

func (s *syntax) Next(text []byte, last bool) (t tree.Token, err error) {
	s.bindings, s.values = s.bindings[:s.bound()], 0
	if open := s.place.Open; len(open) == 0 {
		switch t.At = s.misc(text, 0); {
		case t.At == len(text) && last && (s.place.Rooted || len(bytes.Trim(text, " \t\r\n"+tree.BOM)) == 0):
			return tree.Token{Kind: tree.Done, At: t.At}, nil
		case t.At >= 0 && t.At < len(text) && s.place.Rooted:
			t.At = s.secondRoot(t.At)
		}
	} else if t.At = s.nextTag(text); t.At >= 0 && tree.Peek(text, t.At+1) == '/' {
		afterText := t.At > tree.SkipSpace(text, 0)
		if t.At = s.endTag(text, t.At, open[len(open)-1].Name); t.At >= 0 {
			s.place.Open = open[:len(open)-1]
			return tree.Token{Kind: tree.End, At: t.At, AfterText: afterText}, nil
		}
	}
	if t.At < 0 {
		return t, s.err
	}
	var end int
	if s.qualified, t.Name, end = s.name(text, t.At+1); end < 0 {
		return t, s.err
	}
	if s.text, s.at = text, t.At; end == len(text) {
		return t, tree.ErrShort
	}
	return t, nil
}

// nextTag passes over the text, comments and CDATA between elements.
func (s *syntax) nextTag(text []byte) int {
	for i := tree.SkipSpace(text, 0); i >= 0; s.buffer = s.buffer[:0] {
		if tree.Peek(text, i) != '<' {
			i = s.characters(text, i, '<')
		} else if c := tree.Peek(text, i+1); c == '!' || c == '?' {
			i = s.markup(text, i)
		} else {
			return i
		}
	}
	return failed
}

// passed notes that the current element, or its start tag, has been read up to end.
func (s *syntax) passed(end int) (int, error) {
	if end < 0 {
		return 0, s.err
	}
	s.place.Rooted = true
	return end, nil
}

func (s *syntax) Enter() (end int, open bool, attributes []record.Field, err error) {
	var t tag
	bound := len(s.bindings)
	end, err = s.passed(s.startTag(s.text, s.at, &t))
	attributes, s.fields = s.fields, s.fields[:0]
	if err != nil || t.empty {
		return end, false, attributes, err
	}
	for i := bound; i < len(s.bindings); i++ {
		s.bindings[i] = binding{strings.Clone(s.bindings[i].Prefix), strings.Clone(s.bindings[i].URI)}
	}
	s.place.Open = append(s.place.Open, openElement{unique.Make(t.qualified).Value(), len(s.bindings)})
	return end, true, attributes, nil
}

func (s *syntax) Value() (record.Value, int, error) {
	s.values = 0
	_, value, end := s.element(s.text, s.at, 0)
	end, err := s.passed(end)
	return value, end, err
}

// Skip looks only at the tags that have the element's own name, and at what may hide such tags.
func (s *syntax) Skip() (int, error) {
	text, name := s.text, s.qualified
	for i, depth := s.at, 0; i >= 0; i = nextSuspect(text, i, name[0]) {
		switch c := tree.Peek(text, i+1); {
		case c == '!' || c == '?':
			if i = s.skipMarkup(text, i); i < 0 {
				return 0, s.err
			}
			continue
		case c == '/' && hasName(text[i+2:], name):
			i, depth = s.endTag(text, i, name), depth-1
		case hasName(text[i+1:], name):
			if i = skipTag(text, i+1+len(name)); i < 0 {
				return 0, tree.ErrShort
			} else if text[i-2] != '/' {
				depth++
			}
		default:
			if i++; depth == 0 { // Its own start tag is broken.
				_, end, err := s.Value()
				return end, err
			}
		}
		if depth == 0 || i < 0 {
			return s.passed(i)
		}
	}
	return 0, tree.ErrShort
}

func hasName(text []byte, name string) bool {
	c := tree.Peek(text, len(name))
	return len(text) > len(name) && (c == '>' || c <= ' ' || c == '/') && tree.View(text[:len(name)]) == name
}

// nextSuspect finds a '<' that may start a comment, CDATA, an instruction, or a tag whose name starts with first.
func nextSuspect(text []byte, i int, first byte) int {
	for ; i+10 <= len(text); i += 8 {
		second := record.WordAt(text, i+1)
		kinds := second.Equal(first) | second.Equal('!') | second.Equal('?') | second.Equal('/')&record.WordAt(text, i+2).Equal(first)
		if found := record.WordAt(text, i).Each('<') & kinds; found != 0 {
			return i + found.First()
		}
	}
	if size := bytes.IndexByte(text[i:], '<'); size >= 0 {
		return i + size
	}
	return -1
}

// skipTag returns the offset after the '>' that ends a tag, or -1.
func skipTag(text []byte, i int) int {
	for quote := byte(0); i < len(text); i++ {
		switch c := text[i]; {
		case c == quote:
			quote = 0
		case quote != 0:
		case c == '"' || c == '\'':
			quote = c
		case c == '>':
			return i + 1
		}
	}
	return -1
}
