package file

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"tranche/internal/connector"
	"tranche/internal/job"
	"tranche/internal/record"
)

// template is a target's file name, with the parts that are fixed for a run filled in.
type template []segment

// segment is text, or a name part.
type segment struct {
	part     part
	text     string // the text, or a part as written
	digits   int    // the least width of a number
	variable int    // its column in mapping.Output.Vars
}

type part int

const (
	textPart part = iota
	filePart
	extPart
	chunkPart
	sequencePart
	variablePart
)

var numberPart = regexp.MustCompile(`^(chunk|sequence)(?::(\d\d?))?$`)

func parseTemplate(ctx context.Context, env connector.Env, settings job.FileTarget) (template, error) {
	var t template
	add := func(s segment) {
		if last := len(t) - 1; last >= 0 && s.part == textPart && t[last].part == textPart {
			t[last].text += s.text
		} else if s.text != "" {
			t = append(t, s)
		}
	}
	end := 0
	for _, at := range job.NamePart.FindAllStringSubmatchIndex(settings.Path, -1) {
		add(segment{text: settings.Path[end:at[0]]})
		s, err := parsePart(ctx, env, settings, settings.Path[at[0]:at[1]])
		if err != nil {
			return nil, err
		}
		add(s)
		end = at[1]
	}
	add(segment{text: settings.Path[end:]})
	if len(t) == 0 || strings.HasSuffix(filepath.ToSlash(t.String()), "/") {
		return nil, fmt.Errorf("%q names no file: end it with a name such as out.csv", t)
	}
	if settings.RecordsPerFile > 0 && !t.has(sequencePart) {
		t = t.beforeExtension(segment{text: "-"}, segment{part: sequencePart, text: "{sequence}"})
	}
	if env.Retry && settings.Path != standardStream && !strings.Contains(settings.Path, "{run}") {
		t = t.beforeExtension(segment{text: "-retry-" + env.Run})
	}
	return t, nil
}

func parsePart(ctx context.Context, env connector.Env, settings job.FileTarget, written string) (segment, error) {
	if written[0] == '$' {
		text, err := expand(ctx, env, written)
		return segment{text: text}, err
	}
	name := strings.Trim(written, "{}")
	if match := numberPart.FindStringSubmatch(name); match != nil {
		digits, _ := strconv.Atoi(match[2])
		if match[1] == "chunk" {
			return segment{part: chunkPart, text: written, digits: digits}, nil
		}
		return segment{part: sequencePart, text: written, digits: digits}, nil
	}
	if variable, ok := strings.CutPrefix(name, "vars."); ok {
		if fixed := record.ObjectValue(env.Variables).Field(variable); !fixed.IsAbsent() {
			return segment{text: fixed.String()}, checkNamePart(written, fixed.String())
		}
		return segment{part: variablePart, text: written, variable: slices.Index(settings.NameVariables(), variable)}, nil
	}
	switch name {
	case "file":
		return segment{part: filePart, text: written}, nil
	case "ext":
		return segment{part: extPart, text: written}, nil
	case "date":
		return segment{text: env.Time.Format("2006-01-02")}, nil
	case "time":
		return segment{text: env.Time.Format("150405")}, nil
	case "run":
		return segment{text: env.Run}, nil
	}
	return segment{}, fmt.Errorf("%s is no name part: use {file}, {ext}, {date}, {time}, {run}, {sequence}, {chunk} or {vars.NAME}", written)
}

// checkNamePart refuses a value that would not stay a plain piece of a file's name.
func checkNamePart(written, value string) error {
	var why error
	switch {
	case value == "":
		why = errors.New("is empty")
	case strings.Trim(value, ". ") == "" || strings.ContainsAny(value, `/\`):
		why = errors.New("would leave its folder")
	case strings.ContainsFunc(value, unicode.IsControl) || filepath.Separator == '\\' && strings.ContainsAny(value, `:*?"<>|`):
		why = errors.New("has a character that no file name can hold")
	default:
		return nil
	}
	return fmt.Errorf("%s is %q, which %w: set the variable to a plain name", written, value, why)
}

func (t template) has(parts ...part) bool {
	return slices.ContainsFunc(t, func(s segment) bool { return slices.Contains(parts, s.part) })
}

func (t template) String() string {
	var name strings.Builder
	for _, s := range t {
		name.WriteString(s.text)
	}
	return name.String()
}

// beforeExtension inserts segments where the name's stem ends.
func (t template) beforeExtension(inserted ...segment) template {
	at := len(t) - 1
	if t[at].part == extPart && at > 0 {
		at--
	}
	if t[at].part != textPart {
		return append(t, inserted...)
	}
	stem, extension := splitName(t[at].text)
	return slices.Concat(t[:at], template{{text: stem}}, inserted, template{{text: extension}}, t[at+1:])
}

// forInput fills in {file} and {ext}.
func (t template) forInput(name string) template {
	stem, extension := splitName(path.Base(filepath.ToSlash(name)))
	if name == standardStream {
		stem = "stdin"
	}
	t = slices.Clone(t)
	for i, s := range t {
		switch s.part {
		case filePart:
			t[i] = segment{text: stem}
		case extPart:
			t[i] = segment{text: strings.TrimPrefix(extension, ".")}
		}
	}
	return t
}

// fill returns the name of one file. Without variables, it leaves those as they are written.
func (t template) fill(chunk, sequence int64, variables []string) string {
	var name strings.Builder
	for _, s := range t {
		switch {
		case s.part == chunkPart:
			fmt.Fprintf(&name, "%0*d", s.digits, chunk)
		case s.part == sequencePart:
			fmt.Fprintf(&name, "%0*d", s.digits, sequence)
		case s.part == variablePart && variables != nil:
			name.WriteString(variables[s.variable])
		default:
			name.WriteString(s.text)
		}
	}
	return name.String()
}
