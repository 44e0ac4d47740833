// Package mcpwrite calls an upstream's tool that changes something, at most once.
package mcpwrite

import (
	"context"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/backend/http/httpwrite"
	"github.com/postern-mcp/postern/internal/backend/mcp"
)

// writer makes each effect one tools/call. Whoever made its client checks and closes that.
type writer struct{ client *mcp.Client }

// New returns a Writer that shares the client's session or child.
func New(client *mcp.Client) backend.Writer { return writer{client} }

func (writer) Check(context.Context) error { return nil }
func (writer) Close()                      {}

func (w writer) Begin(context.Context, string, bool) (backend.Effect, error) {
	return &effect{Message: backend.Message{Status: backend.Failed}, client: w.client}, nil
}

type effect struct {
	backend.Message
	client *mcp.Client
}

func (e *effect) Do(ctx context.Context, request backend.Request) (*backend.Reply, error) {
	call, err := mcp.CallOf(ctx, request)
	if err != nil {
		return nil, err
	}
	result, err := e.send(ctx, call)
	if mcp.SessionEnded(err) {
		// The one resend: the upstream turned the call away unread.
		result, err = e.send(ctx, call)
	}
	if err != nil {
		return mcp.FailureOf(err)
	}
	return mcp.ReplyOf(result), nil
}

// send leaves an isError unknown, since the tool may have failed halfway.
func (e *effect) send(ctx context.Context, call mcp.Call) (*mcp.Result, error) {
	result, err := e.client.Send(ctx, call, mcp.Once{Transport: httpwrite.Once, OnDispatch: func() { e.Status = backend.Unknown }})
	switch {
	case mcp.NotRun(err):
		e.Status = backend.Failed
	case err == nil && !result.IsError:
		e.Status = backend.Succeeded
	}
	return result, err
}
