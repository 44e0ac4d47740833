package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// ForgetsSessions is a PgBouncer setting that resets a session after each
// transaction, so that whatever relies on one fails at once and not by chance.
const ForgetsSessions = "server_reset_query_always = 1"

// Pooler is PgBouncer in transaction mode, before every database and login of a server.
type Pooler struct {
	server *PostgresServer
	addr   string
}

// PgBouncer starts a Pooler. Each setting is a line of its configuration.
func PgBouncer(t testing.TB, server *PostgresServer, settings ...string) *Pooler {
	t.Helper()
	program, err := exec.LookPath("/usr/sbin/pgbouncer")
	if err != nil {
		program = Program(t, "pgbouncer", "install it (apt-get install pgbouncer, or brew install pgbouncer)")
	}
	p, dir := &Pooler{server: server, addr: FreeAddr(t)}, serverDir(t)
	config := fmt.Appendf(nil, pgbouncerConfig, portOf(server.addr), portOf(p.addr), strings.Join(settings, "\n"))
	must(t, os.WriteFile(filepath.Join(dir, "pgbouncer.ini"), config, 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "users"), []byte(`"postgres" ""`+"\n"), 0o600))
	cmd := exec.Command(program, "pgbouncer.ini")
	cmd.Dir = dir
	must(t, dropRoot(cmd, dir))
	StartProcess(t, cmd).AwaitOutput(t, "process up")
	return p
}

const pgbouncerConfig = `[databases]
* = host=127.0.0.1 port=%s auth_user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = trust
auth_file = users
pool_mode = transaction
server_round_robin = 1
server_idle_timeout = 5
max_client_conn = 500
log_connections = 0
log_disconnections = 0
%s
`

// Addr returns the pooler's host and port.
func (p *Pooler) Addr() string { return p.addr }

// Route turns a DSN of the server into one that goes through the pooler.
func (p *Pooler) Route(dsn string) string { return strings.Replace(dsn, p.server.addr, p.addr, 1) }
