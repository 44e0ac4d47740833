package effect

import (
	"context"
	"errors"
	"fmt"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// ByReceipt settles an SQL write by the table that its Effect named at the time.
func (r *Runner) ByReceipt(ctx context.Context, receipt, operationID string) operation.Outcome {
	for credential, w := range r.writers {
		if settler, ok := w.(backend.Settler); ok && (&catalog.Effect{Credential: credential}).Receipt() == receipt {
			status, err := settler.Settle(ctx, operationID)
			return operation.Outcome{Status: statuses[status], Err: err}
		}
	}
	return operation.Outcome{Status: operation.Unknown, Err: fmt.Errorf("the catalog no longer has the receipts %q", receipt)}
}

// ByLookUp runs the tool's `settle`. Not finding the effect proves nothing, as it may yet come.
func (r *Runner) ByLookUp(ctx context.Context, t *catalog.Tool, in engine.Input, operationID string) (outcome operation.Outcome) {
	ctx, cancel := context.WithTimeout(ctx, t.Timeout)
	defer cancel()
	run := engine.Start(t.Settle.LookUp, in, r.reads.Open)
	defer run.Close()
	defer func() { outcome.Err = discreet(outcome.Err, t, run) }()
	run.Set("operation", operationVariable(operationID))
	// A refusal is a reply like any other here: a 404 may be the very sign that a DELETE worked.
	if err := run.All(ctx, backend.Window{}); run.Last == nil {
		return operation.Outcome{Status: operation.Unknown, Err: err}
	}
	succeeded, err := t.Settle.SucceededIf.Holds(ctx, run.Vars)
	switch {
	case succeeded:
		return operation.Outcome{Status: operation.Succeeded}
	case errors.Is(err, expr.ErrAbsent):
		return operation.Outcome{Status: operation.Unknown}
	default:
		return operation.Outcome{Status: operation.Unknown, Err: err}
	}
}

func operationVariable(id string) value.Object {
	return value.Object{{Name: "id", Value: value.String(operation.Of(id))}}
}
