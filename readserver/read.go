package readserver

import (
	"context"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/engine/gate"
	"github.com/postern-mcp/postern/internal/engine/shape"
	"github.com/postern-mcp/postern/internal/server/telemetry"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// read is the path of a read, once the endpoint has checked the origin, the
// size, the token, the scope, the rate and the arguments.
func (g *generation) read(ctx context.Context, t *catalog.Tool, call tool.Call, arguments value.Object) (tool.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, t.Timeout)
	defer cancel()

	var counted string
	in, err := g.gates.Admit(ctx, t, call, arguments)
	if err == nil {
		err = g.pauses.Check(t, call.Caller)
	}
	if err == nil {
		counted, err = g.gates.Throttle(ctx, t, in)
	}
	if err != nil {
		telemetry.Refused(ctx, telemetry.CodeOf(err))
		return tool.Result{}, err
	}
	page, err := shape.PageOf(t, call, arguments)
	if err != nil {
		return tool.Result{}, err
	}
	run := engine.Start(t, in, g.backends.Open)
	defer run.Close()
	run.Set("page", page.Variable())
	if err := run.All(ctx, page.Window()); err != nil {
		return tool.Result{}, err
	}
	return g.reply(ctx, run, call, page, counted)
}

// reply shapes what the steps found, and adds the proof of a tool that gives one.
func (g *generation) reply(ctx context.Context, run *engine.Run, call tool.Call, page shape.Page, counted string) (tool.Result, error) {
	t := run.Tool
	if call.Resource != "" && t.Returns.Kind.IsText() {
		text, err := shape.Whole(ctx, run, t.MaxBytes)
		return tool.Result{Text: text}, err
	}
	proof, room, err := g.gates.Prove(ctx, run, t.MaxBytes)
	if err != nil {
		return tool.Result{}, err
	}
	if proof != "" {
		g.gates.Uncount(t, counted)
	}
	result, media, err := shape.Result(ctx, run, page, room)
	if err != nil {
		return tool.Result{}, err
	}
	if t.Returns.Kind == catalog.Raw {
		return tool.Result{Content: value.JSON(result.Get(shape.RawField))}, nil
	}
	return shape.WithMedia(tool.Result{JSON: value.ForModel(gate.WithProof(result, proof))}, media), nil
}
