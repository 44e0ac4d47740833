package backend

import "github.com/postern-mcp/postern/internal/value"

// FunctionReply is the result of a step's Go function as the step engine sees it.
func FunctionReply(request Request, result value.Value) *Reply {
	list, isList := result.(value.List)
	return &Reply{
		Fields: value.Object{{Name: "body", Value: result}},
		Value:  result,
		Text:   value.Text(result),
		None:   (result == nil || (isList && len(list) == 0)) && !request.ContinuesList(),
	}
}
