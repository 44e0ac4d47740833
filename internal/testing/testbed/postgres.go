package testbed

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

// PostgresServer is a PostgreSQL server that trusts every login. Its superuser
// is "postgres", its encoding UTF-8, its locale C and its time zone UTC.
type PostgresServer struct {
	bin       string
	data      string
	addr      string
	settings  []string
	process   *Process
	databases atomic.Int64
}

// Postgres starts an empty server, which gives up durability for speed.
func Postgres(t testing.TB) *PostgresServer {
	t.Helper()
	s := newPostgres(t, "--fsync=off", "--shared_buffers=64MB")
	s.Start(t)
	return s
}

// DurablePostgres starts an empty server that syncs each commit to disk, with
// the memory and the log of a stock installation.
func DurablePostgres(t testing.TB) *PostgresServer {
	t.Helper()
	s := newPostgres(t, "--fsync=on", "--synchronous_commit=on", "--shared_buffers=128MB", "--min_wal_size=80MB", "--max_wal_size=1GB")
	resize := postgresCommand(s.bin, "pg_resetwal", "--wal-segsize=16", s.data)
	must(t, dropRoot(resize, s.data))
	output(t, resize)
	s.Start(t)
	return s
}

func newPostgres(t testing.TB, settings ...string) *PostgresServer {
	t.Helper()
	s := &PostgresServer{bin: postgresBin(t), data: serverDir(t), addr: FreeAddr(t), settings: settings}
	must(t, os.CopyFS(s.data, os.DirFS(emptyCluster(t, s.bin))))
	t.Cleanup(func() {
		if s.process != nil {
			s.process.Stop(t, syscall.SIGQUIT)
		}
	})
	return s
}

// Start starts a stopped server on the same port and data.
func (s *PostgresServer) Start(t testing.TB) {
	t.Helper()
	cmd := postgresCommand(s.bin, "postgres", "-D", s.data, "-h", "127.0.0.1", "-p", portOf(s.addr),
		"-c", "unix_socket_directories=", "-c", "max_connections=400", "-c", "timezone=UTC", "-c", "jit=off")
	cmd.Args = append(cmd.Args, s.settings...)
	must(t, dropRoot(cmd, s.data))
	// SIGKILL would leave shared memory behind.
	s.process = start(t, cmd, syscall.SIGQUIT)
	s.process.AwaitOutput(t, "database system is ready to accept")
}

// Stop closes every connection and stops the server.
func (s *PostgresServer) Stop(t testing.TB) {
	t.Helper()
	s.process.Stop(t, syscall.SIGINT)
}

// Addr returns the server's host and port.
func (s *PostgresServer) Addr() string { return s.addr }

// DSN returns the URL that logs user in to database.
func (s *PostgresServer) DSN(user, database string) string {
	dsn := url.URL{Scheme: "postgres", User: url.User(user), Host: s.addr, Path: "/" + database, RawQuery: "sslmode=disable"}
	return dsn.String()
}

// NewDatabase creates an empty database and returns its name. Roles belong to
// the whole server, so a test that shares one can name its roles after it.
func (s *PostgresServer) NewDatabase(t testing.TB) string {
	t.Helper()
	name := fmt.Sprintf("test_%d", s.databases.Add(1))
	s.Exec(t, "postgres", "CREATE DATABASE "+name)
	return name
}

// Exec runs a psql script as the superuser, and fails the test at its first error.
func (s *PostgresServer) Exec(t testing.TB, database, sql string) {
	t.Helper()
	s.Query(t, database, sql)
}

// Query is Exec that returns the rows as `psql -At` prints them, one a line
// with "|" between columns, less the last newline.
func (s *PostgresServer) Query(t testing.TB, database, sql string) string {
	t.Helper()
	cmd := postgresCommand(s.bin, "psql", "-XqAt", "-v", "ON_ERROR_STOP=1", s.DSN("postgres", database))
	cmd.Stdin = strings.NewReader(sql)
	return output(t, cmd)
}

// postgresCommand keeps the user's own PG… variables from the program.
func postgresCommand(bin, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(bin, program), args...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C", "PGCLIENTENCODING=UTF8"}
	cmd.Dir = "/"
	return cmd
}
