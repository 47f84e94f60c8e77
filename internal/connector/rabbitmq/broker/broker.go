// Package broker starts a throw-away RabbitMQ, for tests and benchmarks. It listens only on loopback.
package broker

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Password is that of the user "loader".
const Password = "throwAwayPassword"

// ErrMissing says that RabbitMQ is not installed.
var ErrMissing = errors.New("rabbitmq-server or epmd is not on the PATH")

// Broker is a running RabbitMQ.
type Broker struct {
	Address string // host and port
	URL     string

	dir       string
	processes []*exec.Cmd
}

// Start returns once the broker takes connections. The caller stops it.
func Start() (_ *Broker, err error) {
	server, err := exec.LookPath("/usr/lib/rabbitmq/bin/rabbitmq-server") // Debian's command on the PATH would change the user.
	if err != nil {
		server, _ = exec.LookPath("rabbitmq-server")
	}
	if _, err := exec.LookPath("epmd"); err != nil || server == "" {
		return nil, ErrMissing
	}
	ports, err := freePorts(3)
	if err != nil {
		return nil, err
	}
	b := &Broker{Address: "127.0.0.1:" + ports[0]}
	b.URL = "amqp://loader:" + Password + "@" + b.Address
	if b.dir, err = os.MkdirTemp("", "rabbitmq-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			b.Stop()
		}
	}()
	config := "listeners.tcp.default = " + b.Address + "\ndefault_user = loader\ndefault_pass = " + Password + "\ndistribution.listener.interface = 127.0.0.1\n"
	if err := os.WriteFile(b.path("rabbitmq.conf"), []byte(config), 0o600); err != nil {
		return nil, err
	}
	env := []string{
		"HOME=" + b.dir, "ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT=" + ports[1], "RABBITMQ_DIST_PORT=" + ports[2],
		"ERL_AFLAGS=-start_epmd false +sbwt none -kernel inet_dist_use_interface {127,0,0,1}",
		// A node that is named from the start skips RabbitMQ's trial of the distribution port, which is on all interfaces.
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-sname tranche@localhost",
		"RABBITMQ_NODENAME=tranche@localhost", "RABBITMQ_CONFIG_FILE=" + b.path("rabbitmq.conf"), "RABBITMQ_CONF_ENV_FILE=" + b.path("none"),
		"RABBITMQ_MNESIA_BASE=" + b.path("data"), "RABBITMQ_LOG_BASE=" + b.path("log"), "RABBITMQ_ENABLED_PLUGINS_FILE=" + b.path("plugins"),
		"RUNNING_UNDER_SYSTEMD=true", // The script then becomes the broker, and leaves no child behind.
	}
	if err := cmp.Or(b.launch("epmd", env), b.launch(server, env)); err != nil {
		return nil, err
	}
	var output []byte
	for start := time.Now(); time.Since(start) < 3*time.Minute; time.Sleep(200 * time.Millisecond) {
		if connection, err := amqp.Dial(b.URL); err == nil {
			return b, connection.Close()
		}
		if output, _ = os.ReadFile(b.path("rabbitmq-server.out")); bytes.Contains(output, []byte("BOOT FAILED")) {
			break
		}
	}
	return nil, fmt.Errorf("RabbitMQ did not start:\n%s", output)
}

func (b *Broker) path(name string) string { return filepath.Join(b.dir, name) }

func (b *Broker) launch(program string, env []string) error {
	output, err := os.Create(b.path(filepath.Base(program) + ".out"))
	if err != nil {
		return err
	}
	defer output.Close()
	cmd := exec.Command(program)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = b.dir, append(os.Environ(), env...), output, output
	if err = cmd.Start(); err == nil {
		b.processes = append(b.processes, cmd)
	}
	return err
}

// Stop ends the broker and removes its files.
func (b *Broker) Stop() {
	for _, cmd := range b.processes {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	os.RemoveAll(b.dir)
}

func freePorts(n int) (ports []string, err error) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ports = append(ports, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports, nil
}
