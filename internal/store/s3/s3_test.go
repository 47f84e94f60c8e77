package s3

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"pgregory.net/rapid"

	"tranche/internal/cloud"
	"tranche/internal/cloud/cloudtest"
	"tranche/internal/run"
)

func storeBehind(t *testing.T, through cloudtest.Middleware) *Store {
	server := cloudtest.Kumo()
	return New(cloud.S3(server.Behind(t, through).Config()), server.Bucket(t), "")
}

func TestPutOutlastsALostReplyARaceAndASlowDown(t *testing.T) {
	var puts atomic.Int32
	store := storeBehind(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method != http.MethodPut {
			server.ServeHTTP(w, r)
			return
		}
		switch puts.Add(1) % 4 {
		case 1:
			cloudtest.Refuse(w, r, http.StatusConflict, "ConditionalRequestConflict")
		case 2:
			cloudtest.Refuse(w, r, http.StatusServiceUnavailable, "SlowDown")
		case 3:
			cloudtest.LoseReply(r, server)
		default:
			server.ServeHTTP(w, r)
		}
	})
	version := run.Absent
	for _, text := range []string{"created", "swapped"} {
		var err error
		if version, err = store.Put(t.Context(), "k", []byte(text), version); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
	}
	if data, current, _ := store.Get(t.Context(), "k"); string(data) != "swapped" || current != version {
		t.Errorf("got %q at %s, want swapped at %s", data, current, version)
	}
}

func TestCommitOutlastsALostReply(t *testing.T) {
	var lost atomic.Bool
	store := storeBehind(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodPost && r.URL.Query().Has("uploadId") && !lost.Swap(true) {
			cloudtest.LoseReply(r, server)
		}
		server.ServeHTTP(w, r)
	})
	d, _ := store.Draft(t.Context(), "k")
	_, err := d.Write(make([]byte, 10_000))
	if err = errors.Join(err, d.Seal(), d.Commit()); err != nil || !lost.Load() {
		t.Fatalf("got %v; a reply was lost: %v", err, lost.Load())
	}
}

func TestOnlyAFailureThatMayPassIsTransient(t *testing.T) {
	for code, status := range map[string]int{"SlowDown": 503, "AccessDenied": 403, "NoSuchBucket": 404} {
		cfg := cloudtest.Kumo().Behind(t, func(w http.ResponseWriter, r *http.Request, _ http.Handler) { cloudtest.Refuse(w, r, status, code) }).Config()
		cfg.Retryer = func() aws.Retryer { return retry.AddWithMaxAttempts(cloud.Retryer(), 2) }
		_, _, err := New(cloud.S3(cfg), "bucket", "").Get(t.Context(), "k")
		if err == nil || errors.Is(err, run.ErrNotFound) || run.IsTransient(err) != (status == 503) {
			t.Errorf("%s gives %v, transient: %v", code, err, run.IsTransient(err))
		}
	}
}

func TestABrokenBodyGoesOnFromItsOffsetInTheSameObject(t *testing.T) {
	store := storeBehind(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		reply := httptest.NewRecorder()
		server.ServeHTTP(reply, r)
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		if reply.Code < 300 {
			reply.Body.Truncate(min(reply.Body.Len(), 3))
		}
		_, _ = reply.Body.WriteTo(w)
	})
	version, _ := store.Put(t.Context(), "k", []byte("0123456789"), run.Absent)
	if data, _, err := store.Get(t.Context(), "k"); string(data) != "0123456789" || err != nil {
		t.Fatalf("got %q, %v", data, err)
	}
	body, _ := store.Open(t.Context(), run.Object{Key: "k", Tag: string(version)}, 1, 8)
	_, _ = store.Put(t.Context(), "k", []byte("abcdefghij"), version)
	if data, err := io.ReadAll(body); string(data) != "123" || !errors.Is(err, run.ErrChanged) {
		t.Fatalf("after a change, got %q, %v", data, err)
	}
}

// partLog notes the size of each part of each upload, and the bytes that were sent from here.
type partLog struct {
	sync.Mutex
	sizes    map[string]map[int]int64
	uploaded int64
}

func (l *partLog) note(w http.ResponseWriter, r *http.Request, server http.Handler) {
	if number, err := strconv.Atoi(r.URL.Query().Get("partNumber")); err == nil {
		l.Lock()
		size, id := r.ContentLength, r.URL.Query().Get("uploadId")
		l.uploaded += size
		if first, last, ok := strings.Cut(strings.TrimPrefix(r.Header.Get("X-Amz-Copy-Source-Range"), "bytes="), "-"); ok {
			a, _ := strconv.ParseInt(first, 10, 64)
			b, _ := strconv.ParseInt(last, 10, 64)
			size = b - a + 1
		}
		if l.sizes[id] == nil {
			l.sizes[id] = map[int]int64{}
		}
		l.sizes[id][number] = size
		l.Unlock()
	}
	server.ServeHTTP(w, r)
}

func TestAnyMixOfWritesAndRangesKeepsItsBytesAndS3sLimits(t *testing.T) {
	var log partLog
	store := storeBehind(t, log.note)
	store.limits = limits{least: 2000, most: 400_000, parts: 20, written: 3000, copied: 6000}
	source := make([]byte, 30_000)
	for i := range source {
		source[i] = byte(i * i >> 7)
	}
	_, _ = store.Put(t.Context(), "source", source, run.Absent)
	rapid.Check(t, func(r *rapid.T) {
		log.sizes = map[string]map[int]int64{}
		d, _ := store.Draft(t.Context(), "joined")
		var want []byte
		for range rapid.IntRange(0, 40).Draw(r, "steps") {
			length := rapid.OneOf(rapid.Int64Range(0, 20), rapid.Int64Range(1900, 4100), rapid.Int64Range(0, 20_000)).Draw(r, "length")
			offset := int64(len(want) % 9973)
			want = append(want, source[offset:][:length]...)
			if rapid.IntRange(0, 9).Draw(r, "kind") == 5 {
				_, _ = d.Write(source[offset:][:length])
			} else {
				_ = d.Append(store, "source", offset, length)
			}
		}
		if err := d.Commit(); err != nil {
			r.Fatal(err)
		}
		if got, _, _ := store.Get(t.Context(), "joined"); !bytes.Equal(got, want) {
			r.Fatalf("got %d bytes that differ from the %d given", len(got), len(want))
		}
		for _, sizes := range log.sizes {
			for number, size := range sizes {
				if number > store.limits.parts || size > store.limits.most || size < store.limits.least && number < len(sizes) {
					r.Fatalf("part %d of %d has %d bytes", number, len(sizes), size)
				}
			}
		}
		if left, _ := store.List(t.Context(), "", true); len(left) != 2 {
			r.Fatalf("left behind: %v", left)
		}
	})
}

func TestAJoinReadsOnlyWhatTopsUpItsHeader(t *testing.T) {
	log := partLog{sizes: map[string]map[int]int64{}}
	store := storeBehind(t, log.note)
	store.limits = limits{least: 5000, most: 400_000, parts: 20, written: 8000, copied: 64_000}
	_, _ = store.Put(t.Context(), "part", make([]byte, 5001), run.Absent)
	d, _ := store.Draft(t.Context(), "joined")
	_, _ = d.Write([]byte("header"))
	for range 50 { // more than one upload can hold
		_ = d.Append(store, "part", 0, 5001)
	}
	if err := d.Commit(); err != nil || log.uploaded != 5007 {
		t.Fatalf("%d bytes were sent, %v; want the header and one part", log.uploaded, err)
	}
}
