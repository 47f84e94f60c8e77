package mapping

import (
	"math"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/segmentio/asm/ascii"
)

// pattern is a regular expression with a quick way for the usual case: a plain row of repeated
// character sets, such as ^([A-Z]+)-\d{4}, on ASCII text. Package regexp does all else.
type pattern struct {
	*regexp.Regexp
	atoms []atom // nil if the pattern is not that plain
}

// atom is a greedy repeat of a set of characters, or else an anchor or the edge of a group.
type atom struct {
	op          syntax.Op // OpRepeat, OpBeginText, OpEndText or OpCapture
	set         [256]bool
	least, most int
	edge        int // its place among the positions of a match
}

func newPattern(full *regexp.Regexp) *pattern {
	p := &pattern{Regexp: full}
	if tree, err := syntax.Parse(full.String(), syntax.Perl); err != nil || full.NumSubexp() >= len(search{}.at)/2 || !p.add(tree) {
		p.atoms = nil
	}
	return p
}

// add appends the atoms of a tree, and reports whether it is plain.
func (p *pattern) add(tree *syntax.Regexp) bool {
	switch tree.Op {
	case syntax.OpConcat:
		return !slices.ContainsFunc(tree.Sub, func(part *syntax.Regexp) bool { return !p.add(part) })
	case syntax.OpCapture:
		p.atoms = append(p.atoms, atom{op: tree.Op, edge: 2 * tree.Cap})
		plain := p.add(tree.Sub[0])
		p.atoms = append(p.atoms, atom{op: tree.Op, edge: 2*tree.Cap + 1})
		return plain
	case syntax.OpBeginText, syntax.OpEndText:
		p.atoms = append(p.atoms, atom{op: tree.Op})
	case syntax.OpLiteral:
		for _, r := range tree.Rune {
			p.addSet(func(c rune) bool { return c == r || tree.Flags&syntax.FoldCase != 0 && unicode.ToUpper(c) == r })
		}
	case syntax.OpCharClass:
		p.addSet(func(c rune) bool { i, exact := slices.BinarySearch(tree.Rune, c); return exact || i%2 == 1 })
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		p.addSet(func(c rune) bool { return c != '\n' || tree.Op == syntax.OpAnyChar })
	case syntax.OpStar, syntax.OpPlus, syntax.OpQuest, syntax.OpRepeat:
		return p.addRepeat(tree)
	default:
		return false
	}
	return true
}

func (p *pattern) addSet(has func(rune) bool) {
	a := atom{op: syntax.OpRepeat, least: 1, most: 1}
	for c := range rune(utf8.RuneSelf) {
		a.set[c] = has(c)
	}
	p.atoms = append(p.atoms, a)
}

func (p *pattern) addRepeat(tree *syntax.Regexp) bool {
	at := len(p.atoms)
	if tree.Flags&syntax.NonGreedy != 0 || !p.add(tree.Sub[0]) || len(p.atoms) != at+1 || p.atoms[at].least != 1 || p.atoms[at].most != 1 {
		return false
	}
	a := &p.atoms[at]
	a.least, a.most = bit(tree.Op == syntax.OpPlus), math.MaxInt32
	switch tree.Op {
	case syntax.OpQuest:
		a.most = 1
	case syntax.OpRepeat:
		if a.least = tree.Min; tree.Max >= 0 {
			a.most = tree.Max
		}
	}
	return true
}

// search is the state of one quick search.
type search struct {
	text string
	at   [20]int // the match and its groups, as package regexp gives them
	// patience runs out where trying again and again would take more than linear time.
	patience int
}

// start reports whether text can be searched quickly.
func (s *search) start(p *pattern, text string) bool {
	s.text, s.patience = text, 16*len(text)+64
	return p.atoms != nil && ascii.ValidString(text)
}

// next finds the first match at or after from. It is unreliable if patience has run out.
func (s *search) next(atoms []atom, from int) bool {
	first := &atoms[0]
	for i := 1; first.op == syntax.OpCapture && i < len(atoms); i++ {
		first = &atoms[i]
	}
	for ; from <= len(s.text) && s.patience > 0; from++ {
		if first.least > 0 && (from == len(s.text) || !first.set[s.text[from]]) {
			continue
		}
		if s.at[0] = from; s.matches(atoms, from) {
			return true
		}
		if first.op == syntax.OpBeginText {
			break
		}
	}
	return false
}

func (s *search) matches(atoms []atom, at int) bool {
	text := s.text
	for i := range atoms {
		switch a := &atoms[i]; a.op {
		case syntax.OpRepeat:
			shortest, end := at+a.least, min(len(text), at+a.most)
			for start := at; ; at++ {
				if at == end || !a.set[text[at]] {
					s.patience -= at - start + 1
					break
				}
			}
			for ; at > shortest && s.patience > 0; at-- {
				if s.matches(atoms[i+1:], at) {
					return true
				}
			}
			if at != shortest {
				return false
			}
		case syntax.OpCapture:
			s.at[a.edge] = at
		default:
			if s.patience--; a.op == syntax.OpBeginText && at != 0 || a.op == syntax.OpEndText && at != len(text) {
				return false
			}
		}
	}
	s.at[1] = at
	return true
}

// quickly looks for the first match, and reports whether it could tell.
func (p *pattern) quickly(s *search, text string) (found, sure bool) {
	if !s.start(p, text) {
		return false, false
	}
	found = s.next(p.atoms, 0)
	return found, s.patience > 0
}

func (p *pattern) occursIn(s *search, text string) bool {
	if found, sure := p.quickly(s, text); sure {
		return found
	}
	return p.MatchString(text)
}

// find returns the positions of the first match and its groups, or nil.
func (p *pattern) find(s *search, text string) []int {
	switch found, sure := p.quickly(s, text); {
	case !sure:
		return p.FindStringSubmatchIndex(text)
	case found:
		return s.at[:]
	}
	return nil
}

func (p *pattern) appendReplaced(dst []byte, s *search, text, replacement string) []byte {
	if s.start(p, text) {
		replaced, done := dst, 0
		for s.next(p.atoms, done) && s.patience > 0 {
			if s.at[0] == s.at[1] {
				s.patience = 0 // Empty matches have rules of their own.
			}
			if replaced = append(replaced, text[done:s.at[0]]...); replacement != "" {
				replaced = p.ExpandString(replaced, replacement, text, s.at[:2*p.NumSubexp()+2])
			}
			done = s.at[1]
		}
		if s.patience > 0 {
			return append(replaced, text[done:]...)
		}
	}
	return append(dst, p.ReplaceAllString(text, replacement)...)
}
