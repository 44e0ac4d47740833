// Package sqlspec declares the keys of a database's service, credentials and steps.
package sqlspec

import (
	"regexp"
	"strings"

	"github.com/postern-mcp/postern/internal/backend/spec"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// Backend declares the services of one dialect.
func Backend(dialect sqltext.Dialect) *spec.Backend {
	return &spec.Backend{
		Action:      "sql",
		StepKeys:    []string{"bind", "rows", "safe"},
		Reply:       expr.Fields{"row": expr.Any, "rows": expr.Any, "changed": expr.Int},
		Database:    true,
		Functions:   true,
		ServiceKeys: func(*yamldoc.Node) []string { return []string{"receipts"} },
		Service:     func(n *yamldoc.Node) spec.Service { return loadService(dialect, n) },
		Request:     func(step spec.Step) spec.Request { return loadRequest(dialect, step) },
	}
}

// Login is a credential of a database.
type Login struct {
	Dialect sqltext.Dialect
	// DSN is a database's address and login, or a SQLite file's path.
	DSN setting.Setting
	// Connections bounds each of its pools.
	Connections int
	// Waived names the extensions' tables whose grants to PUBLIC the read-only proof passes over.
	Waived []string
}

// DefaultConnections is the size of a pool, unless its credential gives one.
const DefaultConnections = 16

// Shareable implements spec.Login. SQLite has no logins, and the read server opens its file read-only.
func (l *Login) Shareable() bool { return l.Dialect == sqltext.SQLite }

// NeedsToken implements spec.Login.
func (*Login) NeedsToken() bool { return false }

// TableName is a table's name, with or without its schema, that needs no quotes.
var TableName = regexp.MustCompile(`^([A-Za-z_][A-Za-z0-9_]{0,62}\.)?[A-Za-z_][A-Za-z0-9_]{0,62}$`)

func loadService(dialect sqltext.Dialect, n *yamldoc.Node) spec.Service {
	receipts := n.Get("receipts").Text()
	if receipts != "" && !TableName.MatchString(receipts) {
		n.Get("receipts").Errorf("%q is not a plain table name; write one such as postern_receipts, with letters, digits and _", receipts)
	}
	keys := []string{"dsn", "max_connections"}
	if dialect == sqltext.Postgres {
		keys = append(keys, "waive_tables")
	}
	return spec.Service{Receipts: receipts, CredentialKeys: keys, Login: func(n *yamldoc.Node) spec.Login { return loadLogin(dialect, n) }}
}

func loadLogin(dialect sqltext.Dialect, n *yamldoc.Node) *Login {
	login := &Login{
		Dialect:     dialect,
		DSN:         config.LoadSetting(n.Need("dsn", "give the database's URL, or the SQLite file's path")),
		Connections: n.Get("max_connections").Int(DefaultConnections, 1, 1000),
	}
	for _, item := range n.Get("waive_tables").Items() {
		name := item.Text()
		if name != "" && !strings.Contains(name, ".") {
			item.Errorf("%q has no schema; name the table as the read-only proof does, as in cron.job_run_details", name)
		}
		login.Waived = append(login.Waived, name)
	}
	return login
}
