package file_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"tranche/internal/connector"
	"tranche/internal/connector/file"
	"tranche/internal/job"
	"tranche/internal/run"
	"tranche/internal/secret"
)

// texts is a store that only a source reads.
type texts struct {
	run.Store
	files files
}

func (s texts) Stat(_ context.Context, key string) (run.Object, error) {
	if text, ok := s.files[key]; ok {
		return run.Object{Key: key, Size: int64(len(text))}, nil
	}
	return run.Object{}, run.ErrNotFound
}

func (s texts) List(context.Context, string, bool) (all []run.Object, _ error) {
	for key := range s.files {
		all = append(all, run.Object{Key: key})
	}
	return all, nil
}

func (s texts) Open(_ context.Context, o run.Object, offset, length int64) (io.ReadCloser, error) {
	return io.NopCloser(io.NewSectionReader(strings.NewReader(s.files[o.Key]), offset, length)), nil
}

// surveyed is a source whose files start well, and go on with any text, as large ones may.
type surveyed struct {
	run.Source
	pin *run.Pin
}

func newSurveyed(t rapid.TB, extension, start string, rests []string, recordBytes int) surveyed {
	store := texts{files: files{}}
	name := func(i int) string { return fmt.Sprintf("s3://in/%d.%s", i, extension) }
	for i := range rests {
		store.files[name(i)] = start
	}
	env := connector.Env{Limits: job.Limits{RecordBytes: recordBytes}.OrDefaults(), Vault: &secret.Vault{},
		Locate: func(_ context.Context, address string) (run.Store, string, error) { return store, address, nil }}
	source, err := file.NewSource(env, job.FileSource{Path: "s3://in/*"})
	if err != nil {
		t.Fatal(err)
	}
	pin, err := source.Pin(context.Background(), nil)
	if err != nil {
		t.Fatal(err)
	}
	for i, rest := range rests {
		store.files[name(i)] += rest
		input := &pin.Inputs[i]
		input.Detail = bytes.Replace(input.Detail, fmt.Append(nil, `"size":`, len(start)), fmt.Append(nil, `"size":`, len(start+rest)), 1)
		input.Extent += int64(len(rest))
	}
	return surveyed{source, pin}
}

// atlas surveys every range, leaves out those that are lost, and counts the hops that it then lacks.
func (s surveyed) atlas(t rapid.TB, lost func(number int) bool, misses *int) run.Atlas {
	ranges, hops := s.pin.Ranges(), map[[3]int64]run.Hop{}
	for number := 1; number <= ranges.Count(); number++ {
		found, err := s.Source.(run.Surveyor).Survey(context.Background(), s.pin, ranges.Stretches(number))
		if err != nil {
			t.Fatal(err)
		}
		for _, hop := range found {
			if !lost(number) {
				hops[[3]int64{int64(number), int64(hop.Input), hop.From}] = hop
			}
		}
	}
	return func(_ context.Context, input int, from int64) (run.Hop, bool, error) {
		hop, found := hops[[3]int64{int64(ranges.Of(input, from)), int64(input), from}]
		if !found {
			*misses++
		}
		return hop, found, nil
	}
}

// chunks cuts the source with a new cutter for each chunk, and describes their records. Without an atlas, it scans.
func (s surveyed) chunks(size int64, atlas run.Atlas) (chunks [][]string, err error) {
	ctx := context.Background()
	for cut := (run.Cut{}); len(chunks) == 0 || int64(len(chunks[len(chunks)-1])) == size; {
		cutter, err := s.Source.(run.Surveyor).Chain(ctx, s.pin, cut.Next, run.Scratch{}, atlas)
		if err != nil {
			return nil, err
		}
		cut, err = cutter.Cut(ctx, size)
		if cutter.Close(); err != nil {
			return nil, err
		}
		records, err := s.describe(cut)
		if err != nil {
			return nil, err
		}
		chunks = append(chunks, records)
	}
	return chunks, nil
}

func (s surveyed) describe(cut run.Cut) (described []string, err error) {
	records := (&run.Plan{Source: s.Source, Pin: s.pin}).Records(context.Background(), nil, run.Manifest{Cut: cut})
	defer records.Close()
	for {
		batch, err := records.Read(records.Next)
		if errors.Is(err, io.EOF) {
			return described, nil
		} else if err != nil {
			return nil, err
		}
		described = append(described, fmt.Sprintf("%s:%d %v %v", batch.Origin.Name, batch.Lines[0], batch.Row(0), batch.Faults))
	}
}

var surveyedKinds = []struct {
	extension, start string
	tokens           []string
}{
	{"csv", "a,b\n1,2\n", []string{"x", "x", ",", ",", "\n", "\n", "\n", "\r\n", " ", `"`, `""`, `,"y"`, ",\"y\nz\",", "\n\"\n\"\n", ",\"\n,\"\"\n\"\n"}},
	{"csv", "\ufeffTitle\r\n\r\na;b\r\n1;2\r\n", []string{"x", ";", "\r\n", "\r\n", "\r", `"`, ";\"y\r\nz\"\r\n", ";\"\"\r\n"}},
	{"csv", "a, b\r1, 2\r", []string{"x", ", ", ",", "\r", "\r", "\n", `"`, ", \"y\rz\"\r"}},
	{"jsonl", "{\"a\":1}\n", []string{`{"a":2}`, `{"a":"x"}`, "\n", "\n", "\r\n", " ", `"`, "{"}},
}

func TestTheChainedSurveyEqualsAScanAtEveryRangeSize(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		kind := rapid.SampledFrom(surveyedKinds).Draw(t, "kind")
		text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(kind.tokens), 0, 30), func(tokens []string) string { return strings.Join(tokens, "") })
		rests := rapid.SliceOfN(text, 1, 2).Draw(t, "rests")
		limit := rapid.SampledFrom([]int{0, 0, 0, 12}).Draw(t, "record limit")
		// Large ranges have long hops, which pieces share.
		scale := rapid.SampledFrom([]int64{1, 1, 64}).Draw(t, "scale")
		lostEvery := rapid.SampledFrom([]int{1000, 1000, 2, 3}).Draw(t, "lost")
		size := rapid.Int64Range(1, 5).Draw(t, "chunk size")
		s := newSurveyed(t, kind.extension, kind.start, rests, limit)
		want, wantErr := s.chunks(size, nil)
		for n := range int64(len(kind.start) + len(rests[0]) + 2) {
			s.pin.RangeBytes = (n + 1) * scale
			misses := 0
			got, err := s.chunks(size, s.atlas(t, func(number int) bool { return number%lostEvery == 0 }, &misses))
			if diff := cmp.Diff(want, got); diff != "" || fmt.Sprint(err) != fmt.Sprint(wantErr) {
				t.Fatalf("with ranges of %d, got %v, want %v\n%s", s.pin.RangeBytes, err, wantErr, diff)
			}
			if misses > 0 && err == nil && limit == 0 && lostEvery == 1000 {
				t.Fatalf("with ranges of %d, the splitter had to read %d hops of sound text itself", s.pin.RangeBytes, misses)
			}
		}
	})
}

func TestAHopThatMiscountsFailsTheTotalsCheck(t *testing.T) {
	for _, wrongBy := range []int64{-1, 1} {
		s := newSurveyed(t, "csv", "a,b\n1,2\n", []string{strings.Repeat("3,4\n", 50)}, 0)
		s.pin.RangeBytes = 4096
		atlas := s.atlas(t, func(int) bool { return false }, new(int))
		_, err := s.chunks(3, func(ctx context.Context, input int, from int64) (run.Hop, bool, error) {
			hop, found, err := atlas(ctx, input, from)
			if hop.From < 100 && hop.To >= 100 {
				hop.Records += wrongBy
			}
			return hop, found, err
		})
		if !strings.Contains(fmt.Sprint(err), "the totals check failed") {
			t.Errorf("with %+d records, got %v", wrongBy, err)
		}
	}
}
