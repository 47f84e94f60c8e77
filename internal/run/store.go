package run

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"time"
)

// Store is a folder or an S3 prefix. It holds a job's state, and users' files too.
// Keys are separated by slashes. A missing key gives an error that is ErrNotFound.
type Store interface {
	// Get reads a small object whole, with the version that Put takes.
	Get(ctx context.Context, key string) ([]byte, Version, error)
	// Put writes a small object if its version is still old, or, with Absent, if there is none.
	// Otherwise it returns ErrConflict.
	Put(ctx context.Context, key string, data []byte, old Version) (Version, error)
	// Stat describes an object as it is now.
	Stat(ctx context.Context, key string) (Object, error)
	// Open reads length bytes from offset, or all the rest if length is negative.
	// If the object has a Tag and no longer matches it, Open or Read returns ErrChanged.
	Open(ctx context.Context, object Object, offset, length int64) (io.ReadCloser, error)
	// Draft starts an object of any size, which stays unseen until it is committed.
	Draft(ctx context.Context, key string) (Draft, error)
	// List returns the objects whose keys start with prefix, in key order. Unless deep, it stops
	// at the next slash, and gives each folder there as a key that ends in a slash.
	List(ctx context.Context, prefix string, deep bool) ([]Object, error)
	// Delete removes objects. One that is missing is no error.
	Delete(ctx context.Context, keys ...string) error
}

// Version identifies the content of a small object.
type Version string

// Absent is the version of an object that does not exist.
const Absent Version = ""

// Object describes a stored object.
type Object struct {
	Key      string    `json:"key"`
	Size     int64     `json:"size"`
	Tag      string    `json:"tag,omitempty"` // a version id or an ETag; on disk, the size and time
	Modified time.Time `json:"-"`
}

// Draft is an object being written, under the context that started it.
type Draft interface {
	io.Writer
	// Append adds a range of another object, without reading it here if the stores can copy.
	Append(from Store, key string, offset, length int64) error
	// Seal does all the slow work and frees the draft's buffers and files. Nothing more can be added.
	Seal() error
	// Commit seals the draft if need be, and puts it in place of any object with its key.
	Commit() error
	// Discard drops the draft. After Commit it does nothing.
	Discard()
}

// Linker is a Store that can keep a draft's bytes as an object of its own, without a copy.
type Linker interface {
	// Link makes key hold all that is and will be written to a draft, even if that is discarded.
	// It fails if the draft lies elsewhere.
	Link(draft Draft, key string) (Linked, error)
}

// Linked is an object that grows with a draft.
type Linked interface {
	Size() (int64, error)
	// Sync makes the bytes so far outlast a crash. It may be called while more are written.
	Sync() error
}

// The errors of a Store.
var (
	ErrNotFound = fs.ErrNotExist
	ErrConflict = errors.New("another writer came first")
	ErrChanged  = errors.New("it changed during the run")
)

// Locate returns the store and key for a user's path or s3:// URL.
type Locate func(ctx context.Context, address string) (store Store, key string, err error)
