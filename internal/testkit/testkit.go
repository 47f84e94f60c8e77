// Package testkit holds what tests in several packages need.
package testkit

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Missing skips a test that this machine cannot run. In CI, it fails the test.
func Missing(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("CI may skip nothing, but %s", why)
	}
	t.Skip(why)
}

// Program returns the path of a program that the test needs.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name+" is not on the PATH")
	}
	return path
}

// Corpus returns a path within the public test files.
func Corpus(t testing.TB, path string) string {
	t.Helper()
	dir := os.Getenv("TRANCHE_CORPUS")
	if dir == "" {
		Missing(t, "TRANCHE_CORPUS does not name the folder of public test files")
	}
	return filepath.Join(dir, path)
}

// WriteFiles creates files, by name and content, in a new folder and returns the folder.
func WriteFiles(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// ReadFile returns the content of the file at the joined path.
func ReadFile(t testing.TB, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
