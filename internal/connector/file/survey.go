package file

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"tranche/internal/format"
	"tranche/internal/run"
)

const (
	// hopsPerRange weighs the size of a survey against the records that a worker reads only to pass them.
	hopsPerRange = 128
	// longestLookAhead bounds the search for a stretch's first row. After a longer one, the splitter reads a hop itself.
	longestLookAhead = 16 << 20
)

var _ run.Surveyor = (*source)(nil)

func (in *input) extent() int64 {
	if text, ok := in.reading.(textReading); ok && !in.spooled() && in.name != standardStream {
		if _, lined := text.decoder.(format.Lined); lined {
			return in.Object.Size
		}
	}
	return 0
}

// grid is a distance in bytes. Hops end with the first record that passes a multiple of it,
// so that two scans that agree on one row's start share all their later hops.
type grid int64

func gridOf(pin *run.Pin) grid { return grid(max(1, pin.RangeBytes/hopsPerRange)) }

func (g grid) next(offset int64) int64 { return (offset + int64(g) - 1) / int64(g) * int64(g) }

// hop passes over records until one ends after an offset, or the file does.
func (w *textWalker) hop(ctx context.Context, past int64) (run.Hop, error) {
	from, records := w.position(), int64(0)
	for at := from.Offset; at <= past && at < w.in.Object.Size; at = w.position().Offset {
		near := w.window.Bytes[:min(int64(len(w.window.Bytes)), past-at)]
		used, passed, err := w.scanner.Scan(near, false, int64(len(near)))
		w.window.Bytes, records = w.window.Bytes[used:], records+passed
		for again := err == nil; again; again = errors.Is(err, errSectionEnds) {
			passed, err = w.pass(ctx, 1, io.Discard)
		}
		if records += passed; err != nil {
			return run.Hop{}, err
		}
	}
	to := w.position()
	return run.Hop{From: from.Offset, To: to.Offset, Records: records, Lines: to.Line - from.Line}, nil
}

// Survey implements run.Surveyor.
func (s *source) Survey(ctx context.Context, pin *run.Pin, stretches []run.Stretch) ([]run.Hop, error) {
	hops := make([][]run.Hop, len(stretches))
	err := each(len(stretches), func(i int) error {
		in, err := s.input(ctx, pin, stretches[i].Input)
		if err != nil {
			return err
		}
		v := &surveyor{ctx: ctx, in: in, decoder: in.reading.(textReading).decoder, Stretch: stretches[i], grid: gridOf(pin), known: map[int64]bool{}}
		err = v.survey()
		hops[i] = v.hops
		return in.fail(err)
	})
	return slices.Concat(hops...), err
}

// surveyor finds the hops of one stretch. It returns only the store's errors: malformed text may
// come of a wrong guess, and if not, the splitter meets it too and knows the line.
type surveyor struct {
	run.Stretch
	ctx     context.Context
	in      *input
	decoder format.Decoder
	grid    grid
	hops    []run.Hop
	known   map[int64]bool // by Hop.From
}

func (v *surveyor) survey() error {
	if start := v.in.Layout.Start.Offset; v.From < max(start, 1) {
		return v.follow(start, nil, v.sections(start))
	}
	newline, opening, err := v.decoder.(format.Lined).Lines(v.in.Layout)
	if err != nil {
		return err
	}
	text := v.sections(v.From)
	defer text.Close()
	// A scanner looks two bytes past a quote, and loads whole blocks.
	size := min(v.To+2-v.From, v.in.Object.Size-v.From, longestLookAhead)
	buffer := make([]byte, len(opening)+int(size), len(opening)+int(size)+64)
	head := buffer[len(opening):]
	if _, err := io.ReadFull(text, head); err != nil {
		return text.failure
	}
	line := bytes.IndexByte(head, newline) + 1
	if line == 0 {
		return nil
	}
	start := v.From + int64(line)
	if err := v.follow(start, head[line:], text); err != nil || len(opening) == 0 {
		return err
	}
	scanner, err := v.decoder.Scanner(v.in.Layout, format.Position{Offset: start - int64(len(opening))})
	if err != nil {
		return err
	}
	copy(buffer[line:], opening)
	if _, records, _ := scanner.Scan(buffer[line:], false, 1); records == 0 {
		return nil
	}
	start = scanner.Position().Offset
	return v.follow(start, nil, v.sections(start))
}

// follow adds the hops from an offset, until they leave the stretch or join those that are known.
// The text there is head, and then the rest.
func (v *surveyor) follow(at int64, head []byte, rest *sections) error {
	defer rest.Close()
	scanner, err := v.decoder.Scanner(v.in.Layout, format.Position{Offset: at})
	if err != nil {
		return err
	}
	w := &textWalker{in: v.in, scanner: scanner, window: format.NewWindow(io.MultiReader(bytes.NewReader(head), rest), v.in.source.env.Limits.RecordBytes)}
	defer w.window.Release()
	// If the row before the start is blank, the hop from the last stretch ends with the first record here.
	for past := at; at <= v.To && at < v.in.Object.Size && !v.known[at] && run.Yield(v.ctx, 0) == nil; past = min(v.grid.next(at), v.To) {
		hop, err := w.hop(v.ctx, past)
		if err != nil {
			return rest.failure
		}
		hop.Input = v.Input
		v.hops, v.known[at], at = append(v.hops, hop), true, hop.To
	}
	return v.ctx.Err()
}

var (
	errSectionEnds = errors.New("the section ends")
	errTooFar      = errors.New("the survey has read too far past its stretch")
)

// sections reads a stretch, and then as little beyond it as will do, in requests of growing size.
// At the end of each it returns errSectionEnds once, so that a window does not ask for more than it needs.
type sections struct {
	ranges
	offset, end, limit int64
	more               int64 // how far the next request reaches past end
	body               io.ReadCloser
	failure            error
}

func (v *surveyor) sections(from int64) *sections {
	more := int64(v.grid) + 2
	return &sections{ranges: v.in.ranges(v.ctx), offset: from, end: max(from, v.To), more: more, limit: v.To + more + int64(v.in.source.env.Limits.RecordBytes)}
}

func (s *sections) Read(p []byte) (n int, err error) {
	switch {
	case s.offset == s.object.Size:
		return 0, io.EOF
	case s.body != nil && s.offset == s.end:
		s.Close()
		return 0, errSectionEnds
	case s.offset > s.limit:
		return 0, errTooFar
	case s.body == nil:
		s.end, s.more = min(s.end+s.more, s.object.Size), 4*s.more
		if s.body, s.failure = s.store.Open(s.ctx, s.object, s.offset, s.end-s.offset); s.failure != nil {
			return 0, s.failure
		}
	}
	n, err = s.body.Read(p)
	if s.offset += int64(n); s.offset == s.end {
		return n, nil
	}
	if errors.Is(err, io.EOF) {
		err = run.ErrChanged
	}
	s.failure = err
	return n, err
}

func (s *sections) Close() {
	if s.body != nil {
		s.body.Close()
		s.body = nil
	}
}
