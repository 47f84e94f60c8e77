package main

import (
	"archive/zip"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"tranche/infra"
	"tranche/internal/cloud"
	"tranche/internal/cloud/cloudtest"
	"tranche/internal/run"
	"tranche/internal/testkit"
)

// user is someone at a folder outside the checkout.
type user struct {
	*testing.T
	dir string
	env []string
}

// run returns what a command prints on standard output and on standard error. It must succeed.
func (u user) run(program string, args ...string) (out, messages string) {
	u.Helper()
	var said strings.Builder
	cmd := exec.CommandContext(u.Context(), program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = u.dir, append(os.Environ(), u.env...), &said
	printed, err := cmd.Output()
	if err != nil {
		u.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, &said)
	}
	return string(printed), said.String()
}

// withoutGo is a user whose PATH has no program at all.
func withoutGo(t *testing.T, files map[string]string) user {
	return user{t, testkit.WriteFiles(t, files), []string{"PATH="}}
}

// publicFiles lists the corpus's CSV, XML and Parquet files.
func publicFiles(t *testing.T) (paths []string) {
	root := testkit.Corpus(t, ".")
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if slices.Contains([]string{".csv", ".xml", ".parquet"}, filepath.Ext(path)) {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil || len(paths) == 0 {
		t.Fatalf("%s has no files: %v", root, err)
	}
	return paths
}

// loadsEach takes each file through init, preview and run, with no edit.
func loadsEach(t *testing.T, tranche string, paths []string) {
	published := map[string]int{"codes-all.csv": 449, "table_a1.xml": 280, "table_a2.xml": 165, "newlines.csv": 3, "delta_byte_array.parquet": 1000}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			job, _ := withoutGo(t, nil).run(tranche, "init", path)
			u := withoutGo(t, map[string]string{"job.yaml": job})
			if preview, _ := u.run(tranche, "preview", "job.yaml"); !strings.Contains(preview, "It would get:") {
				t.Errorf("the preview is\n%s", preview)
			}
			var report run.Report
			printed, _ := u.run(tranche, "run", "job.yaml", "--json")
			if err := json.Unmarshal([]byte(printed), &report); err != nil {
				t.Fatal(err)
			}
			outputs, _ := filepath.Glob(filepath.Join(u.dir, "out", "*.jsonl"))
			lines := strings.Count(testkit.ReadFile(t, outputs...), "\n")
			if want := cmp.Or(published[filepath.Base(path)], lines); lines == 0 || lines != want || report.Read != int64(want) {
				t.Errorf("%d records were read and %d written, want %d", report.Read, lines, want)
			}
		})
	}
}

func TestArchiveLoadsThePublicFilesAndDeploys(t *testing.T) {
	paths, tar := publicFiles(t), testkit.Program(t, "tar")
	// With this machine's architecture and flags, no package is compiled a second time.
	r := release{Version: "1.2.3", Platforms: []string{runtime.GOOS + "/" + runtime.GOARCH}, Out: t.TempDir()}
	r.checkout, r.lambdaArch, r.goFlags = "..", runtime.GOARCH, os.Getenv("GOFLAGS")
	if err := r.write(t.Context()); err != nil {
		t.Fatal(err)
	}
	sum, name, _ := strings.Cut(strings.TrimSpace(testkit.ReadFile(t, r.Out, "checksums.txt")), "  ")
	if want := fmt.Sprintf("%x", sha256.Sum256([]byte(testkit.ReadFile(t, r.Out, name)))); sum != want {
		t.Errorf("the checksum is %s, want %s", sum, want)
	}
	user{T: t, dir: r.Out}.run(tar, "-xf", name)
	unpacked := filepath.Join(r.Out, "tranche-1.2.3-"+runtime.GOOS+"-"+runtime.GOARCH)
	tranche, u := filepath.Join(unpacked, "tranche"), withoutGo(t, nil)

	if version, _ := u.run(tranche, "--version"); version != "tranche 1.2.3\n" {
		t.Errorf("the version is %q", version)
	}
	notices := testkit.ReadFile(t, unpacked, "THIRD-PARTY-NOTICES.txt")
	for _, want := range []string{"= Go =", "github.com/aws/aws-lambda-go@v", "github.com/go-sql-driver/mysql@v", "Mozilla Public License"} {
		if !strings.Contains(notices, want) {
			t.Errorf("the notices lack %s", want)
		}
	}
	u.run(tranche, "run", filepath.Join(unpacked, "examples", "orders", "job.yaml"))
	loadsEach(t, tranche, paths)

	t.Run("deploy", func(t *testing.T) {
		moto := cloudtest.Moto(t)
		u := withoutGo(t, map[string]string{"job.yaml": fmt.Sprintf("source: {file: 's3://%s/in.csv'}\ntargets: {out: {file: 's3://%[1]s/out.csv'}}", moto.Bucket(t))})
		u.env = append(u.env, moto.Env()...)
		u.run(tranche, "deploy", "job.yaml")
		stacks, err := cloudformation.NewFromConfig(moto.Config()).DescribeStacks(t.Context(), &cloudformation.DescribeStacksInput{StackName: new("tranche-job")})
		if err != nil || stacks.Stacks[0].StackStatus != "CREATE_COMPLETE" {
			t.Fatalf("the stack is %+v: %v", stacks, err)
		}
		given := map[string]string{}
		for _, parameter := range stacks.Stacks[0].Parameters {
			given[*parameter.ParameterKey] = aws.ToString(parameter.ParameterValue)
		}
		for _, name := range infra.Functions {
			stored, err := cloud.S3(moto.Config()).GetObject(t.Context(), &s3.GetObjectInput{Bucket: new(given["CodeBucket"]), Key: new(given["CodePrefix"] + name + ".zip")})
			if err != nil {
				t.Fatal(err)
			}
			code, err := io.ReadAll(stored.Body)
			if stored.Body.Close(); err != nil || string(code) != testkit.ReadFile(t, unpacked, "functions", name+".zip") {
				t.Errorf("the stack's %s is not the archive's: %v", name, err)
			}
		}
	})
}

// The clone has only what is committed.
func TestCloneRunsTheExampleAndInstalls(t *testing.T) {
	paths, git := publicFiles(t), testkit.Program(t, "git")
	root, _ := user{T: t}.run(git, "rev-parse", "--show-toplevel")
	bin := t.TempDir()
	clone := user{t, t.TempDir(), []string{"GOBIN=" + bin}}
	clone.run(git, "clone", "--depth=1", "file://"+strings.TrimSpace(root), ".")
	if _, summary := clone.run("go", "run", "./cmd/tranche", "run", "examples/orders/job.yaml"); !strings.Contains(summary, "200 read = ") {
		t.Errorf("the example says\n%s", summary)
	}
	clone.run("go", "install", "./cmd/tranche")
	if err := os.RemoveAll(clone.dir); err != nil {
		t.Fatal(err)
	}
	loadsEach(t, filepath.Join(bin, "tranche"), paths)
}

func TestWindowsArchiveIsAZipOfOneFolder(t *testing.T) {
	packed, err := packZip("folder", files{"tranche.exe": []byte("program"), "functions/splitter.zip": nil})
	if err != nil {
		t.Fatal(err)
	}
	archive, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	if err != nil {
		t.Fatal(err)
	}
	if program, err := fs.ReadFile(archive, "folder/tranche.exe"); string(program) != "program" {
		t.Errorf("the program is %q: %v", program, err)
	}
	if _, err := fs.Stat(archive, "folder/functions/splitter.zip"); err != nil {
		t.Error(err)
	}
}
