package mcp

import (
	"context"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/postern-mcp/postern/tool"
)

// listLifetimeMs is how long a client may keep a list, and so how late it may
// learn of a new catalog.
const listLifetimeMs = 30_000

// newMCPGo returns the server that answers everything but tools/call, tools/list and tasks.
func (e *endpoint) newMCPGo() *server.StreamableHTTPServer {
	s := server.NewMCPServer(e.Name, e.Version,
		server.WithInstructions(e.Instructions),
		server.WithToolCapabilities(false),
		server.WithCacheHints(listLifetimeMs, mcp.CacheScopePrivate),
		// A resource is as live as a call of its tool.
		server.WithMethodCacheHints(mcp.MethodResourcesRead, 0, mcp.CacheScopePrivate),
		server.WithHooks(e.resources.hooks()),
		server.WithPromptFilter(e.visiblePrompts),
		server.WithPromptCompletionProvider(completer{}),
		server.WithResourceCompletionProvider(completer{}),
	)
	// mcp-go declares a capability when the first of its kind is added.
	e.resources.addTo(s)
	for _, p := range e.prompts {
		s.AddPrompt(p.definition(), p.get)
	}
	if e.completes() {
		server.WithCompletions()(s)
	}
	if e.Tasks != nil {
		declareTasks(s)
	}
	return server.NewStreamableHTTPServer(s,
		server.WithStateLess(true),
		server.WithDisableStreaming(true),
		server.WithStreamableHTTPLogger(e.Logger),
	)
}

// delegation is what the endpoint has made of a request that it gives to mcp-go.
// The handlers act on this alone, since mcp-go's reading of the body, which
// ignores case in places, might name something that was never authorized.
type delegation struct {
	caller tool.Caller
	// exchange is set for resources/read and prompts/get.
	exchange *exchange
	// choices is set for completion/complete.
	choices []string

	// handled says that mcp-go called the exchange's handler, and code is that of the handler's error, or 0.
	handled bool
	code    int
}

type delegationKey struct{}

func delegationOf(ctx context.Context) *delegation {
	d, _ := ctx.Value(delegationKey{}).(*delegation)
	return d
}

// delegate returns mcp-go's answer to a message.
func (e *endpoint) delegate(r *http.Request, m message, d *delegation) *answer {
	switch {
	case m.refusal != nil:
		return m.refusal
	case m.method == mcp.MethodNotificationCancelled && m.id == nil:
		// Without a session, its request id could be any caller's.
		return &answer{status: http.StatusAccepted}
	case m.method == mcp.MethodSubscriptionsListen:
		return protocolError(http.StatusNotFound, mcp.METHOD_NOT_FOUND, m.id, "This server sends no notifications.")
	}
	// mcp-go would drop its answer on a disconnect, and the log and the metrics need it.
	// The cancel ends mcp-go's goroutine even after a panic.
	ctx, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
	defer cancel()
	a := &answer{status: http.StatusOK, header: http.Header{}}
	e.mcpGo.Handle(a, &server.HTTPRequest{
		Method:  http.MethodPost,
		URL:     r.URL,
		Header:  protocolHeaders(r.Header),
		Body:    m.body,
		Context: context.WithValue(ctx, delegationKey{}, d),
	})
	if a.code = d.code; !d.handled {
		var body mcp.JSONRPCError
		_ = json.Unmarshal(a.bytes(), &body) // A body that is not JSON has no code.
		a.code = body.Error.Code
	}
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

// delegateCall has mcp-go answer a read of a resource, or a request for a prompt.
func (x *exchange) delegateCall() {
	d := &delegation{caller: x.call.Caller, exchange: x}
	a := x.delegate(x.r, x.message, d)
	if !d.handled {
		x.reject(a)
		return
	}
	// mcp-go gives 400 with every -32602, but a read of an order that does not exist is no bad request.
	a.status = http.StatusOK
	a.send(x.w)
}

// handle is the body of mcp-go's handlers for resources and prompts.
func handle[T any](ctx context.Context, present func(*exchange, tool.Result) (T, error)) (presented T, _ error) {
	d := delegationOf(ctx)
	d.handled = true
	x := d.exchange
	why := x.prepare()
	if why == nil {
		why = x.run(func(returned tool.Result) (err error) {
			presented, err = present(x, returned)
			return err
		})
	}
	if why == nil {
		return presented, nil
	}
	failed := failure(x.r.Header, x.message, why)
	d.code = failed.Code
	return presented, server.NewHandlerError(handlerError(failed))
}

// handlerError is an error that mcp-go sends with its own code and data.
type handlerError mcp.JSONRPCErrorDetails

func (h handlerError) Error() string { return h.Message }

// JSONRPCError implements server.JSONRPCErrorProvider.
func (h handlerError) JSONRPCError() mcp.JSONRPCError {
	return mcp.JSONRPCError{Error: mcp.JSONRPCErrorDetails(h)}
}
