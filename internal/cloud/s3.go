package cloud

import (
	"context"
	"errors"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// S3 returns a client for the configuration's region.
func S3(cfg aws.Config) *s3.Client {
	return s3.NewFromConfig(cfg, func(o *s3.Options) {
		if o.BaseEndpoint == nil {
			return
		}
		// Other servers have no host name for each bucket, and some refuse the newer checksums.
		o.UsePathStyle = true
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	})
}

var bucketRegions sync.Map

// BucketRegion returns the region that holds a bucket, or the client's own if S3 does not say.
func BucketRegion(ctx context.Context, client *s3.Client, bucket string) string {
	if region, ok := bucketRegions.Load(bucket); ok {
		return region.(string)
	}
	var region string
	out, err := client.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: &bucket})
	if err == nil {
		region = aws.ToString(out.BucketRegion)
	} else if reply, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		region = reply.Response.Header.Get("X-Amz-Bucket-Region") // a redirect or a refusal names it too
	}
	if region == "" {
		return client.Options().Region
	}
	bucketRegions.Store(bucket, region)
	return region
}

// S3For returns a client for the region that holds a bucket.
func S3For(ctx context.Context, bucket string) (*s3.Client, error) {
	cfg, err := Config(ctx)
	if err != nil {
		return nil, err
	}
	client := S3(cfg)
	if client.Options().BaseEndpoint != nil {
		return client, nil
	}
	cfg.Region = BucketRegion(ctx, client, bucket)
	return S3(cfg), nil
}
