package rejects

import (
	"errors"
	"fmt"
	"slices"

	"tranche/internal/connector"
	"tranche/internal/format/json"
	"tranche/internal/job"
	"tranche/internal/record"
	"tranche/internal/run"
)

var errUncorrected = errors.New(`the record could not be read: fill in the fields of "record" from "raw"`)

// rowBuilder turns a reject's record back into a source row.
type rowBuilder struct {
	env    connector.Env
	schema record.Schema
	arena  record.Arena
}

func (b *rowBuilder) fill(row []record.Value, reject run.Reject) error {
	object, err := json.Parse(reject.Record, &b.arena, b.env.Limits)
	if err != nil {
		return err
	}
	if reject.Raw != "" && !slices.ContainsFunc(object.Fields(), func(f record.Field) bool { return !f.Value.IsNull() }) {
		return errUncorrected
	}
	for i := range row {
		row[i] = record.Absent()
	}
	var others []record.Field
	for _, field := range object.Fields() {
		i := slices.IndexFunc(b.schema.Columns, func(c record.Column) bool { return c.Name == field.Name })
		if i < 0 && !b.schema.Open {
			return fmt.Errorf("the source has no column %q: %s", field.Name, job.Suggest(field.Name, b.schema.Names()))
		}
		if i < 0 {
			others = append(others, field)
			continue
		}
		var ok bool
		if row[i], ok = b.restore(field.Value, b.schema.Columns[i].Kind); !ok {
			return fmt.Errorf("%s: %q is no %s", field.Name, field.Value, b.schema.Columns[i].Kind)
		}
	}
	if others != nil {
		row[len(row)-1] = record.ObjectValue(others)
	}
	return nil
}

// restore undoes what JSON does to a value of a kind that it lacks.
func (b *rowBuilder) restore(v record.Value, kind record.Kind) (_ record.Value, ok bool) {
	if v.IsNull() || kind == v.Kind() || kind == record.Any {
		return v, true
	}
	if v, ok = record.Parse(kind, v.String()); v.Kind() == record.Timestamp {
		v = record.TimeValue(v.Time().In(b.env.Zone))
	}
	return v, ok
}
