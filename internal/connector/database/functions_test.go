package database_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"tranche/infra"
	"tranche/internal/cloud/cloudtest"
	"tranche/localstack/standin"
)

// deployment is a fixture's job on a stand-in for AWS, which runs the three real functions.
type deployment struct {
	f       *fixture
	folder  string          // on S3, for the job's files
	options standin.Options // a test may change them until its first command
	log     standin.Log

	mu       sync.Mutex
	account  *standin.Account
	deployed string // the job and the environment
}

func newDeployment(f *fixture) *deployment {
	d := &deployment{f: f, folder: "s3://" + cloudtest.Name() + "/"}
	d.options = standin.Options{
		Log: &d.log,
		Edit: func(stack infra.Resolved) {
			for _, function := range []string{"Splitter", "Chunkworker", "Combiner"} {
				for _, setting := range f.env {
					name, value, _ := strings.Cut(setting, "=")
					stack.Resources[function].Get("Environment", "Variables").(map[string]any)[name] = value
				}
			}
		},
	}
	return d
}

// deploy brings the stack up to date. While nothing changes, its functions stay warm.
func (d *deployment) deploy() *standin.Account {
	d.mu.Lock()
	defer d.mu.Unlock()
	f := d.f
	if d.account == nil {
		d.account = standin.ForTest(f.T, d.options)
		f.must(d.account.MakeBucket(f.Context(), strings.Split(d.folder, "/")[2]))
	}
	if wanted := fmt.Sprint(f.file("job.yaml"), f.env); wanted != d.deployed {
		_, err := d.account.Deploy(f.Context(), filepath.Join(f.dir, "job.yaml"))
		f.must(err)
		d.deployed = wanted
	}
	return d.account
}

// upload copies the fixture's inputs to S3. One that is there already keeps its version, which a run may have pinned.
func (d *deployment) upload() {
	f, account := d.f, d.deploy()
	d.mu.Lock()
	defer d.mu.Unlock()
	inputs, _ := filepath.Glob(filepath.Join(f.dir, "in.*"))
	for _, path := range inputs {
		address, input := d.folder+filepath.Base(path), f.file(filepath.Base(path))
		if there, err := account.Get(f.Context(), address); err != nil || string(there) != input {
			f.must(account.Put(f.Context(), address, []byte(input)))
		}
	}
}

// throughFunctions follows a run on the stack, with the files of the fixture's folder on S3.
func throughFunctions(f *fixture, args ...string) outcome {
	f.Helper()
	f.aws.upload()
	o := follow(f, args...)
	if output, err := f.aws.account.Get(f.Context(), f.aws.folder+"out.csv"); err == nil {
		f.write("out.csv", string(output))
	}
	if _, err := os.Stat(filepath.Join(f.dir, ".tranche")); err == nil {
		f.Error("the job ran locally")
	}
	return o
}

// logAndState returns all that the functions have printed and stored.
func (d *deployment) logAndState() string {
	stack := d.account.Stack("job")
	stack.Recycle()
	store, text := d.account.Store(stack.Bucket()), d.log.String()
	objects, err := store.List(d.f.Context(), "", true)
	d.f.must(err)
	for _, object := range objects {
		data, _, err := store.Get(d.f.Context(), object.Key)
		d.f.must(err)
		text += string(data)
	}
	return text
}

func TestConnectionsAreReusedBetweenInvocationsAndReplacedOnceLost(t *testing.T) {
	only(t, []string{functions}, []engine{postgres, mariaDB}, func(f *fixture) {
		f.create("id int PRIMARY KEY, n int", "1, 0", "2, 0", "3, 0", "4, 0", "5, 0")
		own, w := f.url, new(tripwire)
		if f.url = f.through(w); f.is(postgres) {
			f.url += "?sslmode=disable" // Else each login first tries TLS, on a connection of its own.
		}
		// The splitter reads, the chunkworker commits chunks, and the combiner loads a staged target.
		f.job("source: {database: {url}, table: {t}, page_size: 2}", "chunking: {size: 1}", "targets:",
			"  db: {database: {url}, table: {t}, mode: update, commit_chunks: true, fields: {id: id, n: n + 1}}",
			"  copy: {database: {url}, table: {u}, create: true}")
		f.url = own
		var began, ended atomic.Int64
		f.aws.options.OnInvoke = func(_ string, _ []byte, invoke func() ([]byte, error)) ([]byte, error) {
			began.Add(1)
			defer ended.Add(1)
			return invoke()
		}
		load := func() {
			f.loads(5, 0)
			// Else the next run might find a function busy, and start another.
			f.await("the last invocation's end", func() bool { return ended.Load() == began.Load() })
		}
		load()
		load()
		if w.connections.Load() != 3 || began.Load() < 2*5 {
			f.Errorf("%d invocations made %d connections, want one for each function", began.Load(), w.connections.Load())
		}
		w.cutAll()
		load()
		f.equal(f.sql("SELECT min(n), max(n), (SELECT count(*) FROM {u}) FROM {t}"), "3,3,15")
	})
}

func TestAStagedLoadThatCannotFitItsFunctionFailsEarlyAndSaysSo(t *testing.T) {
	only(t, []string{functions}, []engine{postgres}, func(f *fixture) {
		f.create("id int")
		f.sql(`CREATE FUNCTION {t}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(3); RETURN NULL; END $$`,
			"CREATE TRIGGER slow BEFORE INSERT ON {t} EXECUTE FUNCTION {t}()")
		f.loadJob(numbered("id", 300_000, "%d"), "")
		f.aws.options.Timeout = 25 * time.Second
		f.fails(1, "would take about", "commit_chunks")
		f.holds("count(*)", "0")
	})
}
