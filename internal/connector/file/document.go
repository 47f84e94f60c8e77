package file

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/encoding/ianaindex"

	"tranche/internal/format"
	"tranche/internal/format/tree"
	"tranche/internal/format/xml"
	"tranche/internal/job"
	"tranche/internal/record"
	"tranche/internal/run"
)

// sameNode refuses files whose records were found at different nodes. A file with a single
// record may have nothing that repeats, or only something within that record.
func sameNode(inputs []*input) error {
	var first *input
	for _, in := range inputs {
		node := in.Layout.Settled["node"]
		if node == "" {
			continue
		}
		if first == nil {
			first = in
		}
		if other := first.Layout.Settled["node"]; other != node {
			return fmt.Errorf("the records of %s seem to be at %s, and those of %s at %s: set node", first.name, other, in.name, node)
		}
	}
	return nil
}

// filledHead returns the target's head, with the name parts in its text filled in.
func (t *target) filledHead() (head job.Named[job.Literal], err error) {
	head = slices.Clone(t.settings.Head)
	var fill func(v *record.Value)
	fill = func(v *record.Value) {
		switch v.Kind() {
		case record.Text:
			*v = record.TextValue(job.NamePart.ReplaceAllStringFunc(v.Text(), func(written string) string {
				text, problem := t.headPart(written)
				err = errors.Join(err, problem)
				return text
			}))
		case record.Object:
			for i := range v.Fields() {
				fill(&v.Fields()[i].Value)
			}
		case record.List:
			for i := range v.Items() {
				fill(&v.Items()[i])
			}
		}
	}
	for i := range head {
		head[i].Value.Value = new(record.Arena).Clone(head[i].Value.Value)
		fill(&head[i].Value.Value)
	}
	return head, err
}

func (t *target) headPart(written string) (string, error) {
	if name, ok := strings.CutPrefix(strings.Trim(written, "{}"), "vars."); ok {
		if fixed := record.ObjectValue(t.env.Variables).Field(name); !fixed.IsAbsent() {
			return fixed.String(), nil
		}
	}
	s, err := parsePart(context.Background(), t.env, t.settings, written)
	switch {
	case s.part != textPart:
		return "", fmt.Errorf("head is the same in every file, so it cannot hold %s: write that as a field of the record", written)
	case err != nil && written[0] != '$':
		return written, nil // braces that are only text
	}
	return s.text, err
}

func newXMLWriting(settings job.FileTarget, schema record.Schema, pack packing) (writing, error) {
	charset, err := charsetOf(settings.Encoding)
	if err != nil {
		return nil, err
	}
	declared := settings.FileFormat
	switch {
	case charset.encoding == nil:
		declared.Encoding = ""
	case charset.marked:
		declared.Encoding = "UTF-16"
	default:
		if name, err := ianaindex.MIME.Name(charset.encoding); err == nil {
			declared.Encoding = name
		}
	}
	text, err := newTextWriting(func() (format.Encoder, error) { return xml.NewEncoder(declared, schema) }, settings, pack)
	if err != nil || len(tree.ParsePath(settings.Node)) != 1 {
		return text, err
	}
	root := rootWriting{text, settings.Node, schema.Width()}
	if settings.RecordsPerFile != 1 && len(settings.NameVariables()) == 0 && !strings.Contains(settings.Path, "{chunk") {
		return nil, root.tooMany()
	}
	return root, nil
}

// rootWriting writes XML files whose root element is the row, so each can hold only one.
type rootWriting struct {
	*textWriting
	node  string
	width int
}

func (r rootWriting) tooMany() error {
	return fmt.Errorf("node %s makes each row the root of a file, which can have only one: set `records_per_file: 1`, or put a wrapper in node, as in /rows/%s", r.node, strings.Trim(r.node, "/"))
}

func (r rootWriting) joiner(ctx context.Context, out run.Draft, state run.Store) (joiner, error) {
	text, err := r.textWriting.joiner(ctx, out, state)
	if err != nil {
		return nil, err
	}
	return &rootJoiner{textJoiner: text.(*textJoiner), root: r}, nil
}

type rootJoiner struct {
	*textJoiner
	root rootWriting
	rows int64
}

func (j *rootJoiner) add(rows slice) error {
	if j.rows += rows.rows; j.rows > 1 {
		return j.root.tooMany()
	}
	return j.textJoiner.add(rows)
}

// finish gives a file without rows an empty root, so that it is still a document.
func (j *rootJoiner) finish() error {
	if j.rows > 0 {
		return j.textJoiner.finish()
	}
	encoder, err := j.newEncoder()
	if err != nil {
		return err
	}
	empty := *j.textWriting
	if empty.tail, err = encoder.Append(nil, make([]record.Value, j.root.width)); err != nil {
		return err
	}
	if empty.tail, err = j.charset.recoder().append(nil, empty.tail); err != nil {
		return err
	}
	j.textWriting = &empty
	return j.textJoiner.finish()
}
