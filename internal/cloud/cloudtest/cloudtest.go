// Package cloudtest starts servers on loopback that stand in for AWS.
package cloudtest

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/sivchari/kumo"

	"tranche/internal/cloud"
	"tranche/internal/testkit"
)

// Region is the region of every server.
const Region = "us-east-1"

// Server is the address of something that answers as AWS does.
type Server struct{ URL string }

// Kumo returns the process's in-memory server. All callers share it, so take names from Name.
var Kumo = sync.OnceValue(func() Server { return Server{kumo.NewServer().URL} })

var motoAddress = regexp.MustCompile(`http://127\.0\.0\.1:\d+`)

// Moto starts moto_server for one test. It is slower than kumo, and knows more of AWS's rules.
func Moto(t testing.TB) Server {
	t.Helper()
	cmd := exec.Command(testkit.Program(t, "moto_server"), "-H", "127.0.0.1", "-p", "0")
	cmd.Env = append(os.Environ(), "AWS_EC2_METADATA_DISABLED=true")
	log, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	var said strings.Builder
	for lines := bufio.NewScanner(log); lines.Scan(); said.WriteString(lines.Text() + "\n") {
		if url := motoAddress.FindString(lines.Text()); url != "" {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return Server{url}.Behind(t, oneAtATime())
		}
	}
	t.Fatalf("moto_server did not start:\n%s", said.String())
	return Server{}
}

// oneAtATime makes up for a lock that moto lacks: it checks a condition and then writes, and
// drops an object that another request is still reading.
func oneAtATime() Middleware {
	var lock sync.Mutex
	return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		reply := httptest.NewRecorder()
		func() {
			lock.Lock()
			defer lock.Unlock()
			server.ServeHTTP(reply, r)
		}()
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	}
}

// Config points a client at the server, with dummy credentials.
func (s Server) Config() aws.Config {
	return aws.Config{
		Region: Region, BaseEndpoint: &s.URL, Retryer: cloud.Retryer, HTTPClient: cloud.KeepReplies(awshttp.NewBuildableClient()),
		Credentials: credentials.NewStaticCredentialsProvider("test", "test", ""),
	}
}

// Env points a process at the server, with dummy credentials and none of the user's settings.
func (s Server) Env() []string {
	return []string{
		"AWS_ENDPOINT_URL=" + s.URL, "AWS_REGION=" + Region, "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test",
		"AWS_SESSION_TOKEN=", "AWS_PROFILE=", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"AWS_EC2_METADATA_DISABLED=true",
	}
}

// Use points this process, and so cloud.Config, at the server for a test that is not parallel.
func (s Server) Use(t testing.TB) Server {
	for _, setting := range s.Env() {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
	return s
}

// Bucket creates a bucket with a new name.
func (s Server) Bucket(t testing.TB) string {
	t.Helper()
	name := Name()
	if _, err := cloud.S3(s.Config()).CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &name}); err != nil {
		t.Fatal(err)
	}
	return name
}

// Name returns a new name for a bucket, a queue or a secret.
func Name() string { return "t-" + strings.ToLower(rand.Text()[:12]) }

// FIFO creates a FIFO queue with a new name, and returns its URL.
func (s Server) FIFO(t testing.TB) string {
	t.Helper()
	in := &sqs.CreateQueueInput{QueueName: aws.String(Name() + ".fifo"), Attributes: map[string]string{"FifoQueue": "true", "VisibilityTimeout": "300"}}
	out, err := sqs.NewFromConfig(s.Config()).CreateQueue(t.Context(), in)
	if err != nil {
		t.Fatal(err)
	}
	return *out.QueueUrl
}
