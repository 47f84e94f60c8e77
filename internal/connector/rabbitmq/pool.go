package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"tranche/internal/connector/retry"
	"tranche/internal/job"
	"tranche/internal/secret"
)

// maxIdle is short, since a function that was frozen cannot know whether the broker has hung up.
const maxIdle = 5 * time.Second

// connection is one worker's own, so that cutting it off leaves no other worker in doubt.
type connection struct {
	socket   net.Conn
	broker   *amqp.Connection
	channel  *amqp.Channel
	returns  chan amqp.Return
	closed   chan *amqp.Error
	lastUsed time.Time
}

func (c *connection) cut() { c.socket.Close() }

func (c *connection) close() { _ = c.broker.CloseDeadline(time.Now().Add(time.Second)) }

// pool keeps the connections that no worker is using.
type pool struct {
	vault    *secret.Vault
	settings job.RabbitMQTarget

	mu   sync.Mutex
	idle []*connection
}

func (p *pool) take(ctx context.Context) (*connection, error) {
	p.mu.Lock()
	p.idle = slices.DeleteFunc(p.idle, func(c *connection) bool {
		stale := c.channel.IsClosed() || time.Since(c.lastUsed) > maxIdle
		if stale {
			go c.close()
		}
		return stale
	})
	if last := len(p.idle) - 1; last >= 0 {
		defer p.mu.Unlock()
		c := p.idle[last]
		p.idle = p.idle[:last]
		return c, nil
	}
	p.mu.Unlock()
	return p.connect(ctx)
}

func (p *pool) give(c *connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.lastUsed = time.Now().Round(0) // by the wall clock, which also runs while a function is frozen
	p.idle = append(p.idle, c)
}

// Close closes the idle connections.
func (p *pool) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.idle {
		c.close()
	}
	p.idle = nil
	return nil
}

func (p *pool) connect(ctx context.Context) (*connection, error) {
	address, err := p.vault.ExpandURL(ctx, p.settings.URL)
	if err != nil {
		return nil, err
	}
	if _, err := amqp.ParseURI(address); err != nil { // Its error would quote the password.
		return nil, job.Errorf(0, "rabbitmq must be a URL such as amqps://user:password@host/vhost, with special characters percent-encoded")
	}
	ctx, cancel := context.WithTimeout(ctx, p.settings.Timeout)
	defer cancel()
	c, stop := new(connection), func() bool { return true }
	c.broker, err = amqp.DialConfig(address, amqp.Config{Dial: func(network, host string) (_ net.Conn, err error) {
		if c.socket, err = new(net.Dialer).DialContext(ctx, network, host); err == nil {
			stop = context.AfterFunc(ctx, c.cut)
		}
		return c.socket, err
	}})
	if err == nil {
		err = p.open(c)
	}
	if stop() && err == nil {
		return c, nil
	}
	if c.socket != nil {
		c.cut()
	}
	if refusal, ok := errors.AsType[*amqp.Error](err); ok && (refusal.Code == amqp.AccessRefused || refusal.Code == amqp.NotFound || refusal.Code == amqp.NotAllowed) {
		return nil, fmt.Errorf("RabbitMQ: %s", refusal.Reason)
	}
	return nil, retry.Again(errors.New("connect to RabbitMQ: " + fmt.Sprint(err)))
}

// open opens a channel that confirms, and sees that the queue or exchange exists.
func (p *pool) open(c *connection) (err error) {
	if c.channel, err = c.broker.Channel(); err != nil {
		return err
	}
	c.returns = c.channel.NotifyReturn(make(chan amqp.Return, p.settings.Batch))
	c.closed = c.channel.NotifyClose(make(chan *amqp.Error, 1))
	if p.settings.Queue != "" {
		_, err = c.channel.QueueDeclarePassive(p.settings.Queue, true, false, false, false, nil)
	} else {
		err = c.channel.ExchangeDeclarePassive(p.settings.Exchange, amqp.ExchangeDirect, true, false, false, false, nil)
	}
	if err != nil {
		return err
	}
	return c.channel.Confirm(false)
}
