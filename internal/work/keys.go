package work

import (
	"context"

	"tranche/internal/record"
	"tranche/internal/run"
)

const hashesPerFile = 1 << 18

// keyCollector stores the hashes of a sink's keys, from which the combiner finds those that repeat.
type keyCollector struct {
	ctx     context.Context
	scratch run.Scratch
	key     []int // empty if nothing is to be collected

	folded, low, high []byte
	hashes            []uint64
	files             []run.KeyFile
}

func (c *keyCollector) add(rows *record.Batch) error {
	if len(c.key) == 0 {
		return nil
	}
	for i := range rows.Len() {
		c.folded = run.FoldKey(c.folded[:0], rows.Row(i), c.key)
		if len(c.hashes) == 0 || run.CompareKeys(c.folded, c.low) < 0 {
			c.low = append(c.low[:0], c.folded...)
		}
		if len(c.hashes) == 0 || run.CompareKeys(c.folded, c.high) > 0 {
			c.high = append(c.high[:0], c.folded...)
		}
		c.hashes = append(c.hashes, run.HashKey(c.folded))
	}
	if len(c.hashes) < hashesPerFile {
		return nil
	}
	return c.flush()
}

func (c *keyCollector) flush() error {
	if len(c.hashes) == 0 {
		return nil
	}
	file, err := run.WriteKeys(c.ctx, c.scratch, c.hashes, c.low, c.high)
	c.files, c.hashes = append(c.files, file), c.hashes[:0]
	return err
}

// cut returns the files of the keys added since the last cut.
func (c *keyCollector) cut() ([]run.KeyFile, error) {
	err := c.flush()
	files := c.files
	c.files = nil
	return files, err
}
