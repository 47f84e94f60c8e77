package file

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"tranche/internal/run"
)

// waitPerByte makes a writer wait for its turn no longer than a slow disk would take to copy its part.
const waitPerByte = 10 * time.Nanosecond

// headStart is a target's only file, joined while the run goes on, in a process that stays for all of it.
//
// If the state can link to the file's draft, writers take turns to place their rows in it, and their parts
// are ranges of that link. Each byte is then written once. Any other part is copied in when the combiner
// follows it. An error ends the head start, and Prepare meets it again.
type headStart struct {
	mu    sync.Mutex
	file  *assembly
	over  bool
	done  int64         // the source records that the file has got past
	moved chan struct{} // is closed when that changes

	key    string
	linked run.Linked
}

// begin starts the file if need be, and reports whether there is one. The caller holds the lock.
func (t *target) begin(ctx context.Context, state run.Store) bool {
	h := &t.ahead
	if _, unsettled := t.writing.(settler); unsettled || !t.oneFile() {
		return false
	}
	if h.file == nil && !h.over {
		all, _ := t.series() // One cannot clash.
		// The draft outlives this call, until Prepare or Close.
		file, err := t.assemble(context.WithoutCancel(ctx), all[0].name.fill(0, 1, nil), t.writing, state)
		h.file, h.over, h.moved = file, err != nil, make(chan struct{})
	}
	return !h.over
}

// canPlace reports whether a writer should hold its rows for place.
func (t *target) canPlace(ctx context.Context, scratch run.Scratch) bool {
	linker, links := scratch.Store.(run.Linker)
	if !links || !t.Traits().Placed {
		return false
	}
	h := &t.ahead
	h.mu.Lock()
	defer h.mu.Unlock()
	if t.begin(ctx, scratch.Store) && h.key == "" {
		h.key = scratch.NewKey()
		h.linked, _ = linker.Link(h.file.draft, h.key)
	}
	return !h.over && h.linked != nil
}

// place puts a span's part, if it has one, in the file when its turn comes, and returns it as it lies there.
func (h *headStart) place(span run.Span, parts []run.Part, l label, text *backlog) (placed []run.Part, ok bool) {
	if !h.lockInTurn(span, time.Duration(text.held)*waitPerByte) {
		return nil, false
	}
	var err error
	if len(parts) > 0 {
		placed = slices.Clone(parts)
		err = h.add(&placed[0], l, text)
	}
	if h.pass(span); err != nil {
		h.end()
	}
	h.mu.Unlock()
	if err == nil && len(parts) > 0 && h.linked.Sync() != nil {
		h.close()
		return nil, false
	}
	return placed, err == nil
}

// lockInTurn takes the lock once the file has got to a span, or reports false.
func (h *headStart) lockInTurn(span run.Span, patience time.Duration) bool {
	for timeout := time.After(patience); ; {
		h.mu.Lock()
		if !h.over && span.First == h.done+1 {
			return true
		}
		moved, missed := h.moved, h.over || span.First <= h.done
		if h.mu.Unlock(); missed {
			return false
		}
		select {
		case <-moved:
		case <-timeout:
			return false
		}
	}
}

func (h *headStart) add(part *run.Part, l label, text *backlog) (err error) {
	surplus := h.file.joiner.(*textJoiner).surplus(l)
	part.Key, part.Length, l.Separator = h.key, part.Length-surplus, l.Separator-surplus
	if part.Detail, err = json.Marshal(l); err != nil {
		return err
	}
	if part.Offset, err = h.linked.Size(); err != nil {
		return err
	}
	h.file.added = append(h.file.added, *part)
	return text.copyHeld(h.file.draft, surplus)
}

func (h *headStart) pass(span run.Span) {
	close(h.moved)
	h.done, h.moved = max(h.done, span.Last), make(chan struct{})
}

// Follow implements run.Follower.
func (t *target) Follow(ctx context.Context, state run.Store, manifest run.Span, parts []run.Part) {
	h := &t.ahead
	h.mu.Lock()
	defer h.mu.Unlock()
	if !t.begin(ctx, state) {
		return
	}
	defer h.pass(manifest)
	for _, part := range parts {
		if part.Key == h.key {
			continue
		}
		h.file.added = append(h.file.added, part)
		if rows, err := t.whole(part); err != nil || h.file.joiner.add(rows) != nil {
			h.end()
			return
		}
	}
}

// handOver ends the head start, and returns it if a file starts with just what it has.
func (h *headStart) handOver(file *output) *assembly {
	h.mu.Lock()
	defer h.mu.Unlock()
	defer h.end()
	a := h.file
	same := func(part run.Part, rows slice) bool {
		return part.Key == rows.part.Key && part.Offset == rows.part.Offset
	}
	if a == nil || len(a.added) > len(file.slices) || !slices.EqualFunc(a.added, file.slices[:len(a.added)], same) {
		return nil
	}
	h.file = nil
	return a
}

func (h *headStart) end() {
	if h.over = true; h.file != nil {
		h.file.draft.Discard()
		h.file = nil
	}
}

func (h *headStart) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.end()
}

// Close drops the head start, if the run never came to publish it.
func (t *target) Close() error {
	t.ahead.close()
	return nil
}
