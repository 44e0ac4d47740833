// Package effect runs a write tool's steps once, on whichever backends they
// name, and says what is provably known of how they ended.
package effect

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/backend/writers"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/engine/gate"
	"github.com/postern-mcp/postern/internal/engine/shape"
	"github.com/postern-mcp/postern/internal/secret"
	"github.com/postern-mcp/postern/internal/server/admission"
	"github.com/postern-mcp/postern/internal/testing/fault"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// Runner holds the write tools' credentials.
type Runner struct {
	// reads runs the steps outside an effect.
	reads   *backend.Clients
	writers map[*catalog.Credential]backend.Writer
	gates   *gate.Gates
	log     *slog.Logger
}

// Connect prepares a client for each credential that the tools name. It fails
// on a secret that is missing, and does not touch the network.
func Connect(tools []*catalog.Tool, gates *gate.Gates, options backend.Options) (*Runner, error) {
	r := &Runner{writers: map[*catalog.Credential]backend.Writer{}, gates: gates, log: options.Logger}
	var err error
	if r.reads, err = backend.Connect(tools, writers.NewDriver, options); err != nil {
		return nil, err
	}
	for _, credential := range backend.Credentials(tools, true) {
		w, openErr := writers.New(credential, r.reads.Driver(credential), options)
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

// Run runs the steps of a tool with one effect, or of a task's stage. The id is the effect's own.
func (r *Runner) Run(ctx context.Context, t *catalog.Tool, in engine.Input, id string) (outcome operation.Outcome) {
	var effect backend.Effect
	run := engine.Start(t, in, func(ctx context.Context, step *catalog.Step) (_ backend.Session, err error) {
		if step.Effect == nil {
			return r.reads.Open(ctx, step)
		}
		fault.In(operation.Of(id), "effect-begins")
		admission.Insist(ctx)
		if effect, err = r.writers[step.Credential].Begin(ctx, id, t.Plan.PreviewInEffect); err != nil {
			return nil, err
		}
		session := r.reads.Throttle(effect, step.Credential)
		if t.Plan.PreviewInEffect {
			err = previewWithin(ctx, session, t, in)
		}
		return session, err
	})
	defer run.Close()
	defer func() { outcome.Err, outcome.Said = discreet(outcome.Err, t, run), run.Said }()
	run.Set("operation", operationVariable(id))

	err := run.All(ctx, backend.Window{})
	fault.In(operation.Of(id), "steps-run")
	ended := backend.Outcome{Status: backend.Failed, Err: err}
	if effect != nil {
		ended = judge(ctx, run, effect.End(ctx, err))
	} else if err == nil {
		ended.Err = backend.Skipped()
	}
	switch {
	case t.Stage != nil && t.Steps[0].Undoes == nil:
		return r.endStage(ctx, run, ended)
	case ended.Status != backend.Succeeded || t.Stage != nil:
		return outcomeOf(ended)
	default:
		return r.withResult(ctx, run, ended)
	}
}

// discreet notes what a run's error may quote of the tool's sensitive fields, since no result is there to show it.
func discreet(err error, t *catalog.Tool, run *engine.Run) error {
	if err == nil {
		return nil
	}
	return secret.Quoting(err, t.Returns.Sensitive.InReplies(run.Vars.Get("steps")))
}

// endStage keeps the replies that the rest of the task needs. A stage that `when` skips is no failure.
func (r *Runner) endStage(ctx context.Context, run *engine.Run, ended backend.Outcome) operation.Outcome {
	outcome, t := outcomeOf(ended), run.Tool
	skipped := ended.Status == backend.Failed && errors.Is(ended.Err, backend.ErrSkipped)
	switch {
	case skipped:
		ended.Err = nil
	// A read after the last request only makes the result, whether or not that request was skipped.
	case ended.Status == backend.Failed && !t.Effect.Service.Backend.Database && run.At > slices.IndexFunc(t.Steps, func(s *catalog.Step) bool { return s.Changes }):
		skipped = true
	case ended.Status != backend.Succeeded:
		return outcome
	}
	ended.Incomplete = cmp.Or(ended.Incomplete, value.Text(run.Input.Kept.Get("incomplete")))
	if t.Stage.Last {
		outcome = r.withResult(ctx, run, ended)
	}
	if kept := run.Keep(); kept != nil && (ended.Err == nil || skipped) {
		outcome.Kept = kept.With("incomplete", value.String(ended.Incomplete))
	}
	if skipped {
		outcome.Status, outcome.Skipped, outcome.Err = operation.Succeeded, true, backend.Skipped()
	}
	return outcome
}

func outcomeOf(ended backend.Outcome) operation.Outcome {
	return operation.Outcome{Status: statuses[ended.Status], Err: ended.Err, ByHand: ended.ByHand}
}

var statuses = map[backend.Status]operation.Status{
	backend.Unknown: operation.Unknown, backend.Failed: operation.Failed, backend.Succeeded: operation.Succeeded,
}

// judge applies the tool's verdict on the reply. Its `errors` word a transaction's last refusal. A
// request cannot be rolled back, so there the verdict overrules a reply that looked like a
// success, or vouches that it changed nothing. A later step's error overrules nothing.
func judge(ctx context.Context, run *engine.Run, ended backend.Outcome) backend.Outcome {
	switch {
	case ended.Refusal != nil:
		ended.Err = run.MapError(ctx, ended.Refusal)
	case run.Tool.Effect.Service.Backend.Database || ended.Status == backend.Failed:
	case run.Verdict == engine.NoEffect:
		ended.Status = backend.Failed
	case run.Verdict == engine.Refused || (run.Verdict == engine.Unjudged && run.Tool.JudgesSuccess()):
		ended.Status = backend.Unknown
	}
	return ended
}

// withResult cannot undo the effect, so its failure leaves the answer a success.
func (r *Runner) withResult(ctx context.Context, run *engine.Run, ended backend.Outcome) operation.Outcome {
	incomplete := ended.Incomplete
	if ended.Err != nil {
		return withoutResult(ended.Err, incomplete)
	}
	proof, room, err := r.gates.Prove(ctx, run, run.Tool.MaxBytes-operation.EnvelopeBytes)
	if err != nil {
		return withoutResult(err, incomplete)
	}
	result, media, err := shape.Result(ctx, run, shape.FirstPage(run.Tool), room-shape.IncompleteBytes(incomplete))
	if err != nil {
		return withoutResult(err, incomplete)
	}
	// An empty result is not nil, which stands for one that is lost.
	result = append(value.Object{}, gate.WithProof(shape.Incomplete(result, incomplete), proof)...)
	outcome := operation.Outcome{Status: operation.Succeeded, Result: result, Media: media, Fields: run.Tool.Returns.Sensitive}
	if proof != "" {
		outcome.Secrets = []value.Value{value.String(proof)}
	}
	return outcome
}

func withoutResult(err error, incomplete string) operation.Outcome {
	const hint = "The write took effect, but its result cannot be shown. Do not send it again; use a read tool to see it."
	result := value.Object{{Name: "hint", Value: value.String(hint)}}
	if incomplete != "" {
		result = shape.Incomplete(nil, incomplete)
	}
	return operation.Outcome{Status: operation.Succeeded, Result: result, Err: err}
}

// Check tries every credential once, and fails on one that can never work.
func (r *Runner) Check(ctx context.Context) error {
	checks := map[*catalog.Credential]func(context.Context) error{}
	for credential, w := range r.writers {
		checks[credential] = w.Check
	}
	return errors.Join(r.reads.Check(ctx), backend.CheckAll(ctx, checks, r.log))
}

// Close closes every client.
func (r *Runner) Close() {
	r.reads.Close()
	for _, w := range r.writers {
		w.Close()
	}
}
