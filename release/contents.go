package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// files holds contents by their paths, with slashes.
type files map[string][]byte

// archiveFor returns the name and the bytes of the archive for a platform such as linux/amd64.
func (r release) archiveFor(ctx context.Context, platform string, functions files) (name string, archive []byte, err error) {
	goos, goarch, _ := strings.Cut(platform, "/")
	program, extension, pack := "tranche", ".tar.gz", packTar
	if goos == "windows" {
		program, extension, pack = "tranche.exe", ".zip", packZip
	}
	contents, err := r.manual(ctx)
	if err != nil {
		return "", nil, err
	}
	if contents[program], err = r.compile(ctx, goos, goarch); err != nil {
		return "", nil, err
	}
	if contents["THIRD-PARTY-NOTICES.txt"], err = r.notices(ctx, goos, goarch); err != nil {
		return "", nil, err
	}
	for name, zip := range functions {
		contents["functions/"+name] = zip // where deploy looks
	}
	folder := strings.Join([]string{"tranche", r.Version, goos, goarch}, "-")
	archive, err = pack(folder, contents)
	return folder + extension, archive, err
}

// manual returns the docs and examples that git tracks, so that nothing left by a run is released.
func (r release) manual(ctx context.Context) (files, error) {
	listing, err := r.output(ctx, nil, "git", "ls-files", "-z", "README.md", "CHANGELOG.md", "LICENSE", "docs", "examples", ":!*.go")
	if err != nil {
		return nil, err
	}
	manual := files{}
	for path := range strings.SplitSeq(strings.TrimSuffix(listing, "\x00"), "\x00") {
		if manual[path], err = os.ReadFile(filepath.Join(r.checkout, path)); err != nil {
			return nil, err
		}
	}
	return manual, nil
}

func (r release) compile(ctx context.Context, goos, goarch string) ([]byte, error) {
	folder, err := os.MkdirTemp("", "tranche-release-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, "tranche")
	if _, err := r.goFor(ctx, goos, goarch, "build", "-ldflags=-s -w -X main.version="+r.Version, "-o", path, "./cmd/tranche"); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// goFor runs the go command for a platform.
func (r release) goFor(ctx context.Context, goos, goarch string, args ...string) (string, error) {
	return r.output(ctx, []string{"GOOS=" + goos, "GOARCH=" + goarch, "CGO_ENABLED=0", "GOFLAGS=" + r.goFlags}, "go", args...)
}

// output runs a program in the checkout.
func (r release) output(ctx context.Context, env []string, program string, args ...string) (string, error) {
	var messages bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = r.checkout, append(os.Environ(), env...), &messages
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s", program, args[0], err, &messages)
	}
	return string(out), nil
}
