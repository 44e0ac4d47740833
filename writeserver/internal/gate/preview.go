package gate

import (
	"context"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/engine"
	policy "github.com/postern-mcp/postern/internal/engine/gate"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// Previewer runs a tool's preview, as a read.
type Previewer interface {
	Preview(ctx context.Context, t *catalog.Tool, in engine.Input) (value.Object, error)
}

// Preview finds what the write would act on, for the gates after it, and checks the rules of `allow` that read it.
type Preview struct{ Backends Previewer }

// Check implements Gate.
func (g Preview) Check(ctx context.Context, a *operation.Attempt) (none operation.Permit, err error) {
	if a.Tool.Preview == nil {
		return none, nil
	}
	in := &a.Command.Input
	if in.Preview, err = g.Backends.Preview(ctx, a.Tool, *in); err != nil {
		return none, err
	}
	return none, policy.AllowPreview(ctx, a.Tool, *in)
}

// PreviewAgain runs under the locks, so that what the gates saw is what the write
// acts on. It leaves that to the effect's transaction where it can.
type PreviewAgain struct{ Backends Previewer }

// Check implements Gate.
func (g PreviewAgain) Check(ctx context.Context, a *operation.Attempt) (none operation.Permit, _ error) {
	if a.Tool.Preview == nil || a.Tool.Plan.PreviewInEffect {
		return none, nil
	}
	now, err := g.Backends.Preview(ctx, a.Tool, a.Command.Input)
	return none, SamePreview(a.Command.Preview, now, err)
}

// SamePreview judges a preview's last run. A fault of the backend's or of the catalog's is not called stale.
func SamePreview(then, now value.Object, err error) error {
	if err != nil && (tool.AsError(err).Retry == tool.SameCall || tool.AsError(err).Code == tool.Internal) {
		return err
	}
	if err != nil || !value.Equal(now, then) {
		return tool.Errorf(tool.Stale, "What this call acts on changed while it was being checked, so it did nothing. Look again, and send it again if it is still right.").Because(err)
	}
	return nil
}

// PreviewDigests returns the preview's digest under each secret.
func PreviewDigests(a *operation.Attempt) []string {
	return a.Secrets().Digests("preview", string(value.Canonical(a.Command.Preview)))
}
