package tree

import (
	"encoding/json"
	"errors"
	"slices"
	"unique"

	"tranche/internal/format"
	"tranche/internal/record"
)

// maxSiblings bounds the names remembered to notice an element that occurs again.
const maxSiblings = 1000

// walker follows a document from record to record. As it is, it is a format.Scanner.
type walker struct {
	*decoder
	plan   *plan
	syntax Syntax
	arena  record.Arena
	place
	path    Path // of the innermost open node
	offset  int64
	line    int64 // of text[counted]
	text    []byte
	counted int

	// take reads a record. Its step starts at used in text, and the record at bytes after that.
	take func(used, at int) (end int, err error)
	// survey, if set, is told of every node, while the records' node is still unknown.
	survey *survey
	// gathering says that context values which follow their records are added to the plan.
	gathering bool
	reached   bool // the records' node was seen, if only as an empty list
}

// place is the part of a position's state that is not the syntax's.
type place struct {
	Open    []frame         `json:"open"` // the document itself, and what is open within it
	Context []held          `json:"context,omitempty"`
	Syntax  json.RawMessage `json:"syntax,omitempty"`
}

type frame struct {
	Name     string   `json:"name,omitempty"`
	List     bool     `json:"list,omitempty"`
	Children []string `json:"children,omitempty"`
}

func (d *decoder) newWalker(p *plan, at format.Position) (w *walker, err error) {
	w = &walker{decoder: d, plan: p, offset: at.Offset, line: at.Line}
	w.place = place{Open: []frame{{List: true}}, Context: make([]held, len(p.Context))}
	if len(at.State) > 0 {
		if err := json.Unmarshal(at.State, &w.place); err != nil {
			return nil, err
		}
	}
	for _, f := range w.Open {
		if !f.List {
			w.path = append(w.path, f.Name)
		}
	}
	w.take = func(int, int) (int, error) { return w.syntax.Skip() }
	w.syntax, err = d.NewSyntax(w.Syntax, &w.arena)
	return w, err
}

func (w *walker) Position() format.Position {
	w.Syntax = w.syntax.State()
	state, _ := json.Marshal(w.place) // plain data cannot fail
	return format.Position{Offset: w.offset, Line: w.line, State: state}
}

func (w *walker) Scan(window []byte, last bool, limit int64) (used int, records int64, err error) {
	used, records, err = w.walk(window, last, limit)
	if errors.Is(err, errBetween) {
		err = Locate(ErrShort, window[used:], w.line)
	}
	return used, records, err
}

// errBetween says that the last text ends between two records, inside the document.
var errBetween = errors.New("the text ends between records")

// walk takes at most limit whole records from text. It ends the life of the values taken before.
func (w *walker) walk(text []byte, last bool, limit int64) (used int, records int64, err error) {
	w.arena.Reset()
	for i := range w.Context {
		w.Context[i].cached = false
	}
	w.text, w.counted = text, 0
	for done := false; records < limit && !done; {
		t, problem := w.syntax.Next(text[used:], last)
		if problem != nil {
			if last && errors.Is(problem, ErrShort) {
				problem = errBetween
			}
			err = w.explain(problem, 0, used, last)
			break
		}
		end, isRecord, problem := w.step(t, used)
		if problem != nil {
			err = w.explain(w.cause(problem, used, last), t.At, used, last)
			break
		}
		if used, done = used+end, t.Kind == Done; isRecord {
			records++
		}
	}
	w.lineAt(used)
	w.offset += int64(used)
	return used, records, err
}

// lineAt returns the line of an offset in text. Offsets must not fall from call to call.
func (w *walker) lineAt(offset int) int64 {
	if offset > w.counted {
		w.line, w.counted = w.line+Lines(w.text[w.counted:offset]), offset
	}
	return w.line
}

// cause looks closer at a node that has no end, as Skip may have run past a mistake in it.
func (w *walker) cause(err error, used int, last bool) error {
	if errors.Is(err, ErrShort) && (last || len(w.text)-used > w.options.Limits.RecordBytes) {
		if _, _, cause := w.syntax.Value(); cause != nil {
			return cause
		}
	}
	return err
}

// explain locates the error of a step that started at used. It returns nil if more text may help.
func (w *walker) explain(err error, at, used int, last bool) error {
	rest := w.text[used:]
	line := w.lineAt(used) - Lines(w.text[used:w.counted])
	switch {
	case last || !errors.Is(err, ErrShort):
		return Locate(err, rest, line)
	case len(rest) > w.options.Limits.RecordBytes:
		return format.TooLarge(line+Lines(rest[:at]), w.options.Limits.RecordBytes)
	}
	return nil
}

// step acts on a token found at an offset of text.
func (w *walker) step(t Token, used int) (end int, isRecord bool, err error) {
	if t.Kind == Done {
		return t.At, false, nil
	}
	if t.Kind == End {
		if t.AfterText && w.survey != nil {
			w.survey.addText(w.path)
		}
		if !w.Open[len(w.Open)-1].List {
			w.path = w.path[:len(w.path)-1]
		}
		w.Open = w.Open[:len(w.Open)-1]
		return t.At, false, nil
	}
	path := append(w.path, t.Name)
	w.path = path[:len(w.path)]
	if slices.Equal(path, w.plan.Node) {
		if w.reached = true; t.Kind == StartNode {
			end, err = w.take(used, t.At)
			if err == nil && end-t.At > w.options.Limits.RecordBytes {
				err = format.TooLarge(w.lineAt(used+t.At), w.options.Limits.RecordBytes)
			}
			for i := 0; i < len(w.Context) && err == nil; i++ {
				w.Context[i].Used = true
			}
			return end, true, err
		}
	}
	end, err = w.pass(t, path, used)
	return end, false, err
}

// pass reads a node that is no record.
func (w *walker) pass(t Token, path Path, used int) (end int, err error) {
	open := false
	var attributes []record.Field
	switch {
	case w.plan.wants(path):
		var v record.Value
		if v, end, err = w.syntax.Value(); err == nil {
			err = w.capture(path, v, t.At)
		}
	case w.survey != nil && w.survey.repeats(path):
		end, err = w.syntax.Skip()
	case len(w.Open) > 2*w.options.Limits.Nesting:
		err = TooDeep(t.At, w.options.Limits.Nesting)
	default:
		end, open, attributes, err = w.syntax.Enter()
	}
	if err == nil {
		err = w.note(t, path, len(attributes) > 0)
	}
	if err != nil || t.Kind == StartList && !open {
		return end, err
	}
	if t.Kind != StartList {
		w.startScope(path, w.offset+int64(used+t.At))
	}
	for i := 0; i < len(attributes) && len(w.Context) > 0; i++ {
		if err := w.capture(append(path, w.Local(attributes[i].Name)), attributes[i].Value, t.At); err != nil {
			return 0, err
		}
	}
	if open {
		name := unique.Make(t.Name).Value()
		if w.Open = append(w.Open, frame{Name: name, List: t.Kind == StartList}); t.Kind != StartList {
			w.path = append(w.path, name)
		}
	}
	return end, nil
}

// note watches for nodes that repeat: to choose the records' node, or to see that the choice holds.
func (w *walker) note(t Token, path Path, hasAttributes bool) error {
	if w.survey == nil && (!w.plan.Chosen || len(path) > len(w.plan.Node)) {
		return nil
	}
	if parent := &w.Open[len(w.Open)-1]; w.Elements {
		if t.Repeats = slices.Contains(parent.Children, t.Name); !t.Repeats && len(parent.Children) < maxSiblings {
			parent.Children = append(parent.Children, unique.Make(t.Name).Value())
		}
	}
	if w.survey != nil {
		w.survey.add(path, t, hasAttributes)
	} else if t.Repeats {
		return Errorf(t.At, "%v", w.ambiguous([]Path{w.plan.Node, path}))
	}
	return nil
}
