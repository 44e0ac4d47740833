// Package engine runs a tool's steps in order, on whichever backends they name.
package engine

import (
	"context"
	"fmt"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Opener starts the session that a step runs in. Later steps under the same
// credential share it. A session that comes with an error is closed with the run.
type Opener func(ctx context.Context, step *catalog.Step) (backend.Session, error)

// Run is one call's progress through a tool's steps. It must be closed.
type Run struct {
	Tool  *catalog.Tool
	Input Input
	// Vars holds the variables of expressions, with the steps that have run so far.
	Vars value.Object
	// Last is the reply of the last step that reached a backend, if any did.
	Last *backend.Reply
	// Verdict is what the tool's `errors` made of the reply to its effect.
	Verdict Verdict
	// Said is the part of that reply which the matching entry of `errors` quotes in its message.
	Said string
	// At is the index of the step that was begun last.
	At int

	open     Opener
	sessions map[sessionKey]session
}

type sessionKey struct {
	credential *catalog.Credential
	effect     *catalog.Effect
}

type session struct {
	backend.Session
	// end is the index of the last step that uses it.
	end int
}

// Start prepares a run.
func Start(t *catalog.Tool, in Input, open Opener) *Run {
	r := &Run{Tool: t, Input: in, Vars: in.varsBesideCaller(), open: open, sessions: map[sessionKey]session{}}
	if t.Uses.Touch("caller") {
		r.Set("caller", expr.CallerValue(in.Caller))
	}
	if in.Kept != nil {
		r.restore(in.Kept)
	}
	return r
}

// Set gives a variable its value.
func (r *Run) Set(name string, v value.Value) { r.Vars = r.Vars.With(name, v) }

// All runs the steps, and stops at the first that refuses or fails. A step
// whose reply no expression needs is asked only for the window.
func (r *Run) All(ctx context.Context, window backend.Window) error {
	r.release(len(r.Tool.Steps)) // A list may run its steps again, to look for another page.
	for i := range r.Tool.Steps {
		if err := r.step(ctx, i, window); err != nil {
			return fmt.Errorf("step %d: %w", i+1, err)
		}
	}
	// The last reply's session may yet be asked for its list's total.
	if r.Last == nil || r.Last.Partial == nil {
		r.release(len(r.Tool.Steps))
	}
	return nil
}

func (r *Run) step(ctx context.Context, i int, window backend.Window) error {
	step := r.Tool.Steps[i]
	r.At = i
	if step.Undoes != nil && !r.turnTo(step) {
		return nil
	}
	if step.When != nil {
		if wanted, err := step.When.Holds(ctx, r.Vars); !wanted {
			return err
		}
	}
	if step.FailIf != nil {
		if fails, err := step.FailIf.Holds(ctx, r.Vars); !fails {
			return err
		}
		return tool.Errorf(step.Code, "%s", step.Message.Message(ctx, r.Vars))
	}
	r.release(i)
	if step.Needed {
		window = backend.Window{}
	}
	ask := r.sendObserved
	if step.Go != nil {
		ask = r.callFunction
	}
	request := backend.Request{Step: step, Caller: r.Input.Caller, Vars: r.Vars, Window: window, Final: i == step.SessionEnd}
	_, err := r.exchange(ctx, request, ask)
	return err
}

// release closes the sessions that no step from next on uses.
func (r *Run) release(next int) {
	for key, s := range r.sessions {
		if s.end < next {
			s.Close()
			delete(r.sessions, key)
		}
	}
}

// exchange gets a step's reply, and judges it. A reply that is refused comes with its error.
func (r *Run) exchange(ctx context.Context, request backend.Request, ask func(context.Context, backend.Request) (*backend.Reply, error)) (*backend.Reply, error) {
	reply, err := ask(ctx, request)
	if err != nil {
		return nil, err
	}
	r.remember(request.Step, reply)
	return reply, r.judge(ctx, request.Step, reply, request.Vars)
}

func (r *Run) send(ctx context.Context, request backend.Request) (*backend.Reply, error) {
	key := sessionKey{request.Step.Credential, request.Step.Effect}
	if _, open := r.sessions[key]; !open {
		opened, err := r.open(ctx, request.Step)
		if opened != nil {
			r.sessions[key] = session{opened, request.Step.SessionEnd}
		}
		if err != nil {
			return nil, err
		}
	}
	return r.sessions[key].Do(ctx, request)
}

func (r *Run) remember(step *catalog.Step, reply *backend.Reply) {
	replies, _ := r.Vars.Get("steps").(value.Object)
	if step.ID != "" {
		replies = replies.With(step.ID, reply.Fields)
	}
	r.Set("steps", replies.With("last", reply.Fields))
	r.Last = reply
}

// Close ends the run's sessions. A transaction that was not committed rolls back.
func (r *Run) Close() {
	for _, s := range r.sessions {
		s.Close()
	}
}
