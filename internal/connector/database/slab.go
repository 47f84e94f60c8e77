package database

import (
	"cmp"
	"encoding/binary"
	"hash/maphash"
	"io"
	"math"
	"slices"
	"strings"
	"sync"

	"tranche/internal/record"
	"tranche/internal/record/packed"
	"tranche/internal/run"
)

// A slab is full at either of these.
const (
	slabBytes = 2 << 20
	slabRows  = 20_000
)

// slab holds whole records in the form that the database takes. It bounds the memory of a load of any size.
type slab struct {
	data    []byte
	rows    []row
	records int64         // those that have rows here
	unfit   []run.Refusal // those that the table cannot hold as they are

	room    scratch
	keyText []byte
	// These are for whoever sends the slab.
	sorted  []row
	encoded [][]byte
	earlier map[uint64]int32
}

type row struct {
	record     int64
	start, end int // in data
	shape      *shape
	// rank puts keys in a rough order, and hash tells them apart.
	rank, hash uint64
	round      int32 // how many earlier rows of a statement's have the key
}

var (
	slabs    = sync.Pool{New: func() any { return &slab{earlier: map[uint64]int32{}} }}
	hashSeed = maphash.MakeSeed()
)

func newSlab() *slab { return slabs.Get().(*slab) }

func (s *slab) release() {
	s.data, s.rows, s.records, s.unfit = s.data[:0], s.rows[:0], 0, nil
	slabs.Put(s)
}

func (s *slab) full() bool { return len(s.data) >= slabBytes || len(s.rows)+len(s.unfit) >= slabRows }

func (s *slab) add(p *plan, rows *record.Batch) {
	for first, next := 0, 0; first < rows.Len(); first = next {
		number := rows.Records[first]
		for next++; next < rows.Len() && rows.Records[next] == number; {
			next++
		}
		data, kept := len(s.data), len(s.rows)
		s.records++
		for i := first; i < next; i++ {
			shape, err := p.fit(rows.Row(i), &s.room)
			if err != nil {
				s.data, s.rows, s.records = s.data[:data], s.rows[:kept], s.records-1
				s.unfit = append(s.unfit, run.Refusal{Record: number, Rows: int64(next - first), Reason: err.Error()})
				break
			}
			r := row{record: number, start: len(s.data), shape: shape}
			s.data = p.db.AppendRow(s.data, &shape.Write, s.room.of(shape))
			if r.end = len(s.data); len(p.key) > 0 {
				r.rank, r.hash = s.keyOf(p)
			}
			s.rows = append(s.rows, r)
		}
	}
}

// keyOf reads the key of the row that was fitted last.
func (s *slab) keyOf(p *plan) (rank, hash uint64) {
	first := s.room.fitted[p.key[0]]
	if first.Kind() == record.Int && len(p.key) == 1 {
		rank = uint64(first.Int()) ^ 1<<63
		return rank, rank
	}
	s.keyText = s.keyText[:0]
	for _, i := range p.key {
		v := s.room.fitted[i]
		if p.columns[i].Caseless {
			v = record.TextValue(strings.ToLower(v.Text()))
		}
		s.keyText = packed.AppendValues(s.keyText, []record.Value{v})
	}
	var start [8]byte
	if copy(start[:], s.keyText[1:]); first.Kind() == record.Int {
		binary.BigEndian.PutUint64(start[:], uint64(first.Int())^1<<63)
	}
	return binary.BigEndian.Uint64(start[:]), maphash.Bytes(hashSeed, s.keyText)
}

// statements calls send for each statement that some of the slab's rows need. A key occurs only once in each,
// and its rows are sent in their order. With byKey, keys are locked in one order, against deadlocks.
func (s *slab) statements(rows []row, keyed, byKey bool, send func(shape *shape, encoded [][]byte) error) error {
	order := func(a, b row) int {
		if c := cmp.Or(cmp.Compare(a.round, b.round), cmp.Compare(a.shape.number, b.shape.number)); c != 0 || !byKey {
			return cmp.Or(c, cmp.Compare(a.start, b.start))
		}
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.hash, b.hash))
	}
	if !plain(rows, keyed) {
		s.sorted = append(s.sorted[:0], rows...)
		rows = s.sorted
		if clear(s.earlier); keyed {
			for i := range rows {
				rows[i].round = s.earlier[rows[i].hash]
				s.earlier[rows[i].hash]++
			}
		}
		slices.SortFunc(rows, order)
	}
	s.encoded = s.encoded[:0]
	for i, r := range rows {
		s.encoded = append(s.encoded, s.data[r.start:r.end])
		if i+1 == len(rows) || rows[i+1].round != r.round || rows[i+1].shape != r.shape {
			if err := send(r.shape, s.encoded); err != nil {
				return err
			}
			s.encoded = s.encoded[:0]
		}
	}
	return nil
}

// plain reports whether rows are of one shape, and any keys rise.
func plain(rows []row, keyed bool) bool {
	for i := 1; i < len(rows); i++ {
		if rows[i].shape != rows[0].shape || keyed && rows[i].rank <= rows[i-1].rank {
			return false
		}
	}
	return true
}

// eachSlab passes on the rows of a reader in slabs. It fills the next while one is in use.
func eachSlab(p *plan, reader record.Reader, use func(*slab) error) error {
	filled, stop := make(chan *slab), make(chan struct{})
	var readErr error
	go func() {
		defer close(filled)
		for readErr == nil {
			s := newSlab()
			for !s.full() && readErr == nil {
				var rows *record.Batch
				if rows, readErr = reader.Read(math.MaxInt); readErr == nil {
					s.add(p, rows)
				}
			}
			select {
			case filled <- s:
			case <-stop:
				return
			}
		}
	}()
	for s := range filled {
		err := use(s)
		if s.release(); err != nil {
			close(stop)
			for range filled {
			}
			return err
		}
	}
	if readErr == io.EOF { //nolint:errorlint // A lost connection to the store may wrap it.
		return nil
	}
	return readErr
}
