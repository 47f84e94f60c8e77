// Package s3 is a run.Store in an S3 bucket.
package s3

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"

	"tranche/internal/cloud"
	"tranche/internal/run"
)

// Client is what a store uses of S3.
type Client interface {
	s3.HeadObjectAPIClient
	s3.ListObjectsV2APIClient
	GetObject(context.Context, *s3.GetObjectInput, ...func(*s3.Options)) (*s3.GetObjectOutput, error)
	PutObject(context.Context, *s3.PutObjectInput, ...func(*s3.Options)) (*s3.PutObjectOutput, error)
	DeleteObjects(context.Context, *s3.DeleteObjectsInput, ...func(*s3.Options)) (*s3.DeleteObjectsOutput, error)
	CreateMultipartUpload(context.Context, *s3.CreateMultipartUploadInput, ...func(*s3.Options)) (*s3.CreateMultipartUploadOutput, error)
	UploadPart(context.Context, *s3.UploadPartInput, ...func(*s3.Options)) (*s3.UploadPartOutput, error)
	UploadPartCopy(context.Context, *s3.UploadPartCopyInput, ...func(*s3.Options)) (*s3.UploadPartCopyOutput, error)
	CompleteMultipartUpload(context.Context, *s3.CompleteMultipartUploadInput, ...func(*s3.Options)) (*s3.CompleteMultipartUploadOutput, error)
	AbortMultipartUpload(context.Context, *s3.AbortMultipartUploadInput, ...func(*s3.Options)) (*s3.AbortMultipartUploadOutput, error)
}

// Store keeps its objects under a prefix of a bucket.
type Store struct {
	client Client
	bucket string
	prefix string
	limits limits
	// tag and version are set in a store that reads one object as an event described it.
	tag     string
	version *string
	joins   chan struct{} // the copies and reads that its drafts have in flight
}

var _ run.Store = (*Store)(nil)

// New returns the store whose keys follow prefix, which is empty or ends in a slash.
func New(client Client, bucket, prefix string) *Store {
	return &Store{client: client, bucket: bucket, prefix: prefix, limits: s3Limits, joins: make(chan struct{}, joinsAtOnce)}
}

// Split returns the bucket and key of an s3:// URL. The key is taken as written, with no escapes.
func Split(address string) (bucket, key string, ok bool) {
	rest, ok := strings.CutPrefix(address, "s3://")
	bucket, key, _ = strings.Cut(rest, "/")
	return bucket, key, ok
}

// AsOf returns a store for reading the object that had an ETag, and in a versioned bucket an id, even if it is replaced.
// Without an id, a replaced object is ErrChanged.
func (s Store) AsOf(tag, version string) *Store {
	if s.tag = tag; version != "" {
		s.version = &version
	}
	return &s
}

func (s *Store) path(key string) *string { return aws.String(s.prefix + key) }

// explain gives an error the object's address and the meaning that callers ask for.
func (s *Store) explain(key string, err error) error {
	switch status := cloud.Status(err); {
	case err == nil:
		return nil
	case cloud.Code(err) == "NoSuchBucket":
		return fmt.Errorf("there is no bucket named %s", s.bucket)
	case status == http.StatusNotFound && cloud.Code(err) != "NoSuchUpload":
		err = run.ErrNotFound
	case status == http.StatusForbidden:
		err = fmt.Errorf("access is denied (so is a missing object, without s3:ListBucket): %w", err)
	case status == http.StatusConflict:
		err = run.Transient(err)
	}
	return cloud.Classify(fmt.Errorf("s3://%s/%s: %w", s.bucket, *s.path(key), err))
}

// Get implements run.Store.
func (s *Store) Get(ctx context.Context, key string) ([]byte, run.Version, error) {
	body, err := s.open(ctx, run.Object{Key: key}, 0, -1)
	if err != nil {
		return nil, run.Absent, err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	return data, run.Version(body.object.Tag), err
}

// A stamp is metadata that tells a writer whose reply was lost that the object is its own.
type stamp map[string]string

const stampName = "tranche-writer"

func newStamp() stamp { return stamp{stampName: rand.Text()} }

// stamped returns the version of the object if it carries the stamp, or else Absent.
func (s *Store) stamped(ctx context.Context, key string, mine stamp) (run.Version, error) {
	out, err := s.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &s.bucket, Key: s.path(key)})
	if cloud.Status(err) == http.StatusNotFound || err == nil && out.Metadata[stampName] != mine[stampName] {
		return run.Absent, nil
	}
	if err != nil {
		return run.Absent, s.explain(key, err)
	}
	return run.Version(tagOf(out.ETag)), nil
}

// Put implements run.Store.
func (s *Store) Put(ctx context.Context, key string, data []byte, old run.Version) (run.Version, error) {
	in := &s3.PutObjectInput{Bucket: &s.bucket, Key: s.path(key), Body: bytes.NewReader(data), Metadata: newStamp()}
	if old == run.Absent {
		in.IfNoneMatch = aws.String("*")
	} else {
		in.IfMatch = etagOf(string(old))
	}
	out, err := s.client.PutObject(ctx, in, func(o *s3.Options) {
		o.Retryer = retry.AddWithErrorCodes(o.Retryer, "ConditionalRequestConflict")
	})
	if err == nil {
		return run.Version(tagOf(out.ETag)), nil
	}
	if cloud.Status(err) != http.StatusPreconditionFailed && cloud.Code(err) != "NoSuchKey" {
		return run.Absent, s.explain(key, err)
	}
	// A retry fails its condition against its own first try.
	version, err := s.stamped(ctx, key, in.Metadata)
	if err == nil && version == run.Absent {
		err = run.ErrConflict
	}
	return version, err
}

// Tags are ETags without their quotes, as events give them.
func tagOf(etag *string) string { return strings.Trim(aws.ToString(etag), `"`) }
func etagOf(tag string) *string { return aws.String(`"` + tag + `"`) }

// Stat implements run.Store.
func (s *Store) Stat(ctx context.Context, key string) (run.Object, error) {
	out, err := s.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &s.bucket, Key: s.path(key), VersionId: s.version})
	if err == nil && s.tag != "" && tagOf(out.ETag) != s.tag {
		err = fmt.Errorf("another upload has replaced it, which a versioned bucket would allow for: %w", run.ErrChanged)
	}
	if err != nil {
		return run.Object{}, s.explain(key, err)
	}
	return run.Object{Key: key, Size: aws.ToInt64(out.ContentLength), Tag: tagOf(out.ETag), Modified: aws.ToTime(out.LastModified)}, nil
}

// List implements run.Store.
func (s *Store) List(ctx context.Context, prefix string, deep bool) ([]run.Object, error) {
	in := &s3.ListObjectsV2Input{Bucket: &s.bucket, Prefix: s.path(prefix)}
	if !deep {
		in.Delimiter = aws.String("/")
	}
	var found []run.Object
	for pages := s3.NewListObjectsV2Paginator(s.client, in); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, s.explain(prefix, err)
		}
		for _, o := range page.Contents {
			if key := strings.TrimPrefix(*o.Key, s.prefix); !strings.HasSuffix(*o.Key, "/") { // the console's mark for a folder
				found = append(found, run.Object{Key: key, Size: aws.ToInt64(o.Size), Tag: tagOf(o.ETag), Modified: aws.ToTime(o.LastModified)})
			}
		}
		for _, folder := range page.CommonPrefixes {
			found = append(found, run.Object{Key: strings.TrimPrefix(*folder.Prefix, s.prefix)})
		}
	}
	slices.SortFunc(found, func(a, b run.Object) int { return strings.Compare(a.Key, b.Key) })
	return found, nil
}

// Delete implements run.Store.
func (s *Store) Delete(ctx context.Context, keys ...string) error {
	var calls errgroup.Group
	calls.SetLimit(3) // each key counts as a write, and a prefix takes 3,500 a second
	for batch := range slices.Chunk(keys, 1000) {
		calls.Go(func() error { return s.deleteBatch(ctx, batch) })
	}
	return calls.Wait()
}

func (s *Store) deleteBatch(ctx context.Context, keys []string) error {
	objects := make([]types.ObjectIdentifier, len(keys))
	for i, key := range keys {
		objects[i].Key = s.path(key)
	}
	out, err := s.client.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: &s.bucket, Delete: &types.Delete{Objects: objects, Quiet: aws.Bool(true)}})
	if err != nil || len(out.Errors) == 0 {
		return s.explain(keys[0], err)
	}
	failed := out.Errors[0]
	err = fmt.Errorf("delete s3://%s/%s: %s", s.bucket, aws.ToString(failed.Key), aws.ToString(failed.Message))
	if aws.ToString(failed.Code) == "AccessDenied" {
		return err
	}
	return run.Transient(err)
}
