// Package infra deploys a job to AWS as the CloudFormation stack in stack.yaml.
package infra

import (
	_ "embed"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
)

// Template is the text of stack.yaml.
//
//go:embed stack.yaml
var Template string

// Parameters are the template's, by name. Those left out take their defaults.
type Parameters map[string]string

// Resolved is a template with its parameters, conditions and references filled in. Every scalar is a string.
type Resolved struct {
	Parameters Parameters
	Resources  map[string]Resource
	Outputs    map[string]string
}

// Resource is one resource that a stack has.
type Resource struct {
	Type       string
	Properties map[string]any
}

// Get returns the property at a path, or nil.
func (r Resource) Get(path ...string) any { return at(r.Properties, path...) }

// Text returns the scalar at a path, or "".
func (r Resource) Text(path ...string) string { return text(r.Get(path...)) }

func at(value any, path ...string) any {
	for _, key := range path {
		value = fields(value)[key]
	}
	return value
}

func fields(value any) map[string]any { m, _ := value.(map[string]any); return m }
func items(value any) []any           { l, _ := value.([]any); return l }
func text(value any) string           { s, _ := value.(string); return s }

// Resolve evaluates a template for a stack, without asking AWS. It knows the functions that stack.yaml uses.
// A reference to a resource is its logical name, but a queue has its real URL and ARN.
func (s Stack) Resolve(template string, given Parameters) (Resolved, error) {
	file, err := parser.ParseBytes([]byte(template), 0)
	if err != nil {
		return Resolved{}, fmt.Errorf("read the template: %w", err)
	}
	e := evaluator{stack: s, root: plain(file.Docs[0].Body), parameters: Parameters{}}
	for name, parameter := range fields(at(e.root, "Parameters")) {
		e.parameters[name] = text(at(parameter, "Default"))
	}
	maps.Copy(e.parameters, given)
	resolved := Resolved{Parameters: e.parameters, Resources: map[string]Resource{}, Outputs: map[string]string{}}
	for name, resource := range fields(at(e.root, "Resources")) {
		if condition := text(at(resource, "Condition")); condition == "" || e.holds(condition) {
			resolved.Resources[name] = Resource{text(at(resource, "Type")), fields(e.value(at(resource, "Properties")))}
		}
	}
	for name, output := range fields(at(e.root, "Outputs")) {
		resolved.Outputs[name] = text(e.value(at(output, "Value")))
	}
	return resolved, nil
}

// call is a tagged value, such as !Ref Threads.
type call struct {
	function string
	argument any
}

func plain(node ast.Node) any {
	switch n := node.(type) {
	case *ast.TagNode:
		return call{n.Start.Value, plain(n.Value)}
	case *ast.MappingNode:
		m := map[string]any{}
		for _, entry := range n.Values {
			m[text(plain(entry.Key))] = plain(entry.Value)
		}
		return m
	case *ast.SequenceNode:
		var list []any
		for _, item := range n.Values {
			list = append(list, plain(item))
		}
		return list
	case ast.ScalarNode:
		return fmt.Sprint(n.GetValue())
	}
	return nil
}

type evaluator struct {
	stack      Stack
	root       any
	parameters Parameters
}

func (e evaluator) holds(condition string) bool {
	return e.value(at(e.root, "Conditions", condition)) == true
}

// value returns nil for AWS::NoValue, and leaves that out of lists and mappings.
func (e evaluator) value(v any) any {
	switch v := v.(type) {
	case call:
		return e.apply(v)
	case []any:
		var list []any
		for _, item := range v {
			list = append(list, e.value(item))
		}
		return slices.DeleteFunc(list, func(item any) bool { return item == nil })
	case map[string]any:
		m := map[string]any{}
		for key, field := range v {
			m[key] = e.value(field)
		}
		maps.DeleteFunc(m, func(_ string, field any) bool { return field == nil })
		return m
	}
	return v
}

func (e evaluator) apply(c call) any {
	argument := func(i int) any { return e.value(append(items(c.argument), nil, nil, nil)[i]) }
	switch c.function {
	case "!Ref", "!GetAtt":
		return e.refer(text(c.argument))
	case "!Sub":
		return regexp.MustCompile(`\$\{[^}]+\}`).ReplaceAllStringFunc(text(c.argument), func(name string) string {
			return text(e.refer(name[2 : len(name)-1]))
		})
	case "!If":
		if e.holds(text(argument(0))) {
			return argument(1)
		}
		return argument(2)
	case "!Equals":
		return text(argument(0)) == text(argument(1))
	case "!Not":
		return argument(0) != true
	case "!Join":
		var texts []string
		for _, item := range items(argument(1)) {
			texts = append(texts, text(item))
		}
		return strings.Join(texts, text(argument(0)))
	}
	return c
}

func (e evaluator) refer(reference string) any {
	if pseudo, ok := strings.CutPrefix(reference, "AWS::"); ok {
		return map[string]any{"StackName": e.stack.Name, "AccountId": e.stack.Account, "Region": e.stack.Region, "Partition": e.stack.Partition}[pseudo]
	}
	if value, ok := e.parameters[reference]; ok {
		if at(e.root, "Parameters", reference, "Type") != "CommaDelimitedList" {
			return value
		}
		var list []any
		for item := range strings.SplitSeq(value, ",") {
			list = append(list, item)
		}
		return list
	}
	name, attribute, _ := strings.Cut(reference, ".")
	if at(e.root, "Resources", name, "Type") != "AWS::SQS::Queue" {
		return name
	}
	queue := text(e.value(at(e.root, "Resources", name, "Properties", "QueueName")))
	return map[string]any{
		"":          e.stack.QueueURL(queue),
		"Arn":       e.stack.ARN("sqs", queue),
		"QueueName": queue,
	}[attribute]
}
