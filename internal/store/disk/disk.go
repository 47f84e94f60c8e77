// Package disk is a run.Store in a folder.
package disk

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"tranche/internal/run"
)

// lockName is the file that keeps two processes from swapping an object at once.
const lockName = ".lock"

// Store keeps each object in a file.
type Store struct {
	root  string
	swap  sync.Mutex
	swept sync.Map // folders that have been cleared of dead processes' drafts
}

var _ run.Store = (*Store)(nil)

// New returns the store in a folder, which is made when first written. With "", keys are paths.
func New(root string) *Store { return &Store{root: root} }

func (s *Store) path(key string) string { return filepath.Join(s.root, filepath.FromSlash(key)) }

// Get implements run.Store.
func (s *Store) Get(_ context.Context, key string) ([]byte, run.Version, error) {
	data, err := os.ReadFile(s.path(key))
	if err != nil {
		return nil, run.Absent, err
	}
	return data, versionOf(data), nil
}

func versionOf(data []byte) run.Version {
	sum := sha256.Sum256(data)
	return run.Version(sum[:])
}

// Put implements run.Store. Only the comparison and the rename hold the lock; the syncs do not.
func (s *Store) Put(ctx context.Context, key string, data []byte, old run.Version) (run.Version, error) {
	d, err := s.newDraft(ctx, s.path(key))
	if err != nil {
		return run.Absent, err
	}
	defer d.Discard()
	if _, err := d.Write(data); err != nil {
		return run.Absent, err
	}
	if err := d.Seal(); err != nil {
		return run.Absent, err
	}
	if err := s.swapIn(ctx, key, d, old); err != nil {
		return run.Absent, err
	}
	syncFolder(d.path)
	return versionOf(data), nil
}

func (s *Store) swapIn(ctx context.Context, key string, d *draft, old run.Version) error {
	s.swap.Lock()
	defer s.swap.Unlock()
	lock := flock.New(s.path(lockName))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	_, current, err := s.Get(ctx, key)
	if err != nil && !errors.Is(err, run.ErrNotFound) {
		return err
	}
	if current != old {
		return run.ErrConflict
	}
	return d.rename()
}

// Stat implements run.Store.
func (s *Store) Stat(_ context.Context, key string) (run.Object, error) {
	info, err := os.Stat(s.path(key))
	if err != nil {
		return run.Object{}, err
	}
	if !info.Mode().IsRegular() {
		return run.Object{}, notAFile(s.path(key))
	}
	return describe(key, info), nil
}

func notAFile(path string) error {
	return fmt.Errorf("%s is a folder, pipe or device: name a file, or - for a standard stream", path)
}

func describe(key string, info fs.FileInfo) run.Object {
	tag := fmt.Sprintf("%d@%d", info.Size(), info.ModTime().UnixNano())
	return run.Object{Key: key, Size: info.Size(), Tag: tag, Modified: info.ModTime()}
}

// Open implements run.Store.
func (s *Store) Open(_ context.Context, object run.Object, offset, length int64) (io.ReadCloser, error) {
	file, err := os.Open(s.path(object.Key))
	if err != nil {
		return nil, err
	}
	if length < 0 {
		length = 1<<63 - 1 - offset
	}
	r := &pinnedReader{file: file, section: io.NewSectionReader(file, offset, length)}
	if object.Tag != "" {
		if r.pinned, err = file.Stat(); err == nil && describe("", r.pinned).Tag != object.Tag {
			err = r.changed()
		}
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return r, nil
}

type pinnedReader struct {
	file    *os.File
	section io.Reader
	pinned  fs.FileInfo // nil if any version will do
}

// Read checks after reading, so that no byte of a changed file is ever handed on.
func (r *pinnedReader) Read(p []byte) (int, error) {
	n, err := r.section.Read(p)
	if changed := r.unchanged(); changed != nil {
		return 0, changed
	}
	return n, err
}

func (r *pinnedReader) unchanged() error {
	if r.pinned == nil {
		return nil
	}
	info, err := r.file.Stat()
	if err == nil && (info.Size() != r.pinned.Size() || !info.ModTime().Equal(r.pinned.ModTime())) {
		return r.changed()
	}
	return err
}

func (r *pinnedReader) changed() error { return fmt.Errorf("%s: %w", r.file.Name(), run.ErrChanged) }

func (r *pinnedReader) Close() error { return r.file.Close() }

// List implements run.Store. It follows links to files, and to folders only when not deep.
func (s *Store) List(ctx context.Context, prefix string, deep bool) ([]run.Object, error) {
	folder, start := path.Split(prefix)
	entries, err := os.ReadDir(cmp.Or(s.path(folder), "."))
	if err != nil && !errors.Is(err, run.ErrNotFound) {
		return nil, err
	}
	var objects []run.Object
	for _, entry := range entries {
		key := folder + entry.Name()
		if !strings.HasPrefix(entry.Name(), start) || key == lockName || draftName.MatchString(entry.Name()) {
			continue
		}
		switch info, err := os.Stat(s.path(key)); {
		case errors.Is(err, run.ErrNotFound): // deleted meanwhile
		case err != nil:
			return nil, err
		case info.Mode().IsRegular():
			objects = append(objects, describe(key, info))
		case info.IsDir() && !deep:
			objects = append(objects, run.Object{Key: key + "/"})
		case entry.IsDir():
			inner, err := s.List(ctx, key+"/", deep)
			if err != nil {
				return nil, err
			}
			objects = append(objects, inner...)
		}
	}
	slices.SortFunc(objects, func(a, b run.Object) int { return strings.Compare(a.Key, b.Key) })
	return objects, nil
}

// Delete implements run.Store. Freeing a large file takes a while, so it uses every core.
func (s *Store) Delete(_ context.Context, keys ...string) error {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, key := range keys {
		group.Go(func() error {
			if err := os.Remove(s.path(key)); !errors.Is(err, run.ErrNotFound) {
				return err
			}
			return nil
		})
	}
	return group.Wait()
}
