// Package job reads the job file.
package job

import (
	"cmp"
	"reflect"
	"strconv"
	"strings"
)

// Job is a job file as written: ${...} is not expanded, and no default is applied but the name.
type Job struct {
	// Name names the job's state and its AWS stack. Default: the file's name.
	Name string `yaml:"name"`
	// Source is where records come from.
	Source Source `yaml:"source" required:"true"`
	// Timezone is the zone of timestamps that name none, and the zone they are written in. Default: UTC.
	Timezone string `yaml:"timezone"`
	// Variables are copied into each chunk. The first chunk's final values are reported.
	Variables Named[Literal] `yaml:"variables"`
	// ChunkVariables are copied into each chunk and never leave it.
	ChunkVariables Named[Literal] `yaml:"chunk_variables"`
	// Constants are tables and values that expressions can look up.
	Constants Named[Literal] `yaml:"constants"`
	// Transform maps each record. Without it, records pass through.
	Transform Transform `yaml:"transform"`
	// Totals are sums, counts, minimums and maximums of the records that pass the filter.
	Totals Named[Expr] `yaml:"totals"`
	// Expect lists conditions on the counts and totals that must hold before anything is published.
	Expect []Expr `yaml:"expect"`
	// Chunking sets the chunk size and threads, or is off.
	Chunking Chunking `yaml:"chunking"`
	// Errors says how much may go wrong.
	Errors Errors `yaml:"errors"`
	// Limits bound what is read and written.
	Limits Limits `yaml:"limits"`
	// Targets are where records go.
	Targets Named[Target] `yaml:"targets" required:"true"`
	// Triggers start runs on AWS.
	Triggers Triggers `yaml:"triggers"`
	// AWS says where and how the job is deployed.
	AWS AWS `yaml:"aws"`

	// Path is the file that the job was read from. Relative paths start at its folder.
	Path string `yaml:"-"`

	root *node
}

// Source has exactly one of its kinds set. A kind's settings stand beside its address.
type Source struct {
	File       *FileSource       `kind:"file"`
	Database   *DatabaseSource   `kind:"database"`
	REST       *RESTSource       `kind:"rest"`
	SOAP       *SOAPSource       `kind:"soap"`
	Salesforce *SalesforceSource `kind:"salesforce"`
	NetSuite   *NetSuiteSource   `kind:"netsuite"`

	// Types converts columns: int, decimal, float, bool, text, date or timestamp, the last two with an optional layout.
	Types Named[Type] `yaml:"types"`
}

// Target has exactly one of its kinds set. A kind's settings stand beside its address.
type Target struct {
	File       *FileTarget       `kind:"file"`
	Database   *DatabaseTarget   `kind:"database"`
	REST       *RESTTarget       `kind:"rest"`
	SOAP       *SOAPTarget       `kind:"soap"`
	Salesforce *SalesforceTarget `kind:"salesforce"`
	NetSuite   *NetSuiteTarget   `kind:"netsuite"`
	SQS        *SQSTarget        `kind:"sqs"`
	RabbitMQ   *RabbitMQTarget   `kind:"rabbitmq"`

	Shape `yaml:",inline"`
}

// Chunking is written as a mapping, or as `off`.
type Chunking struct {
	// Off makes the whole source one chunk.
	Off bool `yaml:"-"`
	// Size is the number of source records in a chunk. Default: 200 with a Salesforce target, else 10,000.
	Size int64 `yaml:"size" positive:"true"`
	// Threads is the number of chunks worked on at once. Default: 1 if a target is written while chunks run, else all cores, or 10 on AWS.
	Threads int `yaml:"threads" positive:"true"`
}

func (c *Chunking) decode(n *node, name string) error {
	if n.form != scalarForm || n.null() {
		return decodeStruct(n, reflect.ValueOf(c).Elem(), name)
	}
	on, ok := parseBool(n.text)
	if !ok {
		return Errorf(n.line, "chunking takes off, or settings such as {size: 5000, threads: 4}, not %q", n.text)
	}
	c.Off = !on
	return nil
}

// Errors says how much may go wrong in a run.
type Errors struct {
	// MaxRejects is a count, a share of the records read such as "0.5%", or all. Default: 0.
	MaxRejects RejectLimit `yaml:"max_rejects"`
	// KeepGoing lets the other chunks go on when one fails. The run still ends failed.
	KeepGoing bool `yaml:"keep_going"`
}

// RejectLimit is one of: All, a Percent above zero, or a Count.
type RejectLimit struct {
	All     bool
	Percent float64
	Count   int64
}

func (r *RejectLimit) decode(n *node, name string) error {
	if err := n.needScalar(name); err != nil {
		return err
	}
	var ok bool
	if share, isShare := strings.CutSuffix(n.text, "%"); isShare {
		percent, err := strconv.ParseFloat(strings.TrimSpace(share), 64)
		r.Percent, ok = percent, err == nil && percent >= 0 && percent <= 100
	} else {
		r.Count, ok = parseCount(n.text)
	}
	if r.All = strings.EqualFold(n.text, "all"); !ok && !r.All {
		return Errorf(n.line, "%s takes a count such as 10, a share such as 0.5%%, or all, not %q", name, n.text)
	}
	return nil
}

// Limits bound what a run reads and writes.
type Limits struct {
	// RecordBytes is the size of the largest record. Default: 16 MiB.
	RecordBytes int `yaml:"record_bytes" positive:"true"`
	// Nesting is the greatest depth of a JSON or XML record. Default: 256.
	Nesting int `yaml:"nesting" positive:"true"`
	// Files is the most files that one target writes. Default: 10,000.
	Files int `yaml:"files" positive:"true"`
}

// OrDefaults fills in the limits that are not set.
func (l Limits) OrDefaults() Limits {
	return Limits{RecordBytes: cmp.Or(l.RecordBytes, 16<<20), Nesting: cmp.Or(l.Nesting, 256), Files: cmp.Or(l.Files, 10_000)}
}
