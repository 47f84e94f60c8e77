package file

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"syscall"

	"golang.org/x/sync/errgroup"

	"tranche/internal/cloud"
	"tranche/internal/connector"
	"tranche/internal/format"
	"tranche/internal/job"
	"tranche/internal/record"
	"tranche/internal/run"
)

// filesAtOnce is how many files are looked at or published side by side.
const filesAtOnce = 16

// reading is how the files of one format are read.
type reading interface {
	// probe fills in what the input's first bytes tell.
	probe(ctx context.Context, in *input) (survey, error)
	// walk starts at a position that its walker gave, or at the layout's start.
	walk(ctx context.Context, in *input, at format.Position, scratch run.Scratch) (walker, error)
	read(ctx context.Context, in *input, piece run.Piece, state run.Store) (record.Reader, error)
}

// survey is what a probe adds to a pin.
type survey struct {
	records, bytes int64 // estimates
	spelling       record.Spelling
}

// input is one file of a source. Its exported fields are the run.Input's Detail.
type input struct {
	Object   run.Object    `json:"object"`
	Format   string        `json:"format"`
	Packing  packing       `json:"packing,omitempty"`
	Recoded  bool          `json:"recoded,omitempty"`  // its text is not UTF-8
	Declared string        `json:"declared,omitempty"` // the encoding that it names itself, if the job names none
	Layout   format.Layout `json:"layout"`

	name    string
	store   objects
	reading reading
	source  *source
}

type source struct {
	env      connector.Env
	settings job.FileSource
	charset  charset
	footers  footers
}

// NewSource returns a source that reads a file, or the files that a glob matches.
func NewSource(env connector.Env, settings job.FileSource) (run.Source, error) {
	charset, err := charsetOf(settings.Encoding)
	if err != nil {
		return nil, job.Errorf(0, "source: %v", err)
	}
	if settings.MaxExpansion < 0 {
		return nil, job.Errorf(0, "source: max_expansion must be above 0")
	}
	if settings.Path == standardStream && env.Spread {
		return nil, job.Errorf(0, "source: a run on AWS has no standard input: name an s3:// object")
	}
	settings.MaxExpansion = cmp.Or(settings.MaxExpansion, defaultExpansion)
	return &source{env: env, settings: settings, charset: charset}, nil
}

func (s *source) Pin(ctx context.Context, _ json.RawMessage) (*run.Pin, error) {
	names, err := s.find(ctx)
	if err != nil {
		return nil, err
	}
	inputs, surveys := make([]*input, len(names)), make([]survey, len(names))
	err = each(len(names), func(i int) (err error) {
		inputs[i], surveys[i], err = s.probe(ctx, names[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := sameNode(inputs); err != nil {
		return nil, err
	}
	pin := &run.Pin{}
	if pin.Schema, err = commonSchema(inputs, s.settings.MergeColumns); err != nil {
		return nil, err
	}
	identity := sha256.New()
	for i, in := range inputs {
		detail, err := json.Marshal(in)
		if err != nil {
			return nil, err
		}
		origin := record.Origin{Name: in.name, Spelling: surveys[i].spelling}
		pin.Inputs = append(pin.Inputs, run.Input{Origin: origin, Settled: in.Layout.Settled, Extent: in.extent(), Detail: detail})
		pin.Records += surveys[i].records
		pin.Bytes += surveys[i].bytes
		fmt.Fprintf(identity, "%q %q\n", in.Object.Key, in.Object.Tag)
	}
	pin.Identity = hex.EncodeToString(identity.Sum(nil))
	return pin, nil
}

func (s *source) probe(ctx context.Context, name string) (*input, survey, error) {
	store, key, err := s.locate(ctx, name)
	if err != nil {
		return nil, survey{}, err
	}
	in := &input{name: name, store: store, source: s}
	if in.Object, err = store.Stat(ctx, key); errors.Is(err, run.ErrNotFound) {
		return nil, survey{}, fmt.Errorf("the source %s does not exist", resolve(s.env, name))
	} else if err != nil {
		return nil, survey{}, in.fail(err)
	}
	if in.Format, err = FormatOf(name, s.settings.Format); err != nil {
		return nil, survey{}, job.Errorf(0, "source: %v", err)
	}
	if in.reading, err = newReading(in.Format, s.options(in)); err != nil {
		return nil, survey{}, err
	}
	found, err := in.reading.probe(ctx, in)
	return in, found, in.fail(err)
}

func (s *source) locate(ctx context.Context, name string) (objects, string, error) {
	if name == standardStream {
		return standardInput, name, nil
	}
	return locate(ctx, s.env, name)
}

func (s *source) options(in *input) format.Options {
	options := format.Options{FileSource: s.settings, Limits: s.env.Limits, Size: in.Object.Size}
	for _, column := range s.env.Types {
		options.Expected = append(options.Expected, column.Name)
	}
	return options
}

// input returns one of a pin's files.
func (s *source) input(ctx context.Context, pin *run.Pin, i int) (*input, error) {
	in := &input{name: pin.Inputs[i].Name, source: s}
	err := json.Unmarshal(pin.Inputs[i].Detail, in)
	if err != nil {
		return nil, err
	}
	if in.store, _, err = s.locate(ctx, in.name); err != nil {
		return nil, err
	}
	in.reading, err = newReading(in.Format, s.options(in))
	return in, err
}

func (s *source) Read(ctx context.Context, pin *run.Pin, piece run.Piece, state run.Store) (record.Reader, error) {
	in, err := s.input(ctx, pin, piece.Input)
	if err != nil {
		return nil, err
	}
	reader, err := in.reading.read(ctx, in, piece, state)
	if err != nil {
		return nil, in.fail(err)
	}
	reader = &pieceReader{Reader: reader, in: in, piece: piece}
	return conform(reader, in.Layout.Schema, pin.Schema), nil
}

func (s *source) Verify(ctx context.Context, pin *run.Pin) error {
	return each(len(pin.Inputs), func(i int) error {
		in, err := s.input(ctx, pin, i)
		if err != nil || in.name == standardStream { // Its copy cannot change.
			return err
		}
		now, err := in.store.Stat(ctx, in.Object.Key)
		if errors.Is(err, run.ErrNotFound) || err == nil && now.Tag != in.Object.Tag {
			err = run.ErrChanged
		}
		return in.fail(err)
	})
}

// fail adds the file's name to an error. Unless the disk or S3 is the cause, it lies in the file's content.
func (in *input) fail(err error) error {
	if err == nil {
		return nil
	}
	_, fromSystem := errors.AsType[syscall.Errno](err)
	if !fromSystem && !errors.Is(err, run.ErrNotFound) && !run.IsTransient(err) && cloud.Status(err) == 0 {
		err = run.Because(run.SourceAtFault, err)
	}
	if in.name == standardStream {
		return fmt.Errorf("standard input: %w", err)
	}
	return fmt.Errorf("%s: %w", in.name, err)
}

// guard refuses to unpack so many bytes from the file.
func (in *input) guard(unpacked int64) error {
	return expansion(in.source.settings.MaxExpansion).check(in.Object.Size, unpacked)
}

// pieceReader keeps to a piece whose range starts early, ends late or has no end.
type pieceReader struct {
	record.Reader
	in    *input
	piece run.Piece // Skip, Records and Spare count down
}

func (r *pieceReader) Read(limit int) (*record.Batch, error) {
	if err := r.pass(&r.piece.Skip, limit); err != nil {
		return nil, err
	}
	if r.piece.Records == 0 && r.piece.Length < 0 {
		return nil, io.EOF
	}
	if r.piece.Records == 0 {
		if err := r.pass(&r.piece.Spare, limit); err != nil {
			return nil, err
		}
		return r.read(limit) // Any more than were counted fail the totals check.
	}
	batch, err := r.read(int(min(r.piece.Records, int64(limit))))
	if err == nil {
		r.piece.Records -= int64(batch.Len())
	}
	return batch, err
}

// pass reads records that belong to a neighbour, and so checks their count too.
func (r *pieceReader) pass(records *int64, limit int) error {
	for *records > 0 {
		batch, err := r.read(int(min(*records, int64(max(limit, 256)))))
		if errors.Is(err, io.EOF) {
			return run.Mismatch("a part of %s has %d records fewer than were counted", r.in.name, *records)
		} else if err != nil {
			return err
		}
		*records -= int64(batch.Len())
	}
	return nil
}

func (r *pieceReader) read(limit int) (*record.Batch, error) {
	batch, err := r.Reader.Read(limit)
	if errors.Is(err, io.EOF) {
		return nil, io.EOF
	}
	return batch, r.in.fail(err)
}

// each calls do for 0 to n-1, several at once, and returns the error of the lowest that failed.
func each(n int, do func(i int) error) error { return eachOf(filesAtOnce, n, do) }

func eachOf(atOnce, n int, do func(i int) error) error {
	if n == 1 {
		return do(0)
	}
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(atOnce)
	errs := make([]error, n)
	for i := 0; i < n && failed.Err() == nil; i++ {
		group.Go(func() error {
			errs[i] = do(i)
			return errs[i]
		})
	}
	_ = group.Wait()
	return cmp.Or(errs...)
}
