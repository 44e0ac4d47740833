package engine

import (
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Input is what is known of a call before its steps run.
type Input struct {
	Caller    tool.Caller
	Arguments value.Object
	// Proof and Preview are nil for a tool that has none.
	Proof, Preview value.Object
	// Kept is what the earlier stages of a task kept of their replies. See [Run.Keep].
	Kept value.Object
}

// Vars returns the input as the variables of expressions.
func (in Input) Vars() value.Object {
	return in.varsBesideCaller().With("caller", expr.CallerValue(in.Caller))
}

// varsBesideCaller spares the tools that do not read `caller` the parsing of its claims.
func (in Input) varsBesideCaller() value.Object {
	return value.Object{
		{Name: "args", Value: in.Arguments}, {Name: "steps", Value: value.Object{}},
		{Name: "proof", Value: in.Proof}, {Name: "preview", Value: in.Preview},
	}
}
