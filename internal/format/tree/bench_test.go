package tree_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"tranche/internal/format"
	"tranche/internal/format/json"
	"tranche/internal/format/xml"
	"tranche/internal/job"
	"tranche/internal/record"
)

var formats = []struct {
	name    string
	as      newDecoder
	encoder func(job.FileFormat, record.Schema) (format.Encoder, error)
}{{"jsonl", asLines, json.NewLinesEncoder}, {"json", asJSON, json.NewEncoder}, {"xml", asXML, xml.NewEncoder}}

// shapes are records of different kinds, with $ for a number that varies.
var shapes = [][2]string{
	{"orders", `{"order_id":$,"customer_id":$1,"first_name":"Björn","last_name":"Okafor","email":"Customer.$@Example.com","country":"de","zip":"00420",` +
		`"sku":"SKU-$","quantity":3,"unit_price":$.25,"status":"paid","ordered_at":"2026-03-08 10:11:12","note":null}`},
	{"nested", `{"@id":"$","to":{"name":"Ana","city":"Lima"},"line":[{"sku":"a$","price":{"@cur":"EUR","#text":"1.5"}},{"sku":"b","price":"2"}]}`},
	{"prose", `{"id":$,"text":"` + strings.Repeat(`A few plain words, and then \"some\" more of them & a break.\n`, 20) + `"}`},
	{"japanese", `{"id":$,"名前":"山田太郎","text":"` + strings.Repeat("配達は午前中にお願いします。", 10) + `"}`},
}

func document(tb testing.TB, shape string, format int, records int) probed {
	var lines strings.Builder
	for i := range records {
		lines.WriteString(strings.ReplaceAll(shape, "$", fmt.Sprint(1+i*i%99991)) + "\n")
	}
	text, err := source{as: asLines, text: lines.String()}.encode(formats[format].encoder, job.FileFormat{})
	p, probeErr := source{as: formats[format].as, text: text}.probe()
	if err = errors.Join(err, probeErr); err != nil {
		tb.Fatal(err)
	}
	return p
}

func (p probed) scanAll() {
	scanner, _ := p.Scanner(p.Layout, p.Start)
	_, _, _ = scanner.Scan(p.text, true, math.MaxInt64)
}

// copyAll reads every record, and encodes it if there is an encoder.
func (p probed) copyAll(encoder format.Encoder) {
	reader, _ := p.Reader(p.Layout, p.Start, bytes.NewReader(p.text))
	defer reader.Close()
	var out []byte
	for b, err := reader.Read(256); err == nil; b, err = reader.Read(256) {
		for row := 0; row < b.Len() && encoder != nil; row++ {
			out, _ = encoder.Append(out[:0], b.Row(row))
		}
	}
}

func TestNoRecordAllocates(t *testing.T) {
	const records = 5000
	for i, f := range formats {
		for _, shape := range shapes {
			p := document(t, shape[1], i, records)
			encoder, _ := f.encoder(job.FileFormat{}, p.Schema)
			if n := testing.AllocsPerRun(1, func() { p.scanAll(); p.copyAll(encoder) }); n > records/20 {
				t.Errorf("%s %s: %v allocations for %d records", f.name, shape[0], n, records)
			}
		}
	}
}

func BenchmarkFormats(b *testing.B) {
	for i, f := range formats {
		for _, shape := range shapes {
			for step, name := range []string{"scan", "read", "copy"} {
				b.Run(f.name+"/"+shape[0]+"/"+name, func(b *testing.B) {
					p := document(b, shape[1], i, 5000)
					encoder, _ := f.encoder(job.FileFormat{}, p.Schema)
					do := []func(){p.scanAll, func() { p.copyAll(nil) }, func() { p.copyAll(encoder) }}[step]
					for b.SetBytes(int64(len(p.text))); b.Loop(); {
						do()
					}
				})
			}
		}
	}
}
