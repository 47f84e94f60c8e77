package job

import (
	"bytes"
	"encoding/json"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"tranche/internal/testkit"
)

// validator returns a function that checks a job's text against the schema, with a library that Parse has no part in.
func validator(t *testing.T) func(text string) error {
	t.Helper()
	read := func(text []byte, err error) any {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		return document
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("urn:job", read(json.Marshal(JSONSchema()))); err != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("urn:job")
	return func(text string) error { return schema.Validate(read(yaml.YAMLToJSON([]byte(text)))) }
}

func filesLike(t *testing.T, patterns ...string) (paths []string) {
	t.Helper()
	for _, pattern := range patterns {
		found, _ := filepath.Glob("../../" + pattern)
		if len(found) == 0 {
			t.Fatalf("there is no %s", pattern)
		}
		paths = append(paths, found...)
	}
	return paths
}

func TestSchemaTakesEveryExample(t *testing.T) {
	validate := validator(t)
	for _, path := range filesLike(t, "examples/*/*.yaml", "bench/workload/*.yaml") {
		if err := validate(testkit.ReadFile(t, path)); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestSchemaAndParseAgree(t *testing.T) {
	validate := validator(t)
	source := func(settings string) string { return "targets: {out: {file: out.csv}}\nsource: {" + settings + "}" }
	target := func(settings string) string { return "source: {file: in.csv}\ntargets: {out: {" + settings + "}}" }
	for _, c := range []struct{ right, wrong string }{
		{minimal, "source: {file: in.csv}"},
		{minimal + "transform:", minimal + "transfrm:"},
		{minimal + "chunking: off", minimal + "chunking: 500"},
		{minimal + "chunking: {size: 10_000}", minimal + "chunking: {size: 0}"},
		{minimal + "chunking: {threads: 4}", minimal + "chunking: {threads: many}"},
		{minimal + "errors: {max_rejects: 0.5%}", minimal + "errors: {max_rejects: 0.5}"},
		{minimal + "errors: {max_rejects: all}", minimal + "errors: {max_rejects: -1}"},
		{minimal + "errors: {keep_going: yes}", minimal + "errors: {keep_going: maybe}"},
		{minimal + "transform: {fields: {a: 1, b: {c: d}}}", minimal + "transform: {fields: [a, b]}"},
		{minimal + "triggers: {schedule: {cron: 0 4 * * ? *}}", minimal + "triggers: {schedule: {timezone: UTC}}"},
		{minimal + "aws: {account: 111122223333, timeout: 1m 30s}", minimal + "aws: {timeout: 90}"},
		{source("file: a"), source("types: {}")},
		{source("file: a, null_text: NULL"), source("file: a, rest: b")},
		{source("file: a, format: xml"), source("file: a, format: yaml")},
		{source(`file: a, types: {a: "date %d.%m.%Y"}`), source("file: a, types: {a: decmal}")},
		{source("database: a, key: id"), source("database: a, delimiter: x")},
		{source("database: a, key: [a, b]"), source("database: a, key: {a: b}")},
		{target("database: a, table: t, mode: upsert"), target("database: a, mode: upsert")},
		{target("soap: a, node: /b, version: 1.2"), target("soap: a, node: /b, version: 1.3")},
		{target("rest: a, rate: 2.5, auth: {bearer: b}"), target("rest: a, auth: {token: b}")},
		{target("sqs: a, filter: b > 0"), source("sqs: a")},
	} {
		for text, right := range map[string]bool{c.right: true, c.wrong: false} {
			_, parsed := Parse([]byte(text), "job.yaml")
			if validated := validate(text); (parsed == nil) != right || (validated == nil) != right {
				t.Errorf("%s\nParse says: %v\nThe schema says: %v", text, parsed, validated)
			}
		}
	}
}

// eachProperty visits the settings at every depth.
func eachProperty(s *Schema, visit func(key string, property *Schema)) {
	for key, property := range s.Properties {
		visit(key, property)
	}
	inner := slices.AppendSeq(slices.Clone(s.AnyOf), maps.Values(s.Properties))
	if others, ok := s.Others.(*Schema); ok {
		inner = append(inner, others)
	}
	for _, s := range inner {
		eachProperty(s, visit)
	}
}

func TestEverySettingIsDescribed(t *testing.T) {
	eachProperty(JSONSchema(), func(key string, property *Schema) {
		if !strings.HasPrefix(property.Description, key+" ") {
			t.Errorf("%s is described as %q", key, property.Description)
		}
	})
}

// A block may show a part of a job, so each of its keys must be right in one of these places.
func TestYAMLInTheManualIsValid(t *testing.T) {
	validate := validator(t)
	const source, targets = "source: {file: in.csv}\n", "targets: {out: {file: out.csv}}\n"
	for _, path := range filesLike(t, "*.md", "docs/*.md") {
		for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(testkit.ReadFile(t, path), -1) {
			for _, part := range regexp.MustCompile(`(?m)^[^\s#].*\n(?:[ #].*\n|\n)*`).FindAllString(block[1], -1) {
				indented := regexp.MustCompile(`(?m)^`).ReplaceAllString(part, "    ")
				places := []string{minimal + part, source + part, targets + part,
					targets + "source:\n    database: a\n" + indented,
					source + "targets:\n  out:\n    rest: a\n" + indented}
				if !slices.ContainsFunc(places, func(text string) bool {
					_, err := Parse([]byte(text), "job.yaml")
					return err == nil && validate(text) == nil
				}) {
					t.Errorf("%s has this, which is no part of a job:\n%s", path, part)
				}
			}
		}
	}
}
