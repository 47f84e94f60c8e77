package tree_test

import (
	stdjson "encoding/json"
	stdxml "encoding/xml"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tranche/internal/format"
	"tranche/internal/format/csv"
	"tranche/internal/format/json"
	"tranche/internal/format/xml"
	"tranche/internal/job"
	"tranche/internal/record"
)

func head(t *testing.T, object string) (fields job.Named[job.Literal]) {
	value, err := json.Parse([]byte(object), new(record.Arena), job.Limits{})
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range value.Fields() {
		fields = append(fields, job.Entry[job.Literal]{Name: f.Name, Value: job.Literal{Value: f.Value}})
	}
	return fields
}

func newCSVEncoder(f job.FileFormat, schema record.Schema) (format.Encoder, error) {
	return csv.NewEncoder(f, schema, ',')
}

func TestEncodersWriteWholeDocuments(t *testing.T) {
	const declaration = `<?xml version="1.0" encoding="UTF-8"?>` + "\n"
	const attributes = `<a><r><v>1</v></r><r><v u="m">2</v></r><r><v u="g"/></r></a>`
	for name, c := range map[string]struct {
		from     string
		encoder  func(job.FileFormat, record.Schema) (format.Encoder, error)
		settings job.FileFormat
		want     string
	}{
		"JSONArray":      {`[{"a":1,"b":null},{}]`, json.NewEncoder, job.FileFormat{}, "[\n{\"a\":1,\"b\":null},\n{}\n]\n"},
		"EmptyJSONArray": {`[]`, json.NewEncoder, job.FileFormat{Node: "/r"}, "{\"r\":[\n]}\n"},
		"JSONWrapper": {`[{"a":1}]`, json.NewEncoder, job.FileFormat{Node: "/data/r", Head: head(t, `{"data":{"n":1.0},"id":"x"}`)},
			"{\"id\":\"x\",\"data\":{\"n\":1.0,\"r\":[\n{\"a\":1}\n]}}\n"},
		"EmptyXML": {`[]`, xml.NewEncoder, job.FileFormat{}, declaration + "<rows>\n</rows>\n"},
		"XMLWrapper": {`[{"p:a":{"#text":1,"@p:u":"m"},"@id":7,"gone":null}]`, xml.NewEncoder,
			job.FileFormat{Node: "/all/g/p:r", Namespaces: named("default=urn:a p=urn:p&q"), Head: head(t, `{"id":"x","@v":2,"g":{"@n":1}}`)},
			declaration + `<all xmlns="urn:a" xmlns:p="urn:p&amp;q" v="2"><id>x</id>` + "\n<g n=\"1\">\n" + `<p:r id="7"><p:a p:u="m">1</p:a></p:r>` + "\n</g>\n</all>\n"},
		"XMLLists": {`[{"l":[1,[2,3],null]}]`, xml.NewFragmentEncoder, job.FileFormat{Node: "/r"},
			`<r><l>1</l><l><item>2</item><item>3</item></l><l xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:nil="true"/></r>` + "\n"},
		"XMLNamesStayNames": {`[{"unit price":1,"2nd":{"a:b":2,"@xmlns":"x","":3,"x><y":4}}]`, xml.NewFragmentEncoder, job.FileFormat{Node: "/r"},
			`<r><unit_x0020_price>1</unit_x0020_price><_x0032_nd _x0078_mlns="x"><a_x003A_b>2</a_x003A_b><_>3</_><x_x003E__x003C_y>4</x_x003E__x003C_y></_x0032_nd></r>` + "\n"},
		"AttributesGetColumns":             {attributes, newCSVEncoder, job.FileFormat{}, "v,v/@u\n1,\n2,m\n\"\",g\n"},
		"AttributesStayInJSON":             {attributes, json.NewLinesEncoder, job.FileFormat{}, `{"v":"1"}` + "\n" + `{"v":{"@u":"m","#text":"2"}}` + "\n" + `{"v":{"@u":"g"}}` + "\n"},
		"AttributeColumnsJoinTheirElement": {`[{"v":2,"v/@u":"m"}]`, xml.NewFragmentEncoder, job.FileFormat{Node: "/r"}, `<r><v u="m">2</v></r>` + "\n"},
		"MixedContentLosesNoChild":         {`<a><r><p>x<b>y</b></p></r><r/></a>`, newCSVEncoder, job.FileFormat{}, "p\n" + `"{""b"":""y"",""#text"":""x""}"` + "\n\"\"\n"},
	} {
		s := source{as: asJSON, text: c.from}
		if c.from[0] == '<' {
			s.as = asXML
		}
		if got, err := s.encode(c.encoder, c.settings); got != c.want || err != nil {
			t.Errorf("%s:\n got %q, %v\nwant %q", name, got, err, c.want)
		}
	}
}

func TestXMLRefusesWhatItCannotHold(t *testing.T) {
	for from, want := range map[string]string{
		`[{"a":"x\u0000"}]`:       `a holds the character "\x00"`,
		`[{"o":{"@a":"\uffff"}}]`: `@a holds the character "\uffff"`,
		`[{"cbc:ID":1}]`:          "add it to namespaces",
	} {
		if got, err := (source{as: asJSON, text: from}).encode(xml.NewEncoder, job.FileFormat{}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(got, "<row>") {
			t.Errorf("%s: got %q, %v; want %q", from, got, err, want)
		}
	}
}

func randomText(r *rand.Rand) string {
	pieces := []string{"a", "plain words", " ", "\n", "\r", "\t", `"`, "'", `\`, "<", ">", "&", "]]>", "{", "]", "é", "配", "😀", "\u2028"}
	var text strings.Builder
	for range r.IntN(8) {
		text.WriteString(pieces[r.IntN(len(pieces))])
	}
	return text.String()
}

// randomRecord returns what a format can hold. In XML that is text, and lists of several items.
func randomRecord(r *rand.Rand, depth int, forXML bool) record.Value {
	var fields []record.Field
	for _, name := range []string{"@id", "a", "größe", "a_name_of_more_than_sixteen_bytes", "a_name_of_more_than_sixteen_chars", "list"} {
		if r.IntN(3) == 0 && name != "a" {
			continue
		}
		value := record.TextValue(randomText(r))
		switch kind := r.IntN(8); {
		case name == "list":
			value = record.ListValue([]record.Value{value, {}, record.TextValue(randomText(r))})
		case kind == 0 && depth < 3 && name != "@id":
			value = randomRecord(r, depth+1, forXML)
		case kind < 5 && !forXML:
			value = []record.Value{record.TextValue("\x00\x1f"), {}, record.BoolValue(true), record.IntValue(r.Int64() >> r.IntN(64)), record.DecimalValue(-r.Int64(), r.Int32N(25))}[kind]
		}
		fields = append(fields, record.Field{Name: name, Value: value})
	}
	return record.ObjectValue(fields)
}

func TestRecordsComeBackAsTheyWereWritten(t *testing.T) {
	for seed := range uint64(300) {
		r, forXML := rand.New(rand.NewPCG(seed, 0)), seed%3 == 0
		var want []string
		for range 1 + r.IntN(5) {
			want = append(want, randomRecord(r, 0, forXML).String())
		}
		as := []newDecoder{asXML, asJSON, asLines}[seed%3]
		encoder := []func(job.FileFormat, record.Schema) (format.Encoder, error){xml.NewEncoder, json.NewEncoder, json.NewLinesEncoder}[seed%3]
		text, err := source{as: asLines, text: strings.Join(want, "\n")}.encode(encoder, job.FileFormat{})
		if err == nil && forXML {
			err = stdxml.Unmarshal([]byte(text), new(struct{}))
		}
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		got, err := source{as: as, text: text}.whole()
		if err != nil || !slices.EqualFunc(got, want, sameJSON) {
			t.Fatalf("seed %d:\n%s\n got %v, %v\nwant %v", seed, text, got, err, want)
		}
	}
}

// sameJSON compares all but the order of keys.
func sameJSON(a, b string) bool {
	canonical := func(text string) string {
		var value any
		decoder := stdjson.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		err := decoder.Decode(&value)
		return fmt.Sprintf("%#v %v", value, err)
	}
	return canonical(a) == canonical(b)
}
