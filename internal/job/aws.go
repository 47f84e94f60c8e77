package job

import (
	"strings"
	"time"
)

// Triggers start runs on AWS.
type Triggers struct {
	// Schedule starts a run at set times.
	Schedule Schedule `yaml:"schedule"`
	// S3 is an s3:// URL with wildcards. Each object that arrives there is the source of one run.
	S3 string `yaml:"s3"`
}

// Watched returns the bucket of the S3 trigger, and the pattern of its keys. A folder stands for all that is under it.
func (t Triggers) Watched() (bucket, pattern string) {
	bucket, pattern, _ = strings.Cut(strings.TrimPrefix(t.S3, "s3://"), "/")
	if pattern == "" || strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	return bucket, pattern
}

// Schedule is an EventBridge schedule.
type Schedule struct {
	// Cron has six fields: minute, hour, day of the month, month, day of the week and year. One of the two days is ?.
	Cron string `yaml:"cron" required:"true"`
	// Timezone is the zone of those times. Default: the job's.
	Timezone string `yaml:"timezone"`
}

// AWS says where and how the job is deployed.
type AWS struct {
	// Account is the only account that the job may be deployed to or run in. Default: any.
	Account string `yaml:"account"`
	// Region holds the stack. Default: that of the AWS profile.
	Region string `yaml:"region"`
	// Notify is the ARN of an SNS topic that hears of failed runs, rejects and alarms. Default: none.
	Notify string `yaml:"notify"`
	// Subnets put the functions in a VPC, which needs NAT or endpoints for S3, SQS and Secrets Manager. Default: none.
	Subnets []string `yaml:"subnets"`
	// SecurityGroups go with the subnets.
	SecurityGroups []string `yaml:"security_groups"`
	// KMSKeys are the ARNs of your own keys that encrypt the job's buckets, queues, topic or secrets. Default: none.
	KMSKeys []string `yaml:"kms_keys"`
	// DatabaseUsers are the rds-db ARNs of the users that the job logs in as with IAM tokens. Default: none.
	DatabaseUsers []string `yaml:"database_users"`
	// Memory is each function's memory in MB. Default: 1769, which buys one core.
	Memory int `yaml:"memory"`
	// Timeout is the longest that a chunkworker runs before it hands its work on. A chunk must fit in it.
	// Default: 120s, or more where the job's calls or chunks need it.
	Timeout time.Duration `yaml:"timeout"`
	// HistoryDays is how long runs and their rejects are kept. Default: 365.
	HistoryDays int `yaml:"history_days"`
	// Prices replace those in the report's cost estimate, in dollars.
	Prices Prices `yaml:"prices"`
}

// Prices are what AWS charges, in dollars. The defaults are those of us-east-1.
type Prices struct {
	// GBSecond is a second of a 1 GB function. Default: 0.0000133334.
	GBSecond float64 `yaml:"gb_second"`
	// Invocations is a million invocations. Default: 0.20.
	Invocations float64 `yaml:"invocations"`
	// S3Writes is a million PUT, COPY or LIST requests. Default: 5.
	S3Writes float64 `yaml:"s3_writes"`
	// S3Reads is a million GET or HEAD requests. Default: 0.40.
	S3Reads float64 `yaml:"s3_reads"`
	// SQSRequests is a million FIFO requests. Default: 0.50.
	SQSRequests float64 `yaml:"sqs_requests"`
}
