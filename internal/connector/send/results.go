package send

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"tranche/internal/connector"
	"tranche/internal/connector/file"
	"tranche/internal/format/json"
	"tranche/internal/job"
	"tranche/internal/record"
	"tranche/internal/run"
)

// Results are kept as lines of JSON: [version, record number, id, key values...].
const (
	resultsVersion = 1
	resultsKeyAt   = 3
)

// appendKey appends the values of a row's key, each after a comma.
func (t *Target) appendKey(dst []byte, row []record.Value) ([]byte, error) {
	for _, column := range t.spec.Key {
		dst = row[column].Scalar().AppendJSON(append(dst, ','))
	}
	return dst, nil
}

func appendResults(dst []byte, rows []*Row) []byte {
	for _, row := range rows {
		dst = strconv.AppendInt(append(dst, '[', '0'+resultsVersion, ','), row.record, 10)
		dst = append(append(record.AppendJSONString(append(dst, ','), row.note), row.key...), "]\n"...)
	}
	return dst
}

// resultsFile returns the file target of the results: the key, or else the record's number, and the id.
func (t *Target) resultsFile() (run.Stage, error) {
	var columns []record.Column
	for _, column := range t.spec.Key {
		if column >= 0 {
			columns = append(columns, record.Column{Name: t.feed.Schema.Columns[column].Name, Kind: record.Any})
		}
	}
	if columns == nil {
		columns = []record.Column{{Name: "record", Kind: record.Int}}
	}
	columns = append(columns, record.Column{Name: "service_id", Kind: record.Text})
	settings := job.FileTarget{Path: t.settings.Results}
	if len(settings.NameVariables()) > 0 {
		return nil, job.Errorf(0, "results is one file, so its name cannot hold a variable")
	}
	feed := connector.Feed{Name: t.feed.Name + " (results)", Line: t.feed.Line, Schema: record.Schema{Columns: columns}, Inputs: t.feed.Inputs}
	target, err := file.NewTarget(t.env, feed, settings)
	if err != nil {
		return nil, err
	}
	return target.(run.Stage), nil
}

// Prepare writes the results, if the job asks for them. The rows themselves are long delivered.
func (t *Target) Prepare(ctx context.Context, load run.Load) (run.Prepared, error) {
	if t.results == nil {
		return delivered{}, nil
	}
	writer := t.results.Writer(ctx, run.ID(t.env.Run).Scratch(load.State))
	defer writer.Discard()
	err := t.copyResults(writer, bufio.NewReader(load.Results))
	if err == nil {
		load.Parts, err = writer.Cut(run.Span{})
	}
	if err != nil {
		return nil, fmt.Errorf("results: %w", err)
	}
	prepared, err := t.results.Prepare(ctx, load)
	return delivered{prepared}, err
}

func (t *Target) copyResults(to run.StageWriter, from *bufio.Reader) error {
	var arena record.Arena
	batch := record.Batch{Width: max(len(t.spec.Key), 1) + 1}
	for number := int64(1); ; number++ {
		line, err := from.ReadBytes('\n')
		ended := errors.Is(err, io.EOF)
		if err != nil && !ended {
			return err
		}
		if batch.Len() == 256 || ended && batch.Len() > 0 {
			receipt, err := to.Write(run.Chunk{Number: 1}, &batch, nil)
			if err != nil {
				return err
			} else if len(receipt.Refused) > 0 {
				return errors.New(receipt.Refused[0].Reason)
			}
			batch.Reset()
			arena.Reset()
		}
		if ended {
			return nil
		}
		stored, err := json.Parse(line, &arena, t.env.Limits)
		if err != nil || len(stored.Items()) != resultsKeyAt+len(t.spec.Key) || stored.Items()[0].Int() != resultsVersion {
			return errors.New("they were stored with another key, or by another Tranche: set key back, or remove results")
		}
		row, values := batch.AddRow(), stored.Items()
		row[0], row[len(row)-1] = values[1], values[2]
		copy(row, values[resultsKeyAt:])
		batch.Records = append(batch.Records, number)
	}
}

// delivered is a sink's load. It has only its results file, if any, left to publish.
type delivered struct{ results run.Prepared }

func (delivered) Receipt() run.Receipt { return run.Receipt{} }

func (d delivered) Commit(ctx context.Context) (run.Published, error) {
	if d.results == nil {
		return run.Published{}, nil
	}
	return d.results.Commit(ctx)
}

func (d delivered) Discard() {
	if d.results != nil {
		d.results.Discard()
	}
}
