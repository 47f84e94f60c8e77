package file

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// packing is a kind of compression. Packed streams of both kinds can be joined end to end.
type packing string

const (
	plain   packing = ""
	gzipped packing = "gzip"
	zstded  packing = "zstd"
)

// packingOf returns the compression that a name implies.
func packingOf(name string) packing {
	switch strings.ToLower(path.Ext(name)) {
	case ".gz", ".gzip":
		return gzipped
	case ".zst", ".zstd":
		return zstded
	}
	return plain
}

// packingIn returns the compression whose signature a file starts with.
func packingIn(start []byte) packing {
	switch {
	case bytes.HasPrefix(start, []byte("\x1f\x8b")):
		return gzipped
	case bytes.HasPrefix(start, []byte("\x28\xb5\x2f\xfd")), bytes.HasPrefix(start, []byte("\x50\x2a\x4d\x18")):
		return zstded
	}
	return plain
}

// zstdWindow is the most memory that a file may ask for, as in the zstd command.
const zstdWindow = 128 << 20

// unpacker reads a compressed file.
type unpacker struct {
	packing  packing
	packed   *counter
	from     io.Reader
	unpacked int64
	guard    expansion
}

func (p packing) unpack(packed *counter, guard expansion) (io.Reader, error) {
	u := &unpacker{packing: p, packed: packed, guard: guard}
	var err error
	if p == gzipped {
		u.from, err = gzip.NewReader(bufio.NewReaderSize(packed, 64<<10)) // It would ask for 4 KB at a time.
	} else {
		u.from, err = zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(zstdWindow))
	}
	return u, u.explain(err)
}

func (u *unpacker) Read(p []byte) (int, error) {
	n, err := u.from.Read(p)
	u.unpacked += int64(n)
	if err := u.guard.check(u.packed.read, u.unpacked); err != nil {
		return 0, err
	}
	return n, u.explain(err)
}

func (u *unpacker) explain(err error) error {
	switch {
	case err == nil || errors.Is(err, io.EOF):
		return err
	case u.packed.failure != nil:
		return u.packed.failure
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return fmt.Errorf("the zstd data asks for more than %d MiB of memory: compress it without --long, or unpack it first", zstdWindow>>20)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("the %s data is cut short after %d bytes: fetch the whole file again", u.packing, u.packed.read)
	}
	return fmt.Errorf("the %s data is damaged (%w): fetch the file again", u.packing, err)
}

// expansion is how many times its own size a file may unpack to.
type expansion int64

const (
	defaultExpansion = 200
	freeExpansion    = 64 << 20 // so few bytes do no harm, however well they packed
)

func (e expansion) check(packed, unpacked int64) error {
	if unpacked > freeExpansion && unpacked/int64(e) > packed {
		return fmt.Errorf("it unpacks to more than %d times its size, as a compression bomb does: if you trust the file, raise max_expansion", e)
	}
	return nil
}

// counter counts the bytes read from a store, and tells the store's failures from those of the content.
type counter struct {
	from    io.Reader
	read    int64
	failure error
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.from.Read(p)
	c.read += int64(n)
	if err != nil && !errors.Is(err, io.EOF) {
		c.failure = err
	}
	return n, err
}

// packer is what the compressors have in common.
type packer interface {
	io.WriteCloser
	Reset(io.Writer)
}

var packers = map[packing]*sync.Pool{
	gzipped: {New: func() any { return gzip.NewWriter(nil) }},
	zstded: {New: func() any {
		w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithZeroFrames(true))
		return w
	}},
}

// member is one gzip member or zstd frame being written, or plain bytes.
type member struct {
	io.Writer
	packing packing
}

func (p packing) start(out io.Writer) member {
	if p == plain {
		return member{out, p}
	}
	w := packers[p].Get().(packer)
	w.Reset(out)
	return member{w, p}
}

// end completes the member, and leaves what it writes to open.
func (m member) end() error {
	if m.packing == plain {
		return nil
	}
	defer packers[m.packing].Put(m.Writer)
	return m.Writer.(packer).Close()
}

// pack returns text as a member of its own.
func (p packing) pack(text []byte) []byte {
	var packed bytes.Buffer
	m := p.start(&packed)
	_, _ = m.Write(text) // A buffer takes everything.
	_ = m.end()
	return packed.Bytes()
}
