package faults

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
)

// Backend is a service of the cluster's catalog.
type Backend string

// The SQL backends settle by receipts, and HTTP and MCP by a look-up. None of
// them deduplicates. Keyed is an API that honours idempotency keys, and so
// settles by a resend.
const (
	Postgres Backend = "postgres"
	MySQL    Backend = "mysql"
	SQLite   Backend = "sqlite"
	HTTP     Backend = "http"
	MCP      Backend = "mcp"
	Keyed    Backend = "keyed"
)

// AllBackends lists those that never deduplicate.
var AllBackends = []Backend{Postgres, MySQL, SQLite, HTTP, MCP}

// IsSQL reports whether the backend is a database.
func (b Backend) IsSQL() bool { return b == Postgres || b == MySQL || b == SQLite }

// Tool is the name of the backend's one tool.
func (b Backend) Tool() string { return string(b) + "_record" }

// Effect is one change, as its backend logged it.
type Effect struct {
	Backend                  Backend
	Operation, Item, Account string
	Start, End               time.Time
}

// effectsTable has no key, so it takes the same effect twice.
const effectsTable = `CREATE TABLE effects (
  operation varchar(64), item varchar(64), account varchar(64), refuse boolean CHECK (NOT refuse), started bigint, ended bigint
)`

// startBackend returns the backend's own address.
func (c *Cluster) startBackend(t testing.TB, backend Backend) string {
	t.Helper()
	switch {
	case backend == MCP:
		return c.api.url + "/mcp"
	case !backend.IsSQL():
		return c.api.url
	}
	db := harness.NewDatabase(t, harness.Dialect(backend), ddl(t, "receipts", string(backend))+effectsTable)
	c.Databases[backend] = db
	if backend == MySQL {
		return db.Writer + "?tls=false" // A Link must see the statements.
	}
	return db.Writer
}

// Effects returns all that the backends have logged.
func (c *Cluster) Effects(t testing.TB) []Effect {
	t.Helper()
	effects := c.api.logged(t)
	for backend, db := range c.Databases {
		for row := range strings.Lines(db.Query(t, "SELECT operation, item, account, started, ended FROM effects")) {
			e := Effect{Backend: backend}
			var started, ended int64
			_, err := fmt.Sscan(strings.ReplaceAll(row, "|", " "), &e.Operation, &e.Item, &e.Account, &started, &ended)
			harness.Must(t, err)
			e.Start, e.End = time.UnixMicro(started), time.UnixMicro(ended)
			effects = append(effects, e)
		}
	}
	return effects
}
