package file

import (
	"context"
	"os"

	"tranche/internal/run"
)

// stdout is standard output as a draft. It cannot be taken back, so it is written only in Commit.
type stdout struct{ ctx context.Context }

func (stdout) Write(p []byte) (int, error) { return os.Stdout.Write(p) }
func (stdout) Seal() error                 { return nil }
func (stdout) Commit() error               { return nil }
func (stdout) Discard()                    {}

func (s stdout) Append(from run.Store, key string, offset, length int64) error {
	return copyRange(s.ctx, s, from, key, offset, length)
}
