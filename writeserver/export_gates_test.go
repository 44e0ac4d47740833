package writeserver

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/postern-mcp/postern/internal/mcp"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/gate"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// Throttle returns the rate limit's gate for one new call.
func (s *Server) Throttle(name string) func(context.Context) error {
	g := s.current()
	attempt := s.journal.Begin(context.Background(), g.executor.tools[name], operation.Command{})
	return func(ctx context.Context) error {
		_, err := gate.RateLimit{}.Check(ctx, attempt)
		return err
	}
}

// Write runs a call for a caller whose issuer need not exist.
func (s *Server) Write(ctx context.Context, sent tool.Call, arguments string) error {
	t := s.current().executor.tools[sent.Tool]
	parsed, err := t.Args.Parse([]byte(arguments), &sent)
	if err == nil {
		_, err = s.current().write(ctx, t, sent, parsed)
	}
	return err
}

// Call is Write, or one of the server's own tools, with the answer as a model gets it.
func (s *Server) Call(ctx context.Context, sent tool.Call, arguments string) string {
	g := s.current()
	own, _ := g.ownTools()
	named := own[max(0, slices.IndexFunc(own, func(t mcp.Tool) bool { return t.Name == sent.Tool }))]
	schema, run := named.Args, named.Run
	if t := g.executor.tools[sent.Tool]; t != nil {
		schema, run = t.Args, func(ctx context.Context, call tool.Call, parsed value.Object) (tool.Result, error) {
			return g.write(ctx, t, call, parsed)
		}
	}
	var result tool.Result
	parsed, err := schema.Parse([]byte(arguments), &sent)
	if err == nil {
		result, err = run(ctx, sent, parsed)
	} else if retry := g.invalid(ctx, sent); retry != nil {
		err = retry
	}
	if err != nil {
		result.JSON, _ = json.Marshal(map[string]*tool.Error{"error": tool.AsError(err)})
	}
	return string(result.JSON)
}
