// Package effect is the only code that changes a backend. It runs a write
// tool's steps once, and says what is provably known of how they ended.
package effect

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/postern-mcp/postern/internal/backend"
	sqldb "github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/engine/gate"
	"github.com/postern-mcp/postern/internal/engine/shape"
	"github.com/postern-mcp/postern/internal/server/admission"
	"github.com/postern-mcp/postern/internal/testing/fault"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// Runner holds the write tools' credentials.
type Runner struct {
	// reads runs the steps outside an effect.
	reads   *backend.Clients
	writers map[*catalog.Credential]writer
	gates   *gate.Gates
	log     *slog.Logger
}

// writer changes a backend under one credential.
type writer interface {
	begin(ctx context.Context, operationID string) (change, error)
	check(ctx context.Context) error
	close()
}

// change is one effect under way.
type change interface {
	backend.Session
	// finish ends the effect, given how its steps ended, and says what came of it.
	finish(ctx context.Context, run *engine.Run, stepsErr error) (operation.Status, error)
}

// Connect prepares a client for each credential that the tools name. It fails
// on a secret that is missing, and does not touch the network.
func Connect(tools []*catalog.Tool, gates *gate.Gates, options backend.Options) (*Runner, error) {
	r := &Runner{writers: map[*catalog.Credential]writer{}, gates: gates, log: options.Logger}
	var err error
	if r.reads, err = backend.Connect(tools, options); err != nil {
		return nil, err
	}
	for _, credential := range backend.Credentials(tools, true) {
		w, openErr := r.newWriter(credential, options)
		if err = errors.Join(err, openErr); openErr == nil {
			r.writers[credential] = w
		}
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Runner) newWriter(credential *catalog.Credential, options backend.Options) (writer, error) {
	switch credential.Service.Type {
	case catalog.Postgres, catalog.MySQL, catalog.SQLite:
		return newDatabase(credential, options)
	case catalog.HTTPAPI:
		return api{client: r.reads.HTTP(credential), idempotency: credential.Service.Idempotency}, nil
	case catalog.Upstream:
		return mcpServer{client: r.reads.Upstream(credential)}, nil
	default:
		return nil, fmt.Errorf("nothing can write to the type %s", credential.Service.Type)
	}
}

// Run runs the tool's steps, with its one effect among them.
func (r *Runner) Run(ctx context.Context, t *catalog.Tool, in engine.Input, operationID string) operation.Outcome {
	var begun change
	run := engine.Start(t, in, func(ctx context.Context, step *catalog.Step) (_ backend.Session, err error) {
		if !step.InEffect {
			return r.reads.Open(ctx, step)
		}
		fault.At("effect-begins")
		admission.Insist(ctx)
		begun, err = r.writers[step.Credential].begin(ctx, operationID)
		return r.reads.Throttle(begun, step.Credential), err
	})
	defer run.Close()
	run.Set("operation", operationVariable(operationID))

	status, err := operation.Failed, run.All(ctx, backend.Window{})
	fault.At("steps-run")
	switch {
	case begun != nil:
		status, err = begun.finish(ctx, run, err)
	case err == nil:
		err = tool.Errorf(tool.Rejected, "As things stand there is nothing for this call to do, so it changed nothing. Tell the user.")
	}
	switch {
	case status != operation.Succeeded:
		return operation.Outcome{Status: status, Err: err, ByHand: errors.Is(err, sqldb.ErrEscaped)}
	case err != nil:
		return withoutResult(err)
	default:
		return r.withResult(ctx, run)
	}
}

// withResult cannot undo the effect, so its failure leaves the answer a success.
func (r *Runner) withResult(ctx context.Context, run *engine.Run) operation.Outcome {
	proof, room, err := r.gates.Prove(ctx, run, run.Tool.MaxBytes-operation.EnvelopeBytes)
	if err != nil {
		return withoutResult(err)
	}
	result, err := shape.Result(ctx, run, shape.FirstPage(run.Tool), room)
	if err != nil {
		return withoutResult(err)
	}
	outcome := operation.Outcome{Status: operation.Succeeded, Result: gate.WithProof(result, proof)}
	if proof != "" {
		outcome.Secrets = []value.Value{value.String(proof)}
	}
	return outcome
}

func withoutResult(err error) operation.Outcome {
	const hint = "The write took effect, but its result cannot be shown. Do not send it again; use a read tool to see it."
	return operation.Outcome{Status: operation.Succeeded, Result: value.Object{{Name: "hint", Value: value.String(hint)}}, Err: err}
}

// Preview runs the tool's preview, as a read. It is nil for a tool that has none.
func (r *Runner) Preview(ctx context.Context, t *catalog.Tool, in engine.Input) (value.Object, error) {
	if t.Preview == nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, t.Timeout)
	defer cancel()
	run := engine.Start(t.Preview, in, r.reads.Open)
	defer run.Close()
	if err := run.All(ctx, backend.Window{}); err != nil {
		return nil, fmt.Errorf("preview: %w", err)
	}
	return shape.Preview(ctx, run, t.MaxBytes)
}

// Check tries every credential once, and fails on one that can never work.
func (r *Runner) Check(ctx context.Context) error {
	checks := map[*catalog.Credential]func(context.Context) error{}
	for credential, w := range r.writers {
		checks[credential] = w.check
	}
	return errors.Join(r.reads.Check(ctx), backend.CheckAll(ctx, checks, r.log))
}

// Close closes every client.
func (r *Runner) Close() {
	r.reads.Close()
	for _, w := range r.writers {
		w.close()
	}
}
