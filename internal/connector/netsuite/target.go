package netsuite

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"slices"

	"tranche/internal/connector"
	"tranche/internal/connector/send"
	"tranche/internal/connector/web"
	"tranche/internal/job"
	"tranche/internal/record"
	"tranche/internal/run"
)

type service struct {
	*account
	recordType string
	schema     record.Schema
	key        int
}

var externalID = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// NewTarget returns a target that upserts one record a call.
func NewTarget(env connector.Env, feed connector.Feed, settings job.NetSuiteTarget) (run.Target, error) {
	if len(settings.Key) == 0 {
		settings.Key = []string{"externalId"}
	}
	setup, err := send.NewSetup(env, feed, settings.Sending)
	if err != nil {
		return nil, err
	}
	if len(setup.Key) > 1 || !externalID.MatchString(settings.Record) {
		return nil, job.Errorf(0, "NetSuite needs a record type, such as salesOrder, and one key: the external id")
	}
	s := &service{recordType: settings.Record, schema: feed.Schema, key: setup.Key[0]}
	spec := send.Spec{Key: setup.Key, Upsert: true, Label: s.label}
	if spec.Batch, err = setup.Batch(1); err != nil {
		return nil, err
	}
	if s.account, err = newAccount(env, settings.URL, settings.NetSuite, setup.Pace); err != nil {
		return nil, err
	}
	return setup.Target(spec, s)
}

// label is the end of a row's address. It names each sublist, or a second upsert would add its lines again.
func (s *service) label(dst []byte, row []record.Value) ([]byte, error) {
	id := row[s.key].Scalar().String()
	if !externalID.MatchString(id) {
		return nil, fmt.Errorf("the external id %q must be letters, digits, _ and -", id)
	}
	dst, separator := append(dst, id...), "?replace="
	for _, f := range s.schema.AppendFields(nil, row) {
		if f.Value.Kind() == record.List || f.Value.Field("items").Kind() == record.List {
			dst, separator = append(dst, separator+web.Escape(f.Name)...), ","
		}
	}
	return dst, nil
}

// Encoder leaves out the key, which is in the address, and makes a list a sublist.
func (s *service) Encoder() send.Encode {
	var fields []record.Field
	return func(dst []byte, row []record.Value) ([]byte, error) {
		fields = slices.Delete(s.schema.AppendFields(fields[:0], row), s.key, s.key+1)
		for i, f := range fields {
			if f.Value.Kind() == record.List {
				fields[i].Value = record.ObjectValue([]record.Field{{Name: "items", Value: f.Value}})
			}
		}
		return record.ObjectValue(fields).AppendJSON(dst), nil
	}
}

// Without the second header, NetSuite drops a misspelt field and reports success.
var upsertHeader = http.Header{"Content-Type": {"application/json"}, "X-NetSuite-PropertyNameValidation": {"error"}}

func (s *service) request(row *send.Row) web.Request {
	ref := services + "/record/v1/" + s.recordType + "/eid:" + string(row.Label)
	return web.Request{Method: http.MethodPut, Ref: ref, Header: upsertHeader, Body: slices.Clone(row.Body)}
}

func (s *service) Show(r *send.Request) string { return s.Client.Show(s.request(r.Rows[0])) }

func (s *service) Send(ctx context.Context, r *send.Request) error {
	reply, err := s.do(ctx, s.request(r.Rows[0]))
	if err == nil {
		_, id := path.Split(reply.Header.Get("Location"))
		r.Rows[0].Take(id)
	}
	return err
}
