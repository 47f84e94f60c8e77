package run

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"tranche/internal/job"
	"tranche/internal/record"
)

// Reject is one line of a run's rejects. It keeps its run and position through any retries.
type Reject struct {
	Run      ID       `json:"run"`
	Position Position `json:"position"`
	// Target is the one target that lacks the record, or "" if all do.
	Target  string `json:"target,omitempty"`
	Reason  string `json:"reason"`
	InDoubt bool   `json:"in_doubt,omitempty"`
	// Record is the source record before any conversion. If that could not be read, its fields are
	// null and Raw has its text.
	Record json.RawMessage `json:"record,omitempty"`
	Raw    string          `json:"raw,omitempty"`
}

// Position is a record's place in the source.
type Position struct {
	Record int64  `json:"record"`
	Source string `json:"source,omitempty"`
	Line   int64  `json:"line,omitempty"`
}

func (r Reject) String() string {
	text := fmt.Sprintf("record %d", r.Position.Record)
	if r.Position.Line > 0 {
		text += fmt.Sprintf(" (%s, line %d)", r.Position.Source, r.Position.Line)
	}
	if r.Target != "" {
		text += ", for " + r.Target
	}
	return text + ": " + r.Reason
}

// AppendTo appends the reject as a line of JSON. It is written out by hand, as rejects may be many.
func (r Reject) AppendTo(dst []byte) []byte {
	text := func(name, value string) {
		if value != "" {
			dst = record.AppendJSONString(append(dst, name...), strings.ToValidUTF8(value, "\ufffd"))
		}
	}
	text(`{"run":`, string(r.Run))
	dst = strconv.AppendInt(append(dst, `,"position":{"record":`...), r.Position.Record, 10)
	text(`,"source":`, r.Position.Source)
	if r.Position.Line > 0 {
		dst = strconv.AppendInt(append(dst, `,"line":`...), r.Position.Line, 10)
	}
	dst = append(dst, '}')
	text(`,"target":`, r.Target)
	text(`,"reason":`, r.Reason)
	if r.InDoubt {
		dst = append(dst, `,"in_doubt":true`...)
	}
	if r.Record != nil {
		dst = append(append(dst, `,"record":`...), r.Record...)
	}
	text(`,"raw":`, r.Raw)
	return append(dst, "}\n"...)
}

// Rejecter makes rejects from source records, for one goroutine.
type Rejecter struct {
	Env    *Env
	Plan   *Plan
	Run    Record
	fields []record.Field
	json   []byte
}

// Of returns the reject of a row of a source batch, valid until the next call.
func (r *Rejecter) Of(source *record.Batch, row int, target, reason string) Reject {
	r.fields = r.Plan.Pin.Schema.AppendFields(r.fields[:0], source.Row(row))
	r.json = record.ObjectValue(r.fields).AppendJSON(r.json[:0])
	reject := Reject{Run: cmp.Or(r.Run.RetryOf, r.Run.ID), Target: target, Reason: r.Env.Redact(reason), Record: r.json}
	reject.Position = Position{Record: source.Number(row), Source: source.Origin.Name}
	if len(source.Lines) > 0 {
		reject.Position.Line = source.Lines[row]
	}
	if target == "" && len(source.Only) > 0 {
		reject.Target = source.Only[row]
	}
	if i, found := slices.BinarySearchFunc(source.Faults, row, func(f record.Fault, row int) int { return f.Row - row }); found {
		reject.Raw = string(source.Faults[i].Raw)
	}
	return reject
}

// LookUp reads the source records of refusals, which are in order and lie ahead in records.
// A target therefore need not keep source records while its calls are in flight.
func (r *Rejecter) LookUp(records *Records, target string, refusals []Refusal, visit func(Reject) error) error {
	for _, refusal := range refusals {
		if refusal.Record < records.Next {
			return Mismatch("%s refused record %d twice, or without having been given it", target, refusal.Record)
		}
		if err := records.SkipTo(refusal.Record); err != nil {
			return err
		}
		source, err := records.Read(refusal.Record)
		if err != nil {
			return err
		}
		if err := visit(r.Of(source, 0, target, refusal.Reason)); err != nil {
			return err
		}
	}
	return nil
}

// File appends a reject to a tape, and keeps it as the tally's example if it is the first.
func (t *Tally) File(tape *Tape, reject Reject) {
	if t.FirstReject == "" {
		t.FirstReject = reject.String()
	}
	end := tape.End()
	*end = reject.AppendTo(*end)
}

// CheckRejects returns an error if a tally has more rejects than a run may. With final, it is the whole run's.
func (t *Tally) CheckRejects(limit job.RejectLimit, final bool) error {
	read := int64(math.MaxInt64)
	if final {
		read = t.Read
	}
	if allowed := RejectsAllowed(limit, read); t.Rejected > allowed {
		return Because(TooManyRejects, fmt.Errorf("too many rejects (errors.max_rejects allows %d): %s", allowed, t.FirstReject))
	}
	return nil
}

// Refusals lists a doubt's records.
func (d Doubt) Refusals() []Refusal {
	var all []Refusal
	for _, span := range d.Records {
		for n := span.First; n <= span.Last; n++ {
			all = append(all, Refusal{Record: n, Reason: d.Reason})
		}
	}
	return all
}

// Doubt returns what is left of a call whose attempt has gone.
func (f Flight) Doubt() Doubt {
	return Doubt{Records: f.Records, Rows: f.Rows, Epoch: f.Epoch, Reason: "the run stopped while the call was in flight"}
}

// WriteRejects writes a run's rejects and its records in doubt as JSON Lines.
func (e *Env) WriteRejects(ctx context.Context, r Record, to io.Writer) error {
	going := e.Going(r)
	err := eachCheckpoint(ctx, e.Store, r.ID, 1, func(c Checkpoint) error {
		tape := c.Rejects
		// After a crash, some are known only by their number until the run is resumed.
		bare := func(target int, refusals []Refusal, inDoubt bool) {
			for _, f := range refusals {
				c.File(&tape, Reject{Run: r.ID, Position: Position{Record: f.Record}, Target: r.Targets[target], Reason: f.Reason, InDoubt: inDoubt})
			}
		}
		for i, progress := range c.Progress {
			bare(i, progress.Unfiled, false)
			for _, doubt := range append(progress.Doubts, progress.abandoned(going)...) {
				if tape = append(tape, doubt.Listing...); doubt.Listing == nil {
					bare(i, doubt.Refusals(), true)
				}
			}
		}
		_, err := io.Copy(to, tape.Reader(ctx, e.Store))
		return err
	})
	if err != nil {
		return err
	}
	combined, err := LoadCell[Combined](ctx, e.Store, r.ID.Key(CombineName))
	if err != nil {
		return err
	}
	_, err = io.Copy(to, combined.Value.Refused.Reader(ctx, e.Store))
	return err
}

// abandoned returns the doubts that a stopped run's flights will become.
func (p Progress) abandoned(going bool) (doubts []Doubt) {
	for _, flight := range p.Flights {
		if !going && flight.Token == "" {
			doubts = append(doubts, flight.Doubt())
		}
	}
	return doubts
}
