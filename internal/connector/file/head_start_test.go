package file_test

import (
	"errors"
	"io"
	"strconv"
	"strings"
	"testing"
	"time"

	"tranche/internal/record"
	"tranche/internal/run"
)

// linking is a state that shows the draft which it was last asked to link to.
type linking struct {
	run.Store
	draft  run.Draft
	key    string
	refuse bool
}

func (l *linking) Link(draft run.Draft, key string) (run.Linked, error) {
	if l.refuse {
		return nil, errors.ErrUnsupported
	}
	l.draft, l.key = draft, key
	return l.Store.(run.Linker).Link(draft, key)
}

// placing plays the steps of a run of four manifests, with one record in each.
type placing struct {
	folder
	job    string
	state  *linking
	stage  run.Stage
	parts  [4][]run.Part // as the checkpoints name them
	placed []string      // the records whose part lay in the output when it was cut
}

// start stands for a new process, which knows only the state. The old one gets no chance to tidy up.
func (p *placing) start() {
	plan, store, err := p.inspect(p.job)
	p.check(err)
	p.stage, p.state = plan.Targets[0].(run.Stage), &linking{Store: store}
}

func (p *placing) check(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *placing) work(records ...int64) {
	for _, n := range records {
		span, id := run.Span{First: n, Last: n}, strconv.FormatInt(n, 10)
		rows := &record.Batch{Width: 1, Records: []int64{n}}
		rows.AddRow()[0] = record.TextValue(id)
		writer := p.stage.Writer(p.t.Context(), run.Scratch{Store: p.state, Prefix: "scratch/"})
		_, err := writer.Write(run.Chunk{Number: n, Span: span}, rows, nil)
		p.check(err)
		p.parts[n-1], err = writer.Cut(span)
		if p.check(err); p.parts[n-1][0].Key == p.state.key {
			p.placed = append(p.placed, id)
		}
	}
}

func (p *placing) follow(records ...int64) {
	for _, n := range records {
		p.stage.(run.Follower).Follow(p.t.Context(), p.state, run.Span{First: n, Last: n}, p.parts[n-1])
	}
}

func (p *placing) publish() {
	load := run.Load{State: p.state, Order: time.Now()}
	for _, parts := range p.parts {
		load.Parts = append(load.Parts, parts...)
	}
	prepared, err := p.stage.Prepare(p.t.Context(), load)
	p.check(err)
	_, err = prepared.Commit(p.t.Context())
	p.check(err)
}

func TestRowsPlacedStraightInTheOutputGiveTheSameBytesWhateverHappens(t *testing.T) {
	const array = "[\n" + `{"id":"1"},` + "\n" + `{"id":"2"},` + "\n" + `{"id":"3"},` + "\n" + `{"id":"4"}` + "\n]\n"
	for name, c := range map[string]struct {
		steps  func(p *placing)
		placed string
	}{
		"InTurn":     {func(p *placing) { p.work(1, 2, 3, 4); p.follow(1, 2, 3, 4) }, "1 2 3 4"},
		"OutOfTurn":  {func(p *placing) { p.work(2, 1); p.follow(1, 2); p.work(3, 4) }, "1 3 4"},
		"TriedAgain": {func(p *placing) { p.work(1, 2, 2); p.follow(1, 2); p.work(3, 4) }, "1 2 3 4"},
		"KilledBeforeACheckpoint": {func(p *placing) {
			p.work(1, 2, 3)
			killed := p.state.draft
			p.start()
			killed.Discard() // as the sweep of dead processes' drafts does
			p.follow(1, 2)
			p.work(3, 4)
		}, "1 2 3 3 4"},
		"WriteFailsHalfway": {func(p *placing) {
			p.work(1, 2)
			_, err := io.WriteString(p.state.draft, "half a ro")
			p.check(errors.Join(err, p.state.draft.Seal())) // It takes no more.
			p.work(3, 4)
			p.follow(1, 2, 3, 4)
		}, "1 2"},
		"StateOnAnotherDisk": {func(p *placing) { p.state.refuse = true; p.work(1, 2, 3, 4); p.follow(1, 2) }, ""},
	} {
		for output, want := range (files{"o.csv": "id\n1\n2\n3\n4\n", "o.json": array, "o.json.gz": array}) {
			t.Run(name+"/"+output, func(t *testing.T) {
				p := &placing{folder: newFolder(t, files{"in.csv": "id\n"}), job: writeJob("file: out/" + output)}
				p.start()
				c.steps(p)
				p.publish()
				p.wrote(files{output: want})
				if got := strings.Join(p.placed, " "); got != c.placed {
					t.Errorf("records %q were placed, want %q", got, c.placed)
				}
			})
		}
	}
}
