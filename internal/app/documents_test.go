package app_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tranche/internal/app"
	"tranche/internal/run"
	"tranche/internal/testkit"
)

const xmlDeclaration = `<?xml version="1.0" encoding="UTF-8"?>` + "\n"

func TestTinyDocumentsGiveTheRightResultHoweverTheyAreSplit(t *testing.T) {
	type files = map[string]string
	const order = `<Orders><Order id="1"><Line><Sku>a</Sku><Price cur="EUR">1.10</Price></Line></Order>` +
		`<Order id="2"><Line><Sku>b</Sku><Price>2</Price></Line><Line><Sku>c</Sku><Price cur="USD">0.25</Price></Line></Order><Order id="3"/></Orders>`
	for name, c := range map[string]struct {
		in                   files
		source, target, rest string
		want                 files
		rejects              int
		failure              string
	}{
		"Namespaces": {in: files{"in.xml": `<all xmlns="urn:a" xmlns:p="urn:p"><r p:id="1"/><r p:id="2"/></all>`},
			source: `in.xml, namespaces: {q: "urn:p"}`, target: `out.xml, node: /all/r, namespaces: {default: "urn:a", q: "urn:p"}`,
			want: files{"out.xml": xmlDeclaration + `<all xmlns="urn:a" xmlns:q="urn:p">` + "\n" + `<r q:id="1"></r>` + "\n" + `<r q:id="2"></r>` + "\n</all>\n"}},
		"AncestorWithTheRecordsName": {in: files{"in.xml": `<r><r><id>1</id></r><r><id>2</id></r></r>`}, source: "in.xml, node: /r/r", want: files{"out.csv": "id\n1\n2\n"}},
		"ChildWithTheRecordsName": {in: files{"in.xml": `<all><r id="1"><r id="9"/><v>a</v></r><r id="2"/></all>`}, source: "in.xml, node: /all/r", target: "out.jsonl",
			want: files{"out.jsonl": `{"@id":"1","r":{"@id":"9"},"v":"a"}` + "\n" + `{"@id":"2"}` + "\n"}},
		"TagsInCommentsAndCDATA": {in: files{"in.xml": `<all><!-- <r>0</r> --><r><v><![CDATA[</r><r>]]></v></r><r><v>b</v></r></all>`}, source: "in.xml",
			want: files{"out.csv": "v\n</r><r>\nb\n"}},
		"RecordsThatTouch": {in: files{"in.xml": "\uFEFF<all><r>1</r><r>2</r><r>3</r></all>"}, source: "in.xml", want: files{"out.csv": "#text\n1\n2\n3\n"}},
		"EmptyXML":         {in: files{"in.xml": "<rows/>"}, source: "in.xml", rest: "transform: {fields: {id: id}}", want: files{"out.csv": "id\n"}},
		"EmptyJSON":        {in: files{"in.json": "[]"}, source: "in.json", target: "out.json", want: files{"out.json": "[\n]\n"}},
		"BigNumbersAndNulls": {in: files{"in.jsonl": "\uFEFF" + `{"id":9007199254740993,"o":{"n":18446744073709551617},"v":null}` + "\n" + `{"id":1.10,"v":""}`},
			source: "in.jsonl", target: "out.json",
			want: files{"out.json": "[\n" + `{"id":9007199254740993,"o":{"n":18446744073709551617},"v":null},` + "\n" + `{"id":1.10,"v":""}` + "\n]\n"}},
		"BrokenLine":        {in: files{"in.jsonl": "{\"id\":1}\n{\"id\":\n{\"id\":3}\n"}, source: "in.jsonl", want: files{"out.csv": "id\n1\n3\n"}, rejects: 1},
		"TruncatedDocument": {in: files{"in.json": "[{\"id\":1},\n{\"id\":2}"}, source: "in.json", failure: "in.json: line 2: the document ends"},
		"DeclaredEncoding": {in: files{"in.xml": "<?xml version='1.0' encoding='ISO-8859-1'?><a><r><v>\xe9</v></r><r><v>b</v></r></a>"}, source: "in.xml", target: "out.xml, encoding: latin1",
			want: files{"out.xml": `<?xml version="1.0" encoding="ISO-8859-1"?>` + "\n<rows>\n<row><v>\xe9</v></row>\n<row><v>b</v></row>\n</rows>\n"}},
		"ForbiddenCharacter": {in: files{"in.csv": "v\na\x01\nb\n"}, source: "in.csv", target: "out.xml", rejects: 1,
			want: files{"out.xml": xmlDeclaration + "<rows>\n<row><v>b</v></row>\n</rows>\n"}},
		"TypedElementKeepsItsAttribute": {in: files{"in.xml": `<a><r><n u="kg">01</n></r><r><n u="g"/></r><r><n/></r></a>`}, source: "in.xml, types: {n: int}",
			want: files{"out.csv": "n,n/@u\n1,kg\n,g\n\"\",\n"}},
		"AnOrderToItsLines": {in: files{"in.xml": order}, source: "in.xml",
			rest: `transform: {each: Line, fields: {order: 'record["@id"]', line: item_number, price: item.Price, cur: 'item.Price["@cur"]'}}`,
			want: files{"out.csv": "order,line,price,cur\n1,1,1.10,EUR\n2,1,2,\n2,2,0.25,USD\n"}},
		"SumsOverChildren": {in: files{"in.xml": order}, source: "in.xml", rest: `transform: {fields: {total: 'sum(Line, decimal(.Price))', lines: len(Line)}}`,
			want: files{"out.csv": "total,lines\n1.10,1\n2.25,2\n0,0\n"}},
		"ContextOfEachParent": {in: files{"in.xml": order}, source: "in.xml, node: /Orders/Order/Line, context: {order: /Orders/Order/@id}",
			want: files{"out.csv": "order,Sku,Price,Price/@cur\n1,a,1.10,EUR\n2,b,2,\n2,c,0.25,USD\n"}},
		"EachFileIsADocument": {in: files{"in.csv": "id\n1\n2\n3\n"}, source: "in.csv", rest: "variables: {by: a/b}",
			target: `out.json, records_per_file: 2, node: /data/rows, head: {by: "{vars.by} {x}", data: {v: 1.0}}`,
			want: files{"out-1.json": `{"by":"a/b {x}","data":{"v":1.0,"rows":[` + "\n" + `{"id":"1"},` + "\n" + `{"id":"2"}` + "\n]}}\n",
				"out-2.json": `{"by":"a/b {x}","data":{"v":1.0,"rows":[` + "\n" + `{"id":"3"}` + "\n]}}\n"}},
		"EachRecordIsADocument": {in: files{"in.csv": "id\n1\n2\n"}, source: "in.csv", target: "out.xml, records_per_file: 1, node: /r",
			want: files{"out-1.xml": xmlDeclaration + "<r><id>1</id></r>\n", "out-2.xml": xmlDeclaration + "<r><id>2</id></r>\n"}},
		"NoRecordIsStillADocument": {in: files{"in.csv": "id\n"}, source: "in.csv", target: "out.xml, records_per_file: 1, node: /r",
			want: files{"out-1.xml": xmlDeclaration + "<r></r>\n"}},
		"TwoRoots":        {in: files{"in.csv": "id\n1\n2\n"}, source: "in.csv", target: "out.xml, node: /r", failure: "records_per_file: 1"},
		"HeadThatVaries":  {in: files{"in.csv": "id\n1\n"}, source: "in.csv", target: `out.xml, head: {n: "{sequence}"}`, failure: "head is the same in every file"},
		"ContextInCSV":    {in: files{"in.csv": "id\n1\n"}, source: "in.csv, context: {a: /a}", failure: "context is a setting of json or xml"},
		"FilesThatDiffer": {in: files{"in1.xml": `<i><id>1</id><l n="1"/><l n="2"/></i>`, "in2.xml": `<i><id>2</id><l n="1"/></i>`}, source: `"in*.xml"`, failure: "set node"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if c.target == "" {
				c.target = "out.csv"
			}
			c.in["job.yaml"] = fmt.Sprintf("source: {file: %s}\nerrors: {max_rejects: all}\ntargets: {out: {file: %s}}\n%s", c.source, c.target, c.rest)
			for _, request := range []app.Request{{ChunkSize: 1, Threads: 1}, {ChunkSize: 1, Threads: 3}, {}} {
				dir := testkit.WriteFiles(t, c.in)
				got := runIn(t, dir, request)
				var written files
				outputs, _ := filepath.Glob(filepath.Join(dir, "out*"))
				for _, path := range outputs {
					if written == nil {
						written = files{}
					}
					written[filepath.Base(path)] = testkit.ReadFile(t, path)
				}
				if diff := cmp.Diff(c.want, written); diff != "" || len(got.rejects) != c.rejects || !strings.Contains(got.Error, c.failure) || (got.State == run.Succeeded) != (c.failure == "") {
					t.Fatalf("with %+v: %s %s, %d rejects\n%s", request, got.State, got.Error, len(got.rejects), diff)
				}
			}
		})
	}
}

func TestALargeDocumentLosesNoFieldThatComesLate(t *testing.T) {
	var in, want strings.Builder
	in.WriteString("<export>\n")
	want.WriteString("batch,id,name,name/@lang,rare\n")
	for i := range 60_000 { // several manifests
		if i%1000 == 0 {
			fmt.Fprintf(&in, "<batch n='%d'>", i/1000)
		}
		if i < 59_999 {
			fmt.Fprintf(&in, "<row><id>%d</id><name>a name of some length</name></row>\n", i)
			fmt.Fprintf(&want, "%d,%d,a name of some length,,\n", i/1000, i)
		} else {
			in.WriteString("<row><name lang='de'>spät</name><rare>x</rare></row>")
			want.WriteString("59,,spät,de,x\n")
		}
		if i%1000 == 999 {
			in.WriteString("</batch>")
		}
	}
	dir := testkit.WriteFiles(t, map[string]string{"in.xml": in.String() + "</export>",
		"job.yaml": "source: {file: in.xml, node: /export/batch/row, context: {batch: /export/batch/@n}}\ntargets: {out: {file: out.csv}}"})
	if got := runIn(t, dir, app.Request{ChunkSize: 777, Threads: 3}); got.output != want.String() {
		t.Errorf("%s %s: %.200s", got.State, got.Error, got.output)
	}
}

func TestTheInvoiceExampleGivesItsLines(t *testing.T) {
	example := filepath.Join("..", "..", "examples", "invoices")
	dir := testkit.WriteFiles(t, map[string]string{"invoice.xml": testkit.ReadFile(t, example, "invoice.xml"), "job.yaml": testkit.ReadFile(t, example, "invoices.yaml")})
	if got := runIn(t, dir, app.Request{}); got.Read != 3 || got.Totals["net"] != "40.15" {
		t.Fatalf("%+v", got)
	}
	const want = "INV-0042,2026-03-08,Nuts & Bolts GmbH,2,Threaded rod,2.5,MTR,10.25,EUR,Cut to length; Galvanised\n"
	if got := testkit.ReadFile(t, dir, "out", "lines.csv"); !strings.Contains(got, want) {
		t.Error(got)
	}
}
