package app

import (
	"cmp"
	"context"
	"slices"

	"tranche/internal/job"
	"tranche/internal/mapping"
	"tranche/internal/record"
	"tranche/internal/run"
)

// Preview is a source's first records, and what each target would get of them.
type Preview struct {
	Sources []run.SourceReport `json:"sources"`
	Table
	Targets []TargetPreview `json:"targets"`
}

// Table is some rows with their columns.
type Table struct {
	Columns []record.Column `json:"columns"`
	Rows    []Row           `json:"rows"`
}

// Row is a source record, or one of the rows that it became.
type Row struct {
	Record int64  `json:"record"`
	Fields Fields `json:"fields"`
}

// Fields are a row's values by name.
type Fields []record.Field

// MarshalJSON keeps the fields' order, and the digits of their numbers.
func (f Fields) MarshalJSON() ([]byte, error) { return record.ObjectValue(f).AppendJSON(nil), nil }

// TargetPreview accounts for each record at one target.
type TargetPreview struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
	Table
	Filtered []int64       `json:"filtered"`
	Rejected []run.Refusal `json:"rejected"`
	// Sent is the text, request or statement that the rows would become.
	Sent  string `json:"sent"`
	Error string `json:"error,omitempty"`

	rows record.Batch // those behind Sent
}

// Preview maps a new run's first records, and writes nothing. If only targets fail, it returns both
// the preview and the first of their errors.
func (a *App) Preview(ctx context.Context, j *job.Job, r run.Record, records int64) (*Preview, error) {
	plan, err := a.Inspect(ctx, r)
	if err != nil {
		return nil, err
	}
	p := &Preview{Sources: sourcesOf(plan.Pin), Table: newTable(declaredColumns(j, plan.Pin.Schema))}
	for i, t := range j.Targets {
		schema := plan.Program.Schema(i)
		p.Targets = append(p.Targets, TargetPreview{Name: t.Name, Kind: t.Value.Kind(), Table: newTable(schema.Columns),
			Filtered: []int64{}, Rejected: []run.Refusal{}, rows: record.Batch{Width: schema.Width()}})
	}
	var kept record.Arena
	mapper := plan.Program.NewMapper()
	_, err = Scan(ctx, r, plan, records, func(chunk run.Chunk, source *record.Batch) error {
		if source.Records[0] == chunk.Span.First {
			mapper.StartChunk(chunk.Number, 1)
		}
		p.add(plan.Pin.Schema, keep(&kept, source))
		mapped := mapper.Map(source)
		for i := range p.Targets {
			t, rows := &p.Targets[i], keep(&kept, mapped.Targets[i].Rows)
			t.add(plan.Program.Schema(i), rows)
			t.account(i, source, rows, mapped.Rejects)
			// No call spans two chunks, so those of the first chunk with rows stand for all.
			if _, live := plan.Targets[i].(run.Sink); !live || t.rows.Len() == 0 || t.rows.Records[0] >= chunk.Span.First {
				for row := range rows.Len() {
					copy(t.rows.AddRow(), rows.Row(row))
				}
				t.rows.Records, t.rows.Origin = append(t.rows.Records, rows.Records...), source.Origin
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	var failures []error
	for i := range p.Targets {
		t := &p.Targets[i]
		if t.Sent, err = plan.Targets[i].Preview(ctx, &t.rows); err != nil {
			t.Error, failures = a.Redact(err.Error()), append(failures, run.InTarget(t.Name, err))
		}
	}
	return p, cmp.Or(failures...)
}

func newTable(columns []record.Column) Table {
	return Table{Columns: append([]record.Column{}, columns...), Rows: []Row{}}
}

func (t *Table) add(schema record.Schema, rows *record.Batch) {
	for i := range rows.Len() {
		t.Rows = append(t.Rows, Row{rows.Records[i], schema.AppendFields(nil, rows.Row(i))})
	}
}

// account notes the records that gave a target no row.
func (t *TargetPreview) account(target int, source, rows *record.Batch, rejects []mapping.Reject) {
	for row, number := range source.Records {
		at := slices.IndexFunc(rejects, func(r mapping.Reject) bool {
			return r.Row == row && (r.Target == target || r.Target == mapping.EveryTarget)
		})
		if at >= 0 {
			t.Rejected = append(t.Rejected, run.Refusal{Record: number, Reason: rejects[at].Reason})
		} else if !slices.Contains(rows.Records, number) {
			t.Filtered = append(t.Filtered, number)
		}
	}
}

// keep copies a batch's rows out of the memory that its next rows will take.
func keep(arena *record.Arena, rows *record.Batch) *record.Batch {
	kept := new(record.Batch)
	kept.Select(rows, func(int) bool { return true })
	for i, v := range kept.Values {
		kept.Values[i] = arena.Clone(v)
	}
	return kept
}
