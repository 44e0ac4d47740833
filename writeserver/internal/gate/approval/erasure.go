package approval

import (
	"context"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// MayStillRun reports whether a request, given by its newest record, waits or is approved and not yet run.
// It does not go by the catalog, since an edit that outdates a request may be rolled back.
func MayStillRun(ctx context.Context, view chain.View, newest chain.Record, now time.Time) (bool, error) {
	if newest.Event != chain.Approval || !Status(newest.Status).open() {
		return false, nil
	}
	e, err := readEntry(newest)
	if err != nil || now.Sub(e.state.Expires) >= operation.ClockSlack {
		return false, err
	}
	latest, err := chain.Newest(ctx, view, callMark+e.state.Call)
	return isOf(latest, e.state.ID), err
}
