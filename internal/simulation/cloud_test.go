package simulation

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// What the simulation of scale assumes of AWS.
const (
	requestTime      = 30 * time.Millisecond
	networkRate      = 78e6  // bytes a second of one invocation, both ways together
	copyRate         = 78e6  // of one part copy, within S3
	mapRate          = 150e6 // source bytes that one core maps in a second
	completePerPart  = time.Millisecond
	coldStart        = 300 * time.Millisecond
	firstWorkers     = 5
	workersPerMinute = 300
)

func timeFor(size int64, rate float64) time.Duration {
	return time.Duration(float64(size) / rate * float64(time.Second))
}

// bucket is S3 without faults, with its limits scaled down.
type bucket struct {
	scale int64 // the bytes that each byte of data stands for

	mu      sync.Mutex
	objects map[string]object
	uploads map[string]map[int32][]byte
	writes  int // requests, by price
	reads   int
}

// link is one invocation's way to the bucket.
type link struct {
	*bucket
	mapping bool // it maps the source that it reads

	// Under the bucket's lock.
	free  time.Time // when the network is
	moved int64     // bytes of data, at full scale
}

// request takes its time, and then does something under the lock.
func (l *link) request(count *int, do func() error) error {
	time.Sleep(requestTime)
	l.mu.Lock()
	defer l.mu.Unlock()
	*count++
	return do()
}

// carry takes the time that an object's bytes need on the network.
func (l *link) carry(key string, n int) {
	size := int64(n)
	l.mu.Lock()
	// State is at full scale, and so is what the pin reads, which does not grow with a file.
	if _, pinned := l.objects[pinKey]; pinned && !strings.HasSuffix(key, ".json") {
		size *= l.scale
		l.moved += size
	}
	l.free = time.Now().Add(max(time.Until(l.free), 0) + timeFor(size, networkRate))
	wait := time.Until(l.free)
	l.mu.Unlock()
	if l.mapping && strings.HasPrefix(key, sourceFolder) {
		wait += timeFor(size, mapRate)
	}
	time.Sleep(wait)
}

func status(code int) error {
	return &smithyhttp.ResponseError{Response: &smithyhttp.Response{Response: &http.Response{StatusCode: code}}, Err: errors.New(http.StatusText(code))}
}

func (b *bucket) find(key string) (object, error) {
	o, ok := b.objects[key]
	if !ok {
		return o, status(http.StatusNotFound)
	}
	return o, nil
}

func (b *bucket) store(key string, data []byte) *string {
	b.objects[key] = object{data, `"` + rand.Text() + `"`}
	return aws.String(b.objects[key].version)
}

func within(data []byte, header *string) []byte {
	first, last := 0, len(data)-1
	_, _ = fmt.Sscanf(aws.ToString(header), "bytes=%d-%d", &first, &last)
	return data[first:min(last+1, len(data))]
}

type body struct {
	io.Reader
	link *link
	key  string
}

func (b body) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	b.link.carry(b.key, n)
	return n, err
}

type options = func(*s3.Options)

func (l *link) GetObject(_ context.Context, in *s3.GetObjectInput, _ ...options) (out *s3.GetObjectOutput, err error) {
	err = l.request(&l.reads, func() error {
		o, err := l.find(*in.Key)
		if err == nil {
			out = &s3.GetObjectOutput{ETag: &o.version, Body: io.NopCloser(body{bytes.NewReader(within(o.data, in.Range)), l, *in.Key})}
		}
		return err
	})
	return out, err
}

func (l *link) HeadObject(_ context.Context, in *s3.HeadObjectInput, _ ...options) (out *s3.HeadObjectOutput, err error) {
	err = l.request(&l.reads, func() error {
		o, err := l.find(*in.Key)
		out = &s3.HeadObjectOutput{ETag: &o.version, ContentLength: aws.Int64(int64(len(o.data)))}
		return err
	})
	return out, err
}

func (l *link) upload(key string, from io.Reader) []byte {
	var data bytes.Buffer
	_, _ = io.Copy(&data, from)
	l.carry(key, data.Len())
	return data.Bytes()
}

func (l *link) PutObject(_ context.Context, in *s3.PutObjectInput, _ ...options) (*s3.PutObjectOutput, error) {
	data, out := l.upload(*in.Key, in.Body), &s3.PutObjectOutput{}
	return out, l.request(&l.writes, func() error {
		if old, exists := l.objects[*in.Key]; in.IfNoneMatch != nil && exists || in.IfMatch != nil && *in.IfMatch != old.version {
			return status(http.StatusPreconditionFailed)
		}
		out.ETag = l.store(*in.Key, data)
		return nil
	})
}

func (l *link) ListObjectsV2(_ context.Context, in *s3.ListObjectsV2Input, _ ...options) (*s3.ListObjectsV2Output, error) {
	const page = 1000
	out := &s3.ListObjectsV2Output{}
	return out, l.request(&l.writes, func() error {
		var keys []string
		for key := range l.objects {
			if strings.HasPrefix(key, *in.Prefix) && key > aws.ToString(in.ContinuationToken) {
				keys = append(keys, key)
			}
		}
		if slices.Sort(keys); len(keys) > page {
			keys, out.IsTruncated, out.NextContinuationToken = keys[:page], aws.Bool(true), &keys[page-1]
		}
		for _, key := range keys {
			out.Contents = append(out.Contents, types.Object{Key: &key})
		}
		return nil
	})
}

func (l *link) DeleteObjects(_ context.Context, in *s3.DeleteObjectsInput, _ ...options) (*s3.DeleteObjectsOutput, error) {
	return &s3.DeleteObjectsOutput{}, l.request(&l.writes, func() error {
		for _, o := range in.Delete.Objects {
			delete(l.objects, *o.Key)
		}
		return nil
	})
}

func (l *link) CreateMultipartUpload(context.Context, *s3.CreateMultipartUploadInput, ...options) (*s3.CreateMultipartUploadOutput, error) {
	id := rand.Text()
	return &s3.CreateMultipartUploadOutput{UploadId: &id}, l.request(&l.writes, func() error {
		l.uploads[id] = map[int32][]byte{}
		return nil
	})
}

func (l *link) UploadPart(_ context.Context, in *s3.UploadPartInput, _ ...options) (*s3.UploadPartOutput, error) {
	data := l.upload(*in.Key, in.Body)
	return &s3.UploadPartOutput{}, l.request(&l.writes, func() error {
		l.uploads[*in.UploadId][*in.PartNumber] = data
		return nil
	})
}

func (l *link) UploadPartCopy(_ context.Context, in *s3.UploadPartCopyInput, _ ...options) (*s3.UploadPartCopyOutput, error) {
	var data []byte
	err := l.request(&l.writes, func() error {
		o, err := l.find(strings.TrimPrefix(*in.CopySource, bucketName+"/"))
		if err == nil && in.CopySourceRange != nil && l.tooSmall(o.data) {
			err = errors.New("a range of a small object cannot be copied")
		}
		if err == nil {
			data = within(o.data, in.CopySourceRange)
			l.uploads[*in.UploadId][*in.PartNumber] = data
		}
		return err
	})
	time.Sleep(timeFor(int64(len(data))*l.scale, copyRate))
	return &s3.UploadPartCopyOutput{CopyPartResult: &types.CopyPartResult{}}, err
}

func (b *bucket) tooSmall(part []byte) bool { return int64(len(part)) < 5<<20/b.scale }

func (l *link) CompleteMultipartUpload(_ context.Context, in *s3.CompleteMultipartUploadInput, _ ...options) (*s3.CompleteMultipartUploadOutput, error) {
	count := len(in.MultipartUpload.Parts)
	time.Sleep(time.Duration(count) * completePerPart)
	return &s3.CompleteMultipartUploadOutput{}, l.request(&l.writes, func() error {
		parts := make([][]byte, count)
		for i, listed := range in.MultipartUpload.Parts {
			parts[i] = l.uploads[*in.UploadId][*listed.PartNumber]
			if count > 10_000 || int64(len(parts[i])) > 5<<30/l.scale || l.tooSmall(parts[i]) && i < count-1 {
				return fmt.Errorf("part %d of %d has %d bytes", i+1, count, int64(len(parts[i]))*l.scale)
			}
		}
		delete(l.uploads, *in.UploadId)
		l.store(*in.Key, slices.Concat(parts...))
		return nil
	})
}

func (l *link) AbortMultipartUpload(_ context.Context, in *s3.AbortMultipartUploadInput, _ ...options) (*s3.AbortMultipartUploadOutput, error) {
	return &s3.AbortMultipartUploadOutput{}, l.request(&l.writes, func() error {
		delete(l.uploads, *in.UploadId)
		return nil
	})
}
