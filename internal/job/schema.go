package job

import (
	"embed"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"reflect"
	"strings"
	"time"
)

// sources holds the files whose comments describe the settings, so that editors show what the code says.
//
//go:embed job.go transform.go file.go database.go service*.go aws.go
var sources embed.FS

// Schema is a JSON Schema, as far as a job file needs one.
type Schema struct {
	Dialect     string   `json:"$schema,omitempty"`
	Title       string   `json:"title,omitempty"`
	Description string   `json:"description,omitempty"`
	Type        []string `json:"type,omitempty"`

	Enum     []any    `json:"enum,omitempty"`
	Examples []string `json:"examples,omitempty"`
	Pattern  string   `json:"pattern,omitempty"`
	Minimum  *int     `json:"minimum,omitempty"`

	Properties map[string]*Schema `json:"properties,omitempty"`
	Required   []string           `json:"required,omitempty"`
	// Others is the schema of the keys that are not in Properties, or false.
	Others any       `json:"additionalProperties,omitempty"`
	Items  *Schema   `json:"items,omitempty"`
	AnyOf  []*Schema `json:"anyOf,omitempty"`
}

// JSONSchema describes the job file to editors. It is made from the types and tags that Parse reads.
func JSONSchema() *Schema {
	s := readComments().schemaOf(reflect.TypeFor[Job]())
	s.Dialect, s.Title, s.Type = "http://json-schema.org/draft-07/schema#", "Tranche job", []string{"object"}
	return s
}

// comments holds the comment of each field, by "Type.Field".
type comments map[string]string

func readComments() comments {
	found := comments{}
	names, _ := fs.Glob(sources, "*") // These files have been compiled, so they can be read and parsed.
	for _, name := range names {
		text, _ := sources.ReadFile(name)
		file, _ := parser.ParseFile(token.NewFileSet(), name, text, parser.ParseComments)
		owner := ""
		for n := range ast.Preorder(file) {
			if spec, ok := n.(*ast.TypeSpec); ok {
				owner = spec.Name.Name
			} else if field, ok := n.(*ast.Field); ok && field.Doc != nil && field.Names != nil {
				found[owner+"."+field.Names[0].Name] = strings.Join(strings.Fields(field.Doc.Text()), " ")
			}
		}
	}
	return found
}

// describe returns the comment of a setting of t, with its key in place of the field's name.
func (c comments) describe(t reflect.Type, s Entry[reflect.StructField]) string {
	field := s.Value
	if path := field.Index[:len(field.Index)-1]; len(path) > 0 {
		t = elem(t.FieldByIndex(path).Type)
	}
	return strings.Replace(c[t.Name()+"."+field.Name], field.Name, s.Name, 1)
}

// schemaOf follows decode. YAML gives a scalar a type by its looks and Parse does not, so most take several.
func (c comments) schemaOf(t reflect.Type) *Schema {
	switch t = elem(t); t {
	case reflect.TypeFor[Expr](), reflect.TypeFor[Literal]():
		return &Schema{}
	case reflect.TypeFor[Type]():
		return &Schema{Type: []string{"string"}, Examples: typeNames, Pattern: "^(" + strings.Join(typeNames, "|") + ")$|^(date|timestamp) "}
	case reflect.TypeFor[RejectLimit]():
		return &Schema{Type: []string{"integer", "string"}, Minimum: new(0), Examples: []string{"1%", "all"}, Pattern: `^([0-9_]+|[0-9.]+ ?%|all)$`}
	case reflect.TypeFor[time.Duration]():
		return &Schema{Type: []string{"string"}, Pattern: `^([0-9.]+ ?(ns|us|ms|s|m|h) ?)+$`}
	case reflect.TypeFor[Chunking]():
		return &Schema{AnyOf: []*Schema{c.objectOf(t, ""), c.schemaOf(reflect.TypeFor[bool]()), {Enum: []any{"off"}}}}
	}
	switch t.Kind() {
	case reflect.Struct:
		either := &Schema{}
		for _, kind := range kindsOf(t) {
			either.AnyOf = append(either.AnyOf, c.objectOf(t, kind))
		}
		if either.AnyOf == nil {
			return c.objectOf(t, "")
		}
		return either
	case reflect.Slice:
		if strings.HasPrefix(t.Name(), "Named[") {
			value, _ := t.Elem().FieldByName("Value")
			return &Schema{Type: []string{"object", "null"}, Others: c.schemaOf(value.Type)}
		}
		item := c.schemaOf(t.Elem())
		return &Schema{AnyOf: []*Schema{{Type: []string{"array", "null"}, Items: item}, item}}
	case reflect.Bool:
		return &Schema{Type: []string{"boolean", "string"}, Pattern: "^(yes|no|on|off)$"}
	case reflect.Int, reflect.Int64:
		return &Schema{Type: []string{"integer", "string"}, Minimum: new(0), Pattern: "^[0-9_]+$"}
	case reflect.Float64:
		return &Schema{Type: []string{"number"}, Minimum: new(0)}
	}
	return &Schema{Type: []string{"string", "number", "boolean", "null"}} // as in null_text: NULL
}

// objectOf describes a struct's settings, with those of one of its kinds.
func (c comments) objectOf(t reflect.Type, kind string) *Schema {
	object := &Schema{Title: kind, Type: []string{"object"}, Properties: map[string]*Schema{}, Others: false}
	for _, s := range settingsOf(t, kind) {
		property, tag := c.schemaOf(s.Value.Type), s.Value.Tag
		property.Description = c.describe(t, s)
		for _, choice := range choicesOf(s.Value) {
			if property.Enum = append(property.Enum, choice); json.Valid([]byte(choice)) { // as in version: 1.1
				property.Enum = append(property.Enum, json.Number(choice))
			}
		}
		if tag.Get("positive") == "true" {
			property.Minimum = new(1)
		}
		if tag.Get("required") == "true" || s.Name == kind {
			object.Required = append(object.Required, s.Name)
		}
		object.Properties[s.Name] = property
	}
	if object.Required == nil { // All its lines may be commented out.
		object.Type = append(object.Type, "null")
	}
	return object
}
