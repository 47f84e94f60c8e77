package s3

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"

	"tranche/internal/cloud"
	"tranche/internal/run"
)

const (
	joinsAtOnce   = 128 // from one store, for all drafts: a function has 1,024 file descriptors
	uploadsAtOnce = 3   // of one draft: each holds its part in memory
)

// join runs a request for a range of this store in the background, once there is room.
func (s *Store) join(group *errgroup.Group, request func() error) {
	s.joins <- struct{}{}
	group.Go(func() error {
		defer func() { <-s.joins }()
		return request()
	})
}

// upload is a multipart upload whose parts are sent in the background.
type upload struct {
	ctx   context.Context
	store *Store
	key   string
	id    *string
	stamp stamp
	parts []*types.CompletedPart

	copies, uploads errgroup.Group
	mu              sync.Mutex
	err             error // the first failure
}

func (u *upload) init(ctx context.Context, store *Store, key string) {
	u.ctx, u.store, u.key = ctx, store, key
	u.uploads.SetLimit(uploadsAtOnce)
}

// fail notes an error, if there is one, and returns the first.
func (u *upload) fail(err error) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.err = cmp.Or(u.err, err)
	return u.err
}

func (u *upload) wait() error {
	return u.fail(cmp.Or(u.copies.Wait(), u.uploads.Wait()))
}

func (u *upload) send(parts []part) error {
	if u.id == nil {
		u.stamp = newStamp()
		out, err := u.store.client.CreateMultipartUpload(u.ctx, &s3.CreateMultipartUploadInput{Bucket: &u.store.bucket, Key: u.store.path(u.key), Metadata: u.stamp})
		if err != nil {
			return u.fail(u.store.explain(u.key, err))
		}
		u.id = out.UploadId
	}
	for _, p := range parts {
		if u.fail(nil) != nil {
			break
		}
		done := &types.CompletedPart{PartNumber: aws.Int32(int32(len(u.parts) + 1))}
		u.parts = append(u.parts, done)
		if u.store.limits.copies(p) {
			p[0].from.join(&u.copies, func() error { return u.fail(u.copyPart(p[0], done)) })
		} else {
			u.uploads.Go(func() error { return u.fail(u.uploadPart(p, done)) })
		}
	}
	return u.fail(nil)
}

func (u *upload) copyPart(s segment, done *types.CompletedPart) error {
	source := strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(s.from.bucket + "/" + *s.from.path(s.key)))
	in := &s3.UploadPartCopyInput{Bucket: &u.store.bucket, Key: u.store.path(u.key), UploadId: u.id, PartNumber: done.PartNumber, CopySource: &source}
	if s.length >= u.store.limits.least {
		in.CopySourceRange = aws.String(fmt.Sprintf("bytes=%d-%d", s.offset, s.offset+s.length-1))
	}
	out, err := u.store.client.UploadPartCopy(u.ctx, in)
	if err != nil {
		return fmt.Errorf("copy %s to %w", s.key, u.store.explain(u.key, err))
	}
	done.ETag = out.CopyPartResult.ETag
	return nil
}

func (u *upload) uploadPart(p part, done *types.CompletedPart) error {
	// S3 copies no range of a small object, but it does copy all of one.
	if s := p[0]; len(p) == 1 && s.from != nil && s.offset == 0 {
		if object, err := s.from.Stat(u.ctx, s.key); err == nil && object.Size == s.length {
			return u.copyPart(s, done)
		}
	}
	data, err := assemble(u.ctx, p)
	if err != nil {
		return err
	}
	out, err := u.store.client.UploadPart(u.ctx, &s3.UploadPartInput{
		Bucket: &u.store.bucket, Key: u.store.path(u.key), UploadId: u.id, PartNumber: done.PartNumber, Body: bytes.NewReader(data),
	})
	if err != nil {
		return u.store.explain(u.key, err)
	}
	done.ETag = out.ETag
	giveBuffer(data)
	return nil
}

func (u *upload) complete() error {
	if err := u.wait(); err != nil {
		return err
	}
	var all types.CompletedMultipartUpload
	for _, p := range u.parts {
		all.Parts = append(all.Parts, *p)
	}
	_, err := u.store.client.CompleteMultipartUpload(u.ctx, &s3.CompleteMultipartUploadInput{
		Bucket: &u.store.bucket, Key: u.store.path(u.key), UploadId: u.id, MultipartUpload: &all,
	})
	if cloud.Code(err) == "NoSuchUpload" { // as after a first try whose reply was lost
		if version, _ := u.store.stamped(u.ctx, u.key, u.stamp); version != run.Absent {
			return nil
		}
		err = run.Transient(err)
	}
	return u.store.explain(u.key, err)
}

// abort frees the parts, even after the context has ended. What it misses is left to the bucket's lifecycle rule.
func (u *upload) abort() {
	_ = u.fail(errors.New("the draft was discarded"))
	if _ = u.wait(); u.id != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), 5*time.Second)
		defer cancel()
		_, _ = u.store.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &u.store.bucket, Key: u.store.path(u.key), UploadId: u.id})
	}
}

// assemble returns the bytes of a part, reading its ranges at once.
func assemble(ctx context.Context, p part) ([]byte, error) {
	if len(p) == 1 && p[0].from == nil {
		return p[0].data, nil
	}
	data := takeBuffer(int(p.size()))[:p.size()]
	reads, ctx := errgroup.WithContext(ctx)
	rest := data
	for _, s := range p {
		place := rest[:s.length]
		if rest = rest[s.length:]; s.from == nil {
			copy(place, s.data)
			continue
		}
		s.from.join(reads, func() error {
			body, err := s.from.open(ctx, run.Object{Key: s.key}, s.offset, s.length)
			if err != nil {
				return err
			}
			defer body.Close()
			_, err = io.ReadFull(body, place)
			return short(s.key, err)
		})
	}
	return data, reads.Wait()
}

func short(key string, err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%s is shorter than the range to append: %w", key, io.ErrUnexpectedEOF)
	}
	return err
}

// Buffers of more than largeBuffer bytes are used again.
const largeBuffer = 256 << 10

var buffers sync.Pool

func takeBuffer(size int) []byte {
	if size > largeBuffer {
		if b, ok := buffers.Get().(*[]byte); ok && cap(*b) >= size {
			return (*b)[:0]
		}
	}
	return make([]byte, 0, size)
}

func giveBuffer(b []byte) {
	if cap(b) > largeBuffer {
		buffers.Put(&b)
	}
}
