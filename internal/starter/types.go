package starter

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"tranche/internal/app"
	"tranche/internal/job"
	"tranche/internal/mapping"
	"tranche/internal/record"
	"tranche/internal/run"
)

// sampled is the number of records from which types are guessed. All records must then bear them out.
const sampled = 1000

// guess is a type that a column may have.
type guess struct {
	column string
	look   record.Kind // see looksLike
	job.Type
	// doubt says why the type is only suggested.
	doubt string

	fits, misfits int64
	fraction      bool // a number has one, so the column is no int
	code          bool // a number has a leading zero
}

// surveyor reads a source with the adapters and conversions that a run would use.
type surveyor struct {
	app   *app.App
	job   *job.Job
	run   run.Record
	limit int64

	faults     int64
	firstFault string
}

// findTypes returns the types worth declaring or suggesting, and the plan of a job that declares them.
func (s *surveyor) findTypes(ctx context.Context, plan *run.Plan, allText bool) (*run.Plan, []*guess, error) {
	guesses, err := s.guessTypes(ctx, plan, allText)
	if err != nil {
		return nil, nil, err
	}
	// The declared columns together settle how a file spells numbers, so after one is dropped the rest are tried again.
	for _, limit := range []int64{min(sampled, s.limit), s.limit} {
		for before := -1; before != len(undoubted(guesses)); {
			before = len(undoubted(guesses))
			if plan, err = s.prove(ctx, undoubted(guesses), limit); err != nil {
				return nil, nil, err
			}
		}
	}
	for _, g := range guesses {
		if g.code {
			g.Kind = record.Text
		} else if g.Kind == record.Decimal && !g.fraction {
			g.Kind = record.Int
		}
	}
	return plan, slices.DeleteFunc(guesses, func(g *guess) bool { return g.misfits > g.fits }), nil
}

func undoubted(guesses []*guess) []*guess {
	return slices.DeleteFunc(slices.Clone(guesses), func(g *guess) bool { return g.doubt != "" })
}

// guessTypes gives each column the kind that most of its first values look like.
func (s *surveyor) guessTypes(ctx context.Context, plan *run.Plan, allText bool) (guesses []*guess, err error) {
	columns := plan.Pin.Schema.Columns
	votes, timed := make([][record.Any]int, len(columns)), make([]bool, len(columns))
	_, err = app.Scan(ctx, s.run, plan, sampled, func(_ run.Chunk, batch *record.Batch) error {
		for row := range batch.Len() {
			for i, v := range batch.Row(row)[:len(columns)] {
				kind := looksLike(v)
				votes[i][kind]++
				timed[i] = timed[i] || kind == record.Date && strings.Contains(v.Text(), ":")
			}
		}
		return nil
	})
	// Tomorrow's file may have a leading zero where today's has none.
	code := regexp.MustCompile(`(?i)zip|postal|plz|phone|mobile|fax|code|sku|gtin|isbn|iban|(^|[^a-z])(ean|upc|ssn|tel)($|[^a-z])`)
	for i, column := range columns {
		votes[i][record.Null] = 0
		kind := record.Kind(slices.Index(votes[i][:], slices.Max(votes[i][:])))
		g := &guess{column: column.Name, look: kind, Kind: kind}
		if kind == record.Date && timed[i] {
			g.Kind = record.Timestamp
		}
		if kind == record.Date || allText && (kind == record.Bool || kind == record.Decimal && !code.MatchString(column.Name)) {
			guesses = append(guesses, g)
		}
	}
	return guesses, err
}

// prove converts the source's first records, and casts doubt on each guess that one of them does not fit.
func (s *surveyor) prove(ctx context.Context, guesses []*guess, limit int64) (*run.Plan, error) {
	s.job.Source.Types = nil
	for i, g := range guesses {
		s.job.Source.Types = append(s.job.Source.Types, job.Entry[job.Type]{Name: g.column, Value: g.Type, Line: -1 - i})
	}
	plan, err := s.app.Inspect(ctx, s.run)
	if mistake, ok := errors.AsType[*job.Error](err); ok && mistake.Line < 0 { // A column's spelling is ambiguous.
		g := guesses[-1-mistake.Line]
		g.doubt = strings.TrimPrefix(mistake.Message, "column "+g.column+": ")
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	trials := make([]*trial, len(guesses))
	for i, g := range guesses {
		if trials[i], err = newTrial(s.job, plan.Pin.Schema, g); err != nil {
			return nil, err
		}
	}
	s.faults = 0
	read, err := app.Scan(ctx, s.run, plan, limit+1, func(_ run.Chunk, batch *record.Batch) error {
		if s.faults == 0 && len(batch.Faults) > 0 {
			s.firstFault = placeOf(batch, batch.Faults[0].Row) + ": " + batch.Faults[0].Reason
		}
		s.faults += int64(len(batch.Faults))
		for _, t := range trials {
			t.try(batch)
		}
		return nil
	})
	for _, g := range undoubted(guesses) {
		if read > s.limit {
			g.doubt = fmt.Sprintf("only the first %d records were read", s.limit)
		}
	}
	return plan, err
}

// trial converts one column on its own, so that a misfit says which column it is in.
type trial struct {
	*guess
	at     int
	mapper *mapping.Mapper
	values record.Batch
}

func newTrial(j *job.Job, schema record.Schema, g *guess) (*trial, error) {
	alone := *j
	alone.Source.Types = job.Named[job.Type]{{Name: g.column, Value: g.Type}}
	at := schema.Find(g.column)
	program, err := mapping.Compile(&alone, record.Schema{Columns: schema.Columns[at : at+1]}, mapping.Run{})
	if err != nil {
		return nil, err
	}
	return &trial{guess: g, at: at, mapper: program.NewMapper(), values: record.Batch{Width: 1}}, nil
}

func (t *trial) try(source *record.Batch) {
	t.values.Reset()
	t.values.Origin, t.values.Records = source.Origin, append(t.values.Records, source.Records...)
	for row := range source.Len() {
		t.values.AddRow()[0] = source.Row(row)[t.at]
	}
	rejects := t.mapper.Map(&t.values).Rejects
	for row, v := range t.values.Values {
		rejected := len(rejects) > 0 && rejects[0].Row == row
		if rejected {
			rejects = rejects[1:]
		}
		switch kind := looksLike(v); {
		case kind == record.Null:
		case kind == t.look && !rejected:
			t.fits, t.fraction = t.fits+1, t.fraction || strings.ContainsAny(v.Text(), ".,")
		case t.Kind == record.Decimal && !rejected && !t.code && hasLeadingZero(v.String()):
			t.code, t.doubt = true, fmt.Sprintf("as it is by default: %s has %.40q", placeOf(source, row), v.String())
		default:
			if t.misfits++; t.doubt == "" {
				t.doubt = fmt.Sprintf("but %s has %.40q", placeOf(source, row), v.String())
			}
		}
	}
}

func placeOf(batch *record.Batch, row int) string {
	if len(batch.Lines) == 0 {
		return fmt.Sprintf("record %d", batch.Records[row])
	}
	return fmt.Sprintf("line %d of %s", batch.Lines[row], filepath.Base(batch.Origin.Name))
}
