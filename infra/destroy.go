package infra

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"

	"tranche/internal/cloud"
	"tranche/internal/store/s3"
)

// Destroy deletes the stack and its code, and reports whether there was one. The state bucket stays, and so do
// the events of a trigger's bucket, which others may use.
func (s Stack) Destroy(ctx context.Context) (existed bool, err error) {
	found, err := s.describe(ctx, s.Name)
	if err != nil {
		return false, err
	}
	if found != nil {
		if _, err := s.formation().DeleteStack(ctx, &cloudformation.DeleteStackInput{StackName: found.StackId}); err != nil {
			return true, err
		}
		if err := s.await(ctx, *found.StackId, types.StackStatusDeleteComplete); err != nil {
			return true, err
		}
	}
	_, err = s.empty(ctx, s.codeBucket(), s.Name+"/")
	return found != nil, err
}

// DeleteHistory deletes the state bucket, with every run's record and rejects and the marks of incremental sources.
func (s Stack) DeleteHistory(ctx context.Context) error {
	exists, err := s.empty(ctx, s.Bucket(), "")
	if exists && err == nil {
		_, err = cloud.S3(s.Config).DeleteBucket(ctx, &awss3.DeleteBucketInput{Bucket: new(s.Bucket())})
	}
	return err
}

func (s Stack) empty(ctx context.Context, bucket, prefix string) (exists bool, err error) {
	if exists, err := s.hasBucket(ctx, bucket); !exists {
		return false, err
	}
	store := s3.New(cloud.S3(s.Config), bucket, prefix)
	objects, err := store.List(ctx, "", true)
	if err != nil {
		return true, err
	}
	keys := make([]string, len(objects))
	for i, object := range objects {
		keys[i] = object.Key
	}
	return true, store.Delete(ctx, keys...)
}
