package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"tranche/internal/view"
)

// usage is what one process took.
type usage struct {
	wall, cpu time.Duration
	peakBytes int64
}

type result struct {
	name, peerName string
	rows           int
	ours, peer     usage
}

const tableHead = "| Case | Records | Tranche | CPU | Memory | Peer | Peer's time | Peer's memory | Ratio |\n|---|--:|--:|--:|--:|---|--:|--:|--:|"

func (r result) String() string {
	row := fmt.Sprintf("| %s | %s | %.3f s | %.2f s | %d MB |", r.name, view.Count(int64(r.rows)), r.ours.wall.Seconds(), r.ours.cpu.Seconds(), r.ours.peakBytes/1e6)
	if r.peerName == "" {
		return row + " | | | |"
	}
	return row + fmt.Sprintf(" %s | %.3f s | %d MB | %.2fx |", r.peerName, r.peer.wall.Seconds(), r.peer.peakBytes/1e6, r.peer.wall.Seconds()/r.ours.wall.Seconds())
}

// measure lets the peer and Tranche take turns, so that both meet the same machine.
func (c Case) measure(ctx context.Context, t Trial, rows int) (r result, err error) {
	if t.Dir, err = os.MkdirTemp(t.Dir, "case-"); err != nil {
		return r, err
	}
	t.Ctx, t.Rows = ctx, rows
	defer func() {
		for _, undo := range slices.Backward(t.cleanUps) {
			undo()
		}
		os.RemoveAll(t.Dir)
	}()
	if err := c.SetUp(&t); err != nil {
		return r, err
	}
	if err := os.WriteFile(t.Path("job.yaml"), []byte(t.Job), 0o644); err != nil {
		return r, err
	}
	ours, err := ways[c.via](&t)
	if err != nil {
		return r, err
	}
	commands := []func() (usage, error){func() (usage, error) { return t.time(t.Peer) }, ours.run}
	var usages [2][]usage
	// Slow cases vary little, and get fewer runs.
	for started := time.Now(); len(usages[1]) < t.runs && (len(usages[1]) == 0 || time.Since(started) < 30*time.Second); {
		for i, command := range commands {
			if i == 0 && t.Peer == nil {
				continue
			}
			if t.Reset != nil {
				if err := t.Reset(); err != nil {
					return r, err
				}
			}
			used, err := command()
			if err != nil {
				return r, err
			}
			usages[i] = append(usages[i], used)
		}
	}
	if err = ours.collect(); err == nil && t.Check != nil {
		err = t.Check()
	}
	return result{c.Name, t.PeerName, rows, summarize(usages[1]), summarize(usages[0])}, err
}

func (t *Trial) time(command []string) (usage, error) {
	cmd := exec.CommandContext(t.Ctx, command[0], command[1:]...)
	cmd.Dir, cmd.Env = t.Dir, append(os.Environ(), t.Env...)
	resetPeak()
	started := time.Now()
	output, err := cmd.CombinedOutput()
	wall := time.Since(started)
	if err != nil {
		return usage{}, fmt.Errorf("%s: %w\n%s", command[0], err, output)
	}
	return usage{wall, cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), peakBytes(cmd.ProcessState)}, nil
}

// summarize returns the run with the median time, with the greatest memory of any run.
func summarize(runs []usage) usage {
	if len(runs) == 0 {
		return usage{}
	}
	slices.SortFunc(runs, func(a, b usage) int { return cmp.Compare(a.wall, b.wall) })
	median := runs[len(runs)/2]
	for _, used := range runs {
		median.peakBytes = max(median.peakBytes, used.peakBytes)
	}
	return median
}
