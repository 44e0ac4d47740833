package testbed

import (
	"os/exec"
	"slices"
	"syscall"
	"testing"
)

const howToGetRedis = "install it (apt-get install redis-server, or brew install redis)"

// RedisServer is a Redis server. It keeps nothing on disk unless told to.
type RedisServer struct {
	server, cli string
	args        []string
	addr        string
	tls         *Certificate
	// ready is what the server prints once it listens.
	ready   string
	process *Process
}

// RedisOptions configures a server, or each server of a group.
type RedisOptions struct {
	// TLS, if set, is all that the server speaks, and what it asks of clients.
	TLS *Certificate
	// Args, such as "--appendonly", "yes", override the defaults.
	Args []string
}

// Redis starts an empty server. The arguments override the defaults.
func Redis(t testing.TB, extraArgs ...string) *RedisServer {
	t.Helper()
	return RedisWith(t, RedisOptions{Args: extraArgs})
}

// RedisWith starts an empty server.
func RedisWith(t testing.TB, options RedisOptions) *RedisServer {
	t.Helper()
	s := newRedis(t, options)
	s.Start(t)
	return s
}

func newRedis(t testing.TB, options RedisOptions, moreArgs ...string) *RedisServer {
	t.Helper()
	s := &RedisServer{
		server: Program(t, "redis-server", howToGetRedis),
		cli:    Program(t, "redis-cli", howToGetRedis),
		addr:   FreeAddr(t),
		tls:    options.TLS,
		ready:  "Ready to accept connections",
	}
	listen := []string{"--port", portOf(s.addr)}
	if c := s.tls; c != nil {
		listen = []string{
			"--port", "0", "--tls-port", portOf(s.addr), "--tls-replication", "yes", "--tls-cluster", "yes",
			"--tls-cert-file", c.Cert, "--tls-key-file", c.Key, "--tls-ca-cert-file", c.Cert,
		}
	}
	s.args = slices.Concat([]string{"--bind", "127.0.0.1", "--dir", t.TempDir(), "--save", ""}, listen, moreArgs, options.Args)
	t.Cleanup(func() {
		if s.process != nil {
			s.Stop(t)
		}
	})
	return s
}

// Start starts a stopped server on the same port and folder.
func (s *RedisServer) Start(t testing.TB) {
	t.Helper()
	s.startWith(t)
}

func (s *RedisServer) startWith(t testing.TB, moreArgs ...string) {
	t.Helper()
	s.process = start(t, exec.Command(s.server, slices.Concat(s.args, moreArgs)...), syscall.SIGKILL)
	s.process.AwaitOutput(t, s.ready)
}

// Stop kills the server.
func (s *RedisServer) Stop(t testing.TB) {
	t.Helper()
	s.process.Kill(t)
}

// Addr returns the server's host and port.
func (s *RedisServer) Addr() string { return s.addr }

// URL returns the server's redis:// or rediss:// URL.
func (s *RedisServer) URL() string {
	if s.tls != nil {
		return "rediss://" + s.addr
	}
	return "redis://" + s.addr
}

// Do runs one command and returns its reply as redis-cli prints it, one value
// a line, less the last newline. An error reply fails the test.
func (s *RedisServer) Do(t testing.TB, args ...string) string {
	t.Helper()
	return output(t, s.command(args...))
}

func (s *RedisServer) command(args ...string) *exec.Cmd {
	connect := []string{"-e", "--raw", "-h", "127.0.0.1", "-p", portOf(s.addr)}
	if c := s.tls; c != nil {
		connect = append(connect, "--tls", "--cacert", c.Cert, "--cert", c.Cert, "--key", c.Key)
	}
	return exec.Command(s.cli, append(connect, args...)...)
}
