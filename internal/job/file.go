package job

import (
	"regexp"
	"slices"
	"strings"
)

// FileSource reads files on disk or on S3.
type FileSource struct {
	// Path is a path, a glob, an s3:// URL, or - for standard input.
	Path       string `yaml:"file"`
	FileFormat `yaml:",inline"`
	// HeaderLine is the line or sheet row that names the columns. Default: the first that is no title.
	HeaderLine int `yaml:"header_line"`
	// Context gives every JSON or XML record values from outside it, by path.
	Context Named[string] `yaml:"context"`
	// MergeColumns lets the files of a glob differ in their columns, which are null where a file lacks them. Default: false.
	MergeColumns bool `yaml:"merge_columns"`
	// MaxExpansion is how many times its own size a compressed file may unpack to, once it has passed 64 MiB. Default: 200.
	MaxExpansion int64 `yaml:"max_expansion"`

	// Literal says that Path came from a trigger, so that nothing in it is a wildcard or a ${...}.
	Literal bool `yaml:"-"`
}

// FileTarget writes files on disk or on S3.
type FileTarget struct {
	// Path is a path, an s3:// URL, or - for standard output. It may hold name parts such as {sequence}.
	Path       string `yaml:"file"`
	FileFormat `yaml:",inline"`
	// RecordsPerFile starts a new file after so many rows. Default: 0, one file.
	RecordsPerFile int64 `yaml:"records_per_file"`
}

// NamePart matches a name part such as {sequence}, and also a ${...}, which is none.
// Its groups are "$" or nothing, and the text in the braces.
var NamePart = regexp.MustCompile(`(\$?)\{([^{}]*)\}`)

// NameVariables lists the variables that Path uses as {vars.NAME}, each once, in order of appearance.
// They are the columns of mapping.Output.Vars.
func (t FileTarget) NameVariables() []string {
	var names []string
	for _, part := range NamePart.FindAllStringSubmatch(t.Path, -1) {
		if name, ok := strings.CutPrefix(part[2], "vars."); ok && part[1] == "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// FileFormat says how a file is laid out.
type FileFormat struct {
	// Format is csv, tsv, jsonl, json, xml, parquet or xlsx. Default: from the extension.
	Format string `yaml:"format" enum:"csv,tsv,jsonl,json,xml,parquet,xlsx"`
	// Delimiter separates the fields of a CSV file. Default: found in a source, a comma in a target.
	Delimiter string `yaml:"delimiter"`
	// Encoding names the character set of a text file. Default: UTF-8.
	Encoding string `yaml:"encoding"`
	// Header says whether the first row names the columns. Default: true.
	Header *bool `yaml:"header"`
	// NullText is the text that stands for null, so that an empty cell is empty text.
	NullText *string `yaml:"null_text"`
	// Decimal is the decimal mark of numbers.
	Decimal string `yaml:"decimal"`
	// Thousands is the mark between groups of digits.
	Thousands string `yaml:"thousands"`
	// Node is the path of the repeating JSON or XML node, such as /Invoice/InvoiceLine.
	Node string `yaml:"node"`
	// Namespaces maps prefixes to XML namespaces. A target declares them, with `default` for names without a prefix.
	// A source gives these prefixes to the names in them. Default: none, so a source has local names.
	Namespaces Named[string] `yaml:"namespaces"`
	// Head holds fields that each JSON or XML target file has in its root, before the records.
	Head Named[Literal] `yaml:"head"`
	// Sheet names the sheet of an xlsx file. Default: in a source, the only visible one with a table; in a target, Sheet1.
	Sheet string `yaml:"sheet"`
}
