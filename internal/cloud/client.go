package cloud

import (
	"io"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// KeepReplies returns a client that does not lose a reply for being quick.
//
// The SDK closes a request's body once the reply's headers are in, after which the body's WriteTo fails.
// If net/http has yet to check that nothing is left of the body, it takes that for a failed write, and cuts
// the connection under the reply. Records that SQS has taken would then be in doubt. Read has no such fault.
func KeepReplies(client aws.HTTPClient) aws.HTTPClient { return replyKeeper{client} }

type replyKeeper struct{ client aws.HTTPClient }

func (k replyKeeper) Do(r *http.Request) (*http.Response, error) {
	if _, ok := r.Body.(io.WriterTo); ok && r.Body != http.NoBody {
		r.Body = struct{ io.ReadCloser }{r.Body}
	}
	return k.client.Do(r)
}
