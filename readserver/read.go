package readserver

import (
	"context"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/shape"
	"github.com/postern-mcp/postern/internal/steps"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// read is the path of a read, once the endpoint has checked the origin, the
// size, the token, the scope, the rate and the arguments.
func (s *Server) read(ctx context.Context, t *catalog.Tool, call tool.Call, arguments value.Object) (tool.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, t.Timeout)
	defer cancel()

	page, err := shape.PageOf(t, call, arguments)
	if err != nil {
		return tool.Result{}, err
	}
	run := steps.Start(t, call.Caller, arguments, s.backends.Open)
	defer run.Close()
	run.Set("page", page.Variable())
	if err := run.All(ctx, page.Window()); err != nil {
		return tool.Result{}, err
	}
	if call.Resource != "" && t.Returns.Kind.IsText() {
		text, err := shape.Whole(ctx, run, t.MaxBytes)
		return tool.Result{Text: text}, err
	}
	result, err := shape.Result(ctx, run, page, t.MaxBytes)
	if err != nil {
		return tool.Result{}, err
	}
	if t.Returns.Kind == catalog.Raw {
		return tool.Result{Content: value.JSON(result.Get(shape.RawField))}, nil
	}
	return tool.Result{JSON: value.ForModel(result)}, nil
}
