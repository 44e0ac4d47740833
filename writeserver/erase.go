package writeserver

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/server/redisconn"
	"github.com/postern-mcp/postern/writeserver/internal/gate/approval"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// Erasure says whose records to erase: those About a customer, or those of a Caller.
type Erasure = chain.EraseOptions

// ErasureReport says what an erasure removed, or in a dry run would remove, and what it had to leave.
type ErasureReport = chain.EraseReport

// Erase removes a person's data from the chain, which still verifies, and their
// writes' replies from the catalog's Redis. What keeps a write from repeating stays.
// The chain needs the signing key, and a login that may DELETE. Erase may be
// interrupted and run again while write servers work.
func Erase(ctx context.Context, options Options, c *audit.Chain, e Erasure) (ErasureReport, error) {
	writes := chain.Writes{Waits: func(ctx context.Context, view chain.View, newest chain.Record) (bool, error) {
		return approval.MayStillRun(ctx, view, newest, time.Now())
	}}
	if !e.DryRun {
		loaded, err := loadCatalog(options)
		if err != nil {
			return ErasureReport{}, err
		}
		client, err := redisconn.Open(loaded.Write.Redis, cmp.Or(options.Logger, slog.Default()))
		if err != nil {
			return ErasureReport{}, err
		}
		defer client.Close()
		writes.Forget = operation.Redis{Client: client}.ForgetReplies
	}
	return (*chain.Chain)(c).Erase(ctx, e, writes)
}
