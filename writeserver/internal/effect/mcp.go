package effect

import (
	"context"

	"github.com/postern-mcp/postern/internal/backend"
	upstream "github.com/postern-mcp/postern/internal/backend/mcp"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// mcpServer makes each effect one tools/call. Its client belongs to the
// runner's reads, which check and close it.
type mcpServer struct{ client *upstream.Client }

func (mcpServer) check(context.Context) error { return nil }
func (mcpServer) close()                      {}

func (s mcpServer) begin(context.Context, string) (change, error) {
	return &mcpChange{sent: sent{status: operation.Failed}, client: s.client}, nil
}

type mcpChange struct {
	sent
	client *upstream.Client
}

// Do implements backend.Session.
func (c *mcpChange) Do(ctx context.Context, request backend.Request) (*backend.Reply, error) {
	call, err := backend.UpstreamCall(ctx, request)
	if err != nil {
		return nil, err
	}
	result, err := c.send(ctx, call)
	if upstream.SessionEnded(err) {
		// The one resend: the upstream turned the call away unread.
		result, err = c.send(ctx, call)
	}
	if err != nil {
		return backend.UpstreamFailure(err)
	}
	return backend.UpstreamReply(result), nil
}

// send leaves an isError unknown, since the tool may have failed halfway.
func (c *mcpChange) send(ctx context.Context, call upstream.Call) (*upstream.Result, error) {
	result, err := c.client.Send(ctx, call, upstream.Once{Transport: sendOnce, OnDispatch: func() { c.status = operation.Unknown }})
	switch {
	case upstream.NotRun(err):
		c.status = operation.Failed
	case err == nil && !result.IsError:
		c.status = operation.Succeeded
	}
	return result, err
}
