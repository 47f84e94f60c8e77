package json

import (
	"bytes"
	"encoding/json"
	"math/bits"
	"unique"

	"tranche/internal/format"
	"tranche/internal/format/tree"
	"tranche/internal/record"
)

// NewDecoder reads the records of a JSON document, or of several that follow one another.
func NewDecoder(options format.Options) (format.Decoder, error) {
	return tree.NewDecoder(tree.Format{
		Local: func(name string) string { return name },
		NewSyntax: func(state json.RawMessage, arena *record.Arena) (tree.Syntax, error) {
			s := &syntax{parser: newParser(arena, options.Limits), open: []container{{}}}
			if len(state) == 0 {
				return s, nil
			}
			return s, json.Unmarshal(state, &s.open)
		},
	}, options), nil
}

type syntax struct {
	rowParser
	open []container // the file itself, and what is open within it

	text  []byte
	last  bool
	token tree.Token
}

type container struct {
	Closer byte   `json:"closer,omitempty"`
	Name   string `json:"name,omitempty"` // of an array
	Filled bool   `json:"filled,omitempty"`
}

func (s *syntax) State() json.RawMessage {
	state, _ := json.Marshal(s.open) // plain data cannot fail
	return state
}

func (s *syntax) Next(text []byte, last bool) (tree.Token, error) {
	within := &s.open[len(s.open)-1]
	t := tree.Token{Name: within.Name, At: tree.SkipSpace(text, 0), Repeats: within.Closer == ']'}
	switch c := tree.Peek(text, t.At); {
	case within.Closer == 0:
		if bytes.HasPrefix(text[t.At:], []byte(tree.BOM)) {
			t.At = tree.SkipSpace(text, t.At+len(tree.BOM))
		}
		if t.Repeats = within.Filled; last && t.At == len(text) {
			return tree.Token{Kind: tree.Done, At: t.At}, nil
		}
	case c == within.Closer:
		s.open = s.open[:len(s.open)-1]
		return tree.Token{Kind: tree.End, At: t.At + 1}, nil
	case within.Filled && c != ',':
		return t, unexpected(text, t.At, "',' or '"+string(within.Closer)+"'")
	case within.Filled:
		t.At = tree.SkipSpace(text, t.At+1)
	}
	if within.Closer == '}' {
		if t.Name, t.At = s.key(text, t.At); t.At < 0 {
			return t, s.err
		}
	}
	switch c := tree.Peek(text, t.At); {
	case t.At == len(text):
		return t, tree.ErrShort
	case c == '[' && within.Closer != ']':
		t.Kind, t.Repeats = tree.StartList, false
	case c == 'n' && within.Closer != ']':
		t.Kind = tree.StartNull
	}
	s.text, s.last, s.token = text, last, t
	return t, nil
}

// passed notes that the current value, or its opening bracket, has been read up to end.
func (s *syntax) passed(end int) (int, error) {
	if end < 0 {
		return 0, s.err
	}
	if s.text[end-1]-'0' <= 9 && end == len(s.text) && !s.last {
		return 0, tree.ErrShort // The number may go on.
	}
	s.open[len(s.open)-1].Filled = true
	return end, nil
}

func (s *syntax) Enter() (end int, open bool, _ []record.Field, err error) {
	inner := container{Closer: '}'}
	if s.token.Kind == tree.StartList {
		inner = container{Closer: ']', Name: unique.Make(s.token.Name).Value()}
	} else if s.text[s.token.At] != '{' {
		_, end, err = s.Value()
		return end, false, nil, err
	}
	end, err = s.passed(s.token.At + 1)
	s.open = append(s.open, inner)
	return end, true, nil, err
}

func (s *syntax) Value() (record.Value, int, error) {
	value, end := s.whole(s.text, s.token.At)
	end, err := s.passed(end)
	return value, end, err
}

func (s *syntax) Record(columns *tree.Columns, row []record.Value) (int, string, error) {
	end, err := s.passed(s.row(s.text, s.token.At, columns, row))
	return end, s.doubt, err
}

func (s *syntax) Skip() (int, error) {
	if opener := s.text[s.token.At]; opener == '{' || opener == '[' {
		end := skipBrackets(s.text, s.token.At)
		if end < 0 {
			return 0, tree.ErrShort
		}
		if s.text[end-1] == opener+2 { // its closer
			return s.passed(end)
		}
	}
	_, end, err := s.Value()
	return end, err
}

// skipBrackets returns the offset after the bracket that closes the one at i, or -1.
func skipBrackets(text []byte, i int) int {
	const caseBits = 0x2020202020202020 // which make [ and ] into { and }
	depth, inString := 0, false
	for i < len(text) {
		var quotes record.Word
		for ; i+8 <= len(text); i += 8 {
			w := record.WordAt(text, i)
			if stop := (w | caseBits).Equal('{') | (w | caseBits).Equal('}') | w.Equal('\\'); stop != 0 {
				quotes ^= w.Each('"') & (stop&-stop - 1)
				i += stop.First()
				break
			}
			quotes ^= w.Each('"')
		}
		inString = inString != (bits.OnesCount64(uint64(quotes))%2 == 1)
		switch c := tree.Peek(text, i); {
		case c == '"':
			inString = !inString
		case c == '\\':
			i++
		case inString:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			if depth--; depth == 0 {
				return i + 1
			}
		}
		i++
	}
	return -1
}
