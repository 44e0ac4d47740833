// Command gotools serves a catalog whose tools are Go functions. In this folder,
// with ISSUER_URL and REDIS_URL set:
//
//	sqlite3 billing.db < schema.sql
//	postern keygen keys
//	go run . read
//	go run . write
//
// `go test` runs both with nothing installed. In production make them two
// programs, so that the one that reads links none of Postern's writers.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/postern-mcp/postern/readserver"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, strings.Join(os.Args[1:], " "), nil)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

// run serves one side of postern.yaml until ctx ends.
func run(ctx context.Context, side string, overrides []byte) (err error) {
	var server interface {
		Serve(context.Context) error
		Close() error
	}
	switch side {
	case "read":
		server, err = readserver.New(ctx, readserver.Options{
			Catalog:   "postern.yaml",
			Overrides: overrides,
			Funcs:     map[string]tool.Func{"plan_payment": tool.SQLFunc(planPayment)},
		})
	case "write":
		server, err = writeserver.New(ctx, writeserver.Options{
			Catalog:   "postern.yaml",
			Overrides: overrides,
			Funcs:     map[string]tool.Func{"apply_payment": tool.SQLFunc(applyPayment)},
		})
	default:
		err = errors.New("usage: gotools read|write")
	}
	if err != nil {
		return err
	}
	return errors.Join(server.Serve(ctx), server.Close())
}
