// Package writers lists the backends that the write server can change. The read server does not link it.
package writers

import (
	"fmt"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/backend/drivers"
	"github.com/postern-mcp/postern/internal/backend/http"
	"github.com/postern-mcp/postern/internal/backend/http/httpwrite"
	"github.com/postern-mcp/postern/internal/backend/mcp"
	"github.com/postern-mcp/postern/internal/backend/mcp/mcpwrite"
	"github.com/postern-mcp/postern/internal/backend/sql/sqlwrite"
	"github.com/postern-mcp/postern/internal/catalog"
)

// NewDriver is drivers.New for the write server, which alone can have a sandbox.
func NewDriver(c *catalog.Credential, options backend.Options) (backend.Driver, error) {
	if c.Sandboxed {
		return sqlwrite.NewSandbox(drivers.Databases[c.Service.Type], c, options)
	}
	return drivers.New(c, options)
}

// New returns the credential's Writer. That of an API or an upstream shares the credential's driver.
func New(c *catalog.Credential, driver backend.Driver, options backend.Options) (backend.Writer, error) {
	if sandbox, ok := driver.(*sqlwrite.Sandbox); ok {
		return sandbox, nil
	}
	switch kind := c.Service.Type; kind {
	case catalog.Postgres, catalog.MySQL, catalog.SQLite:
		return sqlwrite.New(drivers.Databases[kind], c, options)
	case catalog.HTTPAPI:
		return httpwrite.New(driver.(*http.Client), c.Service.Idempotency), nil
	case catalog.Upstream:
		return mcpwrite.New(driver.(*mcp.Client)), nil
	default:
		return nil, fmt.Errorf("nothing can write to the type %s", kind)
	}
}

// ReceiptsDDL returns the SQL that creates a table of receipts.
func ReceiptsDDL(dialect, table string) (string, error) { return sqlwrite.ReceiptsDDL(dialect, table) }
