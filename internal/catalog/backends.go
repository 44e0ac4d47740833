package catalog

import (
	"slices"

	"github.com/postern-mcp/postern/internal/backend/files/filespec"
	"github.com/postern-mcp/postern/internal/backend/http/httpspec"
	"github.com/postern-mcp/postern/internal/backend/mcp/mcpspec"
	"github.com/postern-mcp/postern/internal/backend/spec"
	"github.com/postern-mcp/postern/internal/backend/sql/sqlspec"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// Type is a kind of backend, as a service's `type` spells it.
type Type string

// The kinds of backend.
const (
	Postgres Type = "postgres"
	MySQL    Type = "mysql"
	SQLite   Type = "sqlite"
	HTTPAPI  Type = "http"
	Upstream Type = "mcp"
	Files    Type = "files"
)

// backends holds what each kind declares. Package drivers has the list of their clients.
var backends = map[Type]*spec.Backend{
	Postgres: sqlspec.Backend(sqltext.Postgres),
	MySQL:    sqlspec.Backend(sqltext.MySQL),
	SQLite:   sqlspec.Backend(sqltext.SQLite),
	HTTPAPI:  httpspec.Backend,
	Upstream: mcpspec.Backend,
	Files:    filespec.Backend,
}

func loadType(n *yamldoc.Node) Type {
	return yamldoc.OneOf(n.Need("type", "write postgres, mysql, sqlite, http, mcp or files"), "", Postgres, MySQL, SQLite, HTTPAPI, Upstream, Files)
}

// anyServiceKeys lists the keys that a service of some type may have.
func anyServiceKeys() []string {
	keys := slices.Clone(serviceKeys)
	for _, backend := range backends {
		keys = append(keys, backend.ServiceKeys(nil)...)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
