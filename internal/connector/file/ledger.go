package file

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"tranche/internal/run"
)

const (
	ledgerVersion = 1
	// rememberedFiles bounds the ledger of a series that is named by its data, which grows with every run.
	rememberedFiles = 100_000
)

// ledger is what a job remembers of a series. The job's lock keeps two runs from changing it at once.
type ledger struct {
	Version  int              `json:"version"`
	Newest   int64            `json:"newest"`             // the Order of the newest run that began to publish
	Finished string           `json:"finished,omitempty"` // the run that last got to the end
	Files    map[string]int64 `json:"files"`              // the Order of each file's writer

	state  run.Store
	key    string
	stored run.Version
}

func (t *target) readLedger(ctx context.Context, s *series) (*ledger, error) {
	key := fmt.Sprintf("files/%.16x.json", sha256.Sum256([]byte(s.name.String())))
	l := &ledger{Version: ledgerVersion, Files: map[string]int64{}, state: t.env.State, key: key}
	data, version, err := l.state.Get(ctx, key)
	if errors.Is(err, run.ErrNotFound) {
		return l, nil
	} else if err != nil {
		return nil, err
	}
	if l.stored = version; json.Unmarshal(data, l) != nil || l.Version != ledgerVersion {
		return nil, fmt.Errorf("this Tranche cannot read %s in the job's state, the list of files written as %s: upgrade, or delete it", key, s.name)
	}
	return l, nil
}

func (l *ledger) store(ctx context.Context) error {
	data, err := json.Marshal(l)
	if err == nil {
		l.stored, err = l.state.Put(ctx, l.key, data, l.stored)
	}
	if errors.Is(err, run.ErrConflict) {
		return run.Transient(err)
	}
	return err
}

// publish puts a series in place. The ledger learns of files before they appear and forgets them
// after they are gone, so whichever run comes after a crash can finish the work.
func (t *target) publish(ctx context.Context, s *series, at time.Time, inputs map[string]bool) (published run.Published, err error) {
	l, err := t.readLedger(ctx, s)
	if err != nil {
		return published, err
	}
	order, numbered := at.UnixNano(), !s.name.has(variablePart)
	if numbered && l.Newest > order {
		published.Notes = []string{fmt.Sprintf("%s was not written: a newer run has written it", s.name)}
		return published, nil
	}
	surplus := maps.Clone(l.Files)
	files := slices.DeleteFunc(slices.Clone(s.files), func(file *output) bool { return l.Files[file.name] > order })
	for _, file := range files {
		published.Files, l.Files[file.name] = append(published.Files, file.name), order
		delete(surplus, file.name)
	}
	if kept := len(s.files) - len(files); kept > 0 {
		published.Notes = []string{fmt.Sprintf("%d files named %s were not written: a newer run has written them", kept, s.name)}
	}
	if l.Finished == t.env.Run && l.Newest == order {
		return published, nil
	}
	l.Newest, l.Finished = max(l.Newest, order), ""
	if err := l.store(ctx); err != nil {
		return published, err
	}
	atOnce := filesAtOnce
	if t.env.Spread && !t.perInput() {
		atOnce = copiesAtOnce
	}
	if err := eachOf(atOnce, len(files), func(i int) error { return files[i].draft.Commit() }); err != nil {
		return published, err
	}
	if !numbered {
		l.forgetOldest()
	} else if len(surplus) > 0 {
		if err := t.remove(ctx, slices.Collect(maps.Keys(surplus)), inputs); err != nil {
			return published, err
		}
		maps.DeleteFunc(l.Files, func(name string, _ int64) bool { _, gone := surplus[name]; return gone })
		published.Notes = []string{fmt.Sprintf("removed %d surplus files that an earlier run wrote as %s", len(surplus), s.name)}
	}
	l.Finished = t.env.Run
	return published, l.store(ctx)
}

func (t *target) remove(ctx context.Context, names []string, inputs map[string]bool) error {
	return each(len(names), func(i int) error {
		store, key, err := locate(ctx, t.env, names[i])
		if err != nil || inputs[placeOf(t.env, names[i])] {
			return err
		}
		return store.Delete(ctx, key)
	})
}

func (l *ledger) forgetOldest() {
	names := slices.SortedFunc(maps.Keys(l.Files), func(a, b string) int { return cmp.Compare(l.Files[b], l.Files[a]) })
	for _, name := range names[min(len(names), rememberedFiles):] {
		delete(l.Files, name)
	}
}
