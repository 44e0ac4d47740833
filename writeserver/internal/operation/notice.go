package operation

import (
	"context"

	"github.com/postern-mcp/postern/internal/chain"
)

// Notice is news of an operation that a person should hear.
type Notice struct {
	Kind        NoticeKind
	OperationID string
	Tool        string
	Caller      string
	Status      Status
	Reason      string
	// Operator is who decided the status, if a person did.
	Operator string
}

// NoticeKind says what happened.
type NoticeKind string

// The news that a Journal gives.
const (
	BecameUnknown NoticeKind = "operation.unknown"
	Settled       NoticeKind = "operation.settled"
	// Contradicted is a late result that overturned an operator's decision, a settle look-up or a receipt.
	Contradicted NoticeKind = "operation.contradicted"
)

func (j *Journal) announce(ctx context.Context, before, after *Operation) {
	if before == nil || before.Status() == after.Status() || (before.Status() == Running && after.Status() != Unknown) {
		return
	}
	if after.record.Caller == (chain.Caller{}) {
		_ = j.chain.Load(ctx, &after.record, chain.CallerPart) // A notice without its caller is better than none.
	}
	n := Notice{
		OperationID: after.ID(), Tool: after.record.Tool, Caller: after.record.Caller.Subject,
		Status: after.Status(), Reason: after.record.Reason,
	}
	if operator := after.state.Operator; operator != nil {
		n.Operator = operator.Subject
	}
	log := j.log.With("operation_id", n.OperationID, "tool", n.Tool, "status", n.Status, "reason", n.Reason)
	switch {
	case n.Status == Unknown:
		n.Kind = BecameUnknown
		unknowns.Add(j.life, 1, ofTool(n.Tool))
		log.Error("a write's outcome is unknown")
	case before.Status() == Unknown:
		n.Kind = Settled
		log.Info("an unknown outcome is settled")
	default:
		n.Kind = Contradicted
		contradictions.Add(j.life, 1, ofTool(n.Tool))
		log.Error("a late result contradicts how an operation was settled", "settled_as", before.Status())
	}
	if j.notify != nil {
		j.notify(n)
	}
}
