package mcp

import (
	"context"
	"net/http"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

// listLifetimeMs is how long a client may keep a list, and so how late it may
// learn of a new catalog.
const listLifetimeMs = 30_000

// wire is mcp-go, which knows each revision's headers, errors and envelopes.
//
// It runs no tool and holds no list. It answers a sound call, read or list
// with an empty result, a frame, which the endpoint fills with bytes of its
// own. So mcp-go cannot round, re-encode, cancel or reword anything, and no
// second reading of the body can choose what runs.
type wire struct {
	// calls knows the tools' names. rest knows none, so its lists cost nothing.
	calls, rest *server.StreamableHTTPServer
	// frames holds what follows the id, by the likeness of the calls that it serves.
	frames *lru.Cache[string, frame]
}

// gaps are the members of mcp-go's empty results that the endpoint replaces, the lists apart.
var gaps = map[mcp.MCPMethod]string{
	mcp.MethodToolsCall:          `"content":[]`,
	mcp.MethodResourcesRead:      `"contents":[]`,
	mcp.MethodPromptsGet:         `"messages":[]`,
	mcp.MethodCompletionComplete: `"completion":{"values":[]}`,
}

// standIn is the one resource and the one prompt that mcp-go knows. Each
// request is turned to it, once its headers have been checked against its body.
const standIn = "postern:any"

func newWire(options Options) *wire {
	var hooks server.Hooks
	hooks.AddBeforeReadResource(func(_ context.Context, _ any, r *mcp.ReadResourceRequest) { r.Params.URI = standIn })
	hooks.AddBeforeGetPrompt(func(_ context.Context, _ any, r *mcp.GetPromptRequest) { r.Params.Name = standIn })
	calls := newServer(options, server.WithHooks(&hooks))

	empty := func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{}, nil
	}
	names := make([]server.ServerTool, len(options.Tools))
	for i, t := range options.Tools {
		names[i] = server.ServerTool{Tool: mcp.NewTool(t.Name), Handler: empty}
	}
	calls.AddTools(names...)
	if len(options.Resources) > 0 {
		calls.AddResource(mcp.Resource{URI: standIn}, func(context.Context, mcp.ReadResourceRequest) ([]mcp.ResourceContents, error) {
			return nil, nil
		})
	}
	if len(options.Prompts) > 0 {
		calls.AddPrompt(mcp.Prompt{Name: standIn}, func(context.Context, mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
			return &mcp.GetPromptResult{}, nil
		})
	}
	// The only error is a size below one.
	frames, _ := lru.New[string, frame](mostFrames)
	return &wire{calls: newTransport(options, calls), rest: newTransport(options, newServer(options)), frames: frames}
}

func newServer(options Options, with ...server.ServerOption) *server.MCPServer {
	with = append(with,
		server.WithInstructions(options.Instructions),
		server.WithToolCapabilities(false),
		server.WithCacheHints(listLifetimeMs, mcp.CacheScopePrivate),
		// A resource is as live as a call of its tool.
		server.WithMethodCacheHints(mcp.MethodResourcesRead, 0, mcp.CacheScopePrivate),
	)
	if len(options.Resources) > 0 {
		with = append(with, server.WithResourceCapabilities(false, false), server.WithCompletions())
	}
	if len(options.Prompts) > 0 {
		with = append(with, server.WithPromptCapabilities(false), server.WithCompletions())
	}
	return server.NewMCPServer(options.Name, options.Version, with...)
}

func newTransport(options Options, s *server.MCPServer) *server.StreamableHTTPServer {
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
	if gaps[m.method] != "" {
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

// shownHeaders leaves out the caller's token, and any session id: callers
// who sent the same one would share a space of request ids.
var shownHeaders = []string{"Content-Type", mcp.HeaderProtocolVersion, mcp.HeaderMethod, mcp.HeaderName}

func protocolHeaders(all http.Header) http.Header {
	kept := http.Header{}
	for _, name := range shownHeaders {
		if values := all.Values(name); len(values) > 0 {
			kept[name] = values
		}
	}
	return kept
}
