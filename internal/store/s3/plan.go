package s3

// limits shape a multipart upload. Tests scale them down.
type limits struct {
	least   int64 // the size of any part but the last
	most    int64
	parts   int
	written int64 // the size of the first parts that are sent from memory
	copied  int64 // the size of a copied part, where a range is long enough for several
	kept    int64 // the most that a sealed draft keeps in memory, to spare two of its three requests
}

var s3Limits = limits{least: 5 << 20, most: 5 << 30, parts: 10_000, written: 8 << 20, copied: 64 << 20, kept: 4 << 10}

// Scaled returns the store for a simulation in which each byte stands for so many.
func (s Store) Scaled(by int64) *Store {
	l := s.limits
	s.limits = limits{least: l.least / by, most: l.most / by, parts: l.parts, written: l.written / by, copied: l.copied / by, kept: l.kept / by}
	return &s
}

// writtenSize doubles with each tenth of the parts, so that an object of unknown size never runs out of them.
func (l limits) writtenSize(used int) int64 { return l.written << (used * 10 / l.parts) }

// A segment is bytes in memory, or a range of a stored object.
type segment struct {
	data           []byte
	from           *Store
	key            string
	offset, length int64
}

func (s segment) cut(n int64) (head, tail segment) {
	head, tail = s, s
	head.length, tail.offset, tail.length = n, s.offset+n, s.length-n
	return head, tail
}

// A part is one range that S3 copies, or segments that are put together here and uploaded.
type part []segment

func (p part) size() (n int64) {
	for _, s := range p {
		n += s.length
	}
	return n
}

func (l limits) copies(p part) bool { return len(p) == 1 && p[0].from != nil && p[0].length >= l.least }

// plan lays segments out as parts, reading as little as it can. The rest is too small to be any part but the last.
func (l limits) plan(segments []segment, copySize int64) (parts []part, rest part) {
	var held int64 // the size of rest
	for _, s := range segments {
		if need := l.least - held; held > 0 && s.from != nil && s.length >= need+l.least {
			var topUp segment
			topUp, s = s.cut(need)
			parts, rest, held = append(parts, append(rest, topUp)), nil, 0
		}
		for held == 0 && s.from != nil && s.length >= 2*copySize {
			var head segment
			head, s = s.cut(copySize)
			parts = append(parts, part{head})
		}
		if rest, held = append(rest, s), held+s.length; held >= l.least {
			parts, rest, held = append(parts, rest), nil, 0
		}
	}
	return parts, rest
}
