package job

// FileSource reads files on disk or on S3.
type FileSource struct {
	// Path is a path, a glob, an s3:// URL, or - for standard input.
	Path       string `yaml:"file"`
	FileFormat `yaml:",inline"`
	// Context gives every JSON or XML record values from outside it, by path.
	Context Named[string] `yaml:"context"`
}

// FileTarget writes files on disk or on S3.
type FileTarget struct {
	// Path is a path, an s3:// URL, or - for standard output. It may hold name parts such as {sequence}.
	Path       string `yaml:"file"`
	FileFormat `yaml:",inline"`
	// RecordsPerFile starts a new file after so many rows. Default: 0, one file.
	RecordsPerFile int64 `yaml:"records_per_file"`
}

// FileFormat says how a file is laid out.
type FileFormat struct {
	// Format is csv, tsv, jsonl, json, xml, parquet or xlsx. Default: from the extension.
	Format string `yaml:"format"`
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
}
