package tree_test

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"

	"tranche/internal/format"
	"tranche/internal/format/json"
	"tranche/internal/format/xml"
	"tranche/internal/job"
	"tranche/internal/record"
)

type newDecoder func(format.Options) (format.Decoder, error)

var (
	asXML   newDecoder = xml.NewDecoder
	asJSON  newDecoder = json.NewDecoder
	asLines newDecoder = json.NewLinesDecoder
)

// source is a document and what a job says about it.
type source struct {
	as         newDecoder
	text       string
	node       string
	context    string // such as "id=/a/id day=/a/day"
	namespaces string
	expected   []string
	limits     job.Limits
	size       int64 // as the file claims
}

func named(pairs string) (entries job.Named[string]) {
	for pair := range strings.FieldsSeq(pairs) {
		name, value, _ := strings.Cut(pair, "=")
		entries = append(entries, job.Entry[string]{Name: name, Value: value})
	}
	return entries
}

// probed is a source with its layout, which has been stored and read back as in a run.
type probed struct {
	format.Decoder
	format.Layout
	text []byte
}

func (s source) probe() (p probed, err error) {
	options := format.Options{Limits: s.limits.OrDefaults(), Expected: s.expected, Size: s.size}
	options.Node, options.Context, options.Namespaces = s.node, named(s.context), named(s.namespaces)
	if p.Decoder, err = s.as(options); err != nil {
		return p, err
	}
	layout, err := p.Probe(func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(s.text)), nil })
	if err != nil {
		return p, err
	}
	stored, err := stdjson.Marshal(layout)
	p.text, p.Settled = []byte(s.text), layout.Settled
	return p, errors.Join(err, stdjson.Unmarshal(stored, &p.Layout))
}

// pieces cuts the text into pieces of size records, with a new scanner for each, and reads them.
// No window passes the offset split until one has ended there.
func (p probed) pieces(size int64, split int, each func(b *record.Batch, row int)) error {
	for at := p.Start; ; {
		scanner, err := p.Scanner(p.Layout, at)
		if err != nil {
			return err
		}
		var scanned int64
		for _, end := range []int{split, len(p.text)} {
			if from := int(scanner.Position().Offset); from <= end && scanned < size {
				used, n, err := scanner.Scan(p.text[from:end:end], end == len(p.text), size-scanned)
				if err != nil {
					return err
				}
				if scanned += n; from+used != int(scanner.Position().Offset) || end == len(p.text) && scanned < size && from+used != end {
					return fmt.Errorf("BUG: a scan from %d used %d bytes and is at %d", from, used, scanner.Position().Offset)
				}
			}
		}
		next := scanner.Position()
		read, err := p.read(at, p.text[at.Offset:next.Offset], each)
		if err == nil && read != scanned {
			err = fmt.Errorf("BUG: scanned %d records and read %d", scanned, read)
		}
		if at = next; err != nil || scanned < size {
			return err
		}
	}
}

func (p probed) read(at format.Position, text []byte, each func(b *record.Batch, row int)) (n int64, err error) {
	reader, err := p.Reader(p.Layout, at, strings.NewReader(string(text)))
	if err != nil {
		return 0, err
	}
	defer reader.Close()
	for {
		b, err := reader.Read(3)
		if errors.Is(err, io.EOF) {
			return n, nil
		} else if err != nil {
			return n, err
		}
		for row := range b.Len() {
			each(b, row)
			n++
		}
	}
}

// shown returns each record as JSON or as "fault: reason: raw", and their lines.
func (p probed) shown(size int64, split int) (records []string, lines []int64, err error) {
	err = p.pieces(size, split, func(b *record.Batch, row int) {
		shown := record.ObjectValue(p.Schema.AppendFields(nil, b.Row(row))).String()
		for _, fault := range b.Faults {
			if fault.Row == row {
				shown = fmt.Sprintf("fault: %s: %s", fault.Reason, fault.Raw)
			}
		}
		records, lines = append(records, shown), append(lines, b.Lines[row])
	})
	return records, lines, err
}

// whole reads a source as one piece.
func (s source) whole() ([]string, error) {
	p, err := s.probe()
	if err != nil {
		return nil, err
	}
	records, _, err := p.shown(math.MaxInt64, 0)
	return records, err
}

// check proves that a source gives the records wanted, wherever it is split.
func (s source) check(t *testing.T, want ...string) {
	t.Helper()
	p, err := s.probe()
	if err != nil {
		t.Fatalf("%q: %v", s.text, err)
	}
	_, wantLines, _ := p.shown(math.MaxInt64, 0)
	for split := range len(s.text) + 1 {
		for _, size := range []int64{1, 2, math.MaxInt64} {
			got, lines, err := p.shown(size, split)
			if err != nil || fmt.Sprint(got, lines) != fmt.Sprint(want, wantLines) {
				t.Fatalf("%q split at %d, in pieces of %d:\n got %v %v, %v\nwant %v %v", s.text, split, size, got, lines, err, want, wantLines)
			}
		}
	}
}

func (s source) fails(t *testing.T, want string) {
	t.Helper()
	if got, err := s.whole(); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%.200q: got %.200v, %v; want the error %q", s.text, fmt.Sprint(got), err, want)
	}
}

// encode writes a source's records as a file.
func (s source) encode(newEncoder func(job.FileFormat, record.Schema) (format.Encoder, error), settings job.FileFormat) (string, error) {
	p, err := s.probe()
	if err != nil {
		return "", err
	}
	encoder, err := newEncoder(settings, p.Schema)
	if err != nil {
		return "", err
	}
	var rows []byte
	var refusals error
	err = p.pieces(math.MaxInt64, 0, func(b *record.Batch, row int) {
		var refusal error
		rows, refusal = encoder.Append(rows, b.Row(row))
		refusals = errors.Join(refusals, refusal)
	})
	return string(encoder.Head()) + string(rows[min(encoder.Separator(), len(rows)):]) + string(encoder.Tail()), errors.Join(err, refusals)
}
