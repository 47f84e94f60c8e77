package servicetest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"tranche/internal/testkit"
)

// NodeFolder returns the folder of the scripts, whose package.json lists what they need.
func NodeFolder() (string, error) {
	dir, err := exec.Command("go", "list", "-f", "{{.Dir}}", "tranche/internal/connector/servicetest").Output()
	return filepath.Join(strings.TrimSpace(string(dir)), "node"), err
}

// Node returns a command that runs one of those scripts.
func Node(t *testing.T, script string, args ...string) *exec.Cmd {
	t.Helper()
	dir, err := NodeFolder()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(filepath.Join(dir, "node_modules")); err != nil {
		testkit.Missing(t, "run `npm install` in internal/connector/servicetest/node")
	}
	return exec.Command(testkit.Program(t, "node"), append([]string{filepath.Join(dir, script)}, args...)...)
}

// StartScript starts a server that prints its port, and ends when its input does.
func StartScript(cmd *exec.Cmd) (url string, stop func(), err error) {
	in, _ := cmd.StdinPipe() // Start reports any failure of these.
	out, _ := cmd.StdoutPipe()
	cmd.Stderr = os.Stderr
	if err := cmd.Start(); err != nil {
		return "", func() {}, err
	}
	var port int
	_, err = fmt.Fscan(out, &port)
	return fmt.Sprint("http://127.0.0.1:", port), func() { in.Close(); _ = cmd.Wait() }, err
}
