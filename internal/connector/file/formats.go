// Package file reads and writes users' files, on disk and on S3, in every format.
package file

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"tranche/internal/format"
	"tranche/internal/format/csv"
	"tranche/internal/format/json"
	"tranche/internal/format/xml"
	"tranche/internal/job"
	"tranche/internal/record"
)

// standardStream is the path of standard input or output.
const standardStream = "-"

var formatsByExtension = map[string]string{
	".csv": "csv", ".txt": "csv", ".tsv": "tsv", ".tab": "tsv",
	".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "json", ".xml": "xml",
	".parquet": "parquet", ".xlsx": "xlsx", ".xlsm": "xlsx",
}

// splitName cuts orders.csv.gz into orders and .csv.gz.
func splitName(name string) (stem, extension string) {
	stem = strings.TrimSuffix(name, path.Ext(name))
	if packingOf(name) != plain {
		stem = strings.TrimSuffix(stem, path.Ext(stem))
	}
	return stem, name[len(stem):]
}

// FormatOf returns the format that the job gives, or else the one that a file's name implies.
func FormatOf(name, given string) (string, error) {
	if name == standardStream {
		return cmp.Or(given, "csv"), nil
	}
	stem, _ := splitName(name)
	extension := strings.ToLower(name[len(stem):])
	if packingOf(name) != plain {
		extension = strings.TrimSuffix(extension, path.Ext(extension))
	}
	if found := cmp.Or(given, formatsByExtension[extension]); found != "" {
		return found, nil
	}
	if extension == ".xls" || extension == ".ods" || extension == ".xlsb" {
		return "", fmt.Errorf("%s: this kind of workbook is not supported: use .xlsx or .csv", name)
	}
	return "", fmt.Errorf("the name %s does not tell its format: add `format:` with csv, tsv, jsonl, json, xml, parquet or xlsx", name)
}

// onlyFor refuses a setting that would change values, if a format would ignore it.
func onlyFor(format, setting string, isSet bool, formats ...string) error {
	if !isSet || slices.Contains(formats, format) {
		return nil
	}
	return job.Errorf(0, "%s is a setting of %s, and this file is %s: remove it, or set format", setting, strings.Join(formats, " or "), format)
}

// newReading picks how the files of a format are read.
func newReading(name string, options format.Options) (reading, error) {
	if err := cmp.Or(
		onlyFor(name, "context", len(options.Context) > 0, "json", "xml"),
		onlyFor(name, "null_text", options.NullText != nil, "csv", "tsv", "xlsx"),
	); err != nil {
		return nil, err
	}
	switch name {
	case "csv":
		return readText(csv.NewDecoder(options, ','))
	case "tsv":
		return readText(csv.NewDecoder(options, '\t'))
	case "jsonl":
		return readText(json.NewLinesDecoder(options))
	case "json":
		return readText(json.NewDecoder(options))
	case "xml":
		return readText(xml.NewDecoder(options))
	case "parquet":
		return parquetReading{}, nil
	case "xlsx":
		return xlsxReading{options}, nil
	}
	return nil, job.Errorf(0, "format %s cannot be read", name)
}

// newWriting picks how the files of a format are written.
func newWriting(name string, settings job.FileTarget, schema record.Schema, pack packing) (writing, error) {
	if err := cmp.Or(
		onlyFor(name, "head", len(settings.Head) > 0, "json", "xml"),
		onlyFor(name, "null_text", settings.NullText != nil, "csv", "tsv"),
		onlyFor(name, "decimal", settings.Decimal != "", "csv", "tsv"),
		onlyFor(name, "thousands", settings.Thousands != "", "csv", "tsv"),
	); err != nil {
		return nil, err
	}
	text := func(newEncoder func() (format.Encoder, error)) (writing, error) {
		return newTextWriting(newEncoder, settings, pack)
	}
	switch name {
	case "csv":
		return text(func() (format.Encoder, error) { return csv.NewEncoder(settings.FileFormat, schema, ',') })
	case "tsv":
		return text(func() (format.Encoder, error) { return csv.NewEncoder(settings.FileFormat, schema, '\t') })
	case "jsonl":
		return text(func() (format.Encoder, error) { return json.NewLinesEncoder(settings.FileFormat, schema) })
	case "json":
		return text(func() (format.Encoder, error) { return json.NewEncoder(settings.FileFormat, schema) })
	case "xml":
		return newXMLWriting(settings, schema, pack)
	}
	switch {
	case pack != plain:
		return nil, fmt.Errorf("%s is compressed already: end the name with .%[1]s", name)
	case name == "parquet":
		return newParquetWriting(schema), nil
	case name == "xlsx":
		return newXLSXWriting(settings, schema)
	}
	return nil, fmt.Errorf("format %s cannot be written", name)
}
