package testkit

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

// Tool builds one of go.mod's tools and returns its path. It stays in Go's build cache, so it is linked once for all test packages.
func Tool(name string) (string, error) {
	// Else one process may run the program while another writes it again, which fails as "text file busy".
	lock := flock.New(filepath.Join(os.TempDir(), fmt.Sprintf("tranche-tool-%d.lock", os.Getuid())))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	var messages bytes.Buffer
	find := exec.Command("go", "tool", "-n", name)
	find.Dir, find.Stderr = startDir, &messages
	path, err := find.Output()
	if err != nil {
		return "", errors.Join(err, errors.New(messages.String()))
	}
	return filepath.Clean(strings.TrimSpace(string(path))), nil
}

var build = sync.OnceValues(func() (string, error) { return Tool("tranche/cmd/tranche") })

var startDir, _ = os.Getwd()

// Tranche returns the path of the real command, built from this checkout.
func Tranche(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatalf("build the command: %v", err)
	}
	return path
}
