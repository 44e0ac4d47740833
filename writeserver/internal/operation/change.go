package operation

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/tool"
)

// change is a new status for an operation, and why.
type change struct {
	to     Status
	code   tool.Code
	reason string
	result json.RawMessage
}

// allowedFrom is the state machine. An operation that the chain does not hold
// can only be closed, which shuts out an intent that is still on its way.
func (c change) allowedFrom(o *Operation) bool {
	switch {
	case o == nil:
		return c.to == NotExecuted
	case o.Status() == Running:
		return true
	case o.Status() == Unknown:
		return c.to != Unknown
	default:
		return false
	}
}

var errNoChange = errors.New("the operation's status does not allow the change")

// move records a change if the operation's status still allows it, and returns
// the operation as it then stands. It is safe to call again.
func (k *Keeper) move(ctx context.Context, o *Operation, c change) (*Operation, error) {
	standing := o
	recorded, err := k.chain.Append(ctx, audit.Entry{
		Record: c.record(o),
		Reads:  []string{operationMark + o.ID()},
		Guard: func(ctx context.Context, view audit.View, _ *audit.Record) (err error) {
			if standing, err = load(ctx, view, o.ID()); err == nil && !c.allowedFrom(standing) {
				return errNoChange
			}
			return err
		},
	})
	switch {
	case errors.Is(err, errNoChange) && standing != nil:
		return standing, nil
	case err != nil:
		return nil, err
	}
	if c.to == Unknown {
		k.log.Error("a write's outcome is unknown", "operation_id", o.ID(), "tool", o.record.Tool, "reason", c.reason)
	}
	return &Operation{record: recorded, state: o.state}, nil
}

// record repeats what the intent says, so that the newest record is the whole operation.
func (c change) record(o *Operation) audit.Record {
	record := o.record
	record.Event, record.Status = audit.Outcome, string(c.to)
	record.Code, record.Reason, record.Result = string(c.code), c.reason, c.result
	record.State = o.state.encode()
	record.Marks = []string{operationMark + o.ID()}
	if c.to == Succeeded {
		record.Marks = append(record.Marks, doneMark+o.state.Fingerprint)
	}
	return record
}
