package main

import (
	"fmt"
	"strings"

	"tranche/bench/fanout"
	"tranche/bench/workload"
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
	server := fanout.NewServer(fanout.CallTime)
	t.Defer(server.Close)
	_, fields, _ := strings.Cut(workload.OrdersJob, "  fields:")
	fields, _, _ = strings.Cut(fields, "targets:")
	t.Job = "source: {database: 'sqlite:orders.db', table: orders, page_size: 5000, types: {unit_price: decimal, ordered_at: timestamp}}\n" +
		"transform:\n  fields:" + fields + fmt.Sprintf("chunking: {size: 5000, threads: %d}\ntargets:\n", fanOutThreads)
	for _, name := range endpoints {
		t.Job += fmt.Sprintf("  %s: {rest: '%s/%[1]s', batch: %[3]d, idempotent: %t}\n", name, server.URL, fanOutBatch, f.idempotent)
	}
	takeAudit := func() (int, error) { return 0, nil }
	if f.queues {
		audit, err := rabbitMQTarget(t)
		if err != nil {
			return err
		}
		t.Job += "  events: {sqs: '" + server.URL + "/111122223333/events'}\n  audit: {" + audit.settings + "}\n"
		t.Env, takeAudit = server.AWSEnv(), audit.take
	}
	t.Reset = func() error {
		server.TakeCounts()
		_, err := takeAudit()
		return err
	}
	t.Check = func() error {
		counts := server.TakeCounts()
		for _, name := range endpoints {
			if c := counts[name]; c.Records != t.Rows || c.Calls != t.Rows/fanOutBatch || c.Peak > fanOutThreads {
				return fmt.Errorf("%s got %+v", name, c)
			}
		}
		audited, err := takeAudit()
		if events := counts["events"].Records; f.queues && err == nil && (events != t.Rows || audited != t.Rows) {
			err = fmt.Errorf("SQS got %d messages, and RabbitMQ %d", events, audited)
		}
		return err
	}
	return fanout.CreateOrders(t.Ctx, t.Path("orders.db"), t.Rows)
}
