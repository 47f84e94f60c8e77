package main

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tranche/infra"
	"tranche/localstack/standin"
)

// need is what IAM must allow for a request.
type need struct{ action, resource string }

func (s *site) checkRole(function string, r *http.Request) {
	stack := s.account.Stack("orders")
	if stack == nil {
		return
	}
	for _, n := range needs(stack.Stack, r) {
		if s.actions.Store(function+" "+n.action, true); !allows(stack.Resolved, function, n) {
			s.Errorf("the %s's role does not allow %s on %s", function, n.action, n.resource)
		}
	}
}

func readBody(r *http.Request) []byte {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return body
}

func needs(stack infra.Stack, r *http.Request) []need {
	if r.URL.Path != "/" {
		return s3Needs(r)
	}
	body := readBody(r)
	var in struct{ QueueURL, SecretID string }
	_ = json.Unmarshal(body, &in)
	_, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	switch form, _ := url.ParseQuery(string(body)); {
	case in.QueueURL != "":
		return []need{{"sqs:" + strings.TrimSuffix(operation, "Batch"), stack.ARN("sqs", strings.TrimPrefix(path.Base(in.QueueURL), stack.Account+"-"))}}
	case in.SecretID != "":
		return []need{{"secretsmanager:" + operation, stack.ARN("secretsmanager", "secret:"+in.SecretID+"-a1B2c3")}}
	default:
		return []need{{"sns:" + form.Get("Action"), form.Get("TopicArn")}}
	}
}

func s3Needs(r *http.Request) (all []need) {
	const s3 = "arn:aws:s3:::"
	name, query := s3+strings.TrimSuffix(r.URL.Path[1:], "/"), r.URL.Query()
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	switch {
	case query.Has("delete"):
		var in struct {
			Keys []string `xml:"Object>Key"`
		}
		_ = xml.Unmarshal(readBody(r), &in)
		for _, key := range in.Keys {
			all = append(all, need{"s3:DeleteObject", name + "/" + key})
		}
		return all
	case reads && !strings.Contains(name, "/"):
		return []need{{"s3:ListBucket", name}}
	case reads && query.Has("versionId"):
		return []need{{"s3:GetObjectVersion", name}}
	case reads: // Without the second, a missing object is a refusal.
		bucket, _, _ := strings.Cut(name, "/")
		return []need{{"s3:GetObject", name}, {"s3:ListBucket", bucket}}
	case r.Method == http.MethodDelete && query.Has("uploadId"):
		return []need{{"s3:AbortMultipartUpload", name}}
	case r.Method == http.MethodDelete:
		return []need{{"s3:DeleteObject", name}}
	}
	if source, _ := url.PathUnescape(r.Header.Get("X-Amz-Copy-Source")); source != "" {
		all = append(all, need{"s3:GetObject", s3 + source})
	}
	if r.Header.Get("If-Match") != "" {
		all = append(all, need{"s3:GetObject", name})
	}
	return append(all, need{"s3:PutObject", name})
}

func listOf(value any) []any {
	if list, ok := value.([]any); ok || value == nil {
		return list
	}
	return []any{value}
}

// statements returns those of a function's role: its own, those of its managed policies, and those attached to it.
func statements(stack infra.Resolved, function string) (all []any) {
	name := stack.Resources[strings.ToUpper(function[:1])+function[1:]].Text("Role")
	role := stack.Resources[name]
	var policies []infra.Resource
	for _, inline := range listOf(role.Get("Policies")) {
		policies = append(policies, infra.Resource{Properties: inline.(map[string]any)})
	}
	for other, resource := range stack.Resources {
		if slices.Contains(listOf(role.Get("ManagedPolicyArns")), any(other)) || slices.Contains(listOf(resource.Get("Roles")), any(name)) {
			policies = append(policies, resource)
		}
	}
	for _, policy := range policies {
		all = append(all, listOf(policy.Get("PolicyDocument", "Statement"))...)
	}
	return all
}

func allows(stack infra.Resolved, function string, n need) (allowed bool) {
	covers := func(pattern any) bool {
		return regexp.MustCompile("^" + strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(fmt.Sprint(pattern))) + "$").MatchString(n.resource)
	}
	for _, statement := range statements(stack, function) {
		statement := statement.(map[string]any)
		if slices.Contains(listOf(statement["Action"]), any(n.action)) && slices.ContainsFunc(listOf(statement["Resource"]), covers) {
			if statement["Effect"] == "Deny" {
				return false
			}
			allowed = true
		}
	}
	return allowed
}

func TestRolesAllowTheCallsOfARunAndNoOthers(t *testing.T) {
	s := newSite(t, standin.Options{Env: []string{smallManifests}})
	s.deploy(strings.Replace(copyJob, "out.csv", "out/part.csv, records_per_file: 2", 1) + "chunking: {size: 2}\n")
	for _, count := range []int{6, 3} { // The second run removes a file of the first.
		s.put("in.csv", numbers(count))
		s.report(0, "run")
	}
	s.stack.Recycle()
	for _, call := range []string{"splitter s3:GetObject", "splitter sqs:SendMessage", "chunkworker s3:PutObject", "combiner s3:DeleteObject", "combiner s3:ListBucket"} {
		if _, ok := s.actions.Load(call); !ok {
			t.Errorf("no call was recorded as %s", call)
		}
	}
	data, state := "arn:aws:s3:::"+s.bucket, "arn:aws:s3:::"+s.stack.Bucket()
	for function, refused := range map[string][]need{
		"splitter":    {{"s3:DeleteObject", data + "/out/part.csv"}, {"s3:GetObject", data + "/other.csv"}, {"s3:PutObject", state + "/jobs/1/orders.yaml"}},
		"chunkworker": {{"s3:PutObject", data + "/out/part.csv"}, {"sqs:ChangeMessageVisibility", s.stack.ARN("sqs", "tranche-orders-split.fifo")}},
		"combiner":    {{"s3:DeleteObject", data + "/in.csv"}, {"secretsmanager:GetSecretValue", s.stack.ARN("secretsmanager", "secret:db-a1B2c3")}},
	} {
		for _, n := range refused {
			if allows(s.stack.Resolved, function, n) {
				t.Errorf("the %s may %v", function, n)
			}
		}
	}
}
