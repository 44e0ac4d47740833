package mcp

import (
	"github.com/postern-mcp/postern/cmd/postern/internal/importer"
	"github.com/postern-mcp/postern/internal/value"
)

const (
	failed = "steps.last.is_error"
	// afterActing is how the official SDKs word a fault in the result of a tool that has run.
	afterActing = "Output validation|call result:|tool output:"
)

// defaults pass on what the server says, whether it succeeds or refuses.
var defaults = map[string]value.Object{
	importer.Read:  passOn(failed),
	importer.Write: passOn(failed + ` && !steps.last.text.matches("` + afterActing + `")`),
}

func passOn(refusal string) value.Object {
	rule := value.Object{
		{Name: "if", Value: value.String(refusal)},
		{Name: "code", Value: value.String("invalid_arguments")},
		{Name: "message", Value: value.String(`The service said: "${steps.last.text}". Correct the call if that shows how, or else tell the user.`)},
	}
	return value.Object{
		{Name: "returns", Value: value.Object{{Name: "kind", Value: value.String("auto")}}},
		{Name: "errors", Value: value.List{rule}},
	}
}
