package disk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"

	"tranche/internal/run"
)

// draftName matches a draft's file. It holds its writer's process id.
var draftName = regexp.MustCompile(`^\.tranche-(\d+)-[0-9a-f]+\.tmp$`)

// draft is a hidden file beside its object's, so that a rename can put it in place.
type draft struct {
	ctx    context.Context
	path   string
	file   *os.File
	sealed bool
	broken error // from sealing
	gone   bool
}

// Draft implements run.Store. The new file keeps the permissions of the one it replaces,
// and a link to that one stays a link.
func (s *Store) Draft(ctx context.Context, key string) (run.Draft, error) {
	path := s.path(key)
	old, err := os.Stat(path)
	if err == nil && !old.Mode().IsRegular() {
		return nil, notAFile(path)
	}
	if old != nil {
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return nil, err
		}
	}
	d, err := s.newDraft(ctx, path)
	if err != nil {
		return nil, err
	}
	if old != nil {
		_ = d.file.Chmod(old.Mode().Perm()) // Some file systems have no permissions to keep.
	}
	return d, nil
}

func (s *Store) newDraft(ctx context.Context, path string) (*draft, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	folder := filepath.Dir(path)
	if _, done := s.swept.LoadOrStore(folder, true); !done {
		sweep(folder)
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return nil, err
	}
	d := &draft{ctx: ctx, path: path}
	name := fmt.Sprintf(".tranche-%d-%x.tmp", os.Getpid(), rand.Uint64())
	var err error
	d.file, err = os.OpenFile(filepath.Join(folder, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	return d, d.explain(err)
}

// sweep removes the drafts that killed processes left in a folder.
func sweep(folder string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if match := draftName.FindStringSubmatch(entry.Name()); match != nil && !isRunning(match[1]) {
			os.Remove(filepath.Join(folder, entry.Name()))
		}
	}
}

func isRunning(id string) bool {
	pid, _ := strconv.Atoi(id)
	process, err := os.FindProcess(pid)
	if err != nil {
		return false
	}
	defer func() { _ = process.Release() }()
	return !errors.Is(process.Signal(syscall.Signal(0)), os.ErrProcessDone)
}

// explain names the object in an error, since users do not know the draft's file.
func (d *draft) explain(err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return &fs.PathError{Op: "write", Path: d.path, Err: cause.Err}
	}
	return err
}

func (d *draft) Write(p []byte) (int, error) {
	n, err := d.file.Write(p)
	return n, d.explain(err)
}

func (d *draft) Append(from run.Store, key string, offset, length int64) error {
	source, err := from.Open(d.ctx, run.Object{Key: key}, offset, length)
	if err != nil {
		return err
	}
	defer source.Close()
	var bytes io.Reader = source
	if local, ok := source.(*pinnedReader); ok { // From file to file, the kernel copies.
		if _, err := local.file.Seek(offset, io.SeekStart); err != nil {
			return err
		}
		bytes = local.file
	}
	if n, err := io.CopyN(d.file, bytes, length); errors.Is(err, io.EOF) {
		return fmt.Errorf("%s is %d bytes shorter than when it was written", key, length-n)
	} else if err != nil {
		return d.explain(err)
	}
	return d.ctx.Err()
}

// Link implements run.Linker with a hard link, which needs both names on one file system.
func (s *Store) Link(to run.Draft, key string) (run.Linked, error) {
	d, local := to.(*draft)
	if !local {
		return nil, errors.ErrUnsupported
	}
	path := s.path(key)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	if err := os.Link(d.file.Name(), path); err != nil {
		return nil, err
	}
	syncFolder(path)
	return d, nil
}

func (d *draft) Size() (int64, error) { return d.file.Seek(0, io.SeekCurrent) }
func (d *draft) Sync() error          { return d.file.Sync() }

func (d *draft) Seal() error {
	if !d.sealed {
		d.sealed, d.broken = true, d.explain(cmp.Or(d.file.Sync(), d.file.Close()))
	}
	return d.broken
}

func (d *draft) Commit() error {
	if err := d.Seal(); err != nil {
		return err
	}
	if err := d.rename(); err != nil {
		return err
	}
	syncFolder(d.path)
	return nil
}

func (d *draft) rename() error {
	err := os.Rename(d.file.Name(), d.path)
	d.gone = err == nil
	return err
}

func (d *draft) Discard() {
	if !d.gone {
		d.gone = true
		d.file.Close()
		os.Remove(d.file.Name())
	}
}

// syncFolder makes a rename outlast a power cut, on the systems that can sync a folder.
func syncFolder(path string) {
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_ = folder.Sync()
		folder.Close()
	}
}
