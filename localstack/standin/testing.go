package standin

import (
	"regexp"
	"strings"
	"sync"
	"testing"
)

var chunkLines = regexp.MustCompile(`(?m)^.*"event":"chunk".*\n`)

// ForTest starts an account that stops with the test. If the test fails, it shows the end of the functions' log, less its chunks.
func ForTest(t testing.TB, options Options) *Account {
	t.Helper()
	if options.Log == nil {
		options.Log = new(Log)
	}
	a, err := Start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if a.Stop(); t.Failed() {
			if log, ok := options.Log.(*Log); ok {
				text := chunkLines.ReplaceAllString(log.String(), "")
				t.Logf("the functions' log ends:\n%s", text[max(0, len(text)-4000):])
			}
		}
	})
	return a
}

// Log keeps what the functions print, and may be read while they do.
type Log struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}
