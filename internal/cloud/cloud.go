// Package cloud loads the AWS configuration and makes clients from it. Nothing is loaded until it is used.
package cloud

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go/logging"
)

const (
	attempts    = 8
	readTimeout = time.Minute
	connections = 128 // kept open to one host
)

var loaded struct {
	sync.Mutex
	config   *aws.Config
	endpoint string
}

// Config returns the configuration of the usual AWS environment variables and files. It is loaded
// once for an endpoint, so all clients share their credentials and connections.
// The region is us-east-1 if none is set.
func Config(ctx context.Context) (aws.Config, error) {
	loaded.Lock()
	defer loaded.Unlock()
	if endpoint := os.Getenv("AWS_ENDPOINT_URL"); loaded.config == nil || loaded.endpoint != endpoint {
		cfg, err := load(ctx)
		if err != nil {
			return aws.Config{}, fmt.Errorf("load the AWS configuration: %w", err)
		}
		loaded.config, loaded.endpoint = &cfg, endpoint
	}
	return loaded.config.Copy(), nil
}

func load(ctx context.Context) (aws.Config, error) {
	client := awshttp.NewBuildableClient().WithReadTimeout(readTimeout).WithTransportOptions(func(t *http.Transport) {
		t.MaxIdleConns, t.MaxIdleConnsPerHost = 2*connections, connections
	})
	cfg, err := config.LoadDefaultConfig(ctx, config.WithHTTPClient(client), config.WithRetryer(Retryer),
		config.WithDefaultRegion("us-east-1"), config.WithLogger(logging.Nop{}))
	if built, ok := cfg.HTTPClient.(*awshttp.BuildableClient); ok {
		cfg.HTTPClient = KeepReplies(built.Freeze()) // frozen, or each client copies it, with a connection pool of its own
	}
	return cfg, err
}

// Retryer tries more often than the SDK does, and has no budget that a burst of 503s could use up.
func Retryer() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts, o.RateLimiter, o.Backoff = attempts, ratelimit.None, retry.BackoffDelayerFunc(backoff)
	})
}
