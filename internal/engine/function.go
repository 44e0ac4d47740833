package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/backend/spec"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// longestMessage bounds a function's refusal, which goes to a model and into the chain.
const longestMessage = 2000

// callFunction runs a `go` step. Each request that the function makes is a step
// like any other: in the run's sessions, observed, and judged by the tool's `errors`.
func (r *Run) callFunction(ctx context.Context, request backend.Request) (*backend.Reply, error) {
	step := request.Step
	binds, err := step.Go.Binds.Object(ctx, request.Vars)
	if err != nil {
		return nil, fmt.Errorf("binding: %w", err)
	}
	c := &functionCall{ctx: ctx, run: r, step: step, hasArguments: len(r.Input.Arguments) > 0}
	result, err := c.await(r.Input.Arguments, binds)
	// A function cannot talk a failed change into a success.
	if err = cmp.Or(err, c.end()); err != nil {
		if step.Effect != nil && r.Verdict != NoEffect {
			// It may have found fault with a reply that looked like a success.
			r.Verdict = Refused
		}
		return nil, fmt.Errorf("the function %s: %w", step.Go.Name, err)
	}
	return backend.FunctionReply(request, result), nil
}

// functionCall is one call of a function, and its only way to the run.
type functionCall struct {
	ctx  context.Context
	step *catalog.Step
	// hasArguments is false if nothing that the function sends can be the caller's fault.
	hasArguments bool

	// mu lets one request through at a time, and none once the call has ended.
	mu sync.Mutex
	// run is nil once the call has ended.
	run *Run
	// failed is the first error within the effect.
	failed error
	// begun is set once a request of the effect has been tried.
	begun bool
}

// await does not wait past the timeout for a function that ignores it.
func (c *functionCall) await(arguments, binds value.Object) (value.Value, error) {
	var reach any = functionAPI{c}
	if c.step.Go.Function.TakesDB() {
		reach = functionDB{c}
	}
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	var result value.Value
	done := make(chan error, 1)
	go func() {
		err := errors.New("it ended its goroutine without returning")
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
			}
			done <- err
		}()
		returned, failure := c.step.Go.Function.Call(ctx, reach, arguments, binds)
		result, err = returned, refusalOf(failure)
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// refusalOf refuses the codes that only the gateway may give, such as outcome_unknown.
func refusalOf(err error) error {
	if err == nil {
		return nil
	}
	refusal := tool.AsError(err)
	if !catalog.FunctionMayUse(refusal.Code) || refusal.Message == "" {
		return errors.New("an error needs a message, and a code that `errors` may give: " + err.Error())
	}
	refusal.Message, refusal.OperationID = value.Shorten(refusal.Message, longestMessage), ""
	return refusal
}

// end waits for a request in flight, and returns the effect's first error.
func (c *functionCall) end() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.run = nil
	return c.failed
}

// send runs one of the function's requests. effect is nil for one that only reads. fault is
// the error, if any, from building the request, and nothing is then sent. A reply may come with an error.
func (c *functionCall) send(request spec.Request, effect *catalog.Effect, fault error) (reply *backend.Reply, err error) {
	inEffect := effect != nil
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.run == nil || c.ctx.Err() != nil:
		err = cmp.Or(c.ctx.Err(), errors.New("the call has ended"))
	case inEffect && c.failed != nil:
		err = c.failed
	case fault != nil:
		err = fault
	case inEffect && c.begun && !effect.Service.Backend.Database:
		err = errors.New("a write is one request, since two cannot succeed or fail as one; make them two steps")
	default:
		c.begun = c.begun || inEffect
		step := &catalog.Step{
			Credential: c.step.Credential, Request: request, Safe: c.step.Safe, Guards: c.step.Guards, SessionEnd: c.step.SessionEnd,
			Effect: effect, Changes: inEffect && request.Change() == spec.Certain,
		}
		if inEffect || !c.mayChange() {
			step.SucceededIf = c.step.SucceededIf
		}
		// With no variables, no argument can stand in for a value that the function gave.
		reply, err = c.run.exchange(c.ctx, backend.Request{Step: step, Caller: c.run.Input.Caller}, c.run.sendObserved)
	}
	if inEffect {
		c.failed = err
	}
	return reply, err
}

// mayChange reports whether the function is a write tool's effect.
func (c *functionCall) mayChange() bool { return c.step.Effect != nil && !c.step.Safe }
