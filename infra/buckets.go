package infra

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"tranche/internal/cloud"
	"tranche/internal/job"
)

// hasBucket reports whether the account has a bucket. One of that name in another account is an error.
func (s Stack) hasBucket(ctx context.Context, bucket string) (bool, error) {
	_, err := cloud.S3(s.Config).HeadBucket(ctx, &s3.HeadBucketInput{Bucket: &bucket, ExpectedBucketOwner: &s.Account})
	if err != nil && cloud.Status(err) != http.StatusNotFound {
		return false, fmt.Errorf("the bucket %s is another account's, or you may not list it: %w", bucket, err)
	}
	return err == nil, nil
}

// makeBucket relies on S3's defaults, which make a bucket private and encrypted.
func (s Stack) makeBucket(ctx context.Context, bucket string) error {
	if has, err := s.hasBucket(ctx, bucket); has || err != nil {
		return err
	}
	in := &s3.CreateBucketInput{Bucket: &bucket}
	if s.Region != "us-east-1" { // which S3 refuses to be told
		in.CreateBucketConfiguration = &types.CreateBucketConfiguration{LocationConstraint: types.BucketLocationConstraint(s.Region)}
	}
	if _, err := cloud.S3(s.Config).CreateBucket(ctx, in); err != nil && cloud.Code(err) != "BucketAlreadyOwnedByYou" {
		return fmt.Errorf("create the bucket %s: %w", bucket, err)
	}
	return nil
}

// keepHistory sets how long runs are kept in a bucket that an earlier stack left, and that CloudFormation no longer manages.
func (s Stack) keepHistory(ctx context.Context, days string) error {
	client, bucket := cloud.S3(s.Config), s.Bucket()
	now, err := client.GetBucketLifecycleConfiguration(ctx, &s3.GetBucketLifecycleConfigurationInput{Bucket: &bucket})
	if cloud.Code(err) == "NoSuchLifecycleConfiguration" { // It keeps everything.
		return nil
	}
	if err == nil {
		number, _ := strconv.ParseInt(days, 10, 32)
		for i, rule := range now.Rules {
			if id := aws.ToString(rule.ID); id == "history" || id == "events" {
				now.Rules[i].Expiration = &types.LifecycleExpiration{Days: new(int32(number))}
			}
		}
		_, err = client.PutBucketLifecycleConfiguration(ctx, &s3.PutBucketLifecycleConfigurationInput{
			Bucket: &bucket, LifecycleConfiguration: &types.BucketLifecycleConfiguration{Rules: now.Rules},
		})
	}
	if err != nil {
		return fmt.Errorf("set how long the bucket %s keeps runs: %w", bucket, err)
	}
	return nil
}

// put stores an object whose key names its content, unless it is there.
func (s Stack) put(ctx context.Context, bucket, key string, data []byte) error {
	client := cloud.S3(s.Config)
	if _, err := client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &bucket, Key: &key, ExpectedBucketOwner: &s.Account}); err == nil {
		return nil
	}
	if _, err := client.PutObject(ctx, &s3.PutObjectInput{Bucket: &bucket, Key: &key, Body: bytes.NewReader(data), ExpectedBucketOwner: &s.Account}); err != nil {
		return fmt.Errorf("store s3://%s/%s: %w", bucket, key, err)
	}
	return nil
}

// unwatched returns the trigger's bucket if it does not yet send its events to EventBridge.
func (s Stack) unwatched(ctx context.Context, j *job.Job) (string, error) {
	if j.Triggers.S3 == "" {
		return "", nil
	}
	bucket, _ := j.Triggers.Watched()
	client, line := cloud.S3(s.Config), j.Line("triggers", "s3")
	if region := cloud.BucketRegion(ctx, client, bucket); region != s.Region {
		return "", job.Errorf(line, "the bucket %s is in %s, and its events stay there: set aws.region to %[2]s", bucket, region)
	}
	now, err := client.GetBucketNotificationConfiguration(ctx, &s3.GetBucketNotificationConfigurationInput{Bucket: &bucket, ExpectedBucketOwner: &s.Account})
	if cloud.Code(err) == "NoSuchBucket" {
		return "", job.Errorf(line, "there is no bucket named %s: create it first", bucket)
	}
	if err != nil {
		return "", fmt.Errorf("read the notifications of the bucket %s, which must be in account %s: %w", bucket, s.Account, err)
	}
	if now.EventBridgeConfiguration != nil {
		return "", nil
	}
	return bucket, nil
}

// turnOnEvents writes a bucket's other notifications back as they are now, since S3 replaces them all at once.
func (s Stack) turnOnEvents(ctx context.Context, bucket string) error {
	client := cloud.S3(s.Config)
	now, err := client.GetBucketNotificationConfiguration(ctx, &s3.GetBucketNotificationConfigurationInput{Bucket: &bucket})
	if err == nil {
		_, err = client.PutBucketNotificationConfiguration(ctx, &s3.PutBucketNotificationConfigurationInput{
			Bucket: &bucket, SkipDestinationValidation: aws.Bool(true), // else S3 sends each of them a test event
			NotificationConfiguration: &types.NotificationConfiguration{
				EventBridgeConfiguration: &types.EventBridgeConfiguration{}, LambdaFunctionConfigurations: now.LambdaFunctionConfigurations,
				QueueConfigurations: now.QueueConfigurations, TopicConfigurations: now.TopicConfigurations,
			},
		})
	}
	if err != nil {
		return fmt.Errorf("the stack is deployed, but files will start no run until the bucket %s sends its events to EventBridge: %w", bucket, err)
	}
	return nil
}
