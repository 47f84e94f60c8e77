package simulation

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"tranche/internal/run"
)

// The kinds of target. Each is also a target's name.
const (
	oneFile       = "file"
	numberedFiles = "files"
	stagedTable   = "staged"
	chunkedTable  = "chunked"
	upsertedTable = "upserted"
	plainService  = "plain"
	keyedService  = "keyed"
	upsertService = "upsert"
)

var targetKinds = []string{oneFile, numberedFiles, stagedTable, chunkedTable, upsertedTable, plainService, keyedService, upsertService}

func isFile(target string) bool   { return target == oneFile || target == numberedFiles }
func isUpsert(target string) bool { return target == upsertedTable || target == upsertService }

const (
	outputFolder   = "/out/"
	recordsPerFile = 7
	pagedSource    = "pages"
	callTimeout    = 300 * time.Millisecond
)

// scenario is all that a seed decides, but for when the faults strike.
type scenario struct {
	source    string // a file's extension, or pagedSource
	targets   []string
	data      [][]order // by run
	chunkSize int64
	threads   int
	batch     int
	keepGoing bool

	resident        bool
	timeout         time.Duration // of a function
	manifestBytes   int64
	checkpointEvery time.Duration
	faults          fault
}

// order is a source record. The job filters an amount of 0 and rejects "x". Tables and services refuse one below 0.
type order struct {
	id, key      int
	amount, note string
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func newScenario(r *rand.Rand) scenario {
	s := scenario{
		source:    pick(r, "csv", "csv.gz", "jsonl", pagedSource),
		chunkSize: pick[int64](r, 1, 2, 3, 5, 8, 20, run.WholeSource), threads: pick(r, 1, 1, 2, 3, 4, 4, 8),
		batch: pick(r, 1, 2, 4, 50), keepGoing: r.IntN(3) == 0,
		resident: r.IntN(3) == 0, timeout: 2 * time.Minute, faults: fault(r.Uint()) & allFaults,
		manifestBytes:   pick[int64](r, 1, 30, 200, 1<<20),
		checkpointEvery: pick(r, time.Nanosecond, 200*time.Millisecond, 5*time.Second),
	}
	if r.IntN(4) == 0 {
		s.faults = 1 << r.IntN(8)
	}
	if s.faults&deadlines != 0 {
		s.timeout = pick(r, 4*time.Second, 6*time.Second)
	}
	for _, i := range r.Perm(len(targetKinds))[:1+r.IntN(3)] {
		s.targets = append(s.targets, targetKinds[i])
	}
	for n := range pick(r, 1, 1, 1, 2) {
		orders := make([]order, pick(r, 0, 1, r.IntN(12), r.IntN(45), r.IntN(45), r.IntN(45)))
		keys := pick(r, 3, 30, 1000)
		for i := range orders {
			amount := pick(r, "0", "x", "-4", "1", "2", "30", "400", "5000", "60000", "7", "8", "9")
			orders[i] = order{1000*(n+1) + i, r.IntN(keys), amount, pick(r, "plain", "a,b", "two\n3,lines", `say "é"`)}
		}
		s.data = append(s.data, orders)
	}
	return s
}

func (s scenario) String() string {
	sizes := make([]int, len(s.data))
	for i, orders := range s.data {
		sizes[i] = len(orders)
	}
	return fmt.Sprintf("%v records from %s to %v; chunks of %d, %d threads, batch %d, keep going %t; resident %t, timeout %s, faults %08b",
		sizes, s.source, s.targets, s.chunkSize, s.threads, s.batch, s.keepGoing, s.resident, s.timeout, s.faults)
}

// jobText gives every target as a file, since only its name and mapping are taken from here.
func (s scenario) jobText() string {
	text := fmt.Sprintf(`
source: {file: in.csv, types: {id: int, key: int, amount: int, note: text}}
transform:
  filter: amount != 0
  fields: {id: id, key: key, amount: amount * 2, note: note}
totals: {amount: sum(amount)}
errors: {max_rejects: all, keep_going: %t}
targets:
`, s.keepGoing)
	for _, name := range s.targets {
		if name == numberedFiles {
			text += fmt.Sprintf("  %s: {file: '%spart-{sequence}.csv', records_per_file: %d, filter: key != 1}\n", name, outputFolder, recordsPerFile)
		} else {
			text += fmt.Sprintf("  %s: {file: %s%s.csv}\n", name, outputFolder, name)
		}
	}
	return text
}

func quoted(note string) string {
	if strings.ContainsAny(note, ",\"\n") {
		return `"` + strings.ReplaceAll(note, `"`, `""`) + `"`
	}
	return note
}

const header = "id,key,amount,note\n"

func (s scenario) sourceFile(orders []order) []byte {
	var text bytes.Buffer
	if s.source != "jsonl" {
		text.WriteString(header)
	}
	for _, o := range orders {
		if s.source == "jsonl" {
			fmt.Fprintf(&text, `{"id":%d,"key":%d,"amount":%q,"note":%q}`+"\n", o.id, o.key, o.amount, o.note)
		} else {
			fmt.Fprintf(&text, "%d,%d,%s,%s\n", o.id, o.key, o.amount, quoted(o.note))
		}
	}
	if s.source != "csv.gz" {
		return text.Bytes()
	}
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.HuffmanOnly)
	_, _ = w.Write(text.Bytes())
	w.Close()
	return packed.Bytes()
}

// expected is what the model gives for one target of one run.
type expected struct {
	written  []order // with their amounts mapped
	filtered int64
	rejected []int64 // record numbers
}

// model takes the records one at a time.
func model(orders []order, target string) (want expected, total int) {
	for i, o := range orders {
		var amount int
		_, err := fmt.Sscan(o.amount, &amount)
		total += amount
		switch {
		case err != nil || amount < 0 && !isFile(target):
			want.rejected = append(want.rejected, int64(i+1))
		case amount == 0 || target == numberedFiles && o.key == 1:
			want.filtered++
		default:
			o.amount = fmt.Sprint(2 * amount)
			want.written = append(want.written, o)
		}
	}
	return want, total
}

// files returns the content of a file target's files, in order.
func (e expected) files(target string) (files []string) {
	size := len(e.written) + 1
	if target == numberedFiles {
		size = recordsPerFile
	}
	for some := range slices.Chunk(e.written, size) {
		text := header
		for _, o := range some {
			text += fmt.Sprintf("%d,%d,%s,%s\n", o.id, o.key, o.amount, quoted(o.note))
		}
		files = append(files, text)
	}
	if files == nil {
		return []string{header}
	}
	return files
}
