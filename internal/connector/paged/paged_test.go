package paged_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tranche/internal/connector/paged"
	"tranche/internal/record"
	"tranche/internal/run"
	"tranche/internal/store/disk"
)

// counter has pages of given sizes, whose records count up. Each page is of the next input,
// and one of an odd size starts twice.
type counter struct {
	sizes []int
	page  int
	reads []int // how often each page was read
}

func (c *counter) Pin(context.Context, json.RawMessage) (*run.Pin, error) {
	inputs := []run.Input{{Name: "0"}, {Name: "1"}}
	return &run.Pin{Schema: record.Schema{Columns: make([]record.Column, 2)}, Inputs: inputs}, nil
}

func (c *counter) Open(_ context.Context, _ *run.Pin, cursor json.RawMessage) (paged.Pager, error) {
	c.page, _ = strconv.Atoi(string(cursor))
	return c, nil
}

func (c *counter) Close() error { return nil }

func (c *counter) Next(_ context.Context, page paged.Page) (json.RawMessage, error) {
	b := &record.Batch{Width: 2}
	for i := range c.sizes[c.page] {
		copy(b.AddRow(), []record.Value{record.TextValue(fmt.Sprint(c.page/2%2, c.page, i)), record.TextValue(strings.Repeat("x", 20_000))})
	}
	for range 1 + b.Len()%2 {
		page.Restart()
		if err := page.Add(c.page/2%2, b); err != nil {
			return nil, err
		}
	}
	c.reads[c.page]++
	if c.page++; c.page == len(c.sizes) {
		return nil, nil
	}
	return json.Marshal(c.page)
}

func TestPagesAndCutsOfAnySizesGiveEachRecordOnceFromOneReading(t *testing.T) {
	ctx, store := context.Background(), disk.New(t.TempDir())
	rapid.Check(t, func(t *rapid.T) {
		check := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		pages := &counter{sizes: rapid.SliceOfN(rapid.IntRange(0, 12), 1, 6).Draw(t, "pages")}
		pages.reads = make([]int, len(pages.sizes))
		source := paged.New(pages)
		pin, _ := source.Pin(ctx, nil)
		var got, want []string
		var cutter run.Cutter
		var cut run.Cut
		for ended := false; !ended; {
			var err error
			if cutter == nil || rapid.Bool().Draw(t, "crash") {
				cutter, err = source.Cutter(ctx, pin, cut.Next, run.Scratch{Store: store, Prefix: "spool/"})
				check(err)
			}
			n, before := rapid.Int64Range(1, 20).Draw(t, "cut"), len(got)
			cut, err = cutter.Cut(ctx, n)
			check(err)
			for _, piece := range cut.Pieces {
				reader, err := source.Read(ctx, pin, piece, store)
				check(err)
				for b, err := reader.Read(3); !errors.Is(err, io.EOF); b, err = reader.Read(3) {
					check(err)
					for i := range b.Len() {
						got, piece.Records = append(got, b.Origin.Name+b.Row(i)[0].String()[1:]), piece.Records-1
					}
				}
				if check(reader.Close()); piece.Records != 0 {
					t.Fatalf("the piece's count is off by %d", piece.Records)
				}
			}
			if ended = int64(len(got)-before) < n; int64(len(got)-before) > n {
				t.Fatalf("a cut of %d has %d", n, len(got)-before)
			}
		}
		for page, size := range pages.sizes {
			for i := range size {
				want = append(want, fmt.Sprint(page/2%2, page, i))
			}
			if pages.reads[page] != 1 {
				t.Fatalf("page %d was read %d times", page, pages.reads[page])
			}
		}
		if fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
