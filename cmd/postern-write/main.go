// Command postern-write serves a catalog's write tools over MCP.
package main

import (
	"context"
	"log/slog"
	"os"

	"github.com/postern-mcp/postern/internal/server"
	"github.com/postern-mcp/postern/writeserver"
)

func main() {
	os.Exit(server.Main("postern-write", func(ctx context.Context, flags server.Flags, log *slog.Logger) (server.Server, error) {
		return writeserver.New(ctx, writeserver.Options{Catalog: flags.Catalog, Services: flags.Services, Logger: log})
	}))
}
