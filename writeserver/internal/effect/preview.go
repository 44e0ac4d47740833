package effect

import (
	"context"
	"fmt"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/engine/shape"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/writeserver/internal/gate"
)

// Preview runs the tool's preview, as a read. It is nil for a tool that has none.
func (r *Runner) Preview(ctx context.Context, t *catalog.Tool, in engine.Input) (value.Object, error) {
	if t.Preview == nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, t.Timeout)
	defer cancel()
	return preview(ctx, t, in, r.reads.Open)
}

func preview(ctx context.Context, t *catalog.Tool, in engine.Input, open engine.Opener) (_ value.Object, err error) {
	run := engine.Start(t.Preview, in, open)
	defer run.Close()
	defer func() { err = discreet(err, t.Preview, run) }()
	if err := run.All(ctx, backend.Window{}); err != nil {
		return nil, fmt.Errorf("preview: %w", err)
	}
	return shape.Preview(ctx, run, t.MaxBytes)
}

// previewWithin runs the preview in the effect's transaction, and fails unless it shows what the gates saw.
func previewWithin(ctx context.Context, effect backend.Session, t *catalog.Tool, in engine.Input) error {
	now, err := preview(ctx, t, in, func(context.Context, *catalog.Step) (backend.Session, error) { return lent{effect}, nil })
	return gate.SamePreview(in.Preview, now, err)
}

// lent is a session that its borrower cannot close.
type lent struct{ backend.Session }

func (lent) Close() {}
