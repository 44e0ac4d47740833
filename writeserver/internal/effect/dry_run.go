package effect

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/backend/drivers"
	"github.com/postern-mcp/postern/internal/backend/sql/sqlwrite"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/value"
)

// DryRun runs the steps before the tool's first change, and describes the requests from there on.
func (r *Runner) DryRun(ctx context.Context, t *catalog.Tool, in engine.Input) (requests value.List, err error) {
	ctx, cancel := context.WithTimeout(ctx, t.Timeout)
	defer cancel()
	stages, id := t.Stages, "dry_run_"+rand.Text()
	if stages == nil {
		stages = []*catalog.Tool{t}
	}
	run := engine.Start(stages[0], in, func(ctx context.Context, step *catalog.Step) (backend.Session, error) {
		if step.Effect == nil {
			return r.reads.Open(ctx, step)
		} else if !step.Credential.Service.Backend.Database {
			return nil, engine.ErrWithheld
		}
		// Its queries may lock rows. Nothing ends it, so it is rolled back.
		effect, err := r.writers[step.Credential].Begin(ctx, id, false)
		if err != nil {
			return nil, err
		}
		return unchanging{effect}, nil
	})
	defer run.Close()
	run.Set("operation", operationVariable(id))
	var unsent []*catalog.Step
	if err := run.All(ctx, backend.Window{}); errors.Is(err, engine.ErrWithheld) {
		unsent = stages[0].Steps[run.At:]
	} else if err != nil {
		return nil, discreet(err, t, run)
	}
	reached := len(unsent) > 0
	for _, stage := range stages[1:] {
		unsent = slices.Concat(unsent, stage.Steps)
	}
	if len(unsent) == 0 {
		return nil, backend.Skipped()
	}
	for i, step := range unsent {
		shown := value.Object{{Name: "as_written", Value: step.Written().Value()}}
		isKnown := step.Request != nil && step.When == nil && !catalog.Uses(step.Request.Uses()).Touch("steps")
		if isKnown || (i == 0 && reached) {
			if shown, err = drivers.Describe(ctx, backend.Request{Step: step, Caller: in.Caller, Vars: run.Vars}); err != nil {
				return nil, discreet(err, t, run)
			}
			shown = shown.With("credential", value.String(step.Credential.String()))
		}
		requests = append(requests, run.Hide(t, shown, nil))
	}
	return requests, nil
}

type unchanging struct{ backend.Session }

func (s unchanging) Do(ctx context.Context, request backend.Request) (*backend.Reply, error) {
	// Not all that a function does is rolled back.
	if changes, err := sqlwrite.MayChange(ctx, s.Session, request.Step); changes || err != nil {
		return nil, cmp.Or(err, engine.ErrWithheld)
	}
	return s.Session.Do(ctx, request)
}
