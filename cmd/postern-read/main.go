// Command postern-read serves a catalog's read tools over MCP.
package main

import (
	"context"
	"log/slog"
	"os"

	"github.com/postern-mcp/postern/internal/server"
	"github.com/postern-mcp/postern/readserver"
)

func main() {
	os.Exit(server.Main("postern-read", func(ctx context.Context, flags server.Flags, log *slog.Logger) (server.Server, error) {
		return readserver.New(ctx, readserver.Options{Catalog: flags.Catalog, Services: flags.Services, Logger: log})
	}))
}
