// Package starter writes a first job for a source, which runs as it is.
package starter

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tranche/internal/app"
	"tranche/internal/connector/file"
	"tranche/internal/job"
	"tranche/internal/record"
	"tranche/internal/run"
	"tranche/internal/secret"
)

// Request is what the user knows of a job. Relative paths start at the working directory.
type Request struct {
	Source string
	Target string // "" for a JSON Lines file beside the job
	// Table is the source's table or, if the source is a file, the target's.
	Table string
	// With holds settings of the source, such as its encoding.
	With map[string]string
	// Scan is the most records that are read to prove types.
	Scan int64
}

// Job is a job file's text, and what its user must know before running it.
type Job struct {
	Text     string
	Warnings []string
}

// draft is a job as far as it is known.
type draft struct {
	name           string
	source, target endpoint
	schema         record.Schema
	guesses        []*guess
	warnings       []string
}

// Write looks at a source and returns a job for it. It changes nothing, and its errors hold no secret.
func Write(ctx context.Context, request Request) (_ Job, err error) {
	d := &draft{}
	if d.source, d.name, err = sourceAt(ctx, request); err != nil {
		return Job{}, err
	}
	if d.target, err = targetAt(ctx, request, d.name, d.source); err != nil {
		return Job{}, err
	}
	// The source is read with its password, which the text will leave out.
	reading := draft{name: d.name, source: d.source.revealed(), target: defaultTarget(d.name, "")}
	j, err := job.Parse([]byte(reading.text()), "job.yaml")
	if err != nil {
		return Job{}, withoutLine(err, nil)
	}
	for _, setting := range j.Connections() {
		if (setting.Secret || setting.Keys[1] == "headers") && !secret.Reference.MatchString(fmt.Sprint(setting.Value)) {
			return Job{}, job.Errorf(0, "init would print %s, which may be a secret: export it, and write '${NAME}' in its place", strings.Join(setting.Keys[1:], "."))
		}
	}
	s := &surveyor{app: app.NewLocal(j).App, job: j, limit: request.Scan}
	defer s.app.Close()
	if err := d.survey(ctx, s); err != nil {
		return Job{}, withoutLine(err, s.app.Redact)
	}
	text := d.text()
	if _, err := job.Parse([]byte(text), "job.yaml"); err != nil {
		return Job{}, withoutLine(err, nil)
	}
	return Job{text, slices.Concat(d.source.warnings, d.target.warnings, d.warnings)}, nil
}

// survey finds how the source is read, and the types of its columns.
func (d *draft) survey(ctx context.Context, s *surveyor) (err error) {
	if s.run, err = s.app.NewRun(s.job, app.Request{ChunkSize: run.WholeSource}); err != nil {
		return err
	}
	plan, err := s.app.Inspect(ctx, s.run)
	if err != nil {
		return err
	}
	d.schema = plan.Pin.Schema
	if len(d.schema.Columns) == 0 {
		d.warnings = append(d.warnings, "The source is empty, so its columns are not known.")
		return nil
	}
	if source := s.job.Source.File; source != nil {
		format, _ := file.FormatOf(plan.Pin.Inputs[0].Name, source.Format)
		// Other formats have numbers of their own, so digits that they hold as text are meant as text.
		if plan, d.guesses, err = s.findTypes(ctx, plan, format == "csv" || format == "tsv" || format == "xml"); err != nil {
			return err
		}
	}
	if s.faults > 0 {
		d.warnings = append(d.warnings, fmt.Sprintf("Not all records can be read (%d cannot), such as %s. The run fails unless errors.max_rejects allows that many.", s.faults, s.firstFault))
	}
	d.settle(plan.Pin)
	return nil
}

// settle writes down what was found for all of the source's files alike, so that tomorrow's are read the same way.
func (d *draft) settle(pin *run.Pin) {
	found := maps.Clone(pin.Inputs[0].Settled)
	for _, input := range pin.Inputs[1:] {
		maps.DeleteFunc(found, func(name, value string) bool { return input.Settled[name] != value })
	}
	for _, name := range []string{"sheet", "node", "delimiter", "header_line", "decimal", "thousands"} {
		if value, ok := found[name]; ok && d.source.settings.Index(name) < 0 {
			d.source.set(name, scalar(value))
		}
	}
	for _, g := range d.guesses {
		g.Layout = found["types."+g.column]
	}
}

// withoutLine makes an error fit to show, without its line in a job file that the user has not seen.
func withoutLine(err error, redact func(string) string) error {
	if redact == nil {
		redact = func(text string) string { return text }
	}
	if mistake, ok := errors.AsType[*job.Error](err); ok {
		return job.Errorf(0, "%s", redact(mistake.Message))
	}
	return errors.New(redact(err.Error()))
}
