package approval

import (
	"context"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// Notice is what people are told of a request, as it stood at one record. What was pruned or erased is empty.
type Notice struct {
	// Summary has its sensitive values masked.
	Summary string
	Expires time.Time
	// Approvals is how many people had approved, of the Needs who must.
	Approvals, Needs int
}

// NoticeAt describes the request that a record names: one of its own, or one of its write's.
func NoticeAt(ctx context.Context, c operation.Chain, at chain.Record) (n Notice, _ error) {
	view, err := c.View(ctx)
	if err != nil {
		return n, err
	}
	for record, err := range view.Marked(ctx, requestMark+at.ApprovalID) {
		if err != nil {
			return n, err
		}
		if record.Seq > at.Seq || record.Event != chain.Approval {
			continue
		}
		e, err := readEntry(record)
		if err != nil {
			return n, err
		}
		n.Expires, n.Needs = e.state.Expires, max(1, e.state.Count)
		switch e.status() {
		case PartlyApproved, Approved:
			n.Approvals++
		case Pending:
			err := c.Load(ctx, &record, chain.ReasonPart)
			n.Summary = record.Reason
			return n, err
		}
	}
	return n, nil
}
