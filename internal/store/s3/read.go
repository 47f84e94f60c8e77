package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"tranche/internal/cloud"
	"tranche/internal/run"
)

// breaks is how often in a row a body may break before it gives a byte.
const breaks = 3

// Open implements run.Store.
func (s *Store) Open(ctx context.Context, object run.Object, offset, length int64) (io.ReadCloser, error) {
	if length == 0 {
		return http.NoBody, nil
	}
	body, err := s.open(ctx, object, offset, length)
	if err != nil {
		return nil, err
	}
	return body, nil
}

// reader reads a range, and asks for the rest of the same object when its connection breaks.
type reader struct {
	io.ReadCloser
	ctx         context.Context
	store       *Store
	object      run.Object
	pinned      bool  // by the caller
	offset, end int64 // end is negative for the object's own
}

func (s *Store) open(ctx context.Context, object run.Object, offset, length int64) (*reader, error) {
	r := &reader{ctx: ctx, store: s, object: object, pinned: object.Tag != "", offset: offset, end: -1}
	if length >= 0 {
		r.end = offset + length
	}
	return r, r.request()
}

func (r *reader) request() error {
	in := &s3.GetObjectInput{Bucket: &r.store.bucket, Key: r.store.path(r.object.Key), VersionId: r.store.version}
	if r.end >= 0 {
		in.Range = aws.String(fmt.Sprintf("bytes=%d-%d", r.offset, r.end-1))
	} else if r.offset > 0 {
		in.Range = aws.String(fmt.Sprintf("bytes=%d-", r.offset))
	}
	if r.object.Tag != "" {
		in.IfMatch = etagOf(r.object.Tag)
	}
	r.ReadCloser = http.NoBody
	out, err := r.store.client.GetObject(r.ctx, in)
	switch status := cloud.Status(err); {
	case err == nil:
		r.ReadCloser, r.object.Tag = out.Body, tagOf(out.ETag)
	case status == http.StatusRequestedRangeNotSatisfiable: // it starts at the end
		return nil
	case status == http.StatusPreconditionFailed && !r.pinned:
		err = run.Transient(err)
	case r.pinned && (status == http.StatusPreconditionFailed || status == http.StatusNotFound):
		err = run.ErrChanged
	}
	return r.store.explain(r.object.Key, err)
}

func (r *reader) Read(p []byte) (int, error) {
	for broken := 0; ; broken++ {
		n, err := r.ReadCloser.Read(p)
		r.offset += int64(n)
		switch {
		case err == nil || errors.Is(err, io.EOF):
			return n, err
		case n > 0:
			return n, nil // the next read meets the error again
		case r.ctx.Err() != nil:
			return 0, r.ctx.Err()
		case broken == breaks || r.offset == r.end:
			// Not wrapped: a caller must not take it for an object that ends early.
			return 0, run.Transient(r.store.explain(r.object.Key, errors.New("the connection broke: "+err.Error())))
		}
		_ = r.Close()
		if err := r.request(); err != nil {
			r.ReadCloser = failed{err}
			return 0, err
		}
	}
}

// failed is the body of a request that failed. It keeps later reads from seeing a clean end.
type failed struct{ err error }

func (f failed) Read([]byte) (int, error) { return 0, f.err }
func (failed) Close() error               { return nil }
