package cloud

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	smithy "github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"tranche/internal/run"
)

// backoff starts near 50 ms, and all the waits of one call add up to about 5 s.
func backoff(attempt int, _ error) (time.Duration, error) {
	most := 25 * time.Millisecond << min(attempt, 7)
	return most/2 + rand.N(most/2), nil
}

// Status returns the HTTP status of the reply behind an error, or 0.
func Status(err error) int {
	if reply, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		return reply.HTTPStatusCode()
	}
	return 0
}

// Code returns the service's name for an error, such as NoSuchKey, or "".
func Code(err error) string {
	if named, ok := errors.AsType[smithy.APIError](err); ok {
		return named.ErrorCode()
	}
	return ""
}

// Classify marks the error of a call as transient if a later call may not meet it.
func Classify(err error) error {
	if err == nil {
		return nil
	}
	_, exhausted := errors.AsType[*retry.MaxAttemptsError](err)
	if exhausted || Status(err) >= http.StatusInternalServerError || retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err).Bool() {
		return run.Transient(err)
	}
	return err
}
