package operation

import (
	"context"
	"errors"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/tool"
)

// erased needs the caller to have been loaded. An erasure takes every part, and every record has a caller.
func (o *Operation) erased() bool { return o.record.Lacks(chain.CallerPart) }

// notingErasure needs that too.
func (s Summary) notingErasure() Summary {
	s.Erased = s.Record.Lacks(chain.CallerPart)
	s.Undoable = s.Undoable && !s.Erased
	return s
}

// wasErased is for anyone who has the id, since whose it was is no longer known.
func wasErased() *tool.Error {
	return tool.Errorf(tool.NotFound, "Its records were erased on request, so nothing can be said of it. That does not mean that it had no effect. Check with a read tool.")
}

// refuseErased, in a guard, keeps an operation from being reopened just after its erasure.
func (j *Journal) refuseErased(ctx context.Context, o *Operation) error {
	if err := j.chain.Load(ctx, &o.record, chain.CallerPart); err != nil || !o.erased() {
		return err
	}
	return errSealed
}

// dropLateReply overwrites a reply that was cached after its operation was settled and erased.
func (j *Journal) dropLateReply(ctx context.Context, o *Operation) {
	err := j.refuseErased(ctx, &Operation{record: o.record})
	if errors.Is(err, errSealed) {
		err = j.claims.KeepReply(ctx, o.ID(), nil, time.Millisecond)
	}
	if err != nil {
		j.log.Warn("if the operation was erased, its late reply stays in Redis for write.key_ttl", "operation_id", o.ID(), "error", err)
	}
}
