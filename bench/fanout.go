package main

import (
	"errors"
	"fmt"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"tranche/bench/fanout"
	"tranche/bench/workload"
	"tranche/internal/connector/rabbitmq/broker"
)

const (
	fanOutThreads = 20
	fanOutBatch   = 500
)

// fanOutCases mostly wait: 2,400 calls of 200 ms to each endpoint, 20 at once, cannot end before 24 s.
func fanOutCases() []Case {
	return []Case{
		{Name: "fan-out, 3 endpoints", UsualOnly: true, SetUp: fanOut{idempotent: true}.setUp},
		{Name: "fan-out, 3 endpoints without idempotency keys", UsualOnly: true, SetUp: fanOut{}.setUp},
		{Name: "fan-out, 3 endpoints, SQS and RabbitMQ", UsualOnly: true, SetUp: fanOut{idempotent: true, queues: true}.setUp},
	}
}

// fanOut loads a database of orders into three slow endpoints.
type fanOut struct{ idempotent, queues bool }

var endpoints = []string{"billing", "shipping", "crm"}

func (f fanOut) setUp(t *Trial) error {
	server := fanout.NewServer()
	t.Defer(server.Close)
	_, fields, _ := strings.Cut(workload.OrdersJob, "  fields:")
	fields, _, _ = strings.Cut(fields, "targets:")
	t.Job = "source: {database: 'sqlite:orders.db', table: orders, page_size: 5000, types: {unit_price: decimal, ordered_at: timestamp}}\n" +
		"transform:\n  fields:" + fields + fmt.Sprintf("chunking: {size: 5000, threads: %d}\ntargets:\n", fanOutThreads)
	for _, name := range endpoints {
		t.Job += fmt.Sprintf("  %s: {rest: '%s/%[1]s', batch: %[3]d, idempotent: %t}\n", name, server.URL, fanOutBatch, f.idempotent)
	}
	t.Reset = func() error { server.TakeCounts(); return nil }
	t.Check = func() error {
		counts := server.TakeCounts()
		for _, name := range endpoints {
			if c := counts[name]; c.Records != t.Rows || c.Calls != t.Rows/fanOutBatch || c.Peak > fanOutThreads {
				return fmt.Errorf("%s got %+v", name, c)
			}
		}
		if c := counts["events"]; f.queues && c.Records != t.Rows {
			return fmt.Errorf("the SQS queue got %+v", c)
		}
		return nil
	}
	if f.queues {
		t.Job, t.Env = t.Job+"  events: {sqs: '"+server.URL+"/111122223333/events'}\n", server.AWSEnv()
		if err := addRabbitMQ(t); err != nil {
			return err
		}
	}
	return fanout.CreateOrders(t.Ctx, t.Path("orders.db"), t.Rows)
}

// addRabbitMQ adds a durable queue on a real broker to a trial's targets, its Reset and its Check.
func addRabbitMQ(t *Trial) error {
	b, err := broker.Start()
	if err != nil {
		return err
	}
	t.Defer(b.Stop)
	connection, err := amqp.Dial(b.URL)
	if err != nil {
		return err
	}
	channel, err := connection.Channel()
	if err != nil {
		return err
	}
	t.Job += "  audit: {rabbitmq: '" + b.URL + "', queue: audit}\n"
	reset, check := t.Reset, t.Check
	t.Reset = func() error {
		_, err := channel.QueuePurge("audit", false)
		return errors.Join(err, reset())
	}
	t.Check = func() error {
		queue, err := channel.QueueDeclarePassive("audit", true, false, false, false, nil)
		if err == nil && queue.Messages != t.Rows {
			err = fmt.Errorf("RabbitMQ has %d messages", queue.Messages)
		}
		return errors.Join(err, check())
	}
	_, err = channel.QueueDeclare("audit", true, false, false, false, nil)
	return err
}
