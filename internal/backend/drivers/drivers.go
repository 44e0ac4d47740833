// Package drivers lists the backends that a server can read from.
package drivers

import (
	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/backend/files"
	"github.com/postern-mcp/postern/internal/backend/http"
	"github.com/postern-mcp/postern/internal/backend/mcp"
	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/backend/sql/mysql"
	"github.com/postern-mcp/postern/internal/backend/sql/postgres"
	"github.com/postern-mcp/postern/internal/backend/sql/sqlite"
	"github.com/postern-mcp/postern/internal/catalog"
)

// Databases holds how to connect to each kind of database.
var Databases = map[catalog.Type]sql.Dial{
	catalog.Postgres: postgres.Dial,
	catalog.MySQL:    mysql.Dial,
	catalog.SQLite:   sqlite.Dial,
}

// New implements backend.NewDriver.
func New(c *catalog.Credential, options backend.Options) (backend.Driver, error) {
	switch kind := c.Service.Type; kind {
	case catalog.HTTPAPI:
		return http.NewDriver(c, options)
	case catalog.Upstream:
		return mcp.NewDriver(c, options)
	case catalog.Files:
		return files.NewDriver(c, options)
	default:
		return sql.NewDriver(Databases[kind], c, options)
	}
}
