package main

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"tranche/internal/app"
	"tranche/internal/cloud/cloudtest"
	"tranche/internal/job"
	"tranche/internal/run"
	"tranche/localstack/standin"
)

// A way is how Tranche runs a trial's job.
type way interface {
	run() (usage, error)
	// collect leaves the last run's files in the trial's folder.
	collect() error
}

// ways are by their names in -via.
var ways = map[string]func(*Trial) (way, error){
	"cli":       func(t *Trial) (way, error) { return viaCLI{t}, nil },
	"functions": deploy,
}

type viaCLI struct{ *Trial }

func (v viaCLI) run() (usage, error) {
	return v.time(append([]string{v.tranche, "run", "job.yaml"}, v.Args...))
}
func (viaCLI) collect() error { return nil }

// viaFunctions runs the three functions on the stand-in, from a cold start, with the threads of a local run.
// The time includes that of the stand-in's S3 and SQS, on the same cores. The CPU time and the memory are the functions' own.
type viaFunctions struct {
	Trial
	account *standin.Account
	stack   *standin.Stack
	bucket  string
	inputs  []string
}

func deploy(t *Trial) (way, error) {
	j, err := job.Load(t.Path("job.yaml"))
	if err != nil {
		return nil, err
	}
	isAWS := func(setting string) bool { return strings.HasPrefix(setting, "AWS_") }
	account, err := standin.Start(standin.Options{Env: slices.DeleteFunc(slices.Clone(t.Env), isAWS), OnCall: ownQueues(t.Env)})
	if err != nil {
		return nil, err
	}
	v := &viaFunctions{Trial: *t, account: account, bucket: cloudtest.Name()}
	v.Env = account.Env()
	t.Defer(v.stop)
	if err := errors.Join(v.upload(j), os.WriteFile(t.Path("job.yaml"), []byte(v.onS3(j)), 0o644)); err != nil {
		return nil, err
	}
	v.stack, err = account.Deploy(t.Ctx, t.Path("job.yaml"))
	return v, err
}

// ownQueues sends the calls for a trial's own SQS server to it, and not to the stand-in.
func ownQueues(env []string) func(string, http.ResponseWriter, *http.Request, http.Handler) {
	for _, setting := range env {
		if url, ok := strings.CutPrefix(setting, "AWS_ENDPOINT_URL_SQS="); ok {
			own := cloudtest.Server{URL: url}.Handler()
			return func(_ string, w http.ResponseWriter, r *http.Request, next http.Handler) {
				body, _ := io.ReadAll(r.Body)
				if r.Body = io.NopCloser(bytes.NewReader(body)); bytes.Contains(body, []byte(`"QueueUrl":"`+url+"/")) {
					next = own
				}
				next.ServeHTTP(w, r)
			}
		}
	}
	return nil
}

// onS3 returns the job with its files in the bucket.
func (v *viaFunctions) onS3(j *job.Job) string {
	text := regexp.MustCompile(`\b(?:file|results): ['"]?`).ReplaceAllString(v.Job, "${0}s3://"+v.bucket+"/")
	text = regexp.MustCompile(`sqlite:\b`).ReplaceAllLiteralString(text, "sqlite:"+v.Dir+"/")
	threads := strconv.Itoa(app.Threads(j, true))
	if i := slices.Index(v.Args, "--threads"); i >= 0 {
		threads = v.Args[i+1]
	}
	if !strings.Contains(text, "chunking:") {
		text += "\nchunking: {threads: " + threads + "}\n"
	}
	return text
}

func (v *viaFunctions) upload(j *job.Job) error {
	if err := v.account.MakeBucket(v.Ctx, v.bucket); err != nil || j.Source.File == nil {
		return err
	}
	paths, err := filepath.Glob(v.Path(j.Source.File.Path))
	for _, path := range paths {
		key := filepath.ToSlash(strings.TrimPrefix(path, v.Dir+string(filepath.Separator)))
		data, err := os.ReadFile(path)
		if err == nil {
			err = v.account.Put(v.Ctx, "s3://"+v.bucket+"/"+key, data)
		}
		if v.inputs = append(v.inputs, key); err != nil {
			return err
		}
	}
	return err
}

func (v *viaFunctions) run() (usage, error) {
	command, err := v.time(append([]string{v.tranche, "run", "--aws", "job.yaml"}, v.Args...))
	functions := v.stack.Recycle()
	return usage{command.wall, functions.CPU, functions.PeakBytes}, err
}

func (v *viaFunctions) collect() error {
	objects, err := v.account.Store(v.bucket).List(v.Ctx, "", true)
	for _, object := range objects {
		if slices.Contains(v.inputs, object.Key) {
			continue
		}
		data, err := v.account.Get(v.Ctx, "s3://"+v.bucket+"/"+object.Key)
		if err := errors.Join(err, os.MkdirAll(filepath.Dir(v.Path(object.Key)), 0o755), os.WriteFile(v.Path(object.Key), data, 0o644)); err != nil {
			return err
		}
	}
	return err
}

// stop empties the buckets, which are in this process's memory.
func (v *viaFunctions) stop() {
	_ = run.DeleteAll(v.Ctx, v.account.Store(v.bucket), "")
	if v.stack != nil {
		_ = run.DeleteAll(v.Ctx, v.account.Store(v.stack.Bucket()), "")
	}
	v.account.Stop()
}
