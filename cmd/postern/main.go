// Command postern is the tool of a catalog's author and of an operator: it
// checks and runs catalogs, makes keys, and reads the audit chain.
package main

import (
	"context"
	"os"

	"github.com/postern-mcp/postern/cmd/postern/internal/command"
)

func main() {
	os.Exit(command.Run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
