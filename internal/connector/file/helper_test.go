package file_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"

	"tranche/internal/app"
	"tranche/internal/job"
	"tranche/internal/run"
	"tranche/internal/testkit"
)

type files = map[string]string

// folder is where a test's jobs run.
type folder struct {
	t   testing.TB
	dir string
}

func newFolder(t testing.TB, content files) folder { return folder{t, testkit.WriteFiles(t, content)} }

func (f folder) put(name, content string) {
	f.t.Helper()
	if err := os.WriteFile(filepath.Join(f.dir, name), []byte(content), 0o644); err != nil {
		f.t.Fatal(err)
	}
}

// drive lets start run a job, with a manifest for every few records. A run that fails gives an error.
func (f folder) drive(text string, start func(*app.Local, *job.Job) (run.Record, error)) (run.Report, error) {
	j, err := job.Parse([]byte(text), filepath.Join(f.dir, "job.yaml"))
	if err != nil {
		f.t.Fatal(err)
	}
	local := app.NewLocal(j)
	defer local.Close()
	local.ManifestBytes = 1
	r, err := start(local, j)
	if err == nil {
		r, err = run.LoadRecord(f.t.Context(), local.Store, r.ID)
	}
	if err != nil {
		return run.Report{}, err
	}
	report, err := local.Report(f.t.Context(), r)
	if err == nil && report.State != run.Succeeded {
		err = errors.New(report.Error)
	}
	return report, err
}

func (f folder) try(text string, changes ...func(*run.Record)) (run.Report, error) {
	return f.drive(text, func(local *app.Local, j *job.Job) (run.Record, error) {
		r, err := local.NewRun(j, app.Request{})
		if err != nil {
			return r, err
		}
		for _, change := range changes {
			change(&r)
		}
		return r, local.Run(context.Background(), context.Background(), r)
	})
}

func (f folder) resume(text string) (run.Report, error) {
	return f.drive(text, func(local *app.Local, j *job.Job) (r run.Record, err error) {
		if r, err = local.Find(f.t.Context(), "", nil); err == nil {
			r, err = local.Resumed(f.t.Context(), j, r, app.Resumption{})
		}
		if err != nil {
			return r, err
		}
		return r, local.Continue(context.Background(), context.Background(), r)
	})
}

func (f folder) run(text string, changes ...func(*run.Record)) run.Report {
	f.t.Helper()
	report, err := f.try(text, changes...)
	if err != nil {
		f.t.Fatalf("%v\n%s", err, text)
	}
	return report
}

// fails checks that a job fails with a message, and writes nothing.
func (f folder) fails(text, message string, changes ...func(*run.Record)) {
	f.t.Helper()
	before := f.output()
	if _, err := f.try(text, changes...); err == nil || !strings.Contains(err.Error(), message) {
		f.t.Errorf("want an error with %q, got %v\n%s", message, err, text)
	}
	f.wrote(before)
}

// output returns all that is under out, unpacked.
func (f folder) output() files {
	found, out := files{}, filepath.Join(f.dir, "out")
	_ = fs.WalkDir(os.DirFS(out), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			found[name] = unpacked(f.t, name, testkit.ReadFile(f.t, out, name))
		}
		return nil
	})
	return found
}

func (f folder) wrote(want files) {
	f.t.Helper()
	if diff := cmp.Diff(want, f.output()); diff != "" {
		f.t.Errorf("the output differs (-want +got):\n%s", diff)
	}
}

func unpacked(t testing.TB, name, content string) string {
	var text io.Reader = strings.NewReader(content)
	var err error
	switch filepath.Ext(name) {
	case ".gz":
		text, err = gzip.NewReader(text)
	case ".zst":
		text, err = zstd.NewReader(text, zstd.WithDecoderConcurrency(1))
	}
	var all []byte
	if err == nil {
		all, err = io.ReadAll(text)
	}
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return string(all)
}

func gzipOf(text string) string {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression) // A lesser level makes no bomb.
	_, _ = io.WriteString(w, text)
	w.Close()
	return packed.String()
}

func zstdOf(text string) string {
	w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	return string(w.EncodeAll([]byte(text), nil))
}

// copyJob copies a source to out/o.csv, two records to a chunk.
func copyJob(source string) string {
	return "source: {" + source + "}\nchunking: {size: 2}\ntargets: {o: {file: out/o.csv}}\n"
}

// writeJob copies in.csv to a target, two records to a chunk.
func writeJob(target string) string {
	return "source: {file: in.csv}\nchunking: {size: 2}\ntargets: {o: {" + target + "}}\n"
}
