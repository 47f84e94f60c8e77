package view

import (
	"fmt"
	"strings"
	"time"

	"tranche/internal/run"
)

// plainEvery is how often a log, as opposed to a terminal, gets a line of progress.
const plainEvery = 10 * time.Second

// Progress shows a run while it goes: one line that is redrawn on a terminal, plain lines elsewhere.
type Progress struct {
	Screen
	since   time.Time
	before  int64 // the records done at since
	printed time.Time
	drawn   bool
}

// NewProgress starts the clock. A resumed run has some records done already.
func (s Screen) NewProgress(done int64) *Progress {
	return &Progress{Screen: s, since: time.Now(), before: done, printed: time.Now()}
}

// Due reports whether Show would print anything.
func (p *Progress) Due() bool { return p.terminal != nil || time.Since(p.printed) >= plainEvery }

// Show shows how far a run has come. Ahead is the run that it is waiting for, if any.
func (p *Progress) Show(r run.Report, ahead run.ID) {
	done, total := r.Read-r.Pending(), r.Read
	if !r.ReadAll && r.Expected > 0 {
		total = max(r.Read, r.Expected)
	} else if !r.ReadAll {
		total = 0
	}
	line := p.describe(r, done, total)
	if ahead != "" {
		line, total = "waiting for run "+string(ahead), 0
	}
	p.printed = time.Now()
	if p.terminal == nil {
		p.Printf("%s\n", line)
		return
	}
	width, bar := p.Width()-len("^C "), "" // The echo of Ctrl-C must not wrap the line.
	if length := int64(min(20, width-cells(line)-1)); total > 0 && length >= 5 {
		full := int(max(0, min(length, length*done/total)))
		bar = p.paint(green, strings.Repeat("█", full)) + strings.Repeat("░", int(length)-full) + " "
	}
	p.Printf("\r%s%s\x1b[K", bar, cut(line, width))
	p.drawn = true
}

func (p *Progress) describe(r run.Report, done, total int64) string {
	parts := []string{Plural(done, "record")}
	if total > 0 {
		parts[0] = fmt.Sprintf("%d%%  %s", 100*done/total, parts[0])
	}
	rate := float64(done-p.before) / time.Since(p.since).Seconds()
	switch {
	case r.ReadAll && done == total:
		parts = append(parts, "publishing")
	case rate > 0 && total > done:
		left := time.Duration(float64(total-done)/rate+1) * time.Second
		parts = append(parts, Count(int64(rate+0.5))+"/s", Duration(left)+" left")
	case rate > 0:
		parts = append(parts, Count(int64(rate+0.5))+"/s")
	}
	for _, name := range r.TargetOrder {
		if n := r.Targets[name].Rejected; n > 0 {
			parts = append(parts, fmt.Sprintf("%s: %s rejected", name, Count(n)))
		}
	}
	return strings.Join(parts, "  ")
}

// Clear removes the line from a terminal.
func (p *Progress) Clear() {
	if p.drawn {
		p.Printf("\r\x1b[K")
	}
}
