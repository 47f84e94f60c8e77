package salesforce

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"tranche/internal/connector/send"
	"tranche/internal/connector/web"
	"tranche/internal/record"
)

// collections writes up to 200 records a call.
type collections struct{ *table }

func (c collections) Encoder() send.Encode {
	start := `{"attributes":` + string(object("type", c.object))
	var fields []record.Field
	return func(dst []byte, row []record.Value) ([]byte, error) {
		if c.mode == "delete" {
			return dst, nil
		}
		dst, fields = append(dst, start...), c.schema.AppendFields(fields[:0], row)
		for _, f := range fields {
			name, parentKey, isParent := strings.Cut(f.Name, ".")
			value := scalar(f.Value)
			if value.IsAbsent() || isParent && value.IsNull() {
				continue
			}
			if isParent {
				value = record.ObjectValue([]record.Field{{Name: parentKey, Value: value}})
			}
			dst = value.AppendJSON(append(record.AppendJSONString(append(dst, ','), name), ':'))
		}
		return append(dst, '}'), nil
	}
}

func (c collections) request(rows []*send.Row) web.Request {
	request := web.Request{Method: http.MethodPatch, Ref: c.api + "/composite/sobjects", Header: jsonHeader}
	switch c.mode {
	case "insert":
		request.Method = http.MethodPost
	case "upsert":
		request.Ref += "/" + c.object + "/" + web.Escape(c.keyName())
	case "delete":
		ids := make([]string, len(rows))
		for i, row := range rows {
			ids[i] = string(row.Label)
		}
		return web.Request{Method: http.MethodDelete, Ref: request.Ref + "?allOrNone=false&ids=" + strings.Join(ids, ",")}
	}
	body := []byte(`{"allOrNone":false,"records":[`)
	for _, row := range rows {
		body = append(append(body, row.Body...), ',')
	}
	request.Body = append(body[:len(body)-1], "]}"...)
	return request
}

func (c collections) Show(r *send.Request) string { return c.Client.Show(c.request(r.Rows)) }

func (c collections) Send(ctx context.Context, r *send.Request) (again error) {
	request := c.request(r.Rows)
	answer, err := c.call(ctx, request.Method, request.Ref, request.Body)
	if err != nil {
		return err
	}
	results := web.Items(answer)
	if len(results) != len(r.Rows) || results[0].Field("success").Kind() != record.Bool {
		return send.Doubtful(fmt.Errorf("Salesforce sent %d results for %d records", len(results), len(r.Rows)))
	}
	for i, result := range results {
		if result.Field("success").Bool() {
			r.Rows[i].Take(result.Field("id").String())
		} else {
			again = cmp.Or(again, c.settle(r.Rows[i], reasonOf(result)))
		}
	}
	return again
}

func reasonOf(result record.Value) string {
	var reasons []string
	for _, failure := range web.Items(result.Field("errors")) {
		reason := web.Text(failure, "statusCode") + ": " + web.Text(failure, "message")
		if fields := failure.Field("fields"); len(web.Items(fields)) > 0 {
			reason += " " + fields.String()
		}
		reasons = append(reasons, reason)
	}
	return cmp.Or(strings.Join(reasons, "; "), "Salesforce gave no reason")
}
