package s3

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"tranche/internal/run"
)

// draft gathers segments until they are worth sending. A small object is one PUT.
type draft struct {
	upload
	waiting []segment
	held    int64  // bytes of waiting that are in memory
	buffer  []byte // written since the last segment
	folded  []segment
	sealed  bool
	ended   bool
}

// Draft implements run.Store. What is appended from S3 must stay there until the draft is sealed.
func (s *Store) Draft(ctx context.Context, key string) (run.Draft, error) {
	d := &draft{}
	d.init(ctx, s, key)
	return d, nil
}

var errSealed = errors.New("the draft is sealed")

func (d *draft) Write(p []byte) (int, error) {
	if d.sealed {
		return 0, errSealed
	}
	for rest := p; len(rest) > 0; {
		room := int(d.store.limits.writtenSize(len(d.parts))-d.held) - len(d.buffer)
		n := min(len(rest), room)
		if len(d.buffer)+n > cap(d.buffer) && len(d.buffer)+n > largeBuffer {
			d.buffer = append(takeBuffer(len(d.buffer)+room), d.buffer...)
		}
		d.buffer, rest = append(d.buffer, rest[:n]...), rest[n:]
		if n == room {
			if err := d.flush(false); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}

func (d *draft) Append(from run.Store, key string, offset, length int64) error {
	if d.sealed {
		return errSealed
	}
	if length == 0 {
		return nil
	}
	if source, ok := from.(*Store); ok {
		d.endBuffer()
		d.waiting = append(d.waiting, segment{from: source, key: key, offset: offset, length: length})
		return nil
	}
	body, err := from.Open(d.ctx, run.Object{Key: key}, offset, length)
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.CopyN(d, body, length)
	return short(key, err)
}

func (d *draft) endBuffer() {
	if len(d.buffer) > 0 {
		d.waiting = append(d.waiting, segment{data: d.buffer, length: int64(len(d.buffer))})
		d.held, d.buffer = d.held+int64(len(d.buffer)), nil
	}
}

// flush starts to send what is waiting: all of it if this is the end, or else all that makes whole parts.
func (d *draft) flush(end bool) error {
	d.endBuffer()
	limits := d.store.limits
	room := limits.parts - len(d.parts) - 1
	if !end {
		room /= 2
	}
	copySize := min(max(limits.copied, 2*part(d.waiting).size()/int64(max(room, 1))), limits.most/2)
	parts, rest := limits.plan(d.waiting, copySize)
	if len(parts) > max(room, 2) {
		if err := d.fold(parts, rest); err != nil {
			return err
		}
		parts, rest = limits.plan(d.waiting, limits.most/2)
	}
	if end && len(rest) > 0 {
		parts, rest = append(parts, rest), nil
	}
	d.waiting, d.held = rest, 0
	for _, s := range rest {
		d.held += int64(len(s.data))
	}
	return d.send(parts)
}

// fold joins parts that are too many for one upload into a few objects, and waits for those in their place.
// They lie beside the first object that was appended, and are deleted when the draft ends.
func (d *draft) fold(parts []part, rest part) error {
	beside := d.waiting[slices.IndexFunc(d.waiting, func(s segment) bool { return s.from != nil })]
	d.waiting = nil
	for group := range slices.Chunk(parts, max(d.store.limits.parts/2, 2)) {
		joined := segment{from: beside.from, key: beside.key + "-" + rand.Text(), length: slices.Concat(group...).size()}
		d.folded, d.waiting = append(d.folded, joined), append(d.waiting, joined)
		var u upload
		u.init(d.ctx, joined.from, joined.key)
		if err := cmp.Or(u.send(group), u.complete()); err != nil {
			u.abort()
			return err
		}
	}
	d.waiting = append(d.waiting, rest...)
	return nil
}

// fitsOnePut reports whether nothing is sent yet, and no more than limit bytes wait.
func (d *draft) fitsOnePut(limit int64) bool {
	d.endBuffer()
	return d.id == nil && part(d.waiting).size() <= limit
}

// gather reads all that waits into memory.
func (d *draft) gather() ([]byte, error) {
	data, err := assemble(d.ctx, d.waiting)
	d.waiting = []segment{{data: data, length: int64(len(data))}}
	return data, d.fail(err)
}

func (d *draft) Seal() (err error) {
	switch {
	case d.sealed:
	case d.fitsOnePut(d.store.limits.kept):
		_, err = d.gather()
	default:
		err = d.fail(d.flush(true))
	}
	d.sealed = true
	return cmp.Or(err, d.wait())
}

func (d *draft) Commit() error {
	if d.ended {
		return d.wait()
	}
	var err error
	if d.fitsOnePut(d.store.limits.written) {
		err = d.put()
	} else if err = d.Seal(); err == nil {
		err = d.complete()
	}
	if err == nil {
		d.end()
	}
	return err
}

func (d *draft) put() error {
	data, err := d.gather()
	if err = cmp.Or(err, d.wait()); err != nil {
		return err
	}
	_, err = d.store.client.PutObject(d.ctx, &s3.PutObjectInput{Bucket: &d.store.bucket, Key: d.store.path(d.key), Body: bytes.NewReader(data)})
	if err == nil {
		giveBuffer(data)
	}
	return d.store.explain(d.key, err)
}

func (d *draft) Discard() {
	if !d.ended {
		d.abort()
		d.end()
	}
}

func (d *draft) end() {
	d.sealed, d.ended, d.waiting, d.buffer = true, true, nil, nil
	for _, s := range d.folded {
		_ = s.from.Delete(d.ctx, s.key) // if this fails, it goes with the objects beside it
	}
}
