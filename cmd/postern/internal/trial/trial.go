// Package trial runs a catalog's own tests on the real servers.
package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/cmd/postern/internal/dev"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Failure is why a test stopped.
type Failure struct {
	// Place is that of the expression, the reply or the call, as file:line:column.
	Place   string `json:"place"`
	Tool    string `json:"tool,omitzero"`
	Message string `json:"message"`
	// Got is what the call gave, and Cause what the log adds to an error.
	Got   jsontext.Value `json:"got,omitzero"`
	Cause string         `json:"cause,omitzero"`
}

// ErrWrites is why a test did not run: its changes could last.
var ErrWrites = errors.New("it could really write")

// Run runs one test, and returns no Failure if it passes. Unless its writes may last, they are rolled back, or it gives ErrWrites.
func Run(ctx context.Context, c *catalog.Catalog, test *catalog.Test, mayLast bool, logger *slog.Logger) (*Failure, error) {
	r := &run{catalog: c, calls: value.Object{}, sandboxed: test.Writes && !mayLast}
	if r.sandboxed && test.Sandbox == "" {
		return nil, ErrWrites
	}
	switch failure, err := r.test(ctx, test, logger); {
	case failure != nil || err == nil:
		return failure, nil
	case r.sandboxed && r.session == nil:
		return nil, fmt.Errorf("%w, and cannot be rolled back: %w", ErrWrites, err)
	default:
		return &Failure{Place: test.Place, Message: "the test could not run: " + err.Error()}, nil
	}
}

type run struct {
	catalog   *catalog.Catalog
	session   *dev.Session
	standIn   *standIn
	sandboxed bool
	// calls is the variable of that name.
	calls value.Object
}

func (r *run) test(ctx context.Context, test *catalog.Test, logger *slog.Logger) (_ *Failure, err error) {
	if r.standIn, err = startStandIn(test.StandIns); err != nil {
		return nil, err
	}
	defer r.standIn.close()
	adjust := func(t *catalog.Tool) {
		for _, step := range t.AllSteps() {
			if r.sandboxed && step.Credential != nil && step.Credential.String() == test.Sandbox {
				step.Credential.Sandboxed = true
			}
		}
		r.standIn.takeOver(t)
	}
	opts := dev.SessionOptions{Adjust: adjust, Scratch: !test.Writes || test.Pretends || r.sandboxed, As: test.As, Logger: logger}
	for _, call := range test.Calls {
		opts.Tools, opts.Sides = append(opts.Tools, call.Tool), append(opts.Sides, dev.SideOf(r.catalog, call.Tool))
	}
	if opts.Scratch { // A lasting chain is told of the whole catalog.
		if r.catalog, err = r.catalog.Excerpt(opts.Tools...); err != nil {
			return nil, err
		}
	}
	if r.session, err = dev.Open(ctx, r.catalog, opts); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, r.session.Close()) }()
	for _, call := range test.Calls {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if answer, place, err := r.call(ctx, call); err != nil {
			return &Failure{Place: place, Tool: call.Tool, Message: err.Error(), Got: answer.Seen, Cause: answer.Cause}, nil
		}
	}
	return nil, nil
}

// call returns what is amiss as an error, with the place that says how it should be.
func (r *run) call(ctx context.Context, call *catalog.TestCall) (answer dev.Answer, place string, err error) {
	arguments, err := r.arguments(ctx, call)
	if err != nil {
		return answer, call.Place, err
	}
	r.standIn.give(call.Replies)
	asked := false
	user := func(string) tool.Answer {
		asked = true
		return cmp.Or(call.User, tool.Cancel)
	}
	if answer, err = r.session.Call(ctx, call.Tool, arguments, user); err != nil {
		return answer, call.Place, err
	}
	unused, unanswered := r.standIn.leftovers()
	switch got := answer.Error; {
	case unanswered != "":
		return answer, call.Place, fmt.Errorf("no reply is left for %s; add one to `replies`", unanswered)
	case asked && call.User == "":
		return answer, call.Place, errors.New("the tool asks its user; give their answer, as in `user: accept`")
	case got != nil && got.Code == tool.ConnectionRequired && call.Error != got.Code:
		return answer, call.Place, errors.New("the test's caller has not connected the tool's account; give the call `replies`, or start 'postern dev', open the link below and sign in as that caller")
	case got != nil && call.Error == "":
		return answer, call.Place, fmt.Errorf("the call failed with %s, and should succeed", got.Code)
	case got != nil && got.Code != call.Error:
		return answer, call.Place, fmt.Errorf("the call failed with %s, and should fail with %s", got.Code, call.Error)
	case got == nil && call.Error != "":
		return answer, call.Place, fmt.Errorf("the call succeeded, and should fail with %s", call.Error)
	case !asked && call.User != "":
		return answer, call.Place, errors.New("the user was not asked; give the tool `confirm: user`, or remove `user` from the call")
	case len(unused) > 0:
		return answer, unused[0].Place, errors.New("no request took this reply")
	}
	place, err = r.expect(ctx, call, answer)
	return answer, place, err
}

func (r *run) expect(ctx context.Context, call *catalog.TestCall, answer dev.Answer) (place string, _ error) {
	within := r.catalog.Limits
	within.Nesting *= 2 // A result wraps a reply that may be as deep as the limit.
	parsed, err := value.ParseReply(answer.Seen, within)
	if err != nil {
		return call.Place, fmt.Errorf("the answer cannot be read: %w", err)
	}
	seen, _ := parsed.(value.Object)
	vars := value.Object{{Name: "calls", Value: r.calls}, {Name: "result", Value: seen}, {Name: "error", Value: seen.Get("error")}}
	for _, expected := range call.Expect {
		if holds, err := expected.Holds(ctx, vars); err != nil {
			return expected.Place, err
		} else if !holds {
			return expected.Place, fmt.Errorf("this is false: %s", expected.Expr)
		}
	}
	r.calls = r.calls.With(call.ID, seen)
	return "", nil
}

func (r *run) arguments(ctx context.Context, call *catalog.TestCall) (value.Object, error) {
	if call.Args == nil {
		return nil, nil
	}
	vars := value.Object{{Name: "calls", Value: r.calls}}
	if path, err := findAbsent(ctx, call.Args, vars); err != nil {
		return nil, fmt.Errorf("args%s: %w", path, err)
	}
	built, err := call.Args.Optional(ctx, vars)
	arguments, isMap := built.(value.Object)
	if err == nil && !isMap {
		err = fmt.Errorf("`args` is not a mapping but %s", value.JSON(built))
	}
	return arguments, err
}

// findAbsent refuses what a tool's own templates would leave out. A call with
// an argument gone might fail as its test expects, for the wrong reason.
func findAbsent(ctx context.Context, tree expr.Tree, vars value.Object) (path string, _ error) {
	switch tree := tree.(type) {
	case expr.Constant:
	case expr.Map:
		for _, branch := range tree {
			if path, err := findAbsent(ctx, branch.Tree, vars); err != nil {
				return "." + branch.Name + path, err
			}
		}
	case expr.List:
		for i, item := range tree {
			if path, err := findAbsent(ctx, item, vars); err != nil {
				return fmt.Sprintf("[%d]%s", i, path), err
			}
		}
	default:
		if v, err := tree.Optional(ctx, vars); err != nil {
			return "", err
		} else if v == nil {
			return "", errors.New("the earlier call's answer has no such value")
		}
	}
	return "", nil
}
