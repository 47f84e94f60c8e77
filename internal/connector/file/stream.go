package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"tranche/internal/format/xml"
	"tranche/internal/run"
)

// longestInvocation is how long Lambda lets a function run.
const longestInvocation = 15 * time.Minute

var errTooSlow = errors.New("it cannot be unpacked within one Lambda invocation: store it as plain UTF-8 or as several smaller files, or run the job locally")

// stream is a file's text, as UTF-8.
type stream struct {
	io.Reader
	io.Closer
	stored *counter
	opened time.Time
}

// spooled reports whether the text differs from the stored bytes, so that it can only be read from its start.
func (in *input) spooled() bool { return in.Packing != plain || in.Recoded }

// sniff finds how the file is compressed, and whether its text must be recoded.
func (in *input) sniff(ctx context.Context) error {
	start, err := in.start(ctx)
	if err != nil {
		return err
	}
	in.Packing = packingIn(start)
	if named := packingOf(in.name); named != plain && in.Packing == plain {
		return fmt.Errorf("it is named as a %s file, but is cut short or is none: fetch it again, or rename it", named)
	}
	if in.Packing != plain {
		if start, err = in.start(ctx); err != nil {
			return err
		}
	}
	if in.Format == "xml" && in.source.settings.Encoding == "" {
		in.Declared = xml.DeclaredEncoding(start)
	}
	charset, err := in.charset()
	in.Recoded = charset.encoding != nil || startsUTF16(start)
	return err
}

func (in *input) charset() (charset, error) {
	if in.Declared == "" {
		return in.source.charset, nil
	}
	return charsetOf(in.Declared)
}

func (in *input) start(ctx context.Context) ([]byte, error) {
	text, err := in.open(ctx, 0)
	if err != nil {
		return nil, err
	}
	defer text.Close()
	return io.ReadAll(io.LimitReader(text, 256))
}

// open returns the text from an offset on.
func (in *input) open(ctx context.Context, offset int64) (*stream, error) {
	skip := int64(0)
	if in.spooled() {
		offset, skip = 0, offset
	}
	body, err := in.store.Open(ctx, in.Object, offset, in.Object.Size-offset)
	if err != nil {
		return nil, err
	}
	s := &stream{Closer: body, stored: &counter{from: body}, opened: time.Now()}
	s.Reader = s.stored
	if in.Packing != plain {
		s.Reader, err = in.Packing.unpack(s.stored, expansion(in.source.settings.MaxExpansion))
	}
	if in.Recoded {
		charset, _ := in.charset() // as sniff found it
		s.Reader = charset.decode(s.Reader)
	}
	for ; skip > 0 && err == nil; skip -= min(skip, 16<<20) {
		if err = run.Yield(ctx, 0); err == nil {
			_, err = io.CopyN(io.Discard, s, min(skip, 16<<20))
		} else if in.source.env.Spread && run.IsLater(err) {
			err = errTooSlow // The next invocation would get no further.
		}
	}
	if err != nil {
		body.Close()
		return nil, err
	}
	return s, nil
}

// outlasts reports whether reading all of size stored bytes is on course to take longer than limit.
func (s *stream) outlasts(size int64, limit time.Duration) bool {
	spent := time.Since(s.opened)
	return spent > limit/30 && spent.Seconds()*float64(size) > limit.Seconds()*float64(s.stored.read)
}

// spool is a scratch object that is made when the first byte is written.
type spool struct {
	ctx     context.Context
	scratch run.Scratch
	key     string
	draft   run.Draft
	size    int64
}

func (s *spool) Write(p []byte) (n int, err error) {
	if s.draft == nil {
		s.key = s.scratch.NewKey()
		if s.draft, err = s.scratch.Store.Draft(s.ctx, s.key); err != nil {
			return 0, err
		}
	}
	s.size += int64(len(p))
	return s.draft.Write(p)
}

// commit stores what was written. The next Write starts another object.
func (s *spool) commit() error {
	if s.draft == nil {
		return nil
	}
	defer s.discard()
	return s.draft.Commit()
}

func (s *spool) discard() {
	if s.draft != nil {
		s.draft.Discard()
	}
	s.draft, s.size = nil, 0
}
