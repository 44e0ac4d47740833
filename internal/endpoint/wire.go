package endpoint

import (
	"context"
	"net/http"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

// listLifetimeMs is how long a client may keep a list, and so how late it may
// learn of a new catalog.
const listLifetimeMs = 30_000

// wire is mcp-go, which knows each revision's headers, errors and envelopes.
//
// It runs no tool and holds no list. It answers a sound tools/call or
// tools/list with an empty result, a frame, which the endpoint fills with bytes
// of its own. So mcp-go cannot round, re-encode, cancel or reword anything, and
// no second reading of the body can choose what runs.
type wire struct {
	// calls knows the tools' names. rest knows none, so its list costs nothing.
	calls, rest *server.StreamableHTTPServer
}

// The members of mcp-go's empty results that the endpoint replaces.
const (
	noContent = `"content":[]`
	noTools   = `"tools":[]`
)

func newWire(options Options) *wire {
	empty := func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{}, nil
	}
	names := make([]server.ServerTool, len(options.Tools))
	for i, t := range options.Tools {
		names[i] = server.ServerTool{Tool: mcp.NewTool(t.Name), Handler: empty}
	}
	return &wire{calls: newTransport(options, names), rest: newTransport(options, nil)}
}

func newTransport(options Options, tools []server.ServerTool) *server.StreamableHTTPServer {
	s := server.NewMCPServer(options.Name, options.Version,
		server.WithInstructions(options.Instructions),
		server.WithToolCapabilities(false),
		server.WithCacheHints(listLifetimeMs, mcp.CacheScopePrivate),
	)
	s.AddTools(tools...)
	return server.NewStreamableHTTPServer(s,
		server.WithStateLess(true),
		server.WithDisableStreaming(true),
		server.WithStreamableHTTPLogger(options.Logger),
	)
}

// answer returns the protocol's answer to a message.
func (w *wire) answer(r *http.Request, m message) *answer {
	switch {
	case m.refusal != nil:
		return m.refusal
	case m.method == "notifications/cancelled" && m.id == nil:
		// Without a session, its request id could be any caller's.
		return &answer{status: http.StatusAccepted}
	case m.method == mcp.MethodSubscriptionsListen:
		return protocolError(http.StatusNotFound, mcp.METHOD_NOT_FOUND, m.id, "This server sends no notifications.")
	}
	transport := w.rest
	if m.method == mcp.MethodToolsCall {
		transport = w.calls
	}
	a := &answer{status: http.StatusOK, header: http.Header{}}
	transport.Handle(a, &server.HTTPRequest{
		Method: http.MethodPost,
		URL:    r.URL,
		Header: protocolHeaders(r.Header),
		Body:   m.envelope,
		// mcp-go drops its answer on a disconnect, which would read as a refusal.
		Context: context.WithoutCancel(r.Context()),
	})
	return a
}

// protocolHeaders leaves out the caller's token, and any session id: callers
// who sent the same one would share a space of request ids.
func protocolHeaders(all http.Header) http.Header {
	kept := http.Header{}
	for _, name := range []string{"Content-Type", mcp.HeaderProtocolVersion, mcp.HeaderMethod, mcp.HeaderName} {
		if values := all.Values(name); len(values) > 0 {
			kept[name] = values
		}
	}
	return kept
}
