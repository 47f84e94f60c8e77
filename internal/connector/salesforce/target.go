package salesforce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"tranche/internal/connector"
	"tranche/internal/connector/retry"
	"tranche/internal/connector/send"
	"tranche/internal/connector/web"
	"tranche/internal/job"
	"tranche/internal/record"
	"tranche/internal/run"
)

// The chunk sizes that suit each API.
const (
	CollectionSize = 200
	BulkSize       = 10_000
)

// table is what both APIs know of the object that they write to.
type table struct {
	*org
	object, mode string
	schema       record.Schema
	key          int // the column that finds the record to change; -1 for an insert
}

var apiName = regexp.MustCompile(`^\w+$`)

// NewTarget returns a target that writes to one object.
func NewTarget(env connector.Env, feed connector.Feed, settings job.SalesforceTarget) (run.Target, error) {
	setup, err := send.NewSetup(env, feed, settings.Sending)
	if err != nil {
		return nil, err
	}
	t := &table{object: settings.Object, mode: cmp.Or(settings.Mode, "insert"), schema: feed.Schema, key: -1}
	if settings.Mode == "" && len(setup.Key) > 0 {
		t.mode = "upsert"
	}
	spec := send.Spec{Key: setup.Key, Label: t.label, Upsert: t.mode != "insert", Distinct: t.mode != "insert"}
	switch {
	case !apiName.MatchString(t.object):
		return nil, job.Errorf(0, "object must be an API name, such as Account or Invoice__c")
	case t.mode == "upsert" && len(setup.Key) != 1:
		return nil, job.Errorf(0, "an upsert needs one key: the external id field")
	case t.mode == "upsert":
		t.key = setup.Key[0]
	case t.mode != "insert":
		if t.key, err = send.Column(feed.Schema, "mode "+t.mode, "Id"); err != nil {
			return nil, err
		}
		if len(setup.Key) > 0 && !slices.Equal(setup.Key, []int{t.key}) {
			return nil, job.Errorf(0, "mode %s finds records by Id: remove key, or use mode upsert", t.mode)
		}
		spec.Key = []int{t.key}
	}
	if t.org, err = newOrg(env, settings.URL, settings.Salesforce, setup.Pace); err != nil {
		return nil, err
	}
	if settings.Bulk {
		spec.Batch, spec.Bytes, spec.Marks = cmp.Or(settings.Batch, BulkSize), maxUpload, true
		return setup.Target(spec, newBulk(t, spec.Key))
	}
	if spec.Batch, err = setup.Batch(CollectionSize); err != nil {
		return nil, err
	}
	return setup.Target(spec, collections{t})
}

// label is the value that finds a row's record.
func (t *table) label(dst []byte, row []record.Value) ([]byte, error) {
	if t.key < 0 {
		return dst, nil
	}
	start := len(dst)
	if dst = row[t.key].Scalar().AppendText(dst); len(dst) == start {
		return nil, fmt.Errorf("%s is empty, and mode %s needs it", t.keyName(), t.mode)
	}
	if t.mode != "upsert" && !apiName.Match(dst[start:]) {
		return nil, fmt.Errorf("%q is not a Salesforce id", dst[start:])
	}
	return dst, nil
}

func (t *table) keyName() string { return t.schema.Columns[t.key].Name }

// Check looks for each column among the object's fields and parents.
func (t *table) Check(ctx context.Context) error {
	description, err := t.call(ctx, http.MethodGet, t.api+"/sobjects/"+t.object+"/describe", nil)
	if err != nil || t.mode == "delete" {
		return err
	}
	var names []string
	for _, field := range web.Items(description.Field("fields")) {
		names = append(names, web.Text(field, "name"))
		if parent := web.Text(field, "relationshipName"); parent != "" {
			names = append(names, parent)
		}
	}
	for _, column := range t.schema.Names() {
		column, _, _ = strings.Cut(column, ".")
		if !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, column) }) {
			return job.Errorf(0, "%s has no field %s that this user can see: %s", t.object, column, job.Suggest(column, names))
		}
	}
	return nil
}

// scalar returns a value as Salesforce takes it: timestamps in UTC, to the millisecond.
func scalar(value record.Value) record.Value {
	if value = value.Scalar(); value.Kind() == record.Timestamp {
		return record.TextValue(value.Time().UTC().Format("2006-01-02T15:04:05.000Z"))
	}
	return value
}

// settle settles a row that has failed, or returns the error that asks for another try.
func (t *table) settle(row *send.Row, reason string) error {
	code, _, _ := strings.Cut(reason, ":")
	switch {
	case code == "UNABLE_TO_LOCK_ROW" || code == "ALL_OR_NONE_OPERATION_ROLLED_BACK":
		return retry.Again(errors.New(reason))
	case code == "ENTITY_IS_DELETED" && t.mode == "delete": // as after an earlier try
		row.Take(string(row.Label))
	default:
		row.Refuse(reason)
	}
	return nil
}
