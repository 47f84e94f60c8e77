// Package store_test states what every run.Store must do.
package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"tranche/internal/cloud"
	"tranche/internal/cloud/cloudtest"
	"tranche/internal/run"
	"tranche/internal/store/disk"
	"tranche/internal/store/s3"
)

func onS3(server cloudtest.Server) func(*testing.T) run.Store {
	return func(t *testing.T) run.Store { return s3.New(cloud.S3(server.Config()), server.Bucket(t), "a job/") }
}

func TestDisk(t *testing.T) { suite(t, func(t *testing.T) run.Store { return disk.New(t.TempDir()) }) }

func TestS3OnKumo(t *testing.T) { suite(t, onS3(cloudtest.Kumo())) }

func TestS3OnMoto(t *testing.T) { suite(t, onS3(cloudtest.Moto(t))) }

func suite(t *testing.T, open func(*testing.T) run.Store) {
	for name, test := range map[string]func(tester){
		"MissingKeyIsNotFound":              missingKeyIsNotFound,
		"PutNeedsTheCurrentVersion":         putNeedsTheCurrentVersion,
		"RacingSwapsLoseNoUpdate":           racingSwapsLoseNoUpdate,
		"OpenReadsRanges":                   openReadsRanges,
		"OpenRefusesAChangedObject":         openRefusesAChangedObject,
		"DraftIsUnseenUntilCommitted":       draftIsUnseenUntilCommitted,
		"DraftJoinsWritesAndRangesInOrder":  draftJoinsWritesAndRangesInOrder,
		"AppendPastTheEndFails":             appendPastTheEndFails,
		"ListsInKeyOrderWithOrWithoutDepth": listsInKeyOrder,
		"KeysAreTakenAsWritten":             keysAreTakenAsWritten,
	} {
		t.Run(name, func(t *testing.T) { test(tester{t, open(t)}) })
	}
}

type tester struct {
	*testing.T
	run.Store
}

func (t tester) ok(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (t tester) is(err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("the error is %v, want %v", err, want)
	}
}

func (t tester) draft(key string, data []byte) run.Draft {
	t.Helper()
	d, err := t.Draft(t.Context(), key)
	t.ok(err)
	_, err = d.Write(data)
	t.ok(err)
	return d
}

func (t tester) write(key, text string) { t.ok(t.draft(key, []byte(text)).Commit()) }

func (t tester) read(object run.Object, offset, length int64) (string, error) {
	body, err := t.Open(t.Context(), object, offset, length)
	if err != nil {
		return "", err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	return string(data), err
}

func (t tester) holds(key, want string) {
	t.Helper()
	if got, err := t.read(run.Object{Key: key}, 0, -1); got != want || err != nil {
		t.Fatalf("%s holds %d bytes %.20q, %v; want %d bytes %.20q", key, len(got), got, err, len(want), want)
	}
}

func (t tester) lists(prefix string, deep bool, want ...string) {
	t.Helper()
	objects, err := t.List(t.Context(), prefix, deep)
	t.ok(err)
	var keys []string
	for _, o := range objects {
		keys = append(keys, o.Key)
	}
	if !slices.Equal(keys, want) {
		t.Fatalf("under %q are %q, want %q", prefix, keys, want)
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

func missingKeyIsNotFound(t tester) {
	_, _, err := t.Get(t.Context(), "a/b")
	t.is(err, run.ErrNotFound)
	_, err = t.Stat(t.Context(), "a/b")
	t.is(err, run.ErrNotFound)
	_, err = t.read(run.Object{Key: "a/b"}, 0, -1)
	t.is(err, run.ErrNotFound)
	t.ok(t.Delete(t.Context(), "a/b"))
	t.ok(t.Delete(t.Context()))
	t.lists("a/", true)
}

func putNeedsTheCurrentVersion(t tester) {
	first, err := t.Put(t.Context(), "k", []byte("1"), run.Absent)
	t.ok(err)
	_, err = t.Put(t.Context(), "k", []byte("1"), run.Absent)
	t.is(err, run.ErrConflict)
	second, err := t.Put(t.Context(), "k", []byte("2"), first)
	t.ok(err)
	_, err = t.Put(t.Context(), "k", []byte("2"), first)
	t.is(err, run.ErrConflict)
	if data, version, err := t.Get(t.Context(), "k"); string(data) != "2" || version != second || err != nil {
		t.Fatalf("got %q at %q, %v; want 2 at %q", data, version, err, second)
	}
	t.ok(t.Delete(t.Context(), "k"))
	_, err = t.Put(t.Context(), "k", []byte("3"), second)
	t.is(err, run.ErrConflict)
}

func racingSwapsLoseNoUpdate(t tester) {
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			for added := 0; added < 5; {
				data, version, _ := t.Get(t.Context(), "count")
				n, _ := strconv.Atoi(string(data))
				if _, err := t.Put(t.Context(), "count", fmt.Append(nil, n+1), version); err == nil {
					added++
				} else if !errors.Is(err, run.ErrConflict) {
					t.Error(err)
					return
				}
			}
		})
	}
	writers.Wait()
	t.holds("count", "20")
}

func openReadsRanges(t tester) {
	t.write("k", "0123456789")
	object, err := t.Stat(t.Context(), "k")
	t.ok(err)
	for span, want := range map[[2]int64]string{{0, -1}: "0123456789", {3, 4}: "3456", {7, -1}: "789", {8, 99}: "89", {4, 0}: "", {10, -1}: "", {10, 5}: ""} {
		if got, err := t.read(object, span[0], span[1]); got != want || err != nil {
			t.Errorf("offset and length %v give %q, %v; want %q", span, got, err, want)
		}
	}
	t.write("empty", "")
	if got, err := t.read(run.Object{Key: "empty"}, 0, 100); got != "" || err != nil {
		t.Errorf("an empty object gives %q, %v", got, err)
	}
}

func openRefusesAChangedObject(t tester) {
	t.write("k", "old")
	object, err := t.Stat(t.Context(), "k")
	t.ok(err)
	if listed, _ := t.List(t.Context(), "k", true); len(listed) != 1 || listed[0].Tag != object.Tag || listed[0].Size != 3 || listed[0].Modified.IsZero() {
		t.Fatalf("List gives %v, and Stat %v", listed, object)
	}
	t.write("k", "newer")
	_, err = t.read(object, 0, 2)
	t.is(err, run.ErrChanged)
}

func draftIsUnseenUntilCommitted(t tester) {
	for _, size := range []int{0, 10, 100_000, 9 << 20} {
		t.write("k", "old")
		dropped, kept := t.draft("k", noise(size+1)), t.draft("k", noise(size))
		t.ok(dropped.Seal())
		t.ok(kept.Seal())
		dropped.Discard()
		t.holds("k", "old")
		t.lists("", true, "k")
		t.ok(kept.Commit())
		kept.Discard()
		t.holds("k", string(noise(size)))
	}
}

func draftJoinsWritesAndRangesInOrder(t tester) {
	large := noise(12 << 20)
	t.write("part one+é", string(large))
	elsewhere := tester{t.T, disk.New(t.TempDir())}
	elsewhere.write("part one+é", string(large[:1000]))
	want := bytes.NewBufferString("header")
	d := t.draft("joined", want.Bytes())
	for _, r := range []struct {
		from           run.Store
		offset, length int64
	}{{t.Store, 1, 11 << 20}, {t.Store, 5, 0}, {t.Store, 7, 5 << 20}, {elsewhere.Store, 3, 900}, {t.Store, 9, 100}} {
		t.ok(d.Append(r.from, "part one+é", r.offset, r.length))
		want.Write(large[r.offset:][:r.length])
	}
	_, err := io.MultiWriter(d, want).Write([]byte("footer"))
	t.ok(err)
	t.ok(d.Commit())
	t.holds("joined", want.String())
}

func appendPastTheEndFails(t tester) {
	t.write("part", "12345")
	d := t.draft("joined", nil)
	defer d.Discard()
	if err := d.Append(t.Store, "part", 2, 4); err == nil && d.Commit() == nil {
		t.Fatal("a short range was committed")
	}
	t.lists("j", true)
}

func listsInKeyOrder(t tester) {
	for key := range strings.FieldsSeq("a/x/2 a/x/1 a/y a/x.txt ab b") {
		t.write(key, key)
	}
	t.lists("a/", true, "a/x.txt", "a/x/1", "a/x/2", "a/y")
	t.lists("a/", false, "a/x.txt", "a/x/", "a/y")
	t.lists("a", false, "a/", "ab")
	t.ok(t.Delete(t.Context(), "a/y", "absent", "b"))
	t.lists("", true, "a/x.txt", "a/x/1", "a/x/2", "ab")
}

func keysAreTakenAsWritten(t tester) {
	keys := []string{"in/100%25.csv", "in/Größe & [1].csv", "in/day=1/a b+c.csv"}
	for _, key := range keys {
		t.write(key, key)
		t.holds(key, key)
	}
	t.lists("in/", true, keys...)
}
