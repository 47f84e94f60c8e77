package tree_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"tranche/internal/format/tree"
	"tranche/internal/job"
)

func TestXMLSplitsAnywhere(t *testing.T) {
	t.Run("NamespacesHoldInEveryPiece", func(t *testing.T) {
		text := `<all xmlns="urn:a" xmlns:p="urn:p"><r p:id="1"/><r p:id="2"><v>x</v></r></all>`
		source{as: asXML, text: text}.check(t, `{"@id":"1"}`, `{"@id":"2","v":"x"}`)
		source{as: asXML, text: text, namespaces: "a=urn:a mine=urn:p"}.check(t, `{"@mine:id":"1"}`, `{"@mine:id":"2","a:v":"x"}`)
	})
	t.Run("APrefixEndsWithItsElement", func(t *testing.T) {
		text := `<all xmlns:p="urn:p"><g xmlns:p="urn:q"><r><p:v>1</p:v></r></g><g><x:r xmlns:x="urn:x"><p:v>2</p:v></x:r></g></all>`
		source{as: asXML, text: text, node: "/all/g/x:r", namespaces: "q=urn:q"}.check(t, `{"q:v":"1"}`, `{"v":"2"}`)
	})
	t.Run("AnAncestorMayHaveTheRecordsName", func(t *testing.T) {
		source{as: asXML, text: `<r><r><id>1</id></r><r><id>2</id></r></r>`, node: "/r/r"}.check(t, `{"id":"1"}`, `{"id":"2"}`)
	})
	t.Run("AChildMayHaveTheRecordsName", func(t *testing.T) {
		source{as: asXML, text: `<all><r id="1"><r id="9"/><v>a</v></r><r id="2"/></all>`, node: "/all/r"}.
			check(t, `{"@id":"1","r":{"@id":"9"},"r/@id":"9","v":"a"}`, `{"@id":"2"}`)
	})
	t.Run("CommentsAndCDATAHideTags", func(t *testing.T) {
		source{as: asXML, text: `<all><!-- <r>0</r> --><r><v><![CDATA[</r><r>]]></v></r><r a="/>"><?p </r>?><rr/><v>b</v></r ></all>`}.
			check(t, `{"v":"</r><r>"}`, `{"@a":"/>","rr":"","v":"b"}`)
	})
	t.Run("RecordsMayTouch", func(t *testing.T) {
		source{as: asXML, text: `<all><r>1</r><r>2</r><r>3</r></all>`}.check(t, `{"#text":"1"}`, `{"#text":"2"}`, `{"#text":"3"}`)
	})
	t.Run("AChildThatEverRepeatsIsAlwaysAList", func(t *testing.T) {
		source{as: asXML, text: `<all><r><l><t>a</t></l></r><r><l><t>b</t><t>c</t></l><l/></r><r/></all>`}.
			check(t, `{"l":[{"t":["a"]}]}`, `{"l":[{"t":["b","c"]},""]}`, `{}`)
	})
	t.Run("NilEmptyAndAbsentStayApart", func(t *testing.T) {
		source{as: asXML, text: `<all xmlns:xsi="x"><r><v xsi:nil="true"/></r><r><v/></r><r/></all>`}.check(t, `{"v":null}`, `{"v":""}`, `{}`)
	})
}

func TestJSONSplitsAnywhere(t *testing.T) {
	source{as: asJSON, text: `{"meta":{"a":"]}"}, "data":{"orders":[ {"id":1,"t":"\"}\\"} , {"t":"é\u00e9\ud83d\ude00","id":-2.50,"l":[[],{}]} ]},"end":12}`}.
		check(t, `{"id":1,"t":"\"}\\"}`, `{"id":-2.50,"t":"éé😀","l":[[],{}]}`)
	source{as: asJSON, text: `[10,200,null,"x",[1]]`}.check(t, `{"value":10}`, `{"value":200}`, `{"value":null}`, `{"value":"x"}`, `{"value":[1]}`)
	source{as: asJSON, text: `[{"lines":[{"n":1},{"n":2}]},{"lines":null},{"lines":{"n":3}}]`, node: "/lines"}.check(t, `{"n":1}`, `{"n":2}`, `{"n":3}`)
	source{as: asJSON, text: `{"a/b":[{"n":1}],"c":[{"n":2}]}`, node: "/a~1b"}.check(t, `{"n":1}`)
	source{as: asJSON, text: "{\"id\":1,\"l\":[1,2]}\n{\"id\":2}\n"}.check(t, `{"id":1,"l":[1,2]}`, `{"id":2}`)
}

func TestJSONValuesStayAsWritten(t *testing.T) {
	for _, as := range []newDecoder{asLines, asJSON} {
		big := `{"id":9007199254740993,"o":{"n":18446744073709551617},"p":12345678901234567.890}`
		source{as: as, text: big + "\n"}.check(t, big)
		source{as: as, text: "{\"id\":1,\"v\":null}\n{\"id\":2,\"v\":\"\"}\r\n\r\n{\"id\":3}"}.check(t, `{"id":1,"v":null}`, `{"id":2,"v":""}`, `{"id":3}`)
		source{as: as, text: "{\"a\":1,\"a\":1}\n{\"a\":1,\"a\":2}\n{\"a\":{\"b\":1,\"b\":2}}"}.check(t, `{"a":1}`,
			`fault: the key "a" occurs twice with different values: keep one of them: {"a":1,"a":2}`,
			`fault: the key "b" occurs twice with different values: keep one of them: {"a":{"b":1,"b":2}}`)
	}
}

// From the second record on, fields take a quicker way.
func TestTextThatIsNotUTF8IsFoundInARecordLikeTheOthers(t *testing.T) {
	line := func(a string) string { return `{"a":"` + a + `","b":"` + strings.Repeat("b", 100) + `"}` }
	good, bad := line("é"), line("\xe9")
	source{as: asJSON, text: "[" + good + ",\n" + good + ",\n" + bad + ",\n" + good + "]"}.fails(t, "line 3: the text is not valid UTF-8")
	source{as: asLines, text: good + "\n" + good + "\n" + bad + "\n" + good}.check(t, good, good,
		"fault: the text is not valid UTF-8: set encoding, such as `encoding: windows-1252`: "+bad, good)
}

func TestABrokenLineIsOneFault(t *testing.T) {
	source{as: asLines, text: "{\"a\":1}\n{\"a\":\n2}\n7\n{\"a\":\"\xe9\"}\r\n{\"a\":\"\\ud800 \"}\n{\"a\":1e999}\n{\"a\":3}"}.check(t, `{"a":1}`,
		`fault: the line ends before its record is complete: {"a":`,
		`fault: expected nothing after the value but found '}': 2}`,
		`fault: the line is not an object, as the first record is: 7`,
		"fault: the text is not valid UTF-8: set encoding, such as `encoding: windows-1252`: {\"a\":\"\xe9\"}",
		`fault: \ud800 is half of a character: restore the other half or remove it: {"a":"\ud800 "}`,
		`fault: the number 1e999 is out of range: put it in quotes: {"a":1e999}`, `{"a":3}`)
	source{as: asLines, text: "{\"a\":1}\r{\"a\":2}\r"}.check(t, `{"a":1}`, `{"a":2}`)
	source{as: asLines, text: "[1]\n2\n"}.check(t, `{"value":[1]}`, `{"value":2}`)
	source{as: asLines, text: "[\n{\"a\":1}\n]"}.fails(t, "format: json")
	source{as: asLines, text: "{\n \"a\":1\n}"}.fails(t, "format: json")
}

func TestAByteOrderMarkReachesNoName(t *testing.T) {
	source{as: asLines, text: tree.BOM + `{"id":"1"}`}.check(t, `{"id":"1"}`)
	source{as: asJSON, text: tree.BOM + `[{"id":"1"}]`}.check(t, `{"id":"1"}`)
	source{as: asXML, text: tree.BOM + `<?xml version="1.0"?><a><b><id>1</id></b></a><!-- end -->`}.check(t, `{"id":"1"}`)
}

func TestAnEmptyDocumentHasNoRecords(t *testing.T) {
	for _, s := range []source{
		{as: asLines}, {as: asLines, text: "\n \n"}, {as: asJSON}, {as: asJSON, text: "[]"}, {as: asJSON, text: `{"count":0,"data":[]}`},
		{as: asJSON, text: `{"data":null}`, node: "/data"}, {as: asJSON, text: `{"orders":[]}`, node: "/orders/lines"}, {as: asJSON, text: `[]`, node: "/lines"},
		{as: asXML}, {as: asXML, text: "<rows/>"}, {as: asXML, text: "<rows made='today'>\n</rows>"}, {as: asXML, text: "<rows/>", node: "/rows/row", context: "a=/rows/a"},
		{as: asXML, text: "<export><orders/></export>"}, {as: asXML, text: "<export><day>1</day></export>", node: "/export/order"},
	} {
		s.check(t)
	}
}

func TestTheDefaultNodeIsTheHighestThatRepeats(t *testing.T) {
	for text, want := range map[string]string{
		`<a><h><x/><x/></h><r><n>1</n></r><r><n>2</n></r></a>`:                   "/a/r",
		`<a><r><n>1</n></r><other/><r><n>2</n></r></a>`:                          "/a/r",
		`<a><b><r><n>1</n></r></b></a>`:                                          "/a/b/r",
		`<order><id>1</id><to><city>x</city></to></order>`:                       "/order",
		`<orders><order><id>1</id><line>1</line><line>2</line></order></orders>`: "/orders/order",
		`{"errors":[],"meta":{"l":[1]},"data":[{"l":[1,2]}]}`:                    "/data",
		`{"id":1,"to":{"city":"x"}}`:                                             "/",
		`{"order":{"id":1}}`:                                                     "/order",
		`<a><b>1</b></a>`:                                                        "/a",
		`<a>1</a>`:                                                               "/a",
		`{"ids":[1,2]}`:                                                          "/ids",
	} {
		s := source{as: asJSON, text: text}
		if text[0] == '<' {
			s.as = asXML
		}
		if p, err := s.probe(); err != nil || p.Settled["node"] != want {
			t.Errorf("%s: got %q, %v; want %s", text, p.Settled["node"], err, want)
		}
	}
}

func TestADoubtfulNodeListsTheCandidates(t *testing.T) {
	source{as: asXML, text: `<a><x/><x/><y/><y/></a>`}.fails(t, "may be at /a/x or /a/y: set node")
	source{as: asJSON, text: `{"x":[{}],"y":[{}]}`}.fails(t, "may be at /x or /y: set node")
	source{as: asJSON, text: `{"id":1,"tags":["a","b"]}`}.fails(t, "may be at /tags or /: set node")
	source{as: asJSON, text: `{"data":[{}]}`, node: "/date"}.fails(t, "no node /date: its records may be at /data")
	source{as: asJSON, text: `{"error":"no access"}`, node: "/data"}.fails(t, "no node /data")
	source{as: asJSON, text: `{}`, node: "/data"}.fails(t, "no node /data")
	source{as: asXML, text: `<a><r/><r/></a>`, node: "/a/row"}.fails(t, "no node /a/row: its records may be at /a/r")
	source{as: asXML, text: `<a><Row><n>1</n></Row></a>`, node: "/a/row"}.fails(t, "may be at /a/Row")
	source{as: asXML, text: `<error/>`, node: "/a/row"}.fails(t, "no node /a/row")
}

func TestContextValuesReachTheirRecords(t *testing.T) {
	t.Run("BeforeAndAfter", func(t *testing.T) {
		source{as: asXML, text: `<i v="2"><id>7</id><l n="1"/><l n="2"/><sum><due cur="EUR">3</due></sum></i>`, context: "id=/i/id v=/i/@v due=/i/sum/due"}.check(t,
			`{"id":"7","v":"2","due":{"@cur":"EUR","#text":"3"},"due/@cur":"EUR","@n":"1"}`,
			`{"id":"7","v":"2","due":{"@cur":"EUR","#text":"3"},"due/@cur":"EUR","@n":"2"}`)
	})
	t.Run("ForEachParent", func(t *testing.T) {
		text := `{"o":[{"id":1,"l":[{"n":1},{"n":2}]},{"l":[{"n":3}]},{"l":[{"n":4},{"n":5}],"id":3},{"id":4,"l":[]}],"day":1.50}`
		source{as: asJSON, text: text, node: "/o/l", context: "id=/o/id day=/day"}.check(t,
			`{"id":1,"day":1.50,"n":1}`, `{"id":1,"day":1.50,"n":2}`, `{"day":1.50,"n":3}`, `{"id":3,"day":1.50,"n":4}`, `{"id":3,"day":1.50,"n":5}`)
		source{as: asXML, text: `<a><g k="1"><r n="1"/></g><g><r n="2"/></g><g k="3"><r n="3"/></g></a>`, node: "/a/g/r", context: "k=/a/g/@k"}.
			check(t, `{"k":"1","@n":"1"}`, `{"@n":"2"}`, `{"k":"3","@n":"3"}`)
	})
	t.Run("OneWithinAnother", func(t *testing.T) {
		source{as: asJSON, text: `{"by":{"name":"x","tags":[1]},"r":[{"n":1}]}`, context: "by=/by name=/by/name tags=/by/tags"}.
			check(t, `{"by":{"name":"x","tags":[1]},"name":"x","tags":[1],"n":1}`)
	})
	t.Run("OrAnErrorSaysWhy", func(t *testing.T) {
		text := `<i><id>1</id><note>a</note><l><id>2</id></l><note>b</note></i>`
		source{as: asXML, text: text, node: "/i/l", context: "x=/i/ID"}.fails(t, "has no /i/ID")
		source{as: asXML, text: text, node: "/i/l", context: "x=/i/note"}.fails(t, "more than once")
		source{as: asXML, text: text, node: "/i/l", context: "x=/i/l/id"}.fails(t, "not outside the records")
		source{as: asXML, text: text, node: "/i/l", context: "id=/i/id"}.fails(t, "both a field and a context value")
		many := "[" + strings.Repeat(`{"l":[{}],"id":"`+strings.Repeat("x", 1000)+`"},`, 1100) + "{}]"
		source{as: asJSON, text: many, node: "/l", context: "id=/id"}.fails(t, "follows its records")
	})
}

func TestOptionalFieldsKeepTheirPlace(t *testing.T) {
	p, err := source{as: asXML, text: `<a><r><x/><z/></r><r><w/><x u="1"/><y/><z/></r></a>`, expected: []string{"Z", "late"}}.probe()
	if want := []string{"w", "x", "x/@u", "y", "z", "late"}; err != nil || !slices.Equal(p.Schema.Names(), want) {
		t.Errorf("got %v, %v; want %v", p.Schema.Names(), err, want)
	}
}

// afterSample puts late where the sample does not reach. It returns the last record.
func afterSample(s source, start, filler, late string) (string, error) {
	s.size = 1 << 30
	filler = strings.Replace(filler, "...", strings.Repeat("x", 1<<16), 1)
	s.text = start + strings.Repeat(filler, int(tree.SampleBytes(s.size)+1<<20)/len(filler)) + late
	records, err := s.whole()
	if err != nil {
		return "", err
	}
	return records[len(records)-1], nil
}

func TestNothingAfterTheSampleIsLostInSilence(t *testing.T) {
	for _, c := range []struct {
		source
		start, filler, late, want string
	}{
		{source{as: asLines}, "", `{"a":"..."}` + "\n", `{"new":1,"a":2}`, `{"a":2,"new":1}`},
		{source{as: asXML}, "<a>", `<r><v>...</v></r>`, `<r><v u="1">2</v><n/></r></a>`, `"v/@u":"1","n":""}`},
		{source{as: asXML}, "<a>", `<r><v>...</v></r>`, `<s/><s/></a>`, "may be at /a/r or /a/s"},
		{source{as: asJSON}, `{"r":[`, `{"a":"..."},`, `{}],"s":[1]}`, "may be at /r or /s"},
		{source{as: asJSON, context: "day=/day"}, `{"r":[`, `{"a":"..."},`, `{}],"day":5}`, `{"day":5}`},
		{source{as: asJSON, node: "/l", context: "id=/id"}, `[`, `{"id":1,"l":[{"a":"..."}]},`, `{"l":[{}],"id":2}]`, "follows its records"},
		{source{as: asXML}, "<a>", `<r><v>...</v></r>`, "\n<r>\n<v></r></a>", "line 3: expected </v>"},
		{source{as: asJSON}, "[", `{"a":"..."},`, "\n{\"a\":1,\n{}]", "line 3: expected a name"},
	} {
		if got, err := afterSample(c.source, c.start, c.filler, c.late); !strings.Contains(fmt.Sprint(got, err), c.want) {
			t.Errorf("%s: got %.200s, %v; want %s", c.late, got, err, c.want)
		}
	}
}

func TestRecordsKnowTheirLines(t *testing.T) {
	for _, s := range []source{
		{as: asXML, text: "<a>\n<r>\n</r><!--\n-->\n<r/></a>"}, {as: asJSON, text: "[\n{\n},\n\n{}]"}, {as: asLines, text: "\n{}\n\n\n{}"},
	} {
		p, _ := s.probe()
		if _, lines, err := p.shown(math.MaxInt64, 0); !slices.Equal(lines, []int64{2, 5}) {
			t.Errorf("%q: lines %v, %v", s.text, lines, err)
		}
	}
}

func TestADocumentCutShortAnywhereFails(t *testing.T) {
	for _, s := range []source{
		{as: asXML, text: "<?xml version='1.0'?>\n<a><r n='1'>é&amp;</r>\n<r><![CDATA[x]]></r></a>"},
		{as: asJSON, text: "{\"r\":[{\"a\":\"é\\u00e9\"},\n12,true],\"n\":null}"},
	} {
		for cut := s; len(cut.text) > 1; {
			cut.text = cut.text[:len(cut.text)-1]
			cut.fails(t, fmt.Sprintf("line %d: the document ends before", 1+strings.Count(strings.TrimSpace(cut.text), "\n")))
		}
	}
}

func TestABrokenDocumentNamesItsLine(t *testing.T) {
	source{as: asJSON, text: "[{},\n{} {}]"}.fails(t, "line 2: expected ',' or ']'")
	source{as: asJSON, text: "[{},\n]"}.fails(t, "line 2: expected a value but found ']': remove the comma before it")
	source{as: asJSON, text: "[{},\n{\"a\":NaN}]"}.fails(t, "line 2: expected a value but found 'N': JSON has no NaN")
	source{as: asJSON, text: "[{}\n// one\n]"}.fails(t, "line 2: expected ',' or ']' but found '/': JSON has no comments")
	source{as: asJSON, text: "[{},\n{\"a\":\"b},\n{\"a\":\"c\"}]"}.fails(t, "line 2: expected a closing quote")
	source{as: asJSON, text: "[{},\n{\"a\":\"\xff\"}]"}.fails(t, "line 2: the text is not valid UTF-8")
	source{as: asXML, text: "<a><r/><r/>\n<r>\n<r/></a>"}.fails(t, "line 3: expected </r> but found </a>")
	source{as: asXML, text: "<a><r/><r/></a>\n<a/>"}.fails(t, "line 2: the document goes on")
	source{as: asXML, text: "<!DOCTYPE a [<!ENTITY e SYSTEM 'outside.txt'>]>\n<a><r/><r>&e;</r></a>"}.fails(t, "line 2: the entity &e;")
}

func TestLimitsNameTheirSetting(t *testing.T) {
	limits, long := job.Limits{RecordBytes: 100, Nesting: 3}, strings.Repeat("x", 200)
	source{as: asLines, limits: limits, text: "{}\n{\"a\":\"" + long + "\"}"}.fails(t, "line 2: a record of more than 100 bytes")
	source{as: asJSON, limits: limits, text: "[{},\n{\"a\":\"" + long + "\"}]"}.fails(t, "line 2: a record of more than 100 bytes")
	source{as: asXML, limits: limits, text: "<a><r/><r/>\n<r>" + strings.Repeat(long, 2000)}.fails(t, "line 2: a record of more than 100 bytes")
	source{as: asJSON, limits: limits, text: `[{"a":[[[1]]]}]`}.fails(t, "limits.nesting")
	source{as: asJSON, text: strings.Repeat(`{"a":`, 100_000)}.fails(t, "limits.nesting")
	source{as: asXML, text: strings.Repeat("<a>", 100_000)}.fails(t, "limits.nesting")
	source{as: asLines, limits: limits, text: `{"a":[[[1]]]}`}.check(t, `fault: values are nested more than 3 deep: raise limits.nesting: {"a":[[[1]]]}`)
}
