package file

import (
	"io"
	"sync"
)

const (
	blockSize = 256 << 10
	// mostHeld is enough for a local manifest whose rows grow to a few times their size in the source.
	mostHeld = 16 << 20
)

var blocks = sync.Pool{New: func() any { return new([blockSize]byte) }}

// backlog is a spool that can hold its first bytes in memory, in case they need no scratch object.
type backlog struct {
	spool
	holding bool
	blocks  []*[blockSize]byte
	held    int64
}

func (b *backlog) length() int64 { return b.size + b.held }

func (b *backlog) Write(p []byte) (int, error) {
	if !b.holding || b.size > 0 || b.held+int64(len(p)) > mostHeld {
		if err := b.spill(); err != nil {
			return 0, err
		}
		return b.spool.Write(p)
	}
	for rest := p; len(rest) > 0; {
		if b.held%blockSize == 0 {
			b.blocks = append(b.blocks, blocks.Get().(*[blockSize]byte))
		}
		n := copy(b.blocks[len(b.blocks)-1][b.held%blockSize:], rest)
		b.held, rest = b.held+int64(n), rest[n:]
	}
	return len(p), nil
}

// copyHeld writes the bytes that are held, from an offset on.
func (b *backlog) copyHeld(to io.Writer, from int64) error {
	for from < b.held {
		start := from % blockSize
		n, err := to.Write(b.blocks[from/blockSize][start:min(blockSize, start+b.held-from)])
		if err != nil {
			return err
		}
		from += int64(n)
	}
	return nil
}

// spill moves the bytes that are held to the scratch object.
func (b *backlog) spill() error {
	defer b.release()
	return b.copyHeld(&b.spool, 0)
}

func (b *backlog) release() {
	for _, block := range b.blocks {
		blocks.Put(block)
	}
	b.blocks, b.held = nil, 0
}

func (b *backlog) discard() {
	b.release()
	b.spool.discard()
}
