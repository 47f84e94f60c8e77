package app

import (
	"errors"

	"tranche/internal/connector"
	"tranche/internal/connector/netsuite"
	"tranche/internal/connector/rabbitmq"
	"tranche/internal/connector/rest"
	"tranche/internal/connector/salesforce"
	"tranche/internal/connector/soap"
	"tranche/internal/connector/sqs"
	"tranche/internal/job"
	"tranche/internal/run"
)

func newServiceSource(env connector.Env, s job.Source) (source run.Source, err error) {
	switch {
	case s.REST != nil:
		source, err = rest.NewSource(env, *s.REST)
	case s.SOAP != nil:
		source, err = soap.NewSource(env, *s.SOAP)
	case s.Salesforce != nil:
		source, err = salesforce.NewSource(env, *s.Salesforce)
	default:
		source, err = netsuite.NewSource(env, *s.NetSuite)
	}
	return source, placed(err, 0, "source")
}

func newServiceTarget(env connector.Env, feed connector.Feed, t job.Target) (target run.Target, err error) {
	switch {
	case t.REST != nil:
		target, err = rest.NewTarget(env, feed, *t.REST)
	case t.SOAP != nil:
		target, err = soap.NewTarget(env, feed, *t.SOAP)
	case t.Salesforce != nil:
		target, err = salesforce.NewTarget(env, feed, *t.Salesforce)
	case t.NetSuite != nil:
		target, err = netsuite.NewTarget(env, feed, *t.NetSuite)
	case t.SQS != nil:
		target, err = sqs.NewTarget(env, feed, *t.SQS)
	default:
		target, err = rabbitmq.NewTarget(env, feed, *t.RabbitMQ)
	}
	return target, placed(err, feed.Line, "target "+feed.Name)
}

// placed tells where a mistake is that does not know its own line.
func placed(err error, line int, part string) error {
	if mistake, ok := errors.AsType[*job.Error](err); ok && mistake.Line == 0 {
		return job.Errorf(line, "%s: %s", part, mistake.Message)
	}
	return err
}

// defaultChunkSize is the chunk size of a job that gives none.
func defaultChunkSize(j *job.Job) (int64, error) {
	size := int64(10_000)
	for _, entry := range j.Targets {
		t := entry.Value
		if t.REST != nil && t.REST.Batch == 0 && !rest.IsSingle(*t.REST) || t.SOAP != nil && t.SOAP.Batch == 0 && !soap.IsSingle(*t.SOAP) {
			return 0, job.Errorf(entry.Line, "target %s: say how many records the service takes in one call, with batch or chunking.size", entry.Name)
		}
		if t.Salesforce != nil && !t.Salesforce.Bulk {
			size = salesforce.CollectionSize
		}
	}
	for _, entry := range j.Targets {
		if t := entry.Value.Salesforce; t != nil && t.Bulk { // A job for each small chunk would spend the day's allowance.
			return int64(max(t.Batch, salesforce.BulkSize)), nil
		}
	}
	return size, nil
}

// checkConcurrency refuses more functions than a NetSuite account has room for, since they cannot share its limit.
func checkConcurrency(j *job.Job, threads int) error {
	open := map[string]int{}
	if s := j.Source.NetSuite; s != nil {
		open[s.URL]++
	}
	for _, entry := range j.Targets {
		if t := entry.Value.NetSuite; t != nil {
			if open[t.URL] += threads; open[t.URL] > netsuite.Concurrency(t.NetSuite) {
				return job.Errorf(entry.Line, "target %s: on AWS this job would have %d calls open with NetSuite, and its concurrency is %d: lower chunking.threads, or raise concurrency",
					entry.Name, open[t.URL], netsuite.Concurrency(t.NetSuite))
			}
		}
	}
	return nil
}
