package catalog

import "context"

type adjustmentKey struct{}

// Adjusting returns a context under which a server changes its catalog before
// it opens anything. The author's commands use it to run a few tools, or to run
// them against stand-ins, through the servers' own constructors. It travels in
// the context so that it is no part of their public options.
func Adjusting(ctx context.Context, adjust func(*Catalog)) context.Context {
	return context.WithValue(ctx, adjustmentKey{}, adjust)
}

// Adjust applies the context's adjustment, if it has one, to a catalog that has just loaded.
func (c *Catalog) Adjust(ctx context.Context) {
	if adjust, ok := ctx.Value(adjustmentKey{}).(func(*Catalog)); ok {
		adjust(c)
		c.Adjusted = true
	}
}

// Idle leaves a tool that can be listed, and has no step to run and so no
// credential to resolve. Recovery resends nothing through it.
func (t *Tool) Idle() {
	t.Steps, t.Stages, t.Preview, t.Settle, t.Plan.Resendable = nil, nil, nil, nil, false
}

// NeverSettle keeps recovery from sending a look-up or a resend, for any of the tool's effects and undos.
func (t *Tool) NeverSettle() {
	t.Settle, t.Plan.Resendable = nil, false
	for _, stage := range t.Stages {
		if stage.NeverSettle(); stage.Stage.Undo != nil {
			stage.Stage.Undo.NeverSettle()
		}
	}
}
