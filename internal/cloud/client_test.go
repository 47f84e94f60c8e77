package cloud_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"tranche/internal/cloud"
	"tranche/internal/cloud/cloudtest"
)

func TestARequestsBodyEndsCleanlyAfterTheSDKHasClosedIt(t *testing.T) {
	var body io.Reader
	config := cloudtest.Server{URL: "http://127.0.0.1:1"}.Config()
	config.HTTPClient = cloud.KeepReplies(smithyhttp.ClientDoFunc(func(r *http.Request) (*http.Response, error) {
		body = r.Body
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("{}"))}, nil
	}))
	if _, err := sqs.NewFromConfig(config).PurgeQueue(t.Context(), &sqs.PurgeQueueInput{QueueUrl: aws.String("q")}); err != nil {
		t.Fatal(err)
	}
	if _, err := io.Copy(io.Discard, body); err != nil { // as net/http does, at a time of its own
		t.Errorf("the connection would be cut: %v", err)
	}
}
