// Package expr compiles and evaluates a catalog's CEL expressions, and the
// texts that hold them in ${…}, over exact JSON values.
package expr

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"

	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/value"
)

// ErrAbsent marks an expression that asked for a field or an item that is not there.
var ErrAbsent = errors.New("the value is absent")

// Expr is a checked expression. It is safe for concurrent use.
type Expr struct {
	text string
	// program is nil for a declared argument by itself.
	program  cel.Program
	isAny    bool
	loops    bool
	segments bool
	// argument is set if the expression is just that argument.
	argument string
	uses     []Path

	use Use
	// facts are the uses that narrow a request, and needs those of them that have no fallback.
	facts, needs []Path
	// fallsBack is set if the expression ends in orValue.
	fallsBack bool
	// tested and operands name arguments: see noteArguments.
	tested, operands []string
	// inMessage is set if a failure only shows as "(none)".
	inMessage bool
	at        *yamldoc.Node
}

// DeclaredAt notes the scalar that holds the expression.
func (e *Expr) DeclaredAt(n *yamldoc.Node) { e.at = n }

// Declared returns that scalar, or nil.
func (e *Expr) Declared() *yamldoc.Node { return e.at }

// Path is a variable and the fields selected from it: caller.claims.tenant.
type Path []string

// Touches reports whether reading p reads anything at or under other.
func (p Path) Touches(other ...string) bool {
	shared := min(len(p), len(other))
	return slices.Equal(p[:shared], other[:shared])
}

func (p Path) String() string { return strings.Join(p, ".") }

// String returns the expression as it was written.
func (e *Expr) String() string { return e.text }

// Canonical returns the expression without what its author was free to choose:
// spaces, comments, quotes, and brackets that change nothing.
func (e *Expr) Canonical() string {
	// The text has parsed before, and whatever parses can be written out.
	env, _ := baseEnv()
	env, _ = env.Extend(cel.EnableMacroCallTracking())
	parsed, _ := env.Parse(e.text)
	text, err := cel.AstToString(parsed)
	if err != nil {
		return e.text
	}
	return text
}

// Uses returns what the expression reads. A nil Expr reads nothing.
func (e *Expr) Uses() []Path {
	if e == nil {
		return nil
	}
	return e.uses
}

// Eval returns the expression's value, given the variables as fields of vars.
func (e *Expr) Eval(ctx context.Context, vars value.Object) (value.Value, error) {
	out, err := e.run(ctx, activation(vars))
	if err != nil {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		// CEL exports no type for these two errors.
		if text := err.Error(); strings.HasPrefix(text, "no such key") || strings.HasPrefix(text, "index out of bounds") {
			err = fmt.Errorf("%w: %w", ErrAbsent, err)
		}
		return nil, fmt.Errorf("evaluating %q: %w", e.text, err)
	}
	v, err := fromCEL(out)
	if err != nil {
		return nil, fmt.Errorf("evaluating %q: %w", e.text, err)
	}
	return v, nil
}

// Optional is Eval, but a value that is absent, or lies under one, is null.
// Where a request needs that value, the error is a refusal of the call.
func (e *Expr) Optional(ctx context.Context, vars value.Object) (value.Value, error) {
	v, err := e.Eval(ctx, vars)
	switch {
	case !errors.Is(err, ErrAbsent):
		return v, err
	case e.facts != nil:
		return nil, e.refusal(ctx, vars, err)
	default:
		return nil, nil
	}
}

// Holds evaluates a condition. Anything but true or false is an error.
func (e *Expr) Holds(ctx context.Context, vars value.Object) (bool, error) {
	v, err := e.Eval(ctx, vars)
	if err != nil {
		return false, err
	}
	holds, ok := v.(value.Bool)
	if !ok {
		return false, fmt.Errorf("evaluating %q: the result is not true or false", e.text)
	}
	return bool(holds), nil
}
