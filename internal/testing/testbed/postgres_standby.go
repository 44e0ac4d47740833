package testbed

import (
	"os"
	"strings"
	"syscall"
	"testing"
)

// PostgresPair is a primary and its synchronous standby.
type PostgresPair struct{ primary, standby *PostgresServer }

// PostgresWithStandby starts an empty pair.
func PostgresWithStandby(t testing.TB) *PostgresPair {
	t.Helper()
	p := &PostgresPair{primary: Postgres(t), standby: Postgres(t)}
	// The standby inherits these, so once promoted it too commits nothing alone.
	p.primary.Exec(t, "postgres", `ALTER SYSTEM SET synchronous_standby_names = '*';
		ALTER SYSTEM SET wal_keep_size = '64MB';
		SELECT pg_reload_conf();`)
	p.standby.Stop(t)
	p.rebuildStandby(t)
	return p
}

// Primary returns the server that takes writes at the moment.
func (p *PostgresPair) Primary(testing.TB) *PostgresServer { return p.primary }

// Standby returns the other.
func (p *PostgresPair) Standby(testing.TB) *PostgresServer { return p.standby }

// DSN returns a URL that names both servers, and picks the one that takes writes.
func (p *PostgresPair) DSN(user, database string) string {
	both := p.standby.addr + "," + p.primary.addr
	return strings.Replace(p.primary.DSN(user, database), p.primary.addr, both, 1) + "&target_session_attrs=read-write"
}

// Failover crashes the primary and promotes the standby. It returns once the
// crashed server has been rebuilt as the new standby.
func (p *PostgresPair) Failover(t testing.TB) {
	t.Helper()
	p.primary.process.Stop(t, syscall.SIGQUIT)
	p.primary, p.standby = p.standby, p.primary
	if got := p.primary.Query(t, "postgres", "SELECT pg_promote()"); got != "t" {
		t.Fatalf("the standby was not promoted:\n%s", p.primary.process.Output())
	}
	p.rebuildStandby(t)
}

func (p *PostgresPair) rebuildStandby(t testing.TB) {
	t.Helper()
	s := p.standby
	must(t, os.RemoveAll(s.data))
	must(t, os.Mkdir(s.data, 0o700))
	backup := postgresCommand(s.bin, "pg_basebackup", "--pgdata", s.data, "--dbname", p.primary.DSN("postgres", "postgres"),
		"--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest",
		// A backup that streams would count as the synchronous standby.
		"--wal-method=fetch")
	must(t, dropRoot(backup, s.data))
	output(t, backup)
	s.Start(t)
	s.process.Await(t, "the standby to be synchronous", func() bool {
		return p.primary.Query(t, "postgres", "SELECT state, sync_state FROM pg_stat_replication") == "streaming|sync"
	})
}
