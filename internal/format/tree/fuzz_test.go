package tree_test

import (
	stdjson "encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"

	"tranche/internal/format/xml"
	"tranche/internal/job"
	"tranche/internal/record"
)

// FuzzStreaming checks that streaming accepts only what a whole parse does, and gives the same records however it is split.
func FuzzStreaming(f *testing.F) {
	f.Add(`<a xmlns:p="u"><h k="1">x</h><r p:n="1"><r/>&amp;<![CDATA[</r>]]></r><!-- c --><r><v u="1">2</v></r></a>`, uint16(30), uint8(0))
	f.Add(`<a><r><r n="1"/><h>2</h></r><r><h/><r/></r></a>`, uint16(9), uint8(9))
	f.Add(`{"h":"\"]","r":[{"a":1.5e3,"b":[null,{}]},2,{"a":"\u00e9"}]}`, uint16(20), uint8(1))
	f.Add(`{"r":[{"r":[{"a":1}],"h":2},{"h":[3],"r":{}}]}`, uint16(11), uint8(10))
	f.Add("{\"a\":1,\"b\":\"x\"}\r\n\n{\"b\":[],\"a\":\n{}", uint16(5), uint8(2))
	const plain = `{"n":1234567,"d":0.25, "a_long_name_of_a_field": "some plain text","z":null}`
	f.Add(strings.Repeat(plain+"\n", 4), uint16(0), uint8(2))
	f.Add("["+strings.Repeat(plain+",", 3)+"{}]", uint16(0), uint8(1))
	f.Add("<a>"+strings.Repeat("<r><n>1</n><p:long_name_of_a_field>text</p:long_name_of_a_field></r>", 3)+"</a>", uint16(0), uint8(0))
	f.Fuzz(func(t *testing.T, text string, split uint16, mode uint8) {
		s := source{as: []newDecoder{asXML, asJSON, asLines}[mode%3], text: text}
		if root := []string{"/a", ""}; mode%3 < 2 && mode >= 9 {
			s.node, s.context = root[mode%3]+"/r/r", "h="+root[mode%3]+"/r/h"
		}
		p, err := s.probe()
		if err != nil {
			return
		}
		want, wantLines, err := p.shown(math.MaxInt64, 0)
		if err != nil {
			t.Fatalf("the probe passed what reading refuses: %v", err)
		}
		got, lines, err := p.shown(1, int(split)%(len(text)+1))
		if err != nil || fmt.Sprint(got, lines) != fmt.Sprint(want, wantLines) {
			t.Fatalf("split: %v %v, %v\nwhole: %v %v", got, lines, err, want, wantLines)
		}
		switch text = strings.ReplaceAll(text, "\uFEFF", " "); {
		case mode%3 == 0 && strings.TrimSpace(text) != "" && xml.DeclaredEncoding([]byte(s.text)) == "":
			_, err = xml.Parse([]byte(s.text), new(record.Arena), job.Limits{Nesting: 1000})
		case mode%3 == 1:
			for values := stdjson.NewDecoder(strings.NewReader(text)); err == nil && values.More(); {
				err = values.Decode(new(stdjson.RawMessage))
			}
		case mode%3 == 2 && strings.Contains(text, "\n"):
			for i, line := range strings.Split(text, "\n") {
				for j := range lines {
					if lines[j] == int64(i+1) && !strings.HasPrefix(got[j], "fault") && !stdjson.Valid([]byte(line)) {
						t.Fatalf("line %d passed as %s", i+1, got[j])
					}
				}
			}
		}
		if err != nil {
			t.Fatalf("streaming passed what a whole parse refuses: %v", err)
		}
	})
}
