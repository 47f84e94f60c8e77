package file

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/term"

	"tranche/internal/format"
	"tranche/internal/run"
)

// stdin is standard input, copied to a temporary file so that it reads like any other.
// Its tag is its hash, so a run can be resumed by piping the same data in again.
type stdin struct {
	once   sync.Once
	copied chan struct{}
	file   *os.File
	object run.Object
	err    error
}

var standardInput = &stdin{copied: make(chan struct{})}

func (s *stdin) copy() {
	defer close(s.copied)
	if term.IsTerminal(int(os.Stdin.Fd())) {
		s.err = errors.New("the source is standard input, but nothing is piped in: pipe the data in, also to resume")
		return
	}
	if s.file, s.err = format.TempFile(); s.err != nil {
		return
	}
	hash := sha256.New()
	s.object.Size, s.err = io.CopyBuffer(io.MultiWriter(s.file, hash), struct{ io.Reader }{os.Stdin}, make([]byte, 1<<20))
	s.object.Key, s.object.Tag = standardStream, fmt.Sprintf("%x", hash.Sum(nil))
}

func (s *stdin) Stat(ctx context.Context, _ string) (run.Object, error) {
	s.once.Do(func() { go s.copy() })
	select {
	case <-s.copied:
		return s.object, s.err
	case <-ctx.Done():
		return run.Object{}, ctx.Err()
	}
}

func (s *stdin) Open(ctx context.Context, pinned run.Object, offset, length int64) (io.ReadCloser, error) {
	now, err := s.Stat(ctx, pinned.Key)
	if err != nil {
		return nil, err
	}
	if now.Tag != pinned.Tag {
		return nil, errors.New("the run began with other data on standard input: pipe the same data into `tranche resume`, or start a new run")
	}
	if length < 0 {
		length = now.Size - offset
	}
	return io.NopCloser(io.NewSectionReader(s.file, offset, length)), nil
}

// passing is a draft that passes all bytes on as they come: to standard output, a compressor or a workbook.
type passing struct {
	io.Writer
	ctx context.Context
}

func (passing) Seal() error   { return nil }
func (passing) Commit() error { return nil }
func (passing) Discard()      {}

func (p passing) Append(from run.Store, key string, offset, length int64) error {
	body, err := from.Open(p.ctx, run.Object{Key: key}, offset, length)
	if err != nil {
		return err
	}
	defer body.Close()
	if _, err := io.CopyN(p.Writer, body, length); err != nil {
		return err
	}
	return p.ctx.Err()
}
