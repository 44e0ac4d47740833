package effect_test

import (
	"crypto/rand"
	"database/sql"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/backend/writers"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/engine/gate"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/effect"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

var (
	suite    testbed.Suite
	postgres = testbed.Shared(&suite, testbed.Postgres)
	mariadb  = testbed.Shared(&suite, testbed.MariaDB)
)

func TestMain(m *testing.M) {
	defer suite.Close()
	m.Run()
}

const everywhere, onServers = "postgres mysql sqlite", "postgres mysql"

const schema = `CREATE TABLE products (id integer PRIMARY KEY, price integer);
	CREATE TABLE orders (product integer, price integer);
	INSERT INTO products VALUES (1, 10), (2, 20), (3, 30);`

// functions gives each server buy, which makes an order, and twice, which changes nothing.
var functions = map[string][]string{
	"postgres": {
		"CREATE FUNCTION buy(n integer) RETURNS integer LANGUAGE plpgsql AS 'BEGIN IF n > 0 THEN INSERT INTO orders VALUES (n, 0); END IF; RETURN 1; END'",
		"CREATE FUNCTION twice(n integer) RETURNS integer IMMUTABLE LANGUAGE sql AS 'SELECT n * 2'",
	},
	"mysql": {
		"CREATE FUNCTION buy(n integer) RETURNS integer DETERMINISTIC BEGIN IF n > 0 THEN INSERT INTO orders VALUES (n, 0); END IF; RETURN 1; END",
		"CREATE FUNCTION twice(n integer) RETURNS integer DETERMINISTIC NO SQL RETURN n * 2",
	},
}

// shop is a real database, which owner reaches without the code under test.
type shop struct {
	*testing.T
	dialect, name, dsn string
	owner              *sql.DB
}

func on(t *testing.T, dialects, name string, test func(*shop)) {
	for dialect := range strings.FieldsSeq(dialects) {
		t.Run(name+"/"+dialect, func(t *testing.T) { test(newShop(t, dialect)) })
	}
}

func newShop(t *testing.T, dialect string) *shop {
	s := &shop{T: t, dialect: dialect, dsn: filepath.Join(t.TempDir(), "shop.db")}
	driver, address := dialect, s.dsn
	switch dialect {
	case "postgres":
		s.name = postgres(t).NewDatabase(t)
		s.dsn = postgres(t).DSN("postgres", s.name)
		driver, address = "pgx", s.dsn
	case "mysql":
		s.name = mariadb(t).NewDatabase(t)
		s.dsn, address = mariadb(t).DSN("root", "", s.name), fmt.Sprintf("root@tcp(%s)/%s?multiStatements=true", mariadb(t).Addr(), s.name)
	}
	var err error
	s.owner, err = sql.Open(driver, address)
	s.must(err)
	t.Cleanup(func() { s.owner.Close() })
	receipts, err := writers.ReceiptsDDL(dialect, "receipts")
	s.must(err)
	s.exec(receipts + schema)
	for _, function := range functions[dialect] {
		s.exec(function)
	}
	return s
}

func (s *shop) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *shop) exec(script string) {
	s.Helper()
	_, err := s.owner.ExecContext(s.Context(), script)
	s.must(err)
}

func (s *shop) number(query string) (n int) {
	s.Helper()
	s.must(s.owner.QueryRowContext(s.Context(), query).Scan(&n))
	return n
}

func (s *shop) want(query string, want int) {
	s.Helper()
	if got := s.number(query); got != want {
		s.Errorf("%s: got %d, want %d", query, got, want)
	}
}

// write is a write tool with its runner.
type write struct {
	*shop
	tool   *catalog.Tool
	runner *effect.Runner
}

// load makes a tool of keys that are written as in a YAML flow map. Its `go: f` is the function.
func (s *shop) load(keys string, f tool.Func) write {
	s.Helper()
	file := filepath.Join(s.TempDir(), "postern.yaml")
	s.must(os.WriteFile(file, fmt.Appendf(nil, `services: {shop: {type: %s, receipts: receipts, credentials: {clerk: {dsn: %q}},
  write: {order: {does: Order it., credential: clerk, timeout: 60s, %s}}}}`, s.dialect, s.dsn, keys), 0o600))
	c, err := catalog.Load(catalog.Source{File: file})
	s.must(err)
	s.must(catalog.Link(c.WriteTools(), map[string]tool.Func{"f": f}))
	runner, err := effect.Connect(c.WriteTools(), new(gate.Gates), backend.Options{Limits: c.Limits, Logger: slog.New(slog.DiscardHandler)})
	s.must(err)
	s.Cleanup(runner.Close)
	return write{s, c.WriteTools()[0], runner}
}

// look runs the preview, as the gates do.
func (w write) look() engine.Input {
	w.Helper()
	preview, err := w.runner.Preview(w.Context(), w.tool, engine.Input{})
	w.must(err)
	return engine.Input{Preview: preview}
}

// run returns the result as JSON, or else the status and the error's code.
func (w write) run(in engine.Input) string {
	outcome := w.runner.Run(w.Context(), w.tool, in, rand.Text())
	if outcome.Status == operation.Succeeded {
		return string(value.JSON(outcome.Result))
	}
	w.Log(outcome.Err)
	return fmt.Sprint(outcome.Status, " ", tool.AsError(outcome.Err).Code)
}

func (w write) wantRun(in engine.Input, want string) {
	w.Helper()
	if got := w.run(in); got != want {
		w.Errorf("got %s, want %s", got, want)
	}
}

const rejected, stale, oneRow = "failed rejected", "failed stale", `{"rows_changed":1}`
