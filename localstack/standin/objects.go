package standin

import (
	"bytes"
	"context"

	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"

	"tranche/internal/cloud"
	"tranche/internal/store/s3"
)

// Put stores an object at an s3:// URL, and creates its bucket if need be. A stack that watches for it starts a run.
func (a *Account) Put(ctx context.Context, address string, data []byte) error {
	bucket, key, _ := s3.Split(address)
	if err := a.MakeBucket(ctx, bucket); err != nil {
		return err
	}
	_, err := cloud.S3(a.Config()).PutObject(ctx, &awss3.PutObjectInput{Bucket: &bucket, Key: &key, Body: bytes.NewReader(data)})
	return err
}

// Get returns the object at an s3:// URL.
func (a *Account) Get(ctx context.Context, address string) ([]byte, error) {
	bucket, key, _ := s3.Split(address)
	data, _, err := a.Store(bucket).Get(ctx, key)
	return data, err
}

// Store returns a bucket, to list and delete its objects.
func (a *Account) Store(bucket string) *s3.Store { return s3.New(cloud.S3(a.Config()), bucket, "") }

// MakeBucket creates a bucket unless it exists.
func (a *Account) MakeBucket(ctx context.Context, bucket string) error {
	client := cloud.S3(a.Config())
	_, err := client.HeadBucket(ctx, &awss3.HeadBucketInput{Bucket: &bucket})
	if err != nil {
		_, err = client.CreateBucket(ctx, &awss3.CreateBucketInput{Bucket: &bucket})
	}
	return err
}
