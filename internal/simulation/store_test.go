package simulation

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"tranche/internal/run"
)

type object struct {
	data    []byte
	version string
}

// store is the world's objects, as one process reaches them.
type store struct{ *process }

func (s store) call(verb, key string, writes bool, effect func() error) error {
	return passing(s.do(operation{name: verb + " " + key, longest: 40 * time.Millisecond, onDisk: writes}, effect))
}

// find and write need the world's lock.
func (w *world) find(key string) (object, error) {
	o, ok := w.objects[key]
	if !ok {
		return o, fmt.Errorf("%s: %w", key, run.ErrNotFound)
	}
	return o, nil
}

func (w *world) write(key string, data []byte) run.Version {
	w.writes++
	w.objects[key] = object{bytes.Clone(data), strconv.Itoa(w.writes)}
	return run.Version(w.objects[key].version)
}

func (s store) Get(_ context.Context, key string) ([]byte, run.Version, error) {
	var o object
	if err := s.call("get", key, false, func() (err error) { o, err = s.find(key); return err }); err != nil {
		return nil, run.Absent, err
	}
	return o.data, run.Version(o.version), nil
}

// What a safeguard stores, for the tests that take it away.
var stored = map[safeguard]*regexp.Regexp{
	lease:     regexp.MustCompile(`"until":"[^"]*",`),
	doubtMark: regexp.MustCompile(`"flights"`),
	epoch:     regexp.MustCompile(`"epoch":\d+,"started"`),
}

func (s store) Put(_ context.Context, key string, data []byte, old run.Version) (version run.Version, err error) {
	if pattern := stored[s.without]; pattern != nil {
		data = pattern.ReplaceAll(data, []byte(map[safeguard]string{doubtMark: `"ignored"`, epoch: `"epoch":1,"started"`}[s.without]))
	}
	err = s.call("put", key, true, func() error {
		if run.Version(s.objects[key].version) != old && s.without != compareAndSwap {
			return run.ErrConflict
		}
		version = s.write(key, data)
		return nil
	})
	return version, err
}

func (s store) Stat(ctx context.Context, key string) (run.Object, error) {
	data, version, err := s.Get(ctx, key)
	return run.Object{Key: key, Size: int64(len(data)), Tag: string(version)}, err
}

func (s store) Open(ctx context.Context, o run.Object, offset, length int64) (io.ReadCloser, error) {
	data, version, err := s.Get(ctx, o.Key)
	if err != nil {
		return nil, err
	}
	if o.Tag != "" && o.Tag != string(version) {
		return nil, run.ErrChanged
	}
	if length < 0 {
		length = int64(len(data))
	}
	return io.NopCloser(io.NewSectionReader(bytes.NewReader(data), offset, length)), nil
}

func (s store) List(_ context.Context, prefix string, deep bool) (found []run.Object, err error) {
	err = s.call("list", prefix, false, func() error {
		for _, key := range slices.Sorted(maps.Keys(s.objects)) {
			rest, ok := strings.CutPrefix(key, prefix)
			if folder, _, inner := strings.Cut(rest, "/"); ok && inner && !deep {
				found = slices.Compact(append(found, run.Object{Key: prefix + folder + "/"}))
			} else if ok {
				found = append(found, run.Object{Key: key, Size: int64(len(s.objects[key].data))})
			}
		}
		return nil
	})
	return found, err
}

func (s store) Delete(_ context.Context, keys ...string) error {
	return s.call("delete", "", false, func() error {
		for _, key := range keys {
			delete(s.objects, key)
		}
		return nil
	})
}

type draft struct {
	bytes.Buffer
	store store
	key   string
}

func (s store) Draft(_ context.Context, key string) (run.Draft, error) {
	return &draft{store: s, key: key}, s.call("draft", key, true, func() error { return nil })
}

func (d *draft) Append(from run.Store, key string, offset, length int64) error {
	r, err := from.Open(d.store.ctx, run.Object{Key: key}, offset, length)
	if err == nil {
		_, err = io.CopyN(d, r, length)
	}
	return err
}

func (d *draft) Seal() error { return d.store.call("seal", d.key, true, func() error { return nil }) }
func (d *draft) Discard()    {}

func (d *draft) Commit() error {
	return d.store.call("commit", d.key, true, func() error {
		d.store.write(d.key, d.Bytes())
		if strings.Contains(d.key, outputFolder) {
			d.store.sawFile(d.key, d.String())
		}
		return nil
	})
}
