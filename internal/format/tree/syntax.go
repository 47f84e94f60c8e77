package tree

import (
	"encoding/json"

	"tranche/internal/record"
)

// Format is what sets one kind of document apart from the other.
type Format struct {
	// NewSyntax starts at the beginning of a document, or with a state that a Syntax gave.
	NewSyntax func(state json.RawMessage, arena *record.Arena) (Syntax, error)
	// Local returns a name as paths are matched.
	Local func(name string) string
	// Elements says that the root has a name, and that a list is a name that occurs again, as in XML.
	Elements bool
}

// Syntax steps through a document, for one goroutine. After Next has found the start of a node,
// one of Enter, Skip, Value and Record reads on. They return offsets in the text given to Next.
// An error leaves the state as it was, so after ErrShort the step is tried again with more text.
type Syntax interface {
	// Next finds the next token. If last, no text follows.
	Next(text []byte, last bool) (Token, error)
	// Enter reads up to the node's first child. If open is false, it has read the whole node.
	Enter() (end int, open bool, attributes []record.Field, err error)
	// Skip passes over the node quickly. It need not notice every mistake inside.
	Skip() (end int, err error)
	// Value reads the node as a value.
	Value() (v record.Value, end int, err error)
	// Record reads the node into a row. A fault is a reason to reject a record that is well-formed.
	Record(columns *Columns, row []record.Value) (end int, fault string, err error)
	State() json.RawMessage
}

// Token is a step through a document.
type Token struct {
	Name string // of a node that starts; an array's items have the array's name
	At   int    // the offset of a node that starts, or else the offset after the token
	Kind TokenKind
	// Repeats says that a node is known to be one of several, as an array's item is.
	Repeats bool
	// AfterText says that an element's end follows text.
	AfterText bool
}

// TokenKind says what a Token is.
type TokenKind uint8

// The kinds of token.
const (
	StartNode TokenKind = iota
	StartList           // an array, which a path passes through to its items
	StartNull           // a null in place of a node
	End                 // of the node or list that was entered last
	Done                // the end of the document
)
