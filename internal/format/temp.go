package format

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"runtime"
)

// TempFile returns a file that is gone once it is closed, even if the process is killed.
func TempFile() (*os.File, error) {
	const deleteOnClose = 0x04000000
	name, flags := filepath.Join(os.TempDir(), "tranche-"+rand.Text()), os.O_RDWR|os.O_CREATE|os.O_EXCL
	if runtime.GOOS == "windows" {
		return os.OpenFile(name, flags|deleteOnClose, 0o600)
	}
	defer os.Remove(name)
	return os.OpenFile(name, flags, 0o600)
}
