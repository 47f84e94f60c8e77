// Package rabbitmq publishes rows to RabbitMQ, and counts only those that the broker confirms.
package rabbitmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"tranche/internal/connector"
	"tranche/internal/connector/retry"
	"tranche/internal/connector/send"
	"tranche/internal/job"
	"tranche/internal/record"
	"tranche/internal/run"
)

const (
	defaultBatch  = 500
	maxRoutingKey = 255
)

type service struct {
	pool
	schema  record.Schema
	routing send.Template
}

// NewTarget returns a target that publishes each row as a persistent JSON message.
func NewTarget(env connector.Env, feed connector.Feed, settings job.RabbitMQTarget) (run.Target, error) {
	setup, err := send.NewSetup(env, feed, settings.Sending)
	if err != nil {
		return nil, err
	}
	if (settings.Queue == "") == (settings.Exchange == "") || settings.Queue != "" && settings.RoutingKey != "" {
		return nil, job.Errorf(0, "RabbitMQ needs either a queue, or an exchange with any routing_key")
	}
	s := &service{schema: feed.Schema}
	if s.routing, err = send.ParseTemplate(feed.Schema, "routing_key", settings.RoutingKey); err != nil {
		return nil, err
	}
	for _, name := range []*string{&settings.Queue, &settings.Exchange, &settings.RoutingKey} {
		if *name, err = env.Vault.Expand(context.Background(), *name); err != nil {
			return nil, err
		}
	}
	settings.Batch, settings.Timeout = cmp.Or(settings.Batch, defaultBatch), setup.Pace.Timeout
	s.pool = pool{vault: env.Vault, settings: settings}
	spec := send.Spec{Batch: settings.Batch, Bytes: cmp.Or(settings.MaxBytes, 16<<20), Key: setup.Key, Deduplicated: settings.Idempotent}
	if len(s.routing.Columns) > 0 {
		spec.Label = s.label
	}
	return setup.Target(spec, s)
}

func (s *service) label(dst []byte, row []record.Value) ([]byte, error) {
	start := len(dst)
	dst, err := s.routing.Label(dst, row)
	if err == nil && len(s.routingKey(dst[start:])) > maxRoutingKey {
		return nil, fmt.Errorf("its routing key has more than %d bytes", maxRoutingKey)
	}
	return dst, err
}

func (s *service) routingKey(label []byte) string {
	return s.settings.Queue + s.routing.Fill(s.settings.RoutingKey, label, strings.Clone)
}

func (s *service) Encoder() send.Encode { return send.JSONObjects(s.schema) }

func (s *service) Show(r *send.Request) string {
	return fmt.Sprintf("Publish to exchange %q with routing key %q", s.settings.Exchange, s.settings.Queue+s.settings.RoutingKey) + send.Lines(r.Rows)
}

func (s *service) Check(ctx context.Context) error {
	c, err := s.take(ctx)
	if err == nil {
		c.close()
	}
	return err
}

func (s *service) Send(parent context.Context, r *send.Request) error {
	c, err := s.take(parent)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(parent, s.settings.Timeout)
	defer cancel()
	stop := context.AfterFunc(ctx, c.cut) // A broker that is short of memory stops reading, and a write would hang.
	confirms := s.publish(c, r)
	for _, confirm := range confirms {
		<-confirm.Done()
	}
	err = s.settle(c, r, confirms)
	if timedOut := !stop(); timedOut && send.IsDoubtful(err) {
		return send.Doubtful(fmt.Errorf("RabbitMQ did not confirm within the timeout of %s: look for a memory or disk alarm", s.settings.Timeout))
	} else if !timedOut {
		s.give(c)
	}
	return err
}

func (s *service) publish(c *connection, r *send.Request) (confirms []*amqp.DeferredConfirmation) {
	for _, row := range r.Rows {
		message := amqp.Publishing{ContentType: "application/json", DeliveryMode: amqp.Persistent, MessageId: r.RowID(row), Body: row.Body}
		// Mandatory, or a message that no queue takes would be dropped and confirmed.
		confirm, err := c.channel.PublishWithDeferredConfirm(s.settings.Exchange, s.routingKey(row.Label), true, false, message)
		if err != nil {
			c.cut()
			break
		}
		confirms = append(confirms, confirm)
	}
	return confirms
}

func (s *service) settle(c *connection, r *send.Request, confirms []*amqp.DeferredConfirmation) (failure error) {
	returned := map[string]bool{} // A return comes before its confirmation.
	for len(c.returns) > 0 {
		returned[(<-c.returns).MessageId] = true
	}
	unconfirmed := len(confirms) < len(r.Rows)
	for i, confirm := range confirms {
		switch row, id := r.Rows[i], r.RowID(r.Rows[i]); {
		case returned[id] && len(s.routing.Columns) > 0:
			row.Refuse(fmt.Sprintf("no queue is bound to the routing key %q", s.routingKey(row.Label)))
		case returned[id]:
			failure = fmt.Errorf("no queue takes what is published to exchange %q with routing key %q: bind one", s.settings.Exchange, s.routingKey(nil))
		case confirm.Acked():
			row.Take(id)
		default:
			unconfirmed = true
		}
	}
	switch {
	case !unconfirmed:
		return failure
	case len(confirms) == len(r.Rows) && !c.channel.IsClosed():
		return cmp.Or(failure, retry.Again(errors.New("RabbitMQ refused messages, as it does when a queue is full")))
	}
	cause := <-c.closed
	if cause != nil && cause.Code == amqp.AccessRefused {
		return fmt.Errorf("RabbitMQ: %s", cause.Reason)
	}
	return send.Doubtful(fmt.Errorf("RabbitMQ closed the channel before it confirmed: %w", cmp.Or(cause, amqp.ErrClosed)))
}
