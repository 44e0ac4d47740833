package testbed

import (
	"os/exec"
	"syscall"
	"testing"
)

const howToGetRedis = "install it (apt-get install redis-server, or brew install redis)"

// RedisServer is a Redis server. It keeps nothing on disk unless told to.
type RedisServer struct {
	server, cli string
	args        []string
	addr        string
	process     *Process
}

// Redis starts an empty server. The arguments, such as "--appendonly", "yes",
// override the defaults.
func Redis(t testing.TB, extraArgs ...string) *RedisServer {
	t.Helper()
	s := &RedisServer{
		server: Program(t, "redis-server", howToGetRedis),
		cli:    Program(t, "redis-cli", howToGetRedis),
		addr:   FreeAddr(t),
	}
	s.args = append([]string{"--bind", "127.0.0.1", "--port", portOf(s.addr), "--dir", t.TempDir(), "--save", ""}, extraArgs...)
	t.Cleanup(func() {
		if s.process != nil {
			s.Stop(t)
		}
	})
	s.Start(t)
	return s
}

// Start starts a stopped server on the same port and folder.
func (s *RedisServer) Start(t testing.TB) {
	t.Helper()
	s.process = start(t, exec.Command(s.server, s.args...), syscall.SIGKILL)
	s.process.AwaitOutput(t, "Ready to accept connections")
}

// Stop kills the server.
func (s *RedisServer) Stop(t testing.TB) {
	t.Helper()
	s.process.Kill(t)
}

// Addr returns the server's host and port.
func (s *RedisServer) Addr() string { return s.addr }

// URL returns the server's redis:// URL.
func (s *RedisServer) URL() string { return "redis://" + s.addr }

// Do runs one command and returns its reply as redis-cli prints it, one value
// a line, less the last newline. An error reply fails the test.
func (s *RedisServer) Do(t testing.TB, args ...string) string {
	t.Helper()
	return output(t, exec.Command(s.cli, append([]string{"-e", "--raw", "-h", "127.0.0.1", "-p", portOf(s.addr)}, args...)...))
}
