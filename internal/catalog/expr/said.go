package expr

import (
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/postern-mcp/postern/internal/text/said"
	"github.com/postern-mcp/postern/internal/value"
)

var saidFunction = cel.Function("said", cel.Overload("said", []*cel.Type{cel.DynType}, cel.DynType, cel.UnaryBinding(saidIn)))

// saidIn is a service's own words in a step's reply, or null: the messages of its JSON, or else its plain text.
func saidIn(step ref.Val) ref.Val {
	v, err := fromCEL(step)
	reply, isReply := v.(value.Object)
	if err != nil || !isReply {
		return types.NewErr("said takes a step's reply, such as steps.last")
	}
	words := said.In(reply.Get("body"))
	// A web page or broken JSON would be noise.
	if text := said.In(reply.Get("text")); reply.Get("body") == nil && strings.IndexAny(strings.TrimSpace(text), "<{") != 0 {
		words = text
	}
	if words == "" {
		return types.NullValue
	}
	return types.String(words)
}
