package faults

import (
	"slices"
	"strconv"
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

// The tasks. Each needs the backends that its steps use. A receipt settles a row,
// a look-up settles a hold, and only an operator settles any other step.
const (
	// Book and Mix can undo every step, and Pay none.
	Book Backend = "book"
	Pay  Backend = "pay"
	Mix  Backend = "mix"
	// Sign has a step that needs the caller's own token.
	Sign Backend = "sign"
)

// tasks has each one's steps in their order, and the other services that they change.
var tasks = map[Backend]struct {
	steps   []string
	changes []Backend
}{
	Book: {[]string{"row", "hold", "ship"}, []Backend{Postgres}},
	Pay:  {[]string{"row", "ship"}, []Backend{Postgres}},
	Mix:  {[]string{"row", "note", "ship"}, []Backend{MySQL, MCP}},
	Sign: {[]string{"row", "signature", "ship"}, []Backend{Postgres}},
}

// undoOf begins the name of a step's undo.
const undoOf = "undo "

// IsTask reports whether the backend's tool has several effects.
func (b Backend) IsTask() bool { return tasks[b].steps != nil }

// steps names the tool's effects. That of a tool with only one has no name.
func (b Backend) steps() []string {
	if b.IsTask() {
		return tasks[b].steps
	}
	return []string{""}
}

// services are those that the tool changes.
func (b Backend) services() []Backend { return append([]Backend{b}, tasks[b].changes...) }

// AllBackends lists those with one effect that never deduplicate.
var AllBackends = []Backend{Postgres, MySQL, SQLite, HTTP, MCP}

// IsSQL reports whether the backend is a database.
func (b Backend) IsSQL() bool { return b == Postgres || b == MySQL || b == SQLite }

// Tool is the name of the backend's one tool.
func (b Backend) Tool() string { return string(b) + "_record" }

// Effect is one change or undo, as its backend logged it.
type Effect struct {
	Operation, Step, Item, Account string
	Start, End                     time.Time
}

// effectsTable has no key, so it takes the same effect twice.
const effectsTable = `CREATE TABLE effects (
  operation varchar(64), step varchar(64), item varchar(64), account varchar(64), refuse boolean CHECK (NOT refuse), started bigint, ended bigint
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

// effects returns all that the backends have logged, oldest first. What the API refused is apart.
func (c *Cluster) effects(t testing.TB) (effects, refusals []Effect) {
	t.Helper()
	effects, refusals = c.api.logged(t)
	micros := func(text string) time.Time {
		n, err := strconv.ParseInt(text, 10, 64)
		harness.Must(t, err)
		return time.UnixMicro(n)
	}
	for _, db := range c.Databases {
		for line := range strings.Lines(db.Query(t, "SELECT operation, step, item, account, started, ended FROM effects")) {
			row := strings.Split(strings.TrimSpace(line), "|")
			effects = append(effects, Effect{Operation: row[0], Step: row[1], Item: row[2], Account: row[3], Start: micros(row[4]), End: micros(row[5])})
		}
	}
	return inOrder(effects), refusals
}

func inOrder(effects []Effect) []Effect {
	return slices.SortedStableFunc(slices.Values(effects), func(a, b Effect) int { return a.Start.Compare(b.Start) })
}
