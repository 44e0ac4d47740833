// Command postern-login signs people in to MCP clients, through any OIDC provider.
package main

import (
	"context"
	"log/slog"
	"os"

	"github.com/postern-mcp/postern/internal/server"
	"github.com/postern-mcp/postern/loginserver"
)

func main() {
	os.Exit(server.Main("postern-login", func(ctx context.Context, flags server.Flags, log *slog.Logger) (server.Server, error) {
		return loginserver.New(ctx, loginserver.Options{Catalog: flags.Catalog, Services: flags.Services, Logger: log})
	}))
}
