package xml_test

import (
	"strings"
	"testing"

	"tranche/internal/format/xml"
	"tranche/internal/job"
	"tranche/internal/record"
)

func parse(text string) (string, error) {
	value, err := xml.Parse([]byte(text), new(record.Arena), job.Limits{})
	return string(value.AppendJSON(nil)), err
}

func TestParseBuildsValuesByLocalName(t *testing.T) {
	for text, want := range map[string]string{
		`<s:Envelope xmlns:s="urn:s"><s:Body><ok>1</ok></s:Body></s:Envelope>`: `{"Envelope":{"Body":{"ok":"1"}}}`,
		`<a cur="EUR">1.10</a>`:                                          `{"a":{"@cur":"EUR","#text":"1.10"}}`,
		`<a><b>1</b><c/><b>2</b><d x='1'/></a>`:                          `{"a":{"b":["1","2"],"c":"","d":{"@x":"1"}}}`,
		"<a>\r\n <b> x\r\ny </b>\r\n</a>":                                `{"a":{"b":" x\ny "}}`,
		"<a b='1\n2&#10;&quot;'/>":                                       `{"a":{"@b":"1 2\n\""}}`,
		`<a>&lt;&#xE9;<![CDATA[<&]]]><!-- c -->é<?p i?></a>`:             `{"a":"<é<&]é"}`,
		`<a xmlns:i="urn:i"><b i:nil="true"/><b i:nil="false"/></a>`:     `{"a":{"b":[null,""]}}`,
		`<a p:id="1" id="2" q:n="3"/>`:                                   `{"a":{"@p:id":"1","@id":"2","@n":"3"}}`,
		`<p>one <b>two</b> three</p>`:                                    `{"p":{"b":"two","#text":"one  three"}}`,
		"\uFEFF<!DOCTYPE a [<!-- ' --><!ENTITY e '>'>]><größe>1</größe>": `{"größe":"1"}`,
		"<?xml version='1.0' encoding='ISO-8859-1'?><a>\xE9</a>":         `{"a":"é"}`,
		`<?xml version="1.0" encoding="utf-16"?><a>é</a>`:                `{"a":"é"}`,
	} {
		if got, err := parse(text); got != want || err != nil {
			t.Errorf("%s\n got %s, %v\nwant %s", text, got, err, want)
		}
	}
}

func TestParseRefusesBrokenAndHostileDocuments(t *testing.T) {
	for text, want := range map[string]string{
		"<a>\n<b></a>":     "line 2: expected </b> but found </a>",
		"<a>\n<b>1</b>\n":  "line 2: the document ends before",
		"":                 "line 1: the document ends before",
		"<a/><a/>":         "after its root",
		"<a>R & D</a>":     "&amp;",
		"<a>\xE9 </a>":     "not valid UTF-8",
		"<a>\x01</a>":      "a character that XML allows",
		"<a>&#0;</a>":      "not a character",
		`<a b="1" b="2"/>`: "twice",
		`<!DOCTYPE a [<!ENTITY x SYSTEM "outside.txt">]><a>&x;</a>`:              "entity &x;",
		`<!DOCTYPE a [<!ENTITY l "lol"><!ENTITY m "&l;&l;&l;&l;">]><a b="&m;"/>`: "entity &m;",
		strings.Repeat("<a>", 300):                                               "limits.nesting",
	} {
		if _, err := parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", text, err, want)
		}
	}
}
