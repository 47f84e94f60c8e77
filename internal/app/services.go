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
