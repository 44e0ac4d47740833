package drivers

import (
	"context"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/backend/files"
	"github.com/postern-mcp/postern/internal/backend/http"
	"github.com/postern-mcp/postern/internal/backend/mcp"
	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/value"
)

// Describe shows an author what a request sends, less its credential. It sends nothing, and masks no argument.
func Describe(ctx context.Context, request backend.Request) (value.Object, error) {
	switch request.Step.Credential.Service.Type {
	case catalog.HTTPAPI:
		return http.Describe(ctx, request)
	case catalog.Upstream:
		return mcp.Describe(ctx, request)
	case catalog.Files:
		return files.Describe(ctx, request)
	default:
		return sql.Describe(ctx, request)
	}
}
