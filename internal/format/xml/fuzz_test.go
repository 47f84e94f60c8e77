package xml_test

import (
	"bytes"
	stdxml "encoding/xml"
	"errors"
	"io"
	"maps"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"tranche/internal/format/xml"
	"tranche/internal/job"
	"tranche/internal/record"
)

// contents lists, by path, the text of each attribute and element in document order.
// White space counts only in an element without children.
type contents map[string]string

func squeeze(text string) string { return strings.Join(strings.Fields(text), "") }

func (c contents) add(path string, v record.Value) {
	switch v.Kind() {
	case record.List:
		for _, item := range v.Items() {
			c.add(path, item)
		}
	case record.Object:
		for _, f := range v.Fields() {
			if name, isAttribute := strings.CutPrefix(f.Name, "@"); isAttribute {
				c[path+"/@"] += "|" + name[strings.Index(name, ":")+1:] + "=" + squeeze(f.Value.Text())
			} else if f.Name != record.OwnText {
				c.add(path+"/"+f.Name, f.Value)
			}
		}
		if own := v.Field(record.OwnText).Text(); v.Scalar().Kind() == record.Object {
			c[path] += "|" + squeeze(own)
		} else {
			c[path] += "|" + own
		}
	default:
		c[path] += "|" + v.Text()
	}
}

func standard(text []byte) (contents, error) {
	type open struct {
		path, own string
		parent    bool
	}
	c, stack := contents{"": "|"}, []open{{}}
	for decoder := stdxml.NewDecoder(bytes.NewReader(text)); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return c, nil
		} else if err != nil {
			return nil, err
		}
		top := &stack[len(stack)-1]
		switch token := token.(type) {
		case stdxml.StartElement:
			top.parent = true
			path := top.path + "/" + token.Name.Local
			for _, a := range token.Attr {
				if a.Name.Space != "xmlns" && a.Name != (stdxml.Name{Local: "xmlns"}) {
					c[path+"/@"] += "|" + a.Name.Local + "=" + squeeze(a.Value)
				}
			}
			stack = append(stack, open{path: path})
		case stdxml.CharData:
			top.own += string(token)
		case stdxml.EndElement:
			if top.parent {
				top.own = squeeze(top.own)
			}
			c[top.path] += "|" + top.own
			stack = stack[:len(stack)-1]
		}
	}
}

var (
	// The standard library lets pass some of what XML forbids.
	stricter = regexp.MustCompile(`after its root|an XML tag|twice|limits.nesting|a comment or CDATA|is not a character|a name but found '[:!]'`)
	// It also has the names of an older edition, and checks what does not matter to the data.
	laxer = regexp.MustCompile(`invalid XML name|expected (element|attribute) name|not allowed in comments|unescaped \]\]>|target name|unsupported version|CharsetReader`)
	// Here the two read differently on purpose.
	apart = regexp.MustCompile(`:nil|<!D|xmlns:?\s*=\s*.xmlns|:[^\s=>]*:|:[\s=>/]`)
)

func FuzzParse(f *testing.F) {
	f.Add([]byte(`<?xml version="1.0"?><a xmlns:p="u" p:k='1&amp;'>x<b>é&#233;&#x41;</b><!-- c --><p:c/><b><![CDATA[<&]]> </b></a>`))
	f.Add([]byte("<a>\r\n <b c=\"1\n2\" d='\"'> long enough\r for words </b >\n<?p i?></a>\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		value, err := xml.Parse(text[:len(text):len(text)], new(record.Arena), job.Limits{})
		if err == nil && !utf8.Valid(value.AppendJSON(nil)) {
			t.Fatalf("%q gave invalid UTF-8", text)
		}
		want, wantErr := standard(text)
		switch {
		case apart.Match(text) || xml.DeclaredEncoding(text) != "":
		case err != nil && wantErr == nil && len(want) > 1 && !stricter.MatchString(err.Error()):
			t.Fatalf("%q: %v", text, err)
		case err == nil && wantErr != nil && !laxer.MatchString(wantErr.Error()):
			t.Fatalf("%q passed: %v", text, wantErr)
		case err == nil && wantErr == nil:
			got := contents{}
			if got.add("", value); !maps.Equal(got, want) {
				t.Fatalf("%q:\n got %q\nwant %q", text, got, want)
			}
		}
	})
}
