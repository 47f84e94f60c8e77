package job

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // Lambda and Windows have no zone files.
)

// Load reads the job file at path.
func Load(path string) (*Job, error) {
	if regexp.MustCompile(`(?i)\.(csv|tsv|jsonl|ndjson|xml|parquet|xlsx|gz|zst)$`).MatchString(path) {
		return nil, Errorf(0, "%s is a source, not a job: `tranche init %[1]s > job.yaml` makes a job for it", path)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, Errorf(0, "cannot read the job file: %v", err)
	}
	return Parse(text, path)
}

// Parse reads the text of a job file strictly. Its errors are *Error.
func Parse(text []byte, path string) (*Job, error) {
	root, err := parseYAML(text)
	if err != nil {
		return nil, err
	}
	j := &Job{Path: path, root: root}
	if err := decode(root, reflect.ValueOf(j).Elem(), "the job"); err != nil {
		return nil, err
	}
	j.Name = cmp.Or(j.Name, nameFromPath(path))
	if err := j.check(); err != nil {
		return nil, err
	}
	return j, nil
}

// Line returns the line of a setting, such as ("targets", "billing", "batch").
// For one that is not written, it is the line of the nearest key above it, or 0.
func (j *Job) Line(keys ...string) int {
	line, n := 0, j.root
	for _, key := range keys {
		e := n.find(key)
		if e == nil {
			break
		}
		line, n = e.Line, e.Value
	}
	return line
}

// Zone returns the job's time zone.
func (j *Job) Zone() (*time.Location, error) {
	zone, ok := FindZone(cmp.Or(j.Timezone, "UTC"))
	if !ok {
		return nil, Errorf(j.Line("timezone"), "unknown timezone %q: use a name such as UTC, Europe/Berlin or America/New_York", j.Timezone)
	}
	return zone, nil
}

// FindZone looks up an IANA zone. It never returns the machine's own.
func FindZone(name string) (*time.Location, bool) {
	if strings.EqualFold(name, "UTC") {
		return time.UTC, true
	}
	zone, err := time.LoadLocation(name)
	return zone, err == nil && name != "" && !strings.HasPrefix(strings.ToLower(name), "local")
}

func (j *Job) check() error {
	if err := checkName("the job", j.Name, j.Line("name")); err != nil {
		return err
	}
	if len(j.Targets) == 0 {
		return Errorf(j.Line("targets"), "the job has no target: add one, such as `targets: {out: {file: out.csv}}`")
	}
	for i, t := range j.Targets {
		if err := checkName("a target", t.Name, t.Line); err != nil {
			return err
		}
		for _, earlier := range j.Targets[:i] {
			if strings.EqualFold(earlier.Name, t.Name) {
				return Errorf(t.Line, "targets %q and %q differ only in letter case: rename one", earlier.Name, t.Name)
			}
		}
	}
	for _, v := range j.ChunkVariables {
		if j.Variables.Index(v.Name) >= 0 {
			return Errorf(v.Line, "%q is in both variables and chunk_variables: keep one", v.Name)
		}
	}
	_, err := j.Zone()
	return cmp.Or(err, j.checkAddresses())
}

// checkAddresses refuses what only a shell expands, which would otherwise become a folder named ~ or $HOME.
func (j *Job) checkAddresses() error {
	shell := regexp.MustCompile(`^(?:sqlite:)?(~|\$\w+|%\w+%)(?:[/\\]|$)`)
	for _, s := range j.Connections() {
		key := s.Keys[len(s.Keys)-1]
		if key != "results" && !slices.Contains(kindsOf(reflect.TypeFor[Target]()), key) {
			continue
		}
		if found := shell.FindStringSubmatch(fmt.Sprint(s.Value)); found != nil {
			name := cmp.Or(strings.Trim(found[1], "~$%"), "HOME")
			return Errorf(j.Line(s.Keys...), "%s: a job file does not expand %s: write ${%s}", key, found[1], name)
		}
	}
	return nil
}

// IsName reports whether text can name a job or a target.
func IsName(text string) bool { return checkName("", text, 0) == nil }

// checkName admits what is a plain folder name on every system.
func checkName(of, name string, line int) error {
	plain := regexp.MustCompile(`^[\pL\pN_]([\pL\pN_.-]*[\pL\pN_])?$`)
	device := regexp.MustCompile(`(?i)^(con|prn|aux|nul|com\d|lpt\d)(\.|$)`)
	switch {
	case !plain.MatchString(name) || len(name) > 100:
		return Errorf(line, "%q cannot name %s: use up to 100 letters, digits and underscores, with hyphens or dots between them", name, of)
	case device.MatchString(name):
		return Errorf(line, "%q cannot name %s, as Windows reserves it: choose another name", name, of)
	}
	return nil
}

func nameFromPath(path string) string {
	stem := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	return cmp.Or(strings.Trim(regexp.MustCompile(`[^\pL\pN_.-]+`).ReplaceAllString(stem, "-"), ".-"), "job")
}
