package retry

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tranche/internal/run"
)

var errBusy = errors.New("busy")

func TestGivesUpAfterGrowingWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tries []time.Time
		retried := 0
		err := Policy{Retries: 4, First: time.Second, Longest: 4 * time.Second}.Do(t.Context(), func(error) { retried++ }, func() error {
			tries = append(tries, time.Now())
			return Again(errBusy)
		})
		if _, again := Wanted(err); !errors.Is(err, errBusy) || again || !strings.Contains(err.Error(), "tried 5 times") || retried != 4 {
			t.Fatalf("got %v after %d retries", err, retried)
		}
		for i, bound := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second, 4 * time.Second} {
			if wait := tries[i+1].Sub(tries[i]); wait < bound/2 || wait > bound {
				t.Errorf("wait %d was %s, want the upper half of %s", i+1, wait, bound)
			}
		}
	})
}

func TestOtherErrorsAreNotRetried(t *testing.T) {
	tries := 0
	if err := Default.Do(t.Context(), nil, func() error { tries++; return errBusy }); !errors.Is(err, errBusy) || tries != 1 {
		t.Fatalf("got %v after %d tries", err, tries)
	}
}

func TestStatedWaitIsKeptUpToALimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, backoff := time.Now(), Default.Start(nil)
		if err := backoff.Wait(t.Context(), After(time.Minute, errBusy)); err != nil || time.Since(start) != time.Minute {
			t.Errorf("got %v after %s", err, time.Since(start))
		}
		if err := backoff.Wait(t.Context(), After(time.Hour, errBusy)); !errors.Is(err, errBusy) || time.Since(start) != time.Minute {
			t.Errorf("got %v after %s", err, time.Since(start))
		}
	})
}

func TestPausesWhenTheWaitPassesTheDeadline(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	err := Default.Do(ctx, nil, func() error { return After(2*time.Minute, errBusy) })
	if later, ok := errors.AsType[*run.Later](err); !ok || later.After != 2*time.Minute {
		t.Fatalf("got %v", err)
	}
}
