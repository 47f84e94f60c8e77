package file

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"tranche/internal/connector"
	"tranche/internal/job"
	"tranche/internal/record"
	"tranche/internal/run"
)

// writing is how the files of one format are written: workers make parts, and a joiner makes a file of them.
type writing interface {
	writer(out io.Writer) (rowWriter, error)
	joiner(ctx context.Context, out run.Draft, state run.Store) (joiner, error)
	preview(rows *record.Batch) (string, error)
}

// rowWriter makes one part after another, for one goroutine.
type rowWriter interface {
	// add adds all of a record's rows, or refuses them all.
	add(rows *record.Batch, from, to int) (refusal, err error)
	// full reports whether the part should end, to bound what is held for it.
	full() bool
	// end completes a part, and notes what the joiner must know of it.
	end(*label) error
}

// settler is a writing that must see all parts before it can join any.
type settler interface {
	settle(files []*output) (writing, error)
}

// joiner makes one file.
type joiner interface {
	add(rows slice) error
	finish() error
}

type target struct {
	env      connector.Env
	feed     connector.Feed
	settings job.FileTarget
	name     template
	writing  writing
	style    string // stands for all settings that shape a part
	ahead    headStart
}

// NewTarget returns a target that writes one file, or several that are numbered or named by their data.
func NewTarget(env connector.Env, feed connector.Feed, settings job.FileTarget) (run.Target, error) {
	t := &target{env: env, feed: feed, settings: settings}
	if err := t.configure(); err != nil {
		if mistake, ok := errors.AsType[*job.Error](err); ok {
			err = errors.New(mistake.Message)
		}
		return nil, job.Errorf(feed.Line, "target %s: %v", feed.Name, err)
	}
	return t, nil
}

func (t *target) configure() (err error) {
	// A file's name holds no secret, so nothing is fetched.
	if t.name, err = parseTemplate(context.Background(), t.env, t.settings); err != nil {
		return err
	}
	switch {
	case t.settings.RecordsPerFile < 0:
		return errors.New("records_per_file must be 0 or more")
	case t.toStdout() && t.settings.RecordsPerFile > 0:
		return errors.New("standard output is one file: remove records_per_file")
	case t.toStdout() && t.env.Spread:
		return errors.New("a run on AWS has no standard output: name an s3:// object")
	case t.name.has(filePart, extPart) && len(t.feed.Inputs) == 0:
		return errors.New("{file} and {ext} need a source that is a file")
	}
	series, err := t.series()
	if err != nil {
		return err
	}
	first := series[0].name.String()
	format, err := FormatOf(first, t.settings.Format)
	if err != nil {
		return err
	}
	for _, s := range series {
		if other, _ := FormatOf(s.name.String(), t.settings.Format); other != format || packingOf(s.name.String()) != packingOf(first) {
			return fmt.Errorf("%s and %s differ in format: write the extension out in place of {ext}", first, s.name)
		}
	}
	style, _ := json.Marshal([]any{format, packingOf(first), t.settings.FileFormat, t.settings.RecordsPerFile > 0, t.perChunk(), len(series), t.settings.NameVariables()})
	t.style = fmt.Sprintf("%.6x", sha256.Sum256(style))
	settings := t.settings
	if settings.Head, err = t.filledHead(); err != nil {
		return err
	}
	t.writing, err = newWriting(format, settings, t.feed.Schema, packingOf(first))
	return err
}

func (t *target) toStdout() bool { return t.settings.Path == standardStream }
func (t *target) perChunk() bool { return t.name.has(chunkPart, variablePart) }
func (t *target) perInput() bool { return t.name.has(filePart, extPart) && len(t.feed.Inputs) > 1 }

// oneFile reports whether all rows go to one file, whose name is known beforehand.
func (t *target) oneFile() bool {
	return !t.toStdout() && !t.perChunk() && !t.perInput() && t.settings.RecordsPerFile == 0
}

func (t *target) Traits() run.Traits {
	_, text := t.writing.(*textWriting)
	return run.Traits{Repeatable: true, Placed: text && t.oneFile() && !isS3(t.name.String())}
}

func (t *target) SetUp(context.Context) error { return nil }

func (t *target) Preview(_ context.Context, rows *record.Batch) (string, error) {
	return t.writing.preview(rows)
}

func (t *target) Check(ctx context.Context) error {
	series, err := t.series()
	if err != nil {
		return err
	}
	var names []string
	for _, s := range series {
		names = append(names, s.name.fill(1, 1, nil))
	}
	if err := t.checkNames(names); err != nil {
		return job.Errorf(t.feed.Line, "target %s: %v", t.feed.Name, err)
	}
	if t.toStdout() {
		return nil
	}
	if err := t.tryWriting(ctx, inExistingFolder(resolve(t.env, names[0]))); err != nil {
		return fmt.Errorf("cannot write %s: %w", names[0], err)
	}
	return nil
}

// tryWriting starts a draft and drops it.
func (t *target) tryWriting(ctx context.Context, address string) error {
	store, key, err := t.env.Locate(ctx, address)
	if err != nil {
		return err
	}
	draft, err := store.Draft(ctx, key)
	if err != nil {
		return err
	}
	defer draft.Discard()
	if !isS3(address) {
		return nil
	}
	_, err = draft.Write(make([]byte, 16<<10)) // S3 is asked only once a draft is too large to keep in memory.
	return cmp.Or(err, draft.Seal())
}

// inExistingFolder returns the first thing that writing a file would make, so that a check makes no folder.
func inExistingFolder(address string) string {
	for !isS3(address) && filepath.Dir(address) != address {
		if _, err := os.Stat(filepath.Dir(address)); !errors.Is(err, os.ErrNotExist) {
			break
		}
		address = filepath.Dir(address)
	}
	return address
}

// checkNames refuses too many files, two of one name, and one that the run reads.
func (t *target) checkNames(names []string) error {
	if len(names) > t.env.Limits.Files {
		return t.tooManyFiles()
	}
	inputs, seen := t.inputs(), map[string]bool{}
	for _, name := range names {
		place := placeOf(t.env, name)
		if inputs[place] && !t.toStdout() {
			return fmt.Errorf("%s is also the source, and would be overwritten: write to another name or folder", name)
		}
		if seen[place] {
			return fmt.Errorf("two files would be called %s: add {chunk} or {sequence} to the name", name)
		}
		if seen[place] = true; t.env.Outputs != nil {
			if other, _ := t.env.Outputs.LoadOrStore(place, t.feed.Name); other != t.feed.Name {
				return fmt.Errorf("target %s writes %s too: give each its own name", other, name)
			}
		}
	}
	return nil
}

func (t *target) tooManyFiles() error {
	return fmt.Errorf("%s would be more than %d files: raise limits.files, records_per_file or chunking.size", t.name, t.env.Limits.Files)
}

func (t *target) inputs() map[string]bool {
	places := map[string]bool{}
	for _, name := range t.feed.Inputs {
		places[placeOf(t.env, name)] = true
	}
	return places
}

// placeOf is equal for two names of one file.
func placeOf(env connector.Env, name string) string {
	address := resolve(env, name)
	if isS3(address) {
		return address
	}
	if linked, err := filepath.EvalSymlinks(address); err == nil {
		address = linked
	}
	if runtime.GOOS == "darwin" || runtime.GOOS == "windows" {
		return strings.ToLower(address)
	}
	return address
}
