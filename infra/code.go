package infra

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// Functions names the three functions, as their folders and zips are named.
var Functions = []string{"splitter", "chunkworker", "combiner"}

// Compile builds the functions of a checkout into a folder, each under its own name, with settings such as GOARCH=arm64.
func Compile(ctx context.Context, checkout, folder string, env ...string) error {
	args := []string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", folder + string(filepath.Separator)}
	for _, name := range Functions {
		args = append(args, "./functions/"+name)
	}
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Env = checkout, append(append(os.Environ(), "CGO_ENABLED=0"), env...)
	if said, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build the functions: %w\n%s", err, said)
	}
	return nil
}

// Build returns the zip of each function by its file name, such as splitter.zip, for arm64 or amd64.
// The same source gives the same bytes, unless env sets other GOFLAGS.
func Build(ctx context.Context, checkout, goarch string, env ...string) (map[string][]byte, error) {
	folder, err := os.MkdirTemp("", "tranche-functions-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	if err := Compile(ctx, checkout, folder, append([]string{"GOOS=linux", "GOARCH=" + goarch, "GOFLAGS=-trimpath"}, env...)...); err != nil {
		return nil, err
	}
	zips := map[string][]byte{}
	for _, name := range Functions {
		program, err := os.ReadFile(filepath.Join(folder, name))
		if err != nil {
			return nil, err
		}
		zips[name+".zip"] = zipBootstrap(program)
	}
	return zips, nil
}

func zipBootstrap(program []byte) []byte {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	header := &zip.FileHeader{Name: "bootstrap", Method: zip.Deflate, Modified: time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)}
	header.SetMode(0o755)
	file, _ := archive.CreateHeader(header) // A buffer takes everything.
	_, _ = file.Write(program)
	_ = archive.Close()
	return packed.Bytes()
}

// Checkout returns the folder of Tranche's source, if the working directory or this program lies within it.
func Checkout(ctx context.Context) (string, bool) {
	for _, folder := range []string{".", programFolder()} {
		cmd := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Path}} {{.Dir}}")
		cmd.Dir = folder
		said, _ := cmd.Output()
		if checkout, ok := strings.CutPrefix(strings.TrimSpace(string(said)), "tranche "); ok {
			return checkout, true
		}
	}
	return "", false
}

func programFolder() string {
	program, _ := os.Executable()
	program, _ = filepath.EvalSymlinks(program)
	return filepath.Dir(program)
}

// code returns the zips in the folder that the options name, or those beside this program, or else builds them.
func (o Options) code(ctx context.Context) (map[string][]byte, error) {
	if o.Functions != "" {
		return readZips(o.Functions)
	}
	goarch := "amd64"
	if !o.X86 {
		goarch = "arm64"
		if zips, err := readZips(filepath.Join(programFolder(), "functions")); err == nil {
			return zips, nil
		}
	}
	checkout, ok := Checkout(ctx)
	if !ok {
		return nil, errors.New("cannot find the functions: keep a release's functions folder beside tranche, or run this in a checkout with Go installed")
	}
	fmt.Fprintf(o.Log, "Building the functions for %s.\n", goarch)
	return Build(ctx, checkout, goarch)
}

func readZips(folder string) (zips map[string][]byte, err error) {
	zips = map[string][]byte{}
	for _, name := range Functions {
		if zips[name+".zip"], err = os.ReadFile(filepath.Join(folder, name+".zip")); err != nil {
			return nil, err
		}
	}
	return zips, nil
}
