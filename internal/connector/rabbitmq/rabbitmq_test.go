package rabbitmq_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"tranche/internal/connector/rabbitmq/broker"
	. "tranche/internal/connector/servicetest"
	"tranche/internal/testkit"
)

func TestRabbitMQ(t *testing.T) {
	b, err := broker.Start()
	if errors.Is(err, broker.ErrMissing) {
		testkit.Missing(t, err.Error())
	}
	must(t, err)
	t.Cleanup(b.Stop)
	for name, test := range map[string]func(*testing.T, rabbit){
		"PublishesPersistentMessagesInOrder": publishesInOrder,
		"NeverCountsAnUnroutableMessage":     neverCountsUnroutable,
		"SendsAgainWhatAFullQueueRefuses":    retriesNacks,
		"ALostConfirmationIsADoubt":          lostConfirmation,
		"ResendsTheSameIDsIfIdempotent":      resendsSameIDs,
		"NamesMistakesAndHidesThePassword":   namesMistakes,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			connection, err := amqp.Dial(b.URL)
			must(t, err)
			t.Cleanup(func() { connection.Close() })
			channel, err := connection.Channel()
			must(t, err)
			test(t, rabbit{Broker: b, Channel: channel, t: t, name: name})
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rabbit is the broker as one test sees it, with a queue of the test's name.
type rabbit struct {
	*broker.Broker
	*amqp.Channel
	t    *testing.T
	name string
}

func (r rabbit) declare(arguments amqp.Table) {
	_, err := r.QueueDeclare(r.name, true, false, false, false, arguments)
	must(r.t, err)
}

func (r rabbit) load(input, address, settings string, more ...string) *Job {
	j := Load(r.t, input, `rabbitmq: "${BROKER}", backoff: 20ms, `+settings, more...).Hidden(broker.Password)
	j.Env = []string{"BROKER=" + strings.Replace(r.URL, r.Address, address, 1)}
	return j
}

func (r rabbit) drain() (messages []amqp.Delivery) {
	for {
		message, ok, err := r.Get(r.name, true)
		if err != nil || !ok {
			return messages
		}
		messages = append(messages, message)
	}
}

func distinctIDs(messages []amqp.Delivery) int {
	ids := map[string]bool{}
	for _, message := range messages {
		ids[message.MessageId] = true
	}
	return len(ids)
}

func publishesInOrder(t *testing.T, r rabbit) {
	r.declare(nil)
	r.load(Numbers(1200), r.Address, "queue: "+r.name).Run().Succeeds(1200, 0)
	messages := r.drain()
	for i, m := range messages {
		if string(m.Body) != fmt.Sprintf(`{"id":"%d"}`, i+1) || m.DeliveryMode != amqp.Persistent || m.ContentType != "application/json" {
			t.Fatalf("message %d is %+v", i+1, m)
		}
	}
	if len(messages) != 1200 || distinctIDs(messages) != 1200 {
		t.Fatalf("got %d messages with %d ids", len(messages), distinctIDs(messages))
	}
}

func neverCountsUnroutable(t *testing.T, r rabbit) {
	r.declare(nil)
	must(t, r.QueueBind(r.name, "orders.de", "amq.topic", false, nil))
	j := r.load("id,land\n1,de\n2,xx\n3,de\n", r.Address, `exchange: amq.topic, routing_key: "orders.{land}"`, AllRejects)
	j.Run().Succeeds(2, 1)
	j.Rejected(`2: no queue is bound to the routing key "orders.xx"`)
	r.load(Numbers(3), r.Address, "exchange: amq.topic, routing_key: nowhere").Run().Fails(1, "no queue takes").Counts(0, 0, 3)
	if got := len(r.drain()); got != 2 {
		t.Fatalf("got %d messages", got)
	}
}

func retriesNacks(t *testing.T, r rabbit) {
	r.declare(amqp.Table{"x-max-length": 4, "x-overflow": "reject-publish"})
	j := r.load(Numbers(7), r.Address, "retries: 1, queue: "+r.name)
	j.Run().Fails(1, "a queue is full").Counts(4, 0, 3)
	messages := r.drain()
	j.Resume().Succeeds(7, 0)
	if messages = append(messages, r.drain()...); len(messages) != 7 || distinctIDs(messages) != 7 {
		t.Fatalf("got %d messages with %d ids", len(messages), distinctIDs(messages))
	}
}

// deafOnce passes connections on to the broker, but drops its answers on the first that publishes.
func (r rabbit) deafOnce() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(r.t, err)
	r.t.Cleanup(func() { listener.Close() })
	var used atomic.Bool
	relay := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", r.Address)
		if err != nil {
			return
		}
		defer server.Close()
		var deaf atomic.Bool
		go io.Copy(writerFunc(func(p []byte) (int, error) { //nolint:errcheck // It ends with the connection.
			if deaf.Load() {
				return len(p), nil
			}
			return client.Write(p)
		}), server)
		_, _ = io.Copy(writerFunc(func(p []byte) (int, error) {
			if bytes.Contains(p, []byte("application/json")) && !used.Swap(true) {
				deaf.Store(true)
			}
			return server.Write(p)
		}), client)
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	return listener.Addr().String()
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func lostConfirmation(t *testing.T, r rabbit) {
	r.declare(nil)
	j := r.load(Numbers(5), r.deafOnce(), "batch: 3, timeout: 3s, queue: "+r.name)
	j.Run().Fails(1, "did not confirm").Counts(0, 3, 2)
	j.Resume("--in-doubt", "skip").Succeeds(2, 0)
	if messages := r.drain(); len(messages) != 5 {
		t.Fatalf("got %d messages", len(messages))
	}
}

func resendsSameIDs(t *testing.T, r rabbit) {
	r.declare(nil)
	r.load(Numbers(5), r.deafOnce(), "batch: 3, timeout: 3s, idempotent: true, queue: "+r.name).Run().Succeeds(5, 0)
	if messages := r.drain(); len(messages) != 8 || distinctIDs(messages) != 5 {
		t.Fatalf("got %d messages with %d ids", len(messages), distinctIDs(messages))
	}
}

func namesMistakes(t *testing.T, r rabbit) {
	r.load(Numbers(1), r.Address, "queue: missing").Run().Fails(1, "no queue 'missing'")
	r.load(Numbers(1), r.Address, "exchange: missing").Run().Fails(1, "no exchange 'missing'")
	r.load(Numbers(1), r.Address+"/%zz", "queue: q").Run().Fails(2, "percent-encoded")
	j := r.load(Numbers(1), r.Address, "queue: q")
	j.Env[0] = strings.Replace(j.Env[0], "loader", "stranger", 1)
	j.Run().Fails(1, "username or password")
}
