package job

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// node is a YAML value with its aliases resolved. A scalar keeps its source text, so that the
// setting it is for decides what 010, 1.10 or no mean.
type node struct {
	form    form
	line    int
	text    string
	quoted  bool
	items   []*node
	entries Named[*node]
}

type form uint8

const (
	scalarForm form = iota
	listForm
	mappingForm
)

// blank reports whether nothing at all follows the key.
func (n *node) blank() bool { return n.form == scalarForm && !n.quoted && n.text == "" }

func (n *node) null() bool {
	return n.blank() || n.form == scalarForm && !n.quoted && (n.text == "~" || strings.EqualFold(n.text, "null"))
}

func (n *node) find(key string) *Entry[*node] {
	if n != nil {
		if i := n.entries.Index(key); i >= 0 {
			return &n.entries[i]
		}
	}
	return nil
}

func parseYAML(text []byte) (*node, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil || !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return nil, Errorf(0, "the job file is not UTF-8 text: save it as UTF-8")
	}
	source := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text) + "\n")
	// Text pasted from a web page has no-break spaces in its indentation and around its keys.
	source = regexp.MustCompile(`(?m)^[ \x{A0}-]*([\w.-]+[ \x{A0}]*:[ \x{A0}]*)?`).ReplaceAllStringFunc(source, strings.NewReplacer("\u00a0", " ").Replace)
	tokens := lexer.Tokenize(source)
	for _, t := range tokens {
		if t.Type == token.TagType {
			return nil, Errorf(t.Position.Line, "YAML reads %s as a tag: %s", t.Value, quoteIt)
		}
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		return nil, syntaxError(err, strings.Split(source, "\n"))
	}
	bodies := slices.DeleteFunc(file.Docs, func(d *ast.DocumentNode) bool {
		return d.Body == nil || d.Body.Type() == ast.DirectiveType
	})
	switch len(bodies) {
	case 0:
		return nil, Errorf(0, "the job file is empty: `tranche init SOURCE` prints one to start from")
	case 1:
		return anchors{}.resolve(bodies[0].Body)
	}
	return nil, Errorf(bodies[1].Body.GetToken().Position.Line, "a job file holds one job: remove the --- above, or split the file")
}

const quoteIt = "put the whole value in single quotes"

// syntaxError looks at the line that YAML stumbled on for the usual causes.
func syntaxError(err error, lines []string) error {
	var cause yaml.Error
	if !errors.As(err, &cause) || cause.GetToken() == nil {
		return Errorf(0, "the job file is not valid YAML: %v", err)
	}
	at := min(max(cause.GetToken().Position.Line, 1), len(lines))
	for _, known := range []struct{ pattern, fix string }{
		{`^ *\t`, "indent with spaces, not tabs"},
		{`\x{A0}`, "the line has a no-break space: type an ordinary one"},
		{"^ *```", "remove the ``` lines that were copied with the job"},
		{`[{,] *\w+: +[^"'{,]*\$?\{[\w.:/-]+\}`, "inside { }, a value with braces needs quotes"},
		{`: +"[^"]*\\`, `in double quotes a backslash starts an escape: use single quotes`},
		{`(:|^ *-) +[^ '"{\[].*\?.*: `, `YAML takes the ": " of "a ? b : c" for a key: ` + quoteIt},
		{`(:|^ *-) +("[^"]*"|'[^']*') *[^ ,}\]#]`, "YAML ends the value at its first closing quote: " + quoteIt},
		{`: +[^ '"{\[].*:( |$)`, `YAML takes the second ": " for a key: start a new line there, or ` + quoteIt},
		{"[{\\[].*[^ :,][\\[{]|: +[@`%*!|>\\[]", "YAML gives a character here a meaning of its own: " + quoteIt},
	} {
		if regexp.MustCompile(known.pattern).MatchString(lines[at-1]) {
			return Errorf(at, "not valid YAML: %s", known.fix)
		}
	}
	return Errorf(at, "not valid YAML (%s): check the indentation, and the space after each colon", cause.GetMessage())
}

// anchors holds the values that aliases can repeat.
type anchors map[string]*node

func (a anchors) resolve(from ast.Node) (*node, error) {
	at := from.GetToken()
	n := &node{line: at.Position.Line}
	switch from := from.(type) {
	case *ast.MappingNode:
		return n, a.resolveEntries(n, from.Values)
	case *ast.MappingValueNode:
		return n, a.resolveEntries(n, []*ast.MappingValueNode{from})
	case *ast.SequenceNode:
		n.form = listForm
		for _, value := range from.Values {
			item, err := a.resolve(value)
			if err != nil {
				return nil, err
			}
			n.items = append(n.items, item)
		}
	case *ast.AnchorNode:
		value, err := a.resolve(from.Value)
		a[from.Name.GetToken().Value] = value
		return value, err
	case *ast.AliasNode:
		name := from.Value.GetToken().Value
		if a[name] == nil {
			return nil, Errorf(n.line, "YAML reads *%s as an alias, and there is no &%[1]s above it: %s", name, quoteIt)
		}
		return a[name], nil
	case *ast.MappingKeyNode:
		return nil, Errorf(n.line, "YAML gives %q a meaning of its own: %s", at.Value, quoteIt)
	case *ast.LiteralNode:
		n.text, n.quoted = from.Value.Value, true
	default:
		n.quoted = at.Type == token.SingleQuoteType || at.Type == token.DoubleQuoteType
		if at.Type != token.ImplicitNullType {
			n.text = at.Value
		}
	}
	return n, nil
}

func (a anchors) resolveEntries(n *node, pairs []*ast.MappingValueNode) error {
	n.form = mappingForm
	var merged Named[*node]
	for _, pair := range pairs {
		key, err := a.resolve(pair.Key)
		if err != nil {
			return err
		}
		value, err := a.resolve(pair.Value)
		if err != nil {
			return err
		}
		if first := n.find(key.text); first != nil {
			return Errorf(key.line, "%q is already set on line %d: keep one", key.text, first.Line)
		}
		if !pair.Key.IsMergeKey() {
			n.entries = append(n.entries, Entry[*node]{key.text, value, key.line})
			continue
		}
		for _, part := range value.asList() {
			if part.form != mappingForm {
				return Errorf(key.line, "<< takes an alias of a mapping")
			}
			merged = append(merged, part.entries...)
		}
	}
	own := len(n.entries)
	for _, e := range merged {
		if n.find(e.Name) == nil {
			n.entries = slices.Insert(n.entries, len(n.entries)-own, e)
		}
	}
	return nil
}

// asList lets one value stand for a list of one.
func (n *node) asList() []*node {
	if n.form == listForm {
		return n.items
	}
	return []*node{n}
}
