package salesforce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"tranche/internal/connector/send"
	"tranche/internal/connector/web"
	"tranche/internal/format"
	"tranche/internal/format/csv"
	"tranche/internal/job"
	"tranche/internal/record"
)

const (
	maxUpload     = 100_000_000 // bytes of CSV in a job
	maxCharacters = 400_000     // in a record
	clears        = "#N/A"      // An empty cell leaves a field as it is.
)

// bulk writes a batch as one ingest job.
type bulk struct {
	*table
	uploaded record.Schema
	columns  []int    // where each uploaded column is in a row
	matchBy  []string // the columns that tell which row a result is about
}

func newBulk(t *table, key []int) *bulk {
	b := &bulk{table: t}
	for i, column := range t.schema.Columns {
		if t.mode != "delete" || i == t.key {
			b.uploaded.Columns, b.columns = append(b.uploaded.Columns, column), append(b.columns, i)
		}
		if len(key) == 0 || slices.Contains(key, i) {
			b.matchBy = append(b.matchBy, column.Name)
		}
	}
	return b
}

func (b *bulk) csv() format.Encoder {
	encoder, _ := csv.NewEncoder(job.FileFormat{}, b.uploaded, ',') // Only settings can be wrong.
	return encoder
}

func (b *bulk) Encoder() send.Encode {
	encoder, cells := b.csv(), make([]record.Value, len(b.columns))
	return func(dst []byte, row []record.Value) (_ []byte, err error) {
		if b.schema.Open && b.mode != "delete" {
			if err := format.Unlisted(b.schema, row); err != nil {
				return nil, err
			}
		}
		for i, column := range b.columns {
			if cells[i], err = cell(b.schema.Columns[column].Name, scalar(row[column])); err != nil {
				return nil, err
			}
		}
		if !slices.ContainsFunc(cells, func(v record.Value) bool { return !v.IsNull() }) {
			return nil, errors.New("it has no field")
		}
		start := len(dst)
		if dst, err = encoder.Append(dst, cells); len(dst)-start > maxCharacters && utf8.RuneCount(dst[start:]) > maxCharacters {
			return nil, fmt.Errorf("it has more than the %d characters that a bulk job takes", maxCharacters)
		}
		return dst, err
	}
}

func cell(name string, value record.Value) (record.Value, error) {
	empty := value.IsNull() || value.Kind() == record.Text && value.Text() == ""
	switch {
	case value.IsAbsent() || empty && strings.Contains(name, "."):
		return record.Value{}, nil
	case empty:
		return record.TextValue(clears), nil
	case value.Kind() == record.Text && value.Text() == clears:
		return value, fmt.Errorf("%s is the text %s, which a bulk job would take for null", name, clears)
	case value.Kind() >= record.Object:
		return value, fmt.Errorf("%s is nested: for a parent, name the column %[1]s.ExternalId__c", name)
	}
	return value, nil
}

func (b *bulk) jobs() string { return b.api + "/jobs/ingest" }

func (b *bulk) upload(id string, rows []*send.Row) web.Request {
	body := (&send.Body{Head: b.csv().Head()}).Join(rows)
	return web.Request{Method: http.MethodPut, Ref: b.jobs() + "/" + id + "/batches", Header: http.Header{"Content-Type": {"text/csv"}}, Body: body}
}

func (b *bulk) Show(r *send.Request) string { return b.Client.Show(b.upload("{job}", r.Rows)) }

func (b *bulk) Send(ctx context.Context, r *send.Request) error {
	id := r.Token
	if id == "" {
		var err error
		if id, err = b.create(ctx, r.Rows); err != nil {
			return web.Unapplied(err)
		}
		if err := r.Mark(id); err != nil { // Nothing runs before the job is closed.
			return err
		}
	}
	path := b.jobs() + "/" + id
	for closed := false; ; closed = true {
		info, err := b.await(ctx, path, r.Wait)
		if err != nil {
			return web.Unapplied(err)
		}
		if web.Text(info, "state") != "Open" {
			return b.collect(ctx, r, path, info)
		}
		if closed {
			return fmt.Errorf("the bulk job %s stays open", id)
		}
		// The mark follows the upload, so a job that an earlier attempt left open is whole too.
		if _, err := b.call(ctx, http.MethodPatch, path, object("state", "UploadComplete")); err != nil {
			return web.Unapplied(err)
		}
	}
}

// create makes a job and uploads its rows.
func (b *bulk) create(ctx context.Context, rows []*send.Row) (id string, err error) {
	externalID := ""
	if b.mode == "upsert" {
		externalID = b.keyName()
	}
	info, err := b.call(ctx, http.MethodPost, b.jobs(), object("object", b.object, "operation", b.mode,
		"externalIdFieldName", externalID, "contentType", "CSV", "lineEnding", "LF", "columnDelimiter", "COMMA"))
	if err != nil {
		return "", err
	}
	if id = web.Text(info, "id"); !apiName.MatchString(id) {
		return "", errors.New("Salesforce gave the bulk job no id")
	}
	if _, err = b.do(ctx, b.upload(id, rows)); err != nil {
		_, _ = b.call(ctx, http.MethodPatch, b.jobs()+"/"+id, object("state", "Aborted")) // An open job also expires by itself.
	}
	return id, err
}

// collect settles the rows of a job that has ended. Even one that failed may have written some.
func (b *bulk) collect(ctx context.Context, r *send.Request, path string, info record.Value) (again error) {
	var results []record.Value
	for _, list := range []string{"/successfulResults", "/failedResults", "/unprocessedrecords"} {
		reply, err := b.do(ctx, web.Request{Method: http.MethodGet, Ref: path + list, Header: http.Header{"Accept": {"text/csv"}}})
		if err != nil {
			return web.Unapplied(err)
		}
		listed, err := parseCSV(reply.Body, b.env.Limits, new(record.Arena))
		if err != nil {
			return err
		}
		results = append(results, listed...)
	}
	sent, err := parseCSV(b.upload("", r.Rows).Body, b.env.Limits, new(record.Arena))
	if err != nil {
		return err
	}
	r.Unmark()
	ended := fmt.Errorf("the bulk job %s ended as %s: %s", web.Text(info, "id"), web.Text(info, "state"), web.Text(info, "errorMessage"))
	if len(results) == 0 && web.Text(info, "numberRecordsProcessed") == "0" {
		return ended
	}
	matched, allTaken := b.match(sent, results)
	var unprocessed, unknown error
	for i, result := range matched {
		switch row := r.Rows[i]; {
		case result.IsNull() && allTaken:
			row.Take("")
		case result.IsNull():
			unknown = send.Doubtful(fmt.Errorf("the results of the bulk job %s do not account for every record", web.Text(info, "id")))
		case !result.Field("sf__Error").IsAbsent():
			again = cmp.Or(again, b.settle(row, strings.TrimSuffix(web.Text(result, "sf__Error"), " --")))
		case isSuccess(result):
			row.Take(web.Text(result, "sf__Id"))
		default:
			unprocessed = ended
		}
	}
	return cmp.Or(unknown, unprocessed, again)
}

func isSuccess(result record.Value) bool { return !result.Field("sf__Created").IsAbsent() }

// match finds the result of each row, which come in no order. Salesforce may respell values,
// so a row may find none; allTaken says that the results left over show all such rows as written.
func (b *bulk) match(sent, results []record.Value) (matched []record.Value, allTaken bool) {
	matched, complete := make([]record.Value, len(sent)), len(sent) == len(results)
	for _, spell := range []func(string) string{strings.Clone, loosely} {
		waiting := map[string][]int{}
		for i, row := range sent {
			if matched[i].IsNull() {
				key := b.identify(row, spell)
				waiting[key] = append(waiting[key], i)
			}
		}
		results = slices.DeleteFunc(results, func(result record.Value) bool {
			key := b.identify(result, spell)
			rows := waiting[key]
			if len(rows) > 0 {
				matched[rows[0]], waiting[key] = result, rows[1:]
			}
			return len(rows) > 0
		})
	}
	return matched, complete && !slices.ContainsFunc(results, func(result record.Value) bool { return !isSuccess(result) })
}

func (b *bulk) identify(row record.Value, spell func(string) string) string {
	var key strings.Builder
	for _, name := range b.matchBy {
		if i := slices.IndexFunc(row.Fields(), func(f record.Field) bool { return strings.EqualFold(f.Name, name) }); i >= 0 {
			key.WriteString(spell(row.Fields()[i].Value.Text()))
		}
		key.WriteByte(0)
	}
	return key.String()
}

// loosely drops what may differ between a cell and its echo.
func loosely(cell string) string {
	if _, isNumber := record.ParseDecimal(cell); isNumber && strings.Contains(cell, ".") {
		return strings.TrimSuffix(strings.TrimRight(cell, "0"), ".")
	}
	return strings.ToLower(strings.TrimSpace(strings.ReplaceAll(strings.TrimPrefix(cell, clears), "\r", "")))
}
